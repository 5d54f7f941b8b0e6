//! The part of the configuration that decides.

mod book;
mod jobs;
mod monitors;
mod people;
mod quiet;
mod rule;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub use self::book::RuleBook;
pub use self::jobs::{JobBook, JobSettings};
pub(crate) use self::monitors::{Deadline, Monitors};
pub use self::monitors::{Schedule, Thresholds};
pub use self::people::{Directory, To, User};
pub use self::quiet::{QuietHours, QuietWindow};
pub use self::rule::{Audience, Channel, Condition, Level, Per, Route, Rule, Step, Throttle};
use crate::{Alerting, Switch};

#[derive(Debug)]
pub struct Policy {
    pub rules: RuleBook,
    pub jobs: Arc<JobBook>,
    pub people: Directory,
    pub channels: BTreeMap<Arc<str>, Channel>,
    /// Gets alerts, and the message that would reach nobody.
    pub admin: Option<Route>,
    pub alerting: Alerting,
    /// Notifications, delivery and environments. Rules and jobs carry their own switch.
    pub switched_off: BTreeSet<Switch>,
    /// For each channel that posts to the same address as another, the first of them.
    pub twin_channels: BTreeMap<Arc<str>, Arc<str>>,
    /// How long a run that never ends is remembered.
    pub retention: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        let (rules, jobs, people, channels, admin, alerting, switched_off, twin_channels) = Default::default();
        Self {
            rules,
            jobs,
            people,
            channels,
            admin,
            alerting,
            switched_off,
            twin_channels,
            retention: Self::USUAL_RETENTION,
        }
    }
}

impl Policy {
    pub const USUAL_RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

    /// The same, with other rules.
    pub fn with_rules(&self, rules: Vec<impl Into<Arc<Rule>>>) -> Self {
        Self {
            rules: RuleBook::new(rules),
            jobs: self.jobs.clone(),
            people: self.people.clone(),
            channels: self.channels.clone(),
            admin: self.admin.clone(),
            alerting: self.alerting.clone(),
            switched_off: self.switched_off.clone(),
            twin_channels: self.twin_channels.clone(),
            retention: self.retention,
        }
    }

    /// Equal for channels whose messages land in the same place.
    pub(crate) fn place<'a>(&'a self, channel: &'a Arc<str>) -> &'a str {
        self.twin_channels.get(channel).unwrap_or(channel)
    }

    pub fn fallback(&self, channel: &Channel) -> Option<&Channel> {
        self.channels.get(channel.fallback.as_ref()?)
    }

    /// A job's entry is listed by its name or glob.
    pub fn switched_off_in_file(&self) -> BTreeSet<Switch> {
        let rules =
            self.rules.all().iter().filter(|rule| !rule.enabled).map(|rule| Switch::Rule(rule.name.to_string()));
        let jobs = self.jobs.switched_off().map(|pattern| Switch::Job(pattern.to_owned()));
        self.switched_off.iter().cloned().chain(rules).chain(jobs).collect()
    }

    /// As the file has it.
    pub fn is_on(&self, switch: &Switch) -> bool {
        match switch {
            Switch::Job(job) => self.jobs.is_enabled(job),
            Switch::Rule(name) => self.rules.named(name).is_none_or(|rule| rule.enabled),
            other => !self.switched_off.contains(other),
        }
    }
}
