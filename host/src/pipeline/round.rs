//! What is asked of the thread, and gathering it into rounds.

use std::mem::take;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use runbell_engine::{Engine, Event, Moment};
use runbell_store::{Admission, Result, Snapshot, Writer};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{Order, Rules};
use crate::budget::Share;
use crate::metrics;

/// Attempts wait this long to share the sync of the next events, which a sync of their own would delay.
const REPORTS_LINGER: Duration = Duration::from_millis(10);
/// A round takes no further request once it has this many events.
const ROUND_EVENTS: usize = 4096;

type Look = Box<dyn FnOnce(&Engine) + Send>;

pub(super) enum Input {
    Events(Vec<Arc<Event>>, oneshot::Sender<Vec<Admission>>, Share),
    /// Delivery has handed something in.
    Reports {
        is_urgent: bool,
    },
    Order(Order, oneshot::Sender<u64>),
    Look(Look),
    Snapshot(oneshot::Sender<Box<dyn Snapshot>>),
    /// Another node may have left work for this one.
    Bell,
    Rules(Box<Rules>, oneshot::Sender<()>),
    Stop(oneshot::Sender<()>),
}

/// What shares one sync. Each part leaves it only once it is done, so a leader that is deposed halfway can finish the
/// round as a follower.
#[derive(Default)]
pub(super) struct Round {
    events: Vec<Arc<Event>>,
    admissions: Vec<Admission>,
    /// Each sender, with its number of events.
    senders: Vec<(oneshot::Sender<Vec<Admission>>, usize, Share)>,
    pub orders: Vec<(Order, oneshot::Sender<u64>)>,
    /// To orders that have been committed.
    pub answers: Vec<(oneshot::Sender<u64>, u64)>,
    pub looks: Vec<Look>,
    snapshots: Vec<oneshot::Sender<Box<dyn Snapshot>>>,
    pub has_rung: bool,
    pub new_rules: Option<(Box<Rules>, oneshot::Sender<()>)>,
    pub stop: Option<oneshot::Sender<()>>,
}

impl Round {
    /// Waits up to `patience` for work, and takes all that is there.
    pub fn gather(inputs: &mpsc::Receiver<Input>, mut patience: Duration) -> Self {
        let mut round = Self::default();
        while round.events.len() < ROUND_EVENTS && round.stop.is_none() && round.new_rules.is_none() {
            let Ok(input) = inputs.recv_timeout(patience) else { break };
            let can_wait = matches!(input, Input::Reports { is_urgent: false });
            patience = if can_wait { patience.min(REPORTS_LINGER) } else { Duration::ZERO };
            match input {
                Input::Events(mut events, sender, share) => {
                    round.senders.push((sender, events.len(), share));
                    round.events.append(&mut events);
                }
                Input::Reports { .. } => {}
                Input::Order(order, reply) => round.orders.push((order, reply)),
                Input::Look(look) => round.looks.push(look),
                Input::Snapshot(reply) => round.snapshots.push(reply),
                Input::Bell => round.has_rung = true,
                Input::Rules(rules, reply) => round.new_rules = Some((rules, reply)),
                Input::Stop(stopped) => round.stop = Some(stopped),
            }
        }
        round
    }

    /// True if that wrote anything. A duplicate's original was synced by an earlier round, or is in this one.
    pub fn append(&mut self, writer: &mut dyn Writer, now: Moment) -> Result<bool> {
        if !self.events.is_empty() {
            self.admissions = writer.append(take(&mut self.events), now)?;
            metrics::count_admissions(&self.admissions);
        }
        Ok(self.admissions.iter().any(|admission| !admission.duplicate))
    }

    /// Once all that was written is durable.
    pub fn answer(&mut self, writer: &mut dyn Writer, requests: &Handle) -> Result<()> {
        let (senders, mut admissions) = (take(&mut self.senders), take(&mut self.admissions).into_iter());
        if !senders.is_empty() {
            // Woken from here one by one, each would push this thread off its core.
            requests.spawn(async move {
                for (sender, count, _) in senders {
                    let _ = sender.send(admissions.by_ref().take(count).collect());
                }
            });
        }
        self.answers.drain(..).for_each(|(reply, answer)| _ = reply.send(answer));
        self.snapshots.drain(..).try_for_each(|reply| writer.snapshot().map(|snapshot| drop(reply.send(snapshot))))
    }
}
