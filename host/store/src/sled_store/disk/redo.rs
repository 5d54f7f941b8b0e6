//! The redo log: what has been synced, and is not safely in sled yet.
//!
//! A sync of sled wakes all of its threads and goes to the drive three times. One of this log writes over blocks that
//! its file already has, so it goes there once. Two files take turns: one fills while sled takes in the other.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use sled::IVec;
use xxhash_rust::xxh3::xxh3_64;

use super::tree::Bytes;
use super::{Change, sync_file};
use crate::{Error, Result};

const FILES: [&str; 2] = ["redo-0", "redo-1"];
/// A turn ends at either bound, which limits memory and the time that opening takes.
const TURN_BYTES: usize = 4 << 20;
const TURN_CHANGES: usize = 32_768;
/// A record's checksum, turn and length. Its changes follow.
const HEAD_BYTES: usize = 24;

/// Every record has its turn's number, so nothing that an earlier turn has left can pass for one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Turn(u64);

impl Turn {
    /// Not to be guessed, or an event's text could spell out a record.
    pub fn first() -> Self {
        Self(RandomState::new().hash_one(()) >> 1)
    }

    fn next(self) -> Self {
        Self(self.0 + 1)
    }

    fn file(self) -> usize {
        (self.0 % 2) as usize
    }
}

pub(super) struct Redo {
    files: [File; 2],
    turn: Turn,
    written_bytes: usize,
    changes: usize,
    /// With room for its head.
    next_record: Vec<u8>,
}

impl Redo {
    /// Gives `replay` the changes of the turn `unsettled` and the next; a new store has none. If there are any, a turn
    /// must end before more are added.
    pub fn open(folder: &Path, unsettled: Option<Turn>, mut replay: impl FnMut(Change)) -> Result<Self> {
        let paths = FILES.map(|name| folder.join(name));
        let damaged = |file: usize, how| Error::Damaged(format!("{}, which has the latest writes, {how}", FILES[file]));
        if let Some(file) = paths.iter().position(|path| unsettled.is_some() && !path.exists()) {
            return Err(damaged(file, "is missing"));
        }
        let files = [open_file(&paths[0])?, open_file(&paths[1])?];

        let first = unsettled.unwrap_or_else(Turn::first);
        let (mut latest, mut is_over) = (first, false);
        for turn in [first, first.next()] {
            let contents = fs::read(&paths[turn.file()])?;
            let mut rest = &contents[..];
            if record(rest).is_some_and(|(own, ..)| unsettled.is_none() || own.0 > turn.0 || own.0 == turn.0 && is_over)
            {
                return Err(damaged(turn.file(), "does not follow on from the other files"));
            }
            while let Some((_, mut changes, after)) = record(rest).filter(|(own, ..)| own.0 == turn.0) {
                while let Ok(((key, value), more)) = postcard::take_from_bytes::<(&[u8], Option<&[u8]>)>(changes) {
                    replay((key.into(), value.map(IVec::from)));
                    changes = more;
                }
                (latest, rest) = (turn, after);
            }
            // Only the very last record can have been torn, as each is synced before the next is written.
            let heads: Vec<_> = memmem::find_iter(rest, &turn.0.to_le_bytes()).take(2).collect();
            if heads.iter().any(|place| *place >= HEAD_BYTES) {
                return Err(damaged(turn.file(), "has a record that fails its checksum"));
            }
            is_over = !heads.is_empty() || rest.len() == contents.len();
        }
        Ok(Self { files, turn: latest, written_bytes: 0, changes: 0, next_record: vec![0; HEAD_BYTES] })
    }

    pub fn add(&mut self, (key, value): &Change) {
        let change = (Bytes(key), value.as_deref().map(Bytes));
        postcard::to_io(&change, &mut self.next_record).expect("bytes are plain data");
        self.changes += 1;
    }

    pub fn sync(&mut self) -> io::Result<()> {
        let (record, file) = (&mut self.next_record, &self.files[self.turn.file()]);
        let length = (record.len() - HEAD_BYTES) as u64;
        if length == 0 {
            return Ok(());
        }
        record[8..HEAD_BYTES].copy_from_slice([self.turn.0, length].map(u64::to_le_bytes).as_flattened());
        let checksum = xxh3_64(&record[8..]);
        record[..8].copy_from_slice(&checksum.to_le_bytes());
        // After one very large commit. No sooner, as a replay ends its turn before sled has what this file holds.
        if self.written_bytes == 0 && file.metadata()?.len() > 2 * TURN_BYTES as u64 {
            file.set_len(TURN_BYTES as u64)?;
        }
        file.write_all_at(record, self.written_bytes as u64)?;
        sync_file(file)?;
        self.written_bytes += record.len();
        record.truncate(HEAD_BYTES);
        record.shrink_to(TURN_BYTES / 4);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.changes == 0
    }

    pub fn is_full(&self) -> bool {
        self.written_bytes + self.next_record.len() >= TURN_BYTES || self.changes >= TURN_CHANGES
    }

    /// Syncs, and goes over to the other file, all of which must be safely in sled.
    pub fn end_turn(&mut self) -> io::Result<Turn> {
        self.sync()?;
        (self.turn, self.written_bytes, self.changes) = (self.turn.next(), 0, 0);
        Ok(self.turn)
    }
}

/// The turn and changes of the record at the start of `bytes`, if it is whole, and the rest.
fn record(bytes: &[u8]) -> Option<(Turn, &[u8], &[u8])> {
    let [checksum, turn, length] = bytes.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
    let (changes, rest) = bytes[HEAD_BYTES..].split_at_checked(length.try_into().ok()?)?;
    (xxh3_64(&bytes[8..HEAD_BYTES + changes.len()]) == checksum).then_some((Turn(turn), changes, rest))
}

/// Its contents are durable: what a killed process wrote may have been in the page cache only.
fn open_file(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    // Blocks that were only reserved would still need their own record to be changed at each sync.
    for place in (file.metadata()?.len()..TURN_BYTES as u64).step_by(ZEROS.len()) {
        file.write_all_at(&ZEROS, place)?;
    }
    sync_file(&file)?;
    Ok(file)
}

static ZEROS: [u8; 16 << 10] = [0; _];

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Turn = Turn(0x1234_5678_9abc_def0);

    fn replayed(folder: &Path, unsettled: Option<Turn>) -> Result<String> {
        let mut keys = String::new();
        Redo::open(folder, unsettled, |(key, _)| keys.push(key[0].into())).map(|_| keys)
    }

    fn new_log() -> (tempfile::TempDir, Redo) {
        let folder = tempfile::tempdir().unwrap();
        let redo = Redo { turn: FIRST, ..Redo::open(folder.path(), None, drop).unwrap() };
        (folder, redo)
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
        let (folder, mut redo) = new_log();
        let from = |turn| replayed(folder.path(), Some(turn)).unwrap();
        write(&mut redo, "abcd");
        let second = redo.end_turn().unwrap();
        write(&mut redo, "ef");
        assert_eq!([from(FIRST), from(second)], ["abcdef", "ef"]);

        let third = redo.end_turn().unwrap();
        assert_eq!(from(third), "");
        // The same change in the same place as two turns ago, with the old `b` straight after it.
        write(&mut redo, "a");
        redo.add(&("unsynced".into(), None));
        assert_eq!(from(second), "efa");
    }

    #[test]
    fn a_large_file_outlasts_an_unsettled_replay_and_shrinks_when_it_is_next_written() {
        let (folder, mut redo) = new_log();
        redo.add(&("a".into(), Some(vec![1; 2 * TURN_BYTES].into())));
        redo.end_turn().unwrap();
        write(&mut redo, "b");

        let mut redo = Redo::open(folder.path(), Some(FIRST), drop).unwrap();
        redo.end_turn().unwrap();
        assert_eq!(replayed(folder.path(), Some(FIRST)).unwrap(), "ab");
        write(&mut redo, "c");
        assert_eq!(redo.files[0].metadata().unwrap().len(), TURN_BYTES as u64);
    }

    #[test]
    fn a_wrong_byte_is_a_torn_write_in_the_last_record_and_damage_in_any_other() {
        let (folder, mut redo) = new_log();
        write(&mut redo, "abc");
        let (length, whole) = (redo.written_bytes / 3, fs::read(folder.path().join(FILES[0])).unwrap());
        for (place, byte) in whole.iter().enumerate().take(3 * length).step_by(3) {
            redo.files[0].write_all_at(&[!byte], place as u64).unwrap();
            match replayed(folder.path(), Some(FIRST)) {
                Ok(keys) => assert_eq!((place / length, &*keys), (2, "ab"), "byte {place}"),
                Err(error) => assert!(place / length < 2 && error.to_string().contains("redo-0"), "{place}: {error}"),
            }
            redo.files[0].write_all_at(&[*byte], place as u64).unwrap();
        }

        redo.end_turn().unwrap();
        write(&mut redo, "d");
        redo.files[0].write_all_at(b"?", 3 * length as u64 - 1).unwrap();
        assert!(matches!(replayed(folder.path(), Some(FIRST)), Err(Error::Damaged(_))));
    }

    #[test]
    fn a_log_that_is_ahead_of_sled_is_refused_until_it_is_emptied() {
        let (folder, mut redo) = new_log();
        for _ in 0..3 {
            write(&mut redo, "a");
            redo.end_turn().unwrap();
        }
        for unsettled in [None, Some(FIRST)] {
            assert!(matches!(replayed(folder.path(), unsettled), Err(Error::Damaged(_))));
        }
        redo.files.iter().for_each(|file| file.set_len(0).unwrap());
        assert_eq!(replayed(folder.path(), Some(FIRST)).unwrap(), "");
    }
}
