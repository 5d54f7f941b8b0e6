use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use crate::Moment;

/// State that the engine must come back to. Timers are not stored apart from what they are about, so a restart
/// can neither lose one nor fire one twice.
pub(crate) trait Due {
    fn due(&self) -> Option<Moment> {
        None
    }
}

/// An ordered map that knows which of its keys have changed, and which come due next. Keys and values are shared, so
/// handing changes to the store copies nothing.
#[derive(Debug)]
pub(crate) struct Table<K, V> {
    slots: HashMap<Arc<K>, Slot<K, V>>,
    /// Kept from when it is first needed. It is the dearest part of a new key, and runs seldom need it.
    order: OnceCell<BTreeSet<Arc<K>>>,
    by_due: BTreeSet<(Moment, Arc<K>)>,
    changed: Vec<Arc<K>>,
    /// A key that has gone and come again may be in `changed` twice.
    has_removals: bool,
}

#[derive(Debug)]
struct Slot<K, V> {
    key: Arc<K>,
    value: Arc<V>,
    has_changed: bool,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        let (slots, order, by_due, changed) = Default::default();
        Self { slots, order, by_due, changed, has_removals: false }
    }
}

impl<K: Ord, V: Due> Slot<K, V> {
    fn replace(&mut self, value: Arc<V>, timers: &mut BTreeSet<(Moment, Arc<K>)>) {
        move_timer(timers, &self.key, self.value.due(), value.due());
        self.value = value;
    }

    fn note_change(&mut self, changed: &mut Vec<Arc<K>>) {
        if !std::mem::replace(&mut self.has_changed, true) {
            changed.push(self.key.clone());
        }
    }
}

impl<K: Clone + Ord + Hash, V: Clone + Due> Table<K, V> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.slots.get(key).map(|slot| &*slot.value)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.order().iter().map(|key| (&**key, &*self.slots[key].value))
    }

    pub fn in_any_order(&self) -> impl Iterator<Item = (&K, &V)> {
        self.slots.values().map(|slot| (&*slot.key, &*slot.value))
    }

    pub fn from(&self, first: &K) -> impl Iterator<Item = (&K, &V)> + use<'_, K, V> {
        self.order().range::<K, _>(first..).map(|key| (&**key, &*self.slots[key].value))
    }

    /// The keys from `first` on, for as long as `belongs` holds.
    pub fn keys_from(&self, first: &K, belongs: impl Fn(&K) -> bool) -> Vec<K> {
        self.order().range::<K, _>(first..).map(|key| &**key).take_while(|key| belongs(key)).cloned().collect()
    }

    pub fn put(&mut self, key: K, value: V) {
        if let Some(slot) = self.slots.get_mut(&key) {
            slot.replace(value.into(), &mut self.by_due);
            return slot.note_change(&mut self.changed);
        }
        let key = Arc::new(key);
        self.changed.push(key.clone());
        self.add(Slot { key, value: value.into(), has_changed: true });
    }

    /// Changes the value in place, if there is one.
    pub fn change<R>(&mut self, key: &K, change: impl FnOnce(&mut V) -> R) -> Option<R> {
        let slot = self.slots.get_mut(key)?;
        let (before, result) = (slot.value.due(), change(Arc::make_mut(&mut slot.value)));
        move_timer(&mut self.by_due, &slot.key, before, slot.value.due());
        slot.note_change(&mut self.changed);
        Some(result)
    }

    pub fn change_or_add<R>(&mut self, key: &K, change: impl FnOnce(&mut V) -> R) -> R
    where
        V: Default,
    {
        if !self.slots.contains_key(key) {
            self.restore(key.clone().into(), Some(Arc::default()));
        }
        self.change(key, change).expect("it was just added")
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let mut slot = self.take_out(key)?;
        slot.note_change(&mut self.changed);
        self.has_removals = true;
        Some(Arc::unwrap_or_clone(slot.value))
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
        let key = K::clone(&self.by_due.first().filter(|(due, _)| *due <= time)?.1);
        self.remove(&key).map(|value| (key, value))
    }

    pub fn drop_due(&mut self, time: Moment) {
        while self.pop_due(time).is_some() {}
    }

    /// Puts back what the store already has, so it is no change.
    pub(super) fn restore(&mut self, key: Arc<K>, value: Option<Arc<V>>) {
        match (self.slots.get_mut(&key), value) {
            (Some(slot), Some(value)) => slot.replace(value, &mut self.by_due),
            (None, Some(value)) => self.add(Slot { key, value, has_changed: false }),
            (_, None) => drop(self.take_out(&key)),
        }
    }

    pub(super) fn take_changes(&mut self) -> impl Iterator<Item = (Arc<K>, Option<Arc<V>>)> {
        let mut changed = std::mem::take(&mut self.changed);
        if std::mem::take(&mut self.has_removals) {
            changed.sort_unstable();
            changed.dedup();
        }
        changed.into_iter().map(|key| {
            let value = self.slots.get_mut(&key).map(|slot| {
                slot.has_changed = false;
                slot.value.clone()
            });
            (key, value)
        })
    }

    /// The keys that have changed so far are never noted again.
    pub(super) fn forget_changes(&mut self) {
        self.changed.clear();
    }

    fn order(&self) -> &BTreeSet<Arc<K>> {
        self.order.get_or_init(|| self.slots.keys().cloned().collect())
    }

    fn add(&mut self, slot: Slot<K, V>) {
        move_timer(&mut self.by_due, &slot.key, None, slot.value.due());
        if let Some(order) = self.order.get_mut() {
            order.insert(slot.key.clone());
        }
        self.slots.insert(slot.key.clone(), slot);
    }

    fn take_out(&mut self, key: &K) -> Option<Slot<K, V>> {
        let slot = self.slots.remove(key)?;
        if let Some(order) = self.order.get_mut() {
            order.remove(key);
        }
        move_timer(&mut self.by_due, &slot.key, slot.value.due(), None);
        Some(slot)
    }
}

fn move_timer<K: Ord>(timers: &mut BTreeSet<(Moment, Arc<K>)>, key: &Arc<K>, from: Option<Moment>, to: Option<Moment>) {
    if from != to {
        if let Some(due) = from {
            timers.remove(&(due, key.clone()));
        }
        timers.extend(to.map(|due| (due, key.clone())));
    }
}
