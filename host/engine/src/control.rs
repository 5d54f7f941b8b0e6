//! What operators set while the host runs: switches and silences.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Event, JobBook, Kind, Moment, Pattern};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Switch {
    /// Off: events are recorded, and nobody is told.
    Notifications,
    /// Off: messages wait in the outbox.
    Delivery,
    Environment(String),
    Job(String),
    Rule(String),
}

impl Switch {
    pub const SCOPES: &str = "notifications, delivery, environment, job or rule";

    /// From the words that users know it by.
    pub fn new(scope: &str, name: Option<&str>) -> Option<Self> {
        match (scope, name.map(str::to_owned)) {
            ("notifications", None) => Some(Self::Notifications),
            ("delivery", None) => Some(Self::Delivery),
            ("environment", Some(name)) => Some(Self::Environment(name)),
            ("job", Some(name)) => Some(Self::Job(name)),
            ("rule", Some(name)) => Some(Self::Rule(name)),
            _ => None,
        }
    }

    pub fn words(&self) -> (&'static str, Option<&str>) {
        match self {
            Self::Notifications => ("notifications", None),
            Self::Delivery => ("delivery", None),
            Self::Environment(name) => ("environment", Some(name)),
            Self::Job(name) => ("job", Some(name)),
            Self::Rule(name) => ("rule", Some(name)),
        }
    }
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.words() {
            (scope, Some(name)) => write!(f, "the {scope} \"{name}\""),
            (scope, None) => f.write_str(scope),
        }
    }
}

/// A switch's position as someone set it. It overrides the file until it is reset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Switched {
    pub on: bool,
    pub by: String,
    pub at: Moment,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    pub matchers: Matchers,
    pub author: String,
    pub reason: String,
    pub starts_at: Moment,
    pub ends_at: Moment,
}

/// Every list that is not empty must match.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Matchers {
    pub jobs: Vec<Pattern>,
    pub groups: Vec<Pattern>,
    pub workflows: Vec<Pattern>,
    pub envs: Vec<Pattern>,
    pub rules: Vec<Pattern>,
    pub kinds: Vec<Kind>,
    pub labels: Vec<(String, String)>,
}

impl Silence {
    pub(crate) fn covers(&self, rule: &str, event: &Event, book: &JobBook, now: Moment) -> bool {
        let Matchers { jobs, groups, workflows, envs, rules, kinds, labels } = &self.matchers;
        (self.starts_at..self.ends_at).contains(&now)
            && Pattern::allow(jobs, Some(&event.job))
            && (Pattern::allow(groups, event.group.as_deref()) || Pattern::allow(groups, book.group(&event.job)))
            // Whoever silences a workflow means its own events too.
            && Pattern::allow(workflows, event.workflow.as_deref().or(Some(&event.job)))
            && Pattern::allow(envs, event.env.as_deref())
            && Pattern::allow(rules, Some(rule))
            && (kinds.is_empty() || event.kind.is_in(kinds))
            && labels.iter().all(|label| event.labels.contains(label))
    }
}
