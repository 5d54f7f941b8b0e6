use std::path::PathBuf;

use axum::http::Method;
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::client::Connection;
use super::{Result, block_on, say};
use crate::access::Scope;
use crate::text::count;

#[derive(Args)]
pub(super) struct Send {
    #[command(flatten)]
    event: Fields,
    /// Send this file's events as they are: one JSON object, an array, or JSON Lines. `-` is standard input
    #[arg(long, short, conflicts_with_all = ["job", "kind", "message", "id", "run", "workflow", "group", "attempt", "max_attempts", "link", "labels"])]
    file: Option<PathBuf>,
    /// Print the host's answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args, Serialize)]
struct Fields {
    /// The job's name
    #[arg(required_unless_present = "file")]
    job: Option<String>,
    /// What happened, such as started, succeeded or failed
    #[arg(required_unless_present = "file")]
    kind: Option<String>,
    /// The error text
    #[arg(long, short, allow_hyphen_values = true)]
    message: Option<String>,
    /// The environment
    #[arg(long, env = "RUNBELL_ENV")]
    env: Option<String>,
    /// Your own key for the event, which makes sending it twice harmless
    #[arg(long)]
    id: Option<String>,
    /// The run, across its attempts
    #[arg(long)]
    run: Option<String>,
    /// The workflow that the job belongs to
    #[arg(long)]
    workflow: Option<String>,
    /// The job's group
    #[arg(long)]
    group: Option<String>,
    /// Which attempt this is, from 1
    #[arg(long)]
    attempt: Option<u32>,
    /// How many attempts the scheduler will make
    #[arg(long)]
    max_attempts: Option<u32>,
    /// A link to the run
    #[arg(long)]
    #[serde(rename = "url")]
    link: Option<String>,
    /// A label; give it once for each
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = super::input::label)]
    #[serde(serialize_with = "super::input::as_map")]
    labels: Vec<(String, String)>,
}

impl Send {
    pub fn run(self) -> Result {
        let client = self.connection.open(Scope::Send)?;
        let body = match &self.file {
            Some(path) => super::input::read(path)?,
            None => serde_json::json!(self.event).to_string().into(),
        };
        let receipt = block_on(client.call(Method::POST, "events", body))?;
        let number = |key| receipt[key].as_u64().unwrap_or(0) as usize;
        match receipt["ids"].as_array().map(Vec::as_slice) {
            _ if self.json => say(&receipt),
            Some([Value::String(id)]) if number("duplicates") == 0 => say(format!("accepted as {id}")),
            Some([Value::String(id)]) => say(format!("a duplicate of {id}")),
            _ => say(format!(
                "accepted {}, with {}",
                count(number("accepted"), "event"),
                count(number("duplicates"), "duplicate")
            )),
        }
        Ok(())
    }
}
