//! Typed, compressed values on one sled tree, and a sync that is real.
//!
//! A batch goes to memory, where readers find it, and to the redo log. Each time that has a few megabytes, another
//! thread writes what is left of them to sled. So sled gets only what is durable, and is synced as soon as it has it.

mod frozen;
mod key;
mod recent;
mod redo;
mod settler;
mod tree;
mod view;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};

use std::path::Path;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};
use sled::IVec;

pub(super) use self::frozen::Frozen;
pub(super) use self::key::{Key, Table};
use self::recent::Recent;
use self::redo::Redo;
use self::settler::Settler;
use self::tree::Tree;
pub(super) use self::view::{Batch, View};
use crate::{Error, FORMAT, Result};

/// sled puts a page above a quarter of a segment in a blob file, which it never syncs. A page holds about 16
/// values, so with these two sizes no page gets there.
const SEGMENT_BYTES: usize = 8 << 20;
const CHUNK_BYTES: usize = 32_000;

const CACHE_BYTES: u64 = 16 << 20;

/// A chunk's key and its new value. None removes it.
type Change = (IVec, Option<IVec>);

pub(super) struct Disk {
    /// Its lock keeps a reader from seeing half of a batch.
    db: RwLock<Recent>,
    /// Only the writer takes it.
    log: Mutex<(Redo, Settler)>,
    /// Oldest first.
    frozen: Mutex<Vec<Weak<Frozen>>>,
    _lock: File,
}

impl Disk {
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let has_format = check_format(folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(folder.to_owned()),
            TryLockError::Error(error) => error.into(),
        })?;
        if !has_format {
            let mut file = File::create(folder.join("format"))?;
            file.write_all(format!("{FORMAT}\n").as_bytes())?;
            file.sync_all()?;
        }
        remove_unfinished_snapshots(folder)?;

        // What a killed process gave sled may be in the page cache only, and sled is about to build on it.
        let file = File::options().write(true).create(true).truncate(false).open(folder.join("db"))?;
        sync_file(&file)?;
        let config = sled::Config::new().path(folder).segment_size(SEGMENT_BYTES).cache_capacity(CACHE_BYTES);
        let tree = Arc::new(Tree::new(config.flush_every_ms(None).open()?));
        let (mut settler, mut recent) = (Settler::new(tree.clone(), file), Recent::new(tree));
        let unsettled = settler.unsettled()?;
        let mut redo = Redo::open(folder, unsettled, |change| recent.change(change))?;
        let replayed = recent.end_turn();
        if unsettled.is_none() || !replayed.is_empty() {
            settler.begin(replayed, redo.end_turn()?)?;
            settler.finish()?;
            recent.forget_earlier_turns();
        }
        File::open(folder.join("conf"))?.sync_all()?;
        for folder in fs::canonicalize(folder)?.ancestors().take(3).filter_map(|folder| File::open(folder).ok()) {
            folder.sync_all()?;
        }

        Ok(Self { db: recent.into(), log: (redo, settler).into(), frozen: Mutex::default(), _lock: lock })
    }

    pub fn view(&self) -> View<'_> {
        View { db: self.db.read(), frozen: None, effort: 0.into() }
    }

    pub fn frozen_view<'a>(&'a self, frozen: &'a Frozen) -> View<'a> {
        View { frozen: Some(frozen), ..self.view() }
    }

    /// Keeps the tables as they are now, for as long as the answer lives. Only the writer may call it.
    pub fn freeze(&self, tables: impl Iterator<Item = Table>) -> Result<Arc<Frozen>> {
        let (view, mut all) = (self.view(), self.frozen.lock());
        let ends = tables.filter_map(|table| view.last(table).map(|end| Some((table, end?))).transpose());
        let in_use = all.iter().filter_map(Weak::upgrade).map(|frozen| frozen.number);
        let number = in_use.chain(view.last(Table::Preserved)?).max().map_or(0, |last| last + 1);
        let frozen = Arc::new(Frozen { number, ends: ends.collect::<Result<_>>()? });
        all.retain(|frozen| frozen.strong_count() > 0);
        all.push(Arc::downgrade(&frozen));
        Ok(frozen)
    }

    /// Nobody needs the copies with a lower number.
    pub fn oldest_frozen(&self) -> u64 {
        self.frozen.lock().iter().find_map(Weak::upgrade).map_or(u64::MAX, |frozen| frozen.number)
    }

    pub fn apply(&self, batch: Batch) -> Result<()> {
        self.apply_with(batch, || ())
    }

    /// No view sees the batch without what `along` does.
    pub fn apply_with(&self, Batch(mut changes): Batch, along: impl FnOnce()) -> Result<()> {
        let (frozen, count): (Vec<_>, _) =
            (self.frozen.lock().iter().filter_map(Weak::upgrade).collect(), changes.len());
        for frozen in frozen {
            let db = self.db.read();
            for place in 0..count {
                changes.extend(frozen.preserve(&db, &changes[place].0)?);
            }
        }
        self.end_turn_if(Redo::is_full)?;
        let (redo, _) = &mut *self.log.lock();
        changes.iter().for_each(|change| redo.add(change));
        let mut db = self.db.write();
        along();
        changes.into_iter().for_each(|change| db.change(change));
        Ok(())
    }

    /// Has sled take in the changes so far, however few: it reuses no space until it hears of a removal.
    pub fn settle(&self) -> Result<()> {
        self.end_turn_if(|redo| !redo.is_empty())
    }

    fn end_turn_if(&self, is_due: fn(&Redo) -> bool) -> Result<()> {
        let (redo, settler) = &mut *self.log.lock();
        if is_due(redo) {
            // So a slow sled slows the writer down, and memory stays bounded.
            settler.finish()?;
            let next = redo.end_turn()?;
            settler.begin(self.db.write().end_turn(), next)?;
        }
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        let (redo, settler) = &mut *self.log.lock();
        if settler.has_ended() {
            settler.finish()?;
            self.db.write().forget_earlier_turns();
        }
        Ok(redo.sync()?)
    }
}

/// After a failure Linux keeps the unwritten pages as if they were written, and a reopened store would believe them.
fn sync_file(file: &File) -> io::Result<()> {
    let synced = file.sync_data();
    #[cfg(target_os = "linux")]
    if synced.is_err() {
        rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?;
    }
    synced
}

/// Runs before anything is written, so that a newer release's store stays untouched. False for a new store.
fn check_format(folder: &Path) -> Result<bool> {
    let found = match fs::read_to_string(folder.join("format")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read?.trim().to_owned(),
    };
    if found.is_empty() || found == FORMAT.to_string() {
        return Ok(!found.is_empty());
    }
    Err(Error::Format { found, known: FORMAT })
}

/// sled writes a snapshot as it opens. After a kill at that moment it takes the half-written file for its newest
/// snapshot, and never opens again.
fn remove_unfinished_snapshots(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) => Self::Io(error),
            other => Self::Damaged(other.to_string()),
        }
    }
}
