//! The thread's life: opening the store, leading or following on it, and starting over when it fails.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use runbell_delivery::{Channel, send_directly};
use runbell_engine::{Alert, Engine, Moment, Topic};
use runbell_store::{Error, Fence, Result, Store};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::follower::Follower;
use super::round::{Input, Round};
use super::term::Term;
use super::{Pipeline, Rules, StoreOpener};
use crate::clock;

const REOPEN_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    pub pipeline: Pipeline,
    pub inputs: mpsc::Receiver<Input>,
    pub requests: Handle,
    pub delivery: Handle,
    pub rules: Rules,
    /// Until the first attempt to open the store is over.
    pub started: Option<oneshot::Sender<Result<()>>>,
    /// Of this node's last term.
    pub last_fence: Option<Fence>,
}

/// The store has failed, and has not opened since.
struct Outage {
    since: Moment,
    cause: String,
    was_leading: bool,
}

impl Worker {
    /// After a failed write, memory is ahead of the disk. So all that was built on the store goes, and is built again.
    pub fn work(mut self, opener: &StoreOpener) {
        // The engine's own record of its alerts is in the store.
        let (mut outage, mut told_until) = (None, Moment(0));
        loop {
            let (inbox, mut is_leading) = (self.pipeline.inbox.clone(), false);
            let opened = (opener.open)(Arc::new(move || _ = inbox.send(Input::Bell)));
            let served = opened.and_then(|store| self.serve(store, &mut outage, &mut is_leading));
            *self.pipeline.reader.write() = None;
            let Err(error) = served else { return };
            match self.started.take() {
                Some(started) if opener.is_remote && matches!(error, Error::Io(_)) => drop(started.send(Ok(()))),
                Some(started) => return drop(started.send(Err(error))),
                None => {}
            }
            tracing::error!(%error, "the store has failed; requests get 503 until it opens again");
            outage.get_or_insert_with(|| Outage {
                since: clock::now(),
                cause: error.to_string(),
                was_leading: is_leading,
            });
            if !opener.is_remote && told_until <= clock::now() {
                told_until = clock::now() + self.rules.policy.alerting.every;
                self.alert_directly(&Alert::new(Topic::DiskFull, &self.rules.node.name, error.to_string()));
            }
            let reopen_at = Instant::now() + REOPEN_AFTER;
            while let Ok(input) = self.inputs.recv_timeout(reopen_at.saturating_duration_since(Instant::now())) {
                if let Input::Stop(stopped) = input {
                    let is_all_recorded = self.pipeline.reports.lock().all.is_empty();
                    if is_all_recorded {
                        let _ = stopped.send(());
                    }
                    return;
                }
            }
        }
    }

    /// Until it is told to stop, or the store fails.
    fn serve(&mut self, mut store: Store, outage: &mut Option<Outage>, is_leading: &mut bool) -> Result<()> {
        store.cluster.iter_mut().try_for_each(|cluster| cluster.introduce(&self.rules.node))?;
        let (mut follower, mut round) = (Follower::default(), Round::default());
        loop {
            let term = match follower.wants_to_lead(&round).then(|| Term::begin(&mut store, self)) {
                None => None,
                // Until now, a lease that had lapsed could have been the first sign of the database's failure.
                Some(Err(Error::Fenced)) => {
                    *is_leading = false;
                    None
                }
                Some(begun) => Some(begun?),
            };
            self.open_for_requests(&store, outage.take());
            if let Some(term) = term {
                *is_leading = true;
                match term.serve(&mut store, self, &mut follower, &mut round) {
                    Err(Error::Fenced) => tracing::warn!("this node is no longer the leader"),
                    ended => return ended,
                }
            }

            follower.play(&mut round, &mut store, &mut self.rules, &self.requests)?;
            if let Some((rules, reply)) = round.new_rules.take() {
                self.adopt(*rules, &mut store)?;
                let _ = reply.send(());
            }
            if let Some(stopped) = round.stop.take() {
                let _ = stopped.send(());
                return Ok(());
            }
            round = Round::gather(&self.inputs, Follower::TICK);
        }
    }

    pub fn adopt(&mut self, rules: Rules, store: &mut Store) -> Result<()> {
        self.rules = rules;
        store.cluster.iter_mut().try_for_each(|cluster| cluster.introduce(&self.rules.node))
    }

    fn open_for_requests(&mut self, store: &Store, outage: Option<Outage>) {
        *self.pipeline.reader.write() = Some(store.reader.clone());
        self.started.take().map(|started| started.send(Ok(())));
        let Some(Outage { since, cause, was_leading }) = outage else { return };
        tracing::info!("the store is back");
        if was_leading && store.cluster.is_some() {
            let words = format!("Nothing was decided or sent from {since} to {}: {cause}", clock::now());
            self.pipeline.alert(Alert::new(Topic::DatabaseUnreachable, &self.rules.node.name, words));
        }
    }

    /// With one attempt on each of the channels of `[admin]`, and no record.
    fn alert_directly(&self, alert: &Alert) {
        let now = clock::now();
        for notification in Engine::new(self.rules.policy.clone(), [], now).alert_directly(alert, now) {
            let is_addressed =
                |channel: &&Arc<Channel>| notification.targets.iter().any(|target| target.channel == channel.name);
            for channel in self.rules.channels.iter().filter(is_addressed) {
                let (name, runtime) = (channel.name.clone(), self.delivery.clone());
                let sending = send_directly(channel.clone(), notification.clone(), now);
                self.delivery.spawn_blocking(move || {
                    if let Err(why) = runtime.block_on(sending) {
                        tracing::error!(channel = &*name, why, "[admin] could not be told");
                    }
                });
            }
        }
    }
}
