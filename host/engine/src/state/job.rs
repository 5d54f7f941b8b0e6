//! How a job has been doing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Due;
use crate::{Event, Kind, Moment};

const RUNS_KEPT: usize = 10;

/// One copy's success says nothing of another's failure, so each environment and instance has its own state.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobKey {
    pub job: String,
    pub env: Option<String>,
    pub instance: Option<String>,
}

impl JobKey {
    pub(crate) fn of(event: &Event) -> Self {
        Self { job: event.job.clone(), env: event.env.clone(), instance: event.instance.clone() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JobState {
    streak: u32,
    /// Newest first.
    runs: Vec<PastRun>,
    /// The identity and last attempt of the newest of `runs`.
    last_run: Option<(String, Option<u32>)>,
    pub(crate) trouble: Option<Trouble>,
    /// A hash of the failure that each rule has told lately, and until when a repeat of it is held back.
    pub(crate) last_words: Vec<(Arc<str>, u64, Moment)>,
}

impl Due for JobState {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastRun {
    pub kind: Kind,
    pub ended_at: Moment,
    pub duration_ms: Option<u64>,
}

/// Something has gone wrong for good, and no success has followed yet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trouble {
    /// The rules that owe their readers a recovery.
    pub told_by: BTreeMap<Arc<str>, Told>,
    pub acknowledged: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Told {
    /// When the rule last told a failure.
    pub failure_at: Option<Moment>,
    /// A condition's hold on a message, which the recovery must not overtake.
    pub held_until: Option<Moment>,
    pub steps_fired: usize,
}

/// What conditions and templates see of a job's past.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// Failed runs in a row, counting the present event.
    pub streak: u32,
    /// The runs before the present event's, newest first.
    pub runs: Vec<PastRun>,
}

impl JobState {
    /// Takes in a final ending or other trouble, and gives the trouble that it put an end to.
    pub(crate) fn take_in(&mut self, event: &Event) -> Option<Trouble> {
        if event.kind.is_ending() {
            // A run that a person cleared and started again, or whose end is told twice, is still one run.
            let counted = self.is_last_run(event) && self.runs.remove(0).kind.is_failure();
            let duration_ms = event.started_at.and_then(|start| u64::try_from(event.time.0 - start.0).ok());
            self.runs.truncate(RUNS_KEPT);
            self.runs.insert(0, PastRun { kind: event.kind.clone(), ended_at: event.time, duration_ms });
            self.last_run = event.run.clone().map(|run| (run, event.attempt));
            self.streak = self.streak.saturating_add(u32::from(event.kind.is_failure() && !counted));
        }
        if event.kind.is_trouble() {
            self.trouble.get_or_insert_default();
        } else if event.kind == Kind::Succeeded {
            self.streak = 0;
            return self.trouble.take();
        }
        None
    }

    /// The attempt and time at which the event's run ended, if it is the last that did.
    pub(crate) fn ending_of(&self, event: &Event) -> Option<(Option<u32>, Moment)> {
        let attempt = self.last_run.as_ref().filter(|_| self.is_last_run(event))?.1;
        Some((attempt, self.last_ended_at()?))
    }

    pub(crate) fn last_ended_at(&self) -> Option<Moment> {
        self.runs.first().map(|run| run.ended_at)
    }

    /// `just_ended` says that the newest run is the present event's own.
    pub(crate) fn history(&self, just_ended: bool) -> History {
        History {
            streak: self.streak,
            runs: self.runs.iter().skip(just_ended.into()).take(RUNS_KEPT).cloned().collect(),
        }
    }

    pub(crate) fn told_by(&self, rule: &str) -> Option<&Told> {
        self.trouble.as_ref()?.told_by.get(rule)
    }

    fn is_last_run(&self, event: &Event) -> bool {
        self.last_run.as_ref().is_some_and(|(run, _)| Some(run) == event.run.as_ref())
    }
}
