//! `GET /api/v1/jobs` and `runbell jobs`.

use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn each_job_shows_its_state_streak_runs_and_next_expected_time() {
    let host = Host::start("[jobs.yearly]\nschedule = '0 2 1 1 *'\ntimezone = 'Asia/Shanghai'").await;
    let now = ago("0s") / 1000;
    let run =
        |job, run, kind, seconds_ago: i64| json!({"job": job, "run": run, "kind": kind, "time": now - seconds_ago});
    let events = json!([
        run("etl", 1, "started", 900),
        run("etl", 1, "succeeded", 810),
        run("etl", 2, "started", 600),
        run("etl", 2, "failed", 595),
        run("etl", 3, "failed", 300),
        run("team/web", 1, "started", 10),
    ]);
    host.post(EVENTS, events.to_string()).await.ok();
    host.only_event("team/web", "started").await;

    let jobs = host.list(JOBS).await;
    let states: Value = jobs.iter().map(|job| json!([job["job"], job["state"], job["streak"]])).collect();
    assert_eq!(states, json!([["etl", "failing", 2], ["team/web", "running", 0], ["yearly", "new", 0]]));
    let runs: Value =
        items(&jobs[0]["runs"]).iter().map(|run| json!([run["run"], run["kind"], run["duration_seconds"]])).collect();
    assert_eq!(runs, json!([["3", "failed", null], ["2", "failed", 5.0], ["1", "succeeded", 90.0]]));
    let next = text(&jobs[2]["next_expected"]);
    assert!(next.ends_with("-12-31T18:00:00Z") && time(&jobs[2]["next_expected"]).as_second() > now, "{next}");

    assert_eq!(only(&json_lines(&host.run(&["jobs", "--json"]).await.success()))["items"], json!(jobs));
    let table = host.run(&["jobs"]).await.success();
    let rows: Vec<_> = table.lines().skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        rows,
        ["etl failing 2 failed, failed 5s, succeeded 1m 30s", "team/web running 0", &format!("yearly new 0 {next}")]
    );
    for (job, words) in [
        ("etl", ["etl: failing, with 2 failures in a row\n", "succeeded 1m 30s (run 1)"]),
        ("team/web", ["team/web: running\n", "running since "]),
        ("yearly", ["yearly: new\n", next]),
    ] {
        assert_has(host.run(&["jobs", job]).await.success(), &words);
    }
}

#[tokio::test]
async fn pages_give_each_job_and_instance_once() {
    let host = Host::start("").await;
    let names: Vec<_> = (0..1001).map(|number| format!("job-{number:04}")).collect();
    let others = names.iter().map(|job| json!({"job": job, "kind": "succeeded"}));
    let shards = (0..3).map(|instance| json!({"job": "sharded", "instance": instance, "kind": "failed"}));
    let receipt = host.post(EVENTS, others.chain(shards).collect::<Value>().to_string()).await.ok();
    host.settled(text(items(&receipt["ids"]).last().unwrap())).await;

    let listed = host.list(JOBS).await;
    let expected: Vec<_> = names.iter().map(String::as_str).chain(["sharded"; 3]).collect();
    assert_eq!(listed.iter().map(|job| text(&job["job"])).collect::<Vec<_>>(), expected);
    assert_eq!(host.list(&format!("{JOBS}/sharded?limit=1")).await, listed[1001..]);
    let table = host.run(&["jobs"]).await.success();
    assert_eq!(table.lines().count(), 1 + expected.len());
    assert_has(table, &["sharded[2]"]);
    assert_has(host.get(&format!("{JOBS}?cursor=nonsense")).await.problem(400), &["`cursor`"]);
}

#[tokio::test]
async fn finding_nothing_says_where_it_looked() {
    let host = Host::start("").await;
    assert_has(host.run(&["jobs"]).await.success(), &["No job has reported,"]);
    host.settle(json!({"job": "etl", "env": "prod", "kind": "failed"})).await;
    assert_has(host.run(&["jobs", "--env", "dev"]).await.success(), &["No job has reported in dev"]);
    assert_has(host.run(&["jobs", "etl", "--env", "dev"]).await.failure(), &["etl has not reported in dev"]);
    assert_has(host.run(&["jobs", "et"]).await.failure(), &["no job of that name"]);
}
