//! Drives the engine through a story, as the host would.

use std::fmt::Write;

use runbell_engine::{
    Answer, Brief, ConditionId, Engine, Event, EventId, Fault, Message, Moment, Notification, Plugins, Record, Subject,
    Switched, TemplateId,
};

use crate::story::{Input, START, Story};

/// Far more than a story's inputs could honestly set off.
const MOST_TIMERS: usize = 10_000;

/// Writes all that a template is told into the message, so that a difference in any of it shows.
pub struct Echo;

impl Plugins for Echo {
    fn evaluate(&mut self, _: ConditionId, _: &Subject<'_>) -> Result<Answer, Fault> {
        unreachable!("no rule has a condition")
    }

    fn render(&mut self, _: Option<TemplateId>, subject: &Subject<'_>, brief: &Brief<'_>) -> Result<Message, Fault> {
        let Subject { event, history, .. } = subject;
        let mut body = format!("streak {}, held back {}", history.streak, brief.held_back);
        brief.related.iter().for_each(|task| write!(body, ", {} at {}", task.job, task.time).unwrap());
        Ok(Message {
            title: format!("<{} {:?} {}>", event.job, event.instance, event.kind),
            body,
            ..Message::default()
        })
    }
}

struct Host<'a, R> {
    story: &'a Story,
    engine: Engine,
    saved: Vec<Record>,
    sent: Vec<Notification>,
    raised: Vec<Event>,
    now: Moment,
    timers: usize,
    should_restart: R,
}

/// Plays until no timer is left, and gives all that was sent.
pub fn play(story: &Story, should_restart: impl FnMut() -> bool) -> Vec<Notification> {
    play_until(story, Moment(i64::MAX), should_restart).0
}

/// Gives all that was sent, and all that was raised. An event's id is its place in the story.
pub fn play_until(story: &Story, end: Moment, should_restart: impl FnMut() -> bool) -> (Vec<Notification>, Vec<Event>) {
    let engine = Engine::new(story.policy.clone(), [], START);
    let (saved, sent, raised) = Default::default();
    let mut host = Host { story, engine, saved, sent, raised, now: START, timers: 0, should_restart };
    host.commit();
    for (id, (now, input)) in (0..).zip(&story.inputs) {
        host.run_timers(*now);
        host.now = *now;
        let engine = &mut host.engine;
        match input {
            Input::Event(event) => engine.decide(EventId(id), event.clone(), *now, &mut Echo),
            Input::Silence(silence) => drop(engine.add_silence(*silence.clone(), *now)),
            Input::EndSilence => {
                let first = engine.silences().next().map(|(id, _)| *id);
                first.and_then(|id| engine.end_silence(id, *now));
            }
            Input::Acknowledge(job) => drop(engine.acknowledge(job, None, "ana", *now)),
            Input::Switch(switch, on) => {
                engine.set_switch(switch.clone(), Some(Switched { on: *on, by: "ana".into(), at: *now }), *now);
            }
        }
        host.commit();
    }
    host.run_timers(end);
    (host.sent, host.raised)
}

impl<R: FnMut() -> bool> Host<'_, R> {
    fn run_timers(&mut self, until: Moment) {
        while let Some(due) = self.engine.next_due().filter(|due| *due <= until) {
            self.timers += 1;
            assert!(self.timers < MOST_TIMERS, "the timers do not settle");
            self.now = self.now.max(due);
            self.engine.advance(self.now, &mut Echo);
            assert!(self.engine.next_due().is_none_or(|next| next > self.now), "a timer is left over");
            self.commit();
        }
    }

    fn commit(&mut self) {
        let (effects, changes) = self.engine.take();
        self.sent.extend(effects.notifications);
        self.saved.extend(changes);
        if (self.should_restart)() {
            self.engine = Engine::new(self.story.policy.clone(), self.saved.iter().cloned(), self.now);
        }
        for event in effects.raised {
            let id = EventId((self.story.inputs.len() + self.raised.len()) as u64);
            self.raised.push(event.clone());
            self.engine.decide(id, event.into(), self.now, &mut Echo);
            self.commit();
        }
    }
}
