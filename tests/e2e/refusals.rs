//! The mistakes in rules and channels that `runbell check` refuses, and the limits that it holds them to.

use serde_json::Value;

use crate::harness::*;

const SETTING: &str = r#"[users.ana]
email = "ana@example.test"
roles = "dba"
departments = "finance"
[users.cy]
phone = "+8613900000000"
[channels.log]
type = "log"
[channels.mail]
type = "email"
host = "smtp.example.test"
from = "bell@example.test"
"#;

/// The problems of a configuration that ends with `mistake`.
async fn problems(mistake: &str) -> Value {
    let exit = Site::new(&[SETTING, mistake].concat()).run(&["check", "--json"]).await;
    let problems = only(&json_lines(&exit.stdout))["problems"].clone();
    exit.with_code(i32::from(!items(&problems).is_empty()));
    problems
}

/// The mistake must be the only problem, and be blamed on its last line.
async fn assert_refused(mistake: &str, message: &str, hint: &str) {
    let problems = problems(mistake).await;
    assert_eq!(items(&problems).len(), 1, "{mistake}\n{problems:#}");
    let (problem, line) = (&problems[0], [SETTING, mistake.trim_end()].concat().lines().count());
    assert!(problem["file"] == "runbell.toml" && problem["line"] == line, "not on line {line}: {problem}");
    assert_has(text(&problem["message"]), &[message]);
    assert_has(text(&problem["hint"]), &[hint]);
}

fn logging(settings: &str) -> String {
    rule("mine", &["log"], settings)
}

fn hook(url: &str) -> String {
    channel("hook", &format!("type = 'webhook'\nurl = {url}"))
}

#[tokio::test]
async fn each_mistake_is_refused_on_its_line_with_a_hint() {
    for (mistake, message, hint) in [
        (
            logging("") + "[[rules]]\nchannels = 'log'\nname = 'mine'",
            "taken by the rule at runbell.toml:14",
            "own name",
        ),
        (logging("to = ['bo@example.test', 'Bo <BO@example.test>']"), "twice", "remove one"),
        (logging("to = ['+8613800000000',\n'+86 138 0000 0000']"), "twice", "remove one"),
        (logging("to = ['role:dba', 'role:DBA']"), "twice", "remove one"),
        (rule("mine", &["log", "log"], ""), "\"log\" twice", "remove one"),
        (logging("on = []"), "`on` is empty", "at least one"),
        (rule("mine", &[], ""), "`channels` is empty", "at least one"),
        (rule("mine", &["mail"], ""), "nobody to send to", "`to`"),
        (rule("mine", &["mail"], "to = ['all', 'user:cy', '+8613800000000']"), "nobody to send to", "`to`"),
        (logging("escalate = [{ after = '5m', channels = 'mail' }]"), "nobody to send to", "`to`"),
        ("[admin]\nchannels = 'mail'".into(), "nobody to send to", "`to`"),
        (logging("to = '{{ owner }}@example.test'"), "placeholder", "\"owner\""),
        (logging("to = '%taskname%@example.test'"), "placeholder", "\"owner\""),
        ("[jobs.etl]\nowner_override = '%env%@example.test'".into(), "placeholder", "\"owner\""),
        (logging("to = 'user:anna'"), "not in [users]", "did you mean `ana`?"),
        (logging("to = 'ana'"), "not a recipient", "did you mean `user:ana`?"),
        ("[jobs.etl]\nowner = 'anna'".into(), "not in [users]", "did you mean `ana`?"),
        (logging("to = 'role:dbas'"), "the role \"dbas\"", "did you mean `dba`?"),
        (logging("to = 'department:sales'"), "the department \"sales\"", "finance"),
        (rule("mine", &["mial"], ""), "not a channel", "did you mean `mail`?"),
        (logging("on = ['failed',\n'recoverd']"), "not a kind", "did you mean `recovered`?"),
        (logging("when = 'lables.team'"), "unknown variable `lables`", "did you mean `labels`?"),
        (logging("title = '{{ jbo }}'"), "unknown variable `jbo`", "did you mean `job`?"),
        (logging("body = '{{ warehouse }}'"), "unknown variable `warehouse`", "`data.warehouse`"),
        (hook("'https://a.example.test/x；https://b.example.test/y'"), "not several", "its own channel"),
        (hook("['https://a.example.test', 'https://b.example.test']"), "not several", "its own channel"),
        (hook("'https://a.example.test/x,https://b.example.test/y'"), "not several", "its own channel"),
        (hook("'https://a.example.test/x; HTTPS://b.example.test/y'"), "not several", "its own channel"),
    ] {
        assert_refused(&mistake, message, hint).await;
    }
}

#[tokio::test]
async fn each_mistake_in_what_is_expected_of_a_job_is_refused() {
    let job = |settings: &str| format!("[jobs.etl]\n{settings}\n");
    for (mistake, message, hint) in [
        (job("running = { warn = '2h', timeout = '30m' }"), "`timeout` is below `warn`", "swap them"),
        (job("[jobs.etl.waiting]\nwarn = '61s'\ntimeout = '1m'"), "`timeout` is below `warn`", "swap them"),
        (job("finish_by = { warn = '10:00', timeout = '09:00' }"), "`timeout` is below `warn`", "the same day"),
        (job("running = '30m'"), "a warning or a timeout", "{ warn = "),
        (job("finish_by = { warn = '25:00' }"), "not a time of day", "09:00"),
        (job("schedule = '0 25 * * *'"), "not a cron schedule: \"0 25 * * *\"", "hour 0-23"),
        (job("schedule = '0 0 2 * * *'"), "not a cron schedule", "five fields"),
        (job("schedule = '0 2 30 2 *'"), "not a cron schedule", "five fields"),
        (job("schedule = '1h'"), "not a cron schedule", "use `every`"),
        (job("schedule = '@daily'\nevery = '1h'"), "cannot be used with `schedule`", "keep one"),
        (logging("on = 'overdue'"), "only for `overdue`", "running = "),
        (job("running = { warn = 0 }") + &logging("on = 'overdue'"), "only for `overdue`", "running = "),
        (job("running = { timeout = '1h' }") + &logging("on = 'overdue'"), "has a `warn`", "running = "),
        (job("running = { warn = '1h' }") + &logging("jobs = 'web'\non = 'overdue'"), "rule's jobs", "running = "),
    ] {
        assert_refused(&mistake, message, hint).await;
    }
    for fine in [
        job("running = { warn = '1h', timeout = '1h' }") + &logging("jobs = 'e*'\non = 'overdue'"),
        job("running = { warn = '1h', timeout = 0 }\nfinish_by = { warn = 0 }\nevery = 0\ndirty_limit = 0"),
    ] {
        assert_eq!(items(&problems(&fine).await), [] as [Value; 0]);
    }
}

#[tokio::test]
async fn each_limit_is_exact() {
    fn sender(chars: usize) -> String {
        format!("from = '{:财<name$} <fin@example.test>'", "", name = chars - " <fin@example.test>".len())
    }
    /// With the commas between them, the addresses have this many characters.
    fn recipients(chars: usize) -> String {
        let address = |number, chars: usize| format!("{number:0>width$}@example.test", width = chars - 13);
        let to: Vec<_> = (0..49).map(|number| address(number, 39)).chain([address(49, chars - 49 * 40)]).collect();
        logging(&format!("to = {to:?}"))
    }
    fn rules_on_one_job(count: usize) -> String {
        let by_name = (0..count).map(|number| rule(&format!("rule-{number}"), &["log"], "jobs = 'etl'"));
        rule("by-glob", &["log"], "jobs = 'et*'") + &by_name.collect::<String>()
    }
    let mail_channel =
        |chars| channel("post", &format!("type = 'email'\nhost = 'smtp.example.test'\n{}", sender(chars)));
    for (config, most, hint) in [
        (rules_on_one_job as fn(usize) -> String, 50, "merge rules"),
        (|chars| logging(&sender(chars)), 200, "shorten"),
        (mail_channel, 200, "shorten"),
        (|chars| logging(&format!("title = '{}'", "题".repeat(chars))), 200, "`body`"),
        (|rows| format!("[jobs.etl]\ndirty_limit = {rows}"), 100_000, "reset"),
        (recipients, 2000, "mailing list"),
        (
            |minutes| logging(&format!("throttle = {{ every = '{minutes}m', per = 'rule' }}")),
            999_999,
            "enabled = false",
        ),
    ] {
        assert_eq!(items(&problems(&config(most)).await), [] as [Value; 0]);
        assert_refused(&config(most + 1), &most.to_string(), hint).await;
    }
}

#[tokio::test]
async fn what_only_looks_like_a_mistake_is_accepted() {
    let config = hook("'https://relay.example.test/?to=https://b.example.test/y'")
        + &rule("mine", &["mail"], "to = ['user:ana', 'role:dba', 'ana@example.test', 'a%b@example.test']")
        + &rule("owners", &["mail"], "to = 'owner'\non = 'backend.unreachable'\ntitle = '100% {{ data.anything }}'");
    assert_eq!(items(&problems(&config).await), [] as [Value; 0]);
}
