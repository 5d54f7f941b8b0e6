//! A change of the configuration or of a switch disturbs what it bears on, and nothing else.

use std::collections::BTreeSet;
use std::sync::Arc;

use runbell_engine::event::Draft;
use runbell_engine::policy::{JobSettings, Rule, RuleBook, Schedule};
use runbell_engine::{Engine, EventId, Matchers, Pattern, Policy, Record, Silence, Switch, Switched};

use crate::history::{History, minutes};
use crate::play::Echo;
use crate::story::{START, Story};

fn every(period: u64) -> Arc<Policy> {
    let (schedule, envs) = (Some(Some(Schedule::Every(minutes(period)))), Some(vec!["prod".into()]));
    History { settings: JobSettings { schedule, envs, ..JobSettings::default() }, attempts: Vec::new() }.policy()
}

#[test]
fn watches_are_looked_at_only_if_their_settings_or_switches_change() {
    let policy = every(60);
    let staging_off = BTreeSet::from([Switch::Environment("staging".into())]);
    // A watch on other terms, which any look at it puts right.
    let is_reviewed = |change: &dyn Fn(&mut Engine)| {
        let mut engine = Engine::new(policy.clone(), [], START);
        engine.take();
        engine.follow(Engine::new(every(5), [], START).take().1);
        change(&mut engine);
        engine.take().1.iter().any(|change| matches!(change, Record::Watch(..)))
    };
    for (other, expected) in [
        (policy.with_rules(Vec::<Rule>::new()).into(), false),
        (every(60), false),
        (every(30), true),
        (Policy { jobs: policy.jobs.clone(), switched_off: staging_off, ..Policy::default() }.into(), true),
    ] {
        assert_eq!(is_reviewed(&|engine| engine.set_policy(Arc::clone(&other), START)), expected, "{other:?}");
    }
    for (switch, expected) in [
        (Switch::Job("a".into()), true),
        (Switch::Job("b".into()), false),
        (Switch::Environment("prod".into()), true),
        (Switch::Environment("staging".into()), false),
        (Switch::Delivery, false),
    ] {
        let off = Switched { on: false, by: "ana".into(), at: START };
        let set = |engine: &mut Engine| engine.set_switch(switch.clone(), Some(off.clone()), START);
        assert_eq!(is_reviewed(&set), expected, "{switch}");
    }
}

#[test]
fn a_held_message_looks_again_only_if_its_rule_changes_or_its_silence_ends() {
    let template = Rule { jobs: Vec::new(), streak: 1, ..Rule::clone(&Story::new(0).policy.rules.all()[0]) };
    let rule = |name: &str| Arc::new(Rule { name: name.into(), ..template.clone() });
    let (kept, edited) = (rule("kept"), rule("edited"));
    let policy = Arc::new(Policy { rules: RuleBook::new(vec![kept.clone(), edited]), ..Policy::default() });
    let mut engine = Engine::new(policy.clone(), [], START);
    let silences = ["a", "b"].map(|job| {
        let matchers = Matchers { jobs: vec![Pattern::new(job).unwrap()], ..Matchers::default() };
        let (author, reason, ends_at) = ("ana".into(), "repair".into(), START + minutes(60));
        let id = engine.add_silence(Silence { matchers, author, reason, starts_at: START, ends_at }, START);
        let failure = Draft { job: Some(job.into()), kind: Some("failed".into()), ..Draft::default() };
        engine.decide(EventId(id.0), failure.settle(&policy.jobs, START).unwrap().into(), START, &mut Echo);
        id
    });
    let woken = |engine: &mut Engine| {
        let name = |change| match change {
            Record::Untold(key, _) => Some(format!("{} {}", key.0, key.1.job)),
            _ => None,
        };
        engine.take().1.into_iter().filter_map(name).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    assert_eq!(woken(&mut engine).len(), 4);
    engine.set_policy(policy.with_rules(vec![kept, rule("edited")]).into(), START);
    assert_eq!(woken(&mut engine), ["edited a", "edited b"]);
    engine.end_silence(silences[1], START);
    assert_eq!(woken(&mut engine), ["edited b", "kept b"]);
}
