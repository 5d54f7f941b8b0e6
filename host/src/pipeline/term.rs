//! Leading: all that is built on an open store, under one fence.

use std::sync::Arc;
use std::time::{Duration, Instant};

use runbell_delivery::{Dispatcher, Office, Replaced, Report, Surroundings};
use runbell_engine::{Alert, Engine, Moment, Switch, Topic};
use runbell_store::{Commit, Error, Fence, Lease, Parcel, Result, Selection, Shelf, Store, Waiting};
use tokio::sync::oneshot;

use super::follower::Follower;
use super::peers::Peers;
use super::round::{Input, Round};
use super::worker::Worker;
use super::{Order, Pipeline, Reports};
use crate::host::SHUTDOWN_GRACE;
use crate::{activity, clock, metrics};

/// Slow plugins must not make a sender time out. What is undecided by then stays in the intake log, and is
/// decided after the answer.
const DECIDING_BUDGET: Duration = Duration::from_secs(1);
/// In a cluster the log may never run dry, so no further batch is begun after this long.
const SHARED_BUDGET: Duration = Duration::from_millis(10);
/// For the requests under way at a stop, where another node is waiting to take over.
const HANDOVER_GRACE: Duration = Duration::from_millis(500);
/// Timers are by the wall clock, which can jump while the thread sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// How often the leader looks at the other nodes, and for work whose bell it has missed.
const PEERS_EVERY: Duration = Duration::from_secs(1);
/// History is trimmed ten times in a retention period, within these bounds.
const TRIM_EVERY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(600));

pub(super) struct Term {
    engine: Engine,
    /// None once it has stopped.
    dispatcher: Option<Dispatcher>,
    fence: Fence,
    /// None on a single node.
    lease: Option<Arc<dyn Lease>>,
    peers: Peers,
    peers_seen: Instant,
    /// None while there is more to trim.
    trimmed_at: Option<Instant>,
    activity: activity::Counter,
    /// The intake log may have undecided events.
    behind: bool,
}

/// What a round has written, and passes on once that is durable.
#[derive(Default)]
struct Written {
    anything: bool,
    queued: Vec<(Waiting, Parcel)>,
    retries: Vec<(Selection, Vec<Waiting>)>,
    replaced: Vec<Replaced>,
}

struct TermOffice {
    pipeline: Pipeline,
    lease: Option<Arc<dyn Lease>>,
}

impl Office for TermOffice {
    fn record(&self, channel: &str, report: Report, durable: Option<oneshot::Sender<()>>) {
        metrics::count_attempts(channel, &report.attempted);
        let mut reports = self.pipeline.reports.lock();
        if reports.all.is_empty() || durable.is_some() {
            let _ = self.pipeline.inbox.send(Input::Reports { is_urgent: durable.is_some() });
        }
        reports.all.append(report);
        reports.waiting.extend(durable);
    }

    fn may_send(&self) -> bool {
        self.lease.as_ref().is_none_or(|lease| lease.is_held())
    }
}

impl Term {
    pub fn begin(store: &mut Store, worker: &mut Worker) -> Result<Self> {
        let (Worker { pipeline, rules, delivery, last_fence, .. }, (fence, saved)) = (worker, store.writer.lead()?);
        let alerts = rules.refresh(store)?.unwrap_or_default();
        let mut term = Self {
            engine: Engine::new(rules.policy.clone(), saved, clock::now()),
            dispatcher: None,
            fence,
            lease: store.cluster.as_ref().map(|cluster| cluster.lease()),
            peers: Peers::new(clock::now()),
            peers_seen: Instant::now(),
            trimmed_at: None,
            activity: activity::Counter::load(&*store.reader, clock::now())?,
            behind: true,
        };
        alerts.into_iter().for_each(|alert| term.engine.alert(alert, clock::now()));
        if store.cluster.is_some() {
            tracing::info!(node = rules.node.name, "this node is the leader");
            term.engine.alert(Alert::new(Topic::NewLeader, &rules.node.name, ""), clock::now());
        }

        // What the last term sent must be on record before the outbox is read, or it would be sent again. But if
        // another node has led since, that has overtaken it.
        let mut report = std::mem::take(&mut *pipeline.reports.lock()).all;
        let has_missed_a_term = last_fence.replace(fence).is_some_and(|last| fence.0 != last.0 + 1);
        if has_missed_a_term && store.cluster.is_some() {
            report = Report::default();
        }
        let mut written = Written::default();
        let commit = term.take_in(report, &mut written);
        term.commit(store, commit, &mut written)?;
        store.writer.sync()?;

        let office = Arc::new(TermOffice { pipeline: pipeline.clone(), lease: term.lease.clone() });
        let surroundings =
            Surroundings { runtime: delivery.clone(), store: store.reader.clone(), fence, clock: clock::now, office };
        // It finds the new deliveries in the store.
        let dispatcher = Dispatcher::start(&rules.channels, term.holds_delivery(), surroundings)?;
        term.dispatcher.insert(dispatcher).pass_on(written.replaced);
        Ok(term)
    }

    /// Starts with `round`. If another node takes over, what is left of a round is there.
    pub fn serve(
        mut self,
        store: &mut Store,
        worker: &mut Worker,
        follower: &mut Follower,
        round: &mut Round,
    ) -> Result<()> {
        round.has_rung = true;
        loop {
            if let Some(dispatcher) = self.dispatcher.take_if(|_| round.stop.is_some()) {
                worker.delivery.block_on(dispatcher.stop(if store.cluster.is_some() {
                    HANDOVER_GRACE
                } else {
                    SHUTDOWN_GRACE
                }));
            }
            self.play(round, store, worker)?;
            store.cluster.iter_mut().try_for_each(|cluster| follower.collect_answers(&mut **cluster))?;
            if let Some((rules, reply)) = round.new_rules.take() {
                // The rules are in force from here on, whatever becomes of the store.
                let adopted = worker.adopt(*rules, store).and_then(|()| self.follow_rules(store, worker));
                let _ = reply.send(());
                adopted?;
            }
            if let Some(stopped) = round.stop.take() {
                store.cluster.iter_mut().try_for_each(|cluster| cluster.resign())?;
                let _ = stopped.send(());
                return Ok(());
            }
            let patience = self.trim(store)?.min(self.patience());
            *round = Round::gather(&worker.inputs, patience);
        }
    }

    fn patience(&self) -> Duration {
        let longest = if self.lease.is_some() { PEERS_EVERY } else { LONGEST_SLEEP };
        let until_timer = self
            .engine
            .next_due()
            .into_iter()
            .chain(self.activity.next_due())
            .min()
            .map_or(longest, |due| due.since(clock::now()).min(longest));
        if self.behind { Duration::ZERO } else { until_timer }
    }

    fn holds_delivery(&self) -> bool {
        !self.engine.is_on(&Switch::Delivery)
    }

    fn follow_rules(&mut self, store: &mut Store, worker: &mut Worker) -> Result<()> {
        self.set_policy(store, worker)?;
        let hold = self.holds_delivery();
        self.dispatcher.iter_mut().try_for_each(|dispatcher| dispatcher.configure(&worker.rules.channels, hold))?;
        // A new schedule is owed from now on, also if the host dies before it has other work.
        self.play(&mut Round::default(), store, worker)
    }

    fn set_policy(&mut self, store: &Store, worker: &mut Worker) -> Result<()> {
        let alerts = worker.rules.refresh(store)?.unwrap_or_default();
        self.engine.set_policy(worker.rules.policy.clone(), clock::now());
        alerts.into_iter().for_each(|alert| self.engine.alert(alert, clock::now()));
        Ok(())
    }

    /// Does a little of it if it is due, and gives how long until it is due again.
    fn trim(&mut self, store: &mut Store) -> Result<Duration> {
        let retention = self.engine.policy().retention;
        let period = (retention / 10).clamp(TRIM_EVERY.0, TRIM_EVERY.1);
        if self.trimmed_at.is_none_or(|last| last.elapsed() >= period) {
            let has_more = store.writer.trim(self.fence, clock::now() - retention, &self.engine.awaited())?;
            self.trimmed_at = (!has_more).then(Instant::now);
        }
        Ok(self.trimmed_at.map_or(Duration::ZERO, |last| period.saturating_sub(last.elapsed())))
    }

    fn play(&mut self, round: &mut Round, store: &mut Store, worker: &mut Worker) -> Result<()> {
        if self.lease.as_ref().is_some_and(|lease| !lease.is_held()) {
            return Err(Error::Fenced);
        }
        let (now, mut written, mut commit) = (clock::now(), Written::default(), Commit::default());
        // An undecided event may be the very retry or recovery that a timer is waiting for, and other nodes add them at
        // any time.
        if self.engine.next_due().is_some_and(|due| due <= now) {
            if self.behind || self.lease.is_some() {
                self.decide(store, worker, Commit::default(), &mut written)?;
            }
            let settled = if self.behind { decided_up_to(store)?.unwrap_or(now).min(now) } else { now };
            self.engine.advance(settled, &mut worker.rules.plugins);
        }
        self.hear_peers(round.has_rung, store, worker, &mut commit, &mut written)?;
        let answers = round.orders.iter().map(|(order, _)| self.obey(order.clone(), store, &mut commit, &mut written));
        let answers = answers.collect::<Result<Vec<_>>>()?;
        let changes_rules = commit.notes.iter().any(|note| note.folder.shelf == Shelf::Rules);
        // An alarm goes into the log ahead of this round's events, one of which may be the success that closes it.
        self.commit(store, commit, &mut written)?;
        round.answers.extend(round.orders.drain(..).map(|(_, reply)| reply).zip(answers));
        if changes_rules {
            self.set_policy(store, worker)?;
        }

        written.anything |= round.append(&mut *store.writer, now)?;
        let Reports { all: report, waiting } = std::mem::take(&mut *worker.pipeline.reports.lock());
        let commit = self.take_in(report, &mut written);
        self.decide(store, worker, commit, &mut written)?;
        if written.anything {
            store.writer.sync()?;
        }

        let hold = self.holds_delivery();
        if let Some(dispatcher) = &mut self.dispatcher {
            dispatcher.set_hold(hold);
            dispatcher.enqueue(written.queued);
            dispatcher.pass_on(written.replaced);
            written.retries.into_iter().for_each(|(selection, revived)| dispatcher.retry(&selection, revived));
        }
        waiting.into_iter().for_each(|courier| _ = courier.send(()));
        round.answer(&mut *store.writer, &worker.requests)?;
        round.looks.drain(..).for_each(|look| look(&self.engine));
        Ok(())
    }

    /// Obeys the other nodes' orders, and now and then sees how they are.
    fn hear_peers(
        &mut self,
        has_rung: bool,
        store: &mut Store,
        worker: &Worker,
        commit: &mut Commit,
        written: &mut Written,
    ) -> Result<()> {
        let Some(cluster) = &mut store.cluster else { return Ok(()) };
        let is_due = self.peers_seen.elapsed() >= PEERS_EVERY;
        for (ticket, order) in if has_rung || is_due { cluster.orders()? } else { Vec::new() } {
            let Some(order) = Order::from_bytes(&order) else {
                tracing::error!("an order from another node cannot be read; do all nodes run the same release?");
                store.cluster.iter_mut().try_for_each(|cluster| cluster.withdraw(ticket))?;
                continue;
            };
            let answer = self.obey(order, store, commit, written)?;
            commit.answers.push((ticket, answer));
        }
        if is_due {
            self.peers_seen = Instant::now();
            let alerts = self.peers.review(&worker.rules.node, store.reader.nodes()?, clock::now());
            alerts.into_iter().for_each(|alert| self.engine.alert(alert, clock::now()));
        }
        Ok(())
    }

    fn obey(&mut self, order: Order, store: &mut Store, commit: &mut Commit, written: &mut Written) -> Result<u64> {
        match order {
            Order::Engine(order) => Ok(order.obey(&mut self.engine, clock::now())),
            Order::Keep(notes) => {
                commit.notes.extend(notes);
                Ok(0)
            }
            Order::Retry(selection) => {
                let revived = store.writer.revive(self.fence, &selection, clock::now())?;
                let count = revived.len() as u64;
                written.anything |= count > 0;
                written.retries.push((selection, revived));
                Ok(count)
            }
        }
    }

    /// Gives the engine its part of a report, and starts a commit with the store's.
    fn take_in(&mut self, report: Report, written: &mut Written) -> Commit {
        let (Report { attempted, notes, handovers, alerts, replaced }, now) = (report, clock::now());
        handovers.into_iter().for_each(|handover| self.engine.hand_over(handover, now));
        alerts.into_iter().for_each(|alert| self.engine.alert(alert, now));
        written.replaced = replaced;
        Commit { attempted, notes, ..Commit::default() }
    }

    /// Decides and commits what it can within the budget. The first commit also carries what is in `commit`.
    fn decide(
        &mut self,
        store: &mut Store,
        worker: &mut Worker,
        mut commit: Commit,
        written: &mut Written,
    ) -> Result<()> {
        let deadline = Instant::now() + if self.lease.is_some() { SHARED_BUDGET } else { DECIDING_BUDGET };
        let hard_deadline = Instant::now() + DECIDING_BUDGET;
        self.behind = false;
        while !self.behind {
            let now = clock::now();
            for (id, event) in store.writer.undecided()? {
                self.engine.decide(id, event, now, &mut worker.rules.plugins);
                commit.decided.push(id);
                if Instant::now() >= hard_deadline {
                    break;
                }
            }
            self.behind = !commit.decided.is_empty() && Instant::now() >= deadline;
            if !self.commit(store, std::mem::take(&mut commit), written)? {
                break;
            }
        }
        Ok(())
    }

    /// Commits with all that the engine has gathered. False if that is nothing.
    fn commit(&mut self, store: &mut Store, mut commit: Commit, written: &mut Written) -> Result<bool> {
        (commit.effects, commit.state) = self.engine.take();
        self.activity.count(&mut commit, clock::now());
        metrics::count_decisions(&commit.effects.decisions);
        if commit.is_empty() {
            return Ok(false);
        }
        written.queued.extend(store.writer.commit(self.fence, commit, clock::now())?);
        written.anything = true;
        Ok(true)
    }
}

/// When the oldest undecided event came in.
fn decided_up_to(store: &mut Store) -> Result<Option<Moment>> {
    let oldest = store.writer.undecided()?.first().map(|(id, _)| store.reader.event(*id)).transpose()?.flatten();
    Ok(oldest.map(|oldest| oldest.received_at))
}
