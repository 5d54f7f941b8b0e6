mod history;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use runbell_engine::event::{ReadError, read_events};
use runbell_engine::{Event, JobBook, Moment};
use serde::de::IgnoredAny;

use super::client::Connection;
use super::logging::Logging;
use super::{Failure, Result, input};
use crate::config::Config;
use crate::config::read::values::parse_duration;

use crate::simulation::{PlainText, Sent, Simulation, departure, run_on};
use crate::{clock, text};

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
        let events = read(path, &jobs, from.unwrap_or_else(clock::now))?;
        let start = events.first().map(|event| event.time).into_iter().chain(from).min().unwrap_or_else(clock::now);
        let until = until.unwrap_or_else(|| events.last().map_or(start, |event| event.time) + run_on(&config.policy));

        let mut plain = PlainText::new(&mut config.catalog)?;
        let mut simulation = Simulation::new(config.policy, config.rule_plugins, start);
        let (mut notifications, mut arrived) = (Vec::new(), 0);
        for event in events.into_iter().take_while(|event| event.time <= until) {
            let arrival = event.time;
            simulation.receive(event, arrival);
            notifications.append(&mut simulation.take_effects().notifications);
            arrived += 1;
        }
        simulation.advance_to(until);
        notifications.append(&mut simulation.take_effects().notifications);
        notifications
            .retain(|notification| (from.unwrap_or(Moment(i64::MIN))..=until).contains(&departure(notification)));
        notifications.sort_by_key(departure);

        let (mut out, mut count) = (BufWriter::new(std::io::stdout().lock()), 0);
        for notification in &notifications {
            for sent in Sent::each_channel(notification, &mut plain)? {
                count += 1;
                let line = if self.json {
                    serde_json::to_string(&sent).unwrap_or_default()
                } else {
                    format!("{}  {}", sent.time, sent.summary())
                };
                // The reader of a pipe has seen enough.
                if writeln!(out, "{line}").is_err() {
                    return Ok(());
                }
            }
        }
        if !self.json {
            let _ = writeln!(out, "{} would give {}", text::count(arrived, "event"), text::count(count, "message"));
        }
        Ok(())
    }
}

/// In the order of their times. An event without one arrives with the event before it, or else at `start`.
fn read(path: &Path, jobs: &JobBook, start: Moment) -> Result<Vec<Event>> {
    let (bytes, name) = (input::read(path)?, path.display());
    let body = text::decode(&bytes);
    let blame = |error: ReadError| {
        if let ReadError::Field { item, error } = &error
            && let Some(line) = line_of(&body, *item)
        {
            return format!("{name}:{line}: {error}");
        }
        format!("{name}: {error}")
    };
    let drafts = match read_events(&body, usize::MAX) {
        Err(ReadError::Empty) => Vec::new(),
        read => read.map_err(blame)?,
    };
    let mut events: Vec<Event> = Vec::with_capacity(drafts.len());
    for (item, draft) in drafts.into_iter().enumerate() {
        let event = draft.settle(jobs, events.last().map_or(start, |last| last.time));
        events.push(event.map_err(|error| blame(ReadError::Field { item, error }))?);
    }
    events.sort_by_key(|event| event.time);
    Ok(events)
}

/// The line on which an item of JSON Lines ends. None for an array.
fn line_of(body: &str, item: usize) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(body).into_iter::<IgnoredAny>();
    values.nth(item)?.ok().filter(|_| !body.trim_start().starts_with('['))?;
    Some(body[..values.byte_offset()].lines().count())
}
