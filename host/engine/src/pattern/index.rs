//! Finding which of many patterns match a name, without trying the others.

use std::iter::successors;

use foldhash::HashMap;

use super::Pattern;
use super::clue::{Clue, Mark, Place};

/// From this length on, a mark is taken to be rare in names.
const TELLING_BYTES: usize = 4;

/// Values filed under patterns. Each glob is filed by one of its clues, and tried only on names that have it.
#[derive(Debug)]
pub(crate) struct PatternIndex<T> {
    entries: Vec<(Pattern, T)>,
    /// The latest filing under each mark.
    by_mark: HashMap<u64, usize>,
    /// In one list, so that building the index anew for a changed rule allocates little.
    filings: Vec<Filing>,
    /// The distinct places and lengths of the marks that are only part of a name.
    searches: Vec<(Place, usize)>,
}

#[derive(Debug)]
struct Filing {
    entry: usize,
    /// The one before it under the same mark, and how many there are with this one.
    earlier: Option<usize>,
    crowd: usize,
}

impl<T> Default for PatternIndex<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), by_mark: HashMap::default(), filings: Vec::new(), searches: Vec::new() }
    }
}

impl<T> PatternIndex<T> {
    pub fn insert(&mut self, pattern: &Pattern, value: T) {
        self.entries.push((pattern.clone(), value));
        if pattern.needs_own_text() {
            self.file_last(&Mark::new(Place::Whole, pattern.text().as_bytes()));
        }
        if pattern.is_name() {
            return;
        }
        let in_any_name = [Mark::new(Place::Start, b"")];
        for mark in pattern.clues().min_by_key(|clue| self.cost(clue)).map_or(&in_any_name[..], |clue| clue) {
            if let Err(at) = self.searches.binary_search(&(mark.place, mark.bytes)) {
                self.searches.insert(at, (mark.place, mark.bytes));
            }
            self.file_last(mark);
        }
    }

    fn file_last(&mut self, mark: &Mark) {
        let earlier = self.by_mark.insert(mark.hash, self.filings.len());
        let crowd = 1 + earlier.map_or(0, |earlier| self.filings[earlier].crowd);
        self.filings.push(Filing { entry: self.entries.len() - 1, earlier, crowd });
    }

    /// Least for a clue that few names have and few globs are filed by; among equals, for one that is quick to find.
    fn cost(&self, clue: &Clue) -> Option<(usize, Place)> {
        let cost = |mark: &Mark| {
            let crowd = 1 + self.by_mark.get(&mark.hash).map_or(0, |&latest| self.filings[latest].crowd);
            (crowd << (3 * TELLING_BYTES.saturating_sub(mark.bytes)), mark.place)
        };
        clue.iter().map(cost).max()
    }

    /// In the order of insertion.
    pub fn find<'s>(&'s self, name: &str) -> impl Iterator<Item = &'s T> {
        let entries = self.candidates(name).into_iter().map(|entry| &self.entries[entry]);
        entries.filter(move |(pattern, _)| pattern.may_match(name) && pattern.matches(name)).map(|(_, value)| value)
    }

    pub(super) fn candidates(&self, name: &str) -> Vec<usize> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let searches = self.searches.iter().copied().chain([(Place::Whole, name.len())]);
        let marks = searches.flat_map(|(place, bytes)| Mark::all_in(name.as_bytes(), place, bytes));
        let mut latest: Vec<_> = marks.filter_map(|mark| self.by_mark.get(&mark.hash).copied()).collect();
        // A long name can have one mark thousands of times.
        latest.sort_unstable();
        latest.dedup();
        let filings = latest.into_iter().flat_map(|latest| successors(Some(latest), |&at| self.filings[at].earlier));
        let mut candidates: Vec<_> = filings.map(|at| self.filings[at].entry).collect();
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}
