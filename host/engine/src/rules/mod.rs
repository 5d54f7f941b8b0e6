//! Rules, and the stages that an event passes for each: [`select`], [`ask`], [`compose`].

pub(crate) mod ask;
pub(crate) mod compose;
pub(crate) mod select;

use std::sync::Arc;

use crate::pattern::{Pattern, PatternIndex};
use crate::{ConditionId, Event, Kind, Language, Recipient, TemplateId};

#[derive(Debug, Clone)]
pub struct Rule {
    pub name: Arc<str>,
    pub enabled: bool,
    /// Empty means every job.
    pub jobs: Vec<Pattern>,
    /// Empty means every environment.
    pub envs: Vec<Pattern>,
    pub on: Vec<Kind>,
    pub conditions: Vec<Condition>,
    pub channels: Vec<Channel>,
    pub to: Vec<To>,
    pub template: Option<TemplateId>,
}

impl Rule {
    /// What a rule is `on` unless it says otherwise.
    pub const DEFAULT_ON: [Kind; 7] =
        [Kind::Failed, Kind::Cancelled, Kind::Held, Kind::Missed, Kind::Overdue, Kind::DirtyLimit, Kind::Recovered];
}

#[derive(Debug, Clone)]
pub struct Condition {
    /// `when`, or the plugin's name.
    pub name: String,
    pub id: ConditionId,
}

/// As much of a channel as deciding needs.
#[derive(Debug, Clone)]
pub struct Channel {
    pub name: Arc<str>,
    pub audience: Audience,
    pub language: Language,
}

/// Whom a channel reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Room,
    Email,
    Phone,
    User,
}

impl Audience {
    /// Where such a channel reaches `recipient` apart from others, if it can.
    pub fn address(self, recipient: &Recipient) -> Option<&str> {
        match self {
            Self::Room => None,
            Self::Email => recipient.email.as_deref(),
            Self::Phone => recipient.phone.as_deref(),
            Self::User => recipient.id.as_deref(),
        }
    }
}

/// One entry of a rule's `to`.
#[derive(Debug, Clone, PartialEq)]
pub enum To {
    /// Everyone in a room.
    All,
    Literal(Recipient),
}

/// Every rule, indexed so that an event costs only as much as the rules that cover its job.
#[derive(Debug, Default)]
pub struct RuleBook {
    rules: Vec<Rule>,
    by_job: PatternIndex<usize>,
    for_every_job: Vec<usize>,
}

impl RuleBook {
    pub fn new(rules: Vec<Rule>) -> Self {
        let mut book = Self::default();
        for (place, rule) in rules.iter().enumerate() {
            if rule.jobs.is_empty() {
                book.for_every_job.push(place);
            }
            rule.jobs.iter().for_each(|pattern| book.by_job.insert(pattern, place));
        }
        Self { rules, ..book }
    }

    pub fn all(&self) -> &[Rule] {
        &self.rules
    }

    /// In the order written.
    pub(crate) fn covering(&self, event: &Event) -> impl Iterator<Item = &Rule> + use<'_> {
        let mut places: Vec<usize> = self.by_job.find(&event.job).chain(&self.for_every_job).copied().collect();
        places.sort_unstable();
        places.dedup();
        places.into_iter().map(|place| &self.rules[place])
    }
}
