//! The message as a card of schema 2.0. Its text is all in `plain_text` nodes; only mentions are Markdown.

use runbell_sdk::formatter::{Content, Keyword, Labelled};
use runbell_sdk::{Severity, text};
use serde_json::{Value, json};

pub fn render(content: &Content<'_>, keyword: &Keyword, mentioned_ids: &[&str]) -> Value {
    let facts = content.facts.iter().map(Labelled::line).collect::<Vec<_>>().join("\n");
    let mut elements = Vec::from_iter([&*content.body, &facts].into_iter().filter_map(paragraph));
    if let Some(excerpt) = paragraph(&content.excerpt) {
        elements.extend((!elements.is_empty()).then(|| json!({ "tag": "hr" })));
        elements.push(excerpt);
    }
    if let Some(mut note) = content.note.as_deref().and_then(paragraph) {
        note["text"]["text_color"] = json!("grey");
        elements.push(note);
    }
    if !mentioned_ids.is_empty() {
        let mentions: Vec<_> = mentioned_ids.iter().map(|id| format!("<at id={id}></at>")).collect();
        elements.push(json!({ "tag": "markdown", "content": mentions.join(" ") }));
    }
    elements.extend(content.links.iter().enumerate().map(|(position, link)| button(link, position == 0)));
    if elements.is_empty() {
        // A card is not known to be valid with an empty body.
        elements.extend(paragraph(&content.title));
    }

    let title = keyword.put_in(text::defuse_at_tags(&content.title));
    json!({
        "schema": "2.0",
        "header": { "title": { "tag": "plain_text", "content": title }, "template": colour(content.severity) },
        "body": { "elements": elements },
    })
}

fn colour(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "red",
        Severity::Warning => "orange",
        Severity::Info => "blue",
        Severity::Ok => "green",
    }
}

fn paragraph(text: &str) -> Option<Value> {
    (!text.is_empty()).then(|| json!({ "tag": "div", "text": plain_text(text) }))
}

fn button(link: &Labelled<'_>, is_first: bool) -> Value {
    json!({
        "tag": "button",
        "type": if is_first { "primary" } else { "default" },
        "text": plain_text(&link.label),
        "behaviors": [{ "type": "open_url", "default_url": link.value }],
    })
}

fn plain_text(text: &str) -> Value {
    json!({ "tag": "plain_text", "content": text::defuse_at_tags(text) })
}
