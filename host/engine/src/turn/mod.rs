//! One call on the engine. The order of the stages that an event passes for each rule is in [`Turn::hear`].

mod address;
mod admin;
mod ask;
mod compose;
mod digest;
mod escalate;
mod fallback;
mod follow;
mod hold;
mod select;
mod send;
mod timers;
mod watch;

use std::sync::Arc;

use self::address::Letters;
pub(crate) use self::admin::admit;
use self::ask::Consent;
pub use self::fallback::Handover;
use self::select::Selected;
use self::send::Departure;
pub use self::watch::SeenSchema;
pub(crate) use self::watch::{next_expected, review_runs, review_switched, review_watches, see_schema};
use crate::policy::Rule;
use crate::state::{JobKey, State, Trouble};
use crate::{
    Decision, Effects, Event, EventId, History, Kind, Moment, Notification, Plugins, Policy, Reason, Subject, Switch,
};

pub(crate) struct Turn<'a> {
    policy: &'a Policy,
    state: &'a mut State,
    effects: &'a mut Effects,
    plugins: &'a mut dyn Plugins,
    now: Moment,
    /// Where the notifications start that a new one could repeat.
    first_comparable: usize,
}

/// An event before the rules, with what the state says of it.
#[derive(Clone)]
struct Case {
    id: EventId,
    event: Arc<Event>,
    job: JobKey,
    history: History,
    /// The trouble that it put an end to.
    ended: Option<Trouble>,
    /// A failed workflow's failed tasks.
    related: Vec<Arc<Event>>,
    /// A start of a run that has started before.
    later_start: bool,
    /// Runbell has timed its run out.
    after_timeout: bool,
    /// It is a run's summary of dirty rows, with whether it leaves some reasons out.
    dirt_summary: Option<bool>,
    /// Why a failure whose retry was promised is heard again, as final, and the rules that told of it the first time.
    broken_promise: Option<(Reason, Vec<Arc<str>>)>,
}

impl<'a> Turn<'a> {
    pub fn new(
        policy: &'a Policy,
        state: &'a mut State,
        effects: &'a mut Effects,
        plugins: &'a mut dyn Plugins,
        now: Moment,
    ) -> Self {
        Self { policy, state, first_comparable: effects.notifications.len(), effects, plugins, now }
    }

    pub fn receive(&mut self, id: EventId, event: Arc<Event>) {
        if matches!(event.kind, Kind::Custom(_)) {
            self.hear_as_admin(id, &event);
        }
        if event.kind.is_own() {
            return;
        }
        let case = self.follow(id, event);
        self.hear_all(&case);
        self.close_dirt(&case.event);
    }

    fn rules_for(&self, event: &Event) -> impl Iterator<Item = &'a Rule> + use<'a> {
        self.policy.rules.covering(&event.job, event.group.as_deref(), event.workflow.as_deref(), &self.policy.jobs)
    }

    fn hear_all(&mut self, case: &Case) {
        self.first_comparable = self.effects.notifications.len();
        for rule in self.rules_for(&case.event).filter(|rule| rule.dirty_summary || case.dirt_summary.is_none()) {
            if case.ended.is_some() {
                self.state.untold.remove(&(rule.name.clone(), case.job.clone()));
            }
            let mut notes = Vec::new();
            let reason = self.hear(rule, case, &mut notes).unwrap_or_else(|skipped| skipped);
            self.record(case.id, &rule.name, reason, notes);
        }
    }

    fn hear(&mut self, rule: &Rule, case: &Case, notes: &mut Vec<String>) -> Result<Reason, Reason> {
        self.check_switches(&rule.name, &case.event)?;
        let selected = select::select(rule, case)?;
        if case.broken_promise.as_ref().is_some_and(|(_, told_by)| told_by.contains(&rule.name)) {
            // What the rule said before a success is not about any trouble since.
            if !self.state.jobs.get(&case.job).is_some_and(|job| job.has_succeeded_since(case.event.time, self.now)) {
                let is_sure = self.ask(rule, case, &mut Vec::new()).is_ok_and(|consent| !consent.unsure);
                self.note_told(rule, case, Departure::Now, is_sure);
            }
            return Err(Reason::AttemptTold);
        }
        let as_recovery;
        let case = if selected == Selected::Reported {
            case
        } else {
            as_recovery =
                Case { event: Event { kind: Kind::Recovered, ..Event::clone(&case.event) }.into(), ..case.clone() };
            &as_recovery
        };

        let mut routes = vec![&rule.route];
        let mut is_sure = true;
        let consent = match selected {
            // Its readers are waiting for this, so no condition, silence or throttle holds it back.
            Selected::OwedRecovery(told) => {
                routes.extend(told.steps_fired.iter().filter_map(|&step| Some(&rule.escalate.get(step)?.route)));
                is_sure = told.sure;
                Consent { not_before: told.held_until, unsure: false }
            }
            // Its conditions say which jobs the rule is about, as no message of trouble has.
            Selected::Recovery => self.ask(rule, case, notes)?,
            Selected::Reported => {
                let consent = self.ask(rule, case, notes)?;
                self.hold(rule, case, consent)?;
                consent
            }
        };
        let letters = self.address(&routes, &case.event, is_sure && !consent.unsure, notes)?;
        let (notifications, departure) = self.write(rule, case, letters, consent, notes);

        let sent = match &case.broken_promise {
            Some((reason, _)) => reason.clone(),
            None if consent.unsure => Reason::Unsure,
            None if selected == Selected::Reported => Reason::Matched,
            None => Reason::Recovery,
        };
        self.dispatch(rule, notifications, departure, sent, notes)
    }

    /// Nothing stands in the way any more: the rule writes its message, and has thereby told of the event.
    fn write(
        &mut self,
        rule: &Rule,
        case: &Case,
        letters: Letters,
        consent: Consent,
        notes: &mut Vec<String>,
    ) -> (Vec<Notification>, Departure) {
        let held_back = self.take_held_back(rule, &case.event);
        let departure = self.departure(rule, consent);
        self.note_told(rule, case, departure, !consent.unsure);
        self.count_against_throttles(rule, case);
        (self.compose(rule, case, letters, consent, held_back, notes), departure)
    }

    fn check_switches(&self, rule: &str, event: &Event) -> Result<(), Reason> {
        let switches = [Switch::Notifications].into_iter().chain(event.env.clone().map(Switch::Environment));
        let mut switches = switches.chain([Switch::Job(event.job.clone()), Switch::Rule(rule.to_owned())]);
        let Some(off) = switches.find(|switch| !self.state.is_on(switch, self.policy)) else { return Ok(()) };
        let by = self.state.switches.get(&off).map(|switched| switched.by.clone());
        Err(Reason::SwitchedOff(off, by))
    }

    fn subject<'s>(&self, rule: &'s Rule, case: &'s Case, event: &'s Event) -> Subject<'s>
    where
        'a: 's,
    {
        Subject {
            id: case.id,
            event,
            rule: &rule.name,
            history: &case.history,
            zone: self.policy.jobs.zone(&event.job),
            now: self.now,
        }
    }

    fn record(&mut self, id: EventId, rule: &Arc<str>, reason: Reason, notes: Vec<String>) {
        self.effects.decisions.push((id, Decision { rule: rule.clone(), at: self.now, reason, notes }));
    }
}
