//! The intake log, and the rulings on its events.

use std::collections::BTreeMap;
use std::sync::Arc;

use runbell_engine::{Event, EventId, Moment};
use serde::{Deserialize, Serialize};

use super::SledStore;
use super::blocks::{self, BLOCK_WEIGHT, BlockNumbers, SLOTS};
use super::disk::{Batch, Disk, Table};
use crate::{Result, Ruling, StoredEvent};

#[derive(Serialize, Deserialize)]
pub(super) struct EventBlock {
    pub received_at: Moment,
    pub events: Vec<Arc<Event>>,
}

impl EventBlock {
    /// Its events, given its number.
    pub fn numbered(&self, number: u64) -> impl DoubleEndedIterator<Item = (EventId, &Arc<Event>)> {
        self.events.iter().enumerate().map(move |(slot, event)| (EventId(blocks::id(number, slot)), event))
    }
}

/// The blocks of one append, before they are written.
#[derive(Default)]
pub(super) struct NewEvents {
    pub blocks: Vec<(u64, EventBlock)>,
    last_weight: usize,
}

impl NewEvents {
    pub fn push(&mut self, event: Arc<Event>, numbers: &mut BlockNumbers, now: Moment) -> EventId {
        let has_room = |(_, block): &(u64, EventBlock)| block.events.len() < SLOTS && self.last_weight < BLOCK_WEIGHT;
        if !self.blocks.last().is_some_and(has_room) {
            self.blocks.push((numbers.next(now), EventBlock { received_at: now, events: Vec::new() }));
            self.last_weight = 0;
        }
        self.last_weight += event.weight();
        let (number, block) = self.blocks.last_mut().expect("a block was just made");
        block.events.push(event);
        EventId(blocks::id(*number, block.events.len() - 1))
    }

    pub fn get(&self, id: EventId) -> Option<&Arc<Event>> {
        let (number, slot) = blocks::place(id.0);
        let place = self.blocks.binary_search_by_key(&number, |(number, _)| *number).ok()?;
        self.blocks[place].1.events.get(slot)
    }

    pub fn write(&self, batch: &mut Batch) -> Result<()> {
        self.blocks.iter().try_for_each(|(number, block)| batch.put(&Table::Events.key([*number]), block))
    }
}

/// What one commit says about events.
pub(super) struct Rulings {
    /// On the events that it decides, which follow each other in the log.
    first: Vec<(EventId, Ruling)>,
    /// On events that were decided before.
    sequels: BTreeMap<EventId, Ruling>,
}

impl Rulings {
    pub fn new(decided: &[EventId]) -> Self {
        Self { first: decided.iter().map(|id| (*id, Ruling::default())).collect(), sequels: BTreeMap::new() }
    }

    pub fn on(&mut self, id: EventId) -> &mut Ruling {
        match self.first.binary_search_by_key(&id, |(id, _)| *id) {
            Ok(place) => &mut self.first[place].1,
            Err(_) => self.sequels.entry(id).or_default(),
        }
    }

    pub fn write(&self, disk: &Disk, batch: &mut Batch) -> Result<()> {
        for neighbours in self.first.chunk_by(|(a, _), (b, _)| blocks::place(a.0).0 == blocks::place(b.0).0) {
            let values: Vec<_> = neighbours.iter().map(|(_, ruling)| ruling).collect();
            batch.put(&Table::Rulings.key([neighbours[0].0.0]), &values)?;
        }
        for (id, sequel) in &self.sequels {
            let last =
                disk.view().at_or_before(&Table::Sequels.key([id.0, u64::MAX]))?.filter(|key| key.number() == id.0);
            batch.put(&last.map_or_else(|| Table::Sequels.key([id.0, 0]), |key| key.next()), sequel)?;
        }
        Ok(())
    }
}

impl SledStore {
    pub(super) fn event_block(&self, number: u64) -> Result<Option<Arc<EventBlock>>> {
        self.event_blocks.get(&self.disk, &Table::Events.key([number]))
    }

    /// The first block that is not below `number`.
    pub(super) fn event_block_from(&self, number: u64) -> Result<Option<(u64, Arc<EventBlock>)>> {
        let Some(key) = self.disk.view().at_or_after(&Table::Events.key([number]))? else { return Ok(None) };
        Ok(self.event_block(key.number())?.map(|block| (key.number(), block)))
    }

    pub(super) fn stored_event(&self, id: EventId) -> Result<Option<StoredEvent>> {
        let (number, slot) = blocks::place(id.0);
        let Some(block) = self.event_block(number)? else { return Ok(None) };
        let Some(event) = block.events.get(slot).cloned() else { return Ok(None) };
        let mut ruling =
            self.rulings_up_to(id)?.and_then(|(first, rulings)| rulings.into_iter().nth((id.0 - first) as usize));
        let (view, mut key) = (self.disk.view(), Table::Sequels.key([id.0, 0]));
        while let Some(ruling) = &mut ruling
            && let Some(sequel) = view.get::<Ruling>(&key)?
        {
            ruling.decisions.extend(sequel.decisions);
            ruling.deliveries.extend(sequel.deliveries);
            key = key.next();
        }
        Ok(Some(StoredEvent { id, received_at: block.received_at, event, ruling }))
    }

    /// The last event that has a ruling.
    pub(super) fn last_decided(&self) -> Result<EventId> {
        let last = self.rulings_up_to(EventId(u64::MAX))?;
        Ok(EventId(last.map_or(0, |(first, rulings)| first + rulings.len() as u64 - 1)))
    }

    fn rulings_up_to(&self, id: EventId) -> Result<Option<(u64, Vec<Ruling>)>> {
        let view = self.disk.view();
        view.at_or_before(&Table::Rulings.key([id.0]))?.map(|key| Ok((key.number(), view.require(&key)?))).transpose()
    }
}
