//! Names and globs.

mod clue;
mod index;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobBuilder, GlobMatcher};
use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use self::clue::{Clue, Place};
pub(crate) use self::index::PatternIndex;

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// A name or a glob. A name that looks like a glob, such as `load[0]`, also matches itself.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Arc<Compiled>);

struct Compiled {
    text: String,
    shape: Shape,
    clues: Vec<Clue>,
}

/// The usual shapes need no regular expression, which costs time and memory per rule.
#[derive(Debug)]
enum Shape {
    Name,
    Prefix,
    Stars,
    /// Its matcher is large, so it is made only once a name comes close.
    Glob(Box<(Glob, OnceLock<GlobMatcher>)>),
    /// With `?` or a class, each of which stands for one character. To globset they are one byte.
    Counted(Box<Regex>),
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("{}", .0.kind())]
    Malformed(#[from] globset::Error),
    #[error("it is too long or too deeply nested")]
    TooLarge(#[from] regex_lite::Error),
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        // To globset, `**/` can be nothing at all, and a stray `}` is an error.
        let has_only_stars = !text.contains(&WILDCARDS[1..]) && !text.contains("**") && !text.contains('}');
        let (shape, clues) = match text.find(WILDCARDS) {
            None => (Shape::Name, Vec::new()),
            Some(first) if &text[first..] == "*" => (Shape::Prefix, clue::between_stars(text)),
            Some(_) if has_only_stars => (Shape::Stars, clue::between_stars(text)),
            Some(_) => {
                let glob = GlobBuilder::new(text).backslash_escape(true).build()?;
                let regex = by_character(&glob);
                // This also refuses what is nested so deeply that globset would panic.
                let counted = RegexBuilder::new(&regex).dot_matches_new_line(true).build()?;
                let clues = regex_syntax::parse(&regex).map(|regex| clue::in_regex(&regex)).unwrap_or_default();
                if text.contains(['?', '[']) {
                    (Shape::Counted(counted.into()), clues)
                } else {
                    (Shape::Glob((glob, OnceLock::new()).into()), clues)
                }
            }
        };
        Ok(Self(Compiled { text: text.to_owned(), shape, clues }.into()))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn matches(&self, name: &str) -> bool {
        let text = self.text();
        match &self.0.shape {
            Shape::Name => name == text,
            Shape::Prefix => name.starts_with(&text[..text.len() - 1]),
            Shape::Stars => fit_stars(text, name).is_some(),
            Shape::Glob(glob) => glob.1.get_or_init(|| glob.0.compile_matcher()).is_match(name) || name == text,
            Shape::Counted(glob) => glob.is_match(name) || name == text,
        }
    }

    /// An empty list allows everything. Any other needs a name that one of its patterns matches.
    pub(crate) fn allow(patterns: &[Self], name: Option<&str>) -> bool {
        patterns.is_empty() || name.is_some_and(|name| patterns.iter().any(|pattern| pattern.matches(name)))
    }

    /// True when it has no wildcard.
    pub fn is_name(&self) -> bool {
        matches!(self.0.shape, Shape::Name)
    }

    /// A name outranks any glob, and a glob one that spells out less.
    pub(crate) fn specificity(&self) -> (bool, usize) {
        (self.is_name(), self.text().chars().filter(|c| !WILDCARDS.contains(c)).count())
    }

    /// It matches its own text, to which its clues may not lead.
    fn needs_own_text(&self) -> bool {
        !matches!(self.0.shape, Shape::Prefix | Shape::Stars)
    }

    /// False saves running a regular expression, which is far slower than looking at both ends of the name.
    fn may_match(&self, name: &str) -> bool {
        let fits = |clue: &Clue| clue.iter().any(|mark| mark.place == Place::Anywhere || mark.is_in(name.as_bytes()));
        !matches!(self.0.shape, Shape::Counted(_)) || self.clues().all(fits) || name == self.text()
    }

    /// Those that say something.
    fn clues(&self) -> impl Iterator<Item = &Clue> {
        self.0.clues.iter().filter(|clue| clue.iter().all(|mark| mark.bytes > 0))
    }
}

/// Between the two ends, the earliest place for each piece leaves the most room for the rest.
fn fit_stars<'a>(glob: &str, name: &'a str) -> Option<&'a str> {
    let mut pieces = glob.split('*');
    let middle = name.strip_prefix(pieces.next()?)?.strip_suffix(pieces.next_back()?)?;
    pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1))
}

/// globset's regular expression, with the characters back that it spells as bytes.
fn by_character(glob: &Glob) -> String {
    let mut regex = glob.regex().trim_start_matches("(?-u)").to_owned();
    for c in glob.glob().chars().filter(|c| !c.is_ascii()).collect::<BTreeSet<_>>().into_iter().map(String::from) {
        regex = regex.replace(&c.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>(), &c);
    }
    regex
}

/// Without its clues, which are only hashes.
impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pattern").field("text", &self.0.text).field("shape", &self.0.shape).finish()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl TryFrom<String> for Pattern {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        Self::new(&text)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text().to_owned()
    }
}
