//! JSON values, read as the type that their field needs. Numbers stay text until then, so long ids keep every digit.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::event::FieldError;
use crate::text::snippet;

/// A value, with the name to blame for it.
#[derive(Clone, Copy)]
pub(super) struct Json<'a> {
    name: &'a str,
    pub raw: &'a RawValue,
}

impl<'a> Json<'a> {
    fn must_be(self, wanted: &str) -> FieldError {
        FieldError::new(snippet(self.name, 80), format!("must be {wanted}, not {}", snippet(self.raw.get(), 40)))
    }

    /// A string's content, or a number or boolean as written.
    fn scalar(self) -> Option<Cow<'a, str>> {
        let json = self.raw.get();
        match json.as_bytes().first()? {
            b'"' if !json.contains('\\') => Some(json[1..json.len() - 1].into()),
            b'"' => serde_json::from_str::<Text<'a>>(json).ok().map(|text| text.0),
            b'{' | b'[' => None,
            _ => Some(json.into()),
        }
    }

    pub fn text(self) -> Result<String, FieldError> {
        let text = self.scalar().filter(|_| !matches!(self.raw.get(), "true" | "false"));
        // Spreadsheets and data frames write the id 12 as 12.0.
        let whole = self.raw.get().strip_suffix(".0").map(Cow::from);
        whole.or(text).map(Cow::into_owned).ok_or_else(|| self.must_be("text"))
    }

    pub fn label(self) -> Result<String, FieldError> {
        self.scalar().map(Cow::into_owned).ok_or_else(|| self.must_be("text, a number or a boolean"))
    }

    pub fn count<T: std::str::FromStr>(self) -> Result<Option<T>, FieldError> {
        // Spreadsheets and data frames write 3 as 3.0.
        self.unless_blank("a whole number", |text| text.strip_suffix(".0").unwrap_or(text).parse().ok())
    }

    pub fn flag(self) -> Result<Option<bool>, FieldError> {
        self.unless_blank("true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "1" => Some(true),
            "false" | "no" | "0" => Some(false),
            _ => None,
        })
    }

    fn unless_blank<T>(self, wanted: &str, read: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, FieldError> {
        match self.scalar().as_deref().map(str::trim) {
            Some("") => Ok(None),
            text => text.and_then(read).map(Some).ok_or_else(|| self.must_be(wanted)),
        }
    }

    pub fn fields(self) -> Result<Fields<'a>, FieldError> {
        let mut json = serde_json::Deserializer::from_str(self.raw.get());
        json.deserialize_map(Fields::default()).map_err(|_| self.must_be("an object"))
    }

    pub fn object<T>(self, read: impl FnOnce(&Fields<'a>) -> Result<T, FieldError>) -> Result<T, FieldError> {
        read(&self.fields()?).map_err(|error| FieldError { field: format!("{}.{}", self.name, error.field), ..error })
    }

    /// PowerShell and XML converters write a list of one as the bare object.
    pub fn list<T>(self, read: impl Fn(Json<'a>) -> Result<T, FieldError>) -> Result<Vec<T>, FieldError> {
        if self.raw.get().starts_with('{') {
            return Ok(vec![read(self)?]);
        }
        let items: Vec<Option<&RawValue>> = serde_json::from_str(self.raw.get()).map_err(|_| self.must_be("a list"))?;
        let read_item = |(position, raw)| {
            let place =
                |error: FieldError| FieldError { field: format!("{}[{position}]{}", self.name, error.field), ..error };
            Some(read(Json { name: "", raw: raw? }).map_err(place))
        };
        items.into_iter().enumerate().filter_map(read_item).collect()
    }
}

/// An object's fields, in the order written.
#[derive(Default)]
pub(super) struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl Fields<'_> {
    pub fn all(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(name, raw)| (&*name.0, *raw))
    }

    /// `null` means absent.
    pub fn present(&self) -> impl Iterator<Item = (&str, Json<'_>)> {
        self.all().filter(|(_, raw)| raw.get() != "null").map(|(name, raw)| (name, Json { name, raw }))
    }

    pub fn get(&self, wanted: &str) -> Option<Json<'_>> {
        self.present().find(|(name, _)| *name == wanted).map(|(_, value)| value)
    }

    pub fn text(&self, name: &str) -> Result<Option<String>, FieldError> {
        self.get(name).map(Json::text).transpose()
    }

    pub fn required(&self, name: &str) -> Result<String, FieldError> {
        self.text(name)?.ok_or_else(|| FieldError::missing(name))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        self.0.reserve(16);
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

/// A string read as bytes, which lets through the half of a surrogate pair that a sender's own cut left behind.
struct Text<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_bytes(Text(Cow::default()))
    }
}

impl<'de> Visitor<'de> for Text<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self, E> {
        Ok(Self(String::from_utf8_lossy(bytes)))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(String::from_utf8_lossy(bytes).into_owned().into()))
    }
}
