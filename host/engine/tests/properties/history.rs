//! Random monitors, and what truly happened to the runs that they watch.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use jiff::civil::time;
use jiff::tz::TimeZone;
use runbell_engine::event::Draft;
use runbell_engine::policy::{JobSettings, Schedule, Thresholds};
use runbell_engine::{Event, JobBook, Moment, Pattern, Policy};

use crate::story::{START, pick};

pub const END: Moment = Moment(START.0 + 48 * 3_600_000);

/// One job's settings, and the events of each of its attempts, in order.
pub struct History {
    pub settings: JobSettings,
    pub attempts: Vec<Vec<Event>>,
}

pub fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

impl History {
    pub fn new(random: &mut Rng) -> Self {
        let settings = settings(random);
        let (has_names, mut attempts, mut next) = (random.u8(..3) > 0, Vec::new(), START);
        for number in 0..12 {
            next = next + minutes(pick([1, 30, 60, 120, 120, 480], random));
            let (run, scheduled, mut now) = (has_names.then(|| number.to_string()), random.u8(..6) > 0, next);
            for attempt in 1..=3 {
                let will_retry = attempt < 3 && random.u8(..4) == 0;
                let ending = if will_retry { "failed" } else { pick(["succeeded", "succeeded", "failed"], random) };
                let mut kinds = pick([&["queued", "started"][..], &["started"], &[]], random).to_vec();
                // Without a name, a run that never ends cannot be told from the next.
                kinds.extend((will_retry || !has_names || random.u8(..6) > 0).then_some(ending));
                let mut events = Vec::new();
                for kind in kinds {
                    let draft = Draft {
                        job: Some("a".into()),
                        kind: Some(kind.into()),
                        run: run.clone(),
                        attempt: Some(attempt),
                        will_retry: Some(will_retry && kind == ending),
                        scheduled: Some(scheduled),
                        ..Draft::default()
                    };
                    events.push(draft.settle(&JobBook::default(), now).unwrap());
                    now = now + minutes(pick([1, 5, 10, 30, 45, 130], random));
                }
                attempts.push(events);
                if !will_retry {
                    break;
                }
            }
            // Only runs with names overlap.
            next = if has_names { next } else { now };
        }
        attempts.retain(|events| !events.is_empty());
        Self { settings, attempts }
    }

    pub fn policy(&self) -> Arc<Policy> {
        let jobs = JobBook::new(vec![(Pattern::new("a").unwrap(), self.settings.clone())], TimeZone::UTC);
        Policy { jobs: jobs.into(), ..Policy::default() }.into()
    }
}

fn settings(random: &mut Rng) -> JobSettings {
    fn some_of<T>(warn: T, timeout: T, random: &mut Rng) -> Option<Thresholds<T>> {
        let thresholds = Thresholds { warn: random.bool().then_some(warn), timeout: random.bool().then_some(timeout) };
        Some(thresholds)
    }
    let cron = |text| Schedule::cron(text).ok();
    JobSettings {
        running: some_of(minutes(30), minutes(120), random),
        waiting: some_of(minutes(10), minutes(40), random),
        finish_by: some_of(time(12, 0, 0, 0), time(14, 0, 0, 0), random),
        schedule: Some(pick(
            [None, cron("0 */2 * * *"), cron("0 9 * * *"), Some(Schedule::Every(minutes(180)))],
            random,
        )),
        grace: Some(minutes(pick([5, 60], random))),
        ..JobSettings::default()
    }
}
