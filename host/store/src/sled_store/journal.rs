//! The engine's state, as a journal of changes.
//!
//! A key per job would cost a write per event. A commit adds one block instead, and when the journal has grown to
//! twice the live state, what is still current in its oldest block moves to the newest.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use runbell_engine::Record;
use xxhash_rust::xxh3::xxh3_128;

use super::disk::{Batch, Disk, Table};
use crate::Result;

const BLOCK_RECORDS: usize = 1024;
/// Records that the journal may hold beyond twice the live ones. Given this long, those of busy jobs need no moving.
const SLACK: usize = 8192;

#[derive(Default)]
pub(super) struct Journal {
    /// The block that has each key's current record. Keys are hashes, which live in memory only.
    current: HashMap<u128, u64>,
    blocks: BTreeMap<u64, Census>,
    records: usize,
    next_block: u64,
    hasher: KeyHasher,
}

#[derive(Default)]
struct Census {
    records: usize,
    current: usize,
}

impl Journal {
    pub fn load(disk: &Disk) -> Result<(Self, Vec<Record>)> {
        let (mut journal, mut saved) = (Self::default(), Vec::new());
        let view = disk.view();
        while let Some(key) = view.at_or_after(&Table::Journal.key([journal.next_block]))? {
            let records: Vec<Record> = view.require(&key)?;
            journal.next_block = key.number();
            journal.count_block(&records);
            saved.extend(records);
        }
        Ok((journal, saved))
    }

    pub fn write(&mut self, disk: &Disk, batch: &mut Batch, changes: &[Record]) -> Result<()> {
        let stored_below = self.next_block;
        self.add(batch, changes)?;

        // Clearing a little more than was added keeps up, and spreads the work over commits.
        let (mut allowance, mut moved) = (2 * changes.len(), Vec::new());
        while allowance > 0
            && let Some(oldest) = self.blocks.first_entry().filter(|oldest| *oldest.key() < stored_below)
            && (oldest.get().current == 0 || self.records > 2 * self.current.len() + SLACK)
        {
            let (number, census) = oldest.remove_entry();
            let (key, view) = (Table::Journal.key([number]), disk.view());
            if census.current > 0 {
                // A removal is never current, and with no older block left it has nothing to hide.
                let records: Vec<Record> = view.require(&key)?;
                moved.extend(
                    records.into_iter().filter(|record| self.current.get(&self.hasher.hash(record)) == Some(&number)),
                );
            }
            view.remove(batch, &key)?;
            self.records -= census.records;
            allowance = allowance.saturating_sub(census.records);
        }
        self.add(batch, &moved)
    }

    fn add(&mut self, batch: &mut Batch, records: &[Record]) -> Result<()> {
        for block in records.chunks(BLOCK_RECORDS) {
            batch.put(&Table::Journal.key([self.next_block]), block)?;
            self.count_block(block);
        }
        Ok(())
    }

    fn count_block(&mut self, records: &[Record]) {
        let number = self.next_block;
        let current = records.iter().filter(|record| !record.is_removal()).count();
        self.blocks.insert(number, Census { records: records.len(), current });
        for record in records {
            let key = self.hasher.hash(record);
            let replaced =
                if record.is_removal() { self.current.remove(&key) } else { self.current.insert(key, number) };
            if let Some(census) = replaced.and_then(|block| self.blocks.get_mut(&block)) {
                census.current -= 1;
            }
        }
        self.records += records.len();
        self.next_block += 1;
    }
}

/// Gathers a key's bytes, for a hash that is wide enough for no two keys ever to share one.
#[derive(Default)]
struct KeyHasher(Vec<u8>);

impl KeyHasher {
    fn hash(&mut self, record: &Record) -> u128 {
        self.0.clear();
        record.key().hash(self);
        xxh3_128(&self.0)
    }
}

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_128(&self.0) as u64
    }
}
