//! What OpenLineage says of a run's datasets: failed quality assertions, and changed schemas.

use serde_json::{Value, json};

use crate::harness::*;

/// The end of the run that `hour` stands for, with the table `orders` among its `side`.
fn completed(hour: u32, side: &str, mut dataset: Value) -> String {
    (dataset["namespace"], dataset["name"]) = ("postgres://db.example.test".into(), "orders".into());
    json!({
        "eventType": "COMPLETE", "eventTime": format!("2026-01-02T{hour:02}:00:00Z"), side: [dataset],
        "run": {"runId": format!("0190a5b2-7c1e-7000-8000-{hour:012}")}, "job": {"namespace": "prod", "name": "load"},
    })
    .to_string()
}

fn wrote(hour: u32, fields: &[(&str, &str)]) -> String {
    let fields: Value = fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    completed(hour, "outputs", json!({"facets": {"schema": {"fields": fields}}}))
}

#[tokio::test]
async fn a_failed_assertion_is_dirty_data_once() {
    let (host, hook) = Host::with_rule("on = 'dirty_data'").await;
    let assertions = json!([
        {"assertion": "not_null", "column": "customer_id", "success": false},
        {"assertion": "unique", "column": "id", "success": true},
    ]);
    let event = completed(1, "inputs", json!({"inputFacets": {"dataQualityAssertions": {"assertions": assertions}}}));
    for _ in 0..2 {
        host.post(LINEAGE, event.clone()).await.ok();
    }
    host.only_event("load", "dirty_data").await;
    let [post] = hook.posts().try_into().unwrap();
    assert_has(&post.text, &["load", "not_null", "orders"]);
    assert_lacks(&post.text, &["unique"]);
    assert_eq!(only(&host.job("load").await["dirty"]["counts"])["count"], 1);
}

#[tokio::test]
async fn a_schema_is_compared_with_the_latest_seen_also_across_a_restart() {
    let (mut host, hook) = Host::with_rule("on = 'schema_changed'").await;
    let old = [("id", "int"), ("name", "varchar(20)"), ("fax", "text")];
    let new = [("id", "bigint"), ("name", "varchar(40)"), ("email", "text")];
    host.post(LINEAGE, wrote(1, &old)).await.ok();
    assert_eq!(host.history("load", "schema_changed").await.len(), 0);
    host.crash().await;
    host.post(LINEAGE, wrote(3, &new)).await.ok();
    let record = host.only_event("load", "schema_changed").await;
    let changes: Value =
        items(&record["event"]["changes"]).iter().map(|change| json!([change["field"], change["change"]])).collect();
    assert_eq!(changes, json!([["fax", "dropped"], ["id", "retyped"], ["name", "resized"], ["email", "added"]]));

    host.restart().await;
    for resent_late_or_same in [wrote(3, &new), wrote(1, &old), wrote(2, &old), wrote(4, &new)] {
        host.post(LINEAGE, resent_late_or_same).await.ok();
    }
    host.only_event("load", "schema_changed").await;
    let [post] = hook.posts().try_into().unwrap();
    assert_has(post.text, &["load", "db.example.test", "orders", "fax", "varchar(40)"]);
}
