//! Runs that never come, and deadlines that no success meets.

use std::collections::BTreeSet;

use serde_json::json;

use super::alarm;
use super::runs::about_run;
use crate::policy::{Deadline, Monitors, Schedule};
use crate::state::{Alarm, JobEnv, JobKey, RunKey, State, Trouble, Watch};
use crate::turn::Turn;
use crate::{Event, Kind, Moment, Policy, Switch};

/// After long downtime a job that runs every minute has missed thousands. The first so many say it well enough.
const MOST_AT_ONCE: usize = 100;

/// The first expected run that has not been dealt with and has shown no sign of life.
pub(crate) fn next_expected(watch: &Watch, monitors: &Monitors<'_>) -> Option<Moment> {
    let schedule = monitors.schedule?;
    let after_life = watch.last_life.and_then(|life| schedule.next_after_run(life, monitors.zone));
    schedule.next_after(watch.runs_settled, monitors.zone).max(after_life)
}

/// Starts and stops watches as the configuration and its switches now have it.
pub(crate) fn review_watches(state: &mut State, policy: &Policy, now: Moment) {
    let mut keys: BTreeSet<JobEnv> = state.watches.iter().map(|(key, _)| key.clone()).collect();
    if policy.jobs.has_calendars() {
        let heard: BTreeSet<JobEnv> =
            state.jobs.iter().filter(|(_, job)| job.heard).map(|(key, _)| (key.job.clone(), key.env.clone())).collect();
        let known: BTreeSet<&str> = heard.iter().map(|(job, _)| job.as_str()).collect();
        for job in known.iter().copied().chain(policy.jobs.names()) {
            match policy.jobs.monitors(job).envs {
                Some(envs) => keys.extend(envs.iter().map(|env| (job.to_owned(), Some(env.clone())))),
                // Until it reports from somewhere it is watched in no environment, or it could stay dead unnoticed.
                None if !known.contains(job) => keys.extend([(job.to_owned(), None)]),
                None => {}
            }
        }
        keys.extend(heard);
    }
    settle_each(state, policy, keys, now);
}

/// A switch pauses watches or lets them go on. It starts and stops none.
pub(crate) fn review_switched(state: &mut State, policy: &Policy, switch: &Switch, now: Moment) {
    let keys = match switch {
        Switch::Job(job) => state.watches.keys_from(&(job.clone(), None), |(other, _)| other == job),
        Switch::Environment(env) => {
            state.watches.iter().map(|(key, _)| key).filter(|key| key.1.as_ref() == Some(env)).cloned().collect()
        }
        _ => return,
    };
    settle_each(state, policy, keys, now);
}

fn settle_each(state: &mut State, policy: &Policy, keys: impl IntoIterator<Item = JobEnv>, now: Moment) {
    for key in keys {
        let watch = state.watches.get(&key).cloned();
        settle(state, policy, key, watch, now);
    }
}

/// Stores the watch with its next due time, or removes it if nothing is expected any more.
fn settle(state: &mut State, policy: &Policy, key: JobEnv, watch: Option<Watch>, now: Moment) {
    let (monitors, own) = (policy.jobs.monitors(&key.0), JobKey::first(&key.0, key.1.as_deref()));
    if !monitors.has_calendar(key.1.as_deref()) {
        if state.watches.remove(&key).is_some() {
            forget_placeholder(state, &own);
        }
        return;
    }
    let mut watch = watch.unwrap_or_else(|| new_watch(state, &own));
    let mut switches = [Switch::Job(key.0.clone())].into_iter().chain(key.1.clone().map(Switch::Environment));
    let is_active = !watch.pause.1 && switches.all(|switch| state.is_on(&switch, policy));
    let terms = format!(
        "{:?} {:?} {:?} {is_active}",
        monitors.schedule.map(Schedule::describe),
        monitors.finish_by,
        monitors.zone.iana_name()
    );
    if watch.terms != terms {
        (watch.terms, watch.runs_settled, watch.deadlines_settled) = (terms, now, now);
    }
    let missed_at = next_expected(&watch, &monitors).map(|expected| expected + monitors.grace);
    let deadline = monitors.deadlines_after(watch.deadlines_settled).next().map(|deadline| deadline.at);
    watch.due = missed_at.into_iter().chain(deadline).min().filter(|_| is_active);
    if state.watches.get(&key) != Some(&watch) {
        state.watches.put(key, watch);
    }
}

/// It starts from what the job's state knows, and gives a job that has none a place in the list of jobs.
fn new_watch(state: &mut State, own: &JobKey) -> Watch {
    let instances = state.jobs.keys_from(own, |key| key.job == own.job && key.env == own.env);
    if instances.is_empty() {
        state.jobs.put(own.clone(), Default::default());
    }
    let jobs = || instances.iter().filter_map(|key| state.jobs.get(key));
    Watch {
        last_success: jobs().filter_map(|job| job.last_success()).max(),
        pause: jobs().map(|job| job.pause).max().unwrap_or_default(),
        ..Watch::default()
    }
}

fn forget_placeholder(state: &mut State, key: &JobKey) {
    if state.jobs.get(key).is_some_and(|job| !job.heard && job.trouble.is_none()) {
        state.jobs.remove(key);
    }
}

impl Turn<'_> {
    /// Takes in a scheduler's event. Gives the trouble that a success ends under another key than its own.
    pub(in crate::turn) fn follow_calendar(&mut self, job: &JobKey, event: &Event) -> Option<(JobKey, Trouble)> {
        if !self.policy.jobs.has_calendars() || event.kind.is_raised() {
            return None;
        }
        let monitors = self.policy.jobs.monitors(&job.job);
        for env in monitors.envs.into_iter().flatten().filter(|env| job.env.as_ref() != Some(env)) {
            let elsewhere = (job.job.clone(), Some(env.clone()));
            if self.state.watches.get(&elsewhere).is_none() {
                settle(self.state, self.policy, elsewhere, None, self.now);
            }
        }
        if !monitors.has_calendar(job.env.as_deref()) {
            return None;
        }
        let key = (job.job.clone(), job.env.clone());
        let mut watch = self.state.watches.get(&key).cloned().or_else(|| self.take_placeholder(&job.job));
        let watch = watch.get_or_insert_with(|| new_watch(self.state, &JobKey { instance: None, ..job.clone() }));
        watch.context.learn(event);
        watch.pause = event.pause_after(watch.pause, self.now);
        if event.scheduled && !matches!(event.kind, Kind::Paused | Kind::Resumed | Kind::Custom(_)) {
            // A long run's end says nothing of the run that should have begun meanwhile.
            watch.last_life = watch.last_life.max(Some(event.started_at.unwrap_or(event.time).min(self.now)));
            watch.last_success =
                watch.last_success.max((event.kind == Kind::Succeeded).then(|| event.time.min(self.now)));
        }
        let closes = |alarmed: &mut JobKey| {
            event.kind == Kind::Succeeded
                && !self.state.jobs.get(alarmed).is_some_and(|job| job.outdates(event, self.now))
        };
        let alarmed = watch.alarmed.take_if(closes).filter(|alarmed| alarmed != job);
        settle(self.state, self.policy, key, Some(watch.clone()), self.now);

        if job.instance.is_some() {
            forget_placeholder(self.state, &JobKey { instance: None, ..job.clone() });
        }

        let alarmed = alarmed?;
        let trouble = self.state.jobs.change(&alarmed, |job| job.trouble.take()).flatten();
        forget_placeholder(self.state, &alarmed);
        trouble.map(|trouble| (alarmed, trouble))
    }

    /// The watch of a job that had not reported from anywhere.
    fn take_placeholder(&mut self, job: &str) -> Option<Watch> {
        let nowhere = JobKey::first(job, None);
        self.state.jobs.get(&nowhere).filter(|job| !job.heard)?;
        let watch = self.state.watches.remove(&(job.to_owned(), None));
        forget_placeholder(self.state, &nowhere);
        watch
    }

    pub(in crate::turn) fn watch_due(&mut self, key: JobEnv, mut watch: Watch) {
        let (monitors, now) = (self.policy.jobs.monitors(&key.0), self.now);
        let own = JobKey::first(&key.0, key.1.as_deref());
        let before = self.effects.raised.len();
        while let Some(expected) = next_expected(&watch, &monitors).filter(|expected| *expected + monitors.grace <= now)
        {
            let data = json!({
                "metric": "schedule",
                "since": Schedule::earliest_for(expected).to_string(),
                "expected_at": expected.to_string(),
                "schedule": monitors.schedule.map(Schedule::describe),
            });
            self.effects.raised.push(watch.context.fill(alarm(Kind::Missed, &own, expected + monitors.grace, &data)));
            watch.runs_settled =
                if self.effects.raised.len() - before < MOST_AT_ONCE { expected } else { now - monitors.grace };
        }
        for deadline in monitors
            .deadlines_after(watch.deadlines_settled)
            .take_while(|deadline| deadline.at <= now)
            .take(MOST_AT_ONCE)
        {
            let since = monitors.previous_deadline(deadline);
            if watch.last_success <= since {
                self.miss_deadline(&own, &watch, deadline, since);
            }
        }
        watch.deadlines_settled = watch.deadlines_settled.max(now);
        if self.effects.raised[before..].iter().any(|event| event.instance.is_none()) {
            watch.alarmed = watch.alarmed.or(Some(own));
        }
        settle(self.state, self.policy, key, Some(watch), now);
    }

    /// The alarm is about the latest scheduled run that is under way, if there is one.
    fn miss_deadline(&mut self, own: &JobKey, watch: &Watch, deadline: Deadline, since: Option<Moment>) {
        let kind = if deadline.is_timeout { Kind::TimedOut } else { Kind::Overdue };
        let since = since.as_ref().map(Moment::to_string);
        let data = json!({"metric": "finish_by", "since": since, "deadline": deadline.at.to_string()});
        let runs = self
            .state
            .runs
            .from(&RunKey { job: own.clone(), run: None })
            .take_while(|(key, _)| key.job.job == own.job && key.job.env == own.env);
        let under_way = runs.filter(|(_, run)| run.ended_at.is_none() && !run.ad_hoc && !run.has_timed_out());
        let Some((key, run)) = under_way.max_by_key(|(_, run)| run.started_at.or(run.queued_at)) else {
            return self.effects.raised.push(watch.context.fill(alarm(kind, own, deadline.at, &data)));
        };
        self.effects.raised.push(about_run(key, run, alarm(kind, &key.job, deadline.at, &data)));
        if deadline.is_timeout {
            self.state.runs.change(&key.clone(), |run| run.raised.push(Alarm::FinishByTimeout));
        }
    }
}
