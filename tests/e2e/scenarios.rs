//! `runbell test`, and with it the project's own scenario files.

use serde_json::json;

use crate::harness::*;

/// Its `expect` is to follow, on line 7.
const SCENARIO: &str = r#"[[scenario]]
name = "a burst"
steps = [
  { at = "10:00", job = "etl", kind = "failed", message = "disk full" },
  { at = "10:01", job = "etl", kind = "failed", message = "still full" },
]
"#;

async fn test(scenarios: &str, options: &[&str]) -> Exit {
    let site = Site::new(&(channel("log", "type = 'log'") + &rule("calm", &["log"], "throttle = '1h'")));
    site.write("scenarios.toml", scenarios);
    site.run(&[&["test", "scenarios.toml"], options].concat()).await
}

/// Each file has a process of its own, and so all of the harness's patience.
async fn assert_all_pass(glob: &str) {
    let mut failures = String::new();
    for file in files_in_checkout(glob) {
        let exit = Site::empty().run(&["test", file.to_str().unwrap()]).await;
        if exit.code != Some(0) {
            failures += &format!("{}:\n{}{}\n", file.display(), exit.stdout, exit.stderr);
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[tokio::test]
async fn the_rule_scenarios_pass() {
    assert_all_pass("tests/scenarios/*.toml").await;
}

#[tokio::test]
async fn the_examples_scenarios_pass() {
    assert_all_pass("examples/*/scenarios.toml").await;
}

#[tokio::test]
async fn a_missing_extra_or_differing_message_fails_with_a_diff_and_reasons() {
    let right = format!("{SCENARIO}expect = [{{ at = '10:00', title = 'etl failed' }}]\n");
    assert_has(test(&right, &[]).await.success(), &["ok    a burst", "1 passed, 0 failed"]);

    let extra = "+ sent     2027-01-04 10:00:00 calm → log: etl failed";
    for (expect, diff) in [
        ("[{ at = '10:00' }, { at = '10:01' }]", &["- expected 2027-01-04 10:01:00 (scenarios.toml:7)"][..]),
        ("[]", &[extra]),
        ("[{ at = '10:00', body = 'no route' }]", &["- expected", "its body lacks \"no route\"", extra]),
    ] {
        let scenarios = format!("{SCENARIO}expect = {expect}\n{}", right.replace("a burst", "sound"));
        let said = test(&scenarios, &[]).await.with_code(1).stdout;
        assert_has(&said, diff);
        assert_has(&said, &["FAIL  a burst (scenarios.toml:1)", "skipped, since the throttle", "1 passed, 1 failed"]);

        let lines = json_lines(&test(&scenarios, &["--json"]).await.with_code(1).stdout);
        assert_eq!(json!([lines[0]["passed"], lines[1]["passed"]]), json!([false, true]));
    }
}

#[tokio::test]
async fn a_malformed_file_is_reported_with_its_line() {
    let sound = format!("{SCENARIO}expect = [{{ at = '10:00' }}]\n");
    for (from, to, line, words) in [
        ("\"a burst\"", "\"a burst", 2, "not valid TOML"),
        ("name", "nmae", 2, "did you mean `name`?"),
        ("\"10:01\"", "\"25:61\"", 5, "\"10:00\""),
        ("at = \"10:01\", ", "", 5, "`at` is missing"),
        ("\"failed\", message = \"still", "\"exploded\", message = \"still", 5, "`kind`"),
        ("job = \"etl\", kind = \"failed\", message = \"still full\"", "silence = { jobs = 'etl' }", 5, "must end"),
        (", job = \"etl\", kind = \"failed\", message = \"still full\"", "", 5, "`job`"),
        ("{ at = '10:00' }", "{ titel = 'etl' }", 7, "did you mean `title`?"),
        ("{ at = '10:00' }", "1", 7, "must be a table"),
        ("expect = [{ at = '10:00' }]", "", 1, "`expect` is missing"),
        ("expect", "config.rules = [{ name = 'x', channels = 'gone' }]\nexpect", 7, "not a channel"),
        (&sound, "", 1, "`scenario` is missing"),
        (&sound, "scenario = []", 1, "is empty"),
    ] {
        let said = test(&sound.replacen(from, to, 1), &[]).await.with_code(1).stdout;
        assert_has(said, &[&format!("scenarios.toml:{line}: "), words, "0 passed"]);
    }
    let said = Site::empty().run(&["test", "gone.toml"]).await.with_code(1).stdout;
    assert_has(&said, &["gone.toml", "no such file"]);
    assert_lacks(said, &["runbell init"]);
}
