use std::hash::Hash;

use foldhash::{HashMap, HashSet};

/// A map that knows which of its keys have changed.
#[derive(Debug)]
pub(super) struct Tracked<K, V> {
    values: HashMap<K, V>,
    changed: HashSet<K>,
}

impl<K, V> Default for Tracked<K, V> {
    fn default() -> Self {
        Self { values: HashMap::default(), changed: HashSet::default() }
    }
}

impl<K: Clone + Eq + Hash, V: Clone + Default> Tracked<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.values.get(key)
    }

    pub fn change(&mut self, key: K) -> &mut V {
        if !self.changed.contains(&key) {
            self.changed.insert(key.clone());
        }
        self.values.entry(key).or_default()
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (key, value) = self.values.remove_entry(key)?;
        self.changed.insert(key);
        Some(value)
    }

    /// Puts back what the store already has, so it is no change.
    pub fn restore(&mut self, key: K, value: Option<V>) {
        match value {
            Some(value) => self.values.insert(key, value),
            None => self.values.remove(&key),
        };
    }

    pub fn take_changes<R>(&mut self, record: impl Fn(K, Option<V>) -> R) -> Vec<R> {
        let with_value = |key| {
            let value = self.values.get(&key).cloned();
            record(key, value)
        };
        std::mem::take(&mut self.changed).into_iter().map(with_value).collect()
    }
}
