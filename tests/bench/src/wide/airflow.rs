//! OpenLineage events in the shape that Airflow's provider sends for a SQL task.

use std::net::SocketAddr;

use serde_json::{Map, Value, json};

use super::cases::Figures;
use super::made::{self, Made};
use super::site::Site;
use super::sources;
use crate::http;

const TASKS: usize = 200;
const PRODUCER: &str = "https://scheduler.example.test/providers/openlineage/2.20.3";

pub fn request(made: &mut Made, address: SocketAddr, number: usize) -> Vec<u8> {
    http::post(address, "/api/v1/lineage", &event(made, number, 40).to_string())
}

pub async fn wide(site: &mut Site<'_>) -> Figures {
    let body = |number| event(&mut site.made, number, site.size).to_string();
    let requests = (0..TASKS).map(body).map(|body| http::post(site.address, "/api/v1/lineage", &body)).collect();
    sources::taken(site, requests, TASKS).await
}

fn facet(mut fields: Value) -> Value {
    fields["_producer"] = PRODUCER.into();
    fields["_schemaURL"] = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/BaseFacet".into();
    fields
}

fn column(place: usize) -> String {
    format!("{}_{place}", ["amount", "customer", "updated", "region"][place % 4])
}

/// Its schema never changes, so it is compared and raises nothing.
fn table(index: usize, columns: usize) -> Value {
    let kind = |place: usize| ["numeric", "int8", "timestamptz", "varchar"][(index + place) % 4];
    let fields: Value = (0..columns).map(|place| json!({"name": column(place), "type": kind(place)})).collect();
    json!({
        "namespace": "postgres://warehouse.example.test:5432", "name": made::job(index),
        "facets": {"schema": facet(json!({"fields": fields}))},
    })
}

/// Even numbers start a task, and the next ends it.
fn event(made: &mut Made, number: usize, columns: usize) -> Value {
    let (run, task) = (number / 2, number / 2 % TASKS);
    let (dag, dag_run) = (format!("dag{}", task / 10), format!("scheduled__{}", made::time(run / TASKS * 3600)));
    let inputs: Vec<Value> = (1..5).map(|step| table(task + step * 17, columns)).collect();
    let mut output = table(task, columns);
    let origin = |place: usize| {
        let from = &inputs[place % inputs.len()];
        let source = json!({"namespace": from["namespace"], "name": from["name"], "field": column(place)});
        (column(place), json!({"inputFields": [source], "transformationType": "IDENTITY"}))
    };
    output["facets"]["columnLineage"] = facet(json!({"fields": (0..columns).map(origin).collect::<Map<_, _>>()}));
    let mut operator: Map<_, _> = (0..40).map(|at| (format!("{}_option_{at}", made.word()), false.into())).collect();
    operator.insert("retries".into(), 0.into());
    let query: String = (0..120).map(|at| format!("  coalesce({}.{}, 0),\n", made.word(), column(at))).collect();
    let mut facets = json!({
        "airflow": facet(json!({
            "dag": {"dag_id": dag, "owner": "data", "tags": "['daily']"}, "task": operator,
            "dagRun": {"run_id": dag_run, "run_type": "scheduled", "clear_number": 0, "conf": {}},
            "taskInstance": {"try_number": 1, "log_url": format!("http://airflow.example.test/dags/{dag}/{run}")},
        })),
        "parent": facet(json!({"job": {"name": dag, "namespace": "prod"}, "run": {"runId": format!("{dag}/{dag_run}")}})),
        "processing_engine": facet(json!({"name": "Airflow", "version": "3.4.1"})),
        "unknownSourceAttribute": facet(json!({"unknownItems": [{"type": "operator", "properties": operator}]})),
    });
    let mut kind = if number.is_multiple_of(2) { "START" } else { "COMPLETE" };
    if kind == "COMPLETE" && made.one_in(5) {
        let ticket = made.ticket();
        facets["errorMessage"] = facet(json!({"message": ticket, "stackTrace": made.error(&ticket, 6000)}));
        kind = "FAIL";
    }
    json!({
        "eventType": kind, "eventTime": made::time(number), "producer": PRODUCER, "inputs": inputs, "outputs": [output],
        "run": {"runId": format!("01a2d420-0d00-7000-8000-{run:012x}"), "facets": facets},
        "job": {"namespace": "prod", "name": format!("{dag}.load{task}"), "facets": {
            "jobType": facet(json!({"integration": "AIRFLOW", "jobType": "TASK", "processingType": "BATCH"})),
            "ownership": facet(json!({"owners": [{"name": "data"}]})),
            "tags": facet(json!({"tags": [{"key": "daily", "value": "daily", "source": "AIRFLOW"}]})),
            "sql": facet(json!({"query": format!("select\n{query}  now()\nfrom staged")})),
            "sourceCode": facet(json!({"language": "python", "sourceCode": made.error("", 5000)})),
        }},
    })
}
