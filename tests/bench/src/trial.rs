//! One workload against one contender, checked as well as timed.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use runbell_mocks::servers::Postgres;

use crate::contender::Contender;
use crate::server::{self, Server};
use crate::sink::{self, Manner, Sink};
use crate::watched::{self, Watched};
use crate::workload::{Load, WARM_UP_EVENTS, Workload};
use crate::{load, machine};

const TRIAL_PATIENCE: Duration = Duration::from_mins(10);
/// Time for every waiting message to be tried and to take its place in memory.
const BACKLOG_SETTLING: Duration = Duration::from_secs(10);

/// Gives a figure for each of the workload's metrics.
pub async fn run(contender: &impl Contender, workload: Workload, load: Load, parent_folder: &Path) -> Result<Vec<f64>> {
    let folder = tempfile::tempdir_in(parent_folder)?;
    patiently(folder.path(), measure(contender, workload, load, folder.path())).await
}

/// Gives up in the end, and adds the log of the server in `folder` to any error.
pub async fn patiently<T>(folder: &Path, trial: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TRIAL_PATIENCE, trial)
        .await
        .unwrap_or_else(|_| Err(anyhow!("not finished after {TRIAL_PATIENCE:?}")))
        .map_err(|error| anyhow!("{error:#}\nThe server's log ends:\n{}", server::log_tail(folder)))
}

async fn measure<C: Contender>(contender: &C, workload: Workload, load: Load, folder: &Path) -> Result<Vec<f64>> {
    let database = (workload == Workload::Postgres).then(postgres).transpose()?;
    let sink_port = sink::reserve_port()?;
    let address = sink::reserve_port()?.local_addr()?;
    C::configure(folder, address, sink_port.local_addr()?, &load, database.as_ref().map(Postgres::url).as_deref())?;
    let server = Server::start(contender, folder, address).await?;

    if workload == Workload::Backlog {
        let sent = load::send::<C>(address, &load).await?;
        C::until_decided(address, &sent.last_answer).await?;
        tokio::time::sleep(BACKLOG_SETTLING).await;
        let peak = server.peak_resident_bytes()?;
        C::ensure_waiting(address, &sent.last_answer, load.events).await?;
        return Ok(vec![peak]);
    }

    let sink = Sink::open(sink_port, load.events, Manner::PLAIN)?;
    if workload == Workload::Watched {
        let Watched { idle_processor, resident_bytes, due, arrivals } =
            watched::measure(&server, address, &sink, &load).await?;
        return Ok(vec![idle_processor, resident_bytes, delay(99, &due, &arrivals), delay(100, &due, &arrivals)]);
    }

    let sent = load::send::<C>(address, &load).await?;
    let rate_until = |end: Instant| load.events as f64 / (end - sent.started).as_secs_f64();
    if load.notified {
        let arrivals = sink.all_arrivals().await?;
        return Ok(vec![match workload {
            Workload::Latency => delay(99, &sent.departures[WARM_UP_EVENTS..], &arrivals[WARM_UP_EVENTS..]),
            _ => rate_until(arrivals.into_iter().max().context("no events")?),
        }]);
    }

    C::until_decided(address, &sent.last_answer).await?;
    let rate = rate_until(Instant::now());
    sink.ensure_silent().await?;
    if workload != Workload::Restart {
        return Ok(vec![rate]);
    }

    drop(server);
    let killed = Instant::now();
    let server = Server::start(contender, folder, address).await?;
    let figures = vec![killed.elapsed().as_secs_f64(), server.resident_bytes()?, machine::disk_bytes(folder)?];
    C::until_decided(address, &sent.last_answer).await.context("the last event did not survive the restart")?;
    Ok(figures)
}

fn postgres() -> Result<Postgres> {
    machine::ensure_on_disk(&std::env::temp_dir(), "TMPDIR")?;
    Postgres::start().context("install PostgreSQL with `sudo apt-get install postgresql`, or name other workloads")
}

/// A percentile of the seconds from departure to arrival.
fn delay(percentile: usize, departures: &[Instant], arrivals: &[Instant]) -> f64 {
    let mut latencies: Vec<_> = departures.iter().zip(arrivals).map(|(&left, &arrived)| arrived - left).collect();
    latencies.sort_unstable();
    latencies[(latencies.len() * percentile).div_ceil(100) - 1].as_secs_f64()
}
