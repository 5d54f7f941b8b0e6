use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::logging::Logging;
use super::{Failure, Result, say};
use crate::simulation::scenario::read_file;

#[derive(Args)]
pub(super) struct Test {
    /// Scenario files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print a line of JSON for each scenario
    #[arg(long)]
    json: bool,
}

impl Test {
    pub fn run(self) -> Result {
        Logging::WARNINGS.start();
        let (mut passed, mut failed) = (0, 0);
        let mut report = |name: &str, place: &str, faults: Vec<String>| {
            *(if faults.is_empty() { &mut passed } else { &mut failed }) += 1;
            if self.json {
                say(json!({"name": name, "place": place, "passed": faults.is_empty(), "details": faults}));
            } else if faults.is_empty() {
                say(format!("ok    {name}"));
            } else {
                say(format!("FAIL  {name} ({place})"));
                faults.iter().for_each(|line| say(format!("      {line}")));
            }
        };
        for path in &self.files {
            let read = read_file(path, |scenario| {
                let (name, place) = (scenario.name.clone(), scenario.place.clone());
                report(&name, &place, scenario.run().unwrap_or_else(|cause| vec![cause]));
            });
            if let Err(problems) = read {
                report(
                    "the file cannot be run",
                    &path.display().to_string(),
                    problems.to_string().lines().map(str::to_owned).collect(),
                );
            }
        }
        if !self.json {
            say(format!("\n{passed} passed, {failed} failed"));
        }
        if failed == 0 { Ok(()) } else { Err(Failure::Reported) }
    }
}
