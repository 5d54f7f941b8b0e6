//! Runs that are all of one job, or each of its own.

use std::time::Duration;

use anyhow::Result;

use super::cases::Figures;
use super::figure::Figure;
use super::site::{FAILURES_RULE, Site, batches, ensure_has, timed};
use super::{made, rules};
use crate::workload::Unit;

const WATCHED: &str = "[jobs.'*']\nrunning = { warn = '1h' }\nschedule = '0 2 1 1 *'\ntimezone = 'UTC'\n";
/// How many of the hot job's runs are under way at once.
const OVERLAP: usize = 500;

pub async fn hot(site: &mut Site<'_>) -> Figures {
    let _server = site.serve(&(site.webhook() + FAILURES_RULE + WATCHED)).await?;
    let runs: Vec<_> = (0..site.size).map(|_| site.made.run("hot")).collect();
    let events = runs.chunks(OVERLAP).flat_map(|runs| [0, 1].map(|part| runs.iter().map(move |run| run[part].clone())));
    let took = site.flow(batches(site.address, events.flatten()), 2 * site.size).await?;
    Ok(vec![
        Figure::time("decided and told", took).per(site.size),
        Figure::time("why --job", site.time_command(&["why", "--job", "hot"], "hot ").await?),
    ])
}

pub async fn many(site: &mut Site<'_>) -> Figures {
    let server = site.serve(&(site.webhook() + FAILURES_RULE + WATCHED)).await?;
    let requests = batches(site.address, (0..site.size).flat_map(|index| site.made.run(&made::job(index))));
    let took = site.flow(requests, 2 * site.size).await?;
    let (memory, last) = (server.resident_bytes()?, made::job(site.size - 1));
    let pages = [("/", "load"), ("/jobs", "load"), ("/jobs?trouble=1", "load"), ("/api/v1/jobs", "load")];
    Ok(vec![
        Figure::time("decided and told", took).per(site.size),
        Figure::new("memory", memory, Unit::Bytes).per(site.size),
        Figure::time("jobs, listing all", site.time_command(&["jobs"], &last).await?).per(site.size),
        Figure::time("slowest page", site.slowest_page(&pages).await?).per(site.size),
        Figure::time("reload", site.time_command(&["reload"], "reloaded").await?),
        rules::change_a_rule(site).await?,
        Figure::time("switching a job off", site.time_command(&["switch", "off", "job", &last], &last).await?),
        Figure::time("reload with another schedule", reschedule(site).await?).per(site.size),
    ])
}

async fn reschedule(site: &Site<'_>) -> Result<Duration> {
    site.configure(&(site.webhook() + FAILURES_RULE + &WATCHED.replace("0 2", "0 3"))).await?;
    let (took, _) = timed(site.command(&["reload"])).await?;
    let job = site.command(&["jobs", &made::job(0), "--json"]).await?;
    ensure_has(&job, "-01-01T03:00:00").map(|()| took)
}
