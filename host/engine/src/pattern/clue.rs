//! What every name that a glob matches must have in it.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind, Look};

/// How many spellings a stretch of `{one,two}` and `[ab]` is expanded into.
const MOST_SPELLINGS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Place {
    Whole,
    Start,
    End,
    Anywhere,
}

/// Some text at a place in a name. Only its hash is kept, as the glob has the last word.
#[derive(Debug, Clone, Copy)]
pub(super) struct Mark {
    pub place: Place,
    pub bytes: usize,
    pub hash: u64,
}

/// Every match has one of these marks.
pub(super) type Clue = Vec<Mark>;

impl Mark {
    pub fn new(place: Place, text: &[u8]) -> Self {
        Self { place, bytes: text.len(), hash: FixedState::default().hash_one((place, text)) }
    }

    /// All of that place and length that the name has.
    pub fn all_in(name: &[u8], place: Place, bytes: usize) -> impl Iterator<Item = Self> {
        let starts = name.len().checked_sub(bytes).map_or(0..0, |last| match place {
            Place::Whole => 0..usize::from(last == 0),
            Place::Start => 0..1,
            Place::End => last..last + 1,
            Place::Anywhere => 0..last + 1,
        });
        starts.map(move |start| Self::new(place, &name[start..start + bytes]))
    }

    pub fn is_in(&self, name: &[u8]) -> bool {
        Self::all_in(name, self.place, self.bytes).any(|other| other.hash == self.hash)
    }
}

/// For a glob whose only wildcard is `*`.
pub(super) fn between_stars(glob: &str) -> Vec<Clue> {
    let last = glob.matches('*').count();
    let clue = |(number, piece): (usize, &str)| vec![Mark::new(place(number == 0, number == last), piece.as_bytes())];
    glob.split('*').enumerate().map(clue).collect()
}

/// One for each stretch of an anchored regular expression that has few spellings.
pub(super) fn in_regex(regex: &Hir) -> Vec<Clue> {
    let HirKind::Concat(parts) = regex.kind() else { return Vec::new() };
    let mut extractor = Extractor::new();
    extractor.limit_total(MOST_SPELLINGS);
    let clue = |stretch: &[Hir]| {
        let spellings = extractor.extract(&Hir::concat(stretch.to_vec()));
        let has = |look| stretch.contains(&Hir::look(look));
        // A spelling that is not exact is only how the stretch begins.
        let place = place(has(Look::Start), has(Look::End) && spellings.is_exact());
        Some(spellings.literals()?.iter().map(|spelling| Mark::new(place, spelling.as_bytes())).collect())
    };
    parts.split_inclusive(|part| !extractor.extract(part).is_exact()).filter_map(clue).collect()
}

fn place(is_first: bool, is_last: bool) -> Place {
    match (is_first, is_last) {
        (true, _) => Place::Start,
        (_, true) => Place::End,
        _ => Place::Anywhere,
    }
}
