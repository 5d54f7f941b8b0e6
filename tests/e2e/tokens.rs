//! Who may call the host.

use std::os::unix::fs::PermissionsExt;

use reqwest::Method;

use crate::harness::*;

const EVENT: &str = r#"{"job": "etl", "kind": "started", "env": "dev"}"#;
const TOKENS: &str = r#"
    tokens.scheduler = { secret = "send-token", scopes = ["send"], env = "prod" }
    tokens.dashboard = { secret = "read-token", scopes = ["read"] }
    tokens.root = { secret = "admin-token", scopes = ["admin"] }
"#;

#[tokio::test]
async fn every_route_but_the_probes_wants_a_known_token() {
    let host = Host::start(TOKENS).await;
    for stranger in ["", "send-toke", "SEND-TOKEN"].map(|token| host.with_token(token)) {
        for route in ["events", "lineage", "lineage/batch", "sources/any"] {
            let reply = stranger.post(&format!("/api/v1/{route}"), EVENT).await;
            assert_has(reply.problem(401), &["token"]);
            assert!(reply.headers.contains_key("www-authenticate"));
        }
        for route in ["events", "events/any", "deliveries", "deliveries/any"] {
            stranger.get(&format!("/api/v1/{route}")).await.problem(401);
        }
        assert_eq!([stranger.get("/healthz").await.status, stranger.get("/readyz").await.status], [200, 200]);
    }
    assert_eq!(host.with_token("read-token").list(EVENTS).await.len(), 0);
}

#[tokio::test]
async fn a_token_does_only_what_its_scopes_allow() {
    let host = Host::start(TOKENS).await;
    let [sender, reader, admin] = ["send-token", "read-token", "admin-token"].map(|token| host.with_token(token));
    assert_has(sender.get(EVENTS).await.problem(403), &["scheduler", "`read`"]);
    assert_has(reader.post(EVENTS, EVENT).await.problem(403), &["dashboard", "`send`"]);

    let stamped = sender.post(EVENTS, EVENT).await.id();
    assert_eq!(reader.settled(&stamped).await["event"]["env"], "prod");
    let plain = admin.post(EVENTS, EVENT).await.id();
    assert_eq!(admin.settled(&plain).await["event"]["env"], "dev");
    assert!(!host.site.path("data/admin.token").exists());
}

#[tokio::test]
async fn a_token_may_be_a_basic_password() {
    let host = Host::start(TOKENS).await;
    let post = |user, password| Reply::to(host.request(Method::POST, EVENTS).basic_auth(user, password).body(EVENT));
    assert_eq!(post("anyone", Some("send-token")).await.counts(), [1, 0]);
    post("anyone", Some("wrong")).await.problem(401);
    post("anyone", None).await.problem(401);
}

#[tokio::test]
async fn with_no_token_configured_a_private_one_is_made_and_kept() {
    let mut host = Host::start("").await;
    assert_eq!(host.site.path("data/admin.token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    host.with_token("").post(EVENTS, EVENT).await.problem(401);

    let first = host.token.clone();
    host.restart().await;
    assert_eq!(host.with_token(&first).post(EVENTS, EVENT).await.counts(), [1, 0]);
    assert_ne!(Host::start("").await.token, first);

    host.site.configure(TOKENS);
    host.restart().await;
    host.with_token(&first).post(EVENTS, EVENT).await.problem(401);
}
