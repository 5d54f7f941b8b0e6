//! Why Runbell raised an event of its own, which has no error text to say so.

use std::time::Duration;

use runbell_engine::Kind;
use serde_json::Value;

use super::report::text;

/// None for an event that a scheduler sent.
pub(super) fn cause(event: &Value) -> Option<String> {
    let (kind, data) = (Kind::any(text(&event["kind"])).ok().filter(Kind::is_raised)?, &event["data"]);
    let run = event["run"].as_str().map_or("the run".into(), |run| format!("run {run}"));
    let level = if kind == Kind::TimedOut { "timeout" } else { "warn" };
    let span = || Duration::try_from_secs_f64(data["threshold_seconds"].as_f64()?).ok().map(humantime::format_duration);
    let since = text(&data["since"]);
    Some(match (kind, text(&data["metric"])) {
        (Kind::DirtyLimit, _) => {
            format!(
                "the count of dirty rows reached {}, and `dirty_limit` is {}",
                data["dirty_rows"], data["dirty_limit"]
            )
        }
        (Kind::Missed, _) => {
            format!(
                "the run expected at {} ({}) gave no sign of life",
                text(&data["expected_at"]),
                text(&data["schedule"])
            )
        }
        (_, "finish_by") => format!("no run had succeeded by {} (`finish_by.{level}`)", text(&data["deadline"])),
        (_, "schedule") => format!("{run}, started at {since}, had not ended when the next was due"),
        (_, metric) => format!("{run} had been {metric} for {} (`{metric}.{level}`), from {since}", span()?),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_cause_names_what_was_expected() {
        for (kind, data, expected) in [
            (
                "timed_out",
                json!({"metric": "finish_by", "deadline": "T"}),
                Some("no run had succeeded by T (`finish_by.timeout`)"),
            ),
            (
                "overdue",
                json!({"metric": "schedule", "since": "T"}),
                Some("the run, started at T, had not ended when the next was due"),
            ),
            (
                "overdue",
                json!({"metric": "waiting", "since": "T", "threshold_seconds": 90.1}),
                Some("the run had been waiting for 1m 30s 100ms (`waiting.warn`), from T"),
            ),
            ("failed", json!({"metric": "finish_by", "deadline": "T"}), None),
        ] {
            assert_eq!(cause(&json!({"kind": kind, "data": data})).as_deref(), expected);
        }
    }
}
