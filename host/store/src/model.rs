//! What goes into a store and comes out of it, whichever store it is.

use std::sync::Arc;

use runbell_engine::{Decision, DeliveryId, Effects, Event, EventId, Moment, Notification, Record, Target};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Admission {
    /// For a duplicate, the original's.
    pub id: EventId,
    pub duplicate: bool,
}

/// Proof of being the leader. A commit under an older one is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fence(pub u64);

#[derive(Debug, Default)]
pub struct Commit {
    /// The first of the undecided events, in their order.
    pub decided: Vec<EventId>,
    /// About those, and about earlier ones.
    pub effects: Effects,
    pub state: Vec<Record>,
    pub attempted: Vec<Attempted>,
}

impl Commit {
    pub fn is_empty(&self) -> bool {
        let no_effects = self.effects.decisions.is_empty()
            && self.effects.notifications.is_empty()
            && self.effects.raised.is_empty();
        no_effects && self.decided.is_empty() && self.state.is_empty() && self.attempted.is_empty()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Page<Id> {
    pub before: Option<Id>,
    pub limit: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StoredEvent {
    pub id: EventId,
    pub received_at: Moment,
    pub event: Arc<Event>,
    /// None until it is decided.
    pub ruling: Option<Ruling>,
}

/// All that has been decided about an event so far, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub decisions: Vec<Decision>,
    pub deliveries: Vec<DeliveryId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Pending,
    Sent,
    Failed,
}

impl State {
    pub const ALL: [Self; 3] = [Self::Pending, Self::Sent, Self::Failed];
}

/// How far a delivery has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// When it could first be tried.
    pub since: Moment,
    /// When a pending delivery may next be tried.
    pub due: Moment,
    /// Attempts that count against the retry schedule.
    pub failures: u16,
    /// Of a message that takes several requests, those already accepted.
    pub requests_done: u16,
}

/// As much of a pending delivery as its queue needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Waiting {
    pub id: DeliveryId,
    pub channel: Arc<str>,
    /// The same for all of one job's messages to one recipient, which go in order.
    pub lane: u64,
    /// The first delivery of the same message on the same channel.
    pub letter: DeliveryId,
    /// A condition's hold. Until then the delivery keeps nothing in its lane waiting.
    pub not_before: Option<Moment>,
    pub progress: Progress,
}

/// What a delivery carries, and to whom.
#[derive(Debug, Clone, PartialEq)]
pub struct Parcel {
    pub notification: Arc<Notification>,
    pub(crate) target: usize,
}

impl Parcel {
    pub fn target(&self) -> &Target {
        &self.notification.targets[self.target]
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Delivery {
    pub id: DeliveryId,
    pub parcel: Parcel,
    pub state: State,
    pub progress: Progress,
    /// Oldest first. Of very many, the first and the latest.
    pub attempts: Vec<Attempt>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub time: Moment,
    pub fate: Fate,
    /// The service's own words, without secrets.
    pub answer: String,
    /// The formatter's note for a follow-up to this message.
    pub receipt: Option<String>,
    /// What a dry run would have sent.
    pub request: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Sent,
    /// A passing fault.
    Retry,
    /// Throttled.
    Wait,
    /// Refused for good.
    Drop,
    /// Refused until a person repairs the channel.
    Misconfigured,
    DryRun,
}

/// An attempt at a pending delivery, and where it leaves it.
#[derive(Debug, Clone, PartialEq)]
pub struct Attempted {
    pub id: DeliveryId,
    pub attempt: Attempt,
    pub state: State,
    pub progress: Progress,
}
