mod airflow;
mod datasets;
mod samples;
mod standard;

use runbell_sdk::source::Report;
use runbell_sdk::testing;
use serde_json::{Value, json};

use super::*;

const TIME: &str = "2025-03-04T02:00:00Z";

fn harvest(body: impl ToString) -> Result<Harvest, Refusal> {
    OpenLineage {}.receive(&testing::incoming(body.to_string()))
}

fn receive(body: impl ToString) -> Result<Vec<Report>, Refusal> {
    harvest(body).map(|harvest| harvest.reports)
}

fn only_report(body: impl ToString) -> Report {
    let [report] = receive(body).unwrap().try_into().unwrap();
    report
}

fn event(event_type: &str, run_facets: Value) -> Value {
    json!({
        "eventType": event_type,
        "eventTime": TIME,
        "run": { "runId": "r1", "facets": run_facets },
        "job": { "namespace": "prod", "name": "sales.load" },
    })
}

fn reading(event_type: &str, inputs: Value) -> Value {
    let mut event = event(event_type, json!({}));
    event["inputs"] = inputs;
    event
}

fn rows(report: &Report) -> Vec<String> {
    report
        .dirty
        .iter()
        .map(|rows| format!("{}: {} {}", rows.object.as_ref().unwrap(), rows.reason, rows.count))
        .collect()
}
