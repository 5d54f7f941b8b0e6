//! A full store: starting on it, reading it, and moving it to another folder.

use std::fs;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::cases::Figures;
use super::figure::Figure;
use super::made;
use super::site::{FAILURES_RULE, Site, batches, timed};
use crate::workload::Unit;

const BACKUP: &str = "runbell.backup";

pub async fn stored(site: &mut Site<'_>) -> Figures {
    let (size, job) = (site.size, made::job(0));
    let server = site.serve(&(site.webhook() + FAILURES_RULE)).await?;
    let event = |number: usize| match made::job(site.made.random.usize(..1000)) {
        _ if number == 0 => site.made.failure(&job, 300),
        job if number.is_multiple_of(5) => site.made.failure(&job, 300),
        job => site.made.event(&job, "succeeded", &number.to_string()),
    };
    let requests = batches(site.address, (0..size).map(event));
    site.send(requests).await?;
    site.until("backlog", "", site.made.failures).await?;
    site.until("decisions_total", "", size).await?;

    drop(server);
    let (restart, server) = timed(site.start()).await?;
    site.until("backlog", "", site.made.failures).await?;
    let memory = server.resident_bytes()?;

    let failures = site.api("GET", &format!("events?job={job}&kind=failed&limit=1"), &Value::Null).await?;
    let id = failures["items"][0]["id"].as_str().context("the job has no failure")?;
    let pages = [
        ("/api/v1/events", "evt_"),
        (&format!("/api/v1/events?job={job}"), id),
        ("/api/v1/deliveries?state=pending", "msg_"),
        ("/api/v1/deliveries?state=sent&channel=out", "[]"),
        ("/", "out"),
        ("/jobs", "load"),
        (&format!("/job?name={job}"), &job),
        ("/events", "evt_"),
        (&format!("/events/{id}"), &job),
        ("/outbox?state=pending", "load"),
        ("/channels", "out"),
    ];
    let mut figures = vec![
        Figure::time("restart after SIGKILL", restart).per(size),
        Figure::new("memory then", memory, Unit::Bytes),
        Figure::time("why EVENT", site.time_command(&["why", id], "pending").await?),
        Figure::time("why --job", site.time_command(&["why", "--job", &job], &format!("{job} ")).await?),
        Figure::time("slowest page", site.slowest_page(&pages).await?),
    ];

    let copy = async |command| {
        let (took, printed) = timed(site.command(&[command, BACKUP, "--json"])).await?;
        let counts: Value = serde_json::from_str(&printed)?;
        // The dead channel may have raised alerts, which are events too.
        let is_whole = counts["events"].as_u64() >= Some(size as u64) && counts["deliveries"] == site.made.failures;
        ensure!(is_whole, "{command} has only {counts}");
        Ok(Figure::time(command, took).per(size))
    };
    figures.push(copy("backup").await?);
    drop(server);
    fs::rename(site.folder.join("data"), site.folder.join("old"))?;
    figures.push(copy("restore").await?);
    let _server = site.start().await?;
    site.until("backlog", "", site.made.failures).await?;
    site.api("GET", &format!("events/{id}"), &Value::Null).await.map(|_| figures)
}

pub async fn replayed(site: &mut Site<'_>) -> Figures {
    let _server = site.serve(&(site.webhook() + FAILURES_RULE)).await?;
    let requests = batches(site.address, site.made.runs(site.size / 2, 1000));
    site.flow(requests, site.size).await?;
    let (took, printed) = timed(site.command(&["simulate", "--history", "1d", "--json"])).await?;
    let heard: Value = serde_json::from_str(&printed)?;
    ensure!(heard["before"] == site.made.failures && heard["after"] == site.made.failures, "the replay has {heard}");
    Ok(vec![Figure::time("simulate --history", took).per(site.size)])
}
