//! Untrusted text inside Markdown. This module knows which characters are live where; a service says how it wants
//! each of them written.

/// How to write a character that would otherwise be markup.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disarm {
    /// As it is: it means nothing to this service.
    Keep,
    /// After a backslash.
    Backslash,
    /// As its full-width twin, which needs no support from the service.
    FullWidth,
    /// As this text, such as an entity.
    With(&'static str),
}

/// From an ASCII character to its twin in Unicode's full-width block.
const FULL_WIDTH_OFFSET: u32 = 0xfee0;
/// No entity has a longer name.
const LONGEST_ENTITY: usize = 32;

/// One line with no live markup and no `@mention`. Characters that are harmless where they stand, as in
/// `sales.load_orders` or `ana@example.test`, are left alone. Indentation becomes no-break spaces.
pub fn markdown(line: &str, disarm: impl Fn(char) -> Disarm) -> String {
    let text = line.trim_start();
    let mut safe = "\u{a0}".repeat(line[..line.len() - text.len()].chars().count());
    let block_marker = block_marker(text);
    let mut inside_word = false;
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let follows_word = || before.ends_with(char::is_alphanumeric);
        if c == '_' && !before.ends_with('_') {
            inside_word = follows_word() && after.trim_start_matches('_').starts_with(char::is_alphanumeric);
        }
        let live = match c {
            '<' | '[' | ']' | '*' | '`' | '~' => true,
            '_' => !inside_word,
            '@' => !before.ends_with(|c: char| c.is_ascii_alphanumeric()),
            '&' => is_entity_name(after),
            '\\' => after.is_empty() || after.starts_with(|c: char| c.is_ascii_punctuation()),
            _ => block_marker == Some(at),
        };
        match if live { disarm(c) } else { Disarm::Keep } {
            Disarm::Keep => safe.push(c),
            Disarm::Backslash => safe.extend(['\\', c]),
            Disarm::FullWidth => safe.extend(char::from_u32(u32::from(c) + FULL_WIDTH_OFFSET)),
            Disarm::With(text) => safe.push_str(text),
        }
    }
    safe
}

/// [`markdown`] for a place where no escape is known to work: all that is live becomes full-width.
pub fn look_alikes(line: &str) -> String {
    markdown(line, |_| Disarm::FullWidth)
}

/// Where the character is that would make this line a heading, quote, list, rule or table.
fn block_marker(line: &str) -> Option<usize> {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let mut rest = line[digits..].chars();
    let is_marker = match (digits, rest.next()?, rest.next()) {
        (0, '#' | '>' | '|', _) => true,
        (0, '-' | '+' | '=' | ':', next) => !next.is_some_and(char::is_alphanumeric),
        (1.., '.' | ')', next) => next.is_none_or(char::is_whitespace),
        _ => false,
    };
    is_marker.then_some(digits)
}

fn is_entity_name(text: &str) -> bool {
    let name = text.bytes().take(LONGEST_ENTITY).take_while(u8::is_ascii_alphanumeric).count();
    text.starts_with('#') || (name > 0 && text[name..].starts_with(';'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_text_is_untouched() {
        for line in [
            "sales.load_warehouse failed (exit -1): a -> b, #3!",
            "scheduled__2027-01-02T02:00:00+00:00",
            r"C:\data\订单_明细.csv",
            "https://example.test/?a=1&b=2 ana@example.test",
            "-1 rows",
            "3.5 s",
        ] {
            assert_eq!(look_alikes(line), line);
        }
    }

    #[test]
    fn what_is_live_is_disarmed() {
        for (line, expected) in [
            ("**a** _b_ `c` ~~d~~", r"\*\*a\*\* \_b\_ \`c\` \~\~d\~\~"),
            ("![x](u) <b> @all", r"!\[x\](u) \<b> \@all"),
            ("__init__.py", r"\_\_init\_\_.py"),
            (r"&lt; &#60; \* \", r"\&lt; \&#60; \\\* \\"),
            ("# a # b", r"\# a # b"),
            ("  > a", "\u{a0}\u{a0}\\> a"),
            ("---", r"\---"),
            ("12. a", r"12\. a"),
        ] {
            assert_eq!(markdown(line, |_| Disarm::Backslash), expected);
        }
        assert_eq!(look_alikes("<@ana> [a]"), "＜＠ana> ［a］");
    }
}
