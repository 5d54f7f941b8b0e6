//! What the configuration says of each job.

use jiff::tz::TimeZone;

use crate::pattern::{Pattern, PatternIndex};

/// One `[jobs.NAME]` entry.
#[derive(Debug, Clone, Default)]
pub struct JobSettings {
    pub timezone: Option<TimeZone>,
}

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

    fn setting<'a, T>(&'a self, job: &str, key: impl Fn(&'a JobSettings) -> Option<T>) -> Option<T> {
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
        let entries =
            entries.map(|(text, hours)| (Pattern::new(text).unwrap(), JobSettings { timezone: hours.map(zone) }));
        let book = JobBook::new(entries.into(), zone(4));
        for (job, hours) in [("etl.orders", 1), ("etl.other", 2), ("etl.users", 3), ("web", 4)] {
            assert_eq!(book.zone(job), &zone(hours), "{job}");
        }
    }
}
