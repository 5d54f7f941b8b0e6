//! Each of Runbell's features, through the interface that users call, at its usual size and at ten times that.

mod actions;
mod airflow;
mod cases;
mod channels;
mod figure;
mod history;
mod jobs;
mod made;
mod rules;
mod site;
mod sources;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser};

use self::cases::{CASES, Case};
use self::figure::Figure;
use self::site::Site;
use crate::contender::{Contender, Runbell};
use crate::{machine, report, trial};

const TRIAL_DIVISOR: usize = 20;
const LEAST_SIZE: usize = 10;

#[derive(Args)]
pub struct Arguments {
    /// The cases to run [default: all]
    #[arg(value_parser = names())]
    cases: Vec<String>,
    /// How often to run each; the median is reported
    #[arg(long, default_value = "1")]
    rounds: NonZeroUsize,
    /// What the inputs are made from
    #[arg(long, default_value = "1")]
    seed: u64,
    /// Only see that each case works, at a twentieth of its usual size
    #[arg(long, conflicts_with = "rounds")]
    trial: bool,
    /// Leave this case out
    #[arg(long, value_name = "CASE", value_parser = names(), hide_possible_values = true)]
    skip: Vec<String>,
    /// Use this host instead of building the release one
    #[arg(long, value_name = "PATH")]
    runbell: Option<PathBuf>,
}

fn names() -> PossibleValuesParser {
    CASES.iter().map(|case| PossibleValue::new(case.name).help(case.about)).into()
}

impl Arguments {
    pub async fn run(self) -> Result<()> {
        let is_wanted = |case: &&Case| {
            let is_in = |names: &[String]| names.iter().any(|name| name == case.name);
            (self.cases.is_empty() || is_in(&self.cases)) && !is_in(&self.skip)
        };
        // Commands run in each case's own folder.
        let runbell = Runbell::find(self.runbell.as_ref().map(std::path::absolute).transpose()?)?;
        let folder = machine::data_folder()?;
        machine::allow_many_sockets()?;
        println!("{}\n{}", machine::describe(&folder)?, machine::version_of(runbell.program())?);

        let (started, mut rows, mut failed) = (Instant::now(), Vec::new(), Vec::new());
        for case in CASES.iter().filter(is_wanted) {
            match self.rows(&runbell, case).await {
                Ok(more) => rows.extend(more),
                // The other cases' figures are still worth having.
                Err(error) => {
                    eprintln!("{error:#}");
                    failed.push(case.name);
                }
            }
        }
        if !self.trial {
            println!("Seed {}, median of {} round(s), in {:.0?}\n", self.seed, self.rounds, started.elapsed());
            println!("{}", report::markdown(figure::HEADINGS, rows));
        }
        ensure!(failed.is_empty(), "these cases failed: {}", failed.join(", "));
        Ok(())
    }

    async fn rows(&self, runbell: &Runbell, case: &Case) -> Result<Vec<figure::Row>> {
        if self.trial {
            self.measure(runbell, case, (case.size / TRIAL_DIVISOR).max(LEAST_SIZE)).await?;
            println!("{} works", case.name);
            return Ok(Vec::new());
        }
        let usual = self.measure(runbell, case, case.size).await?;
        let tenfold = self.measure(runbell, case, case.size * 10).await?;
        Ok(usual.iter().zip(&tenfold).map(|(usual, tenfold)| figure::row(case, usual, tenfold)).collect())
    }

    async fn measure(&self, runbell: &Runbell, case: &Case, size: usize) -> Result<Vec<Figure>> {
        let mut rounds = Vec::new();
        for _ in 0..self.rounds.get() {
            let folder = tempfile::tempdir_in(machine::data_folder()?)?;
            let mut site = Site::new(runbell, folder.path(), size, self.seed)?;
            site.divisor = if self.trial { TRIAL_DIVISOR } else { 1 };
            let figures = trial::patiently(folder.path(), (case.run)(&mut site)).await;
            let figures = figures.with_context(|| format!("{} at {size}", case.name))?;
            figures.iter().for_each(|figure| eprintln!("  {} at {size}, {figure}", case.name));
            rounds.push(figures);
        }
        let median = |(place, figure): (usize, &Figure)| {
            let values: Vec<_> = rounds.iter().map(|figures| figures[place].value).collect();
            Figure { value: report::median(&values).unwrap_or(figure.value), ..*figure }
        };
        Ok(rounds[0].iter().enumerate().map(median).collect())
    }
}
