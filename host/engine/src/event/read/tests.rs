use serde_json::{Value, json};

use super::*;
use crate::{Event, JobBook, Moment};

fn events(body: &str) -> Result<Vec<Event>, String> {
    let drafts = read_events(body, MAX_EVENTS).map_err(|error| error.to_string())?;
    let settle = |draft: Draft| draft.settle(&JobBook::default(), Moment(0)).map_err(|error| error.to_string());
    drafts.into_iter().map(settle).collect()
}

fn event(fields: Value) -> Event {
    let mut body = json!({"job": "etl", "kind": "failed"});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    events(&body.to_string()).unwrap().remove(0)
}

#[test]
fn one_event_an_array_and_lines_read_alike() {
    let (a, b) = (r#"{"job":"a","kind":"failed"}"#, r#"{"job":"b","kind":"started"}"#);
    let both = [events(a).unwrap(), events(b).unwrap()].concat();
    for body in [format!("[{a},{b}]"), format!("{a}\n{b}"), format!("\r\n{a}\r\n\r\n{b}\r\n"), format!("[{a}]\n{b}")] {
        assert_eq!(events(&body).unwrap(), both, "{body}");
    }
    assert_eq!(events("[]").unwrap(), []);
    for broken in ["{\"job\":", "tru", "\"text}", "]", ","] {
        assert!(events(&format!("{a}\n{b}\n{broken}")).unwrap_err().starts_with("item 2 is not valid"), "{broken}");
    }
}

#[test]
fn loosely_typed_values_equal_clean_ones() {
    let clean = event(json!({
        "id": "7", "run": "42", "attempt": 2, "max_attempts": 3, "manual": true, "time": "2023-11-14T22:13:20Z",
        "labels": {"n": "1", "on": "true"}, "errors": [{"node": "5", "message": "x"}],
        "dirty": [{"reason": "r", "count": 9}],
    }));
    let loose = event(json!({
        "job": " etl ", "kind": "FAILURE", "id": 7, "run": 42.0, "attempt": "2", "max_attempts": 3.0, "manual": "True",
        "time": 1_700_000_000, "labels": {"n": 1, "on": true, "gone": null}, "errors": {"node": 5, "message": "x"},
        "dirty": [{"reason": "r", "count": "9"}, null], "env": "", "owner": null, "will_retry": "",
    }));
    assert_eq!(loose, clean);
}

#[test]
fn what_is_shown_reads_back_as_the_same_event() {
    let whole = event(json!({
        "id": "1", "run": "2", "time": 1_700_000_000_123_u64, "started_at": 1_600_000_000, "env": "e", "workflow": "w",
        "group": "g", "workflow_run": "wr", "instance": "i", "attempt": 1, "max_attempts": 2, "manual": true,
        "scheduled": false, "message": "m\n", "errors": ["bare"], "dirty": [{"reason": "r", "object": "o"}],
        "changes": [{"field": "f", "change": "Resized", "from": 10, "to": 20}], "owner": "o", "creator": "c",
        "url": "u", "labels": {"a": "b"}, "data": [1],
    }));
    let shown = serde_json::to_string(&whole.as_json()).unwrap();
    assert_eq!(events(&shown).unwrap(), [whole]);
}

#[test]
fn long_numbers_and_broken_surrogates_survive() {
    let read =
        events(r#"{"job":"a","kind":"failed","run":123456789012345678901234,"message":"x\ud83d","n":1.10}"#).unwrap();
    assert_eq!(read[0].run.as_deref(), Some("123456789012345678901234"));
    assert!(read[0].message.as_ref().unwrap().starts_with("x\u{fffd}"));
    assert_eq!(read[0].data.as_deref(), Some(r#"{"n":1.10}"#));
}

#[test]
fn unlisted_fields_are_kept_under_data() {
    let data = |fields| event(fields).data.unwrap();
    assert_eq!(data(json!({"rows": 5, "host": "x", "data": {"rows": 6}})), r#"{"host":"x","rows":6}"#);
    assert_eq!(data(json!({"host": "x", "data": [1]})), r#"{"data":[1],"host":"x"}"#);
}

#[test]
fn will_retry_wins_over_the_count_of_attempts() {
    for (fields, expected) in [
        (json!({"attempt": 1, "max_attempts": 3}), true),
        (json!({"attempt": 3, "max_attempts": 3}), false),
        (json!({"max_attempts": 3}), false),
        (json!({"attempt": 1, "max_attempts": 3, "will_retry": false}), false),
        (json!({"attempt": 3, "max_attempts": 3, "will_retry": true}), true),
    ] {
        assert_eq!(event(fields.clone()).awaits_retry(), expected, "{fields}");
    }
}

#[test]
fn an_error_names_the_item_and_the_field() {
    let second =
        |fields: &str| events(&format!(r#"[{{"job":"a","kind":"lost"}}, {{"job":"b","kind":"lost",{fields}}}]"#));
    for (fields, expected) in [
        (r#""attempt": -1"#, "item 1: `attempt` must be a whole number, not -1"),
        (r#""env": ["prod"]"#, r#"item 1: `env` must be text, not ["prod"]"#),
        (r#""run": true"#, "item 1: `run` must be text, not true"),
        (r#""manual": "maybe""#, r#"item 1: `manual` must be true or false, not "maybe""#),
        (r#""labels": {"a": {}}"#, "item 1: `labels.a` must be text, a number or a boolean, not {}"),
        (r#""labels": "a""#, r#"item 1: `labels` must be an object, not "a""#),
        (r#""errors": "boom""#, r#"item 1: `errors` must be a list, not "boom""#),
        (r#""dirty": [{"reason": "r"}, {"count": 1}]"#, "item 1: `dirty[1].reason` is required"),
        (r#""attempt": }"#, "item 1 is not valid: expected value at line 1 column 65"),
    ] {
        assert_eq!(second(fields).unwrap_err(), expected);
    }
    assert_eq!(events(r#"{"kind":"failed"}"#).unwrap_err(), "`job` is required");
    assert!(events("[[]]").unwrap_err().starts_with("item 0 is not valid: invalid type: sequence, expected an event"));
    assert!(events(" \r\n").unwrap_err().starts_with("the body is empty"));
}

#[test]
fn more_than_the_limit_is_refused() {
    let line = "{\"job\":\"a\",\"kind\":\"failed\"}\n";
    assert_eq!(read_events(&line.repeat(MAX_EVENTS), MAX_EVENTS).unwrap().len(), MAX_EVENTS);
    assert_eq!(read_events(&line.repeat(MAX_EVENTS + 1), MAX_EVENTS), Err(ReadError::TooMany));
}

#[test]
fn huge_error_text_is_cut_wherever_it_is() {
    let huge = format!("first{}last", "错".repeat(500_000));
    let nodes = json!([{"node": "a", "message": huge}, {"node": "b", "message": "short"}]);
    let read = event(json!({"message": huge, "errors": nodes, "labels": {"log": huge}, "trace": huge}));
    let data: Value = serde_json::from_str(read.data.as_ref().unwrap()).unwrap();
    for text in
        [read.message.as_ref().unwrap(), &read.errors[0].message, &read.labels[0].1, data["trace"].as_str().unwrap()]
    {
        assert!(
            text.len() <= 64 * 1024 && text.starts_with("first") && text.ends_with("last") && text.contains("cut from")
        );
    }
    assert_eq!(read.errors[1].message, "short");

    let many = event(json!({"errors": vec!["x"; 2000]}));
    assert_eq!((many.errors.len(), many.errors[499].message.as_str()), (500, "[… and 1501 more …]"));
}

#[test]
fn oversized_data_is_shortened_or_left_out_but_the_event_stays() {
    let data = |fields| serde_json::from_str::<Value>(&event(fields).data.unwrap()).unwrap();
    let log = data(json!({"log": (0..60_000).map(|n| n.to_string()).collect::<Vec<_>>()}))["log"].take();
    assert_eq!([&log[0], &log[100], &log[200]], ["0", "[… 59800 more …]", "59999"]);
    let wide: serde_json::Map<_, _> = (0..100_000).map(|n| (n.to_string(), json!(n))).collect();
    assert!(data(json!({"data": wide}))["truncated"].as_str().unwrap().contains("bytes of data were left out"));
}

#[test]
fn a_long_name_counts_towards_the_weight_that_bounds_memory() {
    let name = "n".repeat(16_000);
    for field in ["id", "job", "run", "env", "workflow", "group", "workflow_run", "instance", "owner", "creator"] {
        assert!(event(json!({field: name})).weight() > name.len(), "{field}");
    }
}

#[test]
fn a_garbled_name_is_refused_since_no_rule_would_match_it() {
    assert_eq!(
        events("{\"job\":\"caf\u{fffd}\",\"kind\":\"failed\"}").unwrap_err(),
        "`job` is not UTF-8 text; send the body as UTF-8"
    );
}

#[test]
fn what_cannot_be_cut_is_refused_by_name() {
    let body = json!({"job": "a", "kind": "failed", "url": "x".repeat(2 << 20)});
    assert_eq!(
        events(&body.to_string()).unwrap_err(),
        "`url` makes the event larger than 1 MiB, even with long texts cut"
    );
}

#[test]
fn damaged_bodies_are_refused_or_read_but_never_panic() {
    let whole =
        r#"[{"job":"é","kind":"failed","errors":[{"node":"a","message":"\u00e9\n"}],"labels":{"a":1},"x":[2]}]"#;
    let mut random = fastrand::Rng::with_seed(2);
    let refused = (0..3000).filter(|_| {
        let mut body: Vec<char> = whole.chars().collect();
        let place = random.usize(..body.len());
        body[place] = random.choice("\"\\{}[],:0 né".chars().collect::<Vec<_>>()).unwrap();
        events(&String::from_iter(body)).is_err()
    });
    assert!((1000..3000).contains(&refused.count()));
}

#[test]
fn an_event_as_history_gives_it_is_read_back_the_same_in_each_framing() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let mut text = || -> String {
            let pieces = ["a", " ", "\"", "\\", "\n", "\0", "日", "🔔", "}", "1.0"];
            (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).chain(["x"]).collect()
        };
        let mut sent = json!({
            "id": text(), "run": text(), "env": text(), "message": text(), "url": text(), "owner": text(),
            "labels": {text(): text()}, "data": {text(): [text()]}, "unlisted": text(),
            "errors": [{"node": text(), "message": text()}],
            "dirty": [{"reason": text(), "count": 3}],
            "changes": [{"field": text(), "change": "renamed", "from": text(), "to": text()}],
            "attempt": 1, "max_attempts": 2, "manual": true, "started_at": 1_700_000_000,
        });
        let job = text();
        sent.as_object_mut().unwrap().retain(|_, _| random.bool());
        (sent["job"], sent["kind"]) = (job.into(), "failed".into());
        let event = events(&sent.to_string()).unwrap().remove(0);
        let given = json!(event.as_json());
        for body in [format!("[{given}, {given}]"), format!("{given}\r\n\r\n{given}\n"), format!("{given}{given}")] {
            assert_eq!(events(&body).unwrap(), [event.clone(), event.clone()], "{body}");
        }
    }
}
