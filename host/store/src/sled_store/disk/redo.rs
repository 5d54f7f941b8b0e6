//! The redo log: what has been synced, and is not safely in sled yet.
//!
//! A sync of sled wakes all of its threads and goes to the drive three times. One of this log writes over blocks that
//! its file already has, so it goes there once. Two files take turns: one fills while sled takes in the other.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sled::IVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Change;
use super::tree::Bytes;

pub(super) const FILES: [&str; 2] = ["redo-0", "redo-1"];
/// A file's turn ends at either bound, which limits memory and the time that opening takes.
const TURN_BYTES: usize = 4 << 20;
const TURN_CHANGES: usize = 32_768;
/// A record's checksum and length. Its changes follow.
const HEAD_BYTES: usize = 16;

/// The start of a turn. Each record's checksum is seeded with the one before, so nothing that an earlier turn or a torn
/// write has left can pass for the next record.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Mark {
    file: usize,
    checksum: u64,
}

impl Mark {
    /// Not to be guessed, or an event's text could spell out a record.
    pub fn first() -> Self {
        Self { file: 0, checksum: RandomState::new().hash_one(()) }
    }
}

pub(super) struct Redo {
    files: [File; 2],
    /// The present file, and the checksum of the last record.
    at: Mark,
    written_bytes: usize,
    changes: usize,
    /// With room for its head.
    next_record: Vec<u8>,
}

impl Redo {
    /// Gives `replay` the changes from `from` on. If there are any, a turn must end before more are added.
    pub fn open(folder: &Path, from: Mark, mut replay: impl FnMut(Change)) -> io::Result<Self> {
        let (files, mut at) = ([open_file(&folder.join(FILES[0]))?, open_file(&folder.join(FILES[1]))?], from);
        for file in [from.file, 1 - from.file] {
            let mut place = 0;
            while let Some((checksum, record)) = read_record(&files[file], place, at.checksum)? {
                let mut changes = &record[HEAD_BYTES..];
                while let Ok(((key, value), more)) = postcard::take_from_bytes::<(&[u8], Option<&[u8]>)>(changes) {
                    replay((key.into(), value.map(IVec::from)));
                    changes = more;
                }
                (at, place) = (Mark { file, checksum }, place + record.len() as u64);
            }
        }
        Ok(Self { files, at, written_bytes: 0, changes: 0, next_record: vec![0; HEAD_BYTES] })
    }

    pub fn add(&mut self, (key, value): &Change) {
        let change = (Bytes(key), value.as_deref().map(Bytes));
        postcard::to_io(&change, &mut self.next_record).expect("bytes are plain data");
        self.changes += 1;
    }

    pub fn sync(&mut self) -> io::Result<()> {
        let Some(length) = self.next_record.len().checked_sub(HEAD_BYTES).filter(|length| *length > 0) else {
            return Ok(());
        };
        let (record, file) = (&mut self.next_record, &self.files[self.at.file]);
        record[8..HEAD_BYTES].copy_from_slice(&(length as u64).to_le_bytes());
        let checksum = xxh3_64_with_seed(&record[8..], self.at.checksum);
        record[..8].copy_from_slice(&checksum.to_le_bytes());
        file.write_all_at(record, self.written_bytes as u64)?;
        file.sync_data()?;
        self.at.checksum = checksum;
        self.written_bytes += record.len();
        record.truncate(HEAD_BYTES);
        record.shrink_to(TURN_BYTES / 4);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.written_bytes + self.next_record.len() >= TURN_BYTES || self.changes >= TURN_CHANGES
    }

    /// Goes over to the other file, all of which must be safely in sled. Call it straight after a sync.
    pub fn end_turn(&mut self) -> Mark {
        (self.at.file, self.written_bytes, self.changes) = (1 - self.at.file, 0, 0);
        self.at
    }
}

/// The record at `place` with its checksum, if it is the one that follows `previous`.
fn read_record(file: &File, place: u64, previous: u64) -> io::Result<Option<(u64, Vec<u8>)>> {
    let Some(room) = file.metadata()?.len().checked_sub(place + HEAD_BYTES as u64) else { return Ok(None) };
    let mut head = [[0; 8]; 2];
    file.read_exact_at(head.as_flattened_mut(), place)?;
    let [checksum, length] = head.map(u64::from_le_bytes);
    if length > room {
        return Ok(None);
    }
    let mut record = vec![0; HEAD_BYTES + length as usize];
    file.read_exact_at(&mut record, place)?;
    Ok((xxh3_64_with_seed(&record[8..], previous) == checksum).then_some((checksum, record)))
}

/// Its contents are durable: what a killed process wrote may have been in the page cache only.
fn open_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    // Blocks that were only reserved would still need their own record to be changed at each sync.
    for place in (file.metadata()?.len()..TURN_BYTES as u64).step_by(ZEROS.len()) {
        file.write_all_at(&ZEROS, place)?;
    }
    file.sync_all()?;
    Ok(file)
}

static ZEROS: [u8; 16 << 10] = [0; _];

#[cfg(test)]
mod tests {
    use super::*;

    fn replayed(folder: &Path, from: Mark) -> (Redo, String) {
        let mut keys = String::new();
        (Redo::open(folder, from, |(key, _)| keys.push(key[0].into())).unwrap(), keys)
    }

    /// A record for each letter. All have the same length.
    fn write(redo: &mut Redo, keys: &str) {
        for key in keys.bytes() {
            redo.add(&([key][..].into(), Some("value".into())));
            redo.sync().unwrap();
        }
    }

    #[test]
    fn what_was_not_settled_is_replayed_from_both_files_and_what_is_older_is_not() {
        let (folder, first) = (tempfile::tempdir().unwrap(), Mark::first());
        let mut redo = replayed(folder.path(), first).0;
        write(&mut redo, "abcd");
        let second = redo.end_turn();
        write(&mut redo, "ef");
        assert_eq!(replayed(folder.path(), first).1, "abcdef");
        assert_eq!(replayed(folder.path(), second).1, "ef");

        let third = redo.end_turn();
        assert_eq!(replayed(folder.path(), third).1, "");
        // The same bytes in the same place as two turns ago, with the old `b` straight after them.
        write(&mut redo, "a");
        redo.add(&("unsynced".into(), None));
        assert_eq!(replayed(folder.path(), second).1, "efa");
    }

    #[test]
    fn a_torn_record_ends_the_log_at_whichever_byte_it_is_torn() {
        let (folder, first) = (tempfile::tempdir().unwrap(), Mark::first());
        let mut redo = replayed(folder.path(), first).0;
        write(&mut redo, "abc");
        let (length, whole) = (redo.written_bytes / 3, std::fs::read(folder.path().join("redo-0")).unwrap());
        for (place, byte) in whole.iter().enumerate().skip(length).take(length) {
            redo.files[0].write_all_at(&[!byte], place as u64).unwrap();
            assert_eq!(replayed(folder.path(), first).1, "a", "byte {place}");
            redo.files[0].write_all_at(&[*byte], place as u64).unwrap();
        }
        assert_eq!(replayed(folder.path(), first).1, "abc");
    }
}
