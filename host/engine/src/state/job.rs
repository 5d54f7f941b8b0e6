//! How a job has been doing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Event, Kind, Moment};

const RUNS_KEPT: usize = 10;

/// One copy's success says nothing of another's failure, so each environment and instance has its own state.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobKey {
    job: String,
    env: Option<String>,
    instance: Option<String>,
}

impl JobKey {
    pub(super) fn of(event: &Event) -> Self {
        Self { job: event.job.clone(), env: event.env.clone(), instance: event.instance.clone() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JobState {
    streak: u32,
    /// Newest first.
    runs: Vec<PastRun>,
    /// The identity of the newest of `runs`.
    last_run: Option<String>,
    trouble: Option<Trouble>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastRun {
    pub kind: Kind,
    pub ended_at: Moment,
    pub duration_ms: Option<u64>,
}

/// A final failure that no success has followed yet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trouble {
    /// Each rule that told of it, with the time until which it held its message.
    pub told_by: BTreeMap<Arc<str>, Option<Moment>>,
}

/// What conditions and templates see of a job's past.
#[derive(Debug, Clone, Copy, Default)]
pub struct History<'a> {
    /// Failed runs in a row, counting the present event.
    pub streak: u32,
    /// The runs before the present event's, newest first.
    pub runs: &'a [PastRun],
}

impl JobState {
    /// Takes in a run's final ending, and gives the trouble that it put an end to.
    pub(crate) fn end_run(&mut self, event: &Event) -> Option<Trouble> {
        // A run that a person cleared and started again, or whose end is told twice, is still one run.
        let again = event.run.is_some() && event.run == self.last_run && !self.runs.is_empty();
        let counted = again && self.runs.remove(0).kind.is_failure();
        let duration_ms = event.started_at.and_then(|start| u64::try_from(event.time.0 - start.0).ok());
        self.runs.truncate(RUNS_KEPT);
        self.runs.insert(0, PastRun { kind: event.kind.clone(), ended_at: event.time, duration_ms });
        self.last_run.clone_from(&event.run);

        if event.kind.is_failure() {
            self.streak = self.streak.saturating_add(u32::from(!counted));
            self.trouble.get_or_insert_default();
        } else if event.kind == Kind::Succeeded {
            self.streak = 0;
            return self.trouble.take();
        }
        None
    }

    /// `just_ended` says that the newest run is the present event's own.
    pub(crate) fn history(&self, just_ended: bool) -> History<'_> {
        let runs = &self.runs[usize::from(just_ended)..];
        History { streak: self.streak, runs: &runs[..runs.len().min(RUNS_KEPT)] }
    }

    /// The rule now owes its readers the recovery.
    pub(crate) fn note_told(&mut self, rule: &Arc<str>, not_before: Option<Moment>) {
        if let Some(trouble) = &mut self.trouble {
            let held_until = trouble.told_by.entry(rule.clone()).or_default();
            *held_until = not_before.max(*held_until);
        }
    }
}
