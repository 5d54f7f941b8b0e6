//! The real host in a temporary folder, seen through its own API.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use axum::http::Method;
use clap::Args;
use runbell_engine::text::snippet;
use runbell_store::Commit;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::signal::unix::SignalKind;

use super::client::{Client, local_url};
use super::logging::Logging;
use super::report::{decision, items, text};
use super::{Result, block_on, say};
use crate::activity::{self, Hour};
use crate::config::{Config, Server};
use crate::host::{Host, catch, stop_signal};
use crate::{access, clock, storage};

const CONFIG: &str = include_str!("../../../examples/demo/runbell.toml");
const NIGHT: &str = include_str!("../../../examples/demo/night.jsonl");
/// `NIGHT` is in the first hours of this date, which become the hours just past.
const SAMPLE_DATE: &str = "2027-01-01";
const NIGHT_HOURS: u64 = 6;
/// The sample events in each hour before this one, oldest first.
const EARLIER_HOURS: [u64; 23] =
    [38, 44, 52, 47, 58, 64, 55, 49, 42, 36, 31, 34, 28, 33, 46, 61, 78, 92, 84, 71, 66, 57, 62];
/// Jobs that have run well on the days before, each with its usual minutes.
const USUAL_RUNS: [(&str, u64); 7] = [
    ("backup.postgres", 24),
    ("etl.customers", 9),
    ("etl.orders", 12),
    ("ml.train-ranking", 41),
    ("reports.refresh", 6),
    ("search.reindex", 17),
    ("sync.crm", 3),
];
const DAY: Duration = Duration::from_hours(24);
const REQUEST_SHOWN_BYTES: usize = 96;

#[derive(Args)]
pub(super) struct Demo {
    /// Exit after the sample night, instead of serving until Ctrl-C
    #[arg(long)]
    once: bool,
    /// Where to listen [default: 127.0.0.1:8470, or a free port if that is taken]
    #[arg(long)]
    listen: Option<SocketAddr>,
}

impl Demo {
    pub fn run(self) -> Result {
        Logging::WARNINGS.start();
        let cannot_write = |error| format!("cannot write to a temporary folder: {error}");
        let folder = tempfile::Builder::new().prefix("runbell-demo-").tempdir().map_err(cannot_write)?;
        let path = folder.path().join("runbell.toml");
        std::fs::write(&path, CONFIG).map_err(cannot_write)?;
        say("Starting Runbell. The first time, it takes a few seconds to compile its plugins.");
        let mut config = Config::load(&path)?;
        config.server.listen = self.listen.unwrap_or_else(free_address);
        let data_dir = config.server.data_dir.clone();
        chart_earlier_hours(&config.server).map_err(|error| format!("cannot prepare the demo's store: {error}"))?;

        block_on(async {
            // A demo must not outlive its terminal.
            let (stop, mut hangups) = (stop_signal()?, catch(SignalKind::hangup())?);
            let host = Host::start(path, config).await?;
            let token = access::read_admin_token(&data_dir).map_err(cannot_write)?.secret;
            let url = local_url(host.address);
            let client = Client::new(&url, token.clone())?;
            let show = async {
                play_earlier_days(&client).await?;
                let last = play_night(&client).await?;
                suggest(&url, token.expose_secret(), &last, self.once);
                if self.once {
                    return Ok(());
                }
                let last = play_today(&client).await?;
                let link = client.send(Method::POST, "sign-in-links", &json!({})).await?;
                say(format!(
                    "\nOpen the console. The link works once, within 15 minutes; after that, sign in with the token above:\n\n  {url}{}",
                    text(&link["path"])
                ));
                say("\nServing until Ctrl-C. The token and the data last only as long as this demo.");
                watch(&client, last).await
            };
            let shown = tokio::select! {
                shown = show => shown,
                () = stop => Ok(()),
                _ = hangups.recv() => Ok(()),
            };
            host.stop().await?;
            shown
        })
    }
}

fn free_address() -> SocketAddr {
    let usual = Server::USUAL_ADDRESS;
    if TcpListener::bind(usual).is_ok() { usual } else { SocketAddr::new(usual.ip(), 0) }
}

/// The chart counts an event when it arrives, so no event that is posted now can fill its past.
fn chart_earlier_hours(server: &Server) -> runbell_store::Result<()> {
    let (mut store, now) = (storage::open(server)?, clock::now());
    let hours = activity::last_day(&*store.reader, now)?.into_iter().zip(EARLIER_HOURS);
    let notes = hours.map(|(hour, events)| Hour { events, sent: events / 6 + events % 5, ..hour }.note()).collect();
    let (fence, _) = store.writer.lead()?;
    store.writer.commit(fence, Commit { notes, ..Commit::default() }, now)?;
    store.writer.sync()
}

/// So that the console has runs to plot.
async fn play_earlier_days(client: &Client) -> Result {
    let now = clock::now();
    let runs = (1..9).rev().flat_map(|days_ago| {
        USUAL_RUNS.map(|(job, minutes)| {
            let (start, percent) = (now - DAY * days_ago, 85 + (u64::from(days_ago) * 17 + minutes) % 30);
            let end = start + Duration::from_secs(minutes * 60 * percent / 100);
            json!({"job": job, "kind": "succeeded", "env": "prod", "run": 20 - days_ago, "started_at": start.0, "time": end.0})
        })
    });
    client.send(Method::POST, "events", &runs.collect()).await.map(drop)
}

/// What only the console shows: a run that is late just now, dirty rows and a silence. Gives the last event's id.
async fn play_today(client: &Client) -> Result<String> {
    let silence = json!({"jobs": "sync.*", "for": "4h", "reason": "The CRM is being upgraded", "author": "ana"});
    client.send(Method::POST, "silences", &silence).await?;
    let dirty = json!([
        {"object": "customers", "reason": "value_too_long", "count": 412},
        {"object": "addresses", "reason": "null_in_required_field", "count": 37},
    ]);
    let start = clock::now() - Duration::from_mins(75);
    let events = json!([
        {"job": "ml.train-ranking", "kind": "started", "env": "prod", "run": 20, "time": start.0},
        {"job": "etl.customers", "kind": "dirty_data", "env": "prod", "dirty": dirty},
        {"job": "sync.crm", "kind": "failed", "env": "prod", "run": 20, "message": "503 Service Unavailable"},
    ]);
    let receipt = client.send(Method::POST, "events", &events).await?;
    Ok(items(&receipt["ids"]).last().map(text).unwrap_or_default().to_owned())
}

/// Gives the last event's id.
async fn play_night(client: &Client) -> Result<String> {
    say(
        "Here is a night of events, each posted over HTTP. The log channel prints its messages. The other\nchannels are in dry_run: they build and record their requests, and send nothing.",
    );
    let now = clock::now();
    let night = (0..NIGHT_HOURS).fold(NIGHT.to_owned(), |night, hour| {
        let sample = format!("{SAMPLE_DATE}T{hour:02}");
        night.replace(&sample, &(now - Duration::from_hours(NIGHT_HOURS - hour)).to_string()[..sample.len()])
    });
    let mut last = String::new();
    for line in night.lines() {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        say(format!(
            "\n▶ {}  {} {}",
            text(&event["time"]).get(11..16).unwrap_or_default(),
            text(&event["job"]),
            text(&event["kind"])
        ));
        last = text(&client.call(Method::POST, "events", line.into()).await?["ids"][0]).to_owned();
        show_outcome(client, &last).await?;
    }
    Ok(last)
}

async fn show_outcome(client: &Client, id: &str) -> Result {
    let outcome = loop {
        let outcome = client.get(&format!("events/{id}")).await?;
        if outcome["decided"] == true
            && items(&outcome["deliveries"]).all(|delivery| items(&delivery["attempts"]).len() > 0)
        {
            break outcome;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    };
    items(&outcome["decisions"]).for_each(|made| say(format!("  {}", decision(made))));
    for delivery in items(&outcome["deliveries"]) {
        if let Some(request) = delivery["attempts"][0]["request"].as_str() {
            let (head, body) = request.split_once("\n\n").unwrap_or_default();
            let gist = if head.starts_with("POST") { body } else { head };
            say(format!("  → {:<8} {}", text(&delivery["channel"]), snippet(gist, REQUEST_SHOWN_BYTES)));
        }
    }
    Ok(())
}

fn suggest(url: &str, token: &str, last: &str, once: bool) {
    let auth = format!("-H 'Authorization: Bearer {token}'");
    let event = r#"{"job": "my.job", "kind": "failed", "env": "prod", "message": "disk full"}"#;
    say(if once {
        "\nWithout --once the host keeps serving, and you can post an event of your own:\n"
    } else {
        "\nPost an event of your own:\n"
    });
    say(format!("  curl {url}/api/v1/events {auth} -d '{event}'\n"));
    say(format!(
        "See why an event was or was not told, with each request in full:\n\n  curl {url}/api/v1/events/{last} {auth}"
    ));
}

/// Shows what becomes of the events that the user posts.
async fn watch(client: &Client, mut last: String) -> Result {
    loop {
        tokio::time::sleep(Duration::from_millis(300)).await;
        let page = client.get("events?limit=20").await?;
        let new: Vec<_> = items(&page["items"]).take_while(|item| text(&item["id"]) != last).collect();
        for item in new.into_iter().rev() {
            last = text(&item["id"]).to_owned();
            say(format!("\n▶ {} {} ({last})", snippet(text(&item["event"]["job"]), 80), text(&item["event"]["kind"])));
            show_outcome(client, &last).await?;
        }
    }
}
