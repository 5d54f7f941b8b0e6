//! A component that is a condition and nothing else.

use runbell_sdk::condition::{Answer, Condition};
use runbell_sdk::{Context, Event, Result, Time};

/// Tells of an event after the wait that it asks for.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Gate {
    /// The label that holds the wait, in milliseconds. An event without it is not told.
    label: String,
}

impl Condition for Gate {
    fn evaluate(&self, event: &Event, context: &Context) -> Result<Answer> {
        let now = context.now;
        Ok(match event.label(&self.label).map(str::parse::<i64>).transpose()? {
            None => Answer::when(false, format!("it has no {}", self.label)),
            Some(0) => Answer::when(true, "it need not wait"),
            Some(wait_ms) => Answer::not_before(Time { unix_ms: now.unix_ms + wait_ms, ..now }, "it must wait"),
        })
    }
}

runbell_sdk::export_condition!(Gate);
