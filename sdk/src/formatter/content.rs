//! A message as a formatter shows it.

use std::borrow::Cow;

use crate::Severity;

/// A message that [`fit`](super::fit) has cleaned and cut. It is still untrusted plain text: escape all of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Content<'a> {
    pub severity: Severity,
    /// One line, never empty.
    pub title: Cow<'a, str>,
    /// May be empty.
    pub body: Cow<'a, str>,
    /// One line each. A label may be empty; a value is not.
    pub facts: Vec<Labelled<'a>>,
    /// May be empty.
    pub excerpt: Cow<'a, str>,
    /// Each has a label, and as its value an address from [`web_url`](crate::text::web_url).
    pub links: Vec<Labelled<'a>>,
    /// One line that tells the reader of a cut, if there was one.
    pub note: Option<String>,
}

/// A fact or a link.
#[derive(Debug, Clone, PartialEq)]
pub struct Labelled<'a> {
    pub label: Cow<'a, str>,
    pub value: Cow<'a, str>,
}

impl Labelled<'_> {
    /// `label: value`, or the value alone when there is no label.
    pub fn line(&self) -> String {
        self.pieces().concat()
    }

    fn pieces(&self) -> [&str; 3] {
        [&self.label, if self.label.is_empty() { "" } else { ": " }, &self.value]
    }
}

impl Content<'_> {
    /// Everything but the title, in paragraphs.
    pub fn plain_text(&self) -> String {
        let mut text = String::with_capacity(self.body.len() + self.excerpt.len() + 512);
        push_paragraph(&mut text, [[&*self.body]]);
        push_paragraph(&mut text, self.facts.iter().map(Labelled::pieces));
        push_paragraph(&mut text, [[&*self.excerpt]]);
        push_paragraph(&mut text, self.links.iter().map(Labelled::pieces));
        push_paragraph(&mut text, self.note.as_deref().map(|note| [note]));
        text
    }
}

fn push_paragraph<'a, const N: usize>(text: &mut String, lines: impl IntoIterator<Item = [&'a str; N]>) {
    let mut gap = if text.is_empty() { "" } else { "\n\n" };
    for pieces in lines.into_iter().filter(|pieces| pieces.iter().any(|piece| !piece.is_empty())) {
        text.push_str(gap);
        text.extend(pieces);
        gap = "\n";
    }
}

impl Severity {
    /// A coloured dot, for a service that has no colours of its own.
    pub fn emoji(self) -> &'static str {
        match self {
            Self::Critical => "🔴",
            Self::Warning => "🟠",
            Self::Info => "🔵",
            Self::Ok => "🟢",
        }
    }
}
