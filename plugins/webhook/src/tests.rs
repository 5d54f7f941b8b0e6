use runbell_sdk::formatter::testing::*;
use runbell_sdk::testing::attempt;
use runbell_sdk::{NodeError, Settings, lookup};
use serde_json::json;

use super::*;

const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

fn with_secret(secret: &str) -> Result<Webhook> {
    Webhook::from_json(&json!({ "url": "https://a.test/hook", "secret": secret }).to_string())
}

fn unsigned() -> Webhook {
    Webhook::from_json(r#"{"url": "https://a.test/hook"}"#).unwrap()
}

#[test]
fn the_body_has_the_message_and_the_event() {
    let (request, body) = post(&unsigned(), &failure(), &attempt());
    let data = json!({
        "delivery": "msg_0001",
        "rule": "rule",
        "title": "sales.load_warehouse failed in prod",
        "body": format!("Job: {JOB}\nEnvironment: prod\n\nwarehouse refused the connection\n\nOpen run: {URL}"),
        "event": failure().event,
    });
    assert_eq!(body, json!({ "type": "job.failed", "timestamp": "2023-11-14T22:13:20Z", "data": data }));
    assert_eq!(lookup(&request.headers, "webhook-signature"), None);
}

#[test]
fn a_key_is_base64_with_or_without_its_prefix() {
    for secret in [&format!("whsec_{KEY}"), KEY, KEY.trim_end_matches('=')] {
        let key = with_secret(secret).unwrap().secret.unwrap();
        let signature = key.sign("msg_0001", "1700000000", br#"{"type":"job.failed","data":{"job":"etl"}}"#);
        assert_eq!(signature, "o4SCQOmi8ec03mmX6R/WxNHmipQBaz2fZ5AqxCfr1rs=");
    }
}

#[test]
fn each_attempt_is_signed_over_the_bytes_sent() {
    let webhook = with_secret(KEY).unwrap();
    let (request, _) = post(&webhook, &failure(), &Attempt { now_ms: 1_700_000_030_999, ..attempt() });
    let signature = webhook.secret.unwrap().sign("msg_0001", "1700000030", &request.body);
    let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| lookup(&request.headers, name));
    assert_eq!(headers.map(Option::unwrap), ["msg_0001", "1700000030", &format!("v1,{signature}")]);
    assert_eq!(request.secrets, [signature]);
}

#[test]
fn a_key_is_neither_quoted_nor_recorded() {
    for secret in ["whsec_hunter2!", "hunter2-plain", "whsec_"] {
        let error = with_secret(secret).err().unwrap().to_string();
        assert!(error.contains("openssl rand") && !error.contains("hunter2"), "{error}");
    }
    assert_eq!(schemars::schema_for!(Webhook).to_value()["properties"]["secret"]["writeOnly"], true);
}

#[test]
fn a_long_error_is_whole_in_the_event_and_cut_in_the_text() {
    for mut notice in oversized() {
        notice.event.message = Some("e".repeat(64 * 1024));
        let data = post(&unsigned(), &notice, &attempt()).1["data"].take();
        assert_eq!(data["event"]["message"].as_str(), notice.event.message.as_deref());
        let text = data["body"].as_str().unwrap();
        assert!(text.len() <= 16 * 1024);
        assert_cut_well(&format!("{} {text}", data["title"]));
    }
}

#[test]
fn a_huge_event_loses_its_data_and_then_its_lists() {
    let mut notice = failure();
    notice.event.data = Some(json!("d".repeat(300_000)).to_string());
    for (nodes, kept) in [(1, true), (10_000, false)] {
        notice.event.errors = vec![NodeError { node: None, message: "\0".repeat(10) }; nodes];
        notice.event.run = Some("\0".repeat(10 * nodes));
        let (request, body) = post(&unsigned(), &notice, &attempt());
        let event = &body["data"]["event"];
        assert!(request.body.len() <= 256 * 1024 && body["data"]["event_truncated"] == true);
        assert_eq!((event["job"].as_str(), event.get("data"), event["errors"].is_array()), (Some(JOB), None, kept));
    }
}

#[test]
fn replies_follow_the_specification() {
    assert_fates(&unsigned(), &[(200, "<html>", Fate::Sent), (204, "", Fate::Sent)]);
    assert_fates(&unsigned(), &[(410, "", Fate::Misconfigured), (429, "", Fate::Wait)]);
    assert_fates(&unsigned(), &[301, 400, 401, 404, 500, 502].map(|status| (status, "", Fate::Retry)));
}
