//! Runs that have started and not ended. Many schedulers tell a start time only in the start event.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Record;
use super::job::JobKey;
use super::tracked::Tracked;
use crate::{Event, Kind, Moment};

/// A run whose end never comes is forgotten after this long, or when this many newer ones are open.
const LONGEST_RUN: Duration = Duration::from_secs(30 * 24 * 3600);
const MOST_OPEN: usize = 200_000;

/// Events without a `run` pair by job.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunKey {
    job: JobKey,
    run: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenRun {
    /// Of the present attempt, by the sender's clock.
    started_at: Moment,
    /// By Runbell's clock.
    heard_at: Moment,
}

#[derive(Debug, Default)]
pub(super) struct OpenRuns {
    runs: Tracked<RunKey, OpenRun>,
    by_age: BTreeSet<(Moment, RunKey)>,
}

impl OpenRuns {
    pub fn restore(&mut self, key: RunKey, run: Option<OpenRun>) {
        if let Some(earlier) = self.runs.get(&key) {
            self.by_age.remove(&(earlier.heard_at, key.clone()));
        }
        if let Some(run) = &run {
            self.by_age.insert((run.heard_at, key.clone()));
        }
        self.runs.restore(key, run);
    }

    pub fn take_changes(&mut self) -> Vec<Record> {
        self.runs.take_changes(Record::Run)
    }

    pub fn follow(&mut self, event: &Event, now: Moment) -> Option<Moment> {
        let key = RunKey { job: JobKey::of(event), run: event.run.clone() };
        if event.kind == Kind::Started {
            self.close(&key);
            self.forget_stale(now);
            self.by_age.insert((now, key.clone()));
            *self.runs.change(key) = OpenRun { started_at: event.started_at.unwrap_or(event.time), heard_at: now };
            return None;
        }
        // A start after this event belongs to a later attempt or run.
        let started_at = self.runs.get(&key).map(|run| run.started_at).filter(|start| *start <= event.time)?;
        if event.kind.is_ending() {
            self.close(&key);
        }
        Some(started_at)
    }

    fn close(&mut self, key: &RunKey) {
        if let Some(run) = self.runs.remove(key) {
            self.by_age.remove(&(run.heard_at, key.clone()));
        }
    }

    fn forget_stale(&mut self, now: Moment) {
        while let Some((heard_at, key)) = self.by_age.first()
            && (self.by_age.len() >= MOST_OPEN || now.since(*heard_at) > LONGEST_RUN)
        {
            self.runs.remove(key);
            self.by_age.pop_first();
        }
    }
}
