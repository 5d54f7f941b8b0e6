//! What goes into a store and comes out of it, whichever store it is.

use std::sync::Arc;

use runbell_engine::{Decision, DeliveryId, Effects, Event, EventId, Moment, Notification, Record, Target};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Error, Result, Ticket};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Admission {
    /// For a duplicate, the original's.
    pub id: EventId,
    pub duplicate: bool,
}

/// Proof of being the leader. A commit under an older one is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence(pub u64);

#[derive(Debug, Default)]
pub struct Commit {
    /// The first of the undecided events, in their order.
    pub decided: Vec<EventId>,
    /// About those, and about earlier ones.
    pub effects: Effects,
    pub state: Vec<Record>,
    pub attempted: Vec<Attempted>,
    /// In order: of two with one key, the later stays.
    pub notes: Vec<Note>,
    /// To the orders of other nodes.
    pub answers: Vec<(Ticket, u64)>,
}

impl Commit {
    pub fn is_empty(&self) -> bool {
        let no_effects = self.effects.decisions.is_empty()
            && self.effects.notifications.is_empty()
            && self.effects.raised.is_empty();
        no_effects
            && self.decided.is_empty()
            && self.state.is_empty()
            && self.attempted.is_empty()
            && self.notes.is_empty()
            && self.answers.is_empty()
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

impl Ruling {
    pub(crate) fn extend(&mut self, sequel: Self) {
        self.decisions.extend(sequel.decisions);
        self.deliveries.extend(sequel.deliveries);
    }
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
    /// The channel's fallback has been given a copy.
    pub handed_over: bool,
    /// The leader under which it was brought back after failing.
    pub revived_under: Option<Fence>,
}

impl Progress {
    pub(crate) fn starting(time: Moment) -> Self {
        Self { since: time, due: time, ..Self::default() }
    }

    /// What was accepted, and what the fallback was given, is not sent again.
    pub(crate) fn revived(self, fence: Fence, now: Moment) -> Self {
        Self { since: now, due: now, failures: 0, revived_under: Some(fence), ..self }
    }
}

/// As much of a pending delivery as its queue needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Waiting {
    pub id: DeliveryId,
    pub channel: Arc<str>,
    /// The same for all messages to one recipient.
    pub reader: u64,
    /// The same for all of one job's messages to one recipient, which go in order.
    pub lane: u64,
    /// The first delivery of the same message on the same channel.
    pub letter: DeliveryId,
    /// A condition's hold. Until then the delivery keeps nothing in its lane waiting.
    pub not_before: Option<Moment>,
    pub progress: Progress,
}

impl Waiting {
    /// Those of a block of notifications, whose ids count on from `first`.
    pub(crate) fn all_in(block: &[Arc<Notification>], first: DeliveryId, now: Moment) -> Vec<Self> {
        let mut all = Vec::new();
        for notification in block {
            all.extend(Self::all_for(notification, DeliveryId(first.0 + all.len() as u64), now));
        }
        all
    }

    /// The deliveries of a new notification, whose ids count on from `first`.
    pub(crate) fn all_for(notification: &Notification, first: DeliveryId, now: Moment) -> impl Iterator<Item = Self> {
        // A test must not wait behind the very messages that are stuck.
        let job = if notification.is_test() { first.0 } else { xxh3_64(notification.event.job.as_bytes()) };
        let mut letter = first;
        (first.0..).map(DeliveryId).zip(notification.targets.iter().enumerate()).map(move |(id, (place, target))| {
            if place > 0 && notification.targets[place - 1].channel != target.channel {
                letter = id;
            }
            let reader = xxh3_64(target.addressee.address().unwrap_or_default().to_lowercase().as_bytes());
            Self {
                id,
                channel: target.channel.clone(),
                reader,
                lane: xxh3_64_with_seed(&reader.to_le_bytes(), job),
                letter,
                not_before: notification.not_before,
                progress: Progress::starting(notification.not_before.unwrap_or(now)),
            }
        })
    }
}

/// What a delivery carries, and to whom.
#[derive(Debug, Clone, PartialEq)]
pub struct Parcel {
    pub notification: Arc<Notification>,
    pub(crate) target: usize,
}

impl Parcel {
    /// A block's slots count through the targets of its notifications.
    pub(crate) fn in_slot(block: &[Arc<Notification>], slot: usize) -> Option<Self> {
        let mut slots = block.iter().flat_map(|letter| (0..letter.targets.len()).map(move |target| (letter, target)));
        slots.nth(slot).map(|(notification, target)| Self { notification: notification.clone(), target })
    }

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
    /// The channel's fallback has delivered it instead.
    Replaced,
}

/// Where a pending delivery stands now, and the attempt that led there, if it was one.
#[derive(Debug, Clone, PartialEq)]
pub struct Attempted {
    pub id: DeliveryId,
    pub attempt: Option<Attempt>,
    pub state: State,
    pub progress: Progress,
}

impl Attempt {
    /// Being throttled uses up no attempt, nor does a probe, so their number has no other bound.
    const KEPT: usize = 32;

    pub(crate) fn join(self, earlier: &mut Vec<Self>) {
        if earlier.len() == Self::KEPT {
            earlier.remove(1);
        }
        earlier.push(self);
    }
}

/// Which deliveries to try again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Selection {
    One(DeliveryId),
    /// None is every channel. It leaves out what a fallback has delivered.
    Channel(Option<String>),
}

impl Selection {
    pub(crate) fn takes(&self, id: DeliveryId, channel: &str, attempts: &[Attempt]) -> bool {
        match self {
            Self::One(wanted) => id == *wanted,
            Self::Channel(wanted) => {
                wanted.as_ref().is_none_or(|wanted| wanted == channel)
                    && attempts.last().is_none_or(|last| last.fate != Fate::Replaced)
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Backlog {
    pub count: u64,
    /// Since when the oldest could have gone.
    pub since: Moment,
}

/// Who keeps a note. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shelf {
    /// By destination.
    Pace = 0,
    /// By channel.
    Health = 1,
    /// By user, then delivery. These two go when their delivery does.
    Inbox = 2,
    Unread = 3,
    /// Those that were made through the API.
    Rules = 4,
    /// Counts by the hour.
    Activity = 5,
    /// The console's, by when they end.
    Sessions = 6,
}

/// The notes on one shelf about one thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Folder {
    pub shelf: Shelf,
    pub number: u64,
}

impl Shelf {
    pub fn folder(self, name: &str) -> Folder {
        Folder { shelf: self, number: xxh3_64(name.as_bytes()) }
    }
}

/// A small value that the store keeps for someone else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub folder: Folder,
    pub item: u64,
    /// None removes it.
    pub value: Option<Vec<u8>>,
}

impl Note {
    pub fn new(folder: Folder, item: u64, value: &impl Serialize) -> Self {
        Self { folder, item, value: Some(postcard::to_stdvec(value).expect("a note is plain data")) }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        postcard::from_bytes(self.value.as_deref().unwrap_or_default())
            .map_err(|error| Error::Damaged(format!("a note on the shelf {:?}: {error}", self.folder.shelf)))
    }
}
