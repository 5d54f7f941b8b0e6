//! The real engine and plugins on a virtual clock. Nothing is sent or stored.

mod plain;
pub mod scenario;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use runbell_engine::{Effects, Engine, Event, EventId, Moment, Notification, Policy, Record};
use runbell_store::DUPLICATE_WINDOW;
use serde::Serialize;

pub use self::plain::PlainText;
use crate::plugins::RulePlugins;

pub struct Simulation {
    plugins: RulePlugins,
    engine: Engine,
    now: Moment,
    last_id: u64,
    /// When each identity first came, by its hash.
    seen: HashMap<(u64, u64), Moment>,
    /// Kept only where the simulation restarts.
    saved: Option<Vec<Record>>,
    effects: Effects,
    /// The events of Runbell's own so far.
    pub raised: Vec<(EventId, Event)>,
}

impl Simulation {
    /// Schedules are watched from `now` on.
    pub fn new(policy: Arc<Policy>, plugins: RulePlugins, now: Moment) -> Self {
        Self {
            plugins,
            engine: Engine::new(policy, [], now),
            now,
            last_id: 0,
            seen: HashMap::default(),
            saved: None,
            effects: Effects::default(),
            raised: Vec::new(),
        }
    }

    /// Rebuilds the engine from its saved state before every input and timer, as a restart of the host would.
    pub fn with_restarts(mut self) -> Self {
        self.saved = Some(Vec::new());
        self.commit();
        self
    }

    /// Fires each timer at its own time. The clock does not go back.
    pub fn advance_to(&mut self, time: Moment) {
        while let Some(due) = self.engine.next_due().filter(|due| *due <= time) {
            self.now = self.now.max(due);
            self.restart();
            self.engine.advance(self.now, &mut self.plugins);
            self.commit();
        }
        self.now = self.now.max(time);
    }

    /// None for a duplicate.
    pub fn receive(&mut self, event: impl Into<Arc<Event>>, arrival: Moment) -> Option<EventId> {
        self.advance_to(arrival);
        let event = event.into();
        if let Some(identity) = event.identity() {
            if self.seen.len() == self.seen.capacity() {
                self.seen.retain(|_, first| self.now.since(*first) < DUPLICATE_WINDOW);
                self.seen.reserve(self.seen.len());
            }
            let hash = |seed| FixedState::with_seed(seed).hash_one(&identity);
            let hash = (hash(0), hash(1));
            if self.seen.get(&hash).is_some_and(|first| self.now.since(*first) < DUPLICATE_WINDOW) {
                return None;
            }
            self.seen.insert(hash, self.now);
        }
        self.restart();
        let id = self.decide(event);
        self.commit();
        Some(id)
    }

    fn decide(&mut self, event: Arc<Event>) -> EventId {
        self.last_id += 1;
        self.engine.decide(EventId(self.last_id), event, self.now, &mut self.plugins);
        EventId(self.last_id)
    }

    pub fn operate<T>(&mut self, time: Moment, operation: impl FnOnce(&mut Engine, Moment) -> T) -> T {
        self.advance_to(time);
        self.restart();
        let result = operation(&mut self.engine, self.now);
        self.commit();
        result
    }

    /// All that has happened since it was last asked.
    pub fn take_effects(&mut self) -> Effects {
        std::mem::take(&mut self.effects)
    }

    fn restart(&mut self) {
        if let Some(saved) = &self.saved {
            self.engine = Engine::new(self.engine.policy().clone(), saved.iter().cloned(), self.now);
        }
    }

    /// Also decides the events that the engine has raised.
    fn commit(&mut self) {
        let effects = if let Some(saved) = &mut self.saved {
            let (effects, changes) = self.engine.take();
            saved.extend(changes);
            effects
        } else {
            self.engine.take_effects()
        };
        self.effects.decisions.extend(effects.decisions);
        self.effects.notifications.extend(effects.notifications);
        for event in effects.raised {
            let id = self.decide(event.clone().into());
            self.raised.push((id, event));
            self.commit();
        }
    }
}

/// How long to let the clock run on after the last input. With a schedule, all that would come is missed runs.
pub fn run_on(policy: &Policy) -> Duration {
    Duration::from_secs(if policy.jobs.has_calendars() { 0 } else { 7 * 24 * 3600 })
}

/// A notification on one channel.
#[derive(Debug, Serialize)]
pub struct Sent {
    #[serde(serialize_with = "as_text")]
    pub time: Moment,
    pub rule: Arc<str>,
    pub channel: Arc<str>,
    pub kind: String,
    pub job: String,
    /// Who is reached, or in a room mentioned.
    pub to: Vec<String>,
    pub title: String,
    pub body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Arc<str>>,
}

fn as_text<S: serde::Serializer>(time: &Moment, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

pub fn departure(notification: &Notification) -> Moment {
    notification.not_before.unwrap_or(notification.decided_at)
}

impl Sent {
    pub fn each_channel(notification: &Notification, body: &str) -> Vec<Self> {
        let on_channel = |targets: &[runbell_engine::Target]| Self {
            time: departure(notification),
            rule: notification.rule.clone(),
            channel: targets[0].channel.clone(),
            kind: notification.event.kind.to_string(),
            job: notification.event.job.clone(),
            to: targets.iter().flat_map(|target| target.addressee.names()).collect(),
            title: notification.message.title.clone(),
            body: body.to_owned(),
            from: notification.from.clone(),
        };
        notification.targets_by_channel().map(on_channel).collect()
    }

    /// All but the time and the body, on one line.
    pub fn summary(&self) -> String {
        let to = if self.to.is_empty() { String::new() } else { format!(" ({})", self.to.join(", ")) };
        runbell_engine::text::snippet(&format!("{} → {}{to}: {}", self.rule, self.channel, self.title), 2000)
    }
}
