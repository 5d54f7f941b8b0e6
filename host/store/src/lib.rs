//! Runbell's memory: the intake log, what was decided, the engine's state and the outbox.
//!
//! Taking events in and deciding them are separate writes, so that in a cluster any node can do the first while
//! one leader does the second. On a single node they share a [`Writer::sync`].

mod backup;
mod blocks;
mod cluster;
#[cfg(test)]
mod conformance;
mod model;
pub mod postgres_link;
mod postgres_store;
mod sled_store;
mod snapshot;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use runbell_engine::{DeliveryId, Event, EventId, Moment, Record};

pub use backup::{BackupReader, write_backup};
pub use cluster::{Bell, Cluster, Lease, Node, NodeStatus, StateUpdate, Ticket};
pub use model::*;
pub use postgres_store::open_postgres;
pub use sled_store::open_sled;
pub use snapshot::{Piece, Snapshot, Standing};

/// Of the stored types, and so of a sled store and of a backup. It rises when an older release could not read them.
const FORMAT: u8 = 1;

/// How long a repeat of an event counts as a duplicate.
pub const DUPLICATE_WINDOW: Duration = Duration::from_secs(24 * 3600);

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another Runbell is using {0}")]
    InUse(PathBuf),
    #[error("the store has format {found}, and this release reads format {known}; run a newer Runbell")]
    Format { found: String, known: u8 },
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("another node is the leader")]
    Fenced,
    /// Trying again will not help.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    fn not_empty() -> Self {
        Self::Refused("it has held events, and a restore needs a new store".into())
    }

    fn half_restored() -> Self {
        Self::Refused("a restore into it was cut short; run `runbell restore` again".into())
    }
}

/// An open store: one writer, and any number of readers.
pub struct Store {
    pub reader: Arc<dyn Reader>,
    pub writer: Box<dyn Writer>,
    /// None where there can be only one node.
    pub cluster: Option<Box<dyn Cluster>>,
}

/// Each write is atomic, and none is durable before the next [`sync`](Self::sync). After any error but
/// [`Error::Fenced`], drop the whole store and open it again.
pub trait Writer: Send {
    /// Adds events to the intake log, leaving out duplicates. Answers for each, in order.
    fn append(&mut self, events: Vec<Arc<Event>>, now: Moment) -> Result<Vec<Admission>>;

    /// Takes the right to decide, unless another node's lease is running: that is [`Error::Fenced`], and costs little.
    /// Gives the engine's saved state, oldest first.
    fn lead(&mut self) -> Result<(Fence, Vec<Record>)>;

    /// The oldest events that no commit has decided: some, if there are any.
    fn undecided(&mut self) -> Result<Vec<(EventId, Arc<Event>)>>;

    /// The events that it raises join the intake log. Gives the deliveries that the commit has put in the outbox, in order.
    fn commit(&mut self, fence: Fence, commit: Commit, now: Moment) -> Result<Vec<(Waiting, Parcel)>>;

    /// Makes failed deliveries pending again, with all of their retries before them. Gives them in order.
    fn revive(&mut self, fence: Fence, selection: &Selection, now: Moment) -> Result<Vec<Waiting>>;

    /// Removes a bounded amount of the history from before `horizon`, and says whether more can go. What is undecided or
    /// pending stays, and so do the events of a pending delivery and those in `awaited`, which is sorted. A delivery is as
    /// old as its last attempt. What stays may keep the rest of its block, and no more. Duplicates stay known.
    fn trim(&mut self, fence: Fence, horizon: Moment, awaited: &[EventId]) -> Result<bool>;

    /// It returns quickly, and is read on another thread while writing goes on.
    fn snapshot(&mut self) -> Result<Box<dyn Snapshot>>;

    /// Fills a store that has never held an event, and refuses any other. One that is cut short leaves a store that
    /// cannot be taken for a whole one. Afterwards, drop the store and open it again.
    fn restore(&mut self, pieces: &mut dyn Iterator<Item = Result<Piece>>) -> Result<()>;

    /// Returns once everything written would survive a power cut.
    fn sync(&mut self) -> Result<()>;
}

pub trait Reader: Send + Sync {
    fn event(&self, id: EventId) -> Result<Option<StoredEvent>>;

    /// Newest first.
    fn events(&self, job: Option<&str>, page: Page<EventId>) -> Result<Vec<StoredEvent>>;

    fn delivery(&self, id: DeliveryId) -> Result<Option<Delivery>>;

    /// Newest first.
    fn deliveries(&self, state: Option<State>, channel: Option<&str>, page: Page<DeliveryId>) -> Result<Vec<Delivery>>;

    /// Up to `limit` pending deliveries with ids above `after`, oldest first.
    fn waiting(&self, channel: Option<&str>, after: DeliveryId, limit: usize) -> Result<Vec<Waiting>>;

    fn parcel(&self, id: DeliveryId) -> Result<Parcel>;

    /// Highest item first.
    fn notes(&self, folder: Folder, page: Page<u64>) -> Result<Vec<Note>>;

    /// By name. A store for one node lists none.
    fn nodes(&self) -> Result<Vec<NodeStatus>> {
        Ok(Vec::new())
    }

    /// The pending deliveries of each channel that has any.
    fn backlogs(&self) -> Result<BTreeMap<Arc<str>, Backlog>> {
        let mut backlogs = BTreeMap::new();
        each_waiting(self, |page| {
            for Waiting { channel, progress: Progress { since, .. }, .. } in page {
                let backlog = backlogs.entry(channel).or_insert(Backlog { count: 0, since });
                *backlog = Backlog { count: backlog.count + 1, since: backlog.since.min(since) };
            }
        })?;
        Ok(backlogs)
    }
}

impl dyn Reader + '_ {
    /// What is in a folder that has one note at most.
    pub fn note<T: serde::de::DeserializeOwned>(&self, folder: Folder) -> Result<Option<T>> {
        self.notes(folder, Page { before: None, limit: 1 })?.first().map(Note::read).transpose()
    }

    pub fn note_at<T: serde::de::DeserializeOwned>(&self, folder: Folder, item: u64) -> Result<Option<T>> {
        let nearest = self.notes(folder, Page { before: item.checked_add(1), limit: 1 })?;
        nearest.first().filter(|note| note.item == item).map(Note::read).transpose()
    }
}

/// Goes through all pending deliveries, oldest first, a page at a time.
pub fn each_waiting(reader: &(impl Reader + ?Sized), mut visit: impl FnMut(Vec<Waiting>)) -> Result<()> {
    let mut after = DeliveryId(0);
    while let page = reader.waiting(None, after, 10_000)?
        && let Some(last) = page.last()
    {
        after = last.id;
        visit(page);
    }
    Ok(())
}
