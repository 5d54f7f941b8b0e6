//! Small helpers for text that people read.

use std::fmt::Display;
use std::time::Duration;

/// Shortens `text` to at most `limit` bytes, and says so. Both ends stay, since a stack trace may have its cause
/// at either.
pub fn cut(text: &mut String, limit: usize) {
    if text.len() <= limit {
        return;
    }
    let note = format!("\n[… cut from {} bytes …]\n", text.len());
    let kept = limit.saturating_sub(note.len());
    let head = text.floor_char_boundary(kept / 2);
    let tail = text.ceil_char_boundary(text.len() - (kept - head));
    text.replace_range(head..tail, if note.len() <= limit { &note } else { "" });
    text.shrink_to_fit();
}

/// The start of `text` on one line, for quoting in an error or a record.
pub fn snippet(text: &str, limit: usize) -> String {
    let text = text.trim();
    let head = &text[..text.floor_char_boundary(limit)];
    let mut line = String::with_capacity(head.len());
    for part in head.split(char::is_control).filter(|part| !part.is_empty()) {
        line.extend([if line.is_empty() { "" } else { " " }, part]);
    }
    if head.len() < text.len() {
        line.push('…');
    }
    line
}

/// Such as "1h 30m".
pub(crate) fn span(duration: Duration) -> impl Display {
    humantime::format_duration(duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_keeps_both_ends_within_the_limit() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let whole: String =
                (0..random.usize(..400)).map(|_| random.choice(['a', 'é', '中', '🔔']).unwrap()).collect();
            let (mut text, limit) = (whole.clone(), random.usize(..600));
            cut(&mut text, limit);
            assert!(text.len() <= limit);
            if whole.len() <= limit {
                assert_eq!(text, whole);
            } else if limit > 50 {
                let (head, rest) = text.split_once("\n[… cut").unwrap();
                let tail = rest.split_once("]\n").unwrap().1;
                assert!(!head.is_empty() && whole.starts_with(head) && !tail.is_empty() && whole.ends_with(tail));
            }
        }
    }

    #[test]
    fn a_snippet_is_one_short_line() {
        assert_eq!(snippet(" no\r\nsuch\x1b user\n", 100), "no such  user");
        assert_eq!(snippet("中文中文", 7), "中文…");
    }
}
