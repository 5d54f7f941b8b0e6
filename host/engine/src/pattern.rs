//! Names and globs, and finding quickly which of many match.

use foldhash::HashMap;
use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// A name or a glob. A name that looks like a glob, such as `load[0]`, also matches itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: String,
    shape: Shape,
}

/// The two usual shapes need no regular expression, which costs time and memory per rule.
#[derive(Debug, Clone)]
enum Shape {
    Name,
    Prefix,
    Glob(Box<GlobMatcher>),
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.kind())]
pub struct PatternError(#[from] globset::Error);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let shape = match text.find(WILDCARDS) {
            None => Shape::Name,
            Some(first) if &text[first..] == "*" => Shape::Prefix,
            Some(_) => Shape::Glob(GlobBuilder::new(text).backslash_escape(true).build()?.compile_matcher().into()),
        };
        Ok(Self { text: text.to_owned(), shape })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.shape {
            Shape::Name => name == self.text,
            Shape::Prefix => name.starts_with(self.prefix()),
            Shape::Glob(glob) => glob.is_match(name) || name == self.text,
        }
    }

    /// An empty list allows everything. Any other needs a name that one of its patterns matches.
    pub(crate) fn allow(patterns: &[Self], name: Option<&str>) -> bool {
        patterns.is_empty() || name.is_some_and(|name| patterns.iter().any(|pattern| pattern.matches(name)))
    }

    /// True when it has no wildcard.
    pub fn is_name(&self) -> bool {
        matches!(self.shape, Shape::Name)
    }

    /// A name outranks any glob, and a glob one that spells out less.
    pub(crate) fn specificity(&self) -> (bool, usize) {
        (self.is_name(), self.text.chars().filter(|c| !WILDCARDS.contains(c)).count())
    }

    /// What every match starts with.
    fn prefix(&self) -> &str {
        self.text.split(WILDCARDS).next().unwrap_or_default()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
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
        pattern.text
    }
}

/// Values filed under patterns. A look-up tries only the globs whose literal start fits the name.
#[derive(Debug)]
pub(crate) struct PatternIndex<T> {
    names: HashMap<String, Vec<T>>,
    globs: HashMap<String, Vec<(Pattern, T)>>,
    /// The distinct lengths of the keys of `globs`.
    prefix_lengths: Vec<usize>,
}

impl<T> Default for PatternIndex<T> {
    fn default() -> Self {
        Self { names: HashMap::default(), globs: HashMap::default(), prefix_lengths: Vec::new() }
    }
}

impl<T> PatternIndex<T> {
    pub fn insert(&mut self, pattern: &Pattern, value: T) {
        let prefix = pattern.prefix().to_owned();
        if pattern.is_name() {
            return self.names.entry(prefix).or_default().push(value);
        }
        if let Err(place) = self.prefix_lengths.binary_search(&prefix.len()) {
            self.prefix_lengths.insert(place, prefix.len());
        }
        self.globs.entry(prefix).or_default().push((pattern.clone(), value));
    }

    /// In no particular order.
    pub fn find<'s>(&'s self, name: &str) -> impl Iterator<Item = &'s T> {
        let candidates = self.prefix_lengths.iter().filter_map(move |&length| self.globs.get(name.get(..length)?));
        let globbed = candidates.flatten().filter(move |(pattern, _)| pattern.matches(name)).map(|(_, value)| value);
        self.names.get(name).into_iter().flatten().chain(globbed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_each_matching_pattern() {
        let mut index = PatternIndex::default();
        for text in ["*", "etl.*", "etl.orders", "*.orders", "etl.{orders,users}", "load[0]", "日报*", "team/*"] {
            index.insert(&Pattern::new(text).unwrap(), text);
        }
        for (name, expected) in [
            ("etl.orders", &["*", "*.orders", "etl.*", "etl.orders", "etl.{orders,users}"][..]),
            ("etl.", &["*", "etl.*"]),
            ("etl", &["*"]),
            ("ETL.users", &["*"]),
            ("load[0]", &["*", "load[0]"]),
            ("load0", &["*", "load[0]"]),
            ("日报.销售", &["*", "日报*"]),
            ("team/a/b.orders", &["*", "*.orders", "team/*"]),
        ] {
            let mut found: Vec<_> = index.find(name).copied().collect();
            found.sort_unstable();
            assert_eq!(found, expected, "{name}");
        }
    }
}
