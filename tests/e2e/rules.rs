//! Which events a rule tells of, in what words, and the reason that it gives.

use serde_json::{Value, json};

use crate::harness::*;

/// Posts the event, and checks the rule's decision and that a message went only if it says so.
async fn expect(host: &Host, event: Value, outcome: &str, reason: &str) {
    let record = host.settle(event).await;
    let decision = only(&record["decisions"]);
    assert_eq!([&decision["rule"], &decision["outcome"]], ["mine", outcome], "{record:#}");
    assert_has(text(&decision["reason"]), &[reason]);
    assert_eq!(items(&record["deliveries"]).len(), usize::from(outcome == "notified"), "{record:#}");
}

#[tokio::test]
async fn jobs_envs_kinds_and_when_must_all_agree() {
    let (host, hook) = Host::with_rule(
        r#"
        jobs = ["etl.*", "backup"]
        envs = "prod"
        on = ["failed", "cancelled"]
        when = "labels.team == 'data' and 'deadlock' not in message"
        "#,
    )
    .await;
    let event = |job, env, kind, team, message| json!({"job": job, "env": env, "kind": kind, "labels": {"team": team}, "message": message});
    for (event, outcome, reason) in [
        (event("etl.a", "prod", "failed", "data", "disk full"), "notified", "matches"),
        (event("backup", "prod", "cancelled", "data", ""), "notified", "matches"),
        (event("etl.b", "dev", "failed", "data", ""), "skipped", "\"dev\""),
        (event("etl.c", "", "failed", "data", ""), "skipped", "no environment"),
        (event("etl.d", "prod", "started", "data", ""), "skipped", "\"started\""),
        (event("etl.e", "prod", "failed", "web", ""), "skipped", "when"),
        (event("etl.f", "prod", "failed", "data", "a deadlock"), "skipped", "when"),
    ] {
        expect(&host, event, outcome, reason).await;
    }
    let uncovered = host.settle(event("backup.logs", "prod", "failed", "data", "")).await;
    assert_eq!(uncovered["deliveries"], json!([]));
    assert_eq!(
        hook.posts().iter().map(|post| &post.json["data"]["event"]["job"]).collect::<Vec<_>>(),
        ["etl.a", "backup"]
    );
}

#[tokio::test]
async fn failed_covers_every_way_to_fail_but_not_a_try_that_will_be_repeated() {
    let (host, _hook) = Host::with_rule("on = 'failed'").await;
    for kind in ["start_failed", "lost"] {
        expect(&host, json!({"job": kind, "kind": kind}), "notified", "matches").await;
    }
    for (job, attempt, will_retry, outcome, reason) in [
        ("a", 1, None, "skipped", "will retry"),
        ("a", 2, None, "notified", "matches"),
        ("b", 1, Some(false), "notified", "matches"),
        ("c", 2, Some(true), "skipped", "will retry"),
    ] {
        let event =
            json!({"job": job, "kind": "failed", "attempt": attempt, "max_attempts": 2, "will_retry": will_retry});
        expect(&host, event, outcome, reason).await;
    }
}

#[tokio::test]
async fn a_recovery_is_told_once_for_the_copy_that_failed_even_after_a_restart() {
    let (mut host, hook) = Host::with_rule("").await;
    let event = |kind, env, instance| json!({"job": "etl", "kind": kind, "env": env, "instance": instance});
    expect(&host, event("succeeded", "prod", 1), "skipped", "\"succeeded\"").await;
    expect(&host, event("failed", "prod", 1), "notified", "matches").await;
    host.restart().await;
    expect(&host, event("succeeded", "dev", 1), "skipped", "\"succeeded\"").await;
    expect(&host, event("succeeded", "prod", 2), "skipped", "\"succeeded\"").await;
    expect(&host, event("succeeded", "prod", 1), "notified", "recovered").await;
    expect(&host, event("succeeded", "prod", 1), "skipped", "\"succeeded\"").await;
    assert_eq!(hook.posts().iter().map(|post| &post.json["type"]).collect::<Vec<_>>(), ["job.failed", "job.recovered"]);
}

#[tokio::test]
async fn a_rule_has_its_own_words_and_never_expands_the_events() {
    let (host, hook) =
        Host::with_rule("title = '[%env%] {{ job | upper }}'\nbody = '{{ data.rows }} rows: {{ message }}'").await;
    host.settle(json!({"job": "etl", "kind": "failed", "env": "prod", "rows": 12, "message": "{{ 6 * 7 }} %env%"}))
        .await;
    assert_eq!(titles(&hook), ["[P] ETL"]);
    assert_eq!(hook.posts()[0].json["data"]["body"], "12 rows: {{ 6 * 7 }} %env%");
}

#[tokio::test]
async fn a_when_or_title_that_breaks_on_an_event_does_not_silence_it() {
    let (host, hook) = Host::with_rule("when = 'labels.size > 3'\ntitle = '{{ labels.size > 3 }}'").await;
    let event = json!({"job": "etl", "kind": "failed", "labels": {"size": "large"}});
    expect(&host, event, "notified", "the built-in text was used").await;
    assert_eq!(titles(&hook), ["etl failed"]);
    assert_has(&hook.posts()[0].text, &["a condition of this rule failed"]);
}

#[tokio::test]
async fn each_rule_decides_for_itself() {
    let config = one_channel("type = 'log'")
        + &rule("off", &["out"], "enabled = false")
        + &channel("other", "type = 'log'")
        + &rule("too", &["other"], "");
    let record = Host::start(&config).await.settle(failure("etl", "disk full")).await;
    let decisions = items(&record["decisions"]).iter().map(|decision| [&decision["rule"], &decision["outcome"]]);
    assert_eq!(decisions.collect::<Vec<_>>(), [["failures", "notified"], ["off", "skipped"], ["too", "notified"]]);
    assert_has(text(&record["decisions"][1]["reason"]), &["switched off"]);
    assert_eq!(items(&record["deliveries"]).iter().map(|sent| &sent["rule"]).collect::<Vec<_>>(), ["failures", "too"]);
}
