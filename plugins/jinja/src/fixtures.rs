//! Events for tests.

use runbell_sdk::{Event, NodeError, Time, testing};

/// An event with nothing but a job, a kind and a time.
pub fn bare() -> Event {
    testing::event("etl.orders", "failed")
}

/// A last attempt that ran over midnight in Shanghai.
pub fn failure() -> Event {
    let ended = Time { unix_ms: 1_699_977_725_000, utc_offset: 8 * 3600 };
    Event {
        run: Some("42".into()),
        time: ended,
        started_at: Some(Time { unix_ms: ended.unix_ms - 330_000, ..ended }),
        env: Some("prod".into()),
        workflow: Some("nightly".into()),
        group: Some("finance".into()),
        attempt: Some(3),
        max_attempts: Some(3),
        message: Some("Connection refused".into()),
        errors: vec![node_error("reader", "timeout"), node_error("writer", "disk full")],
        url: Some("https://scheduler.example.test/runs/42".into()),
        labels: vec![("team".into(), "data".into()), ("n".into(), "10".into())],
        data: Some(r#"{"rows": 250, "a": {"b": {"c": "deep"}}, "gone": null, "list": [1, null]}"#.into()),
        ..bare()
    }
}

pub fn node_error(node: &str, message: &str) -> NodeError {
    NodeError { node: Some(node.into()), message: message.into() }
}
