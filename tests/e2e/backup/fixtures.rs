//! A store and a backup that an earlier build wrote, which this one must read.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use flate2::read::GzDecoder;
use runbell_engine::event::Draft;
use runbell_engine::{EventId, JobBook, Moment};
use runbell_mocks::{Answer, Mock, Service};
use runbell_store::{BackupReader, Commit, Piece, Ruling, open_sled};
use serde_json::json;

use super::FILE;
use super::shapes::shapes;
use crate::harness::*;

const STORE_FILES: [&str; 5] = ["conf", "db", "format", "redo-0", "redo-1"];
const ADVICE: &str = "If the format is not released yet, write the fixtures again with\n    \
    cargo test --workspace --test e2e write_fixtures -- --ignored\n\
    Otherwise see \"Formats\" in docs/operations.md.";

fn fixture(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/format-1").join(name)
}

fn unzipped(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(File::open(fixture(&format!("{name}.gz"))).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn backup() -> Vec<u8> {
    fs::read(fixture(FILE)).unwrap()
}

pub fn unpack_store(site: &Site) {
    for name in STORE_FILES {
        site.write(&format!("data/store/{name}"), unzipped(&format!("store/{name}")));
    }
}

/// Also those of the notes whose types are public.
fn stored_types() -> BTreeSet<String> {
    shapes::<(Piece, runbell_delivery::Health)>()
}

/// A line for each thing in a backup. Stores cut state and notes into pieces as they like.
fn contents(backup: &[u8]) -> String {
    let lines = |piece| match piece {
        Piece::State(records) => records.iter().map(|record| format!("Record {record:?}\n")).collect(),
        Piece::Notes(notes) => notes.iter().map(|note| format!("{note:?}\n")).collect(),
        block => format!("{block:?}\n"),
    };
    let pieces = BackupReader::new(backup).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    pieces.unwrap_or_else(|error| panic!("{error}\n{ADVICE}")).into_iter().map(lines).collect::<String>()
}

#[test]
fn no_stored_type_has_changed() {
    let (recorded, now) = (fs::read_to_string(fixture("types.txt")).unwrap(), stored_types());
    let recorded: BTreeSet<_> = recorded.lines().map(str::to_owned).collect();
    let (gone, new) = (recorded.difference(&now), now.difference(&recorded));
    let changes: String = gone.map(|line| format!("- {line}\n")).chain(new.map(|line| format!("+ {line}\n"))).collect();
    assert!(changes.is_empty(), "a stored type has changed:\n{changes}{ADVICE}");
}

#[tokio::test]
async fn the_store_and_the_backup_read_as_they_were_written() {
    let written = String::from_utf8(unzipped("contents.txt")).unwrap();
    let config = "[server]\nretention = '36500d'";
    let (opened, restored) = (Site::new(config), Site::new(config));
    unpack_store(&opened);
    restored.write("old", backup());
    let exit = restored.run(&["restore", "old"]).await;
    assert_eq!(exit.code, Some(0), "{}{ADVICE}", exit.stderr);

    for site in [opened, restored] {
        let exit = site.run(&["backup", FILE]).await;
        assert_eq!(exit.code, Some(0), "{}{ADVICE}", exit.stderr);
        let read = contents(&fs::read(site.path(FILE)).unwrap());
        let (read, written): (BTreeSet<_>, BTreeSet<_>) = (read.lines().collect(), written.lines().collect());
        assert_eq!(read.symmetric_difference(&written).next(), None, "it reads differently.\n{ADVICE}");

        let host = Host::start_in(site).await;
        assert_eq!(host.list(&format!("{EVENTS}?job=sealed")).await.len(), 1);
        assert_eq!(host.list("/api/v1/deliveries?state=failed&channel=refusing").await.len(), 1);
    }
}

/// A short life has no sealed index and no trimmed event, so these come first.
fn make_past(site: &Site) {
    let now = Moment::from(jiff::Timestamp::now());
    let long_ago = now - Duration::from_hours(1000);
    let event = |job: &str| {
        let draft =
            Draft { id: Some("1".into()), job: Some(job.into()), kind: Some("failed".into()), ..Draft::default() };
        draft.settle(&JobBook::default(), now).unwrap()
    };
    let mut store = open_sled(&site.path("data/store")).unwrap();
    let events = vec![(event("sealed").into(), Some(Ruling::default()))];
    store
        .writer
        .restore(&mut [Ok(Piece::Events { first: EventId(128), received_at: now, events })].into_iter())
        .unwrap();
    drop(store);

    // sled's helper threads can hold its lock for a moment.
    let mut writer = (0..100_000).find_map(|_| open_sled(&site.path("data/store")).ok()).unwrap().writer;
    let (fence, _) = writer.lead().unwrap();
    let decided = vec![writer.append(vec![event("trimmed").into()], long_ago).unwrap()[0].id];
    writer.commit(fence, Commit { decided, ..Commit::default() }, long_ago).unwrap();
    while writer.trim(fence, now - Duration::from_hours(1), &[]).unwrap() {}
    writer.sync().unwrap();
}

#[tokio::test]
#[ignore = "it replaces the files in tests/fixtures"]
async fn write_fixtures() {
    let (down, refusing) = (Mock::start(Service::Webhook).await, Mock::start(Service::Webhook).await);
    down.fail_always(Answer::new(503, "away"));
    refusing.fail_always(Answer::new(400, "never"));
    let config = channel("down", &(down.channel_toml() + "retry = '1h'\nrate = '10/1h'"))
        + &channel("refusing", &(refusing.channel_toml() + "retry = []"))
        + &channel("app", "type = 'inbox'")
        + &rule("down", &["down"], "jobs = 'waits'\nthrottle = '1h'")
        + &rule("refused", &["refusing"], "jobs = 'fails'")
        + &rule("inbox", &["app"], "jobs = 'etl.*'\nto = 'user:ana'\nescalate = [{ after = '1h', to = 'user:ana' }]")
        + &rule("digest", &["app"], "jobs = 'etl.*'\nto = 'user:ana'\ndigest = '1000h'")
        + &rule("dirt", &["app"], "on = 'dirty_data'\nto = 'user:ana'\ndirty_summary = true")
        + "[users.ana]\nemail = 'ana@example.test'\n[admin]\nchannels = 'app'\nto = 'user:ana'\n"
        + "[jobs.nightly]\nschedule = '0 2 * * *'\nenvs = 'prod'\nrunning = { warn = '1h' }\n";
    let site = Site::new(&config);
    make_past(&site);
    let mut host = Host::start_in(site).await;

    host.silence("etl.silent", "2h").await;
    host.switch("job/retired", false).await;
    host.put("/api/v1/rules/stored", json!({"jobs": "none", "channels": "app", "to": "user:ana"}).to_string())
        .await
        .ok();
    host.attempted(&host.send(failure("waits", "disk full")).await).await;
    let schema = json!({"namespace": "db", "name": "orders", "facets": {"schema": {"fields": [{"name": "id"}]}}});
    let lineage = json!({
        "eventType": "COMPLETE", "eventTime": jiff::Timestamp::now().to_string(), "outputs": [schema],
        "run": {"runId": "0190a5b2-7c1e-7000-8000-000000000001"}, "job": {"namespace": "prod", "name": "load"},
    });
    host.post(LINEAGE, lineage.to_string()).await.ok();
    for event in [
        failure("fails", "disk full"),
        failure("etl.silent", "disk full"),
        failure("etl.acknowledged", "disk full"),
        json!({"job": "nightly", "kind": "started", "env": "prod", "run": 1}),
        json!({"job": "retrying", "kind": "failed", "run": 1, "attempt": 1, "max_attempts": 3}),
        json!({"job": "dirty", "kind": "dirty_data", "run": 1, "dirty": [{"reason": "null", "count": 3}]}),
        json!({
            "job": "etl.orders", "kind": "failed", "id": "7", "run": 1, "env": "prod", "workflow": "etl",
            "workflow_run": "1", "owner": "ana", "message": "磁盘已满", "errors": [{"node": "load", "message": "full"}],
            "labels": {"team": "data"}, "data": {"rows": 3}, "url": "https://scheduler.example.test/1",
        }),
        json!({"job": "backend", "kind": "backend.unreachable"}),
    ] {
        host.settle(event).await;
    }
    host.post("/api/v1/sign-in-links", "").await.ok();
    // Activity is noted once a second.
    outlast(jiff::Timestamp::now() + Duration::from_secs(1)).await;
    // What came before is now in sled, and what follows stays in the redo log.
    host.restart().await;
    host.post(&format!("{JOBS}/etl.acknowledged/ack"), "{}").await.ok();
    host.stop().await;
    let files = STORE_FILES.map(|name| (name, fs::read(host.site.path("data/store").join(name)).unwrap()));
    host.site.run(&["backup", FILE]).await.success();

    let (backup, types) = (fs::read(host.site.path(FILE)).unwrap(), stored_types());
    let contents = contents(&backup);
    for record in types.iter().filter_map(|line| line.strip_prefix("Record ")?.split([' ', '(']).nth(1)) {
        assert!(contents.contains(&format!("Record {record}(")), "make the host above store a record {record}");
    }
    for words in ["Pending", "Sent", "Failed"].map(|state| format!("state: {state}")) {
        assert!(contents.contains(&words), "{words}");
    }
    for shelf in types.iter().filter_map(|line| line.strip_prefix("Shelf ")?.split(' ').nth(1)) {
        assert!(contents.contains(&format!("shelf: {shelf}")), "make the host above keep a note on the shelf {shelf}");
    }

    fs::create_dir_all(fixture("store")).unwrap();
    for (name, content) in files {
        fs::write(fixture(&format!("store/{name}.gz")), gzip(content)).unwrap();
    }
    fs::write(fixture(FILE), backup).unwrap();
    fs::write(fixture("contents.txt.gz"), gzip(contents)).unwrap();
    fs::write(fixture("types.txt"), types.into_iter().map(|line| line + "\n").collect::<String>()).unwrap();
}
