//! Runs the same workloads against Alertmanager and Runbell, and prints how they compare.

mod contender;
mod event;
mod http;
mod load;
mod machine;
mod report;
mod server;
mod sink;
mod trial;
mod watched;
mod wide;
mod workload;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};

use crate::contender::{Alertmanager, Contender, Runbell};
use crate::report::Row;
use crate::workload::Workload;

/// Measures Runbell beside Prometheus Alertmanager, each on a fresh process and data folder on loopback.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The workloads to run [default: all but restart and watched]
    workloads: Vec<Workload>,
    /// How often to run each; the median is reported
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// Send this many events in deliver and postgres, for a quick trial
    #[arg(long)]
    events: Option<NonZeroUsize>,
    /// Run one side alone, as for profiling
    #[arg(long)]
    only: Option<Side>,
    /// Use this host instead of building the release one
    #[arg(long, value_name = "PATH")]
    runbell: Option<PathBuf>,
    /// Use this Alertmanager instead of the one on PATH
    #[arg(long, value_name = "PATH")]
    alertmanager: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Time each of Runbell's features at its usual size and at ten times that
    Wide(wide::Arguments),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Side {
    Alertmanager,
    Runbell,
}

/// One thread carries load and sink, which leaves the rest of the machine to the server.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(Command::Wide(wide)) = arguments.command {
        return until_stopped(wide.run()).await;
    }
    let wanted = |side| arguments.only.is_none_or(|only| only == side);
    // PostgreSQL goes first, so that its absence does not end a long run.
    let usual = wanted(Side::Runbell).then_some(Workload::Postgres).into_iter().chain(Workload::COMPARED);
    let workloads = if arguments.workloads.is_empty() { usual.collect() } else { arguments.workloads };
    let compares = workloads.iter().any(|workload| Workload::COMPARED.contains(workload));
    ensure!(compares || wanted(Side::Runbell), "postgres, restart and watched are for Runbell alone");
    // Alertmanager is looked for first, so that its absence is known before a long build.
    let alertmanager =
        (compares && wanted(Side::Alertmanager)).then(|| Alertmanager::find(arguments.alertmanager)).transpose()?;
    let runbell = wanted(Side::Runbell).then(|| Runbell::find(arguments.runbell)).transpose()?;
    let (rounds, events) = (arguments.rounds.get(), arguments.events.map(NonZeroUsize::get));
    let bench = Bench { alertmanager, runbell, rounds, events, folder: machine::data_folder()? };
    machine::allow_many_sockets()?;
    until_stopped(bench.run(&workloads)).await
}

/// Leaving through here drops the running trial, which kills its server.
async fn until_stopped(work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = work => outcome,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}

struct Bench {
    alertmanager: Option<Alertmanager>,
    runbell: Option<Runbell>,
    rounds: usize,
    events: Option<usize>,
    folder: PathBuf,
}

impl Bench {
    async fn run(&self, workloads: &[Workload]) -> Result<()> {
        println!("{}", machine::describe(&self.folder)?);
        let programs =
            [self.alertmanager.as_ref().map(Contender::program), self.runbell.as_ref().map(Contender::program)];
        for program in programs.into_iter().flatten() {
            println!("{}", machine::version_of(program)?);
        }
        let mut rows = Vec::new();
        for &workload in workloads {
            rows.extend(self.compare(workload).await?);
        }
        println!("Median of {} round(s)\n\n{}", self.rounds, report::table(&rows));
        Ok(())
    }

    /// The two take turns, so that a slow spell of the machine falls on both.
    async fn compare(&self, workload: Workload) -> Result<Vec<Row>> {
        let mut rows: Vec<_> = workload.metrics().iter().map(Row::new).collect();
        let alertmanager = self.alertmanager.as_ref().filter(|_| Workload::COMPARED.contains(&workload));
        for _ in 0..self.rounds {
            for (row, figure) in rows.iter_mut().zip(self.measure(alertmanager, workload).await?) {
                row.alertmanager.push(figure);
            }
            for (row, figure) in rows.iter_mut().zip(self.measure(self.runbell.as_ref(), workload).await?) {
                row.runbell.push(figure);
            }
        }
        Ok(rows)
    }

    async fn measure<C: Contender>(&self, contender: Option<&C>, workload: Workload) -> Result<Vec<f64>> {
        let Some(contender) = contender else { return Ok(Vec::new()) };
        let mut load = workload.load();
        if let (Workload::Deliver | Workload::Postgres, Some(events)) = (workload, self.events) {
            load.events = events;
        }
        let figures = trial::run(contender, workload, load, &self.folder)
            .await
            .with_context(|| format!("{workload:?} on {}", C::NAME))?;
        for (metric, &figure) in workload.metrics().iter().zip(&figures) {
            eprintln!("  {}, {}: {}", metric.name, C::NAME, metric.unit.show(figure));
        }
        Ok(figures)
    }
}
