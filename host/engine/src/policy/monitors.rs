//! What is expected of a job: how long, how often and by when.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::Moment;
use crate::text::span;

/// A scheduler's clock may be ahead, so a run that begins this much early is still the expected one.
const EARLY: Duration = Duration::from_secs(60);

/// Passing the first raises `overdue`, and the second `timed_out`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thresholds<T> {
    pub warn: Option<T>,
    pub timeout: Option<T>,
}

impl<T> Default for Thresholds<T> {
    fn default() -> Self {
        Self { warn: None, timeout: None }
    }
}

impl<T> Thresholds<T> {
    pub fn is_set(&self) -> bool {
        self.warn.is_some() || self.timeout.is_some()
    }
}

#[derive(Debug, Clone)]
pub enum Schedule {
    Cron(Box<Cron>),
    /// Counted from the last sign of life.
    Every(Duration),
}

/// As written, since that is what a watch remembers.
impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Cron(one), Self::Cron(other)) => one.as_str() == other.as_str(),
            (Self::Every(one), Self::Every(other)) => one == other,
            _ => false,
        }
    }
}

impl Schedule {
    /// Five fields, or a name such as `@daily`. Daylight saving is treated as Vixie cron treats it.
    pub fn cron(text: &str) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
        let cron =
            parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text).map_err(|error| error.to_string())?;
        let schedule = Self::Cron(cron.into());
        schedule.next_after(Moment(0), &TimeZone::UTC).map(|_| schedule).ok_or_else(|| "no date matches it".into())
    }

    pub(crate) fn next_after(&self, time: Moment, zone: &TimeZone) -> Option<Moment> {
        match self {
            Self::Every(period) => Some(time + *period),
            Self::Cron(cron) => {
                let second = time.floor(Duration::from_secs(1)).timestamp().to_zoned_datetime(zone.clone());
                cron.find_next_occurrence(&second, false).ok().map(|next| next.timestamp().into())
            }
        }
    }

    /// The first run to be expected after one that began at `start`.
    pub(crate) fn next_after_run(&self, start: Moment, zone: &TimeZone) -> Option<Moment> {
        let next = self.next_after(start, zone)?;
        if matches!(self, Self::Every(_)) || next.since(start) > EARLY {
            return Some(next);
        }
        // Where runs are a minute apart, one that is on time is also early for the next.
        let after = self.next_after(next, zone)?;
        Some(if next.since(start) * 4 <= after.since(next) { after } else { next })
    }

    /// From when a run counts as the one expected at that time.
    pub(crate) fn earliest_for(expected: Moment) -> Moment {
        expected - EARLY
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Cron(cron) => cron.as_str().to_owned(),
            Self::Every(period) => format!("every {}", span(*period)),
        }
    }
}

/// One job's settings, from all the entries that match it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Monitors<'a> {
    pub running: Thresholds<Duration>,
    pub waiting: Thresholds<Duration>,
    pub finish_by: Thresholds<Time>,
    pub schedule: Option<&'a Schedule>,
    pub grace: Duration,
    /// Where `schedule` and `finish_by` hold. None is wherever the job has reported from.
    pub envs: Option<&'a [String]>,
    pub zone: &'a TimeZone,
}

/// One of `finish_by`'s times, on one day.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Deadline {
    pub at: Moment,
    pub is_timeout: bool,
    day: Date,
}

impl Monitors<'_> {
    pub fn has_calendar(&self, env: Option<&str>) -> bool {
        (self.schedule.is_some() || self.finish_by.is_set())
            && self.envs.is_none_or(|envs| envs.iter().any(|watched| Some(watched.as_str()) == env))
    }

    pub fn watches_runs(&self, env: Option<&str>) -> bool {
        self.running.is_set() || self.waiting.is_set() || self.has_calendar(env)
    }

    /// In order. Two are at the same time where the warning and the timeout are.
    pub fn deadlines_after(&self, time: Moment) -> impl Iterator<Item = Deadline> {
        let today = Some(self.zone.to_datetime(time.timestamp()).date()).filter(|_| self.finish_by.is_set());
        let days = std::iter::successors(today.and_then(|today| self.day_from(today)), |day| {
            self.day_from(day.tomorrow().ok()?)
        });
        days.flat_map(|day| self.deadlines_on(day)).filter(move |deadline| deadline.at > time)
    }

    /// The last deadline of the day before this one's on which there was any.
    pub fn previous_deadline(&self, deadline: Deadline) -> Option<Moment> {
        let day = match self.schedule {
            Some(Schedule::Cron(cron)) => cron
                .find_previous_occurrence(&deadline.day.to_zoned_datetime(self.zone.clone()).ok()?, false)
                .ok()?
                .date(),
            _ => deadline.day.yesterday().ok()?,
        };
        self.deadlines_on(day).last().map(|deadline| deadline.at)
    }

    /// The first day from `day` on that has deadlines.
    fn day_from(&self, day: Date) -> Option<Date> {
        match self.schedule {
            Some(Schedule::Cron(cron)) => cron
                .find_next_occurrence(&day.to_zoned_datetime(self.zone.clone()).ok()?, true)
                .ok()
                .map(|next| next.date()),
            _ => Some(day),
        }
    }

    fn deadlines_on(&self, day: Date) -> impl Iterator<Item = Deadline> {
        let deadline = move |(clock, is_timeout): (Option<Time>, bool)| {
            Some(Deadline { at: self.zone.to_timestamp(day.to_datetime(clock?)).ok()?.into(), is_timeout, day })
        };
        // A time that daylight saving skips moves on by an hour, which could put the warning after the timeout.
        let [warn, timeout] = [(self.finish_by.warn, false), (self.finish_by.timeout, true)].map(deadline);
        let warn = warn.map(|warn| Deadline { at: timeout.map_or(warn.at, |timeout| timeout.at.min(warn.at)), ..warn });
        warn.into_iter().chain(timeout)
    }
}
