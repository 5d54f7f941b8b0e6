//! What must hold for any rules and any day. A failure names its seed, which replays it.

mod alarms;
mod changes;
mod history;
mod play;
mod story;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use runbell_engine::policy::{Per, Rule};
use runbell_engine::{Kind, Moment, Notification};

use self::play::play;
use self::story::{Input, Story};

const SEEDS: u64 = 200;

fn stories() -> impl Iterator<Item = (u64, Story)> {
    (0..SEEDS).map(|seed| (seed, Story::new(seed)))
}

/// Without its escalation steps.
fn own_messages<'a>(rule: &'a Rule, sent: &'a [Notification]) -> impl Iterator<Item = &'a Notification> {
    sent.iter().filter(|message| message.targets.iter().any(|target| target.channel == rule.name))
}

/// The job, instance and kind of each event that a message or digest tells of, in order.
fn told(message: &Notification) -> impl Iterator<Item = (&str, &str, Kind)> {
    let text = if message.about.len() == 1 { &message.message.title } else { &message.message.body };
    text.split('<').filter_map(|part| {
        let mut words = part.split_once('>')?.0.split(' ');
        Some((words.next()?, words.next()?, Kind::any(words.next()?).ok()?))
    })
}

#[test]
fn a_restart_changes_no_notification() {
    for (seed, story) in stories() {
        let mut random = Rng::with_seed(seed);
        let (steady, restarted) = (play(&story, || false), play(&story, || random.u8(..4) == 0));
        assert_eq!(steady.len(), restarted.len(), "seed {seed}");
        steady.iter().zip(&restarted).for_each(|(one, other)| assert_eq!(one, other, "seed {seed}"));
    }
}

#[test]
fn only_recoveries_exceed_a_throttle() {
    let mut checked = 0;
    for (seed, story) in stories() {
        let sent = play(&story, || false);
        for rule in story.policy.rules.all() {
            for throttle in rule.throttles.iter().flatten() {
                let mut times: BTreeMap<_, Vec<Moment>> = BTreeMap::new();
                for message in own_messages(rule, &sent) {
                    let counted = told(message).filter(|(.., kind)| *kind != Kind::Recovered);
                    let allowances: BTreeSet<_> = counted
                        .map(|(job, _, kind)| (throttle.per == Per::Job).then(|| (job, kind.to_string())))
                        .collect();
                    allowances.into_iter().for_each(|key| times.entry(key).or_default().push(message.decided_at));
                }
                for run in times.values().flat_map(|times| times.windows(throttle.max + 1)) {
                    assert!(run[throttle.max].since(run[0]) >= throttle.every, "seed {seed}: {throttle:?} at {run:?}");
                    checked += 1;
                }
            }
        }
    }
    assert!(checked > SEEDS, "the stories hardly reach a throttle");
}

#[test]
fn every_job_left_failing_was_last_told_as_trouble() {
    let mut checked = 0;
    for (seed, mut story) in stories() {
        story.inputs.retain(|(_, input)| !matches!(input, Input::Switch(..)));
        let mut is_failing = BTreeMap::new();
        for (_, input) in &story.inputs {
            if let Input::Event(event) = input
                && (event.kind == Kind::Succeeded || event.kind.is_trouble() && !event.awaits_retry())
            {
                is_failing.insert((&event.job, format!("{:?}", event.instance)), event.kind.is_trouble());
            }
        }
        is_failing.retain(|_, is_failing| *is_failing);

        let sent = play(&story, || false);
        for rule in story.policy.rules.all().iter().filter(|rule| rule.streak == 1) {
            for (job, instance) in is_failing.keys().filter(|(job, _)| rule.jobs[0].matches(job)) {
                let last = own_messages(rule, &sent)
                    .flat_map(told)
                    .filter(|told| (told.0, told.1) == (job, instance) && told.2 != Kind::Cancelled)
                    .last();
                assert!(last.is_some_and(|told| told.2.is_trouble()), "seed {seed}: {} on {job} {instance}", rule.name);
                checked += 1;
            }
        }
    }
    assert!(checked > SEEDS, "the stories hardly leave a job failing");
}
