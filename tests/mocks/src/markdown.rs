//! Reads the chat services' Markdown, each dialect being CommonMark less some of its special characters.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::reading::{Reading, Style};

/// Inert characters wait out the parse in this private-use plane.
const HIDING_PLACE: u32 = 0xF0000;

pub(crate) struct Dialect {
    /// ASCII characters that are special in CommonMark and plain here.
    pub inert: &'static str,
    /// What a lone line feed shows as.
    pub soft_break: char,
}

impl Dialect {
    pub fn read(&self, source: &str, reading: &mut Reading) {
        let source: String = source.chars().map(|c| self.hide(c)).collect();
        let mut text = String::new();
        let mut open_tags = Vec::new();
        for event in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH) {
            match event {
                Event::Start(tag) => {
                    if is_block(tag.to_end()) && !text.is_empty() && !text.ends_with('\n') {
                        text.push('\n');
                    }
                    match tag {
                        Tag::Link { dest_url, .. } => reading.link(&reveal(&dest_url)),
                        Tag::Image { dest_url, .. } => reading.mark(Style::Image, &reveal(&dest_url)),
                        _ => {}
                    }
                    open_tags.push(text.len());
                }
                Event::End(tag) => {
                    if let (Some(start), Some(style)) = (open_tags.pop(), style_of(tag)) {
                        reading.mark(style, &text[start..]);
                    }
                }
                Event::Text(run) => text.push_str(&reveal(&run)),
                Event::Code(code) => {
                    let code = reveal(&code);
                    reading.mark(Style::Code, &code);
                    text.push_str(&code);
                }
                Event::Html(html) | Event::InlineHtml(html) => reading.mark(Style::Html, &reveal(&html)),
                Event::Rule => reading.mark(Style::Rule, ""),
                Event::SoftBreak => text.push(self.soft_break),
                Event::HardBreak => text.push('\n'),
                _ => {}
            }
        }
        reading.line(text.trim_end());
    }

    fn hide(&self, c: char) -> char {
        char::from_u32(HIDING_PLACE + u32::from(c)).filter(|_| self.inert.contains(c)).unwrap_or(c)
    }
}

fn reveal(text: &str) -> String {
    let original = |c: char| u8::try_from(u32::from(c).checked_sub(HIDING_PLACE)?).ok().map(char::from);
    text.chars().map(|c| original(c).unwrap_or(c)).collect()
}

fn is_block(tag: TagEnd) -> bool {
    !matches!(tag, TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image)
}

fn style_of(tag: TagEnd) -> Option<Style> {
    Some(match tag {
        TagEnd::Strong => Style::Bold,
        TagEnd::Emphasis => Style::Italic,
        TagEnd::Strikethrough => Style::Strike,
        TagEnd::CodeBlock => Style::Code,
        TagEnd::Heading(_) => Style::Heading,
        TagEnd::BlockQuote(_) => Style::Quote,
        TagEnd::Item => Style::ListItem,
        _ => return None,
    })
}
