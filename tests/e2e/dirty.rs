//! A pipeline's count of dirty rows, its limit and its reset.

use serde_json::{Value, json};

use crate::harness::*;

const LIMITED: &str = "[jobs.sync]\ndirty_limit = 10\n";

fn dirty(run: u32, reason: &str, object: &str, count: u32) -> Value {
    json!({"job": "sync", "kind": "dirty_data", "run": run, "dirty": [{"reason": reason, "object": object, "count": count}]})
}

#[tokio::test]
async fn rows_add_up_across_runs_and_restarts_and_reach_the_limit_once_until_a_reset() {
    let (mut host, hook) = Host::with_rule(LIMITED).await;
    host.send(dirty(1, "too_long", "orders", 6)).await;
    host.send(dirty(1, "primary_key_conflict", "orders", 50)).await;
    host.crash().await;
    host.send(dirty(2, "too_long", "users", 3)).await;
    assert_eq!(host.history("sync", "dirty_limit").await.len(), 0);

    host.send(dirty(3, "too_long", "orders", 1)).await;
    let reached = host.only_event("sync", "dirty_limit").await;
    assert_has(host.run(&["why", text(&reached["id"])]).await.success(), &["reached 10, and `dirty_limit` is 10"]);
    host.restart().await;
    host.send(dirty(4, "too_long", "users", 1)).await;
    host.only_event("sync", "dirty_limit").await;
    let counts = json!([
        {"reason": "primary_key_conflict", "object": "orders", "count": 50},
        {"reason": "too_long", "object": "orders", "count": 7},
        {"reason": "too_long", "object": "users", "count": 4},
    ]);
    assert_eq!(host.job("sync").await["dirty"], json!({"rows": 11, "limit": 10, "counts": counts}));
    assert_has(host.run(&["jobs", "sync"]).await.success(), &["11 (the limit is 10)", "too_long in orders: 7"]);

    let said = host.run(&["jobs", "sync", "--reset-dirty"]).await.success();
    assert_eq!(said, "sync: the count of dirty rows was 11, and is now 0\n");
    host.crash().await;
    assert_eq!(host.job("sync").await["dirty"], json!({"rows": 0, "limit": 10, "counts": []}));
    host.send(dirty(5, "too_long", "orders", 10)).await;
    assert_eq!(host.history("sync", "dirty_limit").await.len(), 2);
    assert_eq!(titles(&hook), ["sync reached its dirty data limit"; 2]);
}

#[tokio::test]
async fn a_reset_needs_an_operator_and_can_keep_to_one_environment() {
    let host = Host::start(&(token_for_each_scope() + LIMITED)).await;
    let [sender, reader, operator] = ["send", "read", "operate"].map(|scope| host.with_token(scope));
    for (env, count) in [("dev", 2), ("prod", 3)] {
        let mut event = dirty(1, "too_long", "orders", count);
        event["env"] = env.into();
        sender.send(event).await;
    }
    let (job, reset) = (format!("{JOBS}/sync"), format!("{JOBS}/sync/dirty"));
    for (token, status) in [("", 401), ("send", 403), ("read", 403)] {
        host.with_token(token).delete(&reset).await.problem(status);
    }
    for route in [JOBS, &job] {
        sender.get(route).await.problem(403);
    }
    assert_has(operator.delete(&format!("{JOBS}/syn/dirty")).await.problem(404), &["no job of that name"]);
    assert_has(operator.delete(&format!("{reset}?env=prd")).await.problem(404), &["that environment"]);

    assert_eq!(operator.delete(&format!("{reset}?env=dev")).await.ok(), json!({"job": "sync", "rows": 2}));
    let rows: Vec<_> = reader.list(&job).await.iter().map(|job| json!([job["env"], job["dirty"]["rows"]])).collect();
    assert_eq!(rows, [json!(["dev", 0]), json!(["prod", 3])]);
    let said = host.run(&["jobs", "sync", "--reset-dirty", "--env", "prod"]).await.success();
    assert_eq!(said, "sync in prod: the count of dirty rows was 3, and is now 0\n");
}
