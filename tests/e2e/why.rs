//! `runbell why`: what each rule did, and what became of each message.

use runbell_mocks::{Answer, Mock, Service};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn it_names_the_switch_selector_condition_throttle_or_silence() {
    let rules = [
        ("off", "enabled = false", "skipped, since the configuration has the rule \"off\" switched off"),
        ("paused", "", "skipped, since admin has switched off the rule \"paused\""),
        ("dev", "envs = 'dev'", "skipped, since the environment \"prod\" is not in the rule's `envs`"),
        ("starts", "on = 'started'", "skipped, since the kind \"failed\" is not in the rule's `on`"),
        ("tasks", "level = 'task'", "skipped, since the rule's `level` is task"),
        ("patient", "streak = 3", "skipped, since the rule's `streak` is 3 failed runs in a row, and the job has 2"),
        ("picky", "when = \"'lock' in message\"", "skipped, since a condition said no; when: "),
        ("calm", "throttle = '1h'", "skipped, since the throttle of 1 in 1h per job is used up until 2"),
        ("hushed", "", "skipped, since admin has silenced it until 2"),
        ("hourly", "digest = '1h'", "deferred, since the rule's digest goes at 2"),
        ("loud", "", "notified, since the rule matches"),
        ("echo", "", "skipped, since the rule \"loud\" sends the same message to the same place"),
    ];
    let config: String = rules.iter().map(|(name, settings, _)| rule(name, &["log"], settings)).collect();
    let host =
        Host::start(&(config + &rule("backups", &["log"], "jobs = 'backup'") + &channel("log", "type = 'log'"))).await;
    host.switch("rule/paused", false).await;
    host.post(SILENCES, json!({"rules": "hushed", "for": "2h", "reason": "noisy"}).to_string()).await.ok();
    let event = |message| json!({"job": "etl", "kind": "failed", "env": "prod", "message": message});
    host.settle(event("first")).await;
    let record = host.settle(event("second")).await;
    let id = text(&record["id"]);

    for arguments in [&["why", id][..], &["why", "--job", "etl", "--limit", "1"]] {
        let said = host.run(arguments).await.success();
        assert_has(&said, &["etl failed in prod at 2", id, "→ log: sent", "`workflows` of: backups"]);
        rules.iter().for_each(|(name, _, words)| assert_has(&said, &[&format!("  rule {name}: {words}")]));
    }
    assert_eq!(json_lines(&host.run(&["why", id, "--json"]).await.success()), json!([record]));
    let report = json_lines(&host.run(&["why", "--job", "etl", "--json"]).await.success());
    let counts = ["rules", "switches", "silences", "events"].map(|key| items(&only(&report)[key]).len());
    assert_eq!((counts, &only(&report)["events"][0]), ([rules.len(), 2, 1, 2], &record));
}

#[tokio::test]
async fn it_says_what_became_of_each_delivery() {
    let (busy, refusing) = (Mock::start(Service::Webhook).await, Mock::start(Service::WeCom).await);
    busy.fail_always(Answer::new(503, "try later"));
    refusing.fail_always(Answer::new(400, "go away"));
    let config = channel("log", "type = 'log'")
        + &channel("busy", &busy.channel_toml())
        + &channel("refusing", &refusing.channel_toml())
        + &rule("all", &["log", "busy", "refusing"], "");
    let host = Host::start(&config).await;
    let id = host.send(failure("etl", "disk full")).await;
    host.attempted(&id).await;
    let said = host.run(&["why", &id]).await.success();
    assert_has(&said, &["→ log: sent at", "→ busy: pending after 1 attempt, the next at 2", "try later"]);
    assert_has(&said, &["→ refusing: failed at", "go away"]);
    assert_lacks(&said, &["switch"]);

    host.switch("delivery", false).await;
    let said = host.run(&["why", &host.send(failure("backup", "disk full")).await]).await.success();
    assert_has(said, &["→ log: pending and not tried yet", "`runbell switch on delivery`", "set by admin"]);
}

#[tokio::test]
async fn a_later_decision_has_its_time() {
    let (host, _hook) = Host::with_rule("digest = '100ms'").await;
    let id = host.send(failure("etl", "disk full")).await;
    let later =
        format!("at {}, rule mine: notified", text(&host.decided(&id, "released").await["decisions"][1]["time"]));
    assert_has(host.run(&["why", &id]).await.success(), &["  rule mine: deferred", &later, "→ out: sent"]);
}

#[tokio::test]
async fn no_rule_no_event_and_a_hold_are_answers_too() {
    let (host, _hook) = Host::with_rule("groups = 'finance'").await;
    let said = host.run(&["why", "--job", "etl"]).await.success();
    assert_has(&said, &["No rule covers this job", "of: mine", "No event of this job has come in"]);
    assert_lacks(&said, &["silences"]);
    let id = host.send(failure("etl", "disk full")).await;
    assert_has(host.run(&["why", &id]).await.success(), &["No rule covers this job"]);

    // Its group is known from its latest event.
    host.settle(json!({"job": "etl", "kind": "started", "group": "finance"})).await;
    for job in ["etl", "backup"] {
        host.switch(&format!("job/{job}"), false).await;
        host.silence(&format!("{job}*"), "2h").await;
    }
    let said = host.run(&["why", "--job", "etl"]).await.success();
    assert_has(&said, &["Rules that cover this job:\n  mine: on failed", "job etl: off, set by admin", "jobs etl*"]);
    assert_lacks(&said, &["backup"]);

    assert_has(host.run(&["why", "etl"]).await.with_code(2).stderr, &["--job NAME"]);
    assert_has(host.run(&["why", "evt_1"]).await.failure(), &["no event with that id"]);
}

#[tokio::test]
async fn event_text_cannot_write_to_the_terminal() {
    let (host, _hook) = Host::with_rule("envs = 'prod'").await;
    let id = host.send(json!({"job": "etl\x1b[2J", "kind": "failed", "env": "dev\nrule mine: notified"})).await;
    assert_lacks(host.run(&["why", &id]).await.success(), &["\x1b", "\nrule"]);
}
