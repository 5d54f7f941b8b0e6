//! sled's tree, with chunks compressed, and small neighbours bundled into one value.
//!
//! sled needs memory and start-up time for every few keys, and events that come one at a time make several keys each.
//! A chunk is either loose or in one bundle, and nothing above this file can tell which.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::{Serialize, Serializer};
use sled::IVec;

use super::{CHUNK_BYTES, Change, Table};
use crate::{Error, Result};

/// Those with a key for each block. Their keys end in the block's or an event's number, and the chunk's.
const BUNDLED: [Table; 7] =
    [Table::Events, Table::Rulings, Table::Messages, Table::Pending, Table::Sent, Table::Failed, Table::Channels];
const KEY_TAIL: usize = size_of::<u64>() + size_of::<u16>();
const BUNDLE_CHUNKS: usize = 64;
const SMALL_BYTES: usize = 2048;

pub(super) struct Tree {
    pub db: sled::Db,
    /// The keys that the present [`write`](Self::write) has given sled.
    written: AtomicUsize,
}

/// serde would go through a plain slice a byte at a time.
pub(super) struct Bytes<'a>(pub &'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

fn is_bundled(key: &[u8]) -> bool {
    BUNDLED.iter().any(|table| *table as u8 == key[0])
}

/// What the keys of one bundle have in common. Empty for a table that has none.
fn series(key: &[u8]) -> &[u8] {
    if is_bundled(key) { &key[..key.len() - KEY_TAIL] } else { &[] }
}

/// A bundle is named after the last key that it was made with.
fn name(key: &[u8]) -> Vec<u8> {
    [&[Table::Bundles as u8], key].concat()
}

fn entries(mut bundle: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let entry;
        (entry, bundle) = postcard::take_from_bytes(bundle).ok()?;
        Some(entry)
    })
}

fn bundle<'a>(entries: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Vec<u8> {
    let add =
        |bundle, (key, value)| postcard::to_io(&(Bytes(key), Bytes(value)), bundle).expect("bytes are plain data");
    entries.fold(Vec::new(), add)
}

fn decompress(packed: &[u8]) -> Result<IVec> {
    let chunk = lz4_flex::block::decompress_size_prepended(packed);
    chunk.map(IVec::from).map_err(|error| Error::Damaged(format!("a compressed value: {error}")))
}

/// Two runs of chunks as one, in the order of their keys.
pub(super) fn merge(
    one: impl Iterator<Item = Result<(IVec, IVec)>>,
    other: impl Iterator<Item = Result<(IVec, IVec)>>,
) -> impl Iterator<Item = Result<(IVec, IVec)>> {
    let (mut one, mut other) = (one.peekable(), other.peekable());
    std::iter::from_fn(move || match (one.peek(), other.peek()) {
        (Some(Ok((first, _))), Some(Ok((second, _)))) if first < second => one.next(),
        (Some(Err(_)), _) | (_, None) => one.next(),
        _ => other.next(),
    })
}

impl Tree {
    pub fn new(db: sled::Db) -> Self {
        Self { db, written: 0.into() }
    }

    /// Those of the table that may have `from` or a later key.
    fn bundles(&self, from: &[u8]) -> impl Iterator<Item = sled::Result<(IVec, IVec)>> + use<> {
        is_bundled(from).then(|| self.db.range(name(from)..name(&[from[0] + 1]))).into_iter().flatten()
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<IVec>> {
        if let Some(loose) = self.db.get(key)? {
            return decompress(&loose).map(Some);
        }
        let Some((_, bundle)) = self.bundles(key).next().transpose()? else { return Ok(None) };
        let found = entries(&bundle).find(|(other, _)| *other >= key);
        found.filter(|(other, _)| *other == key).map(|(_, value)| decompress(value)).transpose()
    }

    /// The first key in `from..to`, which must lie in one table.
    pub fn first(&self, from: &[u8], to: &[u8]) -> Result<Option<IVec>> {
        let loose = self.db.range(from..to).keys().next().transpose()?;
        for bundle in self.bundles(from) {
            if let Some((key, _)) = entries(&bundle?.1).find(|(key, _)| *key >= from) {
                return Ok(loose.into_iter().chain((key < to).then(|| key.into())).min());
            }
        }
        Ok(loose)
    }

    /// The table's last key below `to`.
    pub fn last(&self, to: &[u8]) -> Result<Option<IVec>> {
        let mut last = self.db.range(&to[..1]..to).keys().next_back().transpose()?;
        let before = is_bundled(to).then(|| self.db.range(name(&to[..1])..name(to)).next_back()).flatten();
        for bundle in before.into_iter().chain(self.bundles(to).next()) {
            let bundle = bundle?.1;
            let bundled = entries(&bundle).take_while(|(other, _)| *other < to).last();
            last = last.max(bundled.map(|(other, _)| other.into()));
        }
        Ok(last)
    }

    /// The table's chunks from `from` on.
    pub fn scan(&self, from: Vec<u8>) -> impl Iterator<Item = Result<(IVec, IVec)>> + use<> {
        let loose = self.db.range(&from[..]..&[from[0] + 1][..]).map(|chunk| Ok(chunk?));
        let bundled = self.bundles(&from).flat_map(move |bundle| match bundle {
            Ok((_, bundle)) => {
                let later = entries(&bundle).filter(|(key, _)| **key >= *from);
                later.map(|(key, value)| Ok((IVec::from(key), IVec::from(value)))).collect()
            }
            Err(error) => vec![Err(error.into())],
        });
        merge(loose, bundled).map(|chunk| chunk.and_then(|(key, packed)| Ok((key, decompress(&packed)?))))
    }

    /// Takes changes in the order of their keys. It is not atomic, but other keys read the same throughout, and writing
    /// the same changes again mends a write that was cut short. Gives how many of sled's keys that took.
    pub fn write(&self, changes: &[Change]) -> Result<usize> {
        let compress = |chunk: &IVec| lz4_flex::block::compress_prepend_size(chunk).into();
        let changes: Vec<_> = changes.iter().map(|(key, value)| (key.clone(), value.as_ref().map(compress))).collect();
        for changes in changes.chunk_by(|(one, _), (other, _)| series(one) == series(other)) {
            let series = series(&changes[0].0);
            if series.is_empty() {
                changes.iter().try_for_each(|change| self.write_loose(change))?;
                continue;
            }
            // Only what follows the last bundle makes new ones, so bundles do not overlap.
            let end = name(&[series, &[u8::MAX; KEY_TAIL]].concat());
            let last = self.db.range(name(series)..=end).keys().next_back().transpose()?;
            let is_old = |(key, _): &Change| last.as_ref().is_some_and(|name| **key <= name[1..]);
            let (old, new) = changes.split_at(changes.partition_point(is_old));
            self.unbundle(old)?;
            old.iter().try_for_each(|change| self.write_loose(change))?;
            self.write_bundled(new)?;
        }
        Ok(self.written.swap(0, Relaxed))
    }

    fn write_loose(&self, (key, value): &Change) -> Result<()> {
        self.written.fetch_add(1, Relaxed);
        match value {
            Some(value) => self.db.insert(key, value)?,
            None => self.db.remove(key)?,
        };
        Ok(())
    }

    /// A chunk that changes leaves its bundle.
    fn unbundle(&self, mut changes: &[Change]) -> Result<()> {
        while let Some((first, _)) = changes.first()
            && let Some((name, old)) = self.bundles(first).next().transpose()?
        {
            let leaving;
            (leaving, changes) = changes.split_at(changes.partition_point(|(key, _)| **key <= name[1..]));
            let stays = |key: &[u8]| leaving.binary_search_by(|(other, _)| other[..].cmp(key)).is_err();
            let rest = bundle(entries(&old).filter(|(key, _)| stays(key)));
            if rest.len() < old.len() {
                self.write_loose(&(name, (!rest.is_empty()).then(|| rest.into())))?;
            }
        }
        Ok(())
    }

    fn write_bundled(&self, changes: &[Change]) -> Result<()> {
        let Some((first, _)) = changes.first() else { return Ok(()) };
        let last_loose =
            self.db.range(&first[..]..=&changes[changes.len() - 1].0[..]).keys().next_back().transpose()?;
        let (mut small, mut bytes) = (Vec::new(), 0);
        for (place, change @ (key, value)) in changes.iter().enumerate() {
            match value {
                Some(value) if value.len() > SMALL_BYTES => self.write_loose(change)?,
                _ => {
                    if Some(key) <= last_loose.as_ref() {
                        self.write_loose(&(key.clone(), None))?;
                    }
                    small.extend(value.as_ref().map(|value| (&**key, &**value)));
                    bytes += value.as_ref().map_or(0, |value| key.len() + value.len());
                }
            }
            let is_full = small.len() == BUNDLE_CHUNKS || bytes + 2 * SMALL_BYTES > CHUNK_BYTES;
            if let Some((last, _)) = small.last().filter(|_| is_full || place + 1 == changes.len()) {
                self.write_loose(&(name(last).into(), Some(bundle(small.iter().copied()).into())))?;
                (small, bytes) = (Vec::new(), 0);
            }
        }
        Ok(())
    }
}
