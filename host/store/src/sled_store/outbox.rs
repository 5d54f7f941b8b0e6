//! Notifications, which never change, and what becomes of their deliveries.

use std::sync::Arc;

use runbell_engine::{DeliveryId, Moment, Notification};
use serde::{Deserialize, Serialize};

use super::SledStore;
use super::disk::{Batch, Table, View};
use super::statuses::{Status, Statuses, statuses_key};
use crate::blocks::{self, NewDeliveries};
use crate::{Attempted, Delivery, Error, Fence, Parcel, Result, Selection, State, Waiting};

/// Slots count through the targets of its notifications.
#[derive(Serialize, Deserialize)]
pub(super) struct MessageBlock(pub Vec<Arc<Notification>>);

impl SledStore {
    pub(super) fn write_deliveries(&self, batch: &mut Batch, new: &NewDeliveries) -> Result<()> {
        let view = self.disk.view();
        let by_block = new.queued.chunk_by(|(a, _), (b, _)| blocks::place(a.id.0).0 == blocks::place(b.id.0).0);
        new.blocks.iter().zip(by_block).try_for_each(|((number, notifications), queued)| {
            batch.put(&Table::Messages.key([*number]), notifications)?;
            let mut pending = Statuses::none(State::Pending, *number);
            pending.list.extend(queued.iter().map(|(waiting, _)| Status::new(waiting.clone())));
            pending.save(&view, batch, &self.backlogs)
        })
    }

    pub(super) fn write_attempts(&self, batch: &mut Batch, mut attempted: Vec<Attempted>) -> Result<()> {
        attempted.sort_by_key(|attempted| attempted.id);
        let mut attempted = attempted.into_iter().peekable();
        let view = self.disk.view();
        while let Some(block) = attempted.peek().map(|next| blocks::place(next.id.0).0) {
            let (mut pending, mut finished) = (Statuses::load(&view, State::Pending, block)?, Vec::new());
            while let Some(next) = attempted.next_if(|next| blocks::place(next.id.0).0 == block) {
                let Some(place) = pending.list.iter().position(|status| status.id(block) == next.id) else { continue };
                next.attempt.into_iter().for_each(|attempt| attempt.join(&mut pending.list[place].attempts));
                pending.list[place].progress = next.progress;
                if next.state != State::Pending {
                    finished.push((next.state, pending.list.remove(place)));
                }
            }
            pending.save(&view, batch, &self.backlogs)?;
            while let Some(&(state, _)) = finished.first() {
                let mut ended = Statuses::load(&view, state, block)?;
                ended.list.extend(finished.extract_if(.., |(other, _)| *other == state).map(|(_, status)| status));
                ended.save(&view, batch, &self.backlogs)?;
            }
        }
        Ok(())
    }

    /// A block at a time, which keeps memory small.
    pub(super) fn revive(&self, selection: &Selection, fence: Fence, now: Moment) -> Result<Vec<Waiting>> {
        let (mut next, last) = match selection {
            Selection::One(id) => (blocks::place(id.0).0, blocks::place(id.0).0),
            Selection::Channel(_) => (0, u64::MAX),
        };
        let mut revived = Vec::new();
        loop {
            let (view, mut batch) = (self.disk.view(), Batch::default());
            let found = view.at_or_after(&statuses_key(State::Failed, next))?.map(|key| key.number());
            let Some(block) = found.filter(|block| *block <= last) else { return Ok(revived) };
            let mut failed = Statuses::load(&view, State::Failed, block)?;
            let mut pending = Statuses::load(&view, State::Pending, block)?;
            let before = revived.len();
            let is_taken = |status: &mut Status| selection.takes(status.id(block), &status.channel, &status.attempts);
            for mut status in failed.list.extract_if(.., is_taken) {
                status.progress = status.progress.revived(fence, now);
                revived.push(status.waiting(block));
                pending.list.push(status);
            }
            if revived.len() > before {
                failed.save(&view, &mut batch, &self.backlogs)?;
                pending.save(&view, &mut batch, &self.backlogs)?;
                drop(view);
                self.disk.apply(batch)?;
            }
            next = block + 1;
        }
    }

    pub(super) fn load_parcel(&self, view: &View<'_>, id: DeliveryId) -> Result<Parcel> {
        let (number, slot) = blocks::place(id.0);
        let block = self.message_blocks.get(view, &Table::Messages.key([number]))?;
        let parcel = block.and_then(|block| Parcel::in_slot(&block.0, slot));
        parcel.ok_or_else(|| Error::Damaged(format!("{id} has no message")))
    }

    pub(super) fn load_delivery(&self, view: &View<'_>, block: u64, found: (State, Status)) -> Result<Delivery> {
        let (id, (state, Status { progress, attempts, .. })) = (found.1.id(block), found);
        Ok(Delivery { id, parcel: self.load_parcel(view, id)?, state, progress, attempts })
    }
}
