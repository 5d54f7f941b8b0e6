//! `runbell check`, and the ways to write a configuration.

use runbell_mocks::{Mock, Service};
use serde_json::{Value, json};

use crate::harness::*;

const MISTAKES: &str = r#"[channels.ops]
type = "slak"
[channels.hook]
type = "webhook"
url = "${UNSET_HOOK_URL}"
[channels.log]
type = "log"
retry = ["30"]
[[rules]]
name = "failures"
channels = ["logg"]
on = ["faild"]
when = "mesage == 'x'"
title = "{{ job"
env = ["prod"]
[jobs.etl]
timezone = "Mars/Olympus"
"#;

/// Each with its line, and what its message and hint must say between them.
const PROBLEMS: [(usize, [&str; 2]); 9] = [
    (2, ["slak", "`slack`"]),
    (5, ["UNSET_HOOK_URL", "export it"]),
    (8, ["\"30\"", "10s"]),
    (11, ["logg", "`log`"]),
    (12, ["faild", "`failed`"]),
    (13, ["mesage", "`message`"]),
    (14, ["title", "syntax"]),
    (15, ["`env`", "`envs`"]),
    (17, ["Mars/Olympus", "Asia/Shanghai"]),
];

fn assert_finds_every_mistake(report: &str) {
    let problems: Vec<_> = report.split("runbell.toml:").skip(1).collect();
    assert_eq!(problems.len(), PROBLEMS.len(), "{report}");
    for (problem, (line, words)) in problems.into_iter().zip(PROBLEMS) {
        assert!(problem.starts_with(&format!("{line}: ")), "not on line {line}: {problem}");
        assert_has(problem, &words);
    }
}

fn saved_on_windows(config: &str) -> [Vec<u8>; 2] {
    let crlf = config.replace('\n', "\r\n");
    [format!("\u{feff}{crlf}").into_bytes(), utf16(&crlf)]
}

#[tokio::test]
async fn every_problem_is_reported_at_once_with_its_line_and_a_hint() {
    let site = Site::new(MISTAKES).with_env("RUNBELL_LOG_FORMAT", "text");
    assert_finds_every_mistake(&site.run(&["check"]).await.failure());
    assert_finds_every_mistake(&site.run(&["serve"]).await.failure());
    assert!(!site.path("data").exists());
    for content in saved_on_windows(MISTAKES) {
        site.write("runbell.toml", content);
        assert_finds_every_mistake(&site.run(&["check"]).await.failure());
    }
}

#[tokio::test]
async fn the_verdict_comes_as_json_too() {
    let site = Site::new(MISTAKES);
    let report: Value = serde_json::from_str(&site.run(&["check", "--json"]).await.with_code(1).stdout).unwrap();
    let lines: Vec<_> = items(&report["problems"]).iter().map(|problem| &problem["line"]).collect();
    assert_eq!((&report["valid"], json!(lines)), (&json!(false), json!(PROBLEMS.map(|(line, _)| line))));
    assert_eq!(
        [&report["problems"][0]["file"], &report["problems"][0]["hint"]],
        ["runbell.toml", "did you mean `slack`?"]
    );

    site.configure(&one_channel("type = 'log'"));
    let report: Value = serde_json::from_str(&site.run(&["check", "--json"]).await.success()).unwrap();
    assert_eq!((&report["valid"], &report["problems"]), (&json!(true), &json!([])));
    assert!(!site.path("data").exists());
}

#[tokio::test]
async fn a_file_that_is_missing_or_not_toml_is_explained() {
    let site = Site::empty();
    assert_has(site.run(&["check"]).await.failure(), &["runbell.toml", "runbell init"]);
    site.write("runbell.toml", "[server]\ndata_dir = \"C:\\data\"\ntimezone = “UTC”\n");
    assert_has(
        site.run(&["check"]).await.failure(),
        &["runbell.toml:2", "single quotes", "runbell.toml:3", "straight"],
    );
}

#[tokio::test]
async fn included_files_are_found_from_the_main_file_and_blamed_by_name() {
    let site = Site::empty();
    site.write("etc/bell.toml", format!("include = 'rules\\*.toml'\n{}", channel("log", "type = 'log'")));
    site.write("etc/rules/a.toml", rule("first", &["log"], ""));
    site.write("etc/rules/b.toml", rule("second", &["log"], ""));
    let check = ["check", "--config", "etc/bell.toml"];
    assert_has(site.run(&check).await.success(), &["2 rules", "1 channel"]);

    site.write("etc/rules/b.toml", rule("first", &["log"], ""));
    assert_has(site.run(&check).await.failure(), &["etc/rules/b.toml:2", "etc/rules/a.toml:2"]);
}

#[tokio::test]
async fn a_configuration_saved_on_windows_works_with_its_variables_and_files() {
    let hook = Mock::start(Service::Webhook).await;
    let config = "[server]\nlisten = '127.0.0.1:0'\n".to_owned()
        + &channel("out", "type = 'webhook'\nurl = '${HOOK_URL}'\nsecret = '${file:keys/hook}'")
        + &rule("失败", &["out"], "body = '''\nfirst\n{{ message }}'''");
    let secrets = saved_on_windows(&format!("{}\n", hook.secret().unwrap()));
    for (config, secret) in saved_on_windows(&config).into_iter().zip(secrets) {
        let site = Site::empty().with_env("HOOK_URL", &hook.url());
        site.write("runbell.toml", config);
        site.write("keys/hook", secret);
        let host = Host::start_in(site).await;
        host.attempted(&host.send(failure("etl", "second")).await).await;
    }
    let posts = hook.posts();
    let told = posts.iter().map(|post| [&post.json["data"]["rule"], &post.json["data"]["body"]]);
    assert_eq!(told.collect::<Vec<_>>(), [["失败", "first\nsecond"]; 2], "{:?}", hook.refusals());
}

#[tokio::test]
async fn every_example_is_valid() {
    for example in files_in_checkout("examples/**/runbell.toml") {
        let scenarios = std::fs::read_to_string(example.with_file_name("scenarios.toml")).unwrap_or_default();
        let scenarios = toml::de::DeTable::parse(&scenarios).unwrap().into_inner();
        let variables = scenarios.get("env").and_then(|env| env.get_ref().as_table()).into_iter().flatten();
        let site = variables.fold(Site::empty(), |site, (name, value)| {
            site.with_env(name.get_ref(), value.get_ref().as_str().expect("a string"))
        });
        assert_has(site.run(&["check", "--config", example.to_str().unwrap()]).await.success(), &["is valid"]);
    }
}
