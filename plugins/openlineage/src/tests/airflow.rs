//! Events with Airflow's facets.

use runbell_sdk::NodeError;

use super::*;

fn task(event_type: &str, task_instance: Value) -> Value {
    let dag_run = json!({ "run_id": "night", "run_type": "scheduled", "conf": { "password": "hunter2" } });
    let airflow = json!({ "dagRun": dag_run, "task": { "retries": 2 }, "taskInstance": task_instance });
    event(event_type, json!({ "airflow": airflow, "parent": { "run": { "runId": "d1" }, "job": { "name": "sales" } } }))
}

#[test]
fn a_retry_is_expected_only_on_evidence() {
    let cases = [
        // taskInstance, then attempt, max_attempts, will_retry
        (json!({ "try_number": 2 }), (Some(2), Some(3), true)),
        (json!({ "try_number": "3" }), (Some(3), Some(3), false)),
        (json!({ "try_number": 4 }), (Some(4), None, false)),
        (json!({ "try_number": 4, "max_tries": 5 }), (Some(4), Some(6), true)),
        (json!({ "try_number": 1, "state": "failed" }), (Some(1), Some(3), false)),
        (json!({ "try_number": 4, "state": "up_for_retry" }), (Some(4), None, true)),
        (json!({ "try_number": 1, "state": "running" }), (Some(1), Some(3), true)),
        (json!({ "try_number": 0 }), (Some(0), Some(3), false)),
        (json!({}), (None, Some(3), false)),
    ];
    for (instance, expected) in cases {
        let report = only_report(task("FAIL", instance.clone()));
        assert_eq!((report.attempt, report.max_attempts, report.will_retry.unwrap()), expected, "{instance}");
    }
}

#[test]
fn a_failure_that_forbids_retries_is_final() {
    let cases = [
        (json!({ "message": "no", "stackTrace": "airflow.exceptions.AirflowFailException: no" }), None),
        (json!({ "message": "TaskInstance's state was manually set to `failed`." }), Some(true)),
    ];
    for (error, manual) in cases {
        let mut sent = task("FAIL", json!({ "try_number": 1 }));
        sent["run"]["facets"]["errorMessage"] = error;
        let report = only_report(sent);
        assert_eq!((report.will_retry, report.manual), (Some(false), manual));
    }
}

#[test]
fn tries_share_a_run_and_map_indexes_do_not() {
    let cases = [
        (json!({ "try_number": 1, "map_index": -1 }), "night/sales.load", None),
        (json!({ "try_number": 2, "map_index": null }), "night/sales.load", None),
        (json!({ "try_number": 1, "map_index": 0 }), "night/sales.load[0]", Some("0")),
        (json!({ "try_number": 1, "map_index": "1" }), "night/sales.load[1]", Some("1")),
    ];
    for (instance, run, index) in cases {
        let report = only_report(task("START", instance));
        assert_eq!((report.run.as_deref(), report.instance.as_deref()), (Some(run), index));
    }
}

#[test]
fn clearing_begins_a_new_run_whose_limit_is_unknown() {
    let mut sent = task("FAIL", json!({ "try_number": 2 }));
    sent["run"]["facets"]["airflow"]["dagRun"]["clear_number"] = json!(1);
    let report = only_report(sent);
    assert_eq!(report.run.unwrap(), "night/sales.load/rerun-1");
    assert_eq!((report.max_attempts, report.will_retry), (None, Some(true)));
}

#[test]
fn a_task_has_its_log_and_its_dag_run_but_not_the_conf() {
    for (run_type, scheduled) in
        [("scheduled", true), ("asset_triggered", true), ("manual", false), ("backfill", false)]
    {
        let mut sent = task("COMPLETE", json!({ "log_url": "https://airflow.example.test/log" }));
        sent["run"]["facets"]["airflow"]["dagRun"]["run_type"] = json!(run_type);
        let report = only_report(sent);
        assert_eq!(report.scheduled, Some(scheduled));
        assert_eq!(report.url.unwrap(), "https://airflow.example.test/log");
        assert_eq!(report.data.unwrap(), json!({ "dag_run_id": "night", "run_type": run_type }).to_string());
    }
}

#[test]
fn a_skipped_task_is_no_success() {
    assert_eq!(only_report(task("COMPLETE", json!({ "state": "skipped" }))).kind, "skipped");
    assert_eq!(only_report(task("COMPLETE", json!({ "state": "success" }))).kind, "succeeded");
}

#[test]
fn a_task_without_airflows_facet_names_no_run() {
    let mut sent = event("FAIL", json!({ "parent": { "run": { "runId": "d1" } } }));
    sent["job"]["facets"] = json!({ "jobType": { "integration": "AIRFLOW", "jobType": "TASK" } });
    let report = only_report(sent);
    assert_eq!((report.run, report.workflow_run.as_deref()), (None, Some("d1")));
}

#[test]
fn a_dags_failure_lists_its_failed_tasks_and_belongs_to_no_workflow() {
    let report = only_report(event(
        "FAIL",
        json!({
            "airflowDagRun": { "dagRun": { "run_id": "night", "start_date": "2025-03-04T01:00:00+00:00" } },
            "airflowState": { "tasksState": { "a": "success", "b": "failed", "c": "upstream_failed", "d": null } },
            "parent": { "run": { "runId": "t1" }, "job": { "name": "other.trigger" } },
        }),
    ));
    assert_eq!(report.errors, [NodeError { node: Some("b".into()), message: "failed".into() }]);
    assert_eq!(report.started_at.unwrap(), "2025-03-04T01:00:00Z");
    assert_eq!((report.run.as_deref(), report.workflow, report.workflow_run), (Some("r1"), None, None));
}
