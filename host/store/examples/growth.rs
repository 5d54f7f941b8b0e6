//! Measures the sled store as its history grows, on a made-up clock. docs/performance.md has the figures.
//!
//! `growth steady|fill|read FOLDER [EVENTS_IN_A_COMMIT]`

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use runbell_engine::event::Draft;
use runbell_engine::*;
use runbell_store::{Attempt, Attempted, Commit, Fate, Fence, Page, Result, State, Store, each_waiting, open_sled};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RETENTION: Duration = Duration::from_hours(12);
const PERIOD_EVENTS: usize = 50_000;
const PERIODS: usize = 120;

struct Load {
    store: Store,
    fence: Fence,
    engine: Engine,
    now: Moment,
    random: fastrand::Rng,
    count: usize,
}

impl Load {
    fn open(folder: &Path) -> Result<Self> {
        let (mut store, now) = (open_sled(folder)?, Moment(1_800_000_000_000));
        let (fence, saved) = store.writer.lead()?;
        let engine = Engine::new(Arc::default(), saved, now);
        Ok(Self { store, fence, engine, now, random: fastrand::Rng::with_seed(1), count: 0 })
    }

    /// Events of about 300 bytes over 1,000 jobs. `fate` gives the channel and state of an event's delivery.
    fn round(&mut self, events: usize, fate: impl Fn(usize) -> Option<(&'static str, State)>) -> Result<()> {
        let mut event = |number| {
            let job = if number == 0 { "rare".into() } else { format!("etl.job{}", self.random.usize(..1000)) };
            let message = format!("task {:x} failed: {}", self.random.u128(..), "the connection was reset; ".repeat(7));
            let (id, kind) = (format!("{:x}", self.random.u128(..)), "failed".into());
            Draft { id: Some(id), job: Some(job), kind: Some(kind), message: Some(message), ..Draft::default() }
        };
        let drafts = (self.count..self.count + events).map(&mut event);
        let events = drafts.map(|draft| draft.settle(&JobBook::default(), self.now).expect("an event").into());
        self.store.writer.append(events.collect(), self.now)?;

        let (mut commit, mut states) = (Commit::default(), Vec::new());
        for (id, event) in self.store.writer.undecided()? {
            self.engine.decide(id, event.clone(), self.now, &mut NoPlugins);
            let decision = Decision { rule: "all".into(), at: self.now, reason: Reason::Matched, notes: Vec::new() };
            commit.decided.push(id);
            commit.effects.decisions.push((id, decision));
            if let Some((channel, state)) = fate(self.count) {
                let addressee = Addressee::Room { mentions: Vec::new(), everyone: false };
                let excerpt = event.message.clone().unwrap_or_default();
                let message = Message { title: format!("{} failed", event.job), excerpt, ..Message::default() };
                let bare = Notification::new(id, "all".into(), event, message, self.now);
                let targets = vec![Target { channel: channel.into(), addressee }];
                commit.effects.notifications.push(Notification { targets, ..bare });
                states.push(state);
            }
            self.count += 1;
        }
        commit.state = self.engine.take().1;
        let queued = self.store.writer.commit(self.fence, commit, self.now)?;

        let attempt = Attempt { time: self.now, fate: Fate::Sent, answer: "200".into(), receipt: None, request: None };
        let attempted = queued.into_iter().zip(states).map(|((waiting, _), state)| Attempted {
            id: waiting.id,
            attempt: Some(attempt.clone()),
            state,
            progress: waiting.progress,
        });
        let commit = Commit { attempted: attempted.collect(), ..Commit::default() };
        self.store.writer.commit(self.fence, commit, self.now).map(drop)
    }
}

/// Every event is told, and one message in each period waits for ever.
fn steady(folder: &Path, batch: usize) -> Result<()> {
    let (mut load, rounds) = (Load::open(folder)?, PERIOD_EVENTS / batch);
    let fate = |number| Some(("hook", if number % PERIOD_EVENTS == 7 { State::Pending } else { State::Sent }));
    for period in 1..=PERIODS {
        let (mut trims, mut is_due) = (Vec::new(), false);
        for round in 0..rounds {
            load.now = load.now + RETENTION / rounds as u32;
            load.round(batch, fate)?;
            if is_due || round % (rounds / 10) == 0 {
                let start = Instant::now();
                is_due = load.store.writer.trim(load.fence, load.now - RETENTION, &[])?;
                trims.push(start.elapsed());
                load.store.writer.sync()?;
            }
        }
        trims.sort_unstable();
        let (disk, calls) = (std::fs::metadata(folder.join("db"))?.len() >> 20, trims.len());
        let (median, worst) = (trims[calls / 2], trims[calls - 1]);
        println!(
            "period {period}: disk {disk} MB, {}; {calls} trims, {median:.1?} median, {worst:.1?} worst",
            memory()
        );
    }
    Ok(())
}

/// 1,000,000 events and 200,000 waiting messages. As many are sent, and a very few on a channel of their own fail.
fn fill(folder: &Path, batch: usize) -> Result<()> {
    let mut load = Load::open(folder)?;
    while load.count < 1_000_000 {
        load.now.0 += 10;
        load.round(batch, |number| match (number % 5, number % 10_000) {
            (0, _) => Some(("down", State::Pending)),
            (1, _) => Some(("hook", State::Sent)),
            (_, 2) => Some(("rare", State::Failed)),
            (_, 3) => Some(("rare", State::Sent)),
            _ => None,
        })?;
        // As a host does every ten minutes. Nothing is old enough to go.
        while load.count % 5000 < batch && load.store.writer.trim(load.fence, Moment(0), &[])? {}
    }
    load.store.writer.sync()?;
    println!("disk {} MB, {}", std::fs::metadata(folder.join("db"))?.len() >> 20, memory());
    Ok(())
}

fn read(folder: &Path) -> Result<()> {
    let mut load = timed("open and lead", || Load::open(folder))?;
    let reader = load.store.reader.clone();
    timed("read all that waits", || each_waiting(&*reader, drop))?;
    timed("backlogs", || reader.backlogs())?;
    for job in [None, Some("etl.job7"), Some("rare"), Some("none")] {
        timed(&format!("events of {job:?}"), || reader.events(job, Page { before: None, limit: 101 }))?;
    }
    for state in State::ALL.map(Some).into_iter().chain([None]) {
        for channel in [None, Some("rare")] {
            let page = || reader.deliveries(state, channel, Page { before: None, limit: 101 });
            timed(&format!("deliveries {state:?} of {channel:?}"), page)?;
        }
    }
    let mut snapshot = timed("take a snapshot", || load.store.writer.snapshot())?;
    timed(&format!("read its {} items", snapshot.size()), || snapshot.try_for_each(|piece| piece.map(drop)))
}

fn timed<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (start, done) = (Instant::now(), work());
    println!("{what}: {:.1?}, {}", start.elapsed(), memory());
    done
}

fn memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let megabytes = |field| {
        let kilobytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        kilobytes.and_then(|number| number.parse::<u64>().ok()).unwrap_or(0) >> 10
    };
    format!("memory {} MB (peak {})", megabytes("VmRSS:"), megabytes("VmHWM:"))
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let batch = arguments.get(2).map_or(100, |count| count.parse().expect("a number of events"));
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["steady", folder, ..] => steady(folder.as_ref(), batch),
        ["fill", folder, ..] => fill(folder.as_ref(), batch),
        ["read", folder] => read(folder.as_ref()),
        _ => panic!("usage: growth steady|fill|read FOLDER [EVENTS_IN_A_COMMIT]"),
    }
}
