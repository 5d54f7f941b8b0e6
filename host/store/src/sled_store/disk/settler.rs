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
        let turn = self.tree.0.get([Table::Settled as u8])?.map(|turn| postcard::from_bytes(&turn));
        turn.transpose().map_err(|error| Error::Damaged(format!("its place in the redo log: {error}")))
    }

    /// `changes` are the rest of what the redo log has before `next`. The last call's work must be finished.
    pub fn begin(&mut self, changes: Vec<Change>, next: Turn) -> Result<()> {
        let (tree, file) = (self.tree.clone(), self.file.clone());
        let settle = move || {
            let synced = |written: Result<()>| {
                // On Linux sled's flush is `sync_file_range`, which reaches neither the file's size nor the drive's cache.
                let flushed = written.and_then(|()| Ok(tree.0.flush().map(drop)?));
                sync_file(&file).map_err(Error::from).and(flushed)
            };
            let mut bytes = 0;
            let fills_slice = |(_, value): &Change| {
                bytes = bytes % SLICE_BYTES + CHANGE_BYTES + value.as_ref().map_or(0, |value| value.len());
                bytes >= SLICE_BYTES
            };
            changes.split_inclusive(fills_slice).try_for_each(|slice| synced(tree.write(slice)))?;
            let next = postcard::to_stdvec(&next).expect("a turn is plain data");
            synced(tree.0.insert([Table::Settled as u8], next).map(drop).map_err(Error::from))
        };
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
