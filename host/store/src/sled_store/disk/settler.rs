//! Gives sled a turn's changes, on a thread of its own, and syncs it for real.

use std::fs::File;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::redo::Turn;
use super::tree::Tree;
use super::{Change, Table, sync_file};
use crate::{Error, Result};

/// sled writes over a segment once its pages have new copies, synced or not. So less than a segment may be written between
/// two syncs, and sled writes several times what it is given.
const SLICE_BYTES: usize = 1 << 20;
/// What sled writes for a change, besides its value.
const CHANGE_BYTES: usize = 256;

/// sled moves one page out of a mostly dead segment each time it compacts another page, which is at every tenth write to
/// that. Its own writes are too few for this, and its file would grow for ever. So for every `KEYS_PER_NUDGE` keys,
/// `NUDGE_WRITES` go to a page that holds nothing else.
const KEYS_PER_NUDGE: usize = 40;
const NUDGE_WRITES: u8 = 160;

pub(super) struct Settler {
    tree: Arc<Tree>,
    /// sled's own data file.
    file: Arc<File>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Settler {
    pub fn new(tree: Arc<Tree>, file: File) -> Self {
        Self { tree, file: file.into(), thread: None }
    }

    /// The first turn that sled does not have whole.
    pub fn unsettled(&self) -> Result<Option<Turn>> {
        let turn = self.tree.db.get([Table::Settled as u8])?.map(|turn| postcard::from_bytes(&turn));
        turn.transpose().map_err(|error| Error::Damaged(format!("its place in the redo log: {error}")))
    }

    /// `changes` are the rest of what the redo log has before `next`. The last call's work must be finished.
    pub fn begin(&mut self, changes: Vec<Change>, next: Turn) -> Result<()> {
        let (tree, file) = (self.tree.clone(), self.file.clone());
        let settle = move || settle(&tree, &file, &changes, next);
        self.thread = Some(thread::Builder::new().name("settling".into()).spawn(settle)?);
        Ok(())
    }

    /// Whether [`finish`](Self::finish) has something to tell, and would not wait.
    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_some_and(JoinHandle::is_finished)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.thread.take().map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl Drop for Settler {
    fn drop(&mut self) {
        // The redo log still has what could not be settled.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn settle(tree: &Tree, file: &File, changes: &[Change], next: Turn) -> Result<()> {
    // On Linux sled's flush is `sync_file_range`, which reaches neither the file's size nor the drive's cache.
    let sync = || -> Result<()> {
        tree.db.flush()?;
        Ok(sync_file(file)?)
    };
    let write = || {
        let (nudged, mut bytes) = (tree.db.open_tree("nudged")?, 0);
        let fills_slice = |(_, value): &Change| {
            bytes = bytes % SLICE_BYTES + CHANGE_BYTES + value.as_ref().map_or(0, |value| value.len());
            bytes >= SLICE_BYTES
        };
        for slice in changes.split_inclusive(fills_slice) {
            for _ in 0..=tree.write(slice)? / KEYS_PER_NUDGE {
                (0..NUDGE_WRITES).try_for_each(|count| nudged.insert([], &[count]).map(drop))?;
                sync()?;
            }
        }
        tree.db.insert([Table::Settled as u8], postcard::to_stdvec(&next).expect("a turn is plain data"))?;
        sync()
    };
    // For the sake of what that does about a failure.
    write().inspect_err(|_| _ = sync_file(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_stops_growing_when_as_much_is_removed_as_is_added() {
        const VALUES: u64 = 24;
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(5));
        let config = sled::Config::new().path(folder.path()).segment_size(1 << 20).flush_every_ms(None);
        let (tree, file) = (Tree::new(config.open().unwrap()), File::open(folder.path().join("db")).unwrap());
        let mut noise = vec![0; 8000];
        random.fill(&mut noise);
        let key = |number| Table::Notes.key([number % 4, number]).chunk(0).into();
        for turn in 10..800 {
            // As when a message waits for ever.
            let old = ((turn - 10) * VALUES..(turn - 9) * VALUES).filter(|number| number % 97 != 0);
            let new = (turn * VALUES..(turn + 1) * VALUES).map(|number| (key(number), Some(noise[..].into())));
            let mut changes: Vec<Change> = old.map(|number| (key(number), None)).chain(new).collect();
            changes.sort();
            settle(&tree, &file, &changes, Turn::first()).unwrap();
        }
        let megabytes = file.metadata().unwrap().len() >> 20;
        assert!(megabytes < 18, "{megabytes} MB for under 4 MB of values");
    }
}
