//! The release host with default settings, a token, a `when` condition, the default template and a signed webhook.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Contender;
use crate::event::{Event, JOB_PREFIX, NOTIFIED_TEAM, job_name};
use crate::http::{self, TOKEN};
use crate::machine;
use crate::workload::Load;

pub const CONFIG_FILE: &str = "runbell.toml";
pub const WEBHOOK_SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const DECISION_PATIENCE: Duration = Duration::from_secs(60);

pub struct Runbell(PathBuf);

impl Runbell {
    pub fn find(given: Option<PathBuf>) -> Result<Self> {
        given.map_or_else(build, Ok).map(Self)
    }

    /// The start of the event's run. An alarm has its run's labels, so the text that the sink looks for is in one.
    pub fn encode_start(event: &Event, since_epoch: Duration) -> Value {
        json!({
            "id": event.id,
            "job": event.job,
            "kind": "started",
            "env": "prod",
            "run": event.id,
            "started_at": since_epoch.as_millis() as u64,
            "labels": { "team": event.team, "note": event.message },
            "url": event.url,
        })
    }
}

fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--release", "-p", "runbell", "--message-format=json-render-diagnostics"]);
    // `cargo run` describes this package in the environment, and build scripts that watch it would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    let messages = machine::output_of(&mut cargo)?;
    let executable = |line| Some(PathBuf::from(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?));
    messages.lines().rev().find_map(executable).context("the build made no executable")
}

impl Contender for Runbell {
    const NAME: &str = "Runbell";
    const READY_PATH: &str = "/readyz";
    const INTAKE_PATH: &str = "/api/v1/events";

    fn program(&self) -> &Path {
        &self.0
    }

    fn configure(folder: &Path, address: SocketAddr, sink: SocketAddr, load: &Load, store: Option<&str>) -> Result<()> {
        let store = store.map(|url| format!("store = '{url}'")).unwrap_or_default();
        let mut config = format!(
            r#"[server]
listen = "{address}"
data_dir = "data"
{store}

[tokens.bench]
secret = "{TOKEN}"
scopes = ["send", "read"]

[channels.sink]
type = "webhook"
url = "http://{sink}/"
secret = "{WEBHOOK_SECRET}"
"#
        );
        let mut on = "";
        if let Some(warning) = load.running_warning {
            config += &format!("\n[jobs.'{JOB_PREFIX}*']\nrunning = {{ warn = '{}s' }}\n", warning.as_secs());
            on = "on = ['overdue']\n";
        }
        let selections =
            if load.rule_per_job { (0..load.jobs).map(job_name).collect() } else { vec![format!("{JOB_PREFIX}*")] };
        for (index, jobs) in selections.iter().enumerate() {
            config += &format!(
                r#"
[[rules]]
name = "rule-{index}"
jobs = ["{jobs}"]
when = "labels.team == '{NOTIFIED_TEAM}'"
channels = ["sink"]
{on}"#
            );
        }
        Ok(fs::write(folder.join(CONFIG_FILE), config)?)
    }

    fn command(&self, folder: &Path, _: SocketAddr) -> Command {
        let mut command = Command::new(&self.0);
        command.args(["serve", "--config"]).arg(folder.join(CONFIG_FILE));
        command
    }

    fn encode(event: &Event) -> Value {
        json!({
            "id": event.id,
            "job": event.job,
            "kind": "failed",
            "env": "prod",
            "run": event.id,
            "labels": { "team": event.team },
            "message": event.message,
            "url": event.url,
        })
    }

    async fn until_decided(address: SocketAddr, last_answer: &[u8]) -> Result<()> {
        let deadline = Instant::now() + DECISION_PATIENCE;
        loop {
            let record = last_event(address, last_answer).await?;
            if record["decided"] == true {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "undecided after {DECISION_PATIENCE:?}: {record}");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    async fn ensure_waiting(address: SocketAddr, last_answer: &[u8], _: usize) -> Result<()> {
        let record = last_event(address, last_answer).await?;
        ensure!(record["deliveries"][0]["state"] == "pending", "the last event has no delivery waiting: {record}");
        Ok(())
    }
}

async fn last_event(address: SocketAddr, last_answer: &[u8]) -> Result<Value> {
    let answer: Value = serde_json::from_slice(last_answer)?;
    let id = answer["ids"].as_array().and_then(|ids| ids.last()).with_context(|| format!("no ids in {answer}"))?;
    let path = format!("{}/{}", Runbell::INTAKE_PATH, id.to_string().trim_matches('"'));
    Ok(serde_json::from_str(&http::get(address, &path).await.context(path)?)?)
}
