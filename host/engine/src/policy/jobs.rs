//! What the configuration says of each job.

use std::time::Duration;

use jiff::civil::Time;
use jiff::tz::TimeZone;

use super::{Monitors, Schedule, Thresholds, To};
use crate::pattern::{Pattern, PatternIndex};

/// One `[jobs.NAME]` entry.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct JobSettings {
    pub enabled: Option<bool>,
    pub group: Option<String>,
    /// A name in `[users]`.
    pub owner: Option<String>,
    pub owner_override: Option<Vec<To>>,
    pub retry_wait: Option<Duration>,
    pub timezone: Option<TimeZone>,
    pub envs: Option<Vec<String>>,
    /// The inner None switches off what a wider entry has set.
    pub schedule: Option<Option<Schedule>>,
    pub grace: Option<Duration>,
    pub running: Option<Thresholds<Duration>>,
    pub waiting: Option<Thresholds<Duration>>,
    pub finish_by: Option<Thresholds<Time>>,
    /// Zero is none.
    pub dirty_limit: Option<u32>,
}

const USUAL_GRACE: Duration = Duration::from_secs(300);
const USUAL_RETRY_WAIT: Duration = Duration::from_secs(3600);

/// Every entry. For each key, the most specific one that sets it wins, and among equals the last written.
#[derive(Debug)]
pub struct JobBook {
    entries: Vec<(Pattern, JobSettings)>,
    index: PatternIndex<usize>,
    server_zone: TimeZone,
    has_calendars: bool,
    /// Each event asks for these two, which few entries set.
    has_groups: bool,
    has_switches: bool,
}

impl JobBook {
    pub fn new(mut entries: Vec<(Pattern, JobSettings)>, server_zone: TimeZone) -> Self {
        entries.sort_by_key(|(pattern, _)| pattern.specificity());
        let mut index = PatternIndex::default();
        entries.iter().enumerate().for_each(|(rank, (pattern, _))| index.insert(pattern, rank));
        let has_calendar = |job: &JobSettings| {
            matches!(job.schedule, Some(Some(_))) || job.finish_by.is_some_and(|times| times.is_set())
        };
        let any = |has: fn(&JobSettings) -> bool| entries.iter().any(|(_, job)| has(job));
        let (has_groups, has_switches) = (any(|job| job.group.is_some()), any(|job| job.enabled.is_some()));
        Self { has_calendars: any(has_calendar), has_groups, has_switches, entries, index, server_zone }
    }

    pub fn zone(&self, job: &str) -> &TimeZone {
        self.setting(job, |settings| settings.timezone.as_ref()).unwrap_or(&self.server_zone)
    }

    pub fn server_zone(&self) -> &TimeZone {
        &self.server_zone
    }

    /// Whether any job has a `schedule` or `finish_by`.
    pub fn has_calendars(&self) -> bool {
        self.has_calendars
    }

    /// Whether a job that `jobs` selects could ever be overdue. Without `jobs`, any job.
    pub fn can_be_overdue(&self, jobs: &[Pattern]) -> bool {
        let warns = |job: &JobSettings| {
            [job.running, job.waiting].into_iter().flatten().any(|thresholds| thresholds.warn.is_some())
                || job.finish_by.is_some_and(|times| times.warn.is_some())
                || matches!(job.schedule, Some(Some(_)))
        };
        // Whether two globs share a name cannot be told, so they count as if they did.
        let meet = |one: &Pattern, other: &Pattern| {
            one.matches(other.text()) || other.matches(one.text()) || !one.is_name() && !other.is_name()
        };
        self.entries
            .iter()
            .any(|(entry, job)| warns(job) && (jobs.is_empty() || jobs.iter().any(|wanted| meet(entry, wanted))))
    }

    /// The jobs that have an entry under their own name.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|(pattern, _)| pattern.is_name()).map(|(pattern, _)| pattern.text())
    }

    pub(crate) fn monitors(&self, job: &str) -> Monitors<'_> {
        let ranks: Vec<_> = self.index.find(job).collect();
        let entries = || ranks.iter().rev().map(|&&rank| &self.entries[rank].1);
        Monitors {
            running: entries().find_map(|job| job.running).unwrap_or_default(),
            waiting: entries().find_map(|job| job.waiting).unwrap_or_default(),
            finish_by: entries().find_map(|job| job.finish_by).unwrap_or_default(),
            schedule: entries().find_map(|job| job.schedule.as_ref()).and_then(Option::as_ref),
            grace: entries().find_map(|job| job.grace).unwrap_or(USUAL_GRACE),
            envs: entries().find_map(|job| job.envs.as_deref()).filter(|envs| !envs.is_empty()),
            zone: entries().find_map(|job| job.timezone.as_ref()).unwrap_or(&self.server_zone),
        }
    }

    /// What all the entries that match a job come to.
    pub fn settings(&self, job: &str) -> JobSettings {
        let monitors = self.monitors(job);
        JobSettings {
            enabled: self.setting(job, |job| job.enabled),
            group: self.group(job).map(str::to_owned),
            owner: self.setting(job, |job| job.owner.clone()),
            owner_override: self.setting(job, |job| job.owner_override.clone()),
            retry_wait: Some(self.retry_wait(job)),
            timezone: Some(monitors.zone.clone()),
            envs: monitors.envs.map(<[_]>::to_vec),
            schedule: Some(monitors.schedule.cloned()),
            grace: Some(monitors.grace),
            running: Some(monitors.running),
            waiting: Some(monitors.waiting),
            finish_by: Some(monitors.finish_by),
            dirty_limit: self.setting(job, |job| job.dirty_limit),
        }
    }

    pub(super) fn switched_off(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|(_, settings)| settings.enabled == Some(false)).map(|(pattern, _)| pattern.text())
    }

    pub(crate) fn retry_wait(&self, job: &str) -> Duration {
        self.setting(job, |settings| settings.retry_wait).unwrap_or(USUAL_RETRY_WAIT)
    }

    pub(crate) fn group(&self, job: &str) -> Option<&str> {
        self.has_groups.then(|| self.setting(job, |settings| settings.group.as_deref()))?
    }

    pub(super) fn is_enabled(&self, job: &str) -> bool {
        !self.has_switches || self.setting(job, |settings| settings.enabled).unwrap_or(true)
    }

    pub(crate) fn setting<'a, T>(&'a self, job: &str, key: impl Fn(&'a JobSettings) -> Option<T>) -> Option<T> {
        self.index.find(job).filter_map(|&rank| key(&self.entries[rank].1)).last()
    }
}

impl PartialEq for JobBook {
    fn eq(&self, other: &Self) -> bool {
        (&self.entries, &self.server_zone) == (&other.entries, &other.server_zone)
    }
}

impl Default for JobBook {
    fn default() -> Self {
        Self::new(Vec::new(), TimeZone::UTC)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_entry_that_sets_a_key_wins() {
        let zone = |hours| TimeZone::fixed(jiff::tz::offset(hours));
        let entries = [("etl.orders", Some(1)), ("etl.o*", Some(2)), ("etl.*", Some(3)), ("etl.other", None)];
        let entries = entries.map(|(text, hours)| {
            (Pattern::new(text).unwrap(), JobSettings { timezone: hours.map(zone), ..JobSettings::default() })
        });
        let book = JobBook::new(entries.into(), zone(4));
        for (job, hours) in [("etl.orders", 1), ("etl.other", 2), ("etl.users", 3), ("web", 4)] {
            assert_eq!(book.zone(job), &zone(hours), "{job}");
        }
    }
}
