//! How much came in and went out, by the hour. It is for a chart, so a crash may cost it its last second.

use std::time::Duration;

use runbell_engine::Moment;
use runbell_store::{Attempted, Commit, Fate, Folder, Note, Page, Reader, Result, Shelf, State};
use serde::{Deserialize, Serialize};

const HOUR_MS: i64 = 3_600_000;
/// Each note is written over a day later.
const HOURS: i64 = 24;
const WRITTEN_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Hour {
    pub start: Moment,
    pub events: u64,
    /// A dry run is not among them.
    pub sent: u64,
    pub failed: u64,
}

impl Hour {
    pub fn note(&self) -> Note {
        Note::new(folder(), (self.start.0 / HOUR_MS).rem_euclid(HOURS).unsigned_abs(), self)
    }
}

fn folder() -> Folder {
    Shelf::Activity.folder("")
}

fn start_of_hour(time: Moment) -> Moment {
    time.floor(Duration::from_hours(1))
}

/// Oldest first, up to the present hour.
pub fn last_day(store: &dyn Reader, now: Moment) -> Result<Vec<Hour>> {
    let notes = store.notes(folder(), Page { before: None, limit: HOURS as usize })?;
    let stored = notes.iter().map(Note::read).collect::<Result<Vec<Hour>>>()?;
    let starts = (0..HOURS).rev().map(|ago| Moment(start_of_hour(now).0 - ago * HOUR_MS));
    Ok(starts
        .map(|start| {
            stored.iter().find(|hour| hour.start == start).copied().unwrap_or(Hour { start, ..Hour::default() })
        })
        .collect())
}

/// The leader's count of the present hour.
pub struct Counter {
    hour: Hour,
    written: Hour,
    written_at: Moment,
}

impl Counter {
    pub fn load(store: &dyn Reader, now: Moment) -> Result<Self> {
        let hour = last_day(store, now)?.pop().unwrap_or_default();
        Ok(Self { hour, written: hour, written_at: now })
    }

    /// When a commit is wanted, even one with nothing else in it.
    pub fn next_due(&self) -> Option<Moment> {
        (self.hour != self.written).then_some(self.written_at + WRITTEN_EVERY)
    }

    /// Counts what is in the commit, and now and then adds the count to it.
    pub fn count(&mut self, commit: &mut Commit, now: Moment) {
        if start_of_hour(now) != self.hour.start {
            self.write(commit, now);
            self.hour = Hour { start: start_of_hour(now), ..Hour::default() };
            self.written = self.hour;
        }
        let is_real = |one: &&Attempted| one.attempt.as_ref().is_none_or(|attempt| attempt.fate != Fate::DryRun);
        let ended = |state| commit.attempted.iter().filter(is_real).filter(|one| one.state == state).count() as u64;
        self.hour.events += commit.decided.len() as u64;
        self.hour.sent += ended(State::Sent);
        self.hour.failed += ended(State::Failed);
        // After the clock was set back, it would not be due for as long again.
        if self.next_due().is_some_and(|due| due <= now) || now < self.written_at {
            self.write(commit, now);
        }
    }

    fn write(&mut self, commit: &mut Commit, now: Moment) {
        if self.hour != self.written {
            commit.notes.push(self.hour.note());
            (self.written, self.written_at) = (self.hour, now);
        }
    }
}
