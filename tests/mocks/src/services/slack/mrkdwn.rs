//! Slack's own markup, which is not Markdown.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::reading::{Mention, Reading, Style};

static CONTROL: LazyLock<Regex> = LazyLock::new(|| pattern(r"<([^<>|]+)(?:\|([^<>]*))?>"));
static BARE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\B@(?:here|channel|everyone)\b|(https?://\S+)"));
/// The first group of each is what leads up to the styled text, and the second that text.
static STYLES: LazyLock<[(Style, Regex); 6]> = LazyLock::new(|| {
    [
        (Style::Code, pattern(r"(?s)()```(.+?)```")),
        (Style::Code, pattern(r"()`([^`\n]+)`")),
        (Style::Bold, pattern(r"(^|\W)\*([^*\n]+)\*\B")),
        (Style::Italic, pattern(r"(^|\W)_([^_\n]+)_\b")),
        (Style::Strike, pattern(r"(^|\W)~([^~\n]+)~\B")),
        (Style::Quote, pattern(r"(?m)^()(?:>|&gt;) ?(.*)")),
    ]
});

/// What is live in a text, besides the `<...>` sequences that always are.
pub(super) struct Parsing {
    pub styles: bool,
    /// Whether `@here` and URLs work without angle brackets.
    pub bare_names: bool,
}

impl Parsing {
    /// Records what is live in `source`, and returns what it shows as.
    pub fn read(&self, source: &str, reading: &mut Reading) -> String {
        if self.bare_names {
            for found in BARE_NAME.captures_iter(&CONTROL.replace_all(source, " ")) {
                match found.get(1) {
                    Some(url) => reading.link(&unescape(url.as_str())),
                    None => reading.mention(Mention::Everyone),
                }
            }
        }
        let mut shown = CONTROL.replace_all(source, |found: &Captures| read_control(found, reading)).into_owned();
        if self.styles {
            for (style, pattern) in STYLES.iter() {
                let unstyled = pattern.replace_all(&shown, |found: &Captures| {
                    reading.mark(*style, &unescape(&found[2]));
                    format!("{}{}", &found[1], &found[2])
                });
                shown = unstyled.into_owned();
            }
        }
        unescape(&shown)
    }
}

fn read_control(sequence: &Captures, reading: &mut Reading) -> String {
    let target = &sequence[1];
    if matches!(target, "!here" | "!channel" | "!everyone") {
        reading.mention(Mention::Everyone);
    } else if let Some(id) = target.strip_prefix('@').or(target.strip_prefix("!subteam^")) {
        reading.mention(Mention::user(id));
    } else if target.starts_with('!') {
        reading.mark(Style::Macro, &sequence[0]);
    } else {
        reading.link(&unescape(target));
    }
    sequence.get(2).map_or(target, |label| label.as_str()).to_owned()
}

/// Slack decodes these three entities and no others.
pub(super) fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
