//! Scenario files: events in, and every expected message out.

mod compare;
mod read;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use runbell_engine::{Decision, Event, EventId, Moment, Silence, Switch, Switched};

use self::compare::Expected;
pub use self::read::read_file;
use super::{PlainText, Sent, Simulation, departure, run_on};
use crate::config::Config;

const AUTHOR: &str = "the scenario";

pub struct Scenario {
    pub name: String,
    /// `file:line`
    pub place: String,
    config: Config,
    steps: Vec<(Moment, Step)>,
    from: Option<Moment>,
    until: Option<Moment>,
    expected: Vec<Expected>,
}

enum Step {
    /// With words that its decisions must contain.
    Event(Box<Event>, Vec<String>),
    Silence(Box<Silence>),
    EndSilences,
    Acknowledge {
        job: String,
        env: Option<String>,
    },
    Switch(Switch, bool),
}

impl Scenario {
    /// Gives the lines that show how it went wrong; none if it passed.
    pub fn run(mut self) -> Result<Vec<String>, String> {
        let zone = self.config.policy.jobs.server_zone().clone();
        let mut plain = PlainText::new(&mut self.config.catalog)?;
        self.steps.sort_by_key(|(time, _)| *time);
        let times = || self.steps.iter().map(|(time, _)| *time).chain(self.from);
        let (from, last) =
            times().min().zip(times().max()).ok_or("a scenario with no steps needs `from` and `until`")?;
        let until = self.until.unwrap_or(last + run_on(&self.config.policy));
        let mut simulation = Simulation::new(self.config.policy, self.config.rule_plugins, from).with_restarts();

        let mut arrivals = Vec::new();
        for (time, step) in self.steps {
            match step {
                Step::Event(event, why) => {
                    let what = format!("{} {} {}", clock(time, &zone), event.job, event.kind);
                    arrivals.push((what, why, simulation.receive(*event, time)));
                }
                Step::Silence(silence) => {
                    simulation.operate(time, |engine, now| engine.add_silence(*silence, now));
                }
                Step::EndSilences => simulation.operate(time, |engine, now| {
                    let ids: Vec<_> = engine.silences().map(|(id, _)| *id).collect();
                    ids.into_iter().for_each(|id| drop(engine.end_silence(id, now)));
                }),
                Step::Acknowledge { job, env } => {
                    simulation.operate(time, |engine, now| engine.acknowledge(&job, env.as_deref(), AUTHOR, now));
                }
                Step::Switch(switch, on) => simulation.operate(time, |engine, at| {
                    engine.set_switch(switch, Some(Switched { on, by: AUTHOR.into(), at }), at)
                }),
            }
        }
        simulation.advance_to(until);
        let effects = simulation.take_effects();

        let mut sent = Vec::new();
        for notification in effects.notifications.iter().filter(|notification| departure(notification) <= until) {
            sent.extend(Sent::each_channel(notification, &plain.body(notification)?));
        }
        let mut faults = compare::differences(&self.expected, &sent, &zone);
        let mut decisions: BTreeMap<EventId, Vec<Decision>> = BTreeMap::new();
        effects.decisions.into_iter().for_each(|(id, decision)| decisions.entry(id).or_default().push(decision));

        for (id, event) in &simulation.raised {
            arrivals.push((
                format!("{} {} {}", clock(event.time, &zone), event.job, event.kind),
                Vec::new(),
                Some(*id),
            ));
        }
        arrivals.sort_by(|(one, ..), (other, ..)| one.split(' ').take(2).cmp(other.split(' ').take(2)));
        let mut story = vec!["what the rules decided:".to_owned()];
        for (what, why, id) in arrivals {
            let reasons = reasons(id.map(|id| decisions.remove(&id).unwrap_or_default()), &zone);
            let unsaid = why.iter().filter(|words| !reasons.iter().any(|reason| reason.contains(*words)));
            faults.extend(unsaid.map(|words| format!("- {what}: no decision says \"{words}\"")));
            story.push(format!("  {what}"));
            story.extend(reasons.iter().map(|reason| format!("    {reason}")));
        }
        Ok(if faults.is_empty() { faults } else { [faults, story].concat() })
    }
}

/// None is a duplicate's.
fn reasons(decisions: Option<Vec<Decision>>, zone: &TimeZone) -> Vec<String> {
    let words = |decision: &Decision| {
        let (time, outcome) = (clock(decision.at, zone), decision.reason.outcome().name());
        format!("{time} rule {}: {outcome}, since {decision}", decision.rule)
    };
    match decisions {
        None => vec!["it is a duplicate".into()],
        Some(decisions) if decisions.is_empty() => vec!["no rule covers this job".into()],
        Some(decisions) => decisions.iter().map(words).collect(),
    }
}

/// As a scenario writes it.
fn clock(time: Moment, zone: &TimeZone) -> String {
    zone.to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M:%S%.f").to_string()
}
