//! Saying that someone is on a failing job, through the API and `runbell ack`.

use serde_json::json;

use crate::harness::*;

fn escalating(after: &str) -> String {
    format!("escalate = [{{ after = '{after}' }}]\n")
}

#[tokio::test]
async fn an_acknowledgement_ends_the_escalation_in_its_environment_for_good() {
    let (mut host, hook) = Host::with_rule(&escalating("1h")).await;
    let fail = |env| json!({"job": "etl", "kind": "failed", "env": env});
    let (prod, dev) = (host.settle(fail("prod")).await, host.settle(fail("dev")).await);
    let answer = host.post("/api/v1/jobs/etl/ack", r#"{"env": "prod", "author": "bo"}"#).await.ok();
    assert_eq!(answer, json!({"job": "etl", "acknowledged": 1, "author": "bo"}));

    // The step is now overdue for both, so prod's would fire with dev's.
    host.site.configure(&one_rule(&hook, &escalating("1ms")));
    host.restart().await;
    assert_eq!(codes(&host.decided(text(&dev["id"]), "escalated").await), ["matched", "escalated"]);
    let prod = host.settled(text(&prod["id"])).await;
    assert_eq!(codes(&prod), ["matched", "acknowledged"]);
    assert_has(last_reason(&prod), &["bo acknowledged"]);
    assert_eq!(titles(&hook), ["etl failed in prod", "etl failed in dev", "etl failed in dev"]);
}

#[tokio::test]
async fn the_command_acknowledges_only_a_job_that_is_failing() {
    let (host, _hook) = Host::with_rule(&escalating("1h")).await;
    let job = "订单/load 1";
    assert_has(host.run(&["ack", job]).await.failure(), &[job, "nothing to acknowledge"]);
    let id = host.send(json!({"job": job, "kind": "failed", "env": "prod"})).await;
    assert_has(host.run(&["ack", job, "--env", "dev"]).await.failure(), &["is failing in \"dev\""]);

    assert_has(host.run(&["ack", job]).await.success(), &[job, "is acknowledged"]);
    assert_has(last_reason(&host.settled(&id).await), &["kim acknowledged"]);
    let again = json_lines(&host.run(&["ack", job, "--json"]).await.success());
    assert_eq!(again, json!([{"job": job, "acknowledged": 1, "author": "kim"}]));

    host.settle(json!({"job": job, "kind": "succeeded", "env": "prod"})).await;
    assert_has(host.run(&["ack", job]).await.failure(), &["nothing to acknowledge"]);
}

#[tokio::test]
async fn acknowledging_takes_the_operate_scope_and_no_body() {
    const ACK: &str = "/api/v1/jobs/etl/ack";
    let host = Host::start(&token_for_each_scope()).await;
    host.with_token("admin").settle(failure("etl", "disk full")).await;
    for (token, status) in [("", 401), ("send", 403), ("read", 403)] {
        host.with_token(token).post(ACK, "").await.problem(status);
    }
    let operator = host.with_token("operate");
    assert_has(operator.post(ACK, r#"{"environment": "prod"}"#).await.problem(400), &["`env`"]);
    assert_eq!(operator.post(ACK, "").await.ok()["author"], "operate");
}
