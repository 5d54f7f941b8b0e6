//! What `POST /api/v1/events` takes, and what it refuses.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::*;

const LIMIT_BYTES: usize = 8 << 20;
const LIMIT_EVENTS: usize = 10_000;
const EVENT: &str = r#"{"job": "etl", "kind": "started"}"#;

/// One valid event, padded to this size.
fn body_of(bytes: usize) -> String {
    EVENT.to_owned() + &" ".repeat(bytes - EVENT.len())
}

/// Posts with framing of the test's own, and gives the status line.
async fn post_raw(api: &Api, framing: &str, body: &str) -> String {
    let head = format!("POST {EVENTS} HTTP/1.1\r\nHost: bell\r\nAuthorization: Bearer {}\r\n{framing}", api.token);
    let mut stream = TcpStream::connect(&api.address).await.unwrap();
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    let mut status = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut status).await.unwrap();
    String::from_utf8_lossy(&status).into_owned()
}

#[tokio::test]
async fn a_duplicate_gets_its_originals_id_even_after_a_restart() {
    let mut host = Host::start(&one_channel("type = 'log'")).await;
    let event = |attempt| json!({"id": "k1", "job": "etl", "kind": "failed", "attempt": attempt, "message": attempt});
    let first = host.post(EVENTS, json!([event(1), event(1)]).to_string()).await;
    let original = first.ok()["ids"][0].clone();
    assert_eq!((first.counts(), &first.ok()["ids"][1]), ([1, 1], &original));

    host.restart().await;
    let second = host.post(EVENTS, json!([event(2), event(1)]).to_string()).await;
    assert_eq!((second.counts(), &second.ok()["ids"][1]), ([1, 1], &original));
    host.settled(text(&second.ok()["ids"][0])).await;
    assert_eq!([host.list(EVENTS).await.len(), host.list("/api/v1/deliveries").await.len()], [2, 2]);
}

#[tokio::test]
async fn an_idempotency_key_stands_in_for_missing_ids() {
    let host = Host::start("").await;
    let twins = format!("[{EVENT}, {EVENT}]");
    for (key, counts) in [("a", [2, 0]), ("a", [0, 2]), ("b", [2, 0])] {
        assert_eq!(host.post_with(EVENTS, ("idempotency-key", key), twins.clone()).await.counts(), counts, "{key}");
    }
    for _ in 0..2 {
        assert_eq!(host.post(EVENTS, EVENT).await.counts(), [1, 0]);
    }
}

#[tokio::test]
async fn one_bad_item_refuses_the_batch_by_item_and_field() {
    let host = Host::start("").await;
    for (bad, named) in [
        (r#"{"kind": "failed"}"#, &["`job`"][..]),
        (r#"{"job": "etl", "kind": null}"#, &["`kind`"]),
        (r#"{"job": "etl", "kind": "exploded"}"#, &["`kind`", "exploded", "start_failed"]),
        (r#"{"job": ["etl"], "kind": "failed"}"#, &["`job`"]),
        (r#"{"job": "etl", "kind": "failed", "attempt": "third"}"#, &["`attempt`"]),
        (r#"{"job": "etl", "kind": "failed", "time": "yesterday"}"#, &["`time`"]),
        (r#"{"job": "etl", "kind": "failed", "labels": {"team": {}}}"#, &["`labels.team`"]),
        (r#"{"job": "etl", "kind": }"#, &["not valid"]),
        ("42", &["not valid"]),
    ] {
        for body in [format!("[{EVENT}, {bad}]"), format!("{EVENT}\n{bad}\n")] {
            assert_has(host.post(EVENTS, body).await.problem(400), &[&["item 1"], named].concat());
        }
    }
    assert_has(host.post(EVENTS, "").await.problem(400), &["empty"]);
    assert_has(host.post(EVENTS, gzip(EVENT)[..20].to_vec()).await.problem(400), &["gzip"]);
    assert_has(host.post(EVENTS, "[".repeat(100_000)).await.problem(400), &["item 0"]);
    assert_eq!(host.list(EVENTS).await.len(), 0);
}

#[tokio::test]
async fn a_body_may_have_8_mib_however_it_comes() {
    let host = Host::start("").await;
    let too_long = body_of(LIMIT_BYTES + 1);
    for route in [EVENTS, "/api/v1/lineage"] {
        assert_has(host.post(route, too_long.clone()).await.problem(413), &["8 MiB"]);
        host.post_with(route, ("content-encoding", "gzip"), gzip(&too_long)).await.problem(413);
    }
    // Neither of these bodies ever ends, so the answer cannot have waited for that.
    assert_eq!(post_raw(&host, "Content-Length: 9000000", EVENT).await, "HTTP/1.1 413");
    let chunk = format!("{:x}\r\n{too_long}\r\n", too_long.len());
    assert_eq!(post_raw(&host, "Transfer-Encoding: chunked", &chunk).await, "HTTP/1.1 413");
    assert_eq!(host.list(EVENTS).await.len(), 0);

    assert_eq!(host.post(EVENTS, body_of(LIMIT_BYTES)).await.counts(), [1, 0]);
    let chunks = format!("{:x}\r\n{EVENT}\r\n0\r\n\r\n", EVENT.len());
    assert_eq!(post_raw(&host, "Transfer-Encoding: chunked", &chunks).await, "HTTP/1.1 200");
}

#[tokio::test]
async fn a_request_may_have_10_000_events() {
    let host = Host::start("").await;
    let lines = |count| format!("{EVENT}\n").repeat(count);
    assert_has(host.post(EVENTS, lines(LIMIT_EVENTS + 1)).await.problem(413), &["events"]);
    assert_eq!(host.list(EVENTS).await.len(), 0);
    assert_eq!(host.post(EVENTS, lines(LIMIT_EVENTS)).await.counts(), [LIMIT_EVENTS as u64, 0]);
}

#[tokio::test]
async fn careless_senders_are_understood() {
    let host = Host::start("").await;
    let event = "{\r\n\"job\": \"订单\",\r\n\"kind\": \"FAILURE\", \"run\": 4711, \"attempt\": \"2\"\r\n}\r\n";
    let bodies = [event.into(), format!("\u{feff}{event}").into_bytes(), utf16(event), gzip(event)];
    for body in bodies {
        for media_type in [None, Some("text/plain"), Some("application/x-www-form-urlencoded")] {
            let request = host.request(Method::POST, EVENTS).body(body.clone());
            let request = media_type.into_iter().fold(request, |request, value| request.header("content-type", value));
            let stored = &host.settled(&Reply::to(request).await.id()).await["event"];
            let read = json!([stored["job"], stored["kind"], stored["run"], stored["attempt"]]);
            assert_eq!(read, json!(["订单", "failed", "4711", 2]));
        }
    }

    let with_id = |id: Value| json!({"id": id, "job": "etl", "kind": "started"});
    assert_eq!(host.send(with_id(json!(7))).await, host.send(with_id(json!("7"))).await);
}

#[tokio::test]
async fn a_huge_error_text_is_cut_and_still_told() {
    let host = Host::start(&one_channel("type = 'log'")).await;
    let record = host.settle(failure("etl", &format!("first words {} last words", "错".repeat(2 << 20)))).await;
    let kept = text(&record["event"]["message"]);
    assert!(kept.len() <= 64 << 10, "{} bytes were kept", kept.len());
    assert_has(kept, &["first words", "cut", "last words"]);
    assert_has(host.process.stdout(), &["first words", "last words"]);
}

#[tokio::test]
async fn a_time_without_an_offset_is_in_the_jobs_zone_or_else_the_servers() {
    let zones = "[jobs.'us.*']\ntimezone = 'America/New_York'\n[server]\ntimezone = 'Asia/Shanghai'";
    let host = Host::start(&(one_channel("type = 'log'") + zones)).await;
    for (job, time, shown) in [
        ("cn.local", json!("2026-07-01 20:00:00"), "20:00:00 +08:00"),
        ("us.local", json!("2026-07-01T08:00:00"), "08:00:00 -04:00"),
        ("us.offset", json!("2026-07-01T14:00:00+02:00"), "08:00:00 -04:00"),
        ("cn.seconds", json!(1_782_907_200), "20:00:00 +08:00"),
        ("cn.milliseconds", json!("1782907200000"), "20:00:00 +08:00"),
    ] {
        let record = host.settle(json!({"job": job, "kind": "failed", "time": time})).await;
        assert_eq!(record["event"]["time"], "2026-07-01T12:00:00Z", "{job}");
        let log = host.process.stdout();
        assert_has(&log[log.find(job).unwrap()..], &[&format!("Ended: 2026-07-01 {shown}")]);
    }
}

#[tokio::test]
async fn a_stray_byte_costs_the_error_text_one_character_and_is_refused_in_a_name() {
    let host = Host::start("").await;
    let id = host
        .post(EVENTS, b"{\"job\": \"etl\", \"kind\": \"failed\", \"message\": \"caf\xe9 ferm\xe9\"}".to_vec())
        .await
        .id();
    assert_eq!(host.settled(&id).await["event"]["message"], "caf\u{fffd} ferm\u{fffd}");
    let garbled = host.post(EVENTS, b"{\"job\": \"caf\xe9\", \"kind\": \"failed\"}".to_vec()).await;
    assert_has(garbled.problem(400), &["`job`", "UTF-8"]);
}
