//! What a message says when its rule gives no words of its own.

mod alarm;
mod body;
mod excerpt;
mod facts;
mod kind;
#[cfg(test)]
mod tests;
mod time;

use runbell_sdk::template::Brief;
use runbell_sdk::text::happened;
use runbell_sdk::{Context, Event, Language, Link, Message};

pub use body::held_back;
use kind::Kind;

pub fn message(event: &Event, context: &Context, brief: &Brief) -> Message {
    let language = brief.language();
    let kind = Kind::of(event);
    Message {
        title: title(event, language),
        body: body::body(event, kind, context, brief),
        facts: facts::facts(event, kind, language),
        excerpt: excerpt::excerpt(event, &brief.related),
        links: links(event, brief),
        severity: kind.severity(event).name().into(),
        extras: Vec::new(),
    }
}

/// Turns each run of line breaks, other control characters and spaces into one space.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

fn title(event: &Event, language: Language) -> String {
    let (job, happened) = (subject(event), happened(&event.kind, language));
    one_line(&match (present(&event.env), language) {
        (None, _) => format!("{job} {happened}"),
        (Some(env), Language::English) => format!("{job} {happened} in {env}"),
        (Some(env), Language::Chinese) => format!("{job} {happened}（{env}）"),
    })
}

/// The job, and which copy of it.
fn subject(event: &Event) -> String {
    match present(&event.instance) {
        Some(instance) => format!("{}[{instance}]", event.job),
        None => event.job.clone(),
    }
}

fn links(event: &Event, brief: &Brief) -> Vec<Link> {
    let language = brief.language();
    let run = (language.pick("Open run", "查看运行"), present(&event.url).filter(|url| is_web_address(url)));
    let console = (language.pick("Open event", "查看事件"), present(&brief.console_url));
    [run, console].into_iter().filter_map(|(label, url)| Some(Link { label: label.into(), url: url?.into() })).collect()
}

fn is_web_address(url: &str) -> bool {
    url.split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)))
}

fn row_noun(count: u64) -> &'static str {
    if count == 1 { "row" } else { "rows" }
}

/// Senders that fill in a fixed body send blanks for what they lack.
fn present(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}
