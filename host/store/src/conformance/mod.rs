//! What every store promises. A store's own tests run it with [`suite!`].

pub mod moving;
pub mod trimming;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use runbell_engine::event::Draft;
use runbell_engine::*;

use crate::*;

/// Where a store lives between openings.
pub trait Place {
    fn new() -> Self;
    fn open(&self) -> Store;
}

macro_rules! suite {
    ($place:ty) => {
        suite!($place: duplicates_are_known_for_a_day_across_restarts, events_wait_undecided_until_a_commit,
            an_old_leader_commits_nothing, deliveries_move_between_states, state_survives_any_history,
            a_message_to_very_many_reaches_them_all, later_decisions_join_the_first, raised_events_join_the_log,
            failed_deliveries_come_back, notes_are_kept_by_folder, pages_and_backlogs_are_by_channel);
        suite!($place, trimming: old_history_goes, what_waits_stays_and_holds_nothing_else,
            a_delivery_is_as_old_as_its_last_attempt, ids_rise_after_everything_has_gone,
            duplicates_outlast_their_originals, a_wrong_clock_does_not_stop_it);
        suite!($place, moving: a_snapshot_ignores_later_writes, a_restored_store_carries_on,
            only_a_new_store_is_restored, half_a_restore_is_never_used);
    };
    ($place:ty, $part:ident: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            $crate::conformance::$part::$test(Session::<$place>::start());
        }
    )*};
    ($place:ty: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            $crate::conformance::$test(Session::<$place>::start());
        }
    )*};
}
pub(crate) use suite;

pub fn event(job: &str, id: &str) -> Event {
    let draft = Draft { id: Some(id.into()), job: Some(job.into()), kind: Some("failed".into()), ..Draft::default() };
    draft.settle(&JobBook::default(), Moment(0)).unwrap()
}

pub struct Session<P> {
    pub store: Store,
    pub place: P,
    fence: Fence,
    engine: Engine,
    now: Moment,
}

impl<P: Place> Session<P> {
    pub fn start() -> Self {
        Self::open(P::new(), Moment(1_700_000_000_000))
    }

    fn open(place: P, now: Moment) -> Self {
        let mut store = place.open();
        let (fence, saved) = store.writer.lead().unwrap();
        Self { store, place, fence, engine: Engine::new(Arc::default(), saved, now), now }
    }

    pub fn restart(mut self) -> Self {
        self.store.writer.sync().unwrap();
        drop(self.store);
        Self::open(self.place, self.now)
    }

    pub fn append(&mut self, events: impl IntoIterator<Item = Event>) -> Vec<Admission> {
        self.store.writer.append(events.into_iter().map(Into::into).collect(), self.now).unwrap()
    }

    /// Decides the next events, and mails each to `addresses`.
    pub fn decide(&mut self, addresses: &[&str]) -> Vec<Waiting> {
        let commit = self.ruling_on(usize::MAX, addresses);
        self.commit(commit)
    }

    fn ruling_on(&mut self, most: usize, addresses: &[&str]) -> Commit {
        let mut commit = Commit::default();
        for (id, event) in self.store.writer.undecided().unwrap().into_iter().take(most) {
            self.engine.decide(id, event.clone(), self.now, &mut NoPlugins);
            commit.decided.push(id);
            commit.effects.decisions.push((id, self.decision(&event.job)));
            commit.effects.notifications.extend((!addresses.is_empty()).then(|| self.mail(vec![id], event, addresses)));
        }
        commit.state = self.engine.take().1;
        commit
    }

    fn decision(&self, rule: &str) -> Decision {
        Decision { rule: rule.into(), at: self.now, reason: Reason::Matched, notes: Vec::new() }
    }

    fn mail(&self, about: Vec<EventId>, event: Arc<Event>, addresses: &[&str]) -> Notification {
        let target = |address: &&str| Target {
            channel: "mail".into(),
            addressee: Addressee::Person { address: address.to_string(), recipient: Recipient::default() },
        };
        let bare = Notification::new(about[0], "rule".into(), event, Message::default(), self.now);
        Notification { about, targets: addresses.iter().map(target).collect(), ..bare }
    }

    fn commit(&mut self, commit: Commit) -> Vec<Waiting> {
        self.store
            .writer
            .commit(self.fence, commit, self.now)
            .unwrap()
            .into_iter()
            .map(|(waiting, _)| waiting)
            .collect()
    }

    /// Records an attempt on each, which leaves it in `state`.
    pub fn attempt(&mut self, tried: &[Waiting], state: State) {
        let fate = match state {
            State::Pending => Fate::Retry,
            State::Sent => Fate::Sent,
            State::Failed => Fate::Drop,
        };
        let attempt = Attempt { time: self.now, fate, answer: "words".into(), receipt: None, request: None };
        let attempted = |waiting: &Waiting| Attempted {
            id: waiting.id,
            attempt: Some(attempt.clone()),
            state,
            progress: waiting.progress,
        };
        self.commit(Commit { attempted: tried.iter().map(attempted).collect(), ..Commit::default() });
    }

    /// One event of `job` with one delivery, each in a block of its own.
    pub fn tell(&mut self, job: &str, state: State) -> (EventId, Waiting) {
        self.now.0 += 1;
        let id = self.append([event(job, &self.now.0.to_string())])[0].id;
        let mut queued = self.decide(&["a"]);
        self.attempt(&queued, state);
        (id, queued.remove(0))
    }

    /// A later decision on an event.
    fn decide_again(&mut self, id: EventId) {
        let effects = Effects { decisions: vec![(id, self.decision("later"))], ..Effects::default() };
        self.commit(Commit { effects, ..Commit::default() });
    }

    fn put_in_inbox(&mut self, user: &str, id: DeliveryId) {
        let notes = [Shelf::Inbox, Shelf::Unread].map(|shelf| Note::new(shelf.folder(user), id.0, &()));
        self.commit(Commit { notes: notes.into(), ..Commit::default() });
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
    }

    /// Trims all that is older than `retention`, and gives how many calls that took.
    pub fn trim(&mut self, retention: Duration, awaited: &[EventId]) -> usize {
        let mut has_more = || self.store.writer.trim(self.fence, self.now - retention, awaited).unwrap();
        (1..10_000).find(|_| !has_more()).expect("an end to the trimming")
    }

    /// Newest first.
    pub fn history(&self, job: Option<&str>, limit: usize) -> Vec<EventId> {
        self.store.reader.events(job, Page { before: None, limit }).unwrap().iter().map(|stored| stored.id).collect()
    }

    fn listed(&self, state: Option<State>, before: Option<DeliveryId>, limit: usize) -> Vec<DeliveryId> {
        let page = self.store.reader.deliveries(state, None, Page { before, limit }).unwrap();
        page.iter().map(|delivery| delivery.id).collect()
    }
}

pub fn duplicates_are_known_for_a_day_across_restarts<P: Place>(mut session: Session<P>) {
    let original = event("etl", "1");
    let others = [
        Event { attempt: Some(2), ..original.clone() },
        Event { env: Some("dev".into()), ..original.clone() },
        Event { run: Some("7".into()), ..original.clone() },
        Event { kind: Kind::Lost, ..original.clone() },
        Event { id: None, ..original.clone() },
        Event { id: None, ..original.clone() },
        event("web", "1"),
    ];
    let first = session.append([original.clone(), original.clone()]);
    assert_eq!(first[1], Admission { id: first[0].id, duplicate: true });
    assert!(session.append(others).iter().all(|admission| !admission.duplicate));

    let mut session = session.restart();
    session.now = session.now + (DUPLICATE_WINDOW - Duration::from_millis(1));
    assert_eq!(session.append([Event { message: Some("other words".into()), ..original.clone() }]), [first[1]]);
    session.now.0 += 1;
    let later = session.append([original.clone(), original]);
    assert!(!later[0].duplicate && later[0].id > first[0].id && later[1].id == later[0].id);
}

pub fn events_wait_undecided_until_a_commit<P: Place>(mut session: Session<P>) {
    let mut admitted = session.append((0..300).map(|n| event(&format!("job{n}"), "1")));
    let commit = session.ruling_on(5, &[]);
    session.commit(commit);
    // Ids must rise even when the clock does not.
    session.now.0 -= 1_000_000;
    let mut session = session.restart();
    admitted.extend(session.append([event("job300", "1")]));
    assert!(admitted.is_sorted_by_key(|admission| admission.id));
    assert_eq!(session.store.reader.event(admitted[5].id).unwrap().unwrap().ruling, None);

    let mut decided = 5;
    while let commit = session.ruling_on(70, &[])
        && let Some(first) = commit.decided.first()
    {
        assert_eq!(*first, admitted[decided].id);
        decided += commit.decided.len();
        session.commit(commit);
    }
    let history = session.store.reader.events(None, Page { before: None, limit: 1000 }).unwrap();
    assert_eq!((decided, history.len()), (301, 301));
    for (n, stored) in history.into_iter().rev().enumerate() {
        assert_eq!((stored.id, &*stored.ruling.unwrap().decisions[0].rule), (admitted[n].id, &*format!("job{n}")));
    }
    assert_eq!(session.store.reader.event(EventId(admitted[300].id.0 + 1)).unwrap(), None);
}

pub fn an_old_leader_commits_nothing<P: Place>(mut session: Session<P>) {
    let id = session.append([event("etl", "1")])[0].id;
    let commit = session.ruling_on(1, &["a"]);
    session.store.writer.lead().unwrap();
    assert!(matches!(session.store.writer.commit(session.fence, commit, session.now), Err(Error::Fenced)));
    assert_eq!(session.store.writer.undecided().unwrap()[0].0, id);
    assert_eq!(session.listed(None, None, 10), []);
}

pub fn deliveries_move_between_states<P: Place>(mut session: Session<P>) {
    let events = session.append([event("etl", "1"), event("etl", "2")]);
    let queued = session.decide(&["a", "b"]);
    let ids: Vec<_> = queued.iter().map(|waiting| waiting.id).collect();
    assert!(queued[0].lane == queued[2].lane && queued[0].lane != queued[1].lane);
    assert_eq!(queued.iter().map(|waiting| waiting.letter).collect::<Vec<_>>(), [ids[0], ids[0], ids[2], ids[2]]);

    let progress = Progress { since: Moment(1), due: Moment(5), failures: 1, ..Progress::default() };
    let attempted = |place: usize, fate, state| {
        let attempt = Attempt { time: Moment(1), fate, answer: "words".into(), receipt: None, request: None };
        Attempted { id: ids[place], attempt: Some(attempt), state, progress }
    };
    let first = [
        attempted(2, Fate::Sent, State::Sent),
        attempted(1, Fate::Drop, State::Failed),
        attempted(3, Fate::Retry, State::Pending),
    ];
    session.commit(Commit { attempted: first.into(), ..Commit::default() });
    let second = [attempted(0, Fate::Retry, State::Pending), attempted(0, Fate::Sent, State::Sent)];
    session.commit(Commit { attempted: second.into(), ..Commit::default() });

    let session = session.restart();
    let reader = &session.store.reader;
    assert_eq!(session.listed(Some(State::Sent), None, 10), [ids[2], ids[0]]);
    assert_eq!(session.listed(Some(State::Failed), None, 10), [ids[1]]);
    assert_eq!(session.listed(None, Some(ids[3]), 2), [ids[2], ids[1]]);
    assert_eq!(reader.waiting(Some("mail"), DeliveryId(0), 10).unwrap(), [Waiting { progress, ..queued[3].clone() }]);
    assert_eq!(reader.waiting(Some("chat"), DeliveryId(0), 10).unwrap(), []);
    assert_eq!(reader.waiting(None, ids[3], 10).unwrap(), []);
    assert_eq!(reader.event(events[1].id).unwrap().unwrap().ruling.unwrap().deliveries, ids[2..]);
    let fates: Vec<_> = reader.delivery(ids[0]).unwrap().unwrap().attempts.iter().map(|attempt| attempt.fate).collect();
    assert_eq!(fates, [Fate::Retry, Fate::Sent]);
}

pub fn a_message_to_very_many_reaches_them_all<P: Place>(mut session: Session<P>) {
    let addresses: Vec<_> = (0..300).map(|n| n.to_string()).collect();
    session.append([event("etl", "1")]);
    let queued = session.decide(&addresses.iter().map(String::as_str).collect::<Vec<_>>());
    let address = |waiting: &Waiting| {
        session.store.reader.parcel(waiting.id).unwrap().target().addressee.address().unwrap().to_owned()
    };
    assert_eq!(queued.iter().map(address).collect::<Vec<_>>(), addresses);
}

pub fn later_decisions_join_the_first<P: Place>(mut session: Session<P>) {
    let ids: Vec<_> = session
        .append([event("a", "1"), event("b", "1"), event("c", "1")])
        .iter()
        .map(|admission| admission.id)
        .collect();
    session.decide(&[]);
    let mut digests = Vec::new();
    for rule in ["second", "third"] {
        let decisions = vec![(ids[0], session.decision(rule))];
        let notifications = vec![session.mail(ids[..2].into(), event("a", "1").into(), &["x"])];
        digests.push(
            session.commit(Commit {
                effects: Effects { decisions, notifications, raised: Vec::new() },
                ..Commit::default()
            })[0]
                .id,
        );
        session = session.restart();
    }
    for (id, rules, deliveries) in
        [(ids[0], &["a", "second", "third"][..], &digests[..]), (ids[1], &["b"], &digests), (ids[2], &["c"], &[])]
    {
        let ruling = session.store.reader.event(id).unwrap().unwrap().ruling.unwrap();
        assert_eq!(ruling.decisions.iter().map(|decision| &*decision.rule).collect::<Vec<_>>(), rules);
        assert_eq!(ruling.deliveries, deliveries);
    }
}

pub fn raised_events_join_the_log<P: Place>(mut session: Session<P>) {
    session.append([event("first", "1")]);
    let raised = vec![Event { id: None, kind: Kind::Missed, ..event("second", "") }];
    session.commit(Commit { effects: Effects { raised, ..Effects::default() }, ..Commit::default() });
    session.append([event("third", "1")]);
    let mut session = session.restart();
    let queued: Vec<_> = (0..3).flat_map(|_| session.decide(&["a"])).collect();
    let job = |waiting: &Waiting| session.store.reader.parcel(waiting.id).unwrap().notification.event.job.clone();
    assert_eq!(queued.iter().map(job).collect::<Vec<_>>(), ["first", "second", "third"]);
    assert_eq!(
        session.store.reader.events(Some("second"), Page { before: None, limit: 9 }).unwrap()[0].event.kind,
        Kind::Missed
    );
}

/// The state that records add up to.
fn latest(records: &[Record]) -> Vec<String> {
    let by_key: HashMap<_, _> = records.iter().map(|record| (record.key(), record)).collect();
    let mut live: Vec<_> =
        by_key.values().filter(|record| !record.is_removal()).map(|record| format!("{record:?}")).collect();
    live.sort();
    live
}

pub fn state_survives_any_history<P: Place>(mut session: Session<P>) {
    let (mut random, mut written) = (fastrand::Rng::with_seed(5), Vec::new());
    for round in 0..300 {
        // Some jobs fall silent, so their records must outlive the blocks that they were written in.
        let jobs = if round < 20 { 200 } else { 40 };
        let events: Vec<_> = (0..random.usize(1..60))
            .map(|_| Event {
                kind: random.choice([Kind::Started, Kind::Succeeded, Kind::Failed]).unwrap(),
                id: None,
                ..event(&format!("job{}", random.usize(..jobs)), "")
            })
            .collect();
        session.append(events);
        let commit = session.ruling_on(usize::MAX, &[]);
        written.extend(commit.state.iter().cloned());
        session.commit(commit);
        if round % 100 == 50 {
            session = session.restart();
        }
    }
    let (_, saved) = session.restart().store.writer.lead().unwrap();
    assert_eq!(latest(&saved), latest(&written));
}

pub fn failed_deliveries_come_back<P: Place>(mut session: Session<P>) {
    session.append((0..100).map(|n| event("etl", &n.to_string())));
    let queued = session.decide(&["a"]);
    let end = |(place, waiting): (usize, &Waiting)| {
        let (fate, state) = match place {
            0 => (Fate::Sent, State::Sent),
            1 => (Fate::Replaced, State::Failed),
            _ => (Fate::Drop, State::Failed),
        };
        let attempt = Attempt { time: Moment(1), fate, answer: "words".into(), receipt: None, request: None };
        Attempted {
            id: waiting.id,
            attempt: Some(attempt),
            state,
            progress: Progress { failures: 9, ..waiting.progress },
        }
    };
    session.commit(Commit { attempted: queued.iter().enumerate().map(end).collect(), ..Commit::default() });

    let (fence, now) = (session.fence, session.now + Duration::from_secs(5));
    let mut revive = |selection| session.store.writer.revive(fence, &selection, now).unwrap();
    let afresh = |waiting: &Waiting| Waiting { progress: waiting.progress.revived(fence, now), ..waiting.clone() };
    assert_eq!(revive(Selection::One(queued[0].id)), []);
    assert_eq!(revive(Selection::Channel(Some("chat".into()))), []);
    assert_eq!(revive(Selection::One(queued[2].id)), [afresh(&queued[2])]);
    assert_eq!(revive(Selection::Channel(Some("mail".into()))), queued[3..].iter().map(afresh).collect::<Vec<_>>());

    let session = session.restart();
    assert_eq!(session.listed(Some(State::Failed), None, 100), [queued[1].id]);
    assert_eq!(session.store.reader.backlogs().unwrap()["mail"], Backlog { count: 98, since: now });
    assert_eq!(session.store.reader.delivery(queued[2].id).unwrap().unwrap().attempts.len(), 1);
}

pub fn notes_are_kept_by_folder<P: Place>(mut session: Session<P>) {
    let (ana, bo, other) = (Shelf::Inbox.folder("ana"), Shelf::Inbox.folder("bo"), Shelf::Unread.folder("ana"));
    let notes =
        [(ana, 0, "zero"), (ana, 1, "old"), (ana, 2, "gone"), (ana, u64::MAX, "last"), (bo, 1, "his"), (other, 3, "")];
    session.commit(Commit {
        notes: notes.map(|(folder, item, text)| Note::new(folder, item, &text)).into(),
        ..Commit::default()
    });
    let changes =
        [Note::new(ana, 1, &"newer"), Note::new(ana, 1, &"newest"), Note { folder: ana, item: 2, value: None }];
    session.commit(Commit { notes: changes.into(), ..Commit::default() });

    let reader = session.restart().store.reader;
    let texts = |before, limit| -> Vec<String> {
        reader.notes(ana, Page { before, limit }).unwrap().iter().map(|note| note.read().unwrap()).collect()
    };
    assert_eq!(texts(None, 9), ["last", "newest", "zero"]);
    assert_eq!(texts(Some(2), 1), ["newest"]);
    assert_eq!(texts(Some(0), 9), [""; 0]);
}

pub fn pages_and_backlogs_are_by_channel<P: Place>(mut session: Session<P>) {
    let (mut random, mut all) = (fastrand::Rng::with_seed(8), Vec::new());
    for round in 0..40 {
        session.now.0 += 1000;
        session.append((0..random.usize(1..6)).map(|n| event("etl", &format!("{round}.{n}"))));
        let mut commit = session.ruling_on(usize::MAX, &["a", "b"]);
        for notification in &mut commit.effects.notifications {
            notification.targets[1].channel = random.choice(["mail", "mail", "chat", "sms"]).unwrap().into();
        }
        for waiting in session.commit(commit) {
            let state = random.choice(State::ALL).unwrap();
            session.attempt(std::slice::from_ref(&waiting), state);
            all.push((state, waiting));
        }
    }
    for _ in 0..2 {
        for channel in ["mail", "chat", "sms", "none"] {
            let reader = &session.store.reader;
            let matching = |state: Option<State>| {
                let of_channel = all.iter().filter(|(_, waiting)| *waiting.channel == *channel);
                of_channel.filter(move |(its, _)| state.is_none_or(|state| state == *its)).map(|(_, waiting)| waiting)
            };
            for state in State::ALL.map(Some).into_iter().chain([None]) {
                let before = all[all.len() - 20].1.id;
                let page = reader.deliveries(state, Some(channel), Page { before: Some(before), limit: 7 }).unwrap();
                let expected = matching(state).rev().map(|waiting| waiting.id).filter(|id| *id < before).take(7);
                assert!(page.iter().map(|delivery| delivery.id).eq(expected), "{state:?} on {channel}");
            }
            let pending: Vec<_> = matching(Some(State::Pending)).cloned().collect();
            assert_eq!(reader.waiting(Some(channel), DeliveryId(0), 1000).unwrap(), pending);
            let backlog = |oldest: &Waiting| Backlog { count: pending.len() as u64, since: oldest.progress.since };
            assert_eq!(reader.backlogs().unwrap().remove(channel), pending.first().map(backlog));
        }
        session = session.restart();
    }
}
