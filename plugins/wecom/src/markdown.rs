//! The message in WeCom's Markdown, which has three colours and no escapes.

use runbell_sdk::Severity;
use runbell_sdk::formatter::{Content, Labelled};
use runbell_sdk::text::{self, Disarm};

const GREY: &str = "comment";

pub fn render(content: &Content<'_>, mentioned_ids: &[&str]) -> String {
    let title = match content.severity {
        Severity::Critical | Severity::Warning => font("warning", &content.title),
        Severity::Ok => font("info", &content.title),
        Severity::Info => escape(&content.title),
    };
    let mut lines = vec![format!("### {} {title}", content.severity.emoji())];
    lines.extend(content.body.lines().map(escape));
    lines.extend(content.facts.iter().map(fact));
    lines.extend(content.excerpt.lines().map(|line| format!("> {}", escape(line))));
    // A quote runs on until a blank line.
    lines.push(String::new());
    lines.extend(content.links.iter().map(|link| format!("[{}]({})", escape(&link.label), link.value)));
    lines.extend(content.note.as_deref().map(|note| font(GREY, note)));
    lines.push(mentioned_ids.iter().map(|id| format!("<@{id}> ")).collect());
    lines.join("\n").trim_end().to_owned()
}

fn fact(Labelled { label, value }: &Labelled<'_>) -> String {
    if label.is_empty() { escape(value) } else { format!("{} {}", font(GREY, &format!("{label}:")), escape(value)) }
}

fn font(colour: &str, line: &str) -> String {
    format!("<font color=\"{colour}\">{}</font>", escape(line))
}

fn escape(line: &str) -> String {
    text::markdown(line, |c| match c {
        // It has no italics, strike-through or lists.
        '_' | '~' | '-' | '+' | '.' => Disarm::Keep,
        _ => Disarm::FullWidth,
    })
}
