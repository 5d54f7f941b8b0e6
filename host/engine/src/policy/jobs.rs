//! What the configuration says of each job.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::To;
use crate::pattern::{Pattern, PatternIndex};

/// One `[jobs.NAME]` entry.
#[derive(Debug, Clone, Default)]
pub struct JobSettings {
    pub enabled: Option<bool>,
    pub group: Option<String>,
    /// A name in `[users]`.
    pub owner: Option<String>,
    pub owner_override: Option<Vec<To>>,
    pub retry_wait: Option<Duration>,
    pub timezone: Option<TimeZone>,
}

const USUAL_RETRY_WAIT: Duration = Duration::from_secs(3600);

/// Every entry. For each key, the most specific one that sets it wins, and among equals the last written.
#[derive(Debug)]
pub struct JobBook {
    entries: Vec<(Pattern, JobSettings)>,
    index: PatternIndex<usize>,
    server_zone: TimeZone,
}

impl JobBook {
    pub fn new(mut entries: Vec<(Pattern, JobSettings)>, server_zone: TimeZone) -> Self {
        entries.sort_by_key(|(pattern, _)| pattern.specificity());
        let mut index = PatternIndex::default();
        entries.iter().enumerate().for_each(|(rank, (pattern, _))| index.insert(pattern, rank));
        Self { entries, index, server_zone }
    }

    pub fn zone(&self, job: &str) -> &TimeZone {
        self.setting(job, |settings| settings.timezone.as_ref()).unwrap_or(&self.server_zone)
    }

    pub fn server_zone(&self) -> &TimeZone {
        &self.server_zone
    }

    pub(super) fn switched_off(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|(_, settings)| settings.enabled == Some(false)).map(|(pattern, _)| pattern.text())
    }

    pub(crate) fn retry_wait(&self, job: &str) -> Duration {
        self.setting(job, |settings| settings.retry_wait).unwrap_or(USUAL_RETRY_WAIT)
    }

    pub(crate) fn group(&self, job: &str) -> Option<&str> {
        self.setting(job, |settings| settings.group.as_deref())
    }

    pub(crate) fn setting<'a, T>(&'a self, job: &str, key: impl Fn(&'a JobSettings) -> Option<T>) -> Option<T> {
        let set = self.index.find(job).filter_map(|&rank| Some((rank, key(&self.entries[rank].1)?)));
        set.max_by_key(|(rank, _)| *rank).map(|(_, value)| value)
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
