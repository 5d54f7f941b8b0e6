//! Gives sled a turn's changes, on a thread of its own, and syncs it for real.

use std::fs::File;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::redo::Mark;
use super::tree::Tree;
use super::{Change, Table};
use crate::{Error, Result};

pub(super) struct Settler {
    tree: Arc<Tree>,
    /// sled's own data file.
    file: Arc<File>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Settler {
    pub fn open(tree: Arc<Tree>, file: &Path) -> Result<Self> {
        let file = File::options().write(true).open(file)?;
        // What a killed process gave sled may be in the page cache only, and a file of the log is about to be reused.
        sync(&tree, &file)?;
        Ok(Self { tree, file: file.into(), thread: None })
    }

    /// sled has all that the redo log has before this.
    pub fn settled(&self) -> Result<Option<Mark>> {
        let mark = self.tree.0.get([Table::Settled as u8])?.map(|mark| postcard::from_bytes(&mark));
        mark.transpose().map_err(|error| Error::Damaged(format!("its place in the redo log: {error}")))
    }

    /// `changes` are the rest of what the redo log has before `mark`. The turn before must be finished.
    pub fn begin(&mut self, changes: Vec<Change>, mark: Mark) -> Result<()> {
        let (tree, file) = (self.tree.clone(), self.file.clone());
        let settle = move || {
            tree.write(&changes)?;
            sync(&tree, &file)?;
            tree.0.insert([Table::Settled as u8], postcard::to_stdvec(&mark).expect("a mark is plain data"))?;
            sync(&tree, &file)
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

/// On Linux sled's flush is `sync_file_range`, which reaches neither the file's size nor the drive's cache.
fn sync(tree: &Tree, file: &File) -> Result<()> {
    tree.0.flush()?;
    Ok(file.sync_data()?)
}
