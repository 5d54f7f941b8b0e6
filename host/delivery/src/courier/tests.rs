//! A courier on a real store, with the time and the service's answers handed in.

use std::time::Duration;

use runbell_engine::event::Draft;
use runbell_engine::{Effects, JobBook, Language, Message, Notification, Target};
use runbell_store::{Commit, Fence, Store, open_sled};

use super::*;
use crate::mailbox::{Mailbox, WINDOW};
use crate::transport::Transport;
use crate::{Rate, Schedule, Secrets};

/// Makes `parts` requests for each recipient, each saying "title/phone/part".
struct PerPerson {
    parts: usize,
}

impl Formatter for PerPerson {
    fn format(&mut self, letter: &Letter<'_>, _: Moment) -> Result<Vec<Request>, Fault> {
        let request = |(person, part): (usize, usize)| {
            let text = format!(
                "{}/{}/{part}",
                letter.notification.message.title,
                letter.recipients[person].phone.as_ref().unwrap()
            );
            Request { payload: Payload::Text(text), recipients: vec![person] }
        };
        Ok((0..letter.recipients.len())
            .flat_map(|person| (0..self.parts).map(move |part| (person, part)))
            .map(request)
            .collect())
    }

    fn judge(&mut self, _: Reply, _: &[Recipient], _: Moment) -> Result<Vec<Verdict>, Fault> {
        Err(Fault("it makes no HTTP request".into()))
    }
}

struct Bench {
    store: Store,
    fence: Fence,
    mailbox: Mailbox,
    courier: Courier,
    _folder: tempfile::TempDir,
}

impl Bench {
    fn new(parts: usize, rates: Vec<Rate>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut store = open_sled(folder.path()).unwrap();
        let channel = Channel {
            name: "sms".into(),
            formatter: Box::new(move || Box::new(PerPerson { parts })),
            transport: Transport::Log,
            rates,
            concurrency: 1,
            schedule: Schedule::default(),
            dry_run: false,
            secrets: Secrets::default(),
        };
        let (courier, mailbox) = (Courier::new(channel.name.clone(), store.reader.clone()), Mailbox::new());
        mailbox.order(Orders { channel: Some(channel.into()), hold: false });
        Self { fence: store.writer.lead().unwrap().0, store, mailbox, courier, _folder: folder }
    }

    fn notify(&mut self, job: &str, title: &str, phones: &[&str]) {
        let draft = Draft { job: Some(job.into()), kind: Some("failed".into()), ..Draft::default() };
        let event = draft.settle(&JobBook::default(), Moment(0)).unwrap();
        let event_id = self.store.writer.append(vec![event.clone()], Moment(0)).unwrap()[0].id;
        let target = |phone: &&str| {
            let recipient = Recipient { phone: Some(phone.to_string()), ..Recipient::default() };
            Target { channel: "sms".into(), addressee: Addressee::Person { address: phone.to_string(), recipient } }
        };
        let notification = Notification {
            about: vec![event_id],
            from: None,
            held_back: 0,
            rule: "rule".into(),
            event: event.into(),
            message: Message { title: title.into(), ..Message::default() },
            language: Language::English,
            decided_at: Moment(0),
            not_before: None,
            targets: phones.iter().map(target).collect(),
        };
        let effects = Effects { notifications: vec![notification], ..Effects::default() };
        let commit = Commit { decided: vec![event_id], effects, ..Commit::default() };
        for (waiting, parcel) in self.store.writer.commit(self.fence, commit, Moment(0)).unwrap() {
            self.mailbox.put(waiting, Some(parcel));
        }
    }

    /// Runs until nothing is pending, and gives each request with its second.
    fn drain(&mut self, mut answer: impl FnMut(&str) -> Verdict) -> Vec<(i64, String)> {
        let (mut now, mut landed, mut log) = (Moment(0), Vec::new(), Vec::new());
        loop {
            let step = self.courier.step(self.mailbox.take(), std::mem::take(&mut landed), now);
            self.store
                .writer
                .commit(self.fence, Commit { attempted: step.attempted, ..Commit::default() }, now)
                .unwrap();
            for (flight, outgoing) in step.departures {
                landed.push((flight, Outcome::Judged(vec![answer(&outgoing.describe())])));
                log.push((now.0 / 1000, outgoing.describe()));
            }
            match step.wake_at {
                _ if !landed.is_empty() => {}
                Some(time) => now = now.max(time),
                None => break,
            }
        }
        assert_eq!(self.store.reader.waiting(None, runbell_engine::DeliveryId(0), 1).unwrap(), []);
        log
    }
}

fn refuse_once(request: &'static str, verdict: Verdict) -> impl FnMut(&str) -> Verdict {
    let mut verdict = Some(verdict);
    move |text| verdict.take_if(|_| text == request).unwrap_or(Verdict::new(Fate::Sent, "ok"))
}

fn timeline(expected: &[(i64, &str)]) -> Vec<(i64, String)> {
    expected.iter().map(|(second, text)| (*second, text.to_string())).collect()
}

#[test]
fn a_retry_holds_up_only_its_own_job_and_recipient() {
    let mut bench = Bench::new(1, Vec::new());
    bench.notify("etl", "down", &["a", "b"]);
    bench.notify("etl", "up", &["a", "b"]);
    bench.notify("web", "other", &["a"]);
    assert_eq!(
        bench.drain(refuse_once("down/a/0", Verdict::new(Fate::Retry, "busy"))),
        timeline(&[
            (0, "down/a/0"),
            (0, "down/b/0"),
            (0, "up/b/0"),
            (0, "other/a/0"),
            (30, "down/a/0"),
            (30, "up/a/0")
        ])
    );
}

#[test]
fn a_request_that_was_accepted_is_not_sent_again() {
    let mut bench = Bench::new(2, Vec::new());
    bench.notify("etl", "down", &["a"]);
    let sent = bench.drain(refuse_once("down/a/1", Verdict::new(Fate::Retry, "busy")));
    assert_eq!(sent, timeline(&[(0, "down/a/0"), (0, "down/a/1"), (30, "down/a/1")]));
}

#[test]
fn throttling_pauses_the_whole_channel_and_the_pace_holds_after_it() {
    let mut bench = Bench::new(1, vec![Rate { count: 2, period: Duration::from_secs(60) }]);
    ["x", "y", "z"].into_iter().for_each(|job| bench.notify(job, job, &["a"]));
    let throttled = Verdict { delay: Some(Duration::from_secs(600)), ..Verdict::new(Fate::Wait, "too fast") };
    let sent = bench.drain(refuse_once("x/a/0", throttled));
    assert_eq!(sent, timeline(&[(0, "x/a/0"), (600, "x/a/0"), (600, "y/a/0"), (660, "z/a/0")]));
}

#[test]
fn a_backlog_beyond_the_window_goes_once_and_in_order() {
    let mut bench = Bench::new(1, Vec::new());
    let titles: Vec<_> = (0..WINDOW * 3 + 1).map(|n| n.to_string()).collect();
    titles.iter().for_each(|title| bench.notify("etl", title, &["a"]));
    let sent = bench.drain(|_| Verdict::new(Fate::Sent, "ok"));
    assert_eq!(sent, titles.iter().map(|title| (0, format!("{title}/a/0"))).collect::<Vec<_>>());
}

#[test]
fn a_formatter_that_gives_nothing_ends_as_a_visible_failure() {
    let mut bench = Bench::new(0, Vec::new());
    bench.notify("etl", "down", &["a"]);
    assert_eq!(bench.drain(|_| Verdict::new(Fate::Sent, "ok")), []);
    let failed = bench
        .store
        .reader
        .deliveries(Some(State::Failed), None, runbell_store::Page { before: None, limit: 9 })
        .unwrap();
    assert_eq!(failed[0].attempts.len(), 11);
    assert_eq!(failed[0].attempts[10].answer, "the formatter failed: it gave no request for this recipient");
}

#[test]
fn all_that_waits_for_a_removed_channel_fails() {
    let mut bench = Bench::new(1, Vec::new());
    (0..WINDOW * 2).for_each(|_| bench.notify("etl", "down", &["a"]));
    bench.mailbox.order(Orders::default());
    assert_eq!(bench.drain(|_| Verdict::new(Fate::Sent, "ok")), []);
    let failed = bench
        .store
        .reader
        .deliveries(Some(State::Failed), None, runbell_store::Page { before: None, limit: 99 })
        .unwrap();
    assert_eq!(failed.len(), WINDOW * 2);
    assert_eq!(failed[0].attempts[0].answer, "the channel \"sms\" is no longer in the configuration");
}
