//! Shortening on a character boundary. Text that is short enough comes back borrowed.

use std::borrow::Cow;

const ELLIPSIS: &str = "…";
const GAP: &str = "\n…\n";

/// The start of the text, in at most `bytes` with the ellipsis that marks a cut.
pub fn head(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(bytes.saturating_sub(ELLIPSIS.len()));
    [&text[..end], ELLIPSIS].concat().into()
}

/// Both ends of the text, in at most `bytes` and `lines` with the line that marks a cut. A stack trace has its
/// cause at one end or the other, depending on the language.
pub fn ends(text: &str, bytes: usize, lines: usize) -> Cow<'_, str> {
    if text.len() <= bytes && text.split('\n').nth(lines).is_none() {
        return text.into();
    }
    let bytes_each = bytes.saturating_sub(GAP.len()) / 2;
    let last_line = (lines.saturating_sub(1) / 2).saturating_sub(1);

    let head = &text[..text.floor_char_boundary(bytes_each)];
    let head = head.match_indices('\n').nth(last_line).map_or(head, |(at, _)| &head[..at]);
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(bytes_each))..];
    let tail = tail.rmatch_indices('\n').nth(last_line).map_or(tail, |(at, _)| &tail[at + 1..]);
    [head, GAP, tail].concat().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_ends_on_a_character() {
        assert_eq!(head("任务失败", 12), "任务失败");
        assert_eq!(head("任务失败", 11), "任务…");
        assert_eq!(head("🔥🔥", 7), "🔥…");
    }

    #[test]
    fn the_middle_goes_first() {
        assert_eq!(ends("1\n2\n3\n4\n5", 100, 5), "1\n2\n3\n4\n5");
        assert_eq!(ends("1\n2\n3\n4\n5\n6", 100, 5), "1\n2\n…\n5\n6");
        assert_eq!(ends("一二三四五六七八", 20, 5), "一二\n…\n七八");
    }
}
