//! Couriers on a real store and engine, with the time and the services' answers handed in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use runbell_engine::event::Draft;
use runbell_engine::policy::{self, Audience};
use runbell_engine::*;
use runbell_store::{Commit, Delivery, Fate, Fence, Page, Selection, Shelf, State, Store, each_waiting, open_sled};

use crate::courier::Courier;
use crate::mailbox::{Mailbox, Orders};
use crate::pace::{Pace, PaceNote};
use crate::transport::{Outcome, Transport};
use crate::*;

/// Makes `parts` requests for each recipient, each saying "title/phone/part". A digest says "title+title/phone/part".
struct PerPerson {
    parts: usize,
}

/// How many messages a digest has room for.
pub const DIGEST_ROOM: usize = 100;

impl Formatter for PerPerson {
    fn format(&mut self, letter: &Letter<'_>, now: Moment) -> Result<Vec<Request>, Fault> {
        self.digest(&[*letter], now).map(|(requests, _)| requests)
    }

    fn digest(&mut self, letters: &[Letter<'_>], _: Moment) -> Result<(Vec<Request>, usize), Fault> {
        let titles: Vec<_> =
            letters.iter().take(DIGEST_ROOM).map(|letter| &*letter.notification.message.title).collect();
        let request = |(person, part): (usize, usize)| {
            let text = format!("{}/{}/{part}", titles.join("+"), letters[0].recipients[person].phone.as_ref().unwrap());
            Request { payload: Payload::Text(text), recipients: vec![person] }
        };
        let each = (0..letters[0].recipients.len()).flat_map(|person| (0..self.parts).map(move |part| (person, part)));
        Ok((each.map(request).collect(), titles.len()))
    }

    fn judge(&mut self, _: Reply, _: &[Recipient], _: Moment) -> Result<Vec<Verdict>, Fault> {
        Err(Fault("it makes no HTTP request".into()))
    }
}

pub fn channel(name: &str, parts: usize) -> Channel {
    Channel {
        name: name.into(),
        exit: Exit::Outside { formatter: Box::new(move || Box::new(PerPerson { parts })), transport: Transport::Log },
        destination: name.into(),
        limits: Limits::default(),
        concurrency: 1,
        schedule: Schedule::default(),
        fallback_after: None,
        acts: false,
        dry_run: false,
        secrets: Secrets::default(),
    }
}

pub fn paced(channel: Channel, count: usize, seconds: u64, digests: bool) -> Channel {
    Channel { limits: Limits { rates: vec![Rate { count, period: Duration::from_secs(seconds) }], digests }, ..channel }
}

pub fn says(fate: Fate) -> Outcome {
    Outcome::Judged(vec![Verdict::new(fate, format!("{fate:?}"))])
}

pub fn unreachable() -> Outcome {
    Outcome::Unreachable(Verdict::new(Fate::Retry, "cannot connect"))
}

#[derive(Debug, Clone)]
pub struct Call {
    pub second: i64,
    pub channel: Arc<str>,
    pub text: String,
}

/// A channel with a fallback has the next channel for that.
pub struct Bench {
    pub channels: Vec<Arc<Channel>>,
    pub now: Moment,
    pub calls: Vec<Call>,
    pub alerts: Vec<(i64, String)>,
    store: Store,
    fence: Fence,
    engine: Engine,
    couriers: BTreeMap<Arc<str>, (Mailbox, Courier)>,
    _folder: tempfile::TempDir,
}

impl Bench {
    pub fn new<const N: usize>(channels: [Channel; N]) -> Self {
        let deciding = |(place, channel): (usize, &Channel)| {
            let fallback = channel.fallback_after.map(|_| channels[(place + 1) % N].name.clone());
            let (name, service, audience, language) =
                (channel.name.clone(), "sms".into(), Audience::Phone, Language::English);
            (name.clone(), policy::Channel { name, service, audience, language, acts: channel.acts, fallback })
        };
        let policy = Policy { channels: channels.iter().enumerate().map(deciding).collect(), ..Policy::default() };
        let folder = tempfile::tempdir().unwrap();
        let mut bench = Self {
            channels: channels.map(Arc::new).into(),
            now: Moment(0),
            calls: Vec::new(),
            alerts: Vec::new(),
            store: open_sled(folder.path()).unwrap(),
            fence: Fence(0),
            engine: Engine::new(policy.into(), [], Moment(0)),
            couriers: BTreeMap::new(),
            _folder: folder,
        };
        bench.restart();
        bench
    }

    /// Forgets all that is not in the store.
    pub fn restart(&mut self) {
        self.fence = self.store.writer.lead().unwrap().0;
        self.couriers.clear();
        let (reader, mut paces) = (self.store.reader.clone(), BTreeMap::new());
        for channel in self.channels.clone() {
            let stored = reader.note::<PaceNote>(Shelf::Pace.folder(&channel.destination)).unwrap();
            let pace = paces
                .entry(channel.destination.clone())
                .or_insert_with(|| Arc::new(Mutex::new(stored.map(Pace::from).unwrap_or_default())));
            let orders = Orders { channel: Some(channel.clone()), pace: pace.clone(), hold: false };
            self.mailbox(&channel.name).send(|post| post.orders = orders);
        }
        each_waiting(&*reader, |page| {
            page.into_iter().for_each(|waiting| self.mailbox(&waiting.channel).put(waiting, None))
        })
        .unwrap();
    }

    fn mailbox(&mut self, name: &Arc<str>) -> &Mailbox {
        let hire = || (Mailbox::new(), Courier::new(name.clone(), self.store.reader.clone(), self.fence));
        &self.couriers.entry(name.clone()).or_insert_with(hire).0
    }

    /// On the first channel.
    pub fn notify(&mut self, job: &str, title: &str, phones: &[&str]) {
        self.notify_on(&self.channels[0].name.clone(), job, title, phones);
    }

    pub fn notify_on(&mut self, channel: &str, job: &str, title: &str, phones: &[&str]) {
        let draft = Draft { job: Some(job.into()), kind: Some("failed".into()), ..Draft::default() };
        let event = draft.settle(&JobBook::default(), self.now).unwrap();
        let id = self.store.writer.append(vec![event.clone().into()], self.now).unwrap()[0].id;
        let target = |phone: &&str| {
            let recipient = Recipient { phone: Some(phone.to_string()), ..Recipient::default() };
            Target { channel: channel.into(), addressee: Addressee::Person { address: phone.to_string(), recipient } }
        };
        let bare = Notification::new(
            id,
            "rule".into(),
            event.into(),
            Message { title: title.into(), ..Message::default() },
            self.now,
        );
        let notifications = vec![Notification { targets: phones.iter().map(target).collect(), ..bare }];
        self.commit(Commit {
            decided: vec![id],
            effects: Effects { notifications, ..Effects::default() },
            ..Commit::default()
        });
    }

    /// One failure each, for the reader "a", of jobs that are named by number.
    pub fn notify_jobs(&mut self, numbers: std::ops::Range<usize>) {
        numbers.map(|number| number.to_string()).for_each(|job| self.notify(&job, &job, &["a"]));
    }

    pub fn retry_all(&mut self) {
        for waiting in self.store.writer.revive(self.fence, &Selection::Channel(None), self.now).unwrap() {
            self.mailbox(&waiting.channel).send(|post| post.revived.push(waiting));
        }
    }

    fn commit(&mut self, commit: Commit) {
        for (waiting, parcel) in self.store.writer.commit(self.fence, commit, self.now).unwrap() {
            self.mailbox(&waiting.channel).put(waiting, Some(parcel));
        }
    }

    /// Runs until `second`, or until nothing is left to do.
    pub fn run_until(&mut self, second: i64, mut answer: impl FnMut(&Call) -> Outcome) {
        let end = Moment(second.saturating_mul(1000));
        loop {
            let (mut report, mut wake_at) = (Report::default(), Vec::new());
            for (name, (mailbox, courier)) in &mut self.couriers {
                let mut landed = Vec::new();
                loop {
                    let step = courier.step(mailbox.take(), std::mem::take(&mut landed), self.now);
                    report.append(step.report);
                    for (flight, outgoing) in step.departures {
                        self.calls.push(Call {
                            second: self.now.0 / 1000,
                            channel: name.clone(),
                            text: outgoing.describe(),
                        });
                        landed.push((flight, answer(&self.calls[self.calls.len() - 1])));
                    }
                    if landed.is_empty() {
                        break wake_at.extend(step.wake_at);
                    }
                }
            }
            let Report { attempted, notes, handovers, alerts, replaced } = report;
            wake_at.extend((!handovers.is_empty() || !replaced.is_empty()).then_some(self.now));
            handovers.into_iter().for_each(|handover| self.engine.hand_over(handover, self.now));
            self.alerts.extend(alerts.into_iter().map(|alert| (self.now.0 / 1000, alert.words)));
            let effects = self.engine.take().0;
            self.commit(Commit { attempted, notes, effects, ..Commit::default() });
            replaced.into_iter().for_each(|one| self.mailbox(&one.channel).send(|post| post.replaced.push(one)));
            match wake_at.into_iter().min().filter(|time| *time <= end) {
                Some(time) => self.now = self.now.max(time),
                None if second == i64::MAX => return,
                None => return self.now = end,
            }
        }
    }

    /// Runs until nothing is pending, and gives every request so far with its second.
    pub fn drain(&mut self, answer: impl FnMut(&Call) -> Outcome) -> Vec<(i64, &str)> {
        self.run_until(i64::MAX, answer);
        assert_eq!(self.listed(State::Pending), []);
        self.calls.iter().map(|call| (call.second, &*call.text)).collect()
    }

    /// Oldest first.
    pub fn listed(&self, state: State) -> Vec<Delivery> {
        self.store
            .reader
            .deliveries(Some(state), None, Page { before: None, limit: 10_000 })
            .unwrap()
            .into_iter()
            .rev()
            .collect()
    }

    pub fn health(&self) -> Health {
        self.store.reader.note(Health::folder(&self.channels[0].name)).unwrap().unwrap_or_default()
    }
}
