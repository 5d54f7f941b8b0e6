//! Each of Runbell's features, through the interface that users call, at its usual size and at ten times that.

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

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser};

use self::cases::{CASES, Case};
use self::figure::Figure;
use self::site::Site;
use crate::contender::{Contender, Runbell};
use crate::{machine, report, trial};

#[derive(Args)]
pub struct Arguments {
    /// The cases to run [default: all but storm]
    #[arg(value_parser = names())]
    cases: Vec<String>,
    /// How often to run each; the median is reported
    #[arg(long, default_value = "1")]
    rounds: NonZeroUsize,
    /// What the inputs are made from
    #[arg(long, default_value = "1")]
    seed: u64,
    /// Use this host instead of building the release one
    #[arg(long, value_name = "PATH")]
    runbell: Option<PathBuf>,
}

fn names() -> PossibleValuesParser {
    CASES.iter().map(|case| PossibleValue::new(case.name).help(case.about)).into()
}

impl Arguments {
    pub async fn run(self) -> Result<()> {
        let is_wanted = |case: &&Case| match self.cases.is_empty() {
            true => case.name != "storm",
            false => self.cases.iter().any(|name| name == case.name),
        };
        // Commands run in each case's own folder.
        let runbell = Runbell::find(self.runbell.as_ref().map(std::path::absolute).transpose()?)?;
        let folder = machine::data_folder()?;
        machine::allow_many_sockets()?;
        println!("{}\n{}", machine::describe(&folder)?, machine::version_of(runbell.program())?);

        let (mut rows, mut failed) = (Vec::new(), Vec::new());
        for case in CASES.iter().filter(is_wanted) {
            let both = async {
                let usual = self.measure(&runbell, case, case.size).await?;
                anyhow::Ok((usual, self.measure(&runbell, case, case.size * 10).await?))
            };
            match both.await {
                Ok((usual, tenfold)) => {
                    rows.extend(usual.iter().zip(&tenfold).map(|(usual, tenfold)| figure::row(case, usual, tenfold)));
                }
                // The other cases' figures are still worth having.
                Err(error) => {
                    eprintln!("{error:#}");
                    failed.push(case.name);
                }
            }
        }
        println!("Seed {}, median of {} round(s)\n", self.seed, self.rounds);
        println!("{}", report::markdown(figure::HEADINGS, rows));
        ensure!(failed.is_empty(), "these cases failed: {}", failed.join(", "));
        Ok(())
    }

    async fn measure(&self, runbell: &Runbell, case: &Case, size: usize) -> Result<Vec<Figure>> {
        let mut rounds = Vec::new();
        for _ in 0..self.rounds.get() {
            let folder = tempfile::tempdir_in(machine::data_folder()?)?;
            let mut site = Site::new(runbell, folder.path(), size, self.seed)?;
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
