//! The API's answers, in words for a terminal.

use runbell_engine::text::snippet;
use serde_json::Value;

const LINE_BYTES: usize = 2000;

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map(|items| items.iter()).unwrap_or_default()
}

/// Event text must not reach a terminal as escape codes or extra lines.
pub(super) fn line(text: &str) -> String {
    snippet(text, LINE_BYTES)
}

pub(super) fn decision(decision: &Value) -> String {
    line(&format!(
        "rule {}: {}, since {}",
        text(&decision["rule"]),
        text(&decision["outcome"]),
        text(&decision["reason"])
    ))
}
