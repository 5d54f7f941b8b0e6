use std::collections::{BTreeMap, BTreeSet};

use crate::Moment;

/// State that the engine must come back to. Timers are not stored apart from what they are about, so a restart
/// can neither lose one nor fire one twice.
pub(crate) trait Due {
    fn due(&self) -> Option<Moment> {
        None
    }
}

/// An ordered map that knows which of its keys have changed, and which come due next.
#[derive(Debug)]
pub(crate) struct Table<K, V> {
    values: BTreeMap<K, V>,
    by_due: BTreeSet<(Moment, K)>,
    changed: BTreeSet<K>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { values: BTreeMap::new(), by_due: BTreeSet::new(), changed: BTreeSet::new() }
    }
}

impl<K: Clone + Ord, V: Clone + Due> Table<K, V> {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.values.get(key)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.values.iter()
    }

    pub fn from(&self, first: &K) -> impl Iterator<Item = (&K, &V)> + use<'_, K, V> {
        self.values.range(first..)
    }

    /// The keys from `first` on, for as long as `belongs` holds.
    pub fn keys_from(&self, first: &K, belongs: impl Fn(&K) -> bool) -> Vec<K> {
        self.from(first).map(|(key, _)| key).take_while(|key| belongs(key)).cloned().collect()
    }

    pub fn put(&mut self, key: K, value: V) {
        self.note_change(&key);
        self.restore(key, Some(value));
    }

    /// Changes the value in place, if there is one.
    pub fn change<R>(&mut self, key: &K, change: impl FnOnce(&mut V) -> R) -> Option<R> {
        let value = self.values.get_mut(key)?;
        let (before, result) = (value.due(), change(value));
        let after = value.due();
        self.move_timer(key, before, after);
        self.note_change(key);
        Some(result)
    }

    pub fn change_or_add<R>(&mut self, key: &K, change: impl FnOnce(&mut V) -> R) -> R
    where
        V: Default,
    {
        if !self.values.contains_key(key) {
            self.restore(key.clone(), Some(V::default()));
        }
        self.change(key, change).expect("it was just added")
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let value = self.values.remove(key)?;
        self.move_timer(key, value.due(), None);
        self.note_change(key);
        Some(value)
    }

    pub fn rename(&mut self, from: &K, to: &K) {
        if let Some(value) = self.remove(from) {
            self.put(to.clone(), value);
        }
    }

    pub fn next_due(&self) -> Option<Moment> {
        self.by_due.first().map(|(due, _)| *due)
    }

    /// Removes the entry that is due first, if it is due by `time`.
    pub fn pop_due(&mut self, time: Moment) -> Option<(K, V)> {
        let key = self.by_due.first().filter(|(due, _)| *due <= time)?.1.clone();
        self.remove(&key).map(|value| (key, value))
    }

    pub fn drop_due(&mut self, time: Moment) {
        while self.pop_due(time).is_some() {}
    }

    /// Puts back what the store already has, so it is no change.
    pub(super) fn restore(&mut self, key: K, value: Option<V>) {
        self.move_timer(&key, self.values.get(&key).and_then(Due::due), value.as_ref().and_then(Due::due));
        match value {
            Some(value) => self.values.insert(key, value),
            None => self.values.remove(&key),
        };
    }

    pub(super) fn take_changes(&mut self) -> impl Iterator<Item = (K, Option<V>)> {
        std::mem::take(&mut self.changed).into_iter().map(|key| {
            let value = self.values.get(&key).cloned();
            (key, value)
        })
    }

    fn note_change(&mut self, key: &K) {
        if !self.changed.contains(key) {
            self.changed.insert(key.clone());
        }
    }

    fn move_timer(&mut self, key: &K, from: Option<Moment>, to: Option<Moment>) {
        if from != to {
            if let Some(due) = from {
                self.by_due.remove(&(due, key.clone()));
            }
            self.by_due.extend(to.map(|due| (due, key.clone())));
        }
    }
}
