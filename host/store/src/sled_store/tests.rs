//! What only this store promises. What every store promises is in `conformance`.

use std::fs;

use runbell_engine::{DeliveryId, Event};

use super::disk::{Disk, Table};
use super::open_sled;
use super::writer::RUN_EVENTS;
use crate::conformance::trimming::HOUR;
use crate::conformance::{Session, event, suite};
use crate::{Error, Page, State, Store};

struct Folder(tempfile::TempDir);

impl crate::conformance::Place for Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn open(&self) -> Store {
        self.try_open().unwrap()
    }
}

impl Folder {
    fn try_open(&self) -> crate::Result<Store> {
        // sled's helper threads can hold its file lock for a moment after the store is dropped.
        let is_locked = |opened: &crate::Result<Store>| matches!(opened, Err(Error::Io(error)) if error.to_string().contains("lock"));
        std::iter::repeat_with(|| open_sled(self.0.path())).find(|opened| !is_locked(opened)).unwrap()
    }
}

suite!(Folder);

#[test]
fn sealed_runs_serve_duplicates_and_job_history_after_a_restart() {
    let mut session = Session::<Folder>::start();
    let numbered = |n: usize| event(&format!("job{}", n % 7), &n.to_string());
    let count = 2 * RUN_EVENTS + 3000;
    let ids: Vec<_> = (0..count)
        .collect::<Vec<_>>()
        .chunks(1024)
        .flat_map(|part| session.append(part.iter().map(|n| numbered(*n))))
        .collect();
    assert!(ids.iter().all(|admission| !admission.duplicate));

    let mut session = session.restart();
    let again = session.append((0..count).step_by(97).map(numbered));
    assert!(again.iter().zip(ids.iter().step_by(97)).all(|(again, first)| again.duplicate && again.id == first.id));

    for from in [count - 1, 2 * RUN_EVENTS + 100, RUN_EVENTS + 20, 30] {
        let page = session.store.reader.events(Some("job3"), Page { before: Some(ids[from].id), limit: 600 }).unwrap();
        let expected: Vec<_> = (0..from).rev().filter(|n| n % 7 == 3).take(600).map(|n| ids[n].id).collect();
        assert_eq!(page.iter().map(|stored| stored.id).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_largest_events_make_no_blob_file() {
    let mut session = Session::<Folder>::start();
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..12 {
        let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(900_000).collect();
        let large = Event { data: Some(format!("\"{noise}\"")), ..event("etl", &round.to_string()) };
        let id = session.append([large.clone()])[0].id;
        session.decide(&["a"]);
        assert_eq!(*session.store.reader.event(id).unwrap().unwrap().event, large);
    }
    assert_eq!(fs::read_dir(session.place.0.path().join("blobs")).unwrap().count(), 0);
}

#[test]
fn the_journal_stays_in_proportion_to_the_state() {
    let mut session = Session::<Folder>::start();
    for round in 0..200 {
        session.append((0..50).map(|job| event(&format!("job{job}"), &round.to_string())));
        session.decide(&[]);
    }
    let (_, saved) = session.store.writer.lead().unwrap();
    assert!((50..1200).contains(&saved.len()), "{} records", saved.len());
}

#[test]
fn a_folder_in_use_or_from_a_newer_release_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let first = open_sled(folder.path()).unwrap();
    assert!(matches!(open_sled(folder.path()), Err(Error::InUse(_))));
    drop(first);

    let newer = tempfile::tempdir().unwrap();
    fs::write(newer.path().join("format"), "2\n").unwrap();
    assert!(matches!(open_sled(newer.path()), Err(Error::Format { found, .. }) if found == "2"));
    assert!(!newer.path().join("db").exists());
}

#[test]
fn a_store_that_was_copied_without_one_of_its_files_is_refused() {
    for name in ["redo-0", "redo-1", "db"] {
        let mut session = Session::<Folder>::start();
        session.append([event("etl", "1")]);
        session.store.writer.sync().unwrap();
        let Session { store, place, .. } = session;
        drop(store);
        fs::remove_file(place.0.path().join(name)).unwrap();
        assert!(matches!(place.try_open(), Err(Error::Damaged(_))), "{name}");
    }
}

#[test]
fn a_sweep_gives_sled_what_the_log_has() {
    let mut session = Session::<Folder>::start();
    let id = session.append([event("etl", "1")])[0].id;
    session.trim(HOUR, &[]);
    let Session { store, place, .. } = session;
    drop(store);
    ["redo-0", "redo-1"].into_iter().for_each(|name| fs::write(place.0.path().join(name), "").unwrap());
    assert_eq!(place.try_open().unwrap().reader.event(id).unwrap().unwrap().event.job, "etl");
}

#[test]
fn a_shorter_value_leaves_no_chunk_of_the_longer_one() {
    let folder = tempfile::tempdir().unwrap();
    let (disk, key) = (Disk::open(folder.path()).unwrap(), Table::Pending.key([1]));
    let mut random = fastrand::Rng::with_seed(4);
    for value in [Some((0..100_000).map(|_| random.u8(..)).collect()), Some(vec![1_u8]), None] {
        let mut batch = Default::default();
        disk.view().remove(&mut batch, &key).unwrap();
        value.iter().for_each(|value| batch.put(&key, value).unwrap());
        disk.apply(batch).unwrap();
        assert_eq!(disk.view().get::<Vec<u8>>(&key).unwrap(), value);
    }
    assert_eq!(disk.view().at_or_after(&Table::Pending.key([0])).unwrap(), None);
}

#[test]
fn a_kill_while_opening_loses_nothing() {
    let mut session = Session::<Folder>::start();
    let id = session.append([event("etl", "1")])[0].id;
    fs::write(session.place.0.path().join("snap.00000000FFFFFFFF.generating"), "half").unwrap();
    assert_eq!(session.restart().store.reader.event(id).unwrap().unwrap().event.job, "etl");
}

/// Opens the store's folder as plain sled, and gives the first byte of each key that is not the journal's or the redo log's.
fn tables_left(session: Session<Folder>) -> String {
    let Session { store, place, .. } = session.restart();
    drop(store);
    let open = || sled::Config::new().path(place.0.path()).segment_size(8 << 20).open();
    let db = (0..100_000).find_map(|_| open().ok()).unwrap();
    db.iter().keys().map(|key| char::from(key.unwrap()[0])).filter(|table| !"fS".contains(*table)).collect()
}

#[test]
fn trimming_takes_many_small_steps_and_leaves_no_key_behind() {
    let mut session = Session::<Folder>::start();
    let (kept, waiting) = session.tell("job3", State::Pending);
    for part in 0..RUN_EVENTS / 128 + 8 {
        session.append((0..128).map(|n| event(&format!("job{}", n % 7), &format!("{part}.{n}"))));
        let queued = session.decide(if part % 8 == 0 { &["a"] } else { &[] });
        session.attempt(&queued, if part % 16 == 0 { State::Sent } else { State::Failed });
    }
    let snapshot = session.store.writer.snapshot().unwrap();
    session.pass(2 * HOUR);
    assert!((2..20).contains(&session.trim(HOUR, &[])));
    assert_eq!(session.history(Some("job3"), 9), [kept]);
    let mut session = session.restart();
    let again = session.append([event("job0", "0.0"), event("job0", &format!("{}.0", RUN_EVENTS / 128 + 7))]);
    assert!(again.iter().all(|admission| admission.duplicate));
    assert!(snapshot.last().unwrap().is_err());

    session.attempt(&[waiting], State::Sent);
    for part in 0..RUN_EVENTS / 128 {
        session.append((0..128).map(|n| event("etl", &format!("later {part}.{n}"))));
        session.decide(&[]);
    }
    session.pass(48 * HOUR);
    session.trim(HOUR, &[]);
    // The fence, the marks, and the identities of the few events after the last run.
    assert_eq!(tables_left(session), format!("FM{}", "n".repeat(8)));
}

#[test]
fn a_sweep_does_not_go_back_over_what_it_has_kept() {
    let calls = |kept: usize| {
        let mut session = Session::<Folder>::start();
        (0..kept).for_each(|_| _ = session.tell("etl", State::Pending));
        session.pass(2 * HOUR);
        session.trim(HOUR, &[])
    };
    let (few, many) = (calls(400), calls(1600));
    assert!(few > 1 && many <= 5 * few, "{few} and {many} calls");
}

#[test]
fn events_that_came_one_at_a_time_end_up_under_few_keys() {
    let mut session = Session::<Folder>::start();
    let told: Vec<_> = (0..1280).map(|n| session.tell("etl", State::ALL[n % 2])).collect();
    let pieces = |snapshot: Box<dyn crate::Snapshot>| snapshot.map(Result::unwrap).collect::<Vec<_>>();
    let loose = pieces(session.store.writer.snapshot().unwrap());
    session.trim(HOUR, &[]);
    let (mut session, mut backlog) = (session.restart(), told.iter().step_by(2).map(|(_, waiting)| waiting.clone()));
    assert_eq!(session.history(Some("etl"), 2000).len(), 1280);
    assert!(session.store.reader.waiting(Some("mail"), DeliveryId(0), 2000).unwrap().into_iter().eq(backlog.clone()));

    let snapshot = session.store.writer.snapshot().unwrap();
    session.attempt(&[backlog.nth(100).unwrap()], State::Sent);
    assert_eq!(session.store.reader.backlogs().unwrap()["mail"].count, 639);
    session.pass(2 * HOUR);
    session.trim(HOUR, &[]);
    assert_eq!(session.history(None, 2000).len(), 639);
    assert!(pieces(snapshot) == loose);
    session.trim(HOUR, &[]);
    let keys = tables_left(session).replace('n', "").len();
    assert!(keys < 150, "{keys} keys");
}
