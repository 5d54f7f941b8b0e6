mod restore;

use std::sync::Arc;

use runbell_engine::{Event, EventId, Moment, Record};
use serde::{Deserialize, Serialize};

use super::SledStore;
use super::disk::{Batch, Table};
use super::duplicates::Duplicates;
use super::index::{Header, Run, job_hash};
use super::journal::Journal;
use super::notes::write_notes;
use super::snapshot::SledSnapshot;
use super::trim::{Stage, Sweep};
use crate::blocks::{self, Additions, BlockNumbers, NewEvents};
use crate::{Admission, Commit, Error, Fence, Parcel, Piece, Result, Selection, Snapshot, Waiting, Writer};

/// The indexes are sealed at either bound, which limits how much of the log an opening store must read.
pub(super) const RUN_EVENTS: usize = 32_768;
const RUN_WEIGHT: usize = 64 << 20;

/// The tables show these too, until their last blocks are trimmed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Marks {
    pub last_decided: EventId,
    last_message_block: u64,
}

pub(super) struct SledWriter {
    store: Arc<SledStore>,
    event_numbers: BlockNumbers,
    message_numbers: BlockNumbers,
    duplicates: Duplicates,
    last_sealed: Run,
    unsealed_weight: usize,
    /// Events and deliveries.
    unsealed_size: u64,
    sweep: Option<Stage>,
    is_half_restored: bool,
    journal: Journal,
    fence: Option<Fence>,
    last_appended: EventId,
    last_decided: EventId,
    /// The last append, kept while it is all that is undecided, to save reading it back.
    fresh: Vec<(EventId, Arc<Event>)>,
}

impl SledWriter {
    pub fn open(store: Arc<SledStore>) -> Result<Self> {
        let last = |table| store.disk.view().last(table);
        let sealed = EventId(last(Table::IndexRuns)?.unwrap_or(0));
        let marks: Option<Marks> = store.disk.view().get(&Table::Marks.key([]))?;
        let is_half_restored = store.disk.view().has(&Table::Restoring.key([]))?;
        let last_decided = store.last_decided()?.max(marks.map_or(EventId(0), |marks| marks.last_decided));
        let mut writer = Self {
            event_numbers: BlockNumbers::after(last(Table::Events)?.max(Some(blocks::place(last_decided.0).0))),
            message_numbers: BlockNumbers::after(
                last(Table::Messages)?.max(marks.map(|marks| marks.last_message_block)),
            ),
            duplicates: Duplicates::load(&store, Run(sealed))?,
            last_sealed: Run(sealed),
            unsealed_weight: 0,
            unsealed_size: 0,
            sweep: None,
            is_half_restored,
            journal: Journal::default(),
            fence: None,
            last_appended: sealed.max(last_decided),
            last_decided,
            fresh: Vec::new(),
            store: store.clone(),
        };
        let mut next = blocks::place(sealed.0).0 + 1;
        while let Some((number, block)) = store.event_block_from(next)? {
            for (id, event) in block.numbered(number) {
                let hash = writer.duplicates.hash(event);
                writer.index(id, event, hash);
            }
            next = number + 1;
        }
        Ok(writer)
    }

    fn check(&self, fence: Fence) -> Result<()> {
        if self.fence == Some(fence) { Ok(()) } else { Err(Error::Fenced) }
    }

    fn check_whole(&self) -> Result<()> {
        if self.is_half_restored { Err(Error::half_restored()) } else { Ok(()) }
    }

    fn index(&mut self, id: EventId, event: &Event, identity_hash: Option<u64>) {
        if let Some(hash) = identity_hash {
            self.duplicates.note(hash, id);
        }
        self.store.unsealed_jobs.lock().push((job_hash(&event.job), id));
        self.unsealed_weight += event.weight();
        self.unsealed_size += 1;
        self.last_appended = self.last_appended.max(id);
    }

    fn seal_indexes_if_full(&mut self, now: Moment) -> Result<()> {
        let entries = self.duplicates.unsealed().max(self.store.unsealed_jobs.lock().len());
        if entries < RUN_EVENTS && self.unsealed_weight < RUN_WEIGHT { Ok(()) } else { self.seal_indexes(now) }
    }

    fn seal_indexes(&mut self, now: Moment) -> Result<()> {
        let (run, mut batch) = (Run(self.last_appended), Batch::default());
        if run == self.last_sealed {
            return Ok(());
        }
        run.write_header(&mut batch, Header { sealed_at: now, size: self.unsealed_size })?;
        run.write_pages(&mut batch, Table::Jobs, self.store.unsealed_jobs.lock().clone())?;
        self.duplicates.seal(&mut batch, run, now)?;
        self.store.disk.apply(batch)?;
        self.store.unsealed_jobs.lock().clear();
        (self.last_sealed, self.unsealed_weight, self.unsealed_size) = (run, 0, 0);
        Ok(())
    }
}

impl Writer for SledWriter {
    fn append(&mut self, events: Vec<Arc<Event>>, now: Moment) -> Result<Vec<Admission>> {
        self.check_whole()?;
        let all_decided = self.last_decided == self.last_appended;
        let (mut new, mut admissions) = (NewEvents::default(), Vec::with_capacity(events.len()));
        self.fresh.clear();
        for event in events {
            let hash = self.duplicates.hash(&event);
            if let Some(hash) = hash
                && let Some(id) = self.duplicates.original(&event, hash, &self.store, &new, now)?
            {
                admissions.push(Admission { id, duplicate: true });
                continue;
            }

            let id = new.push(event.clone(), &mut self.event_numbers, now);
            self.index(id, &event, hash);
            self.fresh.extend(all_decided.then_some((id, event)));
            admissions.push(Admission { id, duplicate: false });
        }
        if !new.blocks.is_empty() {
            let mut batch = Batch::default();
            new.write(&mut batch)?;
            self.store.disk.apply(batch)?;
            self.seal_indexes_if_full(now)?;
        }
        Ok(admissions)
    }

    fn lead(&mut self) -> Result<(Fence, Vec<Record>)> {
        self.check_whole()?;
        let (key, mut batch) = (Table::Fence.key([]), Batch::default());
        let fence = Fence(self.store.disk.view().get::<u64>(&key)?.unwrap_or(0) + 1);
        batch.put(&key, &fence.0)?;
        self.store.disk.apply(batch)?;
        let (journal, saved) = Journal::load(&self.store.disk)?;
        (self.journal, self.fence) = (journal, Some(fence));
        Ok((fence, saved))
    }

    fn undecided(&mut self) -> Result<Vec<(EventId, Arc<Event>)>> {
        if !self.fresh.is_empty() || self.last_decided == self.last_appended {
            return Ok(std::mem::take(&mut self.fresh));
        }
        let (mut next, mut found) = (blocks::place(self.last_decided.0).0, Vec::new());
        while found.is_empty()
            && let Some((number, block)) = self.store.event_block_from(next)?
        {
            found.extend(
                block.numbered(number).filter(|(id, _)| *id > self.last_decided).map(|(id, event)| (id, event.clone())),
            );
            next = number + 1;
        }
        Ok(found)
    }

    fn commit(&mut self, fence: Fence, commit: Commit, now: Moment) -> Result<Vec<(Waiting, Parcel)>> {
        self.check(fence)?;
        let Additions { rulings, deliveries: new } = Additions::new(
            &commit.decided,
            commit.effects.decisions,
            commit.effects.notifications,
            &mut self.message_numbers,
            now,
        );
        let mut batch = Batch::default();
        rulings.write(&self.store.disk, &mut batch)?;
        self.store.write_deliveries(&mut batch, &new)?;
        self.unsealed_size += new.queued.len() as u64;
        let mut raised = NewEvents::default();
        for event in commit.effects.raised.into_iter().map(Arc::new) {
            let id = raised.push(event.clone(), &mut self.event_numbers, now);
            self.index(id, &event, None);
        }
        raised.write(&mut batch)?;
        self.store.write_attempts(&mut batch, commit.attempted)?;
        write_notes(&self.store.disk, &mut batch, &commit.notes)?;
        self.journal.write(&self.store.disk, &mut batch, &commit.state)?;
        self.store.disk.apply(batch)?;
        self.last_decided = commit.decided.last().copied().unwrap_or(self.last_decided);
        if !commit.decided.is_empty() || !raised.blocks.is_empty() {
            self.fresh.clear();
        }
        self.seal_indexes_if_full(now)?;
        Ok(new.queued)
    }

    fn revive(&mut self, fence: Fence, selection: &Selection, now: Moment) -> Result<Vec<Waiting>> {
        self.check(fence)?;
        self.store.revive(selection, fence, now)
    }

    fn trim(&mut self, fence: Fence, horizon: Moment, awaited: &[EventId]) -> Result<bool> {
        self.check(fence)?;

        let marks = Marks { last_decided: self.last_decided, last_message_block: self.message_numbers.last() };
        let Self { store, duplicates, last_sealed, .. } = self;
        let sweep = Sweep { store, duplicates, horizon, awaited, marks, last_sealed: *last_sealed };
        self.sweep = sweep.go_on(self.sweep.take().unwrap_or(Stage::FIRST))?;
        Ok(self.sweep.is_some())
    }

    fn snapshot(&mut self) -> Result<Box<dyn Snapshot>> {
        self.check_whole()?;
        let sealed: u64 = self.store.runs(EventId(u64::MAX))?.map(|run| Ok(run?.1.size)).sum::<Result<_>>()?;
        Ok(Box::new(SledSnapshot::take(&self.store, sealed + self.unsealed_size)?))
    }

    fn restore(&mut self, pieces: &mut dyn Iterator<Item = Result<Piece>>) -> Result<()> {
        self.fill(pieces)
    }

    fn sync(&mut self) -> Result<()> {
        self.store.disk.sync()
    }
}
