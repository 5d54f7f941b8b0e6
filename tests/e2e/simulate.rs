//! `runbell simulate`, on a file of events and on a host's history.

use runbell_mocks::{Mock, Service, SmtpMock, SmtpOptions};
use serde_json::{Value, json};

use crate::harness::*;

/// Out of order, with a duplicate, and with times in three spellings. The server's zone is eight hours ahead.
const NIGHT: &str = r#"
{"job": "etl", "kind": "succeeded", "time": "2027-01-04T12:00:00Z"}
{"job": "etl", "kind": "failed", "id": 1, "message": "disk full", "time": "2027-01-04 18:00:00"}
{"job": "etl", "kind": "failed", "id": 1, "message": "again", "time": "2027-01-04T10:30:00Z"}
{"job": "pay", "kind": "failed", "will_retry": true, "time": "2027-01-04T14:00:00+01:00"}
"#;

async fn simulate(site: &Site, from: &str, until: &str) -> Value {
    let arguments = ["simulate", "--config", "runbell.toml", "--from", from, "--until", until, "--json", "night.jsonl"];
    json_lines(&site.run(&arguments).await.success())
}

fn timeline(sent: &Value) -> Vec<String> {
    items(sent).iter().map(|sent| ["time", "job", "kind"].map(|key| text(&sent[key])).join(" ")).collect()
}

fn night(config: &str) -> Site {
    let site = Site::new(&format!("{config}\n[server]\ntimezone = 'Asia/Shanghai'"));
    site.write("night.jsonl", NIGHT);
    site
}

#[tokio::test]
async fn it_prints_a_line_for_each_message_and_channel_and_sends_and_stores_nothing() {
    let services = Services::start().await;
    let site = night(&services.config("", "title = '{{ job }} is down'\nbody = 'It said: {{ message }}'"));
    let sent = simulate(&site, "2027-01-04T00:00:00Z", "2027-01-04T11:00:00Z").await;
    assert_eq!(items(&sent).len(), services.seen::<0>().len());
    let mut mail = with(&sent, "channel", "email").clone();
    assert_has(text(&mail["body"].take()), &["It said: disk full"]);
    let expected = json!({
        "time": "2027-01-04T10:00:00Z", "rule": "everywhere", "channel": "email", "kind": "failed", "job": "etl",
        "to": [Services::READER], "title": "etl is down", "body": null,
    });
    assert_eq!(mail, expected);
    assert_eq!(services.smtp.connections(), 0);
    assert_eq!(site.path("").read_dir().unwrap().count(), 2);
}

#[tokio::test]
async fn events_arrive_at_their_times_and_timers_run_until_the_end() {
    let site = night(&one_channel("type = 'log'"));
    let all =
        ["2027-01-04T10:00:00Z etl failed", "2027-01-04T12:00:00Z etl recovered", "2027-01-04T14:00:00Z pay failed"];
    for (from, until, expected) in [
        ("2027-01-04T10:00:00Z", "2027-01-04T14:00:00Z", &all[..]),
        ("2027-01-04T10:00:00Z", "2027-01-04T13:59:59.999Z", &all[..2]),
        ("2027-01-04 18:00:01", "2027-01-05", &all[1..]),
        ("2027-01-01", "2027-01-02", &[]),
    ] {
        assert_eq!(timeline(&simulate(&site, from, until).await), expected, "{from} to {until}");
    }
    assert_has(
        site.run(&["simulate", "night.jsonl"]).await.success(),
        &["2027-01-04T14:00:00Z  failures → out: pay failed", "4 events would give 3 messages"],
    );
}

#[tokio::test]
async fn an_event_without_a_time_comes_with_the_one_before_it_in_lines_and_in_an_array() {
    let site = night(&one_channel("type = 'log'"));
    let mut events: Vec<_> = (0..40).map(|job| failure(&job.to_string(), "disk full")).collect();
    (events[1]["time"], events[39]["time"]) = ("2027-01-04T12:00:00Z".into(), "2027-01-04T11:00:00Z".into());
    let times = [(0, 10), (39, 11)].into_iter().chain((1..39).map(|job| (job, 12)));
    let expected: Vec<_> = times.map(|(job, hour)| format!("2027-01-04T{hour}:00:00Z {job} failed")).collect();
    for file in [events.iter().map(|event| format!("{event}\n")).collect(), format!("{:#}", json!(events))] {
        site.write("night.jsonl", file);
        assert_eq!(timeline(&simulate(&site, "2027-01-04T10:00:00Z", "2027-01-05").await), expected);
    }
}

#[tokio::test]
async fn bad_input_is_named() {
    let site = night(&one_channel("type = 'log'"));
    for (arguments, words) in [
        (&["--from", "tonight"][..], "--from is not a time"),
        (&["--from", "2027-01-02", "--until", "2027-01-01"], "--until is before --from"),
    ] {
        assert_has(site.run(&[&["simulate", "night.jsonl"], arguments].concat()).await.with_code(2).stderr, &[words]);
    }
    assert_has(site.run(&["simulate", "day.jsonl"]).await.failure(), &["cannot read day.jsonl"]);
    for (line, words) in
        [(r#"{"job": "etl", "kind": "exploded"}"#, "night.jsonl:6: `kind`"), ("{\"job\": }", "at line 6")]
    {
        site.write("night.jsonl", [NIGHT, line].concat());
        assert_has(site.run(&["simulate", "night.jsonl"]).await.failure(), &["night.jsonl", words]);
    }
    site.configure(&rule("failures", &["gone"], ""));
    assert_has(site.run(&["simulate", "night.jsonl"]).await.failure(), &["runbell.toml:3", "gone"]);
}

#[tokio::test]
async fn history_shows_who_would_have_heard_more_or_less() {
    let (hook, smtp) = (Mock::start(Service::Webhook).await, SmtpMock::start(SmtpOptions::default()).await);
    let config = |room: &str, to: &str| {
        one_rule(&hook, room) + &channel("mail", &smtp.channel_toml()) + &rule("mail", &["mail"], &format!("to = {to}"))
    };
    let host = Host::start(&config("", "'ana@example.test'")).await;
    let retried = json!({"job": "c", "kind": "failed", "attempt": 1, "max_attempts": 2, "labels": {"team": "data"}});
    for event in [failure("a", "first"), failure("a", "second"), failure("b", "first"), retried] {
        host.settle(event).await;
    }
    let replay = ["simulate", "--history", "7d", "--config", "changed.toml"];
    let replay_as_json = async || json_lines(&host.run(&[&replay[..], &["--json"]].concat()).await.success());
    let ana = json!({"channel": "mail", "recipient": "ana@example.test", "before": 3, "after": 3});
    let room = |after| json!({"channel": "out", "recipient": null, "before": 3, "after": after});

    host.site.write("changed.toml", config("", "'ana@example.test'"));
    assert_eq!(replay_as_json().await, json!([ana, room(3)]));

    host.site.write("changed.toml", config("repeat = '4h'", "['ANA@example.test', 'bo@example.test']"));
    let bo = json!({"channel": "mail", "recipient": "bo@example.test", "before": 0, "after": 3});
    assert_eq!(replay_as_json().await, json!([ana, bo, room(2)]));

    host.silence("d", "2h").await;
    host.settle(failure("d", "first")).await;
    let said = host.run(&replay).await.success();
    assert_has(
        said,
        &["Replayed 5 events", "4 more      bo@example.test on mail", "the same    out", "affected 1 event"],
    );
    assert_has(host.run(&["simulate", "--history", "0s"]).await.success(), &["Replayed 0 events"]);
    assert_eq!([hook.posts().len(), smtp.mails().len()], [3, 3]);
}

#[tokio::test]
async fn a_replay_raises_its_own_alarms_instead_of_repeating_those_in_the_history() {
    let hook = Mock::start(Service::Webhook).await;
    let config = |warn| one_rule(&hook, &format!("[jobs.etl]\ndirty_limit = 1\nrunning = {{ warn = '{warn}' }}"));
    let host = Host::start(&config("1h")).await;
    host.send(json!({"job": "etl", "kind": "started", "run": 1, "started_at": ago("2h")})).await;
    host.only_event("etl", "overdue").await;
    host.settle(json!({"job": "etl", "kind": "succeeded", "run": 1, "dirty": [{"reason": "null", "count": 1}]})).await;
    host.only_event("etl", "dirty_limit").await;
    for (warn, after) in [("1h", 3), ("3h", 1)] {
        host.site.configure(&config(warn));
        let heard = json_lines(&host.run(&["simulate", "--history", "1d", "--json"]).await.success());
        assert_eq!(heard, json!([{"channel": "out", "recipient": null, "before": 3, "after": after}]), "{warn}");
    }
    assert_has(host.run(&["simulate", "--history", "1d"]).await.success(), &["Replayed 2 events"]);
}

#[tokio::test]
async fn a_replay_leaves_out_channel_tests_and_alerts() {
    let hook = Mock::start(Service::Webhook).await;
    let admin = channel("admin", "type = 'log'") + "[admin]\nchannels = 'admin'\n";
    let host = Host::start(&(one_rule(&hook, "when = '1 // 0'") + &admin)).await;
    host.run(&["channel", "test", "out"]).await.success();
    host.settle(failure("etl", "disk full")).await;
    host.only_event("runbell", "runbell.plugin_failing").await;
    let heard = json_lines(&host.run(&["simulate", "--history", "1d", "--json"]).await.success());
    assert_eq!(heard, json!([{"channel": "out", "recipient": null, "before": 1, "after": 1}]));
    assert_has(host.run(&["simulate", "--history", "1d"]).await.success(), &["Replayed 1 event "]);
}

#[tokio::test]
async fn a_replay_counts_a_digest_as_one_message() {
    let (host, hook) = Host::with_rule("digest = '1s'").await;
    host.post(EVENTS, json!([failure("a", "first"), failure("b", "first")]).to_string()).await.ok();
    hook.wait_for(1).await;
    let heard = json_lines(&host.run(&["simulate", "--history", "1d", "--json"]).await.success());
    assert_eq!(heard, json!([{"channel": "out", "recipient": null, "before": 1, "after": 1}]));
}

#[tokio::test]
async fn a_replay_misses_the_runs_that_were_missed_before_any_event_came() {
    let (host, hook) = Host::with_rule("[jobs.etl]\nevery = '1s'\ngrace = 0").await;
    hook.wait_for(1).await;
    host.settle(json!({"job": "etl", "kind": "paused"})).await;
    let missed = host.history("etl", "missed").await.len();
    let heard = json_lines(&host.run(&["simulate", "--history", "1d", "--json"]).await.success());
    assert_eq!(heard, json!([{"channel": "out", "recipient": null, "before": missed, "after": missed}]));
}

#[tokio::test]
async fn placeholders_are_filled_once_wherever_they_stand() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = [
        ("%taskname%", "%env%"),
        ("%env%", "P"),
        ("%date_n%", "20270104"),
        ("%date%", "2027-01-04"),
        ("{{ job }}", "%env%"),
        ("{{ '%date%' }}", "%date%"),
        ("{{ 7 % 4 }}", "3"),
        ("%rows%", "%rows%"),
        ("%", "%"),
        ("日", "日"),
    ];
    let mut line = || (0..8).map(|_| random.choice(pieces).unwrap()).collect::<(String, String)>();
    let (written, filled): (Vec<_>, Vec<_>) = (0..60).map(|_| line()).unzip();
    let site = Site::new(&(one_channel("type = 'log'") + &format!("body = {:?}", written.join("|"))));
    site.write("night.jsonl", r#"{"job": "%env%", "kind": "failed", "env": "prod", "time": "2027-01-04T02:00:00Z"}"#);
    let sent = json_lines(&site.run(&["simulate", "--json", "night.jsonl"]).await.success());
    assert_has(text(&sent[0]["body"]), &[&filled.join("|")]);
}
