//! All that is built on an open store, under one fence.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use runbell_delivery::{Dispatcher, Surroundings};
use runbell_engine::{Engine, Event, Switch};
use runbell_store::{Admission, Commit, Fence, Parcel, Reader, Result, Store, Waiting};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{Input, Operation, Pipeline, Rules};
use crate::clock;
use crate::host::SHUTDOWN_GRACE;

/// Slow plugins must not make a sender time out. What is undecided by then stays in the intake log, and is
/// decided after the answer.
const DECIDING_BUDGET: Duration = Duration::from_secs(1);
/// Attempts wait this long to share the sync of the next events, which a sync of their own would delay.
const ATTEMPTS_LINGER: Duration = Duration::from_millis(10);
/// Timers are by the wall clock, which can jump while the thread sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// A round takes no further request once it has this many events.
const ROUND_EVENTS: usize = 4096;

pub(super) struct Term<'a> {
    pipeline: &'a Pipeline,
    runtime: &'a Handle,
    rules: &'a mut Rules,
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
    operations: Vec<Operation>,
    new_rules: Option<(Box<Rules>, oneshot::Sender<()>)>,
    stop: Option<oneshot::Sender<()>>,
}

impl<'a> Term<'a> {
    pub fn begin(mut store: Store, rules: &'a mut Rules, pipeline: &'a Pipeline, runtime: &'a Handle) -> Result<Self> {
        let (fence, saved) = store.writer.lead()?;
        // What the last term sent must be on record before the outbox is read, or it would be sent again.
        let attempted = std::mem::take(&mut *pipeline.attempted.lock());
        store.writer.commit(fence, Commit { attempted, ..Commit::default() }, clock::now())?;
        store.writer.sync()?;

        let recorder = pipeline.clone();
        let record = Arc::new(move |attempts| recorder.record(attempts));
        let surroundings =
            Surroundings { runtime: runtime.clone(), store: store.reader.clone(), clock: clock::now, record };
        let engine = Engine::new(rules.policy.clone(), saved, clock::now());
        let dispatcher = Some(Dispatcher::start(&rules.channels, !engine.is_on(&Switch::Delivery), surroundings)?);
        Ok(Self { pipeline, runtime, rules, engine, dispatcher, store, fence, behind: true })
    }

    pub fn reader(&self) -> Arc<dyn Reader> {
        self.store.reader.clone()
    }

    pub fn serve(mut self, inputs: &mpsc::Receiver<Input>) -> Result<()> {
        loop {
            let mut round = self.gather(inputs);
            let (stop, new_rules) = (round.stop.take(), round.new_rules.take());
            if let Some(dispatcher) = self.dispatcher.take_if(|_| stop.is_some()) {
                self.runtime.block_on(dispatcher.stop(SHUTDOWN_GRACE));
            }
            self.play(round)?;
            if let Some((rules, reply)) = new_rules {
                self.adopt(*rules);
                // A new schedule is owed from now on, also if the host dies before it has other work.
                self.play(Round::default())?;
                let _ = reply.send(());
            }
            if let Some(stopped) = stop {
                let _ = stopped.send(());
                return Ok(());
            }
        }
    }

    /// Waits until there is work, and takes all that is there.
    fn gather(&self, inputs: &mpsc::Receiver<Input>) -> Round {
        let mut round = Round::default();
        let until_timer = self.engine.next_due().map(|due| due.since(clock::now()).min(LONGEST_SLEEP));
        let mut patience = if self.behind { Some(Duration::ZERO) } else { until_timer };
        while round.events.len() < ROUND_EVENTS && round.stop.is_none() && round.new_rules.is_none() {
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
                Some(Input::Operation(operation)) => {
                    round.operations.push(operation);
                    patience = Some(Duration::ZERO);
                }
                Some(Input::Attempts) => patience = Some(patience.unwrap_or(ATTEMPTS_LINGER).min(ATTEMPTS_LINGER)),
                Some(Input::Rules(rules, reply)) => round.new_rules = Some((rules, reply)),
                Some(Input::Stop(stopped)) => round.stop = Some(stopped),
                None => break,
            }
        }
        round
    }

    fn adopt(&mut self, rules: Rules) {
        *self.rules = rules;
        self.engine.set_policy(self.rules.policy.clone(), clock::now());
        if let Some(dispatcher) = &mut self.dispatcher {
            dispatcher.configure(&self.rules.channels, !self.engine.is_on(&Switch::Delivery));
        }
    }

    fn play(&mut self, round: Round) -> Result<()> {
        let now = clock::now();
        // An undecided event may be the very retry or recovery that a timer is waiting for.
        if !self.behind {
            self.engine.advance(now, &mut self.rules.plugins);
        }
        let answers: Vec<_> = round.operations.into_iter().map(|operation| operation(&mut self.engine, now)).collect();
        // An alarm goes into the log ahead of this round's events, one of which may be the success that closes it.
        let mut queued = Vec::new();
        let wrote = self.commit(Commit::default(), &mut queued)?;
        let mut admissions = self.store.writer.append(round.events, now)?.into_iter();
        let wrote = self.decide(&mut queued)? || wrote;
        // A duplicate's original was synced by an earlier round, or is in this one.
        if wrote {
            self.store.writer.sync()?;
        }
        if let Some(dispatcher) = &mut self.dispatcher {
            dispatcher.set_hold(!self.engine.is_on(&Switch::Delivery));
            dispatcher.enqueue(queued);
        }
        answers.into_iter().for_each(|answer| answer());
        for (sender, count) in round.senders {
            let _ = sender.send(admissions.by_ref().take(count).collect());
        }
        Ok(())
    }

    /// Decides and commits what it can within the budget. True if it wrote anything.
    fn decide(&mut self, queued: &mut Vec<(Waiting, Parcel)>) -> Result<bool> {
        let deadline = Instant::now() + DECIDING_BUDGET;
        let mut attempted = std::mem::take(&mut *self.pipeline.attempted.lock());
        let mut wrote = false;
        self.behind = false;
        while !self.behind {
            let (now, mut decided) = (clock::now(), Vec::new());
            for (id, event) in self.store.writer.undecided()? {
                self.engine.decide(id, event, now, &mut self.rules.plugins);
                decided.push(id);
                self.behind = Instant::now() >= deadline;
                if self.behind {
                    break;
                }
            }
            if !self
                .commit(Commit { decided, attempted: std::mem::take(&mut attempted), ..Commit::default() }, queued)?
            {
                break;
            }
            wrote = true;
        }
        Ok(wrote)
    }

    /// Commits with all that the engine has gathered, and adds the new deliveries to `queued`. False if that is nothing.
    fn commit(&mut self, mut commit: Commit, queued: &mut Vec<(Waiting, Parcel)>) -> Result<bool> {
        (commit.effects, commit.state) = self.engine.take();
        if commit.is_empty() {
            return Ok(false);
        }
        queued.extend(self.store.writer.commit(self.fence, commit, clock::now())?);
        Ok(true)
    }
}
