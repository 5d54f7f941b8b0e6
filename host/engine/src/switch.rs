//! Switching things off and on while the host runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Moment;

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
