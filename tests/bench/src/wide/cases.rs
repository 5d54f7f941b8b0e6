//! The list of cases.

use std::pin::Pin;

use anyhow::Result;

use super::figure::Figure;
use super::site::Site;
use super::{actions, airflow, channels, history, jobs, rules, sources};

pub type Figures = Result<Vec<Figure>>;

pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    /// The usual size.
    pub size: usize,
    /// What the size counts.
    pub of: &'static str,
    pub run: for<'a> fn(&'a mut Site<'_>) -> Pin<Box<dyn Future<Output = Figures> + 'a>>,
}

macro_rules! cases {
    ($($name:literal, $size:literal $of:literal, $about:literal => $($run:ident)::+($($argument:expr),*);)*) => {
        pub const CASES: &[Case] = &[$(Case {
            name: $name,
            about: $about,
            size: $size,
            of: $of,
            run: |site| Box::pin($($run)::+(site, $($argument),*)),
        }),*];
    };
}

cases! {
    "idle", 10 "rules", "A host with a chat, a mail and a webhook channel, and nothing to do" => rules::idle();

    "airflow", 500 "requests", "Task events of about 30 kB, with schemas" => sources::each(airflow::request);
    "airflow-wide", 100 "columns", "200 task events with five tables of this many columns" => airflow::wide();
    "github", 500 "requests", "Signed workflow runs of about 20 kB" => sources::each(sources::github);
    "gitlab", 500 "requests", "Pipelines of up to 40 jobs" => sources::each(sources::gitlab);
    "alertmanager", 1000 "requests", "Groups of one alert" => sources::each(sources::alertmanager);
    "alertmanager-wide", 100 "alerts", "20 groups of this many alerts" => sources::alert_groups();
    "cloudevents", 1000 "requests", "Structured events" => sources::each(sources::cloudevents);
    "dolphinscheduler", 1000 "requests", "Workflow alerts" => sources::each(sources::dolphinscheduler);
    "json", 1000 "requests", "Bodies read by Jinja expressions" => sources::each(sources::json);
    "ping", 1000 "requests", "Ping addresses" => sources::each(sources::ping);
    "run", 20 "runs", "`runbell run` around a program that does nothing" => actions::wrapped();

    "dingtalk", 500 "messages", "Unpaced, to a stand-in" => channels::posted(&channels::DINGTALK);
    "lark", 500 "messages", "Unpaced, to a stand-in" => channels::posted(&channels::LARK);
    "wecom", 500 "messages", "Unpaced, to a stand-in" => channels::posted(&channels::WECOM);
    "teams", 500 "messages", "Unpaced, to a stand-in" => channels::posted(&channels::TEAMS);
    "slack", 500 "messages", "Unpaced, to a stand-in" => channels::posted(&channels::SLACK);
    "slack-bot", 500 "messages", "Unpaced, to a stand-in" => channels::posted(&channels::SLACK_BOT);
    "twilio", 500 "messages", "Unpaced, to a stand-in" => channels::posted(&channels::TWILIO);
    "aliyun-sms", 500 "messages", "To a stand-in" => channels::posted(&channels::ALIYUN);
    "webhook", 500 "messages", "Signed, to the sink" => channels::posted(&channels::WEBHOOK);
    "webhook-body", 500 "messages", "With a body of templates" => channels::posted(&channels::OWN_BODY);
    "log", 500 "messages", "To standard output" => channels::log();
    "inbox", 500 "messages", "To one user" => channels::inbox();
    "command", 100 "messages", "A shell appends each to a file" => actions::command();
    "database", 100 "messages", "PostgreSQL inserts each" => actions::database();
    "mail", 100 "messages", "To Mailpit, with STARTTLS and a login" => channels::mail();
    "slow-sink", 200 "messages", "To a webhook that takes 200 ms to answer" => channels::slow();
    "backlog", 20_000 "messages", "They wait for a webhook that is down, and then go" => channels::backlog();
    "storm", 30 "jobs", "They fail in 5 s, and each chat service hears at its own pace" => channels::storm();

    "hot-job", 10_000 "runs", "All of one job, overlapping" => jobs::hot();
    "jobs", 10_000 "jobs", "A run of each, under a schedule and a threshold" => jobs::many();
    "rules", 500 "rules", "Each with its own glob, condition and title" => rules::in_file();
    "stored-rules", 500 "rules", "The same, made through the API" => rules::stored();
    "silences", 100 "silences", "Each with its own glob" => rules::silences();
    "digest", 1000 "jobs", "They fail under one silence, which then ends" => rules::released();
    "simulate", 100_000 "events", "Runs of 1,000 jobs, under 50 rules" => rules::simulate();
    "replay", 10_000 "events", "A host's history, under the same rules" => history::replayed();
    "history", 100_000 "events", "Stored, with a message waiting for one in five" => history::stored();
}
