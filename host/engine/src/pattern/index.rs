//! Finding which of many patterns match a name, without trying the others.

use foldhash::HashMap;

use super::Pattern;
use super::clue::{Clue, Mark, Place};

/// From this length on, a mark is taken to be rare in names.
const TELLING_BYTES: usize = 4;

/// Values filed under patterns. Each glob is filed by one of its clues, and tried only on names that have it.
#[derive(Debug)]
pub(crate) struct PatternIndex<T> {
    entries: Vec<(Pattern, T)>,
    by_text: HashMap<String, Vec<usize>>,
    by_mark: HashMap<u64, Vec<usize>>,
    /// The distinct places and lengths of those marks.
    searches: Vec<(Place, usize)>,
}

impl<T> Default for PatternIndex<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), by_text: HashMap::default(), by_mark: HashMap::default(), searches: Vec::new() }
    }
}

impl<T> PatternIndex<T> {
    pub fn insert(&mut self, pattern: &Pattern, value: T) {
        let entry = self.entries.len();
        self.entries.push((pattern.clone(), value));
        if pattern.needs_own_text() {
            self.by_text.entry(pattern.text().to_owned()).or_default().push(entry);
        }
        if pattern.is_name() {
            return;
        }
        let in_any_name = [Mark::new(Place::Start, b"")];
        for mark in pattern.clues().min_by_key(|clue| self.cost(clue)).map_or(&in_any_name[..], |clue| clue) {
            if let Err(at) = self.searches.binary_search(&(mark.place, mark.bytes)) {
                self.searches.insert(at, (mark.place, mark.bytes));
            }
            self.by_mark.entry(mark.hash).or_default().push(entry);
        }
    }

    /// Least for a clue that few names have and few globs are filed by; among equals, for one that is quick to find.
    fn cost(&self, clue: &Clue) -> Option<(usize, Place)> {
        let cost = |mark: &Mark| {
            let crowd = 1 + self.by_mark.get(&mark.hash).map_or(0, Vec::len);
            (crowd << (3 * TELLING_BYTES.saturating_sub(mark.bytes)), mark.place)
        };
        clue.iter().map(cost).max()
    }

    /// In the order of insertion.
    pub fn find<'s>(&'s self, name: &str) -> impl Iterator<Item = &'s T> {
        let entries = self.candidates(name).into_iter().map(|entry| &self.entries[entry]);
        entries.filter(move |(pattern, _)| pattern.matches(name)).map(|(_, value)| value)
    }

    pub(super) fn candidates(&self, name: &str) -> Vec<usize> {
        let marks = self.searches.iter().flat_map(|&(place, bytes)| Mark::all_in(name.as_bytes(), place, bytes));
        let mut lists: Vec<_> = marks.filter_map(|mark| self.by_mark.get(&mark.hash)).collect();
        // A long name can have one mark thousands of times.
        lists.sort_unstable_by_key(|list| list.as_ptr());
        lists.dedup_by_key(|list| list.as_ptr());
        let mut candidates: Vec<_> = lists.into_iter().chain(self.by_text.get(name)).flatten().copied().collect();
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}
