//! Runs that wait or run for too long.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::alarm;
use crate::policy::Monitors;
use crate::state::{About, Alarm, Run, RunKey, State};
use crate::turn::Turn;
use crate::{Event, Kind, Moment, Policy};

/// How long a watched run is remembered after its end, for the events that are still to come.
const STRAGGLERS: Duration = Duration::from_secs(24 * 3600);
/// Beyond this many, a run that is not watched is not followed either. Its messages then lack the start time.
const MOST_FOLLOWED: usize = 200_000;

/// What its run says of an event.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::turn) struct InRun {
    /// It is not the run's first start.
    pub had_started: bool,
    pub had_timed_out: bool,
}

/// A threshold that a run has passed or may pass.
struct Limit {
    alarm: Alarm,
    since: Moment,
    at: Moment,
    /// When the waiting or running ended, if it has.
    over: Option<Moment>,
}

/// Those not raised yet, earliest first.
fn limits(key: &RunKey, run: &Run, monitors: &Monitors<'_>) -> Vec<Limit> {
    let Monitors { waiting, running, .. } = monitors;
    // A run that has ended with no start on record may have waited for any part of that time.
    let queued = run.queued_at.filter(|_| run.started_at.is_some() || run.ended_at.is_none());
    let spans = [
        (Alarm::WaitingWarn, queued, waiting.warn, run.started_at),
        (Alarm::WaitingTimeout, queued, waiting.timeout, run.started_at),
        (Alarm::RunningWarn, run.running_since(), running.warn, run.ended_at),
        (Alarm::RunningTimeout, run.running_since(), running.timeout, run.ended_at),
    ];
    let spans = spans
        .into_iter()
        .filter_map(|(alarm, since, span, over)| Some(Limit { alarm, since: since?, at: since? + span?, over }));
    let schedule =
        monitors.schedule.filter(|_| !running.is_set() && !run.ad_hoc && monitors.has_calendar(key.job.env.as_deref()));
    let next_run = schedule.zip(run.running_since().or(run.queued_at)).and_then(|(schedule, since)| {
        Some(Limit {
            alarm: Alarm::NextRun,
            since,
            at: schedule.next_after_run(since, monitors.zone)? + monitors.grace,
            over: run.ended_at,
        })
    });
    let mut limits: Vec<_> = spans.chain(next_run).filter(|limit| !run.raised.contains(&limit.alarm)).collect();
    limits.sort_by_key(|limit| limit.at);
    limits
}

fn next_alarm(key: &RunKey, run: &Run, monitors: &Monitors<'_>) -> Option<Moment> {
    limits(key, run, monitors).iter().find(|limit| limit.over.is_none()).map(|limit| limit.at)
}

/// The thresholds may have changed.
pub(crate) fn review_runs(state: &mut State, policy: &Policy) {
    let changed = state.runs.in_any_order().filter_map(|(key, run)| {
        let next = next_alarm(key, run, &policy.jobs.monitors(&key.job.job));
        (next != run.next_alarm).then(|| (key.clone(), next))
    });
    for (key, next) in changed.collect::<Vec<_>>() {
        state.runs.change(&key, |run| run.next_alarm = next);
    }
}

/// An event of Runbell's own about this run.
pub(super) fn about_run(key: &RunKey, run: &Run, event: Event) -> Event {
    let About { context, workflow_run, max_attempts, url } = run.about.as_deref().cloned().unwrap_or_default();
    let (attempt, started_at, scheduled) =
        (run.attempt, run.running_since().filter(|start| *start <= event.time), !run.ad_hoc);
    context.fill(Event {
        run: key.run.clone(),
        attempt,
        max_attempts,
        started_at,
        scheduled,
        workflow_run,
        url,
        ..event
    })
}

impl Turn<'_> {
    /// Where only one of a run's start and its later events has a `run`, they pair by job.
    pub(in crate::turn) fn pair_run(&mut self, event: &mut Arc<Event>) -> RunKey {
        let key = RunKey::of(event);
        let begun = |run: &Run| run.started_at.or(run.queued_at);
        let is_open = |run: &Run| run.ended_at.is_none() && begun(run).is_some_and(|begun| begun <= event.time);
        let is_own = |run: &Run| key.run.is_some() || run.ended_at.is_none();
        if !(event.kind.is_ending() || event.kind == Kind::DirtyData)
            || event.kind.is_raised()
            || self.state.runs.get(&key).is_some_and(is_own)
        {
            return key;
        }
        let unnamed = RunKey { job: key.job.clone(), run: None };
        if key.run.is_none() {
            let runs = self.state.runs.from(&unnamed).take_while(|(other, _)| other.job == key.job);
            // Only the latest: one that a later run has overtaken is dead, and must stay unended.
            let latest = runs.max_by_key(|(_, run)| begun(run)).filter(|(_, run)| is_open(run));
            let Some((named, _)) = latest else { return key };
            Arc::make_mut(event).run.clone_from(&named.run);
            return named.clone();
        }
        if self.state.runs.get(&unnamed).is_some_and(is_open) {
            self.state.runs.rename(&unnamed, &key);
            self.state.run_dirt.rename(&unnamed, &key);
        }
        key
    }

    /// Also fills in what the event lacks and an earlier one of its run told.
    pub(in crate::turn) fn follow_run(&mut self, key: &RunKey, event: &mut Arc<Event>, is_retry: bool) -> InRun {
        if event.kind.is_raised() {
            return InRun::default();
        }
        let known = self.state.runs.get(key);
        if !(matches!(event.kind, Kind::Queued | Kind::Started) || event.kind.is_ending()) {
            known.filter(|run| run.ended_at.is_none()).into_iter().for_each(|run| complete(event, run));
            return InRun::default();
        }
        let monitors = self.policy.jobs.monitors(&event.job);
        let is_watched = monitors.watches_runs(event.env.as_deref());
        let is_needless = !is_watched && (event.kind.is_ending() || self.state.runs.len() >= MOST_FOLLOWED);
        if known.is_none() && (is_needless || self.has_ended(key, event)) {
            return InRun::default();
        }

        let mut run = known.cloned().unwrap_or_default();
        // A sender's wrong clock must not hide the runs to come.
        run.previous_end.take_if(|end| *end > self.now);
        let had_started = event.run.is_some() && run.started_at.is_some() && run.ended_at.is_none();
        if !run.take_in(event) {
            if known != Some(&run) {
                self.check_run(key.clone(), run, &monitors, |_| false);
            }
            return InRun { had_started, had_timed_out: false };
        }
        complete(event, &run);
        run.is_retry |= is_retry;
        let in_run = InRun { had_started: had_started || run.is_retry, had_timed_out: run.has_timed_out() };
        if !is_watched && run.ended_at.is_some() {
            self.state.runs.remove(key);
            return in_run;
        }
        // A reload can make any open run a watched one.
        let about = run.about.get_or_insert_default();
        about.context.learn(event);
        about.workflow_run = event.workflow_run.clone().or(about.workflow_run.take());
        about.max_attempts = event.max_attempts.or(about.max_attempts);
        about.url = event.url.clone().or(about.url.take());
        run.forget_at = self.now + if run.ended_at.is_some() { STRAGGLERS } else { self.policy.retention };
        // What is still going is left to the timers, since its end may be the very next event.
        self.check_run(key.clone(), run, &monitors, |limit| limit.over.is_some_and(|over| over >= limit.at));
        in_run
    }

    fn has_ended(&self, key: &RunKey, event: &Event) -> bool {
        self.state.jobs.get(&key.job).is_some_and(|job| job.has_seen_end_of(event))
    }

    /// The job is paused or switched off.
    fn expects_no_run(&self, key: &RunKey) -> bool {
        self.state.watches.get(&(key.job.job.clone(), key.job.env.clone())).is_some_and(|watch| watch.due.is_none())
    }

    pub(in crate::turn) fn run_due(&mut self, key: RunKey, run: Run) {
        // It has come due only to be forgotten, as most do.
        if run.next_alarm.is_none() {
            return;
        }
        let (monitors, now) = (self.policy.jobs.monitors(&key.job.job), self.now);
        let is_forgotten = run.forget_at <= now;
        self.check_run(key.clone(), run, &monitors, |limit| limit.over.is_none() && limit.at <= now);
        if is_forgotten {
            self.state.runs.remove(&key);
        }
    }

    fn check_run(&mut self, key: RunKey, mut run: Run, monitors: &Monitors<'_>, is_passed: impl Fn(&Limit) -> bool) {
        for Limit { alarm: which, since, at, over } in limits(&key, &run, monitors).into_iter().filter(is_passed) {
            run.raised.push(which);
            if which == Alarm::NextRun && self.expects_no_run(&key) {
                continue;
            }
            let metric = match which {
                Alarm::WaitingWarn | Alarm::WaitingTimeout => "waiting",
                Alarm::NextRun => "schedule",
                _ => "running",
            };
            let kind = if which.is_timeout() { Kind::TimedOut } else { Kind::Overdue };
            let mut data = json!({"metric": metric, "since": since.to_string(), "threshold_seconds": at.since(since).as_secs_f64()});
            // Nobody should kill a run for what is over.
            if let Some(over) = over {
                data["until"] = over.to_string().into();
            }
            self.effects.raised.push(about_run(&key, &run, alarm(kind, &key.job, at, &data)));
        }
        run.next_alarm = next_alarm(&key, &run, monitors);
        run.about.take_if(|_| run.ended_at.is_some());
        self.state.runs.put(key, run);
    }
}

fn complete(event: &mut Arc<Event>, run: &Run) {
    if let Some(start) =
        run.started_at.filter(|start| event.kind != Kind::Started && event.started_at.is_none() && *start <= event.time)
    {
        Arc::make_mut(event).started_at = Some(start);
    }
    if run.ad_hoc && event.scheduled {
        Arc::make_mut(event).scheduled = false;
    }
}
