//! What schedulers tell Runbell.

mod draft;
mod json;
mod kind;
mod limits;
mod read;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Moment;
use crate::text::cut;

pub use draft::{CHANGES, Draft, FieldError};
pub use kind::{Kind, KindError};
pub use read::{MAX_EVENTS, ReadError, read_events};

/// Something that happened to a job: checked, and within the limits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The sender's own key.
    pub id: Option<String>,
    pub job: String,
    pub kind: Kind,
    pub run: Option<String>,
    pub time: Moment,
    pub started_at: Option<Moment>,
    pub env: Option<String>,
    pub workflow: Option<String>,
    pub group: Option<String>,
    pub workflow_run: Option<String>,
    pub instance: Option<String>,
    pub attempt: Option<u32>,
    pub max_attempts: Option<u32>,
    pub will_retry: bool,
    pub manual: bool,
    pub scheduled: bool,
    pub message: Option<String>,
    pub errors: Vec<NodeError>,
    pub dirty: Vec<DirtyRows>,
    pub changes: Vec<FieldChange>,
    pub owner: Option<String>,
    pub creator: Option<String>,
    pub url: Option<String>,
    pub labels: Vec<(String, String)>,
    /// JSON text.
    pub data: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct NodeError {
    pub node: Option<String>,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DirtyRows {
    pub reason: String,
    pub count: u64,
    pub object: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    pub node: Option<String>,
    pub table: Option<String>,
    pub field: String,
    pub change: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

/// What a repeat of an event has in common with it.
#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Identity<'a> {
    id: &'a str,
    job: &'a str,
    kind: &'a str,
    env: Option<&'a str>,
    run: Option<&'a str>,
    attempt: Option<u32>,
}

impl Event {
    /// An event of Runbell's own, with nothing else set.
    pub(crate) fn new(job: String, kind: Kind, time: Moment) -> Self {
        Self {
            id: None,
            job,
            kind,
            run: None,
            time,
            started_at: None,
            env: None,
            workflow: None,
            group: None,
            workflow_run: None,
            instance: None,
            attempt: None,
            max_attempts: None,
            will_retry: false,
            manual: false,
            scheduled: true,
            message: None,
            errors: Vec::new(),
            dirty: Vec::new(),
            changes: Vec::new(),
            owner: None,
            creator: None,
            url: None,
            labels: Vec::new(),
            data: None,
        }
    }

    /// An event without an `id` has none, and is never a duplicate.
    pub fn identity(&self) -> Option<Identity<'_>> {
        Some(Identity {
            id: self.id.as_deref()?,
            job: &self.job,
            kind: self.kind.name(),
            env: self.env.as_deref(),
            run: self.run.as_deref(),
            attempt: self.attempt,
        })
    }

    /// A failure after which the run goes on.
    pub fn awaits_retry(&self) -> bool {
        self.will_retry && self.kind.is_failure()
    }

    /// When a job was last paused or resumed and whether it is paused, given the same from before this event.
    pub(crate) fn pause_after(&self, before: (Moment, bool), now: Moment) -> (Moment, bool) {
        let time = self.time.min(now);
        match self.kind {
            _ if time < before.0 => before,
            Kind::Paused => (time, true),
            Kind::Resumed => (time, false),
            Kind::Started if before.1 && self.scheduled => (time, false),
            _ => before,
        }
    }

    /// For a rule with `details = false`.
    pub(crate) fn without_details(&self) -> Self {
        // An alarm's data is Runbell's own, and says which expectation was not met.
        Self {
            message: None,
            errors: Vec::new(),
            data: self.data.clone().filter(|_| self.kind.is_raised()),
            ..self.clone()
        }
    }

    /// Small enough to be one of many that are remembered for a later message.
    pub fn abridged(self: &Arc<Self>) -> Arc<Self> {
        const TEXT_BYTES: usize = 2048;
        const ITEMS: usize = 10;
        if self.weight() <= 2 * TEXT_BYTES {
            return self.clone();
        }
        let mut event = Self { data: None, ..Self::clone(self) };
        event.errors.truncate(ITEMS);
        event.dirty.truncate(ITEMS);
        event.changes.truncate(ITEMS);
        let texts = event
            .errors
            .iter_mut()
            .map(|error| &mut error.message)
            .chain(event.labels.iter_mut().map(|(_, value)| value));
        texts.for_each(|text| cut(text, TEXT_BYTES / 4));
        event.message.iter_mut().for_each(|message| cut(message, TEXT_BYTES));
        event.into()
    }

    /// Roughly the bytes that it takes, for bounding batches and caches.
    pub fn weight(&self) -> usize {
        const FIXED: usize = 400;
        const PER_ITEM: usize = 16;
        let len = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let errors = self.errors.iter().map(|error| len(&error.node) + error.message.len());
        let dirty = self.dirty.iter().map(|rows| rows.reason.len() + len(&rows.object));
        let changes =
            self.changes.iter().map(|c| len(&c.node) + len(&c.table) + c.field.len() + len(&c.from) + len(&c.to));
        let labels = self.labels.iter().map(|(name, value)| name.len() + value.len());
        let lists: usize = errors.chain(dirty).chain(changes).chain(labels).map(|bytes| bytes + PER_ITEM).sum();
        let Self { id, run, env, workflow, group, workflow_run, instance, owner, creator, .. } = self;
        let names: usize =
            [id, run, env, workflow, group, workflow_run, instance, owner, creator].map(len).iter().sum();
        FIXED + self.job.len() + names + len(&self.message) + len(&self.data) + len(&self.url) + lists
    }
}
