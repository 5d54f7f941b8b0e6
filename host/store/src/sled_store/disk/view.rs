//! Reading and writing values, which are cut into chunks.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::RangeInclusive;

use parking_lot::RwLockReadGuard;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sled::IVec;

use super::recent::Recent;
use super::{CHUNK_BYTES, Change, Frozen, Key, Table};
use crate::{Error, FORMAT, Result};

/// What a look-up costs, in the bytes that could be unpacked in that time.
const LOOK_UP_BYTES: usize = 2048;
/// Growing a buffer for each value would cost as much as filling it.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

fn damaged(key: &Key, cause: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("value {} {:x}: {cause}", char::from(key.0[0]), key.number()))
}

/// Reads between two batches. It holds the writer up, so keep it briefly, and never two at once.
pub struct View<'a> {
    pub(super) db: RwLockReadGuard<'a, Recent>,
    /// With one, only `get`, `require`, `at_or_after` and `keys` may be used.
    pub(super) frozen: Option<&'a Frozen>,
    pub(super) effort: Cell<usize>,
}

impl View<'_> {
    /// How much it has read, in bytes.
    pub fn effort(&self) -> usize {
        self.effort.get()
    }

    fn spend(&self, value: Option<&IVec>) {
        self.effort.update(|effort| effort + LOOK_UP_BYTES + value.map_or(0, |value| value.len()));
    }

    fn chunk(&self, key: &Key, number: u16) -> Result<Option<IVec>> {
        let value = match self.frozen {
            Some(frozen) => frozen.get(&self.db, &key.chunk(number))?,
            None => self.db.get(&key.chunk(number))?,
        };
        self.spend(value.as_ref());
        Ok(value)
    }

    pub fn has(&self, key: &Key) -> Result<bool> {
        Ok(self.chunk(key, 0)?.is_some())
    }

    /// `T` may be the first of the value's fields alone.
    pub fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        self.chunk(key, 0)?.map(|first| self.unpack(key, &first)).transpose()
    }

    fn unpack<T: DeserializeOwned>(&self, key: &Key, first: &[u8]) -> Result<T> {
        let (chunks, start) = split_head(key, first)?;
        let mut bytes = Cow::from(start);
        for number in 1..chunks {
            bytes
                .to_mut()
                .extend_from_slice(&self.chunk(key, number)?.ok_or_else(|| damaged(key, "a chunk is missing"))?);
        }
        postcard::from_bytes(&bytes).map_err(|error| damaged(key, error))
    }

    /// For a key that something else in the store points to.
    pub fn require<T: DeserializeOwned>(&self, key: &Key) -> Result<T> {
        self.get(key)?.ok_or_else(|| damaged(key, "it is missing"))
    }

    /// The table's values from `from` on, which is several times quicker than looking each up.
    pub fn scan<T: DeserializeOwned>(&self, from: &Key) -> impl Iterator<Item = Result<(Key, T)>> + use<'_, T> {
        let chunks = self.db.scan(from.chunk(0));
        chunks.filter(|entry| entry.as_ref().is_ok_and(|(chunk, _)| chunk.ends_with(&[0, 0])) || entry.is_err()).map(
            |entry| {
                let (chunk, first) = entry?;
                let key = Key::of_chunk(&chunk);
                self.unpack(&key, &first).map(|value| (key, value))
            },
        )
    }

    /// The table's first key that is not below `key`.
    pub fn at_or_after(&self, key: &Key) -> Result<Option<Key>> {
        self.first(key, &[key.0[0] + 1])
    }

    /// Those of the table's keys whose first number is in `numbers`.
    pub fn keys(&self, table: Table, numbers: RangeInclusive<u64>) -> Result<Vec<Key>> {
        self.some_keys(table, numbers, usize::MAX)
    }

    pub fn some_keys(&self, table: Table, numbers: RangeInclusive<u64>, limit: usize) -> Result<Vec<Key>> {
        let (mut from, end) = (table.key([*numbers.start()]), table.key([*numbers.end()]).next());
        let mut keys = Vec::new();
        while keys.len() < limit
            && let Some(key) = self.first(&from, &end.0)?
        {
            from = key.next();
            keys.push(key);
        }
        Ok(keys)
    }

    fn first(&self, from: &Key, end: &[u8]) -> Result<Option<Key>> {
        self.spend(None);
        let found = match self.frozen {
            _ if *from.0 >= *end => None,
            Some(frozen) => frozen.first(&self.db, from.0.clone(), end)?,
            None => self.db.first(&from.0, end)?,
        };
        Ok(found.map(|chunk| Key::of_chunk(&chunk)))
    }

    /// The table's last key that is not above `key`.
    pub fn at_or_before(&self, key: &Key) -> Result<Option<Key>> {
        let found = self.db.last(&key.chunk(u16::MAX))?;
        Ok(found.map(|chunk| Key::of_chunk(&chunk)))
    }

    /// The number in the table's last key.
    pub fn last(&self, table: Table) -> Result<Option<u64>> {
        Ok(self.at_or_before(&table.key([u64::MAX]))?.map(|key| key.number()))
    }

    /// Adds the removal of every chunk of a value to `batch`. A `put` after it replaces the value.
    pub fn remove(&self, batch: &mut Batch, key: &Key) -> Result<()> {
        if let Some(first) = self.chunk(key, 0)? {
            batch.0.extend((0..split_head(key, &first)?.0).map(|number| (key.chunk(number).into(), None)));
        }
        Ok(())
    }

    /// Adds the removal of the chunks in `from..to`, until its effort reaches `most`. Gives where to go on, which may
    /// be within a value, so it is for values that nobody will read again.
    pub fn clear(&self, batch: &mut Batch, from: &Key, to: &Key, most: usize) -> Result<Option<Key>> {
        let starts = (from.0[0]..=to.0[0]).map(|table| vec![table].max(from.0.clone())).filter(|start| *start < to.0);
        for entry in starts.flat_map(|start| self.db.scan(start)) {
            let (chunk, value) = entry?;
            if *chunk >= *to.0 {
                break;
            }
            if self.effort() >= most {
                return Ok(Some(Key(chunk.to_vec())));
            }
            self.spend(Some(&value));
            batch.0.push((chunk, None));
        }
        Ok(None)
    }
}

/// A value's first chunk starts with the format and the count of chunks.
fn split_head<'a>(key: &Key, first: &'a [u8]) -> Result<(u16, &'a [u8])> {
    match first {
        [FORMAT, high, low, start @ ..] => Ok((u16::from_be_bytes([*high, *low]), start)),
        _ => Err(damaged(key, "its format is unknown")),
    }
}

/// Chunks to write or remove. Of two with one key, the later counts.
#[derive(Default)]
pub struct Batch(pub(super) Vec<Change>);

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn put<T: Serialize + ?Sized>(&mut self, key: &Key, value: &T) -> Result<()> {
        thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let mut bytes = BUFFER.take();
        bytes.extend([FORMAT, 0, 0]);
        let mut bytes = postcard::to_extend(value, bytes).map_err(|error| damaged(key, error))?;
        let count = u16::try_from(bytes.len().div_ceil(CHUNK_BYTES)).map_err(|error| damaged(key, error))?;
        bytes[1..3].copy_from_slice(&count.to_be_bytes());
        let chunks = (0..count).zip(bytes.chunks(CHUNK_BYTES));
        self.0.extend(chunks.map(|(number, chunk)| (key.chunk(number).into(), Some(chunk.into()))));
        bytes.clear();
        bytes.shrink_to(KEPT_BUFFER_BYTES);
        BUFFER.set(bytes);
        Ok(())
    }
}
