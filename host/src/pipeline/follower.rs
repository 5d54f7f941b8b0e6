//! A node that does not lead. It stores events, passes orders on, and keeps a copy of the engine to look at.

use std::sync::Arc;
use std::time::{Duration, Instant};

use runbell_engine::Engine;
use runbell_store::{Cluster, Result, StateUpdate, Store, Ticket};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::Rules;
use super::round::Round;
use crate::clock;

/// Longer than a failover takes.
const ORDER_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct Follower {
    last_bid: Option<Instant>,
    /// Each with when it was posted.
    posted: Vec<(Ticket, oneshot::Sender<u64>, Instant)>,
    /// Made when someone first looks.
    copy: Option<Engine>,
}

impl Follower {
    /// How soon it sees that the leader's lease has run out.
    pub const TICK: Duration = Duration::from_millis(500);

    pub fn wants_to_lead(&mut self, round: &Round) -> bool {
        let is_due = round.has_rung || self.last_bid.is_none_or(|last| last.elapsed() >= Self::TICK);
        self.last_bid = if is_due { Some(Instant::now()) } else { self.last_bid };
        is_due && round.stop.is_none()
    }

    pub fn play(&mut self, round: &mut Round, store: &mut Store, rules: &mut Rules, requests: &Handle) -> Result<()> {
        if round.append(&mut *store.writer, clock::now())? || !round.answers.is_empty() {
            store.writer.sync()?;
        }
        round.answer(&mut *store.writer, requests)?;
        if !round.looks.is_empty() {
            rules.refresh(store)?;
        }
        let Some(cluster) = store.cluster.as_deref_mut() else { return Ok(()) };

        for (order, reply) in round.orders.drain(..) {
            let ticket = cluster.post(&order.to_bytes())?;
            if order.needs_answer() {
                self.posted.push((ticket, reply, Instant::now()));
            } else {
                let _ = reply.send(0);
            }
        }
        self.collect_answers(cluster)?;

        if !round.looks.is_empty() {
            match (cluster.state()?, &mut self.copy) {
                (StateUpdate::Changes(changes), Some(copy)) => copy.follow(changes),
                (StateUpdate::Whole(saved) | StateUpdate::Changes(saved), _) => {
                    self.copy = Some(Engine::new(rules.policy.clone(), saved, clock::now()));
                }
            }
            let Some(copy) = &mut self.copy else { return Ok(()) };
            if !Arc::ptr_eq(copy.policy(), &rules.policy) {
                copy.set_policy(rules.policy.clone(), clock::now());
            }
            copy.take();
            round.looks.drain(..).for_each(|look| look(copy));
        }
        Ok(())
    }

    /// Also for a node that has come to lead since it posted.
    pub fn collect_answers(&mut self, cluster: &mut dyn Cluster) -> Result<()> {
        if self.posted.is_empty() {
            return Ok(());
        }
        for (answered, answer) in
            cluster.answers(&self.posted.iter().map(|(ticket, ..)| *ticket).collect::<Vec<_>>())?
        {
            self.posted
                .extract_if(.., |(ticket, ..)| *ticket == answered)
                .for_each(|(_, reply, _)| _ = reply.send(answer));
        }
        self.posted
            .extract_if(.., |(.., since)| since.elapsed() > ORDER_PATIENCE)
            .try_for_each(|(ticket, ..)| cluster.withdraw(ticket))
    }
}
