use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

use sha2::{Digest, Sha256};
use url::Url;

/// UTF-8, or whatever a byte order mark announces. A byte that is neither becomes U+FFFD: a log that was cut in
/// the middle of a character must not cost its failure the notification.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A file that someone wrote, where such a byte is an error.
pub fn read_file(path: &Path) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(&fs::read(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8")),
    }
}

/// "1 rule", "2 rules".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// None unless it is `http` or `https`.
pub fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Sixteen digits that stand for `bytes`, and do not give them away.
pub fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
