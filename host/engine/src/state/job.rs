//! How a job has been doing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Due;
use crate::{Event, EventId, Kind, Moment};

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
    last_run: Option<String>,
    last_attempt: Option<u32>,
    /// The latest of each, by the sender's clock.
    succeeded_at: Option<Moment>,
    failed_at: Option<Moment>,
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Told {
    /// The event with which the rule first told of the trouble.
    pub first: EventId,
    /// When the rule last told a failure.
    pub failure_at: Option<Moment>,
    /// A condition's hold on a message, which the recovery must not overtake.
    pub held_until: Option<Moment>,
    /// Places in the rule's `escalate`.
    pub steps_fired: Vec<usize>,
}

impl Told {
    pub fn new(first: EventId) -> Self {
        Self { first, failure_at: None, held_until: None, steps_fired: Vec::new() }
    }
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
    pub(crate) fn take_in(&mut self, event: &Event, now: Moment) -> Option<Trouble> {
        if event.kind.is_ending() {
            // A run that a person cleared and started again, or whose end is told twice, is still one run.
            let is_last_run = event.run.is_some() && event.run == self.last_run;
            let counted = is_last_run && self.runs.remove(0).kind.is_failure();
            let duration_ms = event.started_at.and_then(|start| u64::try_from(event.time.0 - start.0).ok());
            self.runs.truncate(RUNS_KEPT);
            self.runs.insert(0, PastRun { kind: event.kind.clone(), ended_at: event.time, duration_ms });
            (self.last_run, self.last_attempt) = (event.run.clone(), event.attempt);
            self.streak = self.streak.saturating_add(u32::from(event.kind.is_failure() && !counted));
        }
        if event.kind.is_failure() {
            self.failed_at = credible(self.failed_at, now).max(Some(event.time));
        }
        if event.kind.is_trouble() {
            self.trouble.get_or_insert_default();
        } else if event.kind == Kind::Succeeded {
            self.succeeded_at = credible(self.succeeded_at, now).max(Some(event.time));
            self.streak = 0;
            return self.trouble.take();
        }
        None
    }

    /// A late success says nothing of a job that has failed since, nor late trouble of one that has succeeded since.
    pub(crate) fn outdates(&self, event: &Event, now: Moment) -> bool {
        let contrary = if event.kind == Kind::Succeeded { self.failed_at } else { self.succeeded_at };
        credible(contrary, now) > Some(event.time)
    }

    pub(crate) fn has_succeeded_since(&self, time: Moment, now: Moment) -> bool {
        credible(self.succeeded_at, now) >= Some(time)
    }

    /// The attempt and time of the last ending, if it may be of the event's run.
    pub(crate) fn ending_of(&self, event: &Event) -> Option<(Option<u32>, Moment)> {
        self.last_ended_at().filter(|_| self.last_run == event.run).map(|time| (self.last_attempt, time))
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
}

/// An ending dated in the future comes from a wrong clock.
fn credible(time: Option<Moment>, now: Moment) -> Option<Moment> {
    time.filter(|time| *time <= now)
}
