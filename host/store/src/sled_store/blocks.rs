//! Events and deliveries are stored in blocks. An id is its block's number and its slot there, so it needs no index.

use std::sync::Arc;

use parking_lot::Mutex;
use runbell_engine::Moment;
use serde::de::DeserializeOwned;

use super::disk::{Disk, Key};
use crate::Result;

const SLOT_BITS: u32 = 7;
pub(super) const SLOTS: usize = 1 << SLOT_BITS;

/// A block closes at this weight, since reading one item unpacks all of them.
pub(super) const BLOCK_WEIGHT: usize = 128 << 10;

pub(super) fn id(block: u64, slot: usize) -> u64 {
    block << SLOT_BITS | slot as u64
}

/// An id's block and slot.
pub(super) fn place(id: u64) -> (u64, usize) {
    (id >> SLOT_BITS, (id % SLOTS as u64) as usize)
}

/// Block numbers rise, whatever the clock does. They follow the clock where they can, so that a new data folder
/// does not repeat the delivery ids by which receivers drop duplicates.
pub(super) struct BlockNumbers {
    last: u64,
}

impl BlockNumbers {
    pub fn after(last: Option<u64>) -> Self {
        Self { last: last.unwrap_or(0) }
    }

    pub fn next(&mut self, now: Moment) -> u64 {
        self.last = (self.last + 1).max(u64::try_from(now.0).unwrap_or(0) << 10);
        self.last
    }
}

/// A few unpacked blocks, because neighbours are read together. Blocks never change.
pub(super) struct BlockCache<T> {
    recent: Mutex<Vec<(u64, Arc<T>)>>,
}

impl<T> Default for BlockCache<T> {
    fn default() -> Self {
        Self { recent: Mutex::default() }
    }
}

impl<T: DeserializeOwned> BlockCache<T> {
    const KEPT: usize = 8;

    pub fn get(&self, disk: &Disk, key: &Key) -> Result<Option<Arc<T>>> {
        if let Some((_, block)) = self.recent.lock().iter().find(|(number, _)| *number == key.number()) {
            return Ok(Some(block.clone()));
        }
        let Some(block) = disk.view().get::<T>(key)?.map(Arc::new) else { return Ok(None) };
        let mut recent = self.recent.lock();
        recent.truncate(Self::KEPT - 1);
        recent.insert(0, (key.number(), block.clone()));
        Ok(Some(block))
    }
}
