//! Reading back what came in and what became of it.

use reqwest::Method;
use runbell_mocks::{Answer, Mock, Service};
use serde_json::{Value, json};

use crate::harness::*;

fn each<'a>(list: &'a [Value], key: &str) -> Vec<&'a str> {
    list.iter().map(|item| text(&item[key])).collect()
}

#[tokio::test]
async fn events_are_listed_newest_first_in_pages() {
    let host = Host::start("").await;
    let mut ids = Vec::new();
    for job in ["a", "b", "a", "b", "a", "b"] {
        ids.insert(0, host.send(json!({"job": job, "kind": "started"})).await);
    }
    let first = host.get("/api/v1/events?limit=4").await.ok();
    assert_eq!(each(items(&first["items"]), "id"), ids[..4]);
    assert_eq!(host.get("/api/v1/events?limit=6").await.ok()["next"], Value::Null);
    assert_eq!(each(&host.list("/api/v1/events?limit=2&job=a").await, "id"), [&ids[1], &ids[3], &ids[5]]);

    // A newer event must not shift the next page.
    host.send(json!({"job": "c", "kind": "started"})).await;
    let second = host.get(&format!("/api/v1/events?limit=4&cursor={}", text(&first["next"]))).await.ok();
    assert_eq!(each(items(&second["items"]), "id"), ids[4..]);
}

#[tokio::test]
async fn deliveries_are_listed_by_state_and_channel() {
    let (busy, refusing) = (Mock::start(Service::Webhook).await, Mock::start(Service::WeCom).await);
    busy.fail_always(Answer::new(503, "busy"));
    refusing.fail_always(Answer::new(400, "no"));
    let config = channel("sent", "type = 'log'")
        + &channel("pending", &busy.channel_toml())
        + &channel("failed", &refusing.channel_toml())
        + &rule("all", &["sent", "pending", "failed"], "");
    let host = Host::start(&config).await;
    for job in ["a", "b", "c"] {
        let id = host.send(failure(job, "disk full")).await;
        host.record_once(&id, "as their channels are named", |delivery| delivery["state"] == delivery["channel"]).await;
    }

    for name in ["sent", "pending", "failed"] {
        let by_state = host.list(&format!("/api/v1/deliveries?limit=2&state={name}")).await;
        assert_eq!((each(&by_state, "job"), each(&by_state, "channel")), (vec!["c", "b", "a"], vec![name; 3]));
        let by_channel = host.list(&format!("/api/v1/deliveries?limit=2&channel={name}")).await;
        assert_eq!(each(&by_channel, "id"), each(&by_state, "id"));
        let one = host.get(&format!("/api/v1/deliveries/{}", text(&by_state[0]["id"]))).await.ok();
        assert_eq!([&one["state"], &one["job"], &one["rule"]], [name, "c", "all"]);
    }
    assert_eq!(host.list("/api/v1/deliveries?limit=4").await.len(), 9);
}

#[tokio::test]
async fn every_mistake_gets_a_problem_document() {
    let host = Host::start("").await;
    for (path, status, named) in [
        ("/api/v1/event", 404, "route"),
        ("/api/v1/events/nonsense", 404, "event"),
        ("/api/v1/deliveries/nonsense", 404, "delivery"),
        ("/api/v1/events?cursor=nonsense", 400, "cursor"),
        ("/api/v1/events?limit=many", 400, "limit"),
        ("/api/v1/events?jbo=etl", 400, "jbo"),
        ("/api/v1/deliveries?state=lost", 400, "pending"),
    ] {
        assert_has(host.get(path).await.problem(status), &[named]);
    }
    assert_has(Reply::to(host.request(Method::PUT, EVENTS)).await.problem(405), &["method"]);
    assert_has(host.post("/api/v1/sources/nonsense", "{}").await.problem(404), &["source"]);
    assert_has(host.post_with(EVENTS, ("content-encoding", "br"), "{}").await.problem(415), &["gzip"]);
}

#[tokio::test]
async fn an_id_that_is_not_text_gets_a_problem_document() {
    let host = Host::start("").await;
    host.get("/api/v1/events/%FF").await.problem(400);
}
