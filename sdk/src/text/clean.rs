//! Removing what a terminal or a header parser would obey.

use std::borrow::Cow;

/// The text without control characters, ANSI colours or direction overrides. Tabs stay, every kind of line break
/// becomes `\n`, and blank lines at either end go.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !has_unprintable(text, |byte| byte == b'\n' || byte == b'\t') {
        return trim_blank_lines(text).into();
    }
    let mut clean = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' if chars.next_if_eq(&'[').is_some() => {
                // An ANSI sequence is its parameters and one final character.
                while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
                chars.next_if(|c| ('@'..='~').contains(c));
            }
            '\r' if chars.peek() == Some(&'\n') => {}
            '\n' | '\r' | '\x0b' | '\x0c' | '\u{85}' | '\u{2028}' | '\u{2029}' => clean.push('\n'),
            c if c == '\t' || !is_unprintable(c) => clean.push(c),
            _ => {}
        }
    }
    trim_blank_lines(&clean).to_owned().into()
}

/// As [`printable`], trimmed and with its lines joined by spaces.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if !has_unprintable(text, |_| false) {
        return text.trim().into();
    }
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ").into()
}

/// It decodes only the characters whose first byte is that of an unprintable one.
fn has_unprintable(text: &str, is_allowed: impl Fn(u8) -> bool) -> bool {
    let is_suspect = |byte| matches!(byte, ..0x20 | 0x7f | 0xc2 | 0xe2) && !is_allowed(byte);
    text.bytes().enumerate().any(|(at, byte)| is_suspect(byte) && text[at..].starts_with(is_unprintable))
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Keeps the first line's indentation.
fn trim_blank_lines(text: &str) -> &str {
    let text = text.trim_end();
    let leading = &text[..text.len() - text.trim_start().len()];
    &text[leading.rfind('\n').map_or(0, |at| at + 1)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_prints_is_left() {
        for (text, expected) in [
            ("\x1b[1;31mERROR\x1b[0m: 磁盘\0已满\x07", "ERROR: 磁盘已满"),
            ("\x1b]0;title\x07\u{9b}2J", "]0;title2J"),
            ("a\r\nb\rc\u{2028}d\u{85}e", "a\nb\nc\nd\ne"),
            ("\n \n  at main\n\tat run\n\n", "  at main\n\tat run"),
            ("invoice\u{202e}fdp.exe", "invoicefdp.exe"),
            (" \r\n\x1b[", ""),
        ] {
            assert_eq!(printable(text), expected);
        }
    }

    #[test]
    fn every_unprintable_character_is_seen() {
        for c in char::MIN..='\u{3000}' {
            assert_eq!(has_unprintable(&format!("é{c}"), |_| false), is_unprintable(c), "{c:?}");
        }
    }

    #[test]
    fn a_line_has_no_breaks() {
        assert_eq!(one_line("failed\r\nBcc: eve@example.test\t"), "failed Bcc: eve@example.test");
        assert!(matches!(one_line(" etl.orders  failed "), Cow::Borrowed("etl.orders  failed")));
    }
}
