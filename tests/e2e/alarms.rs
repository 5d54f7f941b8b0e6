//! Late, hung and missing runs, as the real host notices them.

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

fn started(job: &str, span_ago: &str) -> Value {
    json!({"job": job, "kind": "started", "run": "r1", "started_at": ago(span_ago)})
}

async fn why(host: &Host, record: &Value) -> String {
    host.run(&["why", text(&record["id"])]).await.success()
}

#[tokio::test]
async fn a_slow_run_wakes_an_idle_host_twice_and_a_success_closes_it() {
    let settings =
        "on = ['overdue', 'timed_out', 'recovered']\n[jobs.etl]\nrunning = { warn = '300ms', timeout = '600ms' }";
    let (host, hook) = Host::with_rule(settings).await;
    host.send(json!({"job": "etl", "kind": "started", "run": "r1"})).await;
    hook.wait_for(2).await;
    for (kind, cause) in [("overdue", "300ms (`running.warn`)"), ("timed_out", "600ms (`running.timeout`)")] {
        let record = host.only_event("etl", kind).await;
        assert_eq!(codes(&record), ["matched"]);
        assert_has(why(&host, &record).await, &[kind, "run r1 had been running for", cause, "out: sent"]);
    }
    let status = host.job("etl").await;
    assert_eq!(json!([status["state"], status["streak"]]), json!(["failing", 1]));

    host.settle(json!({"job": "etl", "kind": "succeeded", "run": "r2"})).await;
    assert_eq!(titles(&hook), ["etl is overdue", "etl timed out", "etl recovered"]);
    assert_eq!(host.job("etl").await["state"], "ok");
}

#[tokio::test]
async fn an_overdue_run_recovers_by_its_own_success() {
    let (host, hook) = Host::with_rule("[jobs.etl]\nrunning = { warn = '1h' }").await;
    host.send(started("etl", "2h")).await;
    assert_has(&hook.wait_for(1).await[0].text, &["more than 1h"]);
    assert_eq!(host.job("etl").await["state"], "overdue");
    host.settle(json!({"job": "etl", "kind": "succeeded", "run": "r1"})).await;
    host.only_event("etl", "overdue").await;
    assert_eq!(titles(&hook), ["etl is overdue", "etl recovered"]);
}

#[tokio::test]
async fn a_timeouts_webhook_says_which_attempt_to_kill() {
    let (host, hook) = Host::with_rule("on = 'timed_out'\n[jobs.etl]\nrunning = { timeout = '1h' }").await;
    host.send(json!({"job": "etl", "env": "prod", "kind": "started", "run": 7, "attempt": 2, "time": ago("2h")})).await;
    let body = &hook.wait_for(1).await[0].json;
    assert_eq!(body["type"], "job.timed_out");
    let named: Value = ["job", "env", "run", "attempt"].iter().map(|key| body["data"]["event"][key].clone()).collect();
    assert_eq!(named, json!(["etl", "prod", "7", 2]));
}

#[tokio::test]
async fn a_job_that_never_reports_is_missed_until_it_succeeds() {
    let (host, hook) = Host::with_rule("repeat = '1h'\n[jobs.etl]\nevery = '500ms'\ngrace = '100ms'").await;
    hook.wait_for(1).await;
    assert_eq!(host.job("etl").await["state"], "missed");
    let first = &host.history("etl", "missed").await[0];
    let expected = &first["event"]["data"]["expected_at"];
    assert_eq!(time(&first["event"]["time"]), time(expected) + SignedDuration::from_millis(100));
    assert_has(why(&host, first).await, &[text(expected), "(every 500ms) gave no sign of life", "out: sent"]);

    // The pause keeps further runs from being missed.
    host.post(EVENTS, json!([{"job": "etl", "kind": "succeeded"}, {"job": "etl", "kind": "paused"}]).to_string())
        .await
        .ok();
    host.only_event("etl", "succeeded").await;
    assert_eq!(titles(&hook), ["etl missed a run", "etl recovered"]);
}

#[tokio::test]
async fn a_threshold_passed_while_the_host_was_dead_is_raised_once() {
    let (mut host, hook) = Host::with_rule("[jobs.etl]\nrunning = { warn = '2s' }").await;
    host.send(started("etl", "0s")).await;
    host.end_with(Signal::KILL).await;
    outlast(Timestamp::now() + SignedDuration::from_secs(2)).await;
    host.start_again().await;
    hook.wait_for(1).await;
    let record = host.only_event("etl", "overdue").await;
    host.crash().await;
    assert_eq!(host.only_event("etl", "overdue").await["id"], record["id"]);
    let delivery = only(&host.list("/api/v1/deliveries").await.into()).clone();
    assert!(hook.posts().iter().all(|post| delivery["id"] == delivery_id(&post.request)));
}

#[tokio::test]
async fn a_schedule_added_just_before_a_crash_misses_each_run_once() {
    let (mut host, hook) = Host::with_rule("").await;
    host.reload_with(&one_rule(&hook, "[jobs.etl]\nevery = '1s'\ngrace = 0")).await;
    host.end_with(Signal::KILL).await;
    let (killed, period) = (Timestamp::now(), SignedDuration::from_secs(1));
    outlast(killed + period * 2).await;
    host.start_again().await;
    host.history("etl", "missed").await;
    host.crash().await;
    let missed = host.history("etl", "missed").await;
    let expected: Vec<_> = missed.iter().map(|record| time(&record["event"]["data"]["expected_at"])).collect();
    assert!(expected.len() >= 2 && expected[0] <= killed + period, "killed at {killed}: {expected:?}");
    assert!(expected.windows(2).all(|pair| pair[1] == pair[0] + period), "{expected:?}");
}

#[tokio::test]
async fn a_reload_applies_thresholds_to_the_runs_under_way() {
    let (host, hook) = Host::with_rule("[jobs.lowered]\nrunning = { warn = '9h' }").await;
    for job in ["added", "lowered"] {
        host.settle(started(job, "2h")).await;
        assert_eq!(host.history(job, "overdue").await.len(), 0);
    }
    for _ in 0..2 {
        host.reload_with(&one_rule(&hook, "[jobs.'*']\nrunning = { warn = '1h' }")).await;
        hook.wait_for(2).await;
        for job in ["added", "lowered"] {
            assert_eq!(host.only_event(job, "overdue").await["event"]["data"]["threshold_seconds"], 3600.0);
        }
    }
}

#[tokio::test]
async fn a_reload_calls_off_what_is_no_longer_expected() {
    let before = "[jobs.'*']\nrunning = { warn = '3s' }\n[jobs.unscheduled]\nevery = '3s'\ngrace = 0";
    let (host, hook) = Host::with_rule(before).await;
    let runs = ["removed", "raised", "kept"].map(|job| started(job, "0s"));
    host.post(EVENTS, json!(runs).to_string()).await.ok();
    let after = "[jobs.raised]\nrunning = { warn = '1h' }\n[jobs.kept]\nrunning = { warn = '3s' }";
    host.reload_with(&one_rule(&hook, after)).await;
    let reloaded = Timestamp::now();
    outlast(reloaded + SignedDuration::from_secs(3)).await;
    host.only_event("kept", "overdue").await;
    // On a slow machine they may have come due before the reload.
    for (job, kind) in [("removed", "overdue"), ("raised", "overdue"), ("unscheduled", "missed")] {
        let alarms = host.history(job, kind).await;
        assert!(alarms.iter().all(|record| time(&record["received_at"]) <= reloaded), "{alarms:#?}");
    }
}

#[tokio::test]
async fn a_new_or_changed_schedule_owes_nothing_for_the_past() {
    let (host, hook) = Host::with_rule("").await;
    host.settle(json!({"job": "etl", "kind": "succeeded", "time": ago("72h")})).await;
    for (settings, hours) in [("every = '2h'", 2), ("every = '1h'", 1)] {
        let (before, period) = (ago("0s"), SignedDuration::from_hours(hours));
        host.reload_with(&one_rule(&hook, &format!("[jobs.etl]\n{settings}"))).await;
        let counted_from = time(&host.job("etl").await["next_expected"]) - period;
        assert!((before..=ago("0s")).contains(&counted_from.as_millisecond()), "{counted_from}");
        assert_eq!(host.history("etl", "missed").await.len(), 0);
    }
    host.reload_with(&one_rule(&hook, "")).await;
    assert_eq!(host.job("etl").await["next_expected"], Value::Null);
}

#[tokio::test]
async fn runs_that_time_out_together_are_each_named() {
    let (host, hook) = Host::with_rule("on = 'timed_out'\n[jobs.etl]\nrunning = { timeout = '1h' }").await;
    let runs = ["a", "b"].map(|run| json!({"job": "etl", "kind": "started", "run": run, "started_at": ago("2h")}));
    host.post(EVENTS, json!(runs).to_string()).await.ok();
    let records = host.history("etl", "timed_out").await;
    assert_eq!(records.iter().flat_map(codes).collect::<Vec<_>>(), ["matched"; 2]);
    let mut named: Vec<_> = hook.posts().iter().map(|post| post.json["data"]["event"]["run"].to_string()).collect();
    named.sort();
    assert_eq!(named, ["\"a\"", "\"b\""]);
}
