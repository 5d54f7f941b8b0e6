//! What is to be told, and to whom.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Event, EventId, Moment};

/// One rule's message about one event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    pub event_id: EventId,
    pub rule: Arc<str>,
    /// As the rule tells it: with the start time filled in, and as `recovered` where it is that.
    pub event: Arc<Event>,
    pub message: Message,
    pub language: Language,
    pub decided_at: Moment,
    pub not_before: Option<Moment>,
    /// Each becomes a delivery. Those of one channel are adjacent.
    pub targets: Vec<Target>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub channel: Arc<str>,
    pub addressee: Addressee,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Addressee {
    /// The channel's one destination.
    Room { mentions: Vec<Recipient>, everyone: bool },
    /// One person, whose fate is their own.
    Person { address: String, recipient: Recipient },
}

impl Addressee {
    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Room { .. } => None,
            Self::Person { address, .. } => Some(address),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipient {
    pub name: Option<String>,
    pub email: Option<String>,
    pub phone: Option<String>,
    /// The person's id in the channel's service.
    pub id: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    English,
    Chinese,
}

impl Language {
    pub const ALL: [Self; 2] = [Self::English, Self::Chinese];

    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh",
        }
    }
}

/// Structure and plain text; a formatter gives it a service's markup.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub title: String,
    pub body: String,
    pub facts: Vec<Fact>,
    pub excerpt: String,
    pub links: Vec<Link>,
    pub severity: String,
    /// Passed from template to formatter unread.
    pub extras: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub label: String,
    pub value: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub label: String,
    pub url: String,
}

impl Notification {
    /// Roughly the bytes that it takes, for bounding batches and caches.
    pub fn weight(&self) -> usize {
        const PER_PART: usize = 100;
        let Message { title, body, facts, excerpt, links, .. } = &self.message;
        let parts = facts.iter().map(|fact| fact.value.len()).chain(links.iter().map(|link| link.url.len()));
        let parts: usize = parts.map(|bytes| bytes + PER_PART).sum();
        self.event.weight() + title.len() + body.len() + excerpt.len() + parts + self.targets.len() * PER_PART
    }
}
