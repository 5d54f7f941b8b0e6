//! A run's events, from when they happen until the host has them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use axum::http::{Method, StatusCode};
use parking_lot::Mutex;
use runbell_delivery::Secrets;
use runbell_engine::Moment;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::spool::{Name, Spool};
use super::{Job, warn};
use crate::commands::client::Client;
use crate::commands::{Failure, Result};
use crate::text;

const TAIL_BYTES: usize = 4 << 10;
const TAIL_LINES: usize = 20;
/// Proxies commonly stop at 1 MB.
const BATCH_BYTES: usize = 512 << 10;

pub(super) struct Reporter {
    /// What each of the run's events has.
    common: Value,
    run: String,
    client: std::result::Result<Client, String>,
    spool: Option<Spool>,
    /// For the job, and for the host and token. A kept event goes with the next run that shares either: so it
    /// reaches no stranger's host, and is not stranded when its job's address or token is put right.
    tags: Vec<String>,
    /// The run's own, by name. The disk may be what the job failed of.
    unsent: Mutex<BTreeMap<String, String>>,
}

impl Reporter {
    pub fn new(job: &Job, client: Result<Client>, spool: Option<PathBuf>) -> Self {
        let client = client.map_err(words);
        let route = client.as_ref().ok().map(|client| format!("{} {}", client.base, client.token.expose_secret()));
        let tags = [json!([job.job, job.env]).to_string()].into_iter().chain(route).map(text::short_digest).collect();
        let run = format!("{:016x}", getrandom::u64().unwrap_or(std::process::id().into()));
        Self { common: json!(job), run, client, spool: Spool::open(spool), tags, unsent: Mutex::default() }
    }

    /// The last lines of standard error. The command has the token in its environment, and may have printed it.
    pub fn tail(&self, stderr: &[u8]) -> String {
        let mut secrets = Secrets::default();
        self.client.iter().for_each(|client| secrets.add(client.token.expose_secret()));
        std::env::var("RUNBELL_TOKEN").iter().for_each(|token| secrets.add(token.trim()));
        let text = secrets.hide(&text::decode(stderr), &[]).trim_end().to_owned();
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES))..];
        text[text.rmatch_indices('\n').nth(TAIL_LINES - 1).map_or(0, |(at, _)| at + 1)..].to_owned()
    }

    /// True if it will outlive this process.
    pub fn add(&self, mut event: Value, time: Moment) -> bool {
        let id = format!("{}-{}", self.run, if event["kind"] == "started" { 1 } else { 2 });
        for (field, value) in self.common.as_object().into_iter().flatten() {
            event[field] = value.clone();
        }
        (event["id"], event["run"], event["time"]) = (json!(id), json!(self.run), json!(time.to_string()));
        let name = Name { time, id: &id, tags: &self.tags, is_failure: event["message"].is_string() }.text();
        let is_kept = self.spool.as_ref().is_some_and(|spool| spool.keep(&name, &event.to_string()).is_ok());
        self.unsent.lock().insert(name, event.to_string());
        is_kept
    }

    /// Sends all that waits, oldest first.
    pub async fn send(&self) -> std::result::Result<(), String> {
        let client = self.client.as_ref()?;
        let mut waiting = self.unsent.lock().clone();
        if let Some(spool) = &self.spool {
            let kept = spool.tagged(&self.tags).into_iter();
            waiting.extend(kept.filter_map(|name| spool.read(&name).map(|event| (name, event))));
        }
        while !waiting.is_empty() {
            let mut body = String::new();
            let fits = |(_, event): &(&String, &String)| (body.len() < BATCH_BYTES).then(|| body += event).is_some();
            let mut settled: Vec<_> = waiting.iter().take_while(fits).map(|(name, _)| name.clone()).collect();
            let (status, answer) = client.exchange(Method::POST, "events", body.into()).await.map_err(words)?;
            let refused = answer["item"].as_u64().and_then(|item| settled.get(item as usize));
            match refused.filter(|_| status == StatusCode::BAD_REQUEST) {
                // It would be refused for ever, and all the others with it.
                Some(name) => {
                    warn(&format!("the host refused an event: {}", answer["detail"].as_str().unwrap_or_default()));
                    settled = vec![name.clone()];
                }
                None => {
                    let receipt = client.judge(status, answer).map_err(words)?;
                    receipt["ids"].as_array().ok_or("what answers is not Runbell's API")?;
                }
            }
            for name in settled {
                waiting.remove(&name);
                self.unsent.lock().remove(&name);
                self.spool.iter().for_each(|spool| spool.remove(&name));
            }
        }
        Ok(())
    }
}

fn words(failure: Failure) -> String {
    match failure {
        Failure::Message(message) => message,
        _ => "the host cannot be looked up".into(),
    }
}
