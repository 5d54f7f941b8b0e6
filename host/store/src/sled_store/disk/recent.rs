//! The latest changes, laid over what sled has.
//!
//! Most of what a commit writes is replaced or removed within moments, and so never costs sled a key.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use sled::IVec;

use super::Change;
use super::tree::{Tree, merge};
use crate::Result;

pub(super) struct Recent {
    /// While it takes in changes, they stay here too, so nobody sees how far it has come.
    tree: Arc<Tree>,
    /// Each with the turn in which it was made.
    changes: BTreeMap<IVec, (u64, Option<IVec>)>,
    turn: u64,
}

impl Recent {
    pub fn new(tree: Arc<Tree>) -> Self {
        Self { tree, changes: BTreeMap::new(), turn: 0 }
    }

    pub fn change(&mut self, (key, value): Change) {
        self.changes.insert(key, (self.turn, value));
    }

    /// Gives the turn's changes in the order of their keys. Those of earlier turns must be in the tree, and are forgotten.
    pub fn end_turn(&mut self) -> Vec<Change> {
        self.forget_earlier_turns();
        self.turn += 1;
        self.changes.iter().map(|(key, (_, value))| (key.clone(), value.clone())).collect()
    }

    pub fn forget_earlier_turns(&mut self) {
        self.changes.retain(|_, (turn, _)| *turn == self.turn);
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<IVec>> {
        self.changes.get(key).map_or_else(|| self.tree.get(key), |(_, value)| Ok(value.clone()))
    }

    /// What is there in `from..to`.
    fn present(&self, from: &[u8], to: &[u8]) -> impl DoubleEndedIterator<Item = (&IVec, &IVec)> + use<'_> {
        let changes = self.changes.range::<[u8], _>((Included(from), Excluded(to.max(from))));
        changes.filter_map(|(key, (_, value))| Some((key, value.as_ref()?)))
    }

    fn is_removed(&self, key: &[u8]) -> bool {
        matches!(self.changes.get(key), Some((_, None)))
    }

    /// The first key in `from..to`, which must lie in one table.
    pub fn first(&self, from: &[u8], to: &[u8]) -> Result<Option<IVec>> {
        let recent = self.present(from, to).next().map(|(key, _)| key);
        let to = recent.map_or(to, |key| key);
        let mut older = self.tree.first(from, to)?;
        while let Some(removed) = older.take_if(|key| self.is_removed(key)) {
            older = self.tree.first(&[&removed[..], &[0]].concat(), to)?;
        }
        Ok(older.or(recent.cloned()))
    }

    /// The table's last key below `to`.
    pub fn last(&self, to: &[u8]) -> Result<Option<IVec>> {
        let recent = self.present(&to[..1], to).next_back().map(|(key, _)| key.clone());
        let mut older = self.tree.last(to)?;
        while let Some(removed) = older.take_if(|key| Some(&*key) > recent.as_ref() && self.is_removed(key)) {
            older = self.tree.last(&removed)?;
        }
        Ok(older.max(recent))
    }

    /// The table's chunks from `from` on.
    pub fn scan(&self, from: Vec<u8>) -> impl Iterator<Item = Result<(IVec, IVec)>> + use<'_> {
        let recent = self.present(&from, &[from[0] + 1]).map(|(key, value)| Ok((key.clone(), value.clone())));
        let is_changed =
            |chunk: &Result<(IVec, _)>| chunk.as_ref().is_ok_and(|(key, _)| self.changes.contains_key(key));
        merge(recent, self.tree.scan(from).filter(move |chunk| !is_changed(chunk)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Table;
    use super::*;

    #[test]
    fn nobody_can_tell_whether_a_chunk_is_recent_loose_or_bundled() {
        let tree = Arc::new(Tree::new(sled::Config::new().temporary(true).open().unwrap()));
        let (mut recent, mut unwritten) = (Recent::new(tree.clone()), Vec::new());
        let (mut random, mut model) = (fastrand::Rng::with_seed(9), BTreeMap::new());
        let any_key = |random: &mut fastrand::Rng, newest: u64| {
            let block = if random.u8(..3) == 0 { random.u64(..=newest) } else { newest };
            let keys = [Table::Events.key([block]), Table::Channels.key([0, random.u64(..2), block])];
            IVec::from(random.choice(keys).unwrap().chunk(0))
        };
        for newest in 0..1500 {
            for _ in 0..4 {
                let size = random.choice([0, 9, 9, 9, 900, 3000]).filter(|_| random.u8(..4) > 0);
                let (key, value): Change = (
                    any_key(&mut random, newest),
                    size.map(|size| (0..size).map(|_| random.u8(..)).collect::<Vec<_>>().into()),
                );
                model.remove(&key);
                model.extend(value.clone().map(|value| (key.clone(), value)));
                recent.change((key, value));
            }
            match newest % 50 {
                0 => unwritten = recent.end_turn(),
                // As a crash leaves it.
                10 if random.u8(..4) == 0 => _ = tree.write(&unwritten[..random.usize(..unwritten.len())]).unwrap(),
                20 => _ = tree.write(&unwritten).unwrap(),
                30 => recent.forget_earlier_turns(),
                _ => {}
            }

            let key = any_key(&mut random, newest);
            let (start, end) = (IVec::from(&key[..1]), IVec::from(&[key[0] + 1]));
            let later = model.range(key.clone()..end.clone()).map(|(key, value)| (key.clone(), value.clone()));
            assert_eq!(recent.get(&key).unwrap().as_ref(), model.get(&key));
            assert_eq!(recent.first(&key, &end).unwrap(), later.clone().next().map(|(key, _)| key));
            assert!(recent.scan(key.to_vec()).map(Result::unwrap).take(80).eq(later.take(80)));
            assert_eq!(recent.last(&key).unwrap().as_ref(), model.range(start..key).next_back().map(|(key, _)| key));
        }
        assert!(tree.db.len() < model.len() * 9 / 10, "{} keys for {}", tree.db.len(), model.len());
    }
}
