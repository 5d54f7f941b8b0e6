//! A channel's pending deliveries: the oldest in memory, and any beyond the window in the store alone.

use std::sync::Arc;
use std::time::Duration;

use runbell_engine::{DeliveryId, Moment};
use runbell_store::{Parcel, Reader, Waiting};

use crate::mailbox::{Cached, Post, WINDOW};
use crate::queue::Queue;

const READ_AT_ONCE: usize = WINDOW / 8;
const AFTER_READ_ERROR: Duration = Duration::from_secs(1);

pub(super) struct Backlog {
    pub queue: Queue<Cached>,
    channel: Arc<str>,
    store: Arc<dyn Reader>,
    /// Every pending delivery up to here is in the queue or under way.
    taken: DeliveryId,
    /// The last delivery that is known to be durable. The store may show later ones.
    announced: DeliveryId,
    next_read: Moment,
}

impl Backlog {
    pub fn new(channel: Arc<str>, store: Arc<dyn Reader>) -> Self {
        Self {
            queue: Queue::default(),
            channel,
            store,
            taken: DeliveryId(0),
            announced: DeliveryId(0),
            next_read: Moment(0),
        }
    }

    pub fn receive(&mut self, post: Post, now: Moment) {
        for (waiting, cached) in post.arrivals {
            let is_next = self.taken == self.announced && self.queue.len() < WINDOW;
            self.announced = waiting.id;
            if is_next {
                self.taken = waiting.id;
                self.queue.push(waiting, cached, now);
            }
        }
        self.announced = post.left_out.unwrap_or(self.announced);
        if self.wants_more() && now >= self.next_read {
            self.read_more(now);
        }
    }

    pub fn next_due(&self, now: Moment) -> Option<Moment> {
        self.queue.next_due(now).into_iter().chain(self.wants_more().then_some(self.next_read)).min()
    }

    pub fn parcel(&self, waiting: &Waiting, cached: Cached) -> runbell_store::Result<Parcel> {
        cached.map_or_else(|| self.store.parcel(waiting.id), |cached| Ok(cached.0))
    }

    fn wants_more(&self) -> bool {
        self.taken < self.announced && self.queue.len() + READ_AT_ONCE <= WINDOW
    }

    fn read_more(&mut self, now: Moment) {
        match self.store.waiting(Some(&self.channel), self.taken, READ_AT_ONCE) {
            Ok(mut read) => {
                read.retain(|waiting| waiting.id <= self.announced);
                self.taken = read.get(READ_AT_ONCE - 1).map_or(self.announced, |last| last.id);
                read.into_iter().for_each(|waiting| self.queue.push(waiting, None, now));
            }
            Err(error) => {
                tracing::error!(channel = &*self.channel, %error, "cannot read the outbox");
                self.next_read = now + AFTER_READ_ERROR;
            }
        }
    }
}
