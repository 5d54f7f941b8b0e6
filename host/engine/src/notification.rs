//! What is to be told, and to whom.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::alert::ADMIN;
use crate::{ChannelTest, DeliveryId, Event, EventId, Moment};

/// One rule's message about one event, or its digest of several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    /// One at least.
    pub about: Vec<EventId>,
    pub rule: Arc<str>,
    /// As the rule tells it: with the start time filled in, and as `recovered` where it is that. A digest has an
    /// event of its own, which lists the others.
    pub event: Arc<Event>,
    pub message: Message,
    pub language: Language,
    /// The rule's own mail sender.
    pub from: Option<Arc<str>>,
    /// How many messages were held back before this one.
    pub held_back: u32,
    pub decided_at: Moment,
    pub not_before: Option<Moment>,
    /// For a recovery, the event with which the rule first told of the trouble.
    pub follows: Option<EventId>,
    /// For a fallback's copy, the deliveries that it replaces, each with its channel.
    pub stands_in_for: Vec<(Arc<str>, DeliveryId)>,
    /// Each becomes a delivery. Those of one channel are adjacent.
    pub targets: Vec<Target>,
    /// Who gets the same in another language.
    pub in_other_languages: Vec<Target>,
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
    /// True for the same room, or the same address in any letter case.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self.address(), other.address()) {
            (Some(one), Some(other)) => same_address(one, other),
            (one, other) => one == other,
        }
    }

    /// Adds the mentions that a room lacks.
    pub(crate) fn absorb(&mut self, other: &Self) {
        if let (Self::Room { mentions, everyone }, Self::Room { mentions: more, everyone: all }) = (self, other) {
            *everyone |= all;
            for recipient in more {
                if !mentions.iter().any(|known| known.is_same(recipient)) {
                    mentions.push(recipient.clone());
                }
            }
        }
    }

    /// Whom one request for all of these reaches or mentions, and whether it mentions a whole room.
    pub fn together<'a>(addressees: impl IntoIterator<Item = &'a Self>) -> (Vec<Recipient>, bool) {
        let (mut people, mut room) = (Vec::new(), None::<Self>);
        for addressee in addressees {
            match (addressee, &mut room) {
                (Self::Person { recipient, .. }, _) => people.push(recipient.clone()),
                (_, Some(room)) => room.absorb(addressee),
                (_, None) => room = Some(addressee.clone()),
            }
        }
        match room {
            Some(Self::Room { mentions, everyone }) => (mentions, everyone),
            _ => (people, false),
        }
    }

    /// Who is reached, or in a room mentioned, for people to read.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Person { address, .. } => vec![address.clone()],
            Self::Room { mentions, everyone } => {
                let name =
                    |who: &Recipient| [&who.email, &who.phone, &who.id, &who.name].into_iter().find_map(Clone::clone);
                mentions.iter().filter_map(name).chain(everyone.then(|| "all".into())).collect()
            }
        }
    }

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

impl Recipient {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let shared = |one: &Option<String>, other: &Option<String>| {
            one.as_ref().zip(other.as_ref()).is_some_and(|(a, b)| same_address(a, b))
        };
        // Two people can share a team's mailbox and still be mentioned apart.
        if self.id.is_some() && other.id.is_some() {
            return self.id == other.id;
        }
        shared(&self.email, &other.email) || shared(&self.phone, &other.phone) || self == other
    }
}

fn same_address(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Language {
    #[default]
    English,
    Chinese,
}

impl Language {
    pub const ALL: [Self; 2] = [Self::English, Self::Chinese];

    pub(crate) fn pick<T>(self, english: T, chinese: T) -> T {
        if self == Self::Chinese { chinese } else { english }
    }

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
    /// In English, and for nobody yet.
    pub fn new(about: EventId, rule: Arc<str>, event: Arc<Event>, message: Message, now: Moment) -> Self {
        Self {
            about: vec![about],
            rule,
            event,
            message,
            language: Language::English,
            from: None,
            held_back: 0,
            decided_at: now,
            not_before: None,
            follows: None,
            stands_in_for: Vec::new(),
            targets: Vec::new(),
            in_other_languages: Vec::new(),
        }
    }

    pub fn targets_by_channel(&self) -> impl Iterator<Item = &[Target]> {
        self.targets.chunk_by(|a, b| a.channel == b.channel)
    }

    /// Someone is waiting for the verdict, so it goes first, alone and once.
    pub fn is_test(&self) -> bool {
        self.event.kind.name() == ChannelTest::KIND
    }

    /// A test, or an alert that Runbell has raised. A digest's kind is Runbell's own too, but it tells of jobs.
    pub fn is_about_runbell(&self) -> bool {
        *self.rule == *ADMIN && self.event.kind.is_own()
    }

    /// Roughly the bytes that it takes, for bounding batches and caches.
    pub fn weight(&self) -> usize {
        const PER_PART: usize = 100;
        let Message { title, body, facts, excerpt, links, .. } = &self.message;
        let parts = facts.iter().map(|fact| fact.value.len()).chain(links.iter().map(|link| link.url.len()));
        let parts: usize = parts.map(|bytes| bytes + PER_PART).sum();
        self.event.weight() + title.len() + body.len() + excerpt.len() + parts + self.targets.len() * PER_PART
    }
}
