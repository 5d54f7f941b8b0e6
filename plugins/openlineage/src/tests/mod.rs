mod airflow;
mod samples;
mod standard;

use runbell_sdk::source::Report;
use runbell_sdk::testing;
use serde_json::{Value, json};

use super::*;

const TIME: &str = "2025-03-04T02:00:00Z";

fn receive(body: impl ToString) -> Result<Vec<Report>, Refusal> {
    OpenLineage {}.receive(&testing::incoming(body.to_string())).map(|harvest| harvest.reports)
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
