//! Quality assertions and schemas.

use super::*;

fn dataset(facets: Value) -> Value {
    json!({ "namespace": "pg://db", "name": "orders", "facets": facets })
}

fn asserting(assertions: Value) -> Value {
    json!({ "dataQualityAssertions": { "assertions": assertions } })
}

fn failed(assertion: &str, column: &str) -> Value {
    json!({ "assertion": assertion, "column": column, "success": false })
}

fn shaped(fields: Value) -> Value {
    dataset(json!({ "schema": { "fields": fields } }))
}

fn kinds(harvest: &Harvest) -> Vec<&str> {
    harvest.reports.iter().map(|report| report.kind.as_str()).collect()
}

#[test]
fn failed_assertions_come_before_the_runs_ending() {
    let passed = json!({ "assertion": "unique", "column": "id", "success": true });
    let facets = asserting(json!([failed("not_null", "id"), passed, { "assertion": "fresh", "success": "False" }]));
    let mut sent = reading("FAIL", json!([{ "name": "orders", "inputFacets": facets }]));
    sent["outputs"] = json!([{ "name": "totals", "facets": asserting(json!([failed("unique", "day")])) }]);
    sent["job"]["facets"] = json!({ "ownership": { "owners": [{ "name": "ana" }] } });
    sent["run"]["facets"] = json!({
        "parent": { "job": { "name": "sales" } },
        "errorMessage": { "message": "tests failed" },
        "tags": { "tags": [{ "key": "team", "value": "data" }] },
        "airflow": { "dagRun": { "run_id": "d1" }, "taskInstance": { "map_index": 2 } },
    });
    let [dirt, end] = receive(sent).unwrap().try_into().unwrap();
    assert_eq!(rows(&dirt), ["orders: fresh 1", "orders: not_null on id 1", "totals: unique on day 1"]);
    assert_eq!((end.kind.as_str(), end.message.as_deref(), end.dirty.len()), ("failed", Some("tests failed"), 0));
    assert_eq!((dirt.run.as_deref(), dirt.instance.as_deref()), (Some("d1/sales.load[2]"), Some("2")));
    let expected =
        Report { id: dirt.id.clone(), kind: "dirty_data".into(), message: None, dirty: dirt.dirty.clone(), ..end };
    assert_eq!(dirt, expected);
}

#[test]
fn the_same_failures_have_one_id_throughout_a_run() {
    let id = |event_type, run_id: &str, assertions| {
        let mut sent = reading(event_type, json!([dataset(asserting(assertions))]));
        sent["run"]["runId"] = run_id.into();
        sent["eventTime"] = if event_type == "COMPLETE" { "2025-03-04T03:00:00Z" } else { TIME }.into();
        let dirt = receive(sent).unwrap().remove(0);
        assert_eq!(dirt.kind, "dirty_data");
        dirt.id.unwrap()
    };
    let (a, b) = (failed("not_null", "id"), failed("unique", "id"));
    let first = id("RUNNING", "r1", json!([a, b]));
    assert_eq!(id("COMPLETE", "r1", json!([b, a])), first);
    assert_ne!(id("OTHER", "r1", json!([a])), first);
    assert_ne!(id("RUNNING", "r2", json!([a, b])), first);
}

#[test]
fn an_assertion_given_twice_counts_once() {
    let mut orders = dataset(asserting(json!([failed("unique", "id")])));
    orders["inputFacets"] = orders["facets"].clone();
    let mut sent = reading("RUNNING", json!([orders]));
    sent["outputs"] = json!([orders]);
    assert_eq!(rows(&only_report(sent)), ["orders: unique on id 1"]);
}

#[test]
fn rows_are_counted_only_where_the_facets_count_them() {
    let cases = [
        ("SPARK", json!({ "assertion": "not_null", "column": "id" }), "not_null on id 7"),
        ("SPARK", json!({ "assertion": "not_null", "column": "day" }), "not_null on day 1"),
        ("SPARK", json!({ "assertion": "unique", "column": "id" }), "unique on id 1"),
        ("SPARK", json!({ "assertion": "null_check", "expected": "0", "actual": "4" }), "null_check 4"),
        ("SPARK", json!({ "assertion": "row_count", "expected": "1000", "actual": "999" }), "row_count 1"),
        ("DBT", json!({ "assertion": "unique", "name": "one_id", "actual": "12" }), "unique (one_id) 12"),
        ("DBT", json!({ "name": "one_id", "actual": "-3" }), "one_id 1"),
    ];
    for (integration, mut assertion, expected) in cases {
        assertion["success"] = false.into();
        let mut orders = dataset(asserting(json!([assertion])));
        let columns = json!({ "id": { "nullCount": 7 }, "day": { "nullCount": 0 } });
        orders["inputFacets"] = json!({ "dataQualityMetrics": { "rowCount": 50, "columnMetrics": columns } });
        let mut sent = reading("OTHER", json!([orders]));
        sent["job"]["facets"] = json!({ "jobType": { "integration": integration } });
        assert_eq!(rows(&only_report(sent)), [format!("orders: {expected}")]);
    }
}

#[test]
fn very_many_failures_keep_their_total_in_a_report_of_bounded_size() {
    let assertions: Value = (0..2000).map(|n| failed(&format!("check_{n}"), &"é".repeat(500))).collect();
    let dirty = only_report(reading("RUNNING", json!([dataset(asserting(assertions))]))).dirty;
    assert_eq!((dirty.len(), dirty[500].reason.as_str(), dirty[500].count), (501, "other failed assertions", 1500));
    assert!(dirty.iter().all(|rows| rows.reason.len() <= 256));
}

#[test]
fn a_dataset_that_is_read_and_written_has_the_outputs_schema() {
    let mut other = shaped(json!([{ "name": "a", "type": "struct", "fields": [{ "name": "b", "fields": null }] }]));
    other["namespace"] = "s3://lake".into();
    let mut sent = reading("RUNNING", json!([shaped(json!([{ "name": "id", "type": "int" }])), other]));
    sent["outputs"] = json!([shaped(json!([{ "name": "id", "type": "bigint" }]))]);
    let harvest = harvest(sent).unwrap();
    assert_eq!(harvest.reports, []);
    let [written, read] = harvest.schemas.try_into().unwrap();
    assert_eq!([written.job, written.node, written.table], ["sales.load", "pg://db", "orders"]);
    assert_eq!([written.env, written.run, written.time].map(Option::unwrap), ["prod", "r1", TIME]);
    assert_eq!(written.fields, [("id".into(), "bigint".into())]);
    assert_eq!(read.fields, [("a".into(), "struct".into()), ("a.b".into(), String::new())]);
}

#[test]
fn an_odd_dataset_or_facet_costs_only_itself() {
    let sound = dataset(asserting(json!([7, failed("unique", "id")])));
    let deep = (0..100).fold(json!([]), |fields, _| json!([{ "name": "a", "fields": fields }]));
    for odd in [json!(null), json!("text"), json!([[1]]), json!({ "fields": 1, "assertions": {}, "columnMetrics": [] })]
    {
        assert_eq!(only_report(reading("FAIL", odd.clone())).kind, "failed", "{odd}");
        let facets = json!({ "schema": odd, "dataQualityAssertions": odd, "dataQualityMetrics": odd });
        let mut beside = sound.clone();
        beside["inputFacets"] = facets;
        let partial = shaped(json!([{ "name": "id" }, odd]));
        let inputs = json!([odd, dataset(odd.clone()), partial, shaped(deep.clone()), beside]);
        let harvest = harvest(reading("FAIL", inputs)).unwrap();
        assert_eq!((kinds(&harvest), harvest.schemas.len()), (vec!["dirty_data", "failed"], 0), "{odd}");
    }
}

#[test]
fn a_schema_too_large_to_flatten_is_left_out() {
    let fields = json!([{ "name": "a".repeat(1 << 20), "fields": vec![json!({ "name": "b" }); 10_000] }]);
    let harvest = harvest(reading("COMPLETE", json!([shaped(fields)]))).unwrap();
    assert_eq!((kinds(&harvest), harvest.schemas.len()), (vec!["succeeded"], 0));
}
