//! Reading tables as they once were, which sled cannot do.
//!
//! The first batch to change a chunk also copies it, so a reader costs disk in proportion to what changes meanwhile,
//! and no memory. Trimming clears the copies away once the reader has gone.

use sled::IVec;

use super::Change;
use super::key::{self, Table};
use super::recent::Recent;
use crate::Result;

/// The first byte of a copy. One without it says that there was no such chunk.
const PRESENT: u8 = 1;

pub struct Frozen {
    pub(super) number: u64,
    /// Each table's last number. What lies beyond came later, and needs no copy.
    pub(super) ends: Vec<(Table, u64)>,
}

impl Frozen {
    fn covers(&self, chunk: &[u8]) -> bool {
        self.ends.iter().any(|(table, end)| *table as u8 == chunk[0] && key::number(chunk) <= *end)
    }

    fn copy_key(&self, chunk: &[u8]) -> Vec<u8> {
        [&Table::Preserved.key([self.number]).0, chunk].concat()
    }

    /// What must be written before `chunk` changes.
    pub(super) fn preserve(&self, db: &Recent, chunk: &[u8]) -> Result<Option<Change>> {
        if !self.covers(chunk) || db.get(&self.copy_key(chunk))?.is_some() {
            return Ok(None);
        }
        let copy = db.get(chunk)?.map(|value| [&[PRESENT][..], &value].concat());
        Ok(Some((self.copy_key(chunk).into(), Some(copy.unwrap_or_default().into()))))
    }

    pub(super) fn get(&self, db: &Recent, chunk: &[u8]) -> Result<Option<IVec>> {
        if !self.covers(chunk) {
            return Ok(None);
        }
        Ok(match db.get(&self.copy_key(chunk))? {
            Some(copy) => copy.strip_prefix(&[PRESENT]).map(IVec::from),
            None => db.get(chunk)?,
        })
    }

    /// The first chunk's key in `from..to`, which must lie in one table.
    pub(super) fn first(&self, db: &Recent, mut from: Vec<u8>, to: &[u8]) -> Result<Option<IVec>> {
        let head = self.copy_key(&[]).len();
        loop {
            let copied = db.first(&self.copy_key(&from), &self.copy_key(to))?.map(|key| IVec::from(&key[head..]));
            // No further than that, or it would step over the same removals again for each of them.
            let first = db.first(&from, copied.as_deref().unwrap_or(to))?.or(copied);
            let Some(chunk) = first.filter(|chunk| self.covers(chunk)) else { return Ok(None) };
            if self.get(db, &chunk)?.is_some() {
                return Ok(Some(chunk));
            }
            from = [&chunk[..], &[0]].concat();
        }
    }
}
