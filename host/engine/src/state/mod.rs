//! What the engine remembers, and what of it has changed since the last commit.

mod job;
mod runs;
mod tracked;

use std::hash::Hash;

use serde::{Deserialize, Serialize};

pub(crate) use self::job::Trouble;
pub use self::job::{History, PastRun};
use self::job::{JobKey, JobState};
use self::runs::{OpenRuns, RunKey};
use self::tracked::Tracked;
use crate::{Event, Moment};

/// A piece of state as it is stored. One without a value removes what was stored under its key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Job(JobKey, Option<JobState>),
    Run(RunKey, Option<runs::OpenRun>),
}

impl Record {
    /// Equal for records that replace each other.
    pub fn key(&self) -> impl Hash + Eq + '_ {
        #[derive(Hash, PartialEq, Eq)]
        enum Key<'a> {
            Job(&'a JobKey),
            Run(&'a RunKey),
        }
        match self {
            Self::Job(key, _) => Key::Job(key),
            Self::Run(key, _) => Key::Run(key),
        }
    }

    pub fn is_removal(&self) -> bool {
        matches!(self, Self::Job(_, None) | Self::Run(_, None))
    }
}

#[derive(Debug, Default)]
pub(crate) struct State {
    jobs: Tracked<JobKey, JobState>,
    runs: OpenRuns,
}

impl State {
    pub fn restore(&mut self, record: Record) {
        match record {
            Record::Job(key, job) => self.jobs.restore(key, job),
            Record::Run(key, run) => self.runs.restore(key, run),
        }
    }

    pub fn take_changes(&mut self) -> Vec<Record> {
        let mut changes = self.jobs.take_changes(Record::Job);
        changes.extend(self.runs.take_changes());
        changes
    }

    /// Follows the event's run, and gives its start where an earlier event told it.
    pub fn follow_run(&mut self, event: &Event, now: Moment) -> Option<Moment> {
        self.runs.follow(event, now)
    }

    pub fn job(&self, event: &Event) -> Option<&JobState> {
        self.jobs.get(&JobKey::of(event))
    }

    pub fn job_mut(&mut self, event: &Event) -> &mut JobState {
        self.jobs.change(JobKey::of(event))
    }
}
