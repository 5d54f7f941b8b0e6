//! Filling a new store from another's pieces.

use std::sync::Arc;

use runbell_engine::{DeliveryId, Event, EventId, Moment, Notification};

use super::SledWriter;
use crate::blocks::{self, EventBlock, Rulings};
use crate::sled_store::disk::{Batch, Table};
use crate::sled_store::notes::write_notes;
use crate::sled_store::statuses::{Backlogs, Status, Statuses};
use crate::{Error, Piece, Progress, Result, Ruling, Standing, State, Waiting};

const CLEARED_AT_ONCE: usize = 8 << 20;

impl SledWriter {
    pub(super) fn fill(&mut self, pieces: &mut dyn Iterator<Item = Result<Piece>>) -> Result<()> {
        if self.last_appended != EventId(0) && !self.is_half_restored {
            return Err(Error::not_empty());
        }
        let (store, mut batch) = (self.store.clone(), Batch::default());
        batch.put(&Table::Restoring.key([]), &())?;
        store.disk.apply(batch)?;
        self.clear()?;

        let mut latest = Moment(0);
        for piece in pieces {
            let mut batch = Batch::default();
            match piece? {
                Piece::Events { first, received_at, events } => {
                    latest = received_at;
                    self.restore_events(&mut batch, first, received_at, events)?;
                }
                Piece::Deliveries { first, notifications, standings } => {
                    self.restore_deliveries(&mut batch, first, &notifications, standings)?;
                }
                Piece::State(records) => self.journal.write(&store.disk, &mut batch, &records)?,
                Piece::Notes(notes) => write_notes(&store.disk, &mut batch, &notes)?,
            }
            store.disk.apply(batch)?;
            self.seal_indexes_if_full(latest)?;
        }
        self.seal_indexes(latest)?;

        store.disk.sync()?;
        let mut batch = Batch::default();
        store.disk.view().remove(&mut batch, &Table::Restoring.key([]))?;
        store.disk.apply(batch)?;
        store.disk.sync()
    }

    /// Of what a host has noted without any event, or an earlier restore has left.
    fn clear(&mut self) -> Result<()> {
        let (store, mut next) = (self.store.clone(), Some(Table::Events.key([])));
        while let Some(from) = next {
            let mut batch = Batch::default();
            next = store.disk.view().clear(&mut batch, &from, &Table::Bundles.key([]), CLEARED_AT_ONCE)?;
            store.apply_removals(batch)?;
        }
        store.unsealed_jobs.lock().clear();
        *self = Self::open(store)?;
        Ok(())
    }

    fn restore_events(
        &mut self,
        batch: &mut Batch,
        first: EventId,
        received_at: Moment,
        events: Vec<(Arc<Event>, Option<Ruling>)>,
    ) -> Result<()> {
        let (number, slot) = blocks::place(first.0);
        if slot != 0 || first <= self.last_appended || events.len() > blocks::SLOTS {
            return Err(Error::Damaged(format!("the events from {first} are out of order")));
        }
        let (events, rulings): (_, Vec<_>) = events.into_iter().unzip();
        let (block, mut decided) = (EventBlock { received_at, events }, Vec::new());
        for ((id, event), ruling) in block.numbered(number).zip(rulings) {
            if let Some(ruling) = ruling {
                if self.last_decided != self.last_appended {
                    return Err(Error::Damaged(format!("{id} is decided, and an earlier event is not")));
                }
                decided.push((id, ruling));
                self.last_decided = id;
            }
            let hash = self.duplicates.hash(event);
            self.index(id, event, hash);
        }
        batch.put(&Table::Events.key([number]), &block)?;
        Rulings { first: decided, sequels: Default::default() }.write(&self.store.disk, batch)
    }

    fn restore_deliveries(
        &mut self,
        batch: &mut Batch,
        first: DeliveryId,
        notifications: &[Arc<Notification>],
        standings: Vec<Standing>,
    ) -> Result<()> {
        let all = Waiting::all_in(notifications, first, Moment(0));
        let (number, slot) = blocks::place(first.0);
        if slot != 0 || all.len() != standings.len() || !(1..=blocks::SLOTS).contains(&all.len()) {
            return Err(Error::Damaged(format!("the deliveries from {first} do not fit their messages")));
        }
        self.unsealed_size += all.len() as u64;
        let mut by_state = State::ALL.map(|state| Statuses::none(state, number));
        for (waiting, Standing { state, progress, attempts }) in all.into_iter().zip(standings) {
            // A fence of the other store may be given out again by this one.
            let mut status = Status::new(Waiting { progress: Progress { revived_under: None, ..progress }, ..waiting });
            status.attempts = attempts;
            by_state[state as usize].list.push(status);
        }
        batch.put(&Table::Messages.key([number]), notifications)?;
        // The backlogs are counted when the store is opened again.
        let view = self.store.disk.view();
        by_state.into_iter().try_for_each(|statuses| statuses.save(&view, batch, &Backlogs::default()))
    }
}
