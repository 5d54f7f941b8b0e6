use std::time::Duration;

use axum::http::Method;
use clap::Args;
use serde_json::{Value, json};

use super::client::{Client, Connection, escaped};
use super::report::{items, line, text};
use super::{Result, block_on, say};
use crate::access::Scope;
use crate::text::count;

const RUNS_IN_TABLE: usize = 3;

#[derive(Args)]
pub(super) struct Jobs {
    /// Show this job in full
    job: Option<String>,
    /// Start the job's count of dirty rows again
    #[arg(long, requires = "job")]
    reset_dirty: bool,
    /// Only in this environment
    #[arg(long, env = "RUNBELL_ENV")]
    env: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Jobs {
    pub fn run(self) -> Result {
        let route = self.job.as_ref().map_or("jobs".into(), |job| format!("jobs/{}", escaped(job)));
        let env = self.env.as_deref().unwrap_or_default();
        // It may come from a variable that the reader has forgotten.
        let place = if env.is_empty() { String::new() } else { format!(" in {}", line(env)) };
        if self.reset_dirty {
            let client = self.connection.open(Scope::Operate)?;
            let answer =
                block_on(client.call(Method::DELETE, &format!("{route}/dirty?env={}", escaped(env)), Vec::new()))?;
            say(if self.json {
                answer.to_string()
            } else {
                format!(
                    "{}{place}: the count of dirty rows was {}, and is now 0",
                    line(text(&answer["job"])),
                    answer["rows"]
                )
            });
            return Ok(());
        }
        let mut jobs = block_on(every_page(&self.connection.open(Scope::Read)?, &route))?;
        jobs.retain(|job| env.is_empty() || job["env"] == env);
        match self.job {
            _ if self.json => say(json!({"items": jobs})),
            None if jobs.is_empty() => say(format!("No job has reported{place}, and none is expected to.")),
            Some(job) if jobs.is_empty() => return Err(format!("{} has not reported{place}", line(&job)).into()),
            Some(_) => jobs.iter().for_each(in_full),
            None => table(&jobs),
        }
        Ok(())
    }
}

async fn every_page(client: &Client, route: &str) -> Result<Vec<Value>> {
    let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let mut page = client.get(&format!("{route}?limit=1000&cursor={after}")).await?;
        all.extend(page["items"].as_array_mut().map(std::mem::take).unwrap_or_default());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    Ok(all)
}

fn table(jobs: &[Value]) {
    let row = |job: &Value| {
        let runs: Vec<_> = items(&job["runs"]).take(RUNS_IN_TABLE).map(outcome).collect();
        [
            name(job),
            line(text(&job["env"])),
            state(job),
            job["streak"].to_string(),
            text(&job["next_expected"]).into(),
            runs.join(", "),
        ]
    };
    let head = ["JOB", "ENV", "STATE", "STREAK", "NEXT EXPECTED", "RECENT RUNS, NEWEST FIRST"].map(String::from);
    let rows: Vec<_> = [head].into_iter().chain(jobs.iter().map(row)).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60));
    for row in rows {
        say(row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end());
    }
}

fn in_full(job: &Value) {
    let env = job["env"].as_str().map(|env| format!(" in {}", line(env))).unwrap_or_default();
    let streak = job["streak"].as_u64().filter(|streak| *streak > 0);
    let streak = streak.map(|streak| format!(", with {} in a row", count(streak as usize, "failure")));
    say(format!("{}{env}: {}{}", name(job), state(job), streak.unwrap_or_default()));
    let detail = |words: String| say(format!("  {}", line(&words)));
    for (key, what) in [("next_expected", "next expected at"), ("next_deadline", "next deadline at")] {
        job[key].as_str().into_iter().for_each(|time| detail(format!("{what} {time}")));
    }
    let run = |run: &Value| run["run"].as_str().map(|run| format!(" (run {run})")).unwrap_or_default();
    for open in items(&job["under_way"]) {
        detail(
            open["started_at"].as_str().map_or("queued".into(), |start| format!("running since {start}")) + &run(open),
        );
    }
    items(&job["runs"]).for_each(|past| detail(format!("{} {}{}", text(&past["ended_at"]), outcome(past), run(past))));
    let dirty = &job["dirty"];
    if items(&dirty["counts"]).len() > 0 || !dirty["limit"].is_null() {
        detail(format!(
            "dirty rows, not counting overwrites: {}{}",
            dirty["rows"],
            dirty["limit"].as_u64().map(|limit| format!(" (the limit is {limit})")).unwrap_or_default()
        ));
    }
    for rows in items(&dirty["counts"]) {
        let object = rows["object"].as_str().map(|object| format!(" in {object}")).unwrap_or_default();
        say(format!("    {}", line(&format!("{}{object}: {}", text(&rows["reason"]), rows["count"]))));
    }
}

fn name(job: &Value) -> String {
    line(
        &job["instance"]
            .as_str()
            .map_or_else(|| text(&job["job"]).into(), |instance| format!("{}[{instance}]", text(&job["job"]))),
    )
}

fn state(job: &Value) -> String {
    let marks = [(job["acknowledged"] == true, " (acknowledged)"), (job["enabled"] == false, " (switched off)")];
    marks
        .into_iter()
        .filter(|(applies, _)| *applies)
        .fold(text(&job["state"]).into(), |state: String, (_, mark)| state + mark)
}

fn outcome(past: &Value) -> String {
    let took = past["duration_seconds"]
        .as_f64()
        .map(|seconds| format!(" {}", humantime::format_duration(Duration::from_secs(seconds.round() as u64))));
    format!("{}{}", text(&past["kind"]), took.unwrap_or_default())
}
