//! Writing events, and reading the JSON that the API gives back.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub fn failure(job: &str, message: &str) -> Value {
    json!({"job": job, "kind": "failed", "message": message})
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    let Some(text) = value.as_str() else { panic!("{value} is not a string") };
    text
}

#[track_caller]
pub fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

/// A time for an event, such as "2h" before now.
pub fn ago(span: &str) -> i64 {
    (Timestamp::now() - span.parse::<SignedDuration>().unwrap()).as_millisecond()
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    let Some(items) = value.as_array() else { panic!("{value} is not an array") };
    items
}

/// The one item of an array.
#[track_caller]
pub fn only(value: &Value) -> &Value {
    let [item] = items(value) else { panic!("{value:#} does not have exactly one item") };
    item
}

/// The first item of an array whose `key` is `value`, such as one rule's decision.
#[track_caller]
pub fn with<'a>(array: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = items(array).iter().find(|item| item[key] == value);
    let Some(found) = found else { panic!("no item has the {key} {value:?} in {array:#}") };
    found
}

/// The code of each decision in an event's record, oldest first.
pub fn codes(record: &Value) -> Vec<&str> {
    items(&record["decisions"]).iter().map(|decision| text(&decision["code"])).collect()
}

/// The reason for the latest decision in an event's record.
#[track_caller]
pub fn last_reason(record: &Value) -> &str {
    text(&items(&record["decisions"]).last().expect("a decision")["reason"])
}

/// What a command prints with `--json`: a value on each line.
pub fn json_lines(output: &str) -> Value {
    output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// How each of a delivery's attempts ended.
pub fn outcomes(delivery: &Value) -> Vec<&str> {
    items(&delivery["attempts"]).iter().map(|attempt| text(&attempt["outcome"])).collect()
}

/// What was said to a delivery's attempts, a line for each.
pub fn answers(delivery: &Value) -> String {
    items(&delivery["attempts"]).iter().map(|attempt| text(&attempt["answer"])).collect::<Vec<_>>().join("\n")
}
