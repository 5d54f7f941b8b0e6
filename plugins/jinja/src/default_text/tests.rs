use runbell_sdk::{DirtyRows, FieldChange, NodeError, testing};

use super::*;
use crate::fixtures::{bare, failure, node_error};

fn in_language(language: &str, event: &Event) -> Message {
    message(event, &testing::context(), &Brief { language: language.into(), ..testing::brief() })
}

fn facts(message: &Message) -> Vec<String> {
    message.facts.iter().map(|fact| format!("{}: {}", fact.label, fact.value)).collect()
}

#[test]
fn a_failure_tells_what_when_and_why() {
    let brief = Brief { console_url: Some("https://bell.example.test/events/7".into()), ..testing::brief() };
    let message = message(&failure(), &testing::context(), &brief);
    assert_eq!([&message.title, &message.body], ["etl.orders failed in prod", ""]);
    assert_eq!(
        facts(&message),
        [
            "Job: etl.orders",
            "Environment: prod",
            "Workflow: nightly",
            "Started: 2023-11-14 23:56:35 +08:00",
            "Ended: 2023-11-15 00:02:05 +08:00",
            "Duration: 5m 30s",
            "Attempt: 3 of 3",
            "Run: 42",
        ]
    );
    assert_eq!(message.excerpt, "Connection refused\nreader: timeout\nwriter: disk full");
    assert_eq!(
        message.links.iter().map(|link| [&link.label, &link.url]).collect::<Vec<_>>(),
        [["Open run", "https://scheduler.example.test/runs/42"], ["Open event", "https://bell.example.test/events/7"]]
    );
}

#[test]
fn a_failure_in_chinese() {
    let message = in_language("zh", &Event { instance: Some("2".into()), ..failure() });
    assert_eq!(message.title, "etl.orders[2] 运行失败（prod）");
    assert_eq!(
        facts(&message),
        [
            "任务: etl.orders",
            "环境: prod",
            "工作流: nightly",
            "实例: 2",
            "开始时间: 2023-11-14 23:56:35 +08:00",
            "结束时间: 2023-11-15 00:02:05 +08:00",
            "耗时: 5分30秒",
            "尝试次数: 第 3 次，共 3 次",
            "运行编号: 42",
        ]
    );
}

#[test]
fn what_the_event_lacks_is_left_out() {
    let blank = || Some(" ".to_owned());
    let errors = vec![NodeError { node: blank(), message: String::new() }];
    let message = in_language("en", &Event { env: blank(), message: blank(), url: blank(), errors, ..bare() });
    assert_eq!([&message.title, &message.body, &message.excerpt], ["etl.orders failed", "", ""]);
    assert_eq!(facts(&message), ["Job: etl.orders", "Ended: 2023-11-14 22:13:20 UTC"]);
    assert_eq!(message.links, []);
}

#[test]
fn every_kind_has_a_title_and_a_severity() {
    let cases = [
        ("queued", "was queued", "已排队", "info"),
        ("started", "started", "开始运行", "info"),
        ("succeeded", "succeeded", "运行成功", "ok"),
        ("failed", "failed", "运行失败", "critical"),
        ("start_failed", "could not start", "启动失败", "critical"),
        ("lost", "was lost", "已失联", "critical"),
        ("cancelled", "was cancelled", "已取消", "warning"),
        ("held", "was held", "被挂起", "warning"),
        ("skipped", "was skipped", "已跳过", "info"),
        ("paused", "was paused", "已暂停", "warning"),
        ("resumed", "resumed", "已继续运行", "info"),
        ("dirty_data", "found dirty data", "发现脏数据", "warning"),
        ("schema_changed", "found a schema change", "表结构发生变更", "warning"),
        ("recovered", "recovered", "已恢复正常", "ok"),
        ("overdue", "is overdue", "已逾期", "warning"),
        ("timed_out", "timed out", "已超时", "critical"),
        ("missed", "missed a run", "未按计划运行", "critical"),
        ("dirty_limit", "reached its dirty data limit", "脏数据已达上限", "critical"),
        ("backup.rotated", "reported backup.rotated", "上报了 backup.rotated", "info"),
    ];
    for (kind, english, chinese, severity) in cases {
        let event = testing::event("two\nlines", kind);
        assert_eq!(in_language("en", &event).title, format!("two lines {english}"));
        assert_eq!(in_language("zh", &event).title, format!("two lines {chinese}"));
        assert_eq!(in_language("en", &event).severity, severity, "{kind}");
    }
}

#[test]
fn a_run_that_goes_on_has_no_end() {
    let times = |kind: &str| {
        let message = in_language("en", &Event { started_at: Some(testing::NOW), ..testing::event("etl", kind) });
        message.facts.into_iter().skip(1).map(|fact| fact.label).collect::<Vec<_>>()
    };
    assert_eq!(times("started"), ["Started"]);
    assert_eq!(times("overdue"), ["Started", "Time", "Running for"]);
    assert_eq!(times("timed_out"), ["Started", "Time", "Running for"]);
    assert_eq!(times("lost"), ["Started", "Time", "Duration"]);
}

#[test]
fn a_run_that_waits_too_long_shows_when_it_was_queued() {
    let data = r#"{"metric": "waiting", "since": "2023-11-14T15:52:05Z", "threshold_seconds": 600.0}"#;
    let event = Event { time: failure().time, data: Some(data.into()), ..testing::event("etl", "timed_out") };
    let message = in_language("en", &event);
    assert_eq!([&message.body, &message.excerpt], ["Waiting to start for more than 10m.", ""]);
    assert_eq!(facts(&message), ["Job: etl", "Queued: 2023-11-14 23:52:05 +08:00", "Time: 2023-11-15 00:02:05 +08:00"]);
}

#[test]
fn a_dirty_summary_ends_with_others_only_if_there_are_more() {
    let dirty =
        [("a", 9), ("b", 5), ("c", 2)].map(|(reason, count)| DirtyRows { reason: reason.into(), count, object: None });
    let event = Event { dirty: dirty.into(), ..testing::event("sync", "dirty_data") };
    let body = |language: &str, more_dirt| {
        message(&event, &testing::context(), &Brief { language: language.into(), more_dirt, ..testing::brief() }).body
    };
    assert_eq!(body("en", false), "a: 9 rows\nb: 5 rows\nc: 2 rows");
    assert_eq!(body("en", true), "a: 9 rows\nb: 5 rows\nc: 2 rows\nand others");
    assert_eq!(body("zh", true), "a：9 行\nb：5 行\nc：2 行\n及其他原因");
}

#[test]
fn the_body_gives_the_circumstances() {
    let mut context = testing::context();
    context.history.streak = 4;
    let event = Event { will_retry: true, manual: true, ..bare() };
    let message = message(&event, &context, &Brief { held_back: 7, ..testing::brief() });
    assert_eq!(
        message.body.lines().collect::<Vec<_>>(),
        [
            "It will be retried.",
            "This was done by hand.",
            "4 runs in a row have failed.",
            "7 messages were held back since the last one.",
        ]
    );
    assert_eq!(message.severity, "warning");
}

#[test]
fn dirty_rows_are_listed_largest_first() {
    let dirty = vec![
        DirtyRows { reason: "bad_date".into(), count: 1, object: None },
        DirtyRows { reason: "null_key".into(), count: 120, object: Some("orders".into()) },
    ];
    let event = Event { dirty, ..testing::event("sync", "dirty_data") };
    assert_eq!(in_language("en", &event).body, "null_key: 120 rows in orders\nbad_date: 1 row");
    assert_eq!(in_language("zh", &event).body, "null_key：120 行（orders）\nbad_date：1 行");
}

#[test]
fn schema_changes_are_listed() {
    let retyped = FieldChange {
        node: Some("mysql".into()),
        table: Some("orders".into()),
        field: "total".into(),
        change: "retyped".into(),
        before: Some("int".into()),
        after: Some("bigint".into()),
    };
    let added = FieldChange { node: None, table: None, change: "added".into(), before: None, ..retyped.clone() };
    let event = Event { changes: vec![retyped, added], ..testing::event("sync", "schema_changed") };
    assert_eq!(in_language("en", &event).body, "mysql: orders.total retyped (int → bigint)\ntotal added (now bigint)");
    assert_eq!(
        in_language("zh", &event).body,
        "mysql：orders.total 类型已变更 (int → bigint)\ntotal 已新增 (现为 bigint)"
    );
}

#[test]
fn a_pause_shows_its_checkpoint_and_warns_of_a_lost_full_sync() {
    let cases = [
        (
            "paused",
            r#"{"checkpoint":"b:7","phase":"full_sync"}"#,
            "Checkpoint: b:7\nThe full sync will have to start again.",
        ),
        ("resumed", r#"{"checkpoint":7,"phase":"full_sync"}"#, "Checkpoint: 7"),
        ("paused", "[]", ""),
    ];
    for (kind, data, expected) in cases {
        assert_eq!(
            in_language("en", &Event { data: Some(data.into()), ..testing::event("sync", kind) }).body,
            expected
        );
    }
}

#[test]
fn a_workflows_failure_tells_each_failed_task_once() {
    let errors = vec![node_error("load", "failed"), node_error("audit", "failed")];
    let related = vec![
        Event { message: Some("disk full".into()), ..testing::event("sales.load", "failed") },
        Event { instance: Some("3".into()), ..testing::event("sales.copy", "lost") },
    ];
    let event = Event { errors, ..testing::event("sales", "failed") };
    let message = message(&event, &testing::context(), &Brief { related, ..testing::brief() });
    assert_eq!(message.excerpt, "audit: failed\n\nsales.load: disk full\n\nsales.copy[3]: lost");
}

#[test]
fn only_a_web_address_becomes_a_link() {
    let message = in_language("en", &Event { url: Some("s3://logs/42".into()), ..bare() });
    assert_eq!(message.links, []);
    assert_eq!(facts(&message).last().unwrap(), "Location: s3://logs/42");
}
