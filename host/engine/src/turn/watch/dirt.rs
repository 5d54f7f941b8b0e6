//! Counting dirty rows: for a pipeline's `dirty_limit`, and for a run's summary.

use serde_json::json;

use super::alarm;
use crate::event::DirtyRows;
use crate::state::{Context, JobKey, RunDirt, RunKey};
use crate::turn::{Case, Turn};
use crate::{Event, EventId, Kind};

/// Such a row was overwritten, and not lost.
const OVERWRITE: &str = "primary_key_conflict";
const REASONS_TOLD: usize = 3;

impl Turn<'_> {
    pub(in crate::turn) fn count_dirt(&mut self, id: EventId, run: &RunKey, event: &Event) {
        if event.dirty.is_empty() || event.kind.is_raised() {
            return;
        }
        let mut context = Context::default();
        context.learn(event);
        let limit = self.policy.jobs.setting(&event.job, |job| job.dirty_limit).unwrap_or(0);
        let reached = self.state.dirt.change_or_add(&(event.job.clone(), event.env.clone()), |dirt| {
            dirt.counts.add(&event.dirty);
            let lost = event.dirty.iter().filter(|rows| !rows.reason.eq_ignore_ascii_case(OVERWRITE));
            dirt.counted = lost.fold(dirt.counted, |sum, rows| sum.saturating_add(rows.count));
            (dirt.counted >= limit.into() && dirt.raised_limit < limit).then(|| {
                dirt.raised_limit = limit;
                dirt.counted
            })
        });
        if let Some(count) = reached {
            let reached =
                alarm(Kind::DirtyLimit, &run.job, event.time, &json!({"dirty_rows": count, "dirty_limit": limit}));
            self.effects.raised.push(context.fill(Event { run: event.run.clone(), url: event.url.clone(), ..reached }));
        }

        if self.rules_for(event).any(|rule| rule.dirty_summary) {
            let due = self.now + self.policy.retention;
            let mut dirt = self.state.run_dirt.get(run).cloned().unwrap_or(RunDirt {
                id,
                context,
                counts: Default::default(),
                due,
            });
            dirt.id = id;
            dirt.context.learn(event);
            dirt.counts
                .add(&event.dirty.iter().map(|rows| DirtyRows { object: None, ..rows.clone() }).collect::<Vec<_>>());
            self.state.run_dirt.put(run.clone(), dirt);
        }
    }

    /// Tells the run's summary if this event ends the run, or comes after its end.
    pub(in crate::turn) fn close_dirt(&mut self, event: &Event) {
        if self.state.run_dirt.len() == 0 {
            return;
        }
        let run = RunKey::of(event);
        let has_ended = || {
            let is_open = self.state.runs.get(&run).is_some_and(|run| run.ended_at.is_none());
            event.run.is_some()
                && !is_open
                && self.state.jobs.get(&run.job).is_some_and(|job| job.past_run(event).is_some())
        };
        let is_over = event.kind.is_ending() && !event.awaits_retry() || has_ended();
        if let Some(dirt) = is_over.then(|| self.state.run_dirt.remove(&run)).flatten() {
            self.tell_dirt(run, dirt, Some(event));
        }
    }

    pub(in crate::turn) fn tell_dirt(&mut self, run: RunKey, dirt: RunDirt, last: Option<&Event>) {
        let mut dirty = dirt.counts.rows();
        let more_dirt = dirty.len() > REASONS_TOLD;
        dirty.truncate(REASONS_TOLD);
        let JobKey { job, env, instance } = run.job.clone();
        let (started_at, url) = last.map(|event| (event.started_at, event.url.clone())).unwrap_or_default();
        let summary = Event {
            env,
            instance,
            run: run.run,
            started_at,
            url,
            dirty,
            ..Event::new(job, Kind::DirtyData, last.map_or(self.now, |event| event.time))
        };
        let case = self.recall(dirt.id, dirt.context.fill(summary).into(), run.job);
        self.hear_all(&Case { dirt_summary: Some(more_dirt), ..case });
    }
}
