//! What only this store promises. What every store promises is in `conformance`.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use runbell_engine::{Effects, Engine, Moment, NoPlugins};
use runbell_mocks::servers::{PASSWORD, Postgres};

use super::line::{Database, values};
use super::open_postgres;
use crate::conformance::{Place, Session, event};
use crate::postgres_link::Link;
use crate::*;

const NOW: Moment = Moment(1_700_000_000_000);
/// Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(90);

/// Tests that run at the same time share it. None if the test is to be skipped.
fn server() -> Option<Arc<Postgres>> {
    static RUNNING: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
    let mut running = RUNNING.lock();
    let server = running.upgrade().or_else(|| Postgres::start().map(Arc::new));
    if server.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs PostgreSQL");
        // The test runner would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "skipped {}: it needs PostgreSQL", std::thread::current().name()?);
    }
    server.inspect(|server| *running = Arc::downgrade(server))
}

/// A database of its own.
struct Site {
    server: Arc<Postgres>,
    name: String,
}

impl Site {
    fn start() -> Option<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let site = Self { server: server()?, name: format!("site{}", MADE.fetch_add(1, Relaxed)) };
        site.server.query(&format!("create database {}", site.name));
        Some(site)
    }

    fn link(&self) -> Link {
        Link::parse(&self.server.url_of(&self.name), Path::new("")).unwrap()
    }

    fn try_open(&self) -> Result<Store> {
        open_postgres(&self.link(), Arc::new(|| ()))
    }

    fn open_with_bell(&self) -> (Store, mpsc::Receiver<()>) {
        let (ring, rings) = mpsc::channel();
        (open_postgres(&self.link(), Arc::new(move || _ = ring.send(()))).unwrap(), rings)
    }

    /// The first value that a query gives, on a connection like the store's own.
    fn ask(&self, sql: &'static str) -> Option<String> {
        let line = Database::new(&self.link()).unwrap().connect(None).unwrap();
        line.call(sql, values![]).unwrap().first().map(|row| row.get(0))
    }
}

impl Place for Site {
    fn new() -> Self {
        Self::start().unwrap()
    }

    fn open(&self) -> Store {
        self.try_open().unwrap()
    }
}

/// The suite hands its lists of tests to whichever `suite!` is in scope. This one can skip them.
macro_rules! suite {
    (@ $($part:ident)?, $test:ident) => {
        #[test]
        fn $test() {
            let Some(_server) = server() else { return };
            conformance::$($part::)?$test(Session::<Site>::start());
        }
    };
    ($place:ty, $part:ident: $($test:ident),*) => {$(suite!(@ $part, $test);)*};
    ($place:ty: $($test:ident),*) => {$(suite!(@, $test);)*};
}
conformance::suite!(Site);

fn cluster(store: &mut Store) -> &mut dyn Cluster {
    store.cluster.as_deref_mut().unwrap()
}

/// Commits that the next events are decided, and gives their jobs.
fn decide(store: &mut Store, fence: Fence) -> Vec<String> {
    let (decided, jobs) = store.writer.undecided().unwrap().iter().map(|(id, event)| (*id, event.job.clone())).unzip();
    store.writer.commit(fence, Commit { decided, ..Commit::default() }, NOW).unwrap();
    jobs
}

#[test]
fn many_appends_are_decided_in_one_commit() {
    let Some(site) = Site::start() else { return };
    let (mut leader, mut other) = (site.open(), site.open());
    let (fence, _) = leader.writer.lead().unwrap();
    other.writer.append(vec![event("first", "1").into()], NOW + Duration::from_secs(60)).unwrap();
    let effects = Effects { raised: vec![event("second", "1")], ..Effects::default() };
    leader.writer.commit(fence, Commit { effects, ..Commit::default() }, NOW).unwrap();
    other.writer.append(vec![event("third", "1").into()], NOW).unwrap();
    assert_eq!(decide(&mut leader, fence), ["first", "second", "third"]);
    assert_eq!(other.reader.events(Some("second"), Page { before: None, limit: 9 }).unwrap().len(), 1);
    assert!(decide(&mut leader, fence).is_empty());
}

#[test]
fn nodes_that_start_and_append_together_store_each_event_once_and_none_is_passed_over() {
    let Some(site) = Site::start() else { return };
    let append_all = |node: u64| {
        let (mut store, mut random) = (site.open(), fastrand::Rng::with_seed(node));
        let mut append = |round: usize| {
            let mut numbers: Vec<_> = (round * 5..round * 5 + 5).collect();
            random.shuffle(&mut numbers);
            let events =
                numbers.iter().map(|n| event(&n.to_string(), "1")).chain([event("own", &format!("{node}.{round}"))]);
            // Their clocks differ.
            let admissions =
                store.writer.append(events.map(Into::into).collect(), NOW + Duration::from_secs(node)).unwrap();
            numbers.into_iter().zip(admissions).collect::<Vec<_>>()
        };
        let mut admitted: Vec<_> = (0..40).flat_map(&mut append).collect();
        admitted.sort_by_key(|(number, _)| *number);
        admitted
    };
    let (admitted, decided) = std::thread::scope(|scope| {
        let nodes = [0, 1, 2].map(|node| scope.spawn(move || append_all(node)));
        let (mut leader, mut decided) = (site.open(), 0);
        let (fence, _) = leader.writer.lead().unwrap();
        while !nodes.iter().all(|node| node.is_finished()) || !leader.writer.undecided().unwrap().is_empty() {
            decided += decide(&mut leader, fence).len();
        }
        (nodes.map(|node| node.join().unwrap()), decided)
    });
    assert_eq!(decided, 200 + 3 * 40);
    for number in 0..200 {
        let all = admitted.each_ref().map(|node| node[number].1);
        assert!(all.iter().all(|admission| admission.id == all[0].id), "{all:?}");
        assert_eq!(all.iter().filter(|admission| !admission.duplicate).count(), 1);
    }
}

#[test]
fn one_node_leads_until_it_resigns_or_its_lease_runs_out() {
    let Some(site) = Site::start() else { return };
    let (mut first, (mut second, rings)) = (site.open(), site.open_with_bell());
    for (store, name) in [(&mut first, "a"), (&mut second, "b")] {
        cluster(store).introduce(&Node { name: name.into(), ..Node::default() }).unwrap();
    }
    let leaders = |store: &Store| Vec::from_iter(store.reader.nodes().unwrap().iter().map(|status| status.leads));
    first.writer.lead().unwrap();
    let lease = cluster(&mut first).lease();
    assert!(matches!(second.writer.lead(), Err(Error::Fenced)));
    assert_eq!(leaders(&second), [true, false]);

    cluster(&mut first).resign().unwrap();
    rings.recv_timeout(PATIENCE).unwrap();
    assert!(!lease.is_held());
    let (fence, _) = second.writer.lead().unwrap();
    assert_eq!(leaders(&first), [false, true]);

    // A beat may renew it in between.
    while site.ask("update lease set expires_at = now()").is_none() && first.writer.lead().is_err() {}
    assert!(matches!(second.writer.commit(fence, Commit::default(), NOW), Err(Error::Fenced)));
    assert!(matches!(second.writer.revive(fence, &Selection::Channel(None), NOW), Err(Error::Fenced)));
    assert!(matches!(second.writer.restore(&mut std::iter::empty()), Err(Error::Refused(why)) if why.contains("stop")));
}

#[test]
fn orders_reach_the_leader_and_answers_come_back() {
    let Some(site) = Site::start() else { return };
    let [(mut leader, leader_rings), (mut other, other_rings)] = [(); 2].map(|()| site.open_with_bell());
    let (fence, _) = leader.writer.lead().unwrap();
    leader.writer.append(vec![event("own", "1").into()], NOW).unwrap();
    other.writer.append(vec![event("other", "1").into()], NOW).unwrap();
    let tickets = [b"kept", b"gone"].map(|order| cluster(&mut other).post(order).unwrap());
    cluster(&mut other).withdraw(tickets[1]).unwrap();
    (0..3).for_each(|_| leader_rings.recv_timeout(PATIENCE).unwrap());
    assert_eq!(cluster(&mut leader).orders().unwrap(), [(tickets[0], b"kept".into())]);
    assert_eq!(cluster(&mut other).answers(&tickets).unwrap(), []);
    assert!(leader_rings.try_recv().is_err() && other_rings.try_recv().is_err());

    leader.writer.commit(fence, Commit { answers: vec![(tickets[0], u64::MAX)], ..Commit::default() }, NOW).unwrap();
    other_rings.recv_timeout(PATIENCE).unwrap();
    assert_eq!(cluster(&mut other).answers(&tickets).unwrap(), [(tickets[0], u64::MAX)]);
    assert_eq!(cluster(&mut leader).orders().unwrap(), []);
}

#[test]
fn a_follower_keeps_up_with_a_journal_that_stays_in_proportion() {
    let Some(site) = Site::start() else { return };
    let (mut leader, mut other) = (site.open(), site.open());
    let (fence, _) = leader.writer.lead().unwrap();
    let [mut engine, mut copy] = [(); 2].map(|()| Engine::new(Arc::default(), [], NOW));
    let jobs = |engine: &Engine| format!("{:?}", Vec::from_iter(engine.jobs(&Default::default())));
    let mut wholes = 0;
    for round in 0..50 {
        for job in round..round + 200 {
            let failure = event(&format!("job{job}"), &round.to_string());
            engine.decide(runbell_engine::EventId(round), failure.into(), NOW, &mut NoPlugins);
        }
        leader.writer.commit(fence, Commit { state: engine.take().1, ..Commit::default() }, NOW).unwrap();
        if round % 3 == 1 {
            match cluster(&mut other).state().unwrap() {
                StateUpdate::Whole(saved) => (copy, wholes) = (Engine::new(Arc::default(), saved, NOW), wholes + 1),
                StateUpdate::Changes(changes) => copy.follow(changes),
            }
            assert_eq!(jobs(&copy), jobs(&engine));
        }
    }
    assert!((2..6).contains(&wholes), "{wholes}");
    assert!(site.ask("select count(*)::text from journal").unwrap().parse::<u32>().unwrap() < 30);
}

#[test]
fn of_very_many_attempts_the_same_are_kept_as_on_one_node() {
    let Some(_server) = server() else { return };
    let mut session = Session::<Site>::start();
    session.append([event("etl", "1")]);
    let Waiting { id, progress, .. } = session.decide(&["a"])[0];
    let (mut commit, mut expected) = (Commit::default(), Vec::new());
    for time in (0..50).map(Moment) {
        let attempt = Attempt { time, fate: Fate::Wait, answer: String::new(), receipt: None, request: None };
        attempt.clone().join(&mut expected);
        commit.attempted.push(Attempted { id, attempt: Some(attempt), state: State::Pending, progress });
    }
    let (fence, _) = session.store.writer.lead().unwrap();
    session.store.writer.commit(fence, commit, NOW).unwrap();
    assert_eq!(session.store.reader.delivery(id).unwrap().unwrap().attempts, expected);
}

#[test]
fn the_servers_defaults_weaken_no_commit_and_a_read_only_one_is_waited_for() {
    let Some(site) = Site::start() else { return };
    site.server.query(&format!("alter database {} set synchronous_commit = off", site.name));
    assert_eq!(site.ask("show synchronous_commit").unwrap(), "on");
    site.server.query(&format!("alter database {} set default_transaction_read_only = on", site.name));
    assert!(matches!(site.try_open(), Err(Error::Io(why)) if why.to_string().contains("writes")));
}

#[tokio::test]
async fn a_newer_format_a_bad_login_and_missing_rights_are_refused() {
    let Some(site) = Site::start() else { return };
    site.server.query(&format!("create user guest password '{PASSWORD}'"));
    for (from, to, words) in [(PASSWORD, "wrong", "password"), ("bell:", "guest:", "permission denied")] {
        let link = Link::parse(&site.server.url_of(&site.name).replace(from, to), Path::new("")).unwrap();
        assert!(matches!(open_postgres(&link, Arc::new(|| ())), Err(Error::Refused(why)) if why.contains(words)));
    }
    drop(site.open());
    site.ask("update format set version = 2");
    assert!(matches!(site.try_open(), Err(Error::Format { found, .. }) if found == "2"));
}
