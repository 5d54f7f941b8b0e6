//! Captured traffic, which lives beside the checkout.

use std::collections::HashSet;
use std::path::Path;

use super::*;

fn samples(names: &[&str]) -> Option<Vec<String>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples");
    if !folder.is_dir() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs the samples in {}", folder.display());
        println!("skipped: no samples in {}", folder.display());
        return None;
    }
    Some(names.iter().map(|name| std::fs::read_to_string(folder.join(name)).unwrap()).collect())
}

fn reports_of(names: &[&str]) -> Option<Vec<Report>> {
    Some(samples(names)?.iter().flat_map(|body| receive(body).unwrap()).collect())
}

#[test]
fn the_specifications_facets_give_a_schema_and_once_they_fail_dirty_data() {
    let names = ["ol-facet-schema.json", "ol-facet-dq-assertions.json", "ol-facet-dq-metrics.json"];
    let Some(texts) = samples(&names) else { return };
    let parse = |text: &String| serde_json::from_str::<serde_json::Map<_, _>>(text).unwrap();
    let mut facets: Value = texts.iter().flat_map(parse).collect();
    let send = |facets: &Value| harvest(reading("RUNNING", json!([{ "name": "orders", "facets": facets }]))).unwrap();

    let passing = send(&facets);
    assert_eq!(passing.reports, []);
    let fields = &passing.schemas[0].fields;
    assert_eq!((fields.len(), &fields[16]), (17, &("custom_properties.value._1".into(), "int64".into())));

    facets["dataQualityAssertions"]["assertions"][1]["success"] = false.into();
    facets["dataQualityMetrics"]["columnMetrics"]["amount"]["nullCount"] = 3.into();
    assert_eq!(rows(&send(&facets).reports[0]), ["orders: not_null on amount 3"]);
}

#[test]
fn a_failing_dag_has_one_final_failure_of_its_task_and_one_of_its_own() {
    let Some(reports) = reports_of(&["airflow-sales.jsonl"]) else { return };
    assert_eq!(reports.iter().map(|report| &report.id).collect::<HashSet<_>>().len(), 10);

    let told: Vec<_> =
        reports.iter().filter(|report| report.kind == "failed" && report.will_retry != Some(true)).collect();
    let [task, dag] = told[..] else { panic!("{told:#?}") };
    assert_eq!((task.job.as_str(), task.attempt, task.max_attempts), ("sales.load_warehouse", Some(3), Some(3)));
    assert_eq!((dag.job.as_str(), dag.errors[0].node.as_deref()), ("sales", Some("load_warehouse")));
    assert_eq!((task.workflow.as_deref(), &task.workflow_run), (Some("sales"), &dag.run));
    assert!(reports.iter().filter(|report| report.job == task.job).all(|report| report.run == task.run));

    let error: Vec<_> = task.message.as_ref().unwrap().lines().collect();
    assert_eq!((error[0], error.len()), ("ConnectionError: warehouse refused the connection", 10));
}

#[test]
fn an_older_providers_starts_and_ends_pair_up() {
    let names = [
        "airflow-ol-dag-start.json",
        "airflow-ol-task-start.json",
        "airflow-ol-task-complete.json",
        "airflow-ol-dag-complete.json",
    ];
    let Some(reports) = reports_of(&names) else { return };
    let [dag_start, task_start, task_end, dag_end] = &reports[..] else { panic!("{reports:#?}") };
    assert_eq!([&dag_end.run, &task_start.workflow_run], [&dag_start.run; 2]);
    assert_eq!(task_start.run.as_deref(), Some("manual__2024-11-26T13:05:23.281750+00:00/BQ.upload"));
    assert_eq!((&task_end.run, task_end.scheduled), (&task_start.run, Some(false)));
}
