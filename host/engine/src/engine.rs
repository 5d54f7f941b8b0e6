//! The order in which an event is decided.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::rules::ask::{Consent, ask};
use crate::rules::compose;
use crate::rules::select::{Selected, select};
use crate::state::{State, Trouble};
use crate::{
    Decision, Event, EventId, History, JobBook, Kind, Language, Moment, Notification, Plugins, Reason, Record, Rule,
    RuleBook, Subject,
};

/// The part of the configuration that decides.
#[derive(Debug, Default)]
pub struct Policy {
    pub rules: RuleBook,
    pub jobs: Arc<JobBook>,
}

/// What deciding one event brought about, apart from changes of state.
#[derive(Debug, Default)]
pub struct Effects {
    /// One for each rule that covers the event's job.
    pub decisions: Vec<Decision>,
    pub notifications: Vec<Notification>,
}

/// Commit the [`Effects`] together with [`take_changes`](Self::take_changes). If that fails, the engine is ahead
/// of the store: build a new one.
#[derive(Debug)]
pub struct Engine {
    policy: Arc<Policy>,
    state: State,
}

impl Engine {
    /// `saved` is what earlier commits stored, oldest first.
    pub fn new(policy: Arc<Policy>, saved: impl IntoIterator<Item = Record>) -> Self {
        let mut state = State::default();
        saved.into_iter().for_each(|record| state.restore(record));
        Self { policy, state }
    }

    pub fn take_changes(&mut self) -> Vec<Record> {
        self.state.take_changes()
    }

    pub fn decide(&mut self, id: EventId, mut event: Arc<Event>, now: Moment, plugins: &mut impl Plugins) -> Effects {
        if let Some(start) = self.state.follow_run(&event, now).filter(|_| event.started_at.is_none()) {
            Arc::make_mut(&mut event).started_at = Some(start);
        }
        let (ended, history) = if event.kind.is_ending() && !event.awaits_retry() {
            let job = self.state.job_mut(&event);
            (job.end_run(&event), job.history(true))
        } else {
            (None, self.state.job(&event).map(|job| job.history(false)).unwrap_or_default())
        };

        let mut hearing =
            Hearing { policy: &self.policy, id, event: &event, ended, history, now, notifications: Vec::new() };
        let decisions = self.policy.rules.covering(&event).map(|rule| hearing.decide(rule, plugins)).collect();
        let notifications = hearing.notifications;

        if event.kind.is_failure() && !notifications.is_empty() {
            let job = self.state.job_mut(&event);
            notifications.iter().for_each(|notification| job.note_told(&notification.rule, notification.not_before));
        }
        Effects { decisions, notifications }
    }
}

/// One event before the rules.
struct Hearing<'a> {
    policy: &'a Policy,
    id: EventId,
    event: &'a Arc<Event>,
    ended: Option<Trouble>,
    history: History<'a>,
    now: Moment,
    notifications: Vec<Notification>,
}

impl Hearing<'_> {
    fn decide(&mut self, rule: &Rule, plugins: &mut impl Plugins) -> Decision {
        let mut notes = Vec::new();
        let reason = self.pass_stages(rule, plugins, &mut notes).unwrap_or_else(|skipped| skipped);
        Decision { rule: rule.name.clone(), reason, notes }
    }

    fn pass_stages(
        &mut self,
        rule: &Rule,
        plugins: &mut impl Plugins,
        notes: &mut Vec<String>,
    ) -> Result<Reason, Reason> {
        let selected = select(rule, self.event, self.ended.as_ref())?;
        let event = match selected {
            Selected::AsReported => self.event.clone(),
            _ => Arc::new(Event { kind: Kind::Recovered, ..Event::clone(self.event) }),
        };
        let zone = self.policy.jobs.zone(&event.job);
        let subject =
            Subject { id: self.id, event: &event, rule: &rule.name, history: self.history, zone, now: self.now };

        let Consent { not_before, unsure } = match selected {
            Selected::AsOwedRecovery { after } => {
                Consent { not_before: after.filter(|time| *time > self.now), unsure: false }
            }
            _ => ask(rule, &subject, plugins, notes)?,
        };

        for language in Language::ALL {
            let targets = compose::targets(rule, language);
            if targets.is_empty() {
                continue;
            }
            let mut message = compose::message(rule, &subject, language, plugins, notes);
            if unsure {
                message.facts.insert(0, compose::unsure_mark(language));
            }
            let (event_id, rule, event, decided_at) = (self.id, rule.name.clone(), event.clone(), self.now);
            self.notifications.push(Notification {
                event_id,
                rule,
                event,
                message,
                language,
                decided_at,
                not_before,
                targets,
            });
        }

        Ok(match not_before {
            Some(time) => Reason::NotBefore(time),
            None if unsure => Reason::Unsure,
            None if selected == Selected::AsReported => Reason::Matched,
            None => Reason::Recovery,
        })
    }
}
