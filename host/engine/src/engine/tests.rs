use serde_json::{Value, json};

use super::*;
use crate::event::read_events;
use crate::{
    Answer, Audience, Channel, Choice, Condition, ConditionId, Fault, Message, Pattern, Recipient, TemplateId, To,
};

const NOW: Moment = Moment(1_700_000_000_000);
const YES: usize = 0;
const NO: usize = 1;
const BROKEN: usize = 2;
const LATER: usize = 3;

/// Conditions that answer by their number, and a template that shows what it was given.
struct Scripted;

impl Plugins for Scripted {
    fn evaluate(&mut self, condition: ConditionId, _: &Subject<'_>) -> Result<Answer, Fault> {
        let choice = match condition.0 {
            YES => Choice::Yes,
            NO => Choice::No,
            LATER => Choice::NotBefore(Moment(NOW.0 + 1000)),
            _ => return Err(Fault("trap".into())),
        };
        Ok(Answer { choice, reason: "because".into() })
    }

    fn render(
        &mut self,
        template: Option<TemplateId>,
        subject: &Subject<'_>,
        language: Language,
    ) -> Result<Message, Fault> {
        if template.is_some() {
            return Err(Fault("trap".into()));
        }
        let past: Vec<_> = subject.history.runs.iter().map(|run| run.kind.name()).collect();
        let title = format!("{} streak {} after {past:?}", subject.event.kind, subject.history.streak);
        Ok(Message { title, body: language.tag().into(), ..Message::default() })
    }
}

fn rule(on: &[Kind], conditions: &[usize]) -> Rule {
    Rule {
        name: "rule".into(),
        enabled: true,
        jobs: Vec::new(),
        envs: Vec::new(),
        on: on.into(),
        conditions: conditions.iter().map(|&id| Condition { name: format!("c{id}"), id: ConditionId(id) }).collect(),
        channels: vec![Channel { name: "chat".into(), audience: Audience::Room, language: Language::English }],
        to: Vec::new(),
        template: None,
    }
}

/// Restarts before every event, so each test also shows that its state is saved.
fn play(rules: Vec<Rule>, events: &[Value]) -> Vec<Effects> {
    let policy = Arc::new(Policy { rules: RuleBook::new(rules), jobs: Arc::default() });
    let mut saved = Vec::new();
    let decide = |fields: &Value| {
        let mut draft = read_events(&fields.to_string()).unwrap().remove(0);
        draft.job.get_or_insert("etl".into());
        let mut engine = Engine::new(policy.clone(), saved.clone());
        let effects = engine.decide(EventId(1), draft.settle(&policy.jobs, NOW).unwrap().into(), NOW, &mut Scripted);
        saved.extend(engine.take_changes());
        effects
    };
    events.iter().map(decide).collect()
}

fn kinds(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| json!({"kind": name})).collect()
}

fn codes(rule: Rule, events: &[Value]) -> Vec<&'static str> {
    play(vec![rule], events).iter().map(|effects| effects.decisions[0].reason.code()).collect()
}

#[test]
fn failed_covers_the_other_failures_but_not_one_that_will_be_retried() {
    let mut events = kinds(&["failed", "start_failed", "lost", "cancelled"]);
    events.push(json!({"kind": "lost", "attempt": 1, "max_attempts": 2}));
    assert_eq!(
        codes(rule(&[Kind::Failed], &[]), &events),
        ["matched", "matched", "matched", "other_kind", "will_retry"]
    );
    assert_eq!(codes(rule(&[Kind::Lost], &[]), &events[..3]), ["other_kind", "other_kind", "matched"]);
}

#[test]
fn only_rules_that_cover_the_job_decide_once_each_in_the_order_written() {
    let covering = |name: &str, jobs: &[&str]| Rule {
        name: name.into(),
        jobs: jobs.iter().map(|job| Pattern::new(job).unwrap()).collect(),
        ..rule(&[Kind::Failed], &[])
    };
    let rules = vec![
        covering("twice", &["e*", "etl"]),
        covering("other", &["web"]),
        covering("all", &[]),
        covering("named", &["etl"]),
    ];
    let effects = play(rules, &kinds(&["failed"])).remove(0);
    assert_eq!(effects.decisions.iter().map(|decision| &*decision.rule).collect::<Vec<_>>(), ["twice", "all", "named"]);
    assert_eq!(effects.notifications.len(), 3);
}

#[test]
fn a_rule_keeps_to_its_environments_and_its_switch() {
    let prod = Rule { envs: vec![Pattern::new("prod*").unwrap()], ..rule(&[Kind::Failed], &[]) };
    let events = [
        json!({"kind": "failed", "env": "prod-eu"}),
        json!({"kind": "failed", "env": "dev"}),
        json!({"kind": "failed"}),
    ];
    assert_eq!(codes(prod.clone(), &events), ["matched", "other_env", "other_env"]);
    assert_eq!(codes(Rule { enabled: false, ..prod }, &events[..1]), ["rule_off"]);
}

#[test]
fn all_conditions_must_agree_and_a_broken_one_lets_the_message_through() {
    for (conditions, words, told) in [
        (&[YES][..], "the rule matches; c0: because", true),
        (&[YES, NO, BROKEN], "a condition said no; c0: because; c1: because", false),
        (&[BROKEN, NO], "a condition said no; c2 failed: trap; c1: because", false),
        (&[BROKEN], "a condition failed, so the message goes anyway; c2 failed: trap", true),
        (&[LATER], "a condition holds the message until 2023-11-14T22:13:21Z; c3: because", true),
    ] {
        let effects = play(vec![rule(&[Kind::Failed], conditions)], &kinds(&["failed"])).remove(0);
        assert_eq!(effects.decisions[0].to_string(), words);
        assert_eq!(effects.notifications.len(), usize::from(told));
        for notification in effects.notifications {
            assert_eq!(notification.message.facts.len(), usize::from(conditions == [BROKEN]));
            assert_eq!(notification.not_before.is_some(), conditions == [LATER]);
        }
    }
}

#[test]
fn a_broken_template_gives_the_built_in_text() {
    let effects =
        play(vec![Rule { template: Some(TemplateId(0)), ..rule(&[Kind::Failed], &[]) }], &kinds(&["failed"])).remove(0);
    assert_eq!(effects.notifications[0].message.title, "failed streak 1 after []");
    assert_eq!(effects.decisions[0].notes, ["the template failed, so the built-in text was used: trap"]);
}

#[test]
fn a_recovery_is_told_by_those_who_told_of_the_trouble() {
    use Kind::{Failed, Recovered, Succeeded};
    let night = kinds(&["succeeded", "failed", "succeeded", "succeeded"]);
    for (on, conditions, expected) in [
        (&[Failed, Recovered][..], &[][..], ["other_kind", "matched", "recovery", "other_kind"]),
        (&[Failed, Recovered], &[NO], ["other_kind", "condition", "trouble_not_told", "other_kind"]),
        (&[Failed, Recovered], &[LATER], ["other_kind", "not_before", "not_before", "other_kind"]),
        (&[Recovered], &[], ["other_kind", "other_kind", "recovery", "other_kind"]),
        (&[Failed, Recovered, Succeeded], &[], ["matched", "matched", "recovery", "matched"]),
    ] {
        assert_eq!(codes(rule(on, conditions), &night), expected, "{on:?}");
    }
}

#[test]
fn one_copy_does_not_recover_for_another() {
    let events = [("failed", 0), ("succeeded", 1), ("succeeded", 0)]
        .map(|(kind, instance)| json!({"kind": kind, "instance": instance}));
    assert_eq!(codes(rule(&Rule::DEFAULT_ON, &[]), &events), ["matched", "other_kind", "recovery"]);
}

#[test]
fn history_counts_runs_and_not_attempts() {
    let events = [
        json!({"kind": "failed", "run": 1}),
        json!({"kind": "failed", "run": 2, "will_retry": true}),
        json!({"kind": "failed", "run": 2}),
        json!({"kind": "failed", "run": 2}),
        json!({"kind": "succeeded", "run": 3}),
    ];
    let told = play(vec![rule(&Rule::DEFAULT_ON, &[])], &events).into_iter().flat_map(|effects| effects.notifications);
    assert_eq!(
        told.map(|notification| notification.message.title).collect::<Vec<_>>(),
        [
            "failed streak 1 after []",
            r#"failed streak 2 after ["failed"]"#,
            r#"failed streak 2 after ["failed"]"#,
            r#"recovered streak 0 after ["failed", "failed"]"#,
        ]
    );
}

#[test]
fn an_ending_learns_its_start_from_its_own_run() {
    let events =
        [("started", "a", 10), ("started", "b", 20), ("failed", "a", 30), ("failed", "b", 15), ("failed", "a", 40)];
    let events = events.map(|(kind, run, time)| json!({"kind": kind, "run": run, "time": time}));
    let told = play(vec![rule(&[Kind::Failed], &[])], &events).into_iter().flat_map(|effects| effects.notifications);
    assert_eq!(
        told.map(|notification| notification.event.started_at).collect::<Vec<_>>(),
        [Some(Moment(10_000)), None, None]
    );
}

#[test]
fn each_channel_gets_its_language_and_those_it_can_reach() {
    let mut both = rule(&[Kind::Failed], &[]);
    both.channels.push(Channel { name: "mail".into(), audience: Audience::Email, language: Language::Chinese });
    let email = |address: &str| To::Literal(Recipient { email: Some(address.into()), ..Recipient::default() });
    both.to = vec![
        email("a@x.test"),
        To::All,
        To::Literal(Recipient { phone: Some("+1".into()), ..Recipient::default() }),
        email("b@x.test"),
    ];
    let told = play(vec![both], &kinds(&["failed"])).remove(0).notifications;
    let reached: Vec<_> = told
        .iter()
        .flat_map(|n| n.targets.iter().map(|target| (&*n.message.body, &*target.channel, target.addressee.address())))
        .collect();
    assert_eq!(reached, [("en", "chat", None), ("zh", "mail", Some("a@x.test")), ("zh", "mail", Some("b@x.test"))]);
}
