//! How a job has been doing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Context, Due};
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
    /// With no instance, so it is the first of the job's keys in `env`. With no `env`, it is the first of them all.
    pub fn first(job: &str, env: Option<&str>) -> Self {
        Self { job: job.to_owned(), env: env.map(str::to_owned), instance: None }
    }

    pub fn of(event: &Event) -> Self {
        Self { job: event.job.clone(), env: event.env.clone(), instance: event.instance.clone() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JobState {
    streak: u32,
    /// Newest first.
    runs: Arc<Vec<PastRun>>,
    /// False for a job that is only expected so far.
    pub(crate) heard: bool,
    /// When it was last paused or resumed, and whether paused.
    pub(crate) pause: (Moment, bool),
    /// By the sender's clock.
    succeeded_at: Option<Moment>,
    /// A success from before this is older than the job's latest failure or alarm.
    owed_since: Option<Moment>,
    pub(crate) trouble: Option<Trouble>,
    /// A hash of the failure that each rule has told lately, and until when a repeat of it is held back.
    pub(crate) last_words: Vec<(Arc<str>, u64, Moment)>,
}

impl Due for JobState {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastRun {
    pub run: Option<Arc<str>>,
    pub attempt: Option<u32>,
    pub kind: Kind,
    pub ended_at: Moment,
    pub duration_ms: Option<u64>,
}

/// Something has gone wrong for good, and no success has followed yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trouble {
    /// The latest failure's, or where there is none, the latest trouble's.
    pub kind: Kind,
    /// A bare success must still reach the rules and the owner that heard of the trouble.
    pub context: Arc<Context>,
    /// The rules that owe their readers a recovery. Boxed, because the map makes room for eleven at once.
    pub told_by: BTreeMap<Arc<str>, Box<Told>>,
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
    /// Its conditions have agreed at least once, rather than broken.
    pub sure: bool,
}

impl Told {
    pub fn new(first: EventId) -> Self {
        Self { first, failure_at: None, held_until: None, steps_fired: Vec::new(), sure: false }
    }
}

/// What conditions and templates see of a job's past.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// Failed runs in a row, counting the present event.
    pub streak: u32,
    /// Shared with the job's state, as few plugins look at them.
    runs: Arc<Vec<PastRun>>,
    /// The newest is the present event's own.
    just_ended: bool,
}

impl History {
    pub fn new(streak: u32, runs: Vec<PastRun>) -> Self {
        Self { streak, runs: runs.into(), just_ended: false }
    }

    /// The runs before the present event's, newest first.
    pub fn runs(&self) -> impl Iterator<Item = &PastRun> {
        self.runs.iter().skip(self.just_ended.into()).take(RUNS_KEPT)
    }
}

impl JobState {
    /// Takes in a final ending or other trouble, and gives the trouble that it put an end to. `timed_out` says that
    /// Runbell has timed the event's run out.
    pub(crate) fn take_in(&mut self, event: &Event, timed_out: bool, now: Moment) -> Option<Trouble> {
        // A run that a person cleared and started again, or whose end is told twice, is still one run.
        let is_own = |past: &PastRun| {
            past.run.as_deref() == event.run.as_deref()
                && (event.run.is_some() || timed_out && past.kind == Kind::TimedOut)
        };
        let own = self.runs.iter().position(is_own);
        let ends_timeout = own == Some(0) && self.runs[0].kind == Kind::TimedOut;
        if self.outdates(event, now) && !ends_timeout {
            if own.is_none() && event.kind.is_ending() && !event.kind.is_raised() {
                self.add_run(event, now);
            }
            return None;
        }
        if event.kind.is_ending() {
            let counted = own.is_some_and(|place| {
                Arc::make_mut(&mut self.runs).remove(place).kind.is_failure() && place < self.streak as usize
            });
            self.add_run(event, now);
            self.streak = self.streak.saturating_add(u32::from(event.kind.is_failure() && !counted));
        }
        self.owed_since = credible(self.owed_since, now).max(owed_since(event));
        if event.kind.is_trouble() {
            let trouble = self.trouble.get_or_insert_with(|| Trouble {
                kind: event.kind.clone(),
                context: Arc::default(),
                told_by: BTreeMap::new(),
                acknowledged: false,
            });
            if event.kind.is_failure() || !trouble.kind.is_failure() {
                trouble.kind = event.kind.clone();
            }
            Arc::make_mut(&mut trouble.context).learn(event);
        } else if event.kind == Kind::Succeeded {
            self.succeeded_at = credible(self.succeeded_at, now).max(Some(event.time));
            self.streak = 0;
            return self.trouble.take();
        }
        None
    }

    fn add_run(&mut self, event: &Event, now: Moment) {
        let duration_ms = event.started_at.and_then(|start| u64::try_from(event.time.0 - start.0).ok());
        let (run, attempt, kind) = (event.run.as_deref().map(Arc::from), event.attempt, event.kind.clone());
        let place = self.runs.iter().take_while(|past| credible(Some(past.ended_at), now) > Some(event.time)).count();
        let runs = Arc::make_mut(&mut self.runs);
        // Doubling would leave much of each job's memory unused.
        runs.reserve_exact(1);
        runs.insert(place, PastRun { run, attempt, kind, ended_at: event.time, duration_ms });
        runs.truncate(RUNS_KEPT + 1);
    }

    /// A late success says nothing of a job in trouble since, nor late trouble of one that has succeeded since,
    /// nor an alarm of a run that has ended since.
    pub(crate) fn outdates(&self, event: &Event, now: Moment) -> bool {
        let contrary = if event.kind == Kind::Succeeded { self.owed_since } else { self.succeeded_at };
        let own_end = self
            .past_run(event)
            .filter(|past| event.kind.is_raised() && past.kind != Kind::TimedOut)
            .map(|past| past.ended_at);
        credible(contrary, now) > Some(event.time) || credible(own_end, now) >= Some(event.time)
    }

    pub(crate) fn last_success(&self) -> Option<Moment> {
        self.succeeded_at
    }

    pub(crate) fn has_succeeded_since(&self, time: Moment, now: Moment) -> bool {
        credible(self.succeeded_at, now) >= Some(time)
    }

    /// The latest ending that may be of the event's run.
    pub(crate) fn past_run(&self, event: &Event) -> Option<&PastRun> {
        self.runs.iter().find(|past| past.run.as_deref() == event.run.as_deref())
    }

    /// Whether the event, a `queued`, a `started` or an ending, has come after the end of its own run.
    pub(crate) fn has_seen_end_of(&self, event: &Event) -> bool {
        let past = self.past_run(event).filter(|past| past.kind != Kind::TimedOut);
        past.is_some_and(|past| match event.attempt.zip(past.attempt) {
            _ if event.kind.is_ending() => event.time == past.ended_at,
            _ if event.run.is_none() => event.time < past.ended_at,
            Some((told, ended)) if told != ended => told < ended,
            _ => event.time < past.ended_at || past.duration_ms.is_none(),
        })
    }

    pub(crate) fn last_ended_at(&self) -> Option<Moment> {
        self.runs.first().map(|run| run.ended_at)
    }

    /// `just_ended` says that the newest run is the present event's own.
    pub(crate) fn history(&self, just_ended: bool) -> History {
        History { streak: self.streak, runs: self.runs.clone(), just_ended }
    }

    pub(crate) fn told_by(&self, rule: &str) -> Option<&Told> {
        self.trouble.as_ref()?.told_by.get(rule).map(|told| &**told)
    }
}

/// From when a success makes up for the event. For an alarm that is from when the success was awaited, as it may
/// have come in time and only been reported late.
fn owed_since(event: &Event) -> Option<Moment> {
    let is_run_timeout = event.kind == Kind::TimedOut && event.started_at.is_some();
    if !event.kind.is_raised() || is_run_timeout {
        return event.kind.is_failure().then_some(event.time);
    }
    let data: serde_json::Value = serde_json::from_str(event.data.as_deref()?).ok()?;
    data["since"].as_str()?.parse::<jiff::Timestamp>().ok().map(Moment::from)
}

/// An ending dated in the future comes from a wrong clock.
fn credible(time: Option<Moment>, now: Moment) -> Option<Moment> {
    time.filter(|time| *time <= now)
}
