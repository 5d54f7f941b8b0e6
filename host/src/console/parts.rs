//! The pieces that pages are made of. maud escapes all text that goes into them.

use maud::{Markup, Render, html};

use super::fields::{Fields, address, inside};
use super::layout::Page;
use super::ui::Ui;
use crate::text::web_address;

/// Each has a colour and a shape, and always comes with words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Busy,
    Plain,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Warn => "warn",
            Self::Busy => "busy",
            Self::Plain => "plain",
        }
    }
}

pub struct Badge(pub Tone, pub String);

impl Badge {
    pub fn new(tone: Tone, words: impl Into<String>) -> Self {
        Self(tone, words.into())
    }
}

impl Render for Badge {
    fn render(&self) -> Markup {
        html! { span class={ "badge " (self.0.class()) } { (self.1) } }
    }
}

pub fn head(title: &str, lead: &str, actions: Markup) -> Markup {
    html! { header.head { div { h1 { (title) } @if !lead.is_empty() { p.quiet { (lead) } } } .actions { (actions) } } }
}

pub fn section(title: &str, content: Markup) -> Markup {
    html! { section { h2 { (title) } (content) } }
}

/// `next` says what to do about it.
pub fn empty(title: &str, next: impl Render) -> Markup {
    html! { .card.empty { strong { (title) } p.quiet { (next) } } }
}

/// Words in which, as in all of Runbell's messages, keys and commands are in backquotes.
pub fn prose(words: &str) -> Markup {
    let is_paired = words.matches('`').count().is_multiple_of(2);
    html! {
        @for (nth, part) in words.split(|letter| is_paired && letter == '`').enumerate() {
            @if nth % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn complaint(words: &str) -> Markup {
    html! { p.notice.bad.verbatim role="alert" { (prose(words)) } }
}

/// One item of a `ul.rows`.
pub fn row(badge: impl Render, main: Markup, side: Markup) -> Markup {
    html! { li { .state { (badge) } .what { (main) } .side { (side) } } }
}

/// A term and its value, for a `dl.facts`. With no value, nothing.
pub fn fact(term: &str, value: Option<impl Render>) -> Markup {
    html! { @if let Some(value) = value { div { dt { (term) } dd { (value) } } } }
}

pub fn tags<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Markup {
    html! { @for name in names { " " span.tag { (name.as_ref()) } } }
}

/// Only a web address becomes a link.
pub fn outside_link(url: &str, label: &str) -> Markup {
    match web_address(url) {
        Some(url) => html! { a href=(url.as_str()) rel="noopener noreferrer" { (label) " ↗" } },
        None => html! { (url) },
    }
}

/// Every form that changes something is made here, with its proof.
pub fn form(ui: &Ui, action: &str, hidden: &[(&str, &str)], content: Markup) -> Markup {
    html! {
        form method="post" action={ "./" (action) } {
            @for (name, value) in [("proof", &*ui.proof), ("back", &*ui.here)].iter().chain(hidden) {
                input type="hidden" name=(name) value=(value);
            }
            (content)
        }
    }
}

pub fn button(ui: &Ui, action: &str, hidden: &[(&str, &str)], label: &str) -> Markup {
    form(ui, action, hidden, html! { button { (label) } })
}

/// Asks, and on a yes posts the same again with `sure`.
pub fn confirm(ui: &Ui, question: &str, consequence: &str, action: &str, fields: &[(&str, &str)], yes: &str) -> Page {
    let answers = html! {
        .actions { button.danger name="sure" value="yes" { (yes) } a.button href=(ui.here) { (ui.t("Cancel", "取消")) } }
    };
    Page::new(
        "none",
        question,
        html! { .card.narrow { h1 { (question) } p { (consequence) } (form(ui, action, fields, answers)) } },
    )
}

pub fn input(values: &Fields, name: &str, label: &str, example: &str) -> Markup {
    html! { label { (label) input name=(name) value=(values.text(name)) placeholder=(example) autocapitalize="off"; } }
}

pub fn text_area(values: &Fields, name: &str, label: &str, example: &str) -> Markup {
    let text = values.text(name);
    // A browser drops one line break after the opening tag.
    html! {
        label {
            (label)
            textarea name=(name) rows=(text.lines().count().clamp(2, 14)) placeholder=(example) autocapitalize="off"
                spellcheck="false" { "\n" (text) }
        }
    }
}

/// Each option is a value and its label.
pub fn select<'a>(
    values: &Fields,
    name: &str,
    label: &str,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Markup {
    html! {
        label {
            (label)
            select name=(name) {
                @for (value, label) in options { option value=(value) selected[value == values.text(name)] { (label) } }
            }
        }
    }
}

pub fn filters(ui: &Ui, content: Markup) -> Markup {
    html! { form.filters role="search" action={ "./" (ui.path) } { (content) button { (ui.t("Filter", "筛选")) } } }
}

pub fn pager(ui: &Ui, next: Option<&str>) -> Markup {
    let first = address(&ui.path, &ui.fields.without("cursor"));
    html! {
        .actions.pager {
            @if ui.fields.given("cursor").is_some() { a.button href=(inside(&first, &[])) { (ui.t("First page", "第一页")) } }
            @if let Some(next) = next {
                a.button rel="next" href=(inside(&first, &[("cursor", next)])) { (ui.t("Next page", "下一页")) }
            }
        }
    }
}

/// With its thousands set apart.
pub fn number(count: impl ToString) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}
