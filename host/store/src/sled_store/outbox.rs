//! Notifications, which never change, and the status of their deliveries, which does.
//!
//! A block's statuses are split over a table per state, so that listing one state reads nothing of the others.

use std::sync::Arc;

use runbell_engine::{DeliveryId, Moment, Notification, Target};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::SledStore;
use super::blocks::{self, BLOCK_WEIGHT, BlockNumbers};
use super::disk::{Batch, Disk, Key, Table};
use crate::{Attempt, Attempted, Delivery, Error, Parcel, Progress, Result, State, Waiting};

/// Fewer than a block has slots, because each attempt rewrites the statuses of its neighbours.
const BLOCK_DELIVERIES: usize = 64;
/// Being throttled uses up no attempt, so their number has no other bound.
const ATTEMPTS_KEPT: usize = 32;

/// Slots count through the targets of its notifications.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct MessageBlock(Vec<Arc<Notification>>);

#[derive(Serialize, Deserialize)]
pub(super) struct Status {
    pub slot: usize,
    pub channel: Arc<str>,
    lane: u64,
    letter_slot: usize,
    not_before: Option<Moment>,
    progress: Progress,
    attempts: Vec<Attempt>,
}

impl Status {
    pub fn id(&self, block: u64) -> DeliveryId {
        DeliveryId(blocks::id(block, self.slot))
    }

    pub fn waiting(&self, block: u64) -> Waiting {
        Waiting {
            id: self.id(block),
            channel: self.channel.clone(),
            lane: self.lane,
            letter: DeliveryId(blocks::id(block, self.letter_slot)),
            not_before: self.not_before,
            progress: self.progress,
        }
    }
}

pub(super) fn statuses_key(state: State, block: u64) -> Key {
    let table = match state {
        State::Pending => Table::Pending,
        State::Sent => Table::Sent,
        State::Failed => Table::Failed,
    };
    table.key([block])
}

/// The blocks of one commit, before they are written.
#[derive(Default)]
pub(super) struct NewDeliveries {
    blocks: Vec<(u64, MessageBlock, Vec<Status>)>,
    last_weight: usize,
    pub queued: Vec<(Waiting, Parcel)>,
}

impl NewDeliveries {
    pub fn push(&mut self, notification: Notification, numbers: &mut BlockNumbers, now: Moment) {
        if notification.targets.len() > BLOCK_DELIVERIES {
            let part = |targets: &[Target]| Notification { targets: targets.to_vec(), ..notification.clone() };
            return notification
                .targets
                .chunks(BLOCK_DELIVERIES)
                .for_each(|targets| self.push(part(targets), numbers, now));
        }
        let taken = self.blocks.last().map_or(BLOCK_DELIVERIES, |(_, _, statuses)| statuses.len());
        if taken + notification.targets.len() > BLOCK_DELIVERIES || self.last_weight >= BLOCK_WEIGHT {
            self.blocks.push((numbers.next(now), MessageBlock::default(), Vec::new()));
            self.last_weight = 0;
        }
        self.last_weight += notification.weight();
        let Some((number, messages, statuses)) = self.blocks.last_mut() else { return };

        let (notification, first_slot) = (Arc::new(notification), statuses.len());
        let (job, due) = (xxh3_64(notification.event.job.as_bytes()), notification.not_before.unwrap_or(now));
        for (place, target) in notification.targets.iter().enumerate() {
            let earlier =
                notification.targets[..place].iter().rev().take_while(|other| other.channel == target.channel);
            let address = target.addressee.address().unwrap_or_default().to_lowercase();
            let status = Status {
                slot: first_slot + place,
                channel: target.channel.clone(),
                lane: xxh3_64_with_seed(address.as_bytes(), job),
                letter_slot: first_slot + place - earlier.count(),
                not_before: notification.not_before,
                progress: Progress { since: due, due, ..Progress::default() },
                attempts: Vec::new(),
            };
            self.queued.push((status.waiting(*number), Parcel { notification: notification.clone(), target: place }));
            statuses.push(status);
        }
        messages.0.push(notification);
    }

    pub fn write(&self, batch: &mut Batch) -> Result<()> {
        self.blocks.iter().try_for_each(|(number, messages, statuses)| {
            batch.put(&Table::Messages.key([*number]), messages)?;
            batch.put(&statuses_key(State::Pending, *number), statuses)
        })
    }
}

pub(super) fn write_attempts(disk: &Disk, batch: &mut Batch, mut attempted: Vec<Attempted>) -> Result<()> {
    attempted.sort_by_key(|attempted| attempted.id);
    let mut attempted = attempted.into_iter().peekable();
    let view = disk.view();
    while let Some(block) = attempted.peek().map(|next| blocks::place(next.id.0).0) {
        let load = |state| Ok::<Vec<Status>, Error>(view.get(&statuses_key(state, block))?.unwrap_or_default());
        let mut pending = load(State::Pending)?;
        let mut finished = Vec::new();
        while let Some(next) = attempted.next_if(|next| blocks::place(next.id.0).0 == block) {
            let Some(place) = pending.iter().position(|status| status.id(block) == next.id) else { continue };
            let status = &mut pending[place];
            if status.attempts.len() == ATTEMPTS_KEPT {
                status.attempts.remove(1);
            }
            status.attempts.push(next.attempt);
            status.progress = next.progress;
            if next.state != State::Pending {
                finished.push((next.state, pending.remove(place)));
            }
        }

        let mut save = |state, statuses: Vec<Status>| {
            view.remove(batch, &statuses_key(state, block))?;
            if statuses.is_empty() { Ok(()) } else { batch.put(&statuses_key(state, block), &statuses) }
        };
        save(State::Pending, pending)?;
        while let Some(&(state, _)) = finished.first() {
            let mut statuses = load(state)?;
            statuses.extend(finished.extract_if(.., |(other, _)| *other == state).map(|(_, status)| status));
            statuses.sort_by_key(|status| status.slot);
            save(state, statuses)?;
        }
    }
    Ok(())
}

impl SledStore {
    /// The block's deliveries that are in one of `states`, in order.
    pub(super) fn statuses(&self, block: u64, states: &[State]) -> Result<Vec<(State, Status)>> {
        let (view, mut found) = (self.disk.view(), Vec::new());
        for &state in states {
            let statuses: Vec<Status> = view.get(&statuses_key(state, block))?.unwrap_or_default();
            found.extend(statuses.into_iter().map(|status| (state, status)));
        }
        found.sort_by_key(|(_, status)| status.slot);
        Ok(found)
    }

    pub(super) fn load_parcel(&self, id: DeliveryId) -> Result<Parcel> {
        let (number, slot) = blocks::place(id.0);
        let block = self.message_blocks.get(&self.disk, &Table::Messages.key([number]))?;
        let notifications = block.iter().flat_map(|block| &block.0);
        let mut slots = notifications
            .flat_map(|notification| (0..notification.targets.len()).map(move |target| (notification, target)));
        let (notification, target) = slots.nth(slot).ok_or_else(|| Error::Damaged(format!("{id} has no message")))?;
        Ok(Parcel { notification: notification.clone(), target })
    }

    pub(super) fn load_delivery(&self, block: u64, (state, status): (State, Status)) -> Result<Delivery> {
        let id = status.id(block);
        Ok(Delivery { id, parcel: self.load_parcel(id)?, state, progress: status.progress, attempts: status.attempts })
    }
}
