//! Rules that are made through the API.

use runbell_mocks::{Mock, Service};
use runbell_store::Shelf;
use serde_json::{Value, json};

use crate::harness::*;

const RULES: &str = "/api/v1/rules";

async fn start(rest: &str) -> (Host, Mock, String) {
    let hook = Mock::start(Service::Webhook).await;
    let config = channel("out", &hook.channel_toml()) + &token_for_each_scope() + rest;
    (Host::start_in(Site::new(&config).with_env("PRIVATE", "hunter2")).await, hook, config)
}

async fn put(api: &Api, name: &str, rule: Value) -> Reply {
    api.put(&format!("{RULES}/{name}"), rule.to_string()).await
}

#[tokio::test]
async fn a_rule_is_in_force_at_once_and_outlasts_crashes_and_reloads_until_it_is_deleted() {
    let (mut host, hook, config) = start("").await;
    let rule = |title| json!({"jobs": "etl.*", "channels": "out", "when": "message != 'routine'", "title": title, "envs": null});
    let saved = put(&host.with_token("operate"), "etl", rule("first ${PRIVATE} ${file:runbell.toml}")).await.ok();
    assert_eq!(saved["stored"]["author"], "operate");
    assert_eq!(codes(&host.with_token("admin").settle(failure("etl.a", "routine")).await), ["condition"]);
    host.with_token("admin").settle(failure("etl.a", "disk full")).await;

    put(&host.with_token("operate"), "etl", rule("second")).await.ok();
    host.crash().await;
    let admin = host.with_token("admin");
    admin.settle(failure("etl.b", "disk full")).await;
    host.site.configure(&(config + &crate::harness::rule("file", &["out"], "jobs = 'web'")));
    admin.post(RELOAD, "").await.ok();
    admin.settle(failure("etl.c", "disk full")).await;
    assert_eq!(titles(&hook), ["first ${PRIVATE} ${file:runbell.toml}", "second", "second"]);

    let listed = admin.list(RULES).await;
    assert_eq!(
        listed.iter().map(|rule| (text(&rule["name"]), rule["stored"].is_null())).collect::<Vec<_>>(),
        [("file", true), ("etl", false)]
    );
    admin.switch("rule/etl", false).await;
    admin.delete(&format!("{RULES}/etl")).await.ok();
    assert_eq!(codes(&admin.settle(failure("etl.d", "disk full")).await), [""; 0]);
    admin.get(&format!("{RULES}/etl")).await.problem(404);
    assert_eq!(put(&admin, "etl", rule("third")).await.ok()["enabled"], true);
}

#[tokio::test]
async fn among_many_rules_a_change_leaves_the_others_in_force() {
    let (mut host, ..) = start("").await;
    // They are kept by the hash of their names, and these fill several pages at its ends and on both sides of its middle.
    let is_crowded = |name: &String| [0, 31, 32, 63].contains(&(Shelf::Rules.folder(name).number >> 58));
    let mut names: Vec<_> = (0..).map(|number| format!("rule-{number}")).filter(is_crowded).take(160).collect();
    for name in &names {
        put(&host.with_token("admin"), name, json!({"channels": "out", "on": "held"})).await.ok();
    }
    for name in names.split_off(150) {
        host.with_token("admin").delete(&format!("{RULES}/{name}")).await.ok();
    }
    names.sort();
    for _ in 0..2 {
        let record = host.with_token("admin").settle(failure("etl", "disk full")).await;
        assert_eq!(items(&record["decisions"]).iter().map(|made| text(&made["rule"])).collect::<Vec<_>>(), names);
        host.crash().await;
    }
}

#[tokio::test]
async fn a_bad_rule_is_refused_as_check_would_and_the_files_are_read_only() {
    let (host, ..) = start(&rule("file", &["out"], "")).await;
    let api = host.with_token("admin");
    let refused = put(&api, "mine", json!({"channels": ["outt"], "throtle": "1m", "when": "labels.team =="})).await;
    assert_has(refused.problem(400), &["did you mean `out`?", "did you mean `throttle`?", "`when`"]);
    assert_eq!(items(&serde_json::from_str::<Value>(&refused.body).unwrap()["problems"]).len(), 3);
    assert_has(
        put(&api, "mine", json!({"name": "other", "channels": "out"})).await.problem(400),
        &["to rename a rule"],
    );
    assert_has(put(&api, "file", json!({"channels": "out"})).await.problem(409), &["is in the configuration"]);
    api.delete(&format!("{RULES}/file")).await.problem(409);
    assert_eq!(api.list(RULES).await.len(), 1);
}

#[tokio::test]
async fn only_admin_touches_a_rule_that_runs_a_command() {
    let (host, ..) = start(&channel("restart", "type = 'command'\nargv = ['true']")).await;
    let (operator, admin) = (host.with_token("operate"), host.with_token("admin"));
    let hidden = json!({"channels": "out", "on": "failed", "escalate": {"after": "1m", "channels": "restart"}});
    assert_has(put(&operator, "mine", hidden.clone()).await.problem(403), &["`admin`"]);
    put(&admin, "mine", hidden).await.ok();
    put(&operator, "mine", json!({"channels": "out"})).await.problem(403);
    operator.delete(&format!("{RULES}/mine")).await.problem(403);
}

#[tokio::test]
async fn a_configuration_cannot_drop_what_a_stored_rule_needs_unnoticed() {
    let admin = "[admin]\nchannels = 'out'\nalerts = 'rule_unusable'\n";
    let spare = channel("spare", "type = 'log'");
    let (mut host, hook, config) = start(&(spare.clone() + admin)).await;
    put(&host.with_token("admin"), "mine", json!({"channels": "spare"})).await.ok();
    host.site.configure(&config.replace(&spare, ""));
    assert_has(
        host.with_token("admin").post(RELOAD, "").await.problem(400),
        &["the stored rules: rule \"mine\"", "not a channel"],
    );

    host.restart().await;
    assert_has(&hook.wait_for(1).await[0].text, &["The stored rule mine does not fit"]);
    let listed = host.with_token("admin").list(RULES).await;
    assert_has(listed[0]["stored"]["problems"].to_string(), &["not a channel"]);
}

#[tokio::test]
async fn a_rule_is_previewed_on_a_past_event_and_sent_as_a_test() {
    let (host, hook, _) = start("").await;
    let api = host.with_token("admin");
    let request =
        json!({"rule": {"jobs": "etl", "channels": "out", "title": "Look at {{ job }}", "streak": 2}}).to_string();
    api.post("/api/v1/previews", request.clone()).await.problem(409);
    let id = api.send(failure("etl", "disk full")).await;
    api.send(failure("web", "other")).await;

    let preview = api.post("/api/v1/previews", request.clone()).await.ok();
    assert_eq!((&preview["event"], &preview["decision"]["code"]), (&json!(id), &json!("streak")));
    assert_eq!(only(&preview["channels"])["message"]["title"], "Look at etl");
    assert_has(preview["channels"][0]["requests"].to_string(), &["POST", "disk full"]);
    assert_lacks(preview.to_string(), &[runbell_mocks::URL_TOKEN]);
    assert_eq!(hook.requests().len(), 0);

    assert_eq!(only(&api.post("/api/v1/previews/test", request).await.ok()["items"])["ok"], true);
    assert_eq!(titles(&hook), ["[Test] Look at etl"]);
}
