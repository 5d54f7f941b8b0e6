//! Gives each channel a task of its own, so that a slow or dead one delays no other.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use runbell_engine::{DeliveryId, Moment};
use runbell_store::{Attempt, Attempted, Fate, Parcel, Reader, State, Waiting};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};

use crate::Channel;
use crate::courier::Courier;
use crate::mailbox::Mailbox;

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
    mailboxes: HashMap<Arc<str>, Arc<Mailbox>>,
    tasks: JoinSet<()>,
    stopping: watch::Sender<bool>,
}

impl Dispatcher {
    /// Takes up whatever is pending in the store. This blocks, and nothing may commit meanwhile.
    pub fn start(channels: &[Arc<Channel>], surroundings: &Surroundings) -> runbell_store::Result<Self> {
        let mailboxes = channels.iter().map(|channel| (channel.name.clone(), Mailbox::new().into())).collect();
        let mut dispatcher = Self { mailboxes, tasks: JoinSet::new(), stopping: watch::Sender::new(false) };
        let mut after = DeliveryId(0);
        while let pending = surroundings.store.waiting(None, after, READ_AT_ONCE)?
            && let Some(last) = pending.last()
        {
            after = last.id;
            let mut orphans = Vec::new();
            for waiting in pending {
                match dispatcher.mailboxes.get(&waiting.channel) {
                    Some(mailbox) => mailbox.put(waiting, None),
                    None => orphans.push(orphaned(&waiting, (surroundings.clock)())),
                }
            }
            (surroundings.record)(orphans);
        }
        for channel in channels {
            let mailbox = dispatcher.mailboxes[&channel.name].clone();
            let task = serve(channel.clone(), mailbox, surroundings.clone(), dispatcher.stopping.subscribe());
            dispatcher.tasks.spawn_on(task, &surroundings.runtime);
        }
        Ok(dispatcher)
    }

    /// Takes new deliveries, once they are durable and in the order of their ids.
    pub fn enqueue(&self, queued: Vec<(Waiting, Parcel)>) {
        let mut to_wake = Vec::with_capacity(queued.len());
        for (waiting, parcel) in queued {
            if let Some(mailbox) = self.mailboxes.get(&waiting.channel) {
                mailbox.put(waiting, Some(parcel));
                to_wake.push(mailbox);
            }
        }
        to_wake.dedup_by(|a, b| Arc::ptr_eq(a, b));
        to_wake.into_iter().for_each(|mailbox| mailbox.bell.notify_one());
    }

    /// Starts nothing new, and waits up to `grace` for the requests under way, so that a restart repeats none.
    pub async fn stop(mut self, grace: Duration) {
        self.stopping.send_replace(true);
        if tokio::time::timeout(grace, async { while self.tasks.join_next().await.is_some() {} }).await.is_err() {
            tracing::warn!("some requests got no answer in time; they will be sent again at the next start");
        }
    }
}

fn orphaned(waiting: &Waiting, now: Moment) -> Attempted {
    let answer = format!("the channel \"{}\" is no longer in the configuration", waiting.channel);
    let attempt = Attempt { time: now, fate: Fate::Drop, answer, receipt: None, request: None };
    Attempted { id: waiting.id, attempt, state: State::Failed, progress: waiting.progress }
}

async fn serve(
    channel: Arc<Channel>,
    mailbox: Arc<Mailbox>,
    surroundings: Surroundings,
    mut stopping: watch::Receiver<bool>,
) {
    let Surroundings { store, clock, record, .. } = surroundings;
    let mut courier = Box::new(Courier::new(channel.clone(), store));
    let (mut flights, mut landed) = (JoinSet::new(), Vec::new());
    loop {
        let is_stopping = *stopping.borrow();
        landed.extend(std::iter::from_fn(|| flights.try_join_next()).filter_map(unless_cancelled));
        let (post, back) = ((!is_stopping).then(|| mailbox.take()), std::mem::take(&mut landed));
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
