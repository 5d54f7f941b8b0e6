//! Gives each channel a task of its own, so that a slow or dead one delays no other.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use runbell_engine::{DeliveryId, Moment};
use runbell_store::{Attempted, Parcel, Reader, Waiting};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};

use crate::Channel;
use crate::courier::Courier;
use crate::mailbox::{Mailbox, Orders};

const READ_AT_ONCE: usize = 10_000;
/// Due times are by the wall clock, which can jump while a task sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub type Clock = fn() -> Moment;

/// What deliveries need from the rest of the host.
#[derive(Clone)]
pub struct Surroundings {
    pub runtime: Handle,
    pub store: Arc<dyn Reader>,
    pub clock: Clock,
    /// Takes attempts to be committed, in the order given.
    pub record: Arc<dyn Fn(Vec<Attempted>) + Send + Sync>,
}

/// Dropping it abandons the requests under way; their deliveries are still pending in the store.
pub struct Dispatcher {
    surroundings: Surroundings,
    channels: HashMap<Arc<str>, Arc<Channel>>,
    hold: bool,
    /// One for each channel that has had a delivery.
    mailboxes: HashMap<Arc<str>, Arc<Mailbox>>,
    tasks: JoinSet<()>,
    stopping: watch::Sender<bool>,
}

impl Dispatcher {
    /// Takes up whatever is pending in the store. This blocks, and nothing may commit meanwhile.
    pub fn start(channels: &[Arc<Channel>], hold: bool, surroundings: Surroundings) -> runbell_store::Result<Self> {
        let (store, stopping) = (surroundings.store.clone(), watch::Sender::new(false));
        let mut dispatcher = Self {
            surroundings,
            channels: HashMap::default(),
            hold,
            mailboxes: HashMap::default(),
            tasks: JoinSet::new(),
            stopping,
        };
        dispatcher.configure(channels, hold);
        let mut after = DeliveryId(0);
        while let pending = store.waiting(None, after, READ_AT_ONCE)?
            && let Some(last) = pending.last()
        {
            after = last.id;
            dispatcher.post(pending.into_iter().map(|waiting| (waiting, None)));
        }
        Ok(dispatcher)
    }

    /// Takes new deliveries, once they are durable and in the order of their ids.
    pub fn enqueue(&mut self, queued: Vec<(Waiting, Parcel)>) {
        self.post(queued.into_iter().map(|(waiting, parcel)| (waiting, Some(parcel))));
    }

    /// Queues and paces carry over by name, and the requests under way finish as they were configured.
    pub fn configure(&mut self, channels: &[Arc<Channel>], hold: bool) {
        self.hold = hold;
        self.channels = channels.iter().map(|channel| (channel.name.clone(), channel.clone())).collect();
        self.give_orders();
    }

    /// While it holds, messages wait and use up no attempt.
    pub fn set_hold(&mut self, hold: bool) {
        if std::mem::replace(&mut self.hold, hold) != hold {
            self.give_orders();
        }
    }

    fn give_orders(&self) {
        self.mailboxes.iter().for_each(|(name, mailbox)| mailbox.order(self.orders(name)));
    }

    fn orders(&self, name: &str) -> Orders {
        Orders { channel: self.channels.get(name).cloned(), hold: self.hold }
    }

    fn post(&mut self, deliveries: impl Iterator<Item = (Waiting, Option<Parcel>)>) {
        let mut to_wake = Vec::new();
        for (waiting, parcel) in deliveries {
            let mailbox = self.mailboxes.get(&waiting.channel).cloned().unwrap_or_else(|| self.hire(&waiting.channel));
            mailbox.put(waiting, parcel);
            to_wake.push(mailbox);
        }
        to_wake.dedup_by(|a, b| Arc::ptr_eq(a, b));
        to_wake.into_iter().for_each(|mailbox| mailbox.bell.notify_one());
    }

    fn hire(&mut self, name: &Arc<str>) -> Arc<Mailbox> {
        let mailbox = Arc::new(Mailbox::new());
        mailbox.order(self.orders(name));
        let task = serve(name.clone(), mailbox.clone(), self.surroundings.clone(), self.stopping.subscribe());
        self.tasks.spawn_on(task, &self.surroundings.runtime);
        self.mailboxes.entry(name.clone()).or_insert(mailbox).clone()
    }

    /// Starts nothing new, and waits up to `grace` for the requests under way, so that a restart repeats none.
    pub async fn stop(mut self, grace: Duration) {
        self.stopping.send_replace(true);
        if tokio::time::timeout(grace, async { while self.tasks.join_next().await.is_some() {} }).await.is_err() {
            tracing::warn!("some requests got no answer in time; they will be sent again at the next start");
        }
    }
}

async fn serve(name: Arc<str>, mailbox: Arc<Mailbox>, surroundings: Surroundings, mut stopping: watch::Receiver<bool>) {
    let Surroundings { store, clock, record, .. } = surroundings;
    let mut courier = Box::new(Courier::new(name, store));
    let (mut flights, mut landed) = (JoinSet::new(), Vec::new());
    loop {
        let is_stopping = *stopping.borrow();
        landed.extend(std::iter::from_fn(|| flights.try_join_next()).filter_map(unless_cancelled));
        let (mut post, back) = (mailbox.take(), std::mem::take(&mut landed));
        post.orders.hold |= is_stopping;
        // Plugins and the store block. Under load one trip to another thread carries many messages.
        let stepped = tokio::task::spawn_blocking(move || (courier.step(post, back, clock()), courier));
        let Some((step, returned)) = unless_cancelled(stepped.await) else { return };
        courier = returned;

        if !step.attempted.is_empty() {
            record(step.attempted);
        }
        for (flight, outgoing) in step.departures {
            flights.spawn(async move { (flight, outgoing.send().await) });
        }
        if is_stopping && flights.is_empty() {
            return;
        }
        let sleep = step.wake_at.map(|time| time.since(clock()).min(LONGEST_SLEEP));
        if sleep == Some(Duration::ZERO) {
            continue;
        }
        tokio::select! {
            Some(back) = flights.join_next() => landed.extend(unless_cancelled(back)),
            () = mailbox.bell.notified(), if !is_stopping => {}
            () = tokio::time::sleep(sleep.unwrap_or_default()), if sleep.is_some() => {}
            _ = stopping.changed(), if !is_stopping => {}
        }
    }
}

/// A channel that has died in silence is worse than a restart, which loses nothing.
fn unless_cancelled<T>(joined: Result<T, JoinError>) -> Option<T> {
    if joined.as_ref().is_err_and(JoinError::is_panic) {
        tracing::error!("delivery has crashed");
        std::process::abort();
    }
    joined.ok()
}
