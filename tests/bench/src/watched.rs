//! Runs that Runbell watches: what they cost while nothing happens, and how late their alarms are.

use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};

use crate::contender::{Contender, Runbell};
use crate::event::Event;
use crate::load;
use crate::server::Server;
use crate::sink::Sink;
use crate::workload::Load;

/// From the start to the first alarm: time to send the runs and to watch the host idle.
const LEAD: Duration = Duration::from_secs(30);
/// Time for the store to finish what the intake left it.
const SETTLING: Duration = Duration::from_secs(2);
const IDLE: Duration = Duration::from_secs(5);
/// The runs come due evenly over this time.
const SPREAD: Duration = Duration::from_secs(20);

pub struct Watched {
    /// As a share of one core.
    pub idle_processor: f64,
    pub resident_bytes: f64,
    /// For each run: when its alarm was due, and when that reached the sink.
    pub due: Vec<Instant>,
    pub arrivals: Vec<Instant>,
}

pub async fn measure(server: &Server, address: SocketAddr, sink: &Sink, load: &Load) -> Result<Watched> {
    let warning = load.running_warning.context("the load has no threshold")?;
    let (start, wall_start) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed()?);
    let offset = |number: usize| LEAD + SPREAD.mul_f64(number as f64 / load.events as f64);
    let started = |number| Runbell::encode_start(&Event::new(number, load), wall_start + offset(number) - warning);
    let sent = load::send_as(address, Runbell::INTAKE_PATH, load, started).await?;
    Runbell::until_decided(address, &sent.last_answer).await?;
    tokio::time::sleep(SETTLING).await;

    let (idle_since, used_before) = (Instant::now(), server.processor_time()?);
    tokio::time::sleep(IDLE).await;
    let idle_processor = (server.processor_time()? - used_before).div_duration_f64(idle_since.elapsed());
    let resident_bytes = server.resident_bytes()?;
    sink.ensure_silent().await.with_context(|| format!("{:?} in, with alarms due from {LEAD:?}", start.elapsed()))?;
    ensure!(start.elapsed() < LEAD, "the runs took too long to send: some came due while the host should idle");

    let arrivals = sink.all_arrivals().await?;
    sink.ensure_no_repeats().await?;
    let due: Vec<_> = (0..load.events).map(|number| start + offset(number)).collect();
    // The host's times are in whole milliseconds.
    let early = due.iter().zip(&arrivals).filter(|&(&due, &arrived)| due - arrived > Duration::from_millis(1)).count();
    ensure!(early == 0, "{early} alarms came before their time");
    Ok(Watched { idle_processor, resident_bytes, due, arrivals })
}
