//! A host on one thread and a made-up clock. It commits in the order that the real one does, and may crash before or
//! after any write.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use runbell_engine::{DeliveryId, Engine, Event, EventId, Moment};
use runbell_store::{Commit, Fence, Selection, Shelf, State, Store, each_waiting, open_sled};

use super::setup::{Configuration, Plain};
use super::world::World;
use crate::Report;
use crate::courier::{Courier, Flight};
use crate::mailbox::{Mailbox, Orders};
use crate::pace::{Pace, PaceNote};
use crate::transport::Outcome;

#[derive(Debug)]
pub struct Crashed;

type Survived<T = ()> = Result<T, Crashed>;

struct Desk {
    mailbox: Mailbox,
    courier: Courier,
    pace: Arc<Mutex<Pace>>,
    /// Each with when its answer comes, in the world's time.
    flights: Vec<(Duration, Flight, Outcome)>,
}

pub struct Host {
    pub now: Moment,
    pub crash_chance: f64,
    pub restarts: usize,
    pub store: Store,
    random: Rng,
    configuration: Configuration,
    fence: Fence,
    engine: Engine,
    desks: BTreeMap<Arc<str>, Desk>,
    /// Handed in, and not yet committed.
    report: Report,
    _folder: tempfile::TempDir,
}

impl Host {
    pub fn start(configuration: Configuration, now: Moment, random: Rng) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut store = open_sled(folder.path()).unwrap();
        let (fence, saved) = store.writer.lead().unwrap();
        let (engine, desks, report) =
            (Engine::new(configuration.policy.clone(), saved, now), BTreeMap::new(), Report::default());
        Self {
            now,
            crash_chance: 0.0,
            restarts: 0,
            store,
            random,
            configuration,
            fence,
            engine,
            desks,
            report,
            _folder: folder,
        }
    }

    /// With nothing but the store.
    pub fn restart(&mut self, downtime: Duration, world: &mut World) {
        (self.now, world.elapsed, self.restarts) = (self.now + downtime, world.elapsed + downtime, self.restarts + 1);
        let (fence, saved) = self.store.writer.lead().unwrap();
        (self.fence, self.engine) = (fence, Engine::new(self.configuration.policy.clone(), saved, self.now));
        (self.desks, self.report) = Default::default();
        let reader = self.store.reader.clone();
        each_waiting(&*reader, |page| {
            page.into_iter().for_each(|waiting| self.mailbox(&waiting.channel).put(waiting, None))
        })
        .unwrap();
    }

    pub fn reload(&mut self, configuration: Configuration) -> Survived {
        self.engine.set_policy(configuration.policy.clone(), self.now);
        self.configuration = configuration;
        self.desks.keys().for_each(|name| self.give_orders(name));
        self.round(Vec::new()).map(drop)
    }

    pub fn retry_all(&mut self) -> Survived<Vec<DeliveryId>> {
        self.survive()?;
        let revived = self.store.writer.revive(self.fence, &Selection::Channel(None), self.now).unwrap();
        let ids = revived.iter().map(|waiting| waiting.id).collect();
        revived.into_iter().for_each(|waiting| self.mailbox(&waiting.channel).send(|post| post.revived.push(waiting)));
        Ok(ids)
    }

    fn give_orders(&self, name: &str) {
        let (desk, channel) =
            (&self.desks[name], self.configuration.channels.iter().find(|channel| *channel.name == *name));
        desk.mailbox
            .send(|post| post.orders = Orders { channel: channel.cloned(), pace: desk.pace.clone(), hold: false });
    }

    fn mailbox(&mut self, name: &Arc<str>) -> &Mailbox {
        if !self.desks.contains_key(name) {
            let stored = self.store.reader.note::<PaceNote>(Shelf::Pace.folder(name)).unwrap();
            let (pace, courier) = (
                Mutex::new(stored.map(Pace::from).unwrap_or_default()),
                Courier::new(name.clone(), self.store.reader.clone(), self.fence),
            );
            self.desks.insert(
                name.clone(),
                Desk { mailbox: Mailbox::new(), courier, pace: pace.into(), flights: Vec::new() },
            );
            self.give_orders(name);
        }
        &self.desks[name].mailbox
    }

    fn survive(&mut self) -> Survived {
        if self.random.f64() < self.crash_chance { Err(Crashed) } else { Ok(()) }
    }

    /// Gives the id of each event, once it is safe to say so.
    pub fn round(&mut self, events: Vec<Event>) -> Survived<Vec<EventId>> {
        self.engine.advance(self.now, &mut Plain);
        self.commit(Commit::default())?;
        let admissions = self.store.writer.append(events.into_iter().map(Into::into).collect(), self.now).unwrap();
        let Report { attempted, notes, handovers, alerts, replaced } = std::mem::take(&mut self.report);
        handovers.into_iter().for_each(|handover| self.engine.hand_over(handover, self.now));
        alerts.into_iter().for_each(|alert| self.engine.alert(alert, self.now));
        let mut commit = Commit { attempted, notes, ..Commit::default() };
        loop {
            let undecided = self.store.writer.undecided().unwrap();
            // Slow plugins leave some for the next commit.
            for (id, event) in undecided.into_iter().take(self.random.usize(1..20)) {
                self.engine.decide(id, event, self.now, &mut Plain);
                commit.decided.push(id);
            }
            if !self.commit(std::mem::take(&mut commit))? {
                break;
            }
        }
        replaced.into_iter().for_each(|one| self.mailbox(&one.channel).send(|post| post.replaced.push(one)));
        Ok(admissions.into_iter().map(|admission| admission.id).collect())
    }

    fn commit(&mut self, mut commit: Commit) -> Survived<bool> {
        (commit.effects, commit.state) = self.engine.take();
        if commit.is_empty() {
            return Ok(false);
        }
        self.survive()?;
        let queued = self.store.writer.commit(self.fence, commit, self.now).unwrap();
        self.survive()?;
        queued.into_iter().for_each(|(waiting, parcel)| self.mailbox(&waiting.channel).put(waiting, Some(parcel)));
        Ok(true)
    }

    pub fn run_for(&mut self, span: Duration, world: &mut World) -> Survived {
        let end = world.elapsed + span;
        loop {
            let (mut departures, mut sleep) = (Vec::new(), end - world.elapsed);
            for (name, desk) in &mut self.desks {
                let landed = desk
                    .flights
                    .extract_if(.., |(due, ..)| *due <= world.elapsed)
                    .map(|(_, flight, outcome)| (flight, outcome));
                let step = desk.courier.step(desk.mailbox.take(), landed.collect(), self.now);
                sleep = step.wake_at.map_or(sleep, |time| sleep.min(time.since(self.now)));
                world.given_up.extend(
                    step.report
                        .attempted
                        .iter()
                        .filter(|attempted| attempted.state == State::Failed)
                        .map(|attempted| attempted.id),
                );
                self.report.append(step.report);
                departures
                    .extend(step.departures.into_iter().map(|departure| (name.clone(), step.is_paced, departure)));
            }
            // What is paced leaves only once it has been counted on disk, and the rest before that.
            let (paced, unpaced): (Vec<_>, Vec<_>) = departures.into_iter().partition(|(_, is_paced, _)| *is_paced);
            let has_news = !self.report.is_empty() || self.engine.next_due().is_some_and(|due| due <= self.now);
            for (is_recorded, departures) in [(false, unpaced), (true, paced)] {
                if is_recorded && has_news {
                    self.round(Vec::new())?;
                    sleep = Duration::ZERO;
                }
                for (name, _, (flight, outgoing)) in departures {
                    let (outcome, delay) = world.receive(&name, &outgoing.describe());
                    self.desks.get_mut(&name).unwrap().flights.push((world.elapsed + delay, flight, outcome));
                }
            }
            let answers =
                self.desks.values().flat_map(|desk| &desk.flights).map(|(due, ..)| due.saturating_sub(world.elapsed));
            sleep = answers.chain(self.engine.next_due().map(|due| due.since(self.now))).fold(sleep, Duration::min);
            (self.now, world.elapsed) = (self.now + sleep, world.elapsed + sleep);
            if world.elapsed >= end {
                return Ok(());
            }
        }
    }
}
