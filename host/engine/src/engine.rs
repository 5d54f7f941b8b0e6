//! What a driver can ask of the engine.

use std::sync::Arc;

use crate::state::{JobKey, State};
use crate::turn::{Turn, admit, review_runs, review_switched, review_watches, see_schema};
use crate::{
    Alert, Decision, Event, EventId, Handover, JobStatus, Moment, NoPlugins, Notification, Plugins, Policy, Reason,
    Record, SeenSchema, Silence, SilenceId, Switch, Switched,
};

/// What the engine has brought about, apart from changes of state.
#[derive(Debug, Default)]
pub struct Effects {
    /// A new event gets one from each rule that covers its job. Earlier events can get more.
    pub decisions: Vec<(EventId, Decision)>,
    pub notifications: Vec<Notification>,
    /// Events of Runbell's own. They join the intake log, and come back to be decided like any other.
    pub raised: Vec<Event>,
}

/// Every call gathers its effects and changes of state here, for [`take`](Self::take). Commit them together. If
/// that fails, the engine is ahead of the store: build a new one.
#[derive(Debug)]
pub struct Engine {
    policy: Arc<Policy>,
    state: State,
    effects: Effects,
}

impl Engine {
    /// `saved` is what earlier commits stored, oldest first.
    pub fn new(policy: Arc<Policy>, saved: impl IntoIterator<Item = Record>, now: Moment) -> Self {
        let mut engine = Self { policy, state: State::default(), effects: Effects::default() };
        saved.into_iter().for_each(|record| engine.state.restore(record));
        engine.review_monitors(now);
        engine.review_waiting(now, |_, _| true);
        engine
    }

    /// Takes in what another engine has committed, for a copy that is only looked at.
    pub fn follow(&mut self, changes: Vec<Record>) {
        changes.into_iter().for_each(|record| self.state.restore(record));
    }

    /// The events on which a decision is still to come, in order.
    pub fn awaited(&self) -> Vec<EventId> {
        let State { promises, untold, gathered, escalations, run_dirt, .. } = &self.state;
        let mut ids: Vec<_> = promises.iter().map(|(_, promise)| promise.id).collect();
        ids.extend(untold.iter().map(|(_, untold)| untold.id));
        ids.extend(gathered.iter().flat_map(|(_, job)| &job.notifications).flat_map(|waiting| &waiting.about));
        ids.extend(escalations.iter().map(|(_, escalation)| escalation.id));
        ids.extend(run_dirt.iter().map(|(_, dirt)| dirt.id));
        ids.sort_unstable();
        ids
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// Only the state that the difference bears on is looked at again, as there may be very many jobs.
    pub fn set_policy(&mut self, policy: Arc<Policy>, now: Moment) {
        let old = std::mem::replace(&mut self.policy, policy.clone());
        let has_same_jobs = Arc::ptr_eq(&old.jobs, &policy.jobs) || old.jobs == policy.jobs;
        if !has_same_jobs || old.switched_off != policy.switched_off {
            self.review_monitors(now);
        }
        let address = |policy: &Policy, rule: &str| policy.rules.named(rule).map(std::ptr::from_ref);
        self.review_waiting(now, |rule, _| !has_same_jobs || address(&old, rule) != address(&policy, rule));
    }

    pub fn take(&mut self) -> (Effects, Vec<Record>) {
        (std::mem::take(&mut self.effects), self.state.take_changes())
    }

    /// For a driver that stores nothing. After this, [`take`](Self::take) would miss changes.
    pub fn take_effects(&mut self) -> Effects {
        self.state.forget_changes();
        std::mem::take(&mut self.effects)
    }

    pub fn decide(&mut self, id: EventId, event: Arc<Event>, now: Moment, plugins: &mut dyn Plugins) {
        self.turn(plugins, now).receive(id, event);
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub fn next_due(&self) -> Option<Moment> {
        self.state.next_due()
    }

    /// Does all that has come due.
    pub fn advance(&mut self, now: Moment, plugins: &mut dyn Plugins) {
        self.turn(plugins, now).catch_up();
    }

    /// Raises an event for `[admin]`, unless that has heard the same lately.
    pub fn alert(&mut self, alert: Alert, now: Moment) {
        self.turn(&mut NoPlugins, now).alert(alert);
    }

    /// The messages for an alert that cannot be stored, and so has no record.
    pub fn alert_directly(&mut self, alert: &Alert, now: Moment) -> Vec<Notification> {
        if admit(alert, &mut self.state, &self.policy, now).is_err() {
            return Vec::new();
        }
        let event = alert.clone().into_event(now).into();
        self.turn(&mut NoPlugins, now)
            .alert_notifications(EventId(0), &event, alert, &mut Vec::new())
            .unwrap_or_default()
    }

    pub fn hand_over(&mut self, handover: Handover, now: Moment) {
        self.turn(&mut NoPlugins, now).hand_over(handover);
    }

    /// Raises `schema_changed` if the table's fields differ from those last seen.
    pub fn see_schema(&mut self, seen: SeenSchema, now: Moment) {
        self.effects.raised.extend(see_schema(&mut self.state, seen, now));
    }

    /// In the order of their keys, from `first` on.
    pub fn jobs(&self, first: &JobKey) -> impl Iterator<Item = JobStatus> + use<'_> {
        self.state.jobs.from(first).map(|(key, job)| JobStatus::new(key, job, &self.state, &self.policy))
    }

    /// The same jobs, each in trouble with its state and whether that is acknowledged. It copies nothing, so it can
    /// go through very many.
    pub fn troubles(&self, first: &JobKey) -> impl Iterator<Item = (&JobKey, Option<(&'static str, bool)>)> + use<'_> {
        self.state.jobs.from(first).map(|(key, job)| {
            (key, JobStatus::trouble(job).zip(job.trouble.as_ref().map(|trouble| trouble.acknowledged)))
        })
    }

    /// Starts the job's count of dirty rows again. Gives what it was.
    pub fn reset_dirt(&mut self, job: &str, env: Option<&str>) -> u64 {
        let keys = self.state.dirt.keys_from(&(job.to_owned(), None), |(name, _)| name == job);
        let wanted = keys.iter().filter(|(_, other)| env.is_none() || other.as_deref() == env);
        wanted.filter_map(|key| self.state.dirt.remove(key)).fold(0, |sum, dirt| sum.saturating_add(dirt.counted))
    }

    pub fn is_on(&self, switch: &Switch) -> bool {
        self.state.is_on(switch, &self.policy)
    }

    pub fn switched(&self, switch: &Switch) -> Option<&Switched> {
        self.state.switches.get(switch)
    }

    /// Those that someone has set.
    pub fn switches(&self) -> impl Iterator<Item = (&Switch, &Switched)> {
        self.state.switches.iter()
    }

    /// None gives the say back to the file.
    pub fn set_switch(&mut self, switch: Switch, position: Option<Switched>, now: Moment) {
        match position {
            Some(position) => self.state.switches.put(switch.clone(), position),
            None => drop(self.state.switches.remove(&switch)),
        }
        review_switched(&mut self.state, &self.policy, &switch, now);
    }

    pub fn silences(&self) -> impl Iterator<Item = (&SilenceId, &Silence)> {
        self.state.silences.iter()
    }

    pub fn add_silence(&mut self, silence: Silence, now: Moment) -> SilenceId {
        let after_last = self.state.silences.iter().next_back().map_or(0, |(id, _)| id.0 + 1);
        let id = SilenceId(after_last.max(u64::try_from(now.0).unwrap_or(0) << 10));
        self.state.silences.put(id, silence);
        self.state.silence_index.take();
        id
    }

    pub fn end_silence(&mut self, id: SilenceId, now: Moment) -> Option<Silence> {
        let silence = self.state.silences.remove(&id)?;
        let policy = self.policy.clone();
        // An escalation keeps its time when it moves on to a newer event, so that event does not say what held it.
        self.review_waiting(now, |rule, event| event.is_none_or(|event| silence.matches(rule, event, &policy.jobs)));
        Some(silence)
    }

    /// Someone is on it: the job's present trouble escalates no further. Gives how many of the job's environments
    /// and instances were in trouble. No `env` is all of them, and an empty one is what reports without any.
    pub fn acknowledge(&mut self, job: &str, env: Option<&str>, by: &str, now: Moment) -> usize {
        let first = JobKey::first(job, None);
        let mut keys = self.state.jobs.keys_from(&first, |key| key.job == job);
        keys.retain(|key| {
            env.is_none_or(|env| key.env.as_deref().unwrap_or_default() == env)
                && self.state.jobs.get(key).is_some_and(|job| job.trouble.is_some())
        });
        for key in &keys {
            let told_by = self.state.jobs.change(key, |job| {
                let trouble = job.trouble.as_mut()?;
                trouble.acknowledged = true;
                Some(trouble.told_by.keys().cloned().collect::<Vec<_>>())
            });
            for rule in told_by.flatten().unwrap_or_default() {
                if let Some(escalation) = self.state.escalations.remove(&(rule.clone(), key.clone())) {
                    let decision =
                        Decision { rule, at: now, reason: Reason::Acknowledged(by.to_owned()), notes: Vec::new() };
                    self.effects.decisions.push((escalation.id, decision));
                }
            }
        }
        keys.len()
    }

    fn turn<'a>(&'a mut self, plugins: &'a mut dyn Plugins, now: Moment) -> Turn<'a> {
        Turn::new(&self.policy, &mut self.state, &mut self.effects, plugins, now)
    }

    fn review_monitors(&mut self, now: Moment) {
        review_runs(&mut self.state, &self.policy);
        review_watches(&mut self.state, &self.policy, now);
    }

    /// What waits for a silence, a throttle, quiet hours or a step's time looks again, as those may have changed.
    /// `is_affected` is given the rule, and a held message's event.
    fn review_waiting(&mut self, now: Moment, is_affected: impl Fn(&str, Option<&Event>) -> bool) {
        let State { untold, escalations, .. } = &mut self.state;
        let held = untold.iter().filter(|((rule, _), untold)| is_affected(rule, Some(&untold.event)));
        for key in held.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            untold.change(&key, |untold| untold.due = untold.due.min(now));
        }
        let escalating = escalations.iter().filter(|((rule, _), _)| is_affected(rule, None));
        for key in escalating.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            escalations.change(&key, |escalation| escalation.due = escalation.due.min(now));
        }
    }
}
