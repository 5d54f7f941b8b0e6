//! What an event changes in the state of its run, its workflow and its job, before any rule hears it.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Case, Turn};
use crate::state::{FailedTask, JobKey, Promise, RunKey, TaskKey, Trouble};
use crate::{Event, EventId, Kind, Moment, Reason};

/// Of failed tasks whose workflow never does, the oldest go beyond this many.
const MOST_REMEMBERED: usize = 200_000;
/// A message could not show more.
const MOST_RELATED: usize = 100;

/// Where an event stands in its run: its attempt, and its time by the sender's clock.
type Place = (Option<u32>, Moment);

/// Events come out of order, so arrival does not say which is the later.
fn compare(one: Place, other: Place) -> Ordering {
    one.0.zip(other.0).map_or_else(|| one.1.cmp(&other.1), |(one, other)| one.cmp(&other))
}

/// Without a `run`, a higher attempt at an earlier time is an earlier run's.
fn comes_after(seen: Place, event: &Event) -> bool {
    compare(seen, (event.attempt, event.time)).is_gt() && (event.run.is_some() || seen.1 >= event.time)
}

impl Turn<'_> {
    pub(super) fn follow(&mut self, id: EventId, mut event: Arc<Event>) -> Case {
        if let Some(group) = self.policy.jobs.group(&event.job).filter(|_| event.group.is_none()) {
            Arc::make_mut(&mut event).group = Some(group.to_owned());
        }
        let run = self.pair_run(&mut event);
        let was_promised = self.keep_promise(&run, &event);
        let in_run = self.follow_run(&run, &mut event, was_promised);
        let later_start =
            event.kind == Kind::Started && (was_promised || in_run.had_started || event.attempt > Some(1));
        if event.awaits_retry() && !self.retry_came_first(&run, &event) && self.state.promises.get(&run).is_none() {
            let due = self.now + self.policy.jobs.retry_wait(&event.job);
            self.state
                .promises
                .put(run.clone(), Promise { id, event: event.clone(), told_by: Vec::new(), heard_at: self.now, due });
        }
        self.follow_task(&event);
        let related = self.follow_workflow(&event);
        self.count_dirt(id, &run, &event);
        self.note_heard(&run.job, &event);
        let ended_elsewhere = self.follow_calendar(&run.job, &event);
        let case = self.follow_job(id, event, run.job, in_run.had_timed_out);
        self.close_trouble(Case { related, later_start, after_timeout: in_run.had_timed_out, ..case }, ended_elsewhere)
    }

    /// The failure is final after all.
    pub(super) fn break_promise(&mut self, promise: Promise, why: Reason) {
        let event = Arc::new(Event { will_retry: false, ..Arc::unwrap_or_clone(promise.event) });
        let (related, job) = (self.follow_workflow(&event), JobKey::of(&event));
        let case = self.follow_job(promise.id, event, job, false);
        self.hear_all(&Case { related, broken_promise: Some((why, promise.told_by)), ..case });
    }

    /// A case for an event that the job's state has taken in already.
    pub(super) fn recall(&self, id: EventId, event: Arc<Event>, job: JobKey) -> Case {
        let history = self.state.jobs.get(&job).map(|state| {
            state.history(event.kind.is_ending() && !event.awaits_retry() && state.last_ended_at() == Some(event.time))
        });
        Case {
            id,
            event,
            job,
            history: history.unwrap_or_default(),
            ended: None,
            related: Vec::new(),
            later_start: false,
            after_timeout: false,
            dirt_summary: None,
            broken_promise: None,
        }
    }

    fn note_heard(&mut self, job: &JobKey, event: &Event) {
        let known = self.state.jobs.get(job).map(|state| (state.heard, state.pause));
        let pause = event.pause_after(known.unwrap_or_default().1, self.now);
        if known != Some((true, pause)) && !event.kind.is_raised() {
            self.state.jobs.change_or_add(job, |state| (state.heard, state.pause) = (true, pause));
        }
    }

    fn follow_job(&mut self, id: EventId, event: Arc<Event>, job: JobKey, timed_out: bool) -> Case {
        let is_final = (event.kind.is_ending() || event.kind.is_trouble()) && !event.awaits_retry();
        let ended =
            is_final.then(|| self.state.jobs.change_or_add(&job, |state| state.take_in(&event, timed_out, self.now)));
        Case { ended: ended.flatten(), ..self.recall(id, event, job) }
    }

    /// `elsewhere` is trouble that the event ends under another key, such as a missed run's, which has no instance.
    fn close_trouble(&mut self, mut case: Case, elsewhere: Option<(JobKey, Trouble)>) -> Case {
        for (job, trouble) in case.ended.take().map(|own| (case.job.clone(), own)).into_iter().chain(elsewhere) {
            case.event = trouble.context.fill(Arc::unwrap_or_clone(case.event)).into();
            for rule in trouble.told_by.keys() {
                self.state.escalations.remove(&(rule.clone(), job.clone()));
            }
            match &mut case.ended {
                Some(own) => own.told_by.extend(trouble.told_by),
                None => case.ended = Some(trouble),
            }
        }
        case
    }

    /// True where the event is the retry that was promised.
    fn keep_promise(&mut self, run: &RunKey, event: &Event) -> bool {
        let is_retry = |promise: &Promise| {
            let is_numbered = event.attempt.is_some() && promise.event.attempt.is_some();
            match compare((event.attempt, event.time), (promise.event.attempt, promise.event.time)) {
                Ordering::Greater => matches!(event.kind, Kind::Queued | Kind::Started) || event.kind.is_ending(),
                // The same promise again must not put off the deadline, or a job that keeps making it is never told.
                Ordering::Equal if is_numbered => event.kind.is_ending() && !event.awaits_retry(),
                // With no attempt numbers and no time between them, the order of arrival is all there is.
                Ordering::Equal => event.kind == Kind::Started || event.kind.is_ending(),
                Ordering::Less => false,
            }
        };
        !event.kind.is_raised()
            && self.state.promises.get(run).is_some_and(is_retry)
            && self.state.promises.remove(run).is_some()
    }

    fn retry_came_first(&self, run: &RunKey, event: &Event) -> bool {
        let latest = self
            .state
            .runs
            .get(run)
            .and_then(|run| Some((run.attempt, run.ended_at.or(run.started_at).or(run.queued_at)?)));
        let ended =
            self.state.jobs.get(&run.job).and_then(|job| job.past_run(event)).map(|past| (past.attempt, past.ended_at));
        latest.into_iter().chain(ended).any(|seen| comes_after(seen, event))
    }

    fn follow_task(&mut self, event: &Arc<Event>) {
        let Some(task) = TaskKey::of(event).filter(|_| event.kind.is_ending()) else { return };
        let is_stale = |known: &FailedTask| {
            known.event.run == event.run
                && compare((known.event.attempt, known.event.time), (event.attempt, event.time)).is_gt()
        };
        if self.state.failed_tasks.get(&task).is_some_and(is_stale) {
            return;
        }
        if !event.kind.is_failure() {
            self.state.failed_tasks.remove(&task);
        } else if !event.awaits_retry() || self.state.promises.get(&RunKey::of(event)).is_some() {
            self.state.failed_tasks.put(task, FailedTask { event: event.abridged(), heard_at: self.now });
            if self.state.failed_tasks.len() > MOST_REMEMBERED {
                self.state.failed_tasks.pop_due(Moment(i64::MAX));
            }
        }
    }

    /// Where the event ends a workflow's run, no retry of its tasks will come. Gives the failed ones of a failed run.
    fn follow_workflow(&mut self, event: &Event) -> Vec<Arc<Event>> {
        // A workflow that Runbell has timed out is still running.
        if !event.kind.is_ending()
            || event.awaits_retry()
            || event.kind.is_raised()
            || self.state.failed_tasks.len() == 0
        {
            return Vec::new();
        }
        // Where either side has no run, they pair by the workflow's name.
        let mut keys = Vec::new();
        for workflow_run in [None].into_iter().chain(event.run.clone().map(Some)) {
            let first =
                TaskKey { workflow: event.job.clone(), env: event.env.clone(), workflow_run, ..TaskKey::default() };
            let is_own = |key: &TaskKey| {
                key.workflow == first.workflow
                    && key.env == first.env
                    && (event.run.is_none() || key.workflow_run == first.workflow_run)
            };
            keys.extend(self.state.failed_tasks.keys_from(&first, is_own));
        }
        let mut tasks: Vec<_> =
            keys.iter().filter_map(|key| self.state.failed_tasks.remove(key)).map(|task| task.event).collect();
        tasks.sort_by_key(|task| task.time);
        for task in &mut tasks {
            if let Some(promise) = task.will_retry.then(|| self.state.promises.remove(&RunKey::of(task))).flatten() {
                Arc::make_mut(task).will_retry = false;
                self.break_promise(promise, Reason::WorkflowEnded);
            }
        }
        tasks.retain(|task| event.kind.is_failure() && task.job != event.job);
        tasks.truncate(MOST_RELATED);
        tasks
    }
}
