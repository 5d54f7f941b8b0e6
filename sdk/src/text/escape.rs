//! Escapes for formats with angle brackets.

/// Replaces `&`, `<` and `>` with their entities.
pub fn entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Text for an HTML element or a quoted attribute.
pub fn html(text: &str) -> String {
    entities(text).replace('"', "&quot;").replace('\'', "&#39;")
}

/// Gives `<at …>`, the mention tag of Lark and Teams, a full-width bracket. Other tags stay as they are, so this is
/// a second guard for text that goes into a plain-text node.
pub fn defuse_at_tags(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut defused = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let tag = piece.trim_start().split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        defused.push(if tag.eq_ignore_ascii_case("at") { '＜' } else { '<' });
        defused.push_str(piece);
    }
    defused
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_cannot_leave_its_element_or_attribute() {
        assert_eq!(html(r#"<a b="c" d='&lt;'>"#), "&lt;a b=&quot;c&quot; d=&#39;&amp;lt;&#39;&gt;");
    }

    #[test]
    fn only_mention_tags_are_defused() {
        assert_eq!(
            defuse_at_tags("<at id=all></at> < AT>x <module> <attr> a<b"),
            "＜at id=all></at> ＜ AT>x <module> <attr> a<b"
        );
    }
}
