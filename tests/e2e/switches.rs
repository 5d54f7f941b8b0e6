//! Switching things off and on, in the file and at run time.

use runbell_mocks::{Mock, Service};
use serde_json::{Value, json};

use crate::harness::*;

/// Each switch that stops a message: its route, how the file turns it off after a rule's settings, and its words.
const SWITCHES_OFF: [(&str, &str, &str); 4] = [
    ("notifications", "[notifications]\nenabled = false", "notifications"),
    ("environment/prod", "[environments.prod]\nenabled = false", "the environment \"prod\""),
    ("job/etl.orders", "[jobs.'etl.*']\nenabled = false", "the job \"etl.orders\""),
    ("rule/mine", "enabled = false", "the rule \"mine\""),
];
const UNTHROTTLED: &str = "throttle = []\n";

async fn fail(api: &Api) -> Value {
    api.settle(json!({"job": "etl.orders", "kind": "failed", "env": "prod"})).await
}

#[tokio::test]
async fn each_switch_stops_messages_until_it_is_reset_whatever_befalls_the_host() {
    let (mut host, hook) = Host::with_rule(UNTHROTTLED).await;
    for (switch, _, words) in SWITCHES_OFF {
        let set = host.switch(switch, false).await;
        assert_eq!(json!([set["enabled"], set["in_file"], set["author"]]), json!([false, true, "admin"]));
        host.crash().await;
        host.reload_with(&one_rule(&hook, UNTHROTTLED)).await;
        assert_eq!(last_reason(&fail(&host).await), format!("admin has switched off {words}"));
        assert!(host.list(SWITCHES).await.contains(&set));

        assert_eq!(host.delete(&format!("{SWITCHES}/{switch}")).await.ok()["author"], Value::Null);
        host.crash().await;
        assert_eq!(codes(&fail(&host).await), ["matched"]);
    }
    assert_eq!(hook.posts().len(), SWITCHES_OFF.len());
}

#[tokio::test]
async fn each_switch_overrides_a_file_that_says_off() {
    let (host, hook) = Host::with_rule("").await;
    for (switch, in_file, words) in SWITCHES_OFF {
        let as_in_file = format!("the configuration has {words} switched off");
        host.reload_with(&one_rule(&hook, &[UNTHROTTLED, in_file].concat())).await;
        assert_eq!(last_reason(&fail(&host).await), as_in_file);
        assert_eq!(host.list(SWITCHES).await.iter().filter(|switch| switch["enabled"] == false).count(), 1);

        assert_eq!(host.switch(switch, true).await["in_file"], false);
        assert_eq!(codes(&fail(&host).await), ["matched"]);
        host.delete(&format!("{SWITCHES}/{switch}")).await.ok();
        assert_eq!(last_reason(&fail(&host).await), as_in_file);
    }
    assert_eq!(hook.posts().len(), SWITCHES_OFF.len());
}

#[tokio::test]
async fn a_switch_leaves_other_jobs_environments_and_rules_alone() {
    let (host, _hook) = Host::with_rule(&(channel("log", "type = 'log'") + &rule("other", &["log"], ""))).await;
    for switch in ["job/etl", "environment/dev", "rule/other"] {
        host.switch(switch, false).await;
    }
    assert_eq!(codes(&fail(&host).await), ["matched", "switched_off"]);
    let rules = host.list("/api/v1/rules").await;
    assert_eq!(rules.iter().map(|rule| &rule["enabled"]).collect::<Vec<_>>(), [true, false]);
}

#[tokio::test]
async fn with_delivery_off_messages_wait_use_no_attempt_and_all_go_in_order() {
    const HELD: &str = "[notifications]\ndelivery = false\n";
    for by_file in [true, false] {
        let hook = Mock::start(Service::Webhook).await;
        let config = one_channel(&(hook.channel_toml() + "retry = []"));
        let mut host = Host::start(&(config.clone() + if by_file { HELD } else { "" })).await;
        if !by_file {
            host.switch("delivery", false).await;
        }
        let mut ids = vec![host.send(failure("etl", "first")).await];
        host.crash().await;
        ids.push(host.send(failure("etl", "second")).await);
        host.post(RELOAD, "").await.ok();
        ids.push(host.send(json!({"job": "etl", "kind": "succeeded"})).await);
        // A graceful stop waits for whatever is under way.
        host.restart().await;
        let waiting = host.list("/api/v1/deliveries?state=pending").await;
        assert_eq!(waiting.iter().map(|delivery| outcomes(delivery).len()).collect::<Vec<_>>(), [0; 3]);
        assert_eq!(hook.requests().len(), 0);

        if by_file {
            host.reload_with(&config).await;
        } else {
            host.switch("delivery", true).await;
        }
        for id in &ids {
            assert_eq!(outcomes(only(&host.settled(id).await["deliveries"])), ["sent"]);
        }
        let told: Value = hook.posts().iter().map(|post| post.json["data"]["event"]["message"].clone()).collect();
        assert_eq!(told, json!(["first", "second", null]));
    }
}

#[tokio::test]
async fn the_command_sets_lists_and_resets() {
    let (host, hook) = Host::with_rule("[environments.dev]\nenabled = false").await;
    let job = "订单/load 1";
    assert_has(host.run(&["switch", "off", "job", job]).await.success(), &["job 订单/load 1: off, set by kim at 2"]);
    assert_has(last_reason(&host.settle(failure(job, "disk full")).await), &["kim has switched off"]);
    assert_has(
        host.run(&["switch"]).await.success(),
        &["notifications: on", "delivery: on", "environment dev: off, as in the configuration", "load 1: off"],
    );
    assert_has(host.run(&["switch", "on", "environment", "dev", "--author", "bo"]).await.success(), &["on, set by bo"]);
    assert_has(host.run(&["switch", "reset", "job", job]).await.success(), &["on, as in the configuration"]);
    host.settle(json!({"job": job, "kind": "failed", "env": "dev"})).await;
    assert_eq!(hook.posts().len(), 1);

    let listed = json_lines(&host.run(&["switch", "--json"]).await.success());
    assert_eq!(only(&listed)["items"], json!(host.list(SWITCHES).await));
    assert_has(host.run(&["switch", "off", "rule", "minee"]).await.failure(), &["\"minee\"", "did you mean `mine`?"]);
}

#[tokio::test]
async fn a_mistaken_or_unauthorized_request_changes_nothing() {
    let (host, _hook) = Host::with_rule(&token_for_each_scope()).await;
    let (operator, off) = (host.with_token("operate"), r#"{"enabled": false}"#);
    for (switch, body, status, words) in [
        ("channel/out", off, 404, "environment, job or rule"),
        ("job", off, 404, "name"),
        ("delivery/out", off, 404, "name"),
        ("job/etl.*", off, 400, "silence"),
        ("delivery", "", 400, "`enabled`"),
        ("delivery", r#"{"enabled": "no"}"#, 400, "enabled"),
        ("delivery", r#"{"enable": false}"#, 400, "`enable`"),
        ("delivery", r#"{"enabled": false} {"enabled": true}"#, 400, "trailing"),
    ] {
        assert_has(operator.put(&format!("{SWITCHES}/{switch}"), body).await.problem(status), &[words]);
    }
    let delivery = format!("{SWITCHES}/delivery");
    for (token, status) in [("", 401), ("send", 403), ("read", 403)] {
        host.with_token(token).put(&delivery, off).await.problem(status);
        host.with_token(token).delete(&delivery).await.problem(status);
    }
    host.with_token("send").get(SWITCHES).await.problem(403);
    let switches = host.with_token("read").list(SWITCHES).await;
    assert_eq!(switches.iter().map(|switch| &switch["author"]).collect::<Vec<_>>(), [&Value::Null; 2]);
}
