//! What a host would know besides the event.

use std::path::Path;
use std::time::Duration;

use clap::Args;
use jiff::tz::TimeZone;
use runbell_engine::event::{Draft, read_events};
use runbell_engine::{Event, EventId, History, JobBook, Kind, Moment, PastRun, Subject};
use runbell_sandbox::wit;

use crate::commands::{Failure, Result, input};
use crate::plugins::convert;
use crate::{clock, text};

const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Args)]
pub(super) struct Scene {
    /// The job's earlier runs, a day apart and oldest first, such as succeeded:5m,failed:40s,failed
    #[arg(long, value_name = "KIND[:DURATION],...", value_delimiter = ',', value_parser = past_run)]
    history: Vec<(Kind, Option<Duration>)>,
    /// The time of the call [default: the event's, or else the present]
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
    /// The job's time zone
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = zone)]
    timezone: TimeZone,
    /// The language that a template or formatter is asked for
    #[arg(long, value_parser = ["en", "zh"], default_value = "en")]
    pub language: String,
    /// For a formatter: a recipient's mail address, phone number (+...) or id in the service. It may be repeated
    #[arg(long, value_name = "RECIPIENT")]
    pub to: Vec<String>,
    /// For a formatter: an answer of the service to judge, such as '429:{"retry_after": 3}'
    #[arg(long, value_name = "STATUS[:BODY]", value_parser = reply)]
    pub reply: Option<(u16, String)>,
    /// For a source: a header of the request. It may be repeated
    #[arg(long = "header", value_name = "NAME:VALUE", value_parser = header)]
    pub headers: Vec<(String, String)>,
    /// For a source: a parameter in the request's address. It may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = input::label)]
    pub query: Vec<(String, String)>,
}

impl Scene {
    pub fn jobs(&self) -> JobBook {
        JobBook::new(Vec::new(), self.timezone.clone())
    }

    pub fn now(&self) -> Result<Option<Moment>> {
        let now = self.now.as_ref().map(|text| Moment::parse(text, || &self.timezone)).transpose();
        now.map_err(|error| Failure::Usage(format!("--now {error}")))
    }

    /// The one event in `json`, and its context, as a condition or template is given them.
    pub fn around(&self, json: &[u8], file: &Path) -> Result<(wit::Event, wit::Context)> {
        let (now, zone) = (self.now()?, &self.timezone);
        let event = self.event(json, now.unwrap_or_else(clock::now));
        let event = event.map_err(|cause| format!("{}: {cause}", file.display()))?;
        let (history, now) = (self.history(&event), now.unwrap_or(event.time));
        let subject = Subject { id: EventId(0), event: &event, rule: "try", history: &history, zone, now };
        Ok((convert::event(&event, zone), convert::context(&subject, true)))
    }

    fn event(&self, json: &[u8], arrival: Moment) -> std::result::Result<Event, String> {
        let drafts = read_events(&text::decode(json), usize::MAX).map_err(|error| error.to_string())?;
        let [draft] = drafts.try_into().map_err(|all: Vec<_>| format!("it has {} events; give one", all.len()))?;
        // Plugins also meet the kinds that only Runbell derives, such as `recovered`.
        let kind = draft.kind.as_deref().and_then(|kind| Kind::any(kind).ok());
        let sendable =
            kind.as_ref().filter(|kind| Kind::reported(kind.name()).is_err()).map(|_| Kind::Held.to_string());
        let event = Draft { kind: sendable.or(draft.kind), ..draft }.settle(&self.jobs(), arrival);
        event.map(|event| Event { kind: kind.unwrap_or(event.kind), ..event }).map_err(|error| error.to_string())
    }

    fn history(&self, event: &Event) -> History {
        let kinds = self.history.iter().map(|(kind, _)| kind).chain([&event.kind]).rev();
        let since_success = kinds.take_while(|kind| !matches!(kind, Kind::Succeeded | Kind::Recovered));
        let runs = self.history.iter().rev().zip(1..).map(|((kind, lasted), days)| PastRun {
            run: None,
            attempt: None,
            kind: kind.clone(),
            ended_at: event.time - DAY * days,
            duration_ms: lasted.map(|lasted| lasted.as_millis() as u64),
        });
        History::new(since_success.filter(|kind| kind.is_failure()).count() as u32, runs.collect())
    }
}

fn past_run(text: &str) -> std::result::Result<(Kind, Option<Duration>), &'static str> {
    let (kind, lasted) = text.split_once(':').map_or((text, None), |(kind, lasted)| (kind, Some(lasted.trim())));
    let kind = Kind::any(kind).ok().filter(Kind::is_ending);
    Ok((
        kind.ok_or("name how a run ended, like succeeded, failed or cancelled")?,
        lasted.map(super::duration).transpose()?,
    ))
}

fn zone(name: &str) -> std::result::Result<TimeZone, &'static str> {
    TimeZone::get(name).map_err(|_| "use an IANA name, like Asia/Shanghai or UTC")
}

fn reply(text: &str) -> std::result::Result<(u16, String), &'static str> {
    let (status, body) = text.split_once(':').unwrap_or((text, ""));
    Ok((status.trim().parse().map_err(|_| "start with the HTTP status, like 200:ok")?, body.into()))
}

fn header(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once([':', '=']).ok_or("write it as NAME:VALUE")?;
    Ok((name.trim().to_lowercase(), value.trim().into()))
}
