use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

pub const NOT_TEXT: &str = "it is not UTF-8 text; save or send it as UTF-8";

/// UTF-8, or whatever a byte order mark announces.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then_some(text)
}

pub fn read_file(path: &Path) -> io::Result<String> {
    decode(&fs::read(path)?).map(Cow::into_owned).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, NOT_TEXT))
}

/// "1 rule", "2 rules".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
