//! A contender's process.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::contender::Contender;
use crate::{http, machine};

pub const LOG_FILE: &str = "server.log";
const LOG_LINES_SHOWN: usize = 15;
/// The unit of processor time in /proc.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const START_PATIENCE: Duration = Duration::from_secs(180);

/// Dropping it sends SIGKILL.
pub struct Server(Child);

impl Server {
    /// Returns once the server is ready.
    pub async fn start<C: Contender>(contender: &C, folder: &Path, address: SocketAddr) -> Result<Self> {
        let log = File::options().create(true).append(true).open(folder.join(LOG_FILE))?;
        let mut command = contender.command(folder, address);
        command.env("NO_PROXY", address.ip().to_string()).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut server = Self(command.spawn().with_context(|| format!("cannot run {command:?}"))?);

        let deadline = Instant::now() + START_PATIENCE;
        while let Err(unready) = http::get(address, C::READY_PATH).await {
            if let Some(status) = server.0.try_wait()? {
                bail!("the server ended at its start, with {status}");
            }
            if Instant::now() > deadline {
                return Err(unready.context(format!("not ready after {START_PATIENCE:?}")));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(server)
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        self.memory("VmRSS")
    }

    pub fn peak_resident_bytes(&self) -> Result<f64> {
        self.memory("VmHWM")
    }

    /// Of all its threads, in user and kernel mode.
    pub fn processor_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        // The program's name, in brackets, may have spaces. `utime` and `stime` are the 12th and 13th fields after it.
        let (_, fields) = stat.rsplit_once(')').context("no program name in /proc")?;
        let ticks: Result<u32, _> = fields.split_whitespace().skip(11).take(2).map(str::parse::<u32>).sum();
        Ok(CLOCK_TICK * ticks?)
    }

    fn memory(&self, field: &str) -> Result<f64> {
        machine::proc_bytes(&format!("/proc/{}/status", self.0.id()), field)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if the process has already been reaped.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn log_tail(folder: &Path) -> String {
    let log = fs::read_to_string(folder.join(LOG_FILE)).unwrap_or_default();
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
}
