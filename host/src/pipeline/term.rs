//! All that is built on an open store, under one fence.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use runbell_delivery::{Dispatcher, Surroundings};
use runbell_engine::{Engine, Event};
use runbell_store::{Admission, Commit, Fence, Parcel, Reader, Result, Store, Waiting};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{Input, Pipeline, Setup};
use crate::clock;
use crate::host::SHUTDOWN_GRACE;
use crate::plugins::RulePlugins;

/// Slow plugins must not make a sender time out. What is undecided by then stays in the intake log, and is
/// decided after the answer.
const DECIDING_BUDGET: Duration = Duration::from_secs(1);
/// Attempts wait this long to share the sync of the next events, which a sync of their own would delay.
const ATTEMPTS_LINGER: Duration = Duration::from_millis(10);
/// A round takes no further request once it has this many events.
const ROUND_EVENTS: usize = 4096;

pub(super) struct Term<'a> {
    pipeline: &'a Pipeline,
    runtime: &'a Handle,
    plugins: &'a mut RulePlugins,
    engine: Engine,
    /// None once it has stopped.
    dispatcher: Option<Dispatcher>,
    store: Store,
    fence: Fence,
    /// The intake log may have undecided events.
    behind: bool,
}

/// What shares one sync.
#[derive(Default)]
struct Round {
    events: Vec<Event>,
    /// Each sender, with its number of events.
    senders: Vec<(oneshot::Sender<Vec<Admission>>, usize)>,
    stop: Option<oneshot::Sender<()>>,
}

impl<'a> Term<'a> {
    pub fn begin(setup: &'a mut Setup, pipeline: &'a Pipeline, runtime: &'a Handle) -> Result<Self> {
        let mut store = (setup.open_store)()?;
        let (fence, saved) = store.writer.lead()?;
        // What the last term sent must be on record before the outbox is read, or it would be sent again.
        let attempted = std::mem::take(&mut *pipeline.attempted.lock());
        store.writer.commit(fence, Commit { attempted, ..Commit::default() }, clock::now())?;
        store.writer.sync()?;

        let recorder = pipeline.clone();
        let record = Arc::new(move |attempts| recorder.record(attempts));
        let surroundings =
            Surroundings { runtime: runtime.clone(), store: store.reader.clone(), clock: clock::now, record };
        let dispatcher = Some(Dispatcher::start(&setup.channels, &surroundings)?);
        let engine = Engine::new(setup.policy.clone(), saved);
        Ok(Self { pipeline, runtime, plugins: &mut setup.plugins, engine, dispatcher, store, fence, behind: true })
    }

    pub fn reader(&self) -> Arc<dyn Reader> {
        self.store.reader.clone()
    }

    pub fn serve(mut self, inputs: &mpsc::Receiver<Input>) -> Result<()> {
        loop {
            let mut round = self.gather(inputs);
            let stop = round.stop.take();
            if let Some(dispatcher) = self.dispatcher.take_if(|_| stop.is_some()) {
                self.runtime.block_on(dispatcher.stop(SHUTDOWN_GRACE));
            }
            self.play(round)?;
            if let Some(stopped) = stop {
                let _ = stopped.send(());
                return Ok(());
            }
        }
    }

    /// Waits until there is work, and takes all that is there.
    fn gather(&self, inputs: &mpsc::Receiver<Input>) -> Round {
        let mut round = Round::default();
        let mut patience = self.behind.then_some(Duration::ZERO);
        while round.events.len() < ROUND_EVENTS && round.stop.is_none() {
            let input = match patience {
                Some(patience) => inputs.recv_timeout(patience).ok(),
                None => inputs.recv().ok(),
            };
            match input {
                Some(Input::Events(mut events, sender)) => {
                    round.senders.push((sender, events.len()));
                    round.events.append(&mut events);
                    patience = Some(Duration::ZERO);
                }
                Some(Input::Attempts) => patience = patience.or(Some(ATTEMPTS_LINGER)),
                Some(Input::Stop(stopped)) => round.stop = Some(stopped),
                None => break,
            }
        }
        round
    }

    fn play(&mut self, round: Round) -> Result<()> {
        let mut admissions = self.store.writer.append(round.events, clock::now())?.into_iter();
        let (queued, wrote) = self.decide()?;
        // A duplicate's original was synced by an earlier round, or is in this one.
        if wrote {
            self.store.writer.sync()?;
        }
        if let Some(dispatcher) = &self.dispatcher {
            dispatcher.enqueue(queued);
        }
        for (sender, count) in round.senders {
            let _ = sender.send(admissions.by_ref().take(count).collect());
        }
        Ok(())
    }

    /// Decides and commits what it can within the budget. Gives the new deliveries, and whether it wrote anything.
    fn decide(&mut self) -> Result<(Vec<(Waiting, Parcel)>, bool)> {
        let deadline = Instant::now() + DECIDING_BUDGET;
        let mut commit =
            Commit { attempted: std::mem::take(&mut *self.pipeline.attempted.lock()), ..Commit::default() };
        let (mut queued, mut wrote) = (Vec::new(), false);
        self.behind = false;
        while !self.behind {
            let now = clock::now();
            for (id, event) in self.store.writer.undecided()? {
                commit.decided.push((id, self.engine.decide(id, event, now, self.plugins)));
                self.behind = Instant::now() >= deadline;
                if self.behind {
                    break;
                }
            }
            commit.state = self.engine.take_changes();
            if commit.is_empty() {
                break;
            }
            queued.extend(self.store.writer.commit(self.fence, std::mem::take(&mut commit), now)?);
            wrote = true;
        }
        Ok((queued, wrote))
    }
}
