mod events;
mod history;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use clap::Args;
use runbell_engine::{Event, Moment, Notification};

use super::client::Connection;
use super::logging::Logging;
use super::{Failure, Result, input};
use crate::config::Config;
use crate::config::read::values::parse_duration;
use crate::simulation::{PlainText, Sent, Simulation, departure, run_on};
use crate::{clock, text};

const BATCH_EVENTS: usize = 256;
const BATCHES_AHEAD: usize = 16;

#[derive(Args)]
pub(super) struct Simulate {
    /// Events as JSON Lines or an array; each arrives at its `time`. `-` is standard input
    #[arg(value_name = "EVENTS", required_unless_present = "history")]
    events: Option<PathBuf>,
    /// Show messages from this time on; earlier events still set the scene [default: the first event]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Stop the clock here [default: a week after the last event, or at it where a job has a schedule or deadline]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Replay this much of the running host's history instead, such as 7d, and show who would have heard more or less
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with_all = ["events", "from", "until"])]
    history: Option<Duration>,
    /// Print lines of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

fn duration(text: &str) -> std::result::Result<Duration, &'static str> {
    parse_duration(text).ok_or("write it like 12h or 7d")
}

impl Simulate {
    pub fn run(self) -> Result {
        Logging::WARNINGS.start();
        let config = Config::load(&self.connection.config.path)?;
        match (self.history, &self.events) {
            (Some(span), _) => history::compare(config, &self.connection, span, self.json),
            (None, path) => self.play(config, path.as_deref().unwrap_or(Path::new("-"))),
        }
    }

    fn play(&self, mut config: Config, path: &Path) -> Result {
        let jobs = config.policy.jobs.clone();
        let time = |flag, text: &Option<String>| {
            text.as_ref()
                .map(|text| {
                    Moment::parse(text, || jobs.server_zone())
                        .map_err(|error| Failure::Usage(format!("--{flag} {error}")))
                })
                .transpose()
        };
        let (from, until) = (time("from", &self.from)?, time("until", &self.until)?);
        if from.zip(until).is_some_and(|(from, until)| until < from) {
            return Err(Failure::Usage("--until is before --from".into()));
        }
        let bytes = input::read(path)?;
        let body = text::decode(&bytes);
        let events = events::entries(&body, path, &jobs, from.unwrap_or_else(clock::now))?;
        let start = events.first().map(|event| event.time).into_iter().chain(from).min().unwrap_or_else(clock::now);
        let until = until.unwrap_or_else(|| events.last().map_or(start, |event| event.time) + run_on(&config.policy));

        let plain = self.json.then(|| PlainText::new(&mut config.catalog)).transpose()?;
        let simulation = Simulation::new(config.policy, config.rule_plugins, start);
        let arrived = events.partition_point(|event| event.time <= until);
        let shown = from.unwrap_or(Moment(i64::MIN))..=until;
        // Deciding takes a core, and the others read the events before it and word the messages after it.
        let mut lines = std::thread::scope(|scope| {
            let ((reader, read), (sender, batches)) =
                (mpsc::sync_channel(BATCHES_AHEAD), mpsc::sync_channel(BATCHES_AHEAD));
            let (entries, jobs) = (&events[..arrived], &jobs);
            scope.spawn(move || {
                let events = |batch: &[events::Entry<'_>]| batch.iter().map(|entry| entry.event(jobs).into()).collect();
                entries.chunks(BATCH_EVENTS).try_for_each(|batch| reader.send(events(batch)).ok())
            });
            scope.spawn(move || decide(simulation, read, until, &sender));
            lines(batches.into_iter().flatten().filter(|notification| shown.contains(&departure(notification))), plain)
        })?;
        lines.sort_by_key(|(departure, _)| *departure);

        let (mut out, count) = (BufWriter::new(std::io::stdout().lock()), lines.len());
        // The reader of a pipe has seen enough.
        if lines.iter().any(|(_, line)| writeln!(out, "{line}").is_err()) {
            return Ok(());
        }
        if !self.json {
            let _ = writeln!(out, "{} would give {}", text::count(arrived, "event"), text::count(count, "message"));
        }
        Ok(())
    }
}

/// Stops early if nobody takes the notifications any more.
fn decide(
    mut simulation: Simulation,
    events: mpsc::Receiver<Vec<Arc<Event>>>,
    until: Moment,
    batches: &mpsc::SyncSender<Vec<Notification>>,
) -> Option<()> {
    for batch in events {
        for event in batch {
            let arrival = event.time;
            simulation.receive(event, arrival);
        }
        batches.send(simulation.take_effects().notifications).ok()?;
    }
    simulation.advance_to(until);
    batches.send(simulation.take_effects().notifications).ok()
}

/// With `plain` they are JSON, and have the body.
fn lines(
    notifications: impl Iterator<Item = Notification>,
    mut plain: Option<PlainText>,
) -> Result<Vec<(Moment, String)>> {
    let mut lines = Vec::new();
    for notification in notifications {
        let body = plain.as_mut().map(|plain| plain.body(&notification)).transpose()?;
        for sent in Sent::each_channel(&notification, body.as_deref().unwrap_or_default()) {
            let line = match body {
                Some(_) => serde_json::to_string(&sent).unwrap_or_default(),
                None => format!("{}  {}", sent.time, sent.summary()),
            };
            lines.push((sent.time, line));
        }
    }
    Ok(lines)
}
