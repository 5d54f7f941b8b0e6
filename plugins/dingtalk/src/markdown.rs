//! The message in DingTalk's subset of Markdown, which has no code blocks on a phone.

use runbell_sdk::formatter::{Content, Keyword, Labelled};
use runbell_sdk::text::{self, Disarm};

/// A lone `\n` does not break a line.
const LINE_BREAK: &str = "  \n";

/// `handles` are the ids and phone numbers to mention, which must be in the text as well as in `at`.
pub fn render(content: &Content<'_>, keyword: &Keyword, handles: &[&str]) -> String {
    let mut paragraphs = vec![
        format!("### {} {}", content.severity.emoji(), keyword.put_in(escape(&content.title))),
        lines(content.body.lines().map(escape)),
        lines(content.facts.iter().map(fact)),
        lines(content.excerpt.lines().map(|line| format!("> {}", escape(line)))),
        lines(content.links.iter().map(|link| format!("[{}]({})", escape(&link.label), link.value))),
        lines(content.note.as_deref().map(escape)),
        handles.iter().map(|handle| format!("@{handle} ")).collect(),
    ];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(lines).join(LINE_BREAK)
}

fn fact(Labelled { label, value }: &Labelled<'_>) -> String {
    if label.is_empty() { escape(value) } else { format!("**{}:** {}", escape(label), escape(value)) }
}

fn escape(line: &str) -> String {
    text::markdown(line, |c| match c {
        '&' => Disarm::With("&amp;"),
        '<' => Disarm::With("&lt;"),
        '>' => Disarm::With("&gt;"),
        // No escape is documented, so what could link or mention does not rest on one.
        '[' | ']' | '@' => Disarm::FullWidth,
        _ => Disarm::Backslash,
    })
}
