//! What each rule did with an event, and why.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Kind, Moment};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub rule: Arc<str>,
    pub reason: Reason,
    /// What else the reader should know: what conditions said, and what went wrong on the way.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Notified,
    Deferred,
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    Matched,
    Recovery,
    /// A condition broke, and silence would be worse than a needless message.
    Unsure,
    NotBefore(Moment),
    RuleOff,
    OtherEnv(Option<String>),
    OtherKind(Kind),
    WillRetry,
    TroubleNotTold,
    ConditionSaidNo,
}

impl Reason {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Matched | Self::Recovery | Self::Unsure => Outcome::Notified,
            Self::NotBefore(_) => Outcome::Deferred,
            _ => Outcome::Skipped,
        }
    }

    /// A stable name, for programs.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Matched => "matched",
            Self::Recovery => "recovery",
            Self::Unsure => "condition_failed",
            Self::NotBefore(_) => "not_before",
            Self::RuleOff => "rule_off",
            Self::OtherEnv(_) => "other_env",
            Self::OtherKind(_) => "other_kind",
            Self::WillRetry => "will_retry",
            Self::TroubleNotTold => "trouble_not_told",
            Self::ConditionSaidNo => "condition",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Matched => f.write_str("the rule matches"),
            Self::Recovery => f.write_str("the job has recovered"),
            Self::Unsure => f.write_str("a condition failed, so the message goes anyway"),
            Self::NotBefore(time) => write!(f, "a condition holds the message until {time}"),
            Self::RuleOff => f.write_str("the rule is switched off"),
            Self::OtherEnv(Some(env)) => write!(f, "the environment \"{env}\" is not in the rule's `envs`"),
            Self::OtherEnv(None) => f.write_str("the rule has `envs`, and the event has no environment"),
            Self::OtherKind(kind) => write!(f, "the kind \"{kind}\" is not in the rule's `on`"),
            Self::WillRetry => f.write_str("the scheduler will retry this failure"),
            Self::TroubleNotTold => f.write_str("the job has recovered from trouble that this rule did not tell of"),
            Self::ConditionSaidNo => f.write_str("a condition said no"),
        }
    }
}

/// The reason and its notes, in plain words.
impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason.fmt(f)?;
        self.notes.iter().try_for_each(|note| write!(f, "; {note}"))
    }
}
