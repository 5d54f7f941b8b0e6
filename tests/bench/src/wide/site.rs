//! One case's folder and host, and the ways in which a user reaches them.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::net::TcpSocket;
use tokio::process::Command;

use super::made::{self, Made};
use crate::contender::{CONFIG_FILE, Contender, Runbell, WEBHOOK_SECRET};
use crate::http::{self, TOKEN};
use crate::server::Server;
use crate::sink::{self, Manner, Sink};
use crate::{load, report};

/// Tells the channel `out` of every failure.
pub const FAILURES_RULE: &str = "[[rules]]\nname = 'failures'\non = 'failed'\nchannels = 'out'\n";
pub const BY_TICKET: Manner = Manner { number_in: made::ticket_in, ..Manner::PLAIN };

const BATCH_EVENTS: usize = 100;
const BATCH_BYTES: usize = 1 << 20;
const COUNT_PATIENCE: Duration = Duration::from_secs(120);
const REPEATS: usize = 5;

pub struct Site<'a> {
    pub size: usize,
    /// Of the amounts that are the same at either size. It is 1 but in a trial.
    pub divisor: usize,
    pub made: Made,
    /// How many requests are under way at once.
    pub connections: usize,
    pub folder: &'a Path,
    pub address: SocketAddr,
    pub sink_address: SocketAddr,
    /// It refuses connections until the sink is opened.
    sink_port: Option<TcpSocket>,
    runbell: &'a Runbell,
}

impl<'a> Site<'a> {
    pub fn new(runbell: &'a Runbell, folder: &'a Path, size: usize, seed: u64) -> Result<Self> {
        let (sink_port, made) = (sink::reserve_port()?, Made { random: fastrand::Rng::with_seed(seed), failures: 0 });
        let (address, sink_address) = (sink::reserve_port()?.local_addr()?, sink_port.local_addr()?);
        let sink_port = Some(sink_port);
        Ok(Self { size, divisor: 1, made, connections: 8, folder, address, sink_address, sink_port, runbell })
    }

    /// The channel `out`, as a signed webhook to the sink.
    pub fn webhook(&self) -> String {
        format!(
            "[channels.out]\ntype = 'webhook'\nurl = 'http://{}/'\nsecret = '{WEBHOOK_SECRET}'\n",
            self.sink_address
        )
    }

    /// Writes the configuration, and has its plugins compiled, so that no figure includes that.
    pub async fn configure(&self, sections: &str) -> Result<()> {
        let server = format!("[server]\nlisten = '{}'\ndata_dir = 'data'\n", self.address);
        let token = format!("[tokens.bench]\nsecret = '{TOKEN}'\nscopes = 'admin'\n");
        fs::write(self.folder.join(CONFIG_FILE), server + &token + sections)?;
        self.command(&["check"]).await.map(drop)
    }

    pub async fn serve(&self, sections: &str) -> Result<Server> {
        self.configure(sections).await?;
        self.start().await
    }

    pub async fn start(&self) -> Result<Server> {
        Server::start(self.runbell, self.folder, self.address).await
    }

    /// What it prints.
    pub async fn command(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(self.runbell.program());
        // The caller's own would lead to another host.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("RUNBELL_")) {
            command.env_remove(name);
        }
        command.env("NO_PROXY", self.address.ip().to_string());
        let output = command.args(arguments).current_dir(self.folder).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "{arguments:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The median time of a command, which must print `expected`.
    pub async fn time_command(&self, arguments: &[&str], expected: &str) -> Result<Duration> {
        typical(async || ensure_has(&self.command(arguments).await?, expected)).await
    }

    pub async fn api(&self, method: &str, route: &str, body: &Value) -> Result<Value> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let answer = http::call(self.address, method, &format!("/api/v1/{route}"), "", &body).await;
        Ok(serde_json::from_str(&answer.with_context(|| format!("{method} {route}"))?)?)
    }

    /// The time of the slowest page, in the console or the API. Each must show the text beside it.
    pub async fn slowest_page(&self, pages: &[(&str, &str)]) -> Result<Duration> {
        let cookie = |head: &str| {
            let pair = head.split_once("set-cookie: ").and_then(|(_, rest)| rest.split(';').next());
            pair.map(|pair| format!("cookie: {pair}\r\n")).with_context(|| format!("no cookie in {head}"))
        };
        let (head, form) = http::exchange(self.address, "GET", "/sign-in", "", "").await?;
        let proof = form.split_once(r#"name="proof" value=""#).and_then(|(_, rest)| rest.split('"').next());
        let fields = format!("token={TOKEN}&proof={}", proof.context("the form has no proof")?);
        let session = cookie(&http::exchange(self.address, "POST", "/sign-in", &cookie(&head)?, &fields).await?.0)?;
        let mut slowest = (Duration::ZERO, "");
        for &(path, expected) in pages {
            let visit = async || ensure_has(&http::call(self.address, "GET", path, &session, "").await?, expected);
            slowest = slowest.max((typical(visit).await.context(path.to_owned())?, path));
        }
        eprintln!("  the slowest page is {}", slowest.1);
        Ok(slowest.0)
    }

    /// It expects each failure that has been made.
    pub fn open_sink(&mut self, manner: Manner) -> Result<Sink> {
        Sink::open(self.sink_port.take().context("the sink was opened before")?, self.made.failures, manner)
    }

    /// Gives when the first left.
    pub async fn send(&self, requests: Vec<Vec<u8>>) -> Result<Instant> {
        Ok(load::send_all(self.address, requests, self.connections, None).await?.started)
    }

    /// The time from the first request until the sink has every failure, and `decisions` have been made.
    pub async fn flow(&mut self, requests: Vec<Vec<u8>>, decisions: usize) -> Result<Duration> {
        let sink = self.open_sink(BY_TICKET)?;
        let started = self.send(requests).await?;
        sink.all_arrivals().await?;
        self.until("decisions_total", "", decisions).await?;
        let took = started.elapsed();
        self.until_sent(self.made.failures).await.map(|()| took)
    }

    pub async fn until_sent(&self, messages: usize) -> Result<()> {
        self.until("deliveries_total", r#"state="sent""#, messages).await
    }

    /// Waits for a metric's series that have `label` to add up to `wanted`, and fails if they pass it.
    pub async fn until(&self, metric: &str, label: &str, wanted: usize) -> Result<()> {
        let (started, start) = (Instant::now(), format!("runbell_{metric}{{"));
        loop {
            let metrics = http::get(self.address, "/metrics").await?;
            let series = metrics.lines().filter(|line| line.starts_with(&start) && line.contains(label));
            let count = series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum::<f64>() as usize;
            if count == wanted {
                return Ok(());
            }
            ensure!(count < wanted && started.elapsed() < COUNT_PATIENCE, "{metric} {label} is {count}, not {wanted}");
            // Asking costs the host something, so a long wait asks seldom.
            tokio::time::sleep((started.elapsed() / 50).max(Duration::from_millis(2))).await;
        }
    }
}

/// Requests that carry the events as JSON Lines.
pub fn batches(address: SocketAddr, events: impl IntoIterator<Item = Value>) -> Vec<Vec<u8>> {
    let (mut events, mut requests) = (events.into_iter().peekable(), Vec::new());
    while events.peek().is_some() {
        let mut body = String::new();
        for event in events.by_ref().take(BATCH_EVENTS) {
            body += &(event.to_string() + "\n");
            if body.len() > BATCH_BYTES {
                break;
            }
        }
        requests.push(http::post(address, Runbell::INTAKE_PATH, &body));
    }
    requests
}

pub async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<(Duration, T)> {
    let started = Instant::now();
    let result = work.await?;
    Ok((started.elapsed(), result))
}

/// The median time of something short.
pub async fn typical<T>(mut work: impl AsyncFnMut() -> Result<T>) -> Result<Duration> {
    let mut seconds = Vec::new();
    for _ in 0..REPEATS {
        seconds.push(timed(work()).await?.0.as_secs_f64());
    }
    Ok(Duration::from_secs_f64(report::median(&seconds).unwrap_or_default()))
}

pub fn ensure_has(text: &str, expected: &str) -> Result<()> {
    ensure!(text.contains(expected), "{expected:?} is not in {:.2000}", text);
    Ok(())
}
