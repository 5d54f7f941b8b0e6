//! Which alarms are raised depends on what happened, and not on how the news came.
//!
//! Events are delayed, and so shuffled, and each may come again at any later time. Its first copy has these limits:
//!
//! - An alarm cannot be unsaid. So a start comes before any `waiting` threshold that it met, an end before any
//!   `running` threshold that it met, a success before the next deadline, and under a schedule any event before
//!   the next time at which a run could be missed.
//! - Only a run's latest attempt is followed, so an attempt's events come before the next attempt's. Runs without
//!   a name count as one run in this.
//! - An end that overtakes its start is taken for the run's beginning, so under a schedule it has `started_at`.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use runbell_engine::policy::{JobSettings, Schedule, Thresholds};
use runbell_engine::{Engine, Event, Kind, Moment};

use crate::SEEDS;
use crate::history::{END, History, minutes};
use crate::play::{Echo, play_until};
use crate::story::{Input, START, Story, pick};

/// Time, kind, metric and run.
type Alarm = (Moment, String, String, Option<String>);

fn alarms(history: &History, mut arrivals: Vec<(Moment, Event)>, should_restart: impl FnMut() -> bool) -> Vec<Alarm> {
    arrivals.retain(|(_, event)| event.time < END);
    arrivals.sort_by_key(|(arrival, _)| *arrival);
    let inputs = arrivals.into_iter().map(|(at, event)| (at.min(END), Input::Event(event.into()))).collect();
    let (_, raised) = play_until(&Story { policy: history.policy(), inputs }, END, should_restart);
    let mut alarms: Vec<_> = raised.into_iter().map(alarm).collect();
    alarms.sort();
    alarms
}

fn alarm(event: Event) -> Alarm {
    let data: serde_json::Value = serde_json::from_str(&event.data.unwrap()).unwrap();
    let metric = data["metric"].as_str().unwrap();
    // A deadline is the job's. Its alarm only mentions a run that is known to be under way.
    (event.time, event.kind.to_string(), metric.to_owned(), event.run.filter(|_| metric != "finish_by"))
}

fn time_of(kind: &Kind, attempt: &[Event]) -> Option<Moment> {
    attempt.iter().find(|event| event.kind == *kind).map(|event| event.time)
}

/// The first time after the event at which not knowing of it could raise an alarm. `silent` are the alarms of a job
/// that never reports.
fn needed_by(event: &Event, attempt: &[Event], history: &History, silent: &[Alarm]) -> Option<Moment> {
    let settings = &history.settings;
    let thresholds = |since: Kind, set: Option<Thresholds<Duration>>| {
        let spans = set.into_iter().flat_map(|set| [set.warn, set.timeout]).flatten();
        spans.filter_map(move |span| Some(time_of(&since, attempt)? + span))
    };
    let waiting = thresholds(Kind::Queued, settings.waiting).filter(|_| event.kind == Kind::Started);
    let running = thresholds(Kind::Started, settings.running).filter(|_| event.kind.is_ending());
    let calendar = silent.iter().filter(|alarm| alarm.2 == "schedule" || event.kind == Kind::Succeeded);
    // `every` counts from whichever earlier event is the last one known.
    let mut intervals = Vec::new();
    if let (Some(Some(Schedule::Every(period))), Some(grace)) = (&settings.schedule, settings.grace) {
        let lives = history.attempts.iter().flatten().map(|other| other.time).filter(|life| *life < event.time);
        intervals.extend(lives.chain([event.time]).filter_map(|life| {
            std::iter::successors(Some(life + *period + grace), |at| Some(*at + *period)).find(|at| *at > event.time)
        }));
    }
    waiting.chain(running).chain(calendar.map(|alarm| alarm.0)).chain(intervals).filter(|at| *at > event.time).min()
}

fn disorder(history: &History, random: &mut Rng) -> Vec<(Moment, Event)> {
    let (silent, mut arrivals, mut next_attempt) = (alarms(history, Vec::new(), || false), Vec::new(), BTreeMap::new());
    let delay = |random: &mut Rng| minutes(pick([0, 1, 7, 40, 200, 900], random));
    for attempt in history.attempts.iter().rev() {
        let before = next_attempt.get(&attempt[0].run).copied();
        for event in attempt {
            let limit = needed_by(event, attempt, history, &silent).into_iter().chain(before).min().unwrap_or(END);
            // A random last moment, so that events with the same limit come in any order.
            let arrival = (event.time + delay(random)).min(Moment(limit.0 - random.i64(1..100))).max(event.time);
            next_attempt.entry(event.run.clone()).and_modify(|first| *first = arrival.min(*first)).or_insert(arrival);
            arrivals.push((arrival, event.clone()));
            while random.u8(..3) == 0 {
                arrivals.push((arrival + delay(random), event.clone()));
            }
        }
    }
    arrivals
}

#[test]
fn disorder_and_restarts_change_no_alarm() {
    let (mut sorts, mut overtaken) = (BTreeMap::<_, u64>::new(), 0);
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let mut history = History::new(random);
        let tells_start = matches!(history.settings.schedule, Some(Some(_))) || random.bool();
        for attempt in &mut history.attempts {
            let start = time_of(&Kind::Started, attempt).filter(|_| tells_start);
            attempt.iter_mut().filter(|event| event.kind.is_ending()).for_each(|end| end.started_at = start);
        }
        let prompt = history.attempts.iter().flatten().map(|event| (event.time, event.clone())).collect();
        let (truth, arrivals) = (alarms(&history, prompt, || false), disorder(&history, random));
        overtaken +=
            arrivals.windows(2).filter(|pair| pair[0].1.time < pair[1].1.time && pair[0].0 > pair[1].0).count();

        let told = alarms(&history, arrivals, || random.u8(..8) == 0);
        let odd: Vec<_> = truth.iter().chain(&told).filter(|one| !truth.contains(one) || !told.contains(one)).collect();
        assert!(truth == told, "seed {seed}: {} alarms became {}, differing in {odd:?}", truth.len(), told.len());
        truth.into_iter().for_each(|(_, kind, metric, _)| *sorts.entry((kind, metric)).or_default() += 1);
    }
    assert!(sorts.len() == 8 && sorts.values().all(|count| *count > SEEDS / 10), "some alarms are rare: {sorts:?}");
    assert!(overtaken as u64 > SEEDS, "the events are hardly shuffled");
}

#[test]
fn downtime_loses_no_missed_run_up_to_a_hundred() {
    let settings = JobSettings { schedule: Some(Some(Schedule::Every(minutes(1)))), ..JobSettings::default() };
    let policy = History { settings, attempts: Vec::new() }.policy();
    for (down, missed) in [(5, 0), (6, 1), (104, 99), (105, 100), (5000, 100)] {
        let (saved, back) = (Engine::new(policy.clone(), [], START).take().1, START + minutes(down));
        let mut engine = Engine::new(policy.clone(), saved, back);
        engine.advance(back, &mut Echo);
        assert_eq!(engine.take().0.raised.len(), missed, "after {down} minutes");
        assert_eq!(engine.next_due(), Some(back + minutes(1)), "after {down} minutes");
    }
}
