//! Values that are read if they can be and are otherwise absent, so that an odd facet never costs a failure.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Visitor};
use serde_json::value::RawValue;

/// A `T`, or its default when the JSON has another shape.
#[derive(Default)]
pub struct Lenient<T>(T);

impl<T> Deref for Lenient<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'a, T: Deserialize<'a> + Default> Deserialize<'a> for Lenient<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Scalar::deserialize(deserializer).map(|json| Self(json.read()))
    }
}

/// Any JSON value, left unparsed until it is wanted as text.
#[derive(Default, Clone, Copy, serde::Deserialize)]
#[serde(transparent)]
pub struct Scalar<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Scalar<'a> {
    /// A string that is not blank, or a number or boolean as it was written.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let json = self.0?.get();
        let text = match json.as_bytes().first()? {
            b'{' | b'[' => return None,
            b'"' => serde_json::Deserializer::from_str(json).deserialize_bytes(LossyText).ok()?,
            _ => json.into(),
        };
        Some(text).filter(|text| !text.trim().is_empty())
    }

    pub fn string(self) -> Option<String> {
        self.text().map(Cow::into_owned)
    }

    /// Reads a number whether or not it is quoted.
    pub fn parse<T: FromStr>(self) -> Option<T> {
        self.text()?.trim().parse().ok()
    }

    /// Whether it is this word, in any letter case.
    pub fn reads(self, word: &str) -> bool {
        self.text().is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    /// A `T`, or its default when the JSON has another shape.
    pub fn read<T: Deserialize<'a> + Default>(self) -> T {
        self.0.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
    }

    /// For a core field, where a wrong type is the sender's mistake to hear of.
    pub fn checked(self, field: &str) -> Result<Option<Cow<'a, str>>, String> {
        match self.0.and_then(|json| json.get().bytes().next()) {
            Some(b'{' | b'[' | b't' | b'f') => Err(format!("`{field}` must be a string")),
            _ => Ok(self.text()),
        }
    }

    pub fn required(self, field: &str) -> Result<Cow<'a, str>, String> {
        self.checked(field)?.ok_or_else(|| format!("`{field}` is missing"))
    }
}

/// Python writes undecodable output as lone surrogates, which serde_json refuses in a string but passes as bytes.
struct LossyText;

impl<'a> Visitor<'a> for LossyText {
    type Value = Cow<'a, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Self::Value, E> {
        Ok(String::from_utf8_lossy(bytes))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        // Each of a surrogate's three bytes is replaced; one mark is enough.
        Ok(String::from_utf8_lossy(bytes).replace("\u{FFFD}\u{FFFD}\u{FFFD}", "\u{FFFD}").into())
    }
}
