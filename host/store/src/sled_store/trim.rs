//! Removing old history, a block at a time.
//!
//! A sweep goes through the tables once, over many calls, and steps over what must stay. Messages go first, and an
//! event stays for as long as one of its messages does.

use runbell_engine::{EventId, Moment};

use super::SledStore;
use super::disk::{Batch, Key, Table, View};
use super::duplicates::Duplicates;
use super::index::{Header, Run, job_hash};
use super::outbox::MessageBlock;
use super::statuses::{Statuses, statuses_key};
use super::writer::Marks;
use crate::blocks::{self, EventBlock};
use crate::{DUPLICATE_WINDOW, Result, Ruling, Shelf, State};

/// For one call, as [`View::effort`] counts it.
const EFFORT: usize = 2 << 20;
/// An old run that has no more blocks left than this is indexed afresh.
const FEW_BLOCKS: usize = 128;

/// Where a sweep has come to.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Stage {
    Messages {
        next: u64,
    },
    /// `young` is the first block of messages that the sweep has not looked at.
    Notes {
        next: Key,
        young: u64,
    },
    Events {
        next: u64,
    },
    Runs {
        previous: Run,
    },
    Litter {
        next: Key,
    },
}

impl Stage {
    pub const FIRST: Self = Self::Messages { next: 0 };
}

pub(super) struct Sweep<'a> {
    pub store: &'a SledStore,
    pub duplicates: &'a mut Duplicates,
    pub horizon: Moment,
    pub awaited: &'a [EventId],
    pub marks: Marks,
    pub last_sealed: Run,
}

enum Age {
    Old,
    Young,
    /// Later than the newest block, so the clock was wrong, and old blocks may follow.
    Misdated,
}

impl Sweep<'_> {
    /// Does one call's work, and gives where to go on unless the sweep is over.
    pub fn go_on(mut self, mut stage: Stage) -> Result<Option<Stage>> {
        let (store, mut effort) = (self.store, 0);
        while effort < EFFORT {
            // Each stage must see what the one before has removed.
            let (view, mut batch, kind) = (store.disk.view(), Batch::default(), std::mem::discriminant(&stage));
            let mut next = Some(stage);
            while let Some(stage) =
                next.take_if(|stage| std::mem::discriminant(stage) == kind && effort + view.effort() < EFFORT)
            {
                next = self.step(&view, &mut batch, stage)?;
            }
            effort += view.effort();
            drop(view);
            if !batch.is_empty() {
                batch.put(&Table::Marks.key([]), &self.marks)?;
                store.apply_removals(batch)?;
            }
            let Some(next) = next else { return store.disk.settle().map(|()| None) };
            stage = next;
        }
        Ok(Some(stage))
    }

    fn step(&mut self, view: &View<'_>, batch: &mut Batch, stage: Stage) -> Result<Option<Stage>> {
        Ok(Some(match stage {
            Stage::Messages { next } => self.messages(view, batch, next)?,
            Stage::Notes { next, young } => Self::note(view, batch, &next, young)?,
            Stage::Events { next } => self.events(view, batch, next)?,
            Stage::Runs { previous } => self.run(view, batch, previous)?,
            Stage::Litter { next } => return Ok(self.litter(view, batch, &next)?.map(|next| Stage::Litter { next })),
        }))
    }

    fn age(&self, view: &View<'_>, table: Table, block: u64, time: impl Fn(&Key) -> Result<Moment>) -> Result<Age> {
        let made = time(&table.key([block]))?;
        if made < self.horizon {
            return Ok(Age::Old);
        }
        let newest = time(&table.key([view.last(table)?.unwrap_or(block)]))?;
        Ok(if made > newest { Age::Misdated } else { Age::Young })
    }

    fn messages(&self, view: &View<'_>, batch: &mut Batch, next: u64) -> Result<Stage> {
        let end = |young| Ok(Stage::Notes { next: Table::Notes.key([Shelf::Inbox as u64]), young });
        let Some(key) = view.at_or_after(&Table::Messages.key([next]))? else { return end(u64::MAX) };
        let block = key.number();
        let decided_at = |key: &Key| Ok(view.require::<MessageBlock>(key)?.0[0].decided_at);
        // Its number usually shows that it is old, and spares unpacking it.
        if blocks::time(block) >= self.horizon
            && let Age::Young = self.age(view, Table::Messages, block, decided_at)?
        {
            return end(block);
        }
        if !view.has(&statuses_key(State::Pending, block))? {
            let ended = [Statuses::load(view, State::Sent, block)?, Statuses::load(view, State::Failed, block)?];
            if ended.iter().flat_map(|ended| &ended.list).all(|status| status.ended_at() < self.horizon) {
                view.remove(batch, &key)?;
                for mut ended in ended {
                    ended.list.clear();
                    ended.save(view, batch, &self.store.backlogs)?;
                }
            }
        }
        Ok(Stage::Messages { next: block + 1 })
    }

    fn note(view: &View<'_>, batch: &mut Batch, next: &Key, young: u64) -> Result<Stage> {
        let found = view.at_or_after(next)?.filter(|key| key.number() <= Shelf::Unread as u64);
        let Some(key) = found else { return Ok(Stage::Events { next: 0 }) };
        let [shelf, folder, item] = std::array::from_fn(|place| key.numbers().nth(place).unwrap_or(0));
        let block = blocks::place(item).0;
        if block < young && !view.has(&Table::Messages.key([block]))? {
            view.remove(batch, &key)?;
        }
        let next = if block < young { key.next() } else { Table::Notes.key([shelf, folder]).next() };
        Ok(Stage::Notes { next, young })
    }

    fn events(&mut self, view: &View<'_>, batch: &mut Batch, next: u64) -> Result<Stage> {
        let end = Stage::Runs { previous: Run(EventId(0)) };
        let (last_decided, decided_slot) = blocks::place(self.marks.last_decided.0);
        let found = view.at_or_after(&Table::Events.key([next]))?;
        let Some(key) = found.filter(|key| key.number() <= last_decided) else { return Ok(end) };
        let (block, onward) = (key.number(), Stage::Events { next: key.number() + 1 });
        match self.age(view, Table::Events, block, |key| view.require(key))? {
            Age::Old => {}
            Age::Young => return Ok(end),
            Age::Misdated => return Ok(onward),
        }
        let Some(rulings) = self.spent_rulings(view, block)? else { return Ok(onward) };
        let is_unsealed = *blocks::ids(block).start() > self.last_sealed.0.0;
        if is_unsealed || block == last_decided {
            let events: EventBlock = view.require(&key)?;
            if block == last_decided && decided_slot + 1 < events.events.len() {
                return Ok(end);
            }
            if is_unsealed {
                self.duplicates.keep_remnants(batch, block, &events)?;
            }
        }
        rulings.iter().chain([&key]).try_for_each(|key| view.remove(batch, key))?;
        Ok(onward)
    }

    /// The keys of all rulings on a block of events, unless the engine or a message still needs one of those.
    fn spent_rulings(&self, view: &View<'_>, block: u64) -> Result<Option<Vec<Key>>> {
        let ids = blocks::ids(block);
        let awaited = self.awaited.get(self.awaited.partition_point(|id| id.0 < *ids.start()));
        if awaited.is_some_and(|id| ids.contains(&id.0)) {
            return Ok(None);
        }
        let (first, sequels) = (view.keys(Table::Rulings, ids.clone())?, view.keys(Table::Sequels, ids)?);
        let mut rulings = sequels.iter().map(|key| view.require(key)).collect::<Result<Vec<Ruling>>>()?;
        for key in &first {
            rulings.extend(view.require::<Vec<Ruling>>(key)?);
        }
        let deliveries = rulings.iter().flat_map(|ruling| &ruling.deliveries);
        let mut messages: Vec<_> = deliveries.map(|id| blocks::place(id.0).0).collect();
        messages.sort_unstable();
        messages.dedup();
        for block in messages {
            if view.has(&Table::Messages.key([block]))? {
                return Ok(None);
            }
        }
        Ok(Some([first, sequels].concat()))
    }

    /// A run's jobs follow its events, and its identities go when they no longer mark a duplicate.
    fn run(&self, view: &View<'_>, batch: &mut Batch, previous: Run) -> Result<Stage> {
        let Some(key) = view.at_or_after(&Table::IndexRuns.key([previous.0.0 + 1]))? else {
            return Ok(Stage::Litter { next: Table::Remnants.key([]) });
        };
        let (run, header) = (Run(EventId(key.number())), view.require::<Header>(&key)?);
        let latest = view.get::<Header>(&Table::IndexRuns.key([self.last_sealed.0.0]))?.unwrap_or(header).sealed_at;
        let is_expired = latest.max(self.horizon).since(header.sealed_at) >= DUPLICATE_WINDOW;
        let clear = |batch: &mut Batch, table: Table| {
            view.clear(batch, &table.key([run.0.0]), &table.key([run.0.0 + 1]), usize::MAX)
        };
        if is_expired {
            clear(batch, Table::Identities)?;
        }
        if header.sealed_at >= self.horizon {
            return Ok(Stage::Runs { previous: run });
        }

        let numbers = blocks::place(previous.0.0).0 + 1..=blocks::place(run.0.0).0;
        let left = view.some_keys(Table::Events, numbers, FEW_BLOCKS + 1)?;
        if left.len() <= FEW_BLOCKS && header.size > (left.len() * blocks::SLOTS) as u64 {
            let mut entries = Vec::new();
            for key in &left {
                let block: EventBlock = view.require(key)?;
                entries.extend(block.numbered(key.number()).map(|(id, event)| (job_hash(&event.job), id)));
            }
            clear(batch, Table::Jobs)?;
            run.write_header(batch, Header { size: entries.len() as u64, ..header })?;
            run.write_pages(batch, Table::Jobs, entries)?;
        }
        if left.is_empty() && is_expired {
            view.remove(batch, &key)?;
        }
        Ok(Stage::Runs { previous: run })
    }

    /// Remnants that a run has taken in, and the copies for snapshots that have gone. Gives where to go on.
    fn litter(&self, view: &View<'_>, batch: &mut Batch, next: &Key) -> Result<Option<Key>> {
        let mut clear = |table: Table, end| view.clear(batch, next, &table.key([end]), EFFORT);
        if next.is_in(Table::Remnants) {
            return Ok(clear(Table::Remnants, self.last_sealed.0.0 + 1)?.or(Some(Table::Preserved.key([]))));
        }
        clear(Table::Preserved, self.store.disk.oldest_frozen())
    }
}
