//! Reads the body of `POST /api/v1/events`: one event, an array, or JSON Lines.

#[cfg(test)]
mod tests;
mod value;

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use self::value::{Fields, Json};
use super::{DirtyRows, Draft, FieldChange, FieldError, NodeError};

/// The most events that one request may bring.
pub const MAX_EVENTS: usize = 10_000;

/// Items count from 0, as in a JSON array.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("the body is empty; send an event such as {{\"job\": \"etl\", \"kind\": \"failed\"}}")]
    Empty,
    #[error("item {item} is not valid: {cause}")]
    Malformed { item: usize, cause: String },
    #[error("item {item}: {error}")]
    Field { item: usize, error: FieldError },
    #[error("a request may bring at most {MAX_EVENTS} events")]
    TooMany,
}

/// Stops with [`ReadError::TooMany`] as soon as there are more than `most`.
pub fn read_events(body: &str, most: usize) -> Result<Vec<Draft>, ReadError> {
    if body.trim_ascii().is_empty() {
        return Err(ReadError::Empty);
    }
    let mut batch = Batch { most, ..Batch::default() };
    let mut json = serde_json::Deserializer::from_str(body);
    let mut read_value = |json: &mut serde_json::Deserializer<_>| {
        json.deserialize_any(Items { batch: &mut batch, in_array: false }).map_err(|cause| {
            batch
                .refusal
                .take()
                .unwrap_or_else(|| ReadError::Malformed { item: batch.drafts.len(), cause: cause.to_string() })
        })
    };
    read_value(&mut json)?;
    // Asking after each line whether another follows would cost a count of all the lines before it.
    if json.end().is_err() {
        for _ in serde_json::Deserializer::from_str(body).into_iter::<IgnoredAny>().skip(1) {
            read_value(&mut json)?;
        }
    }
    Ok(batch.drafts)
}

#[derive(Default)]
struct Batch {
    drafts: Vec<Draft>,
    most: usize,
    /// Kept here because serde can carry only text.
    refusal: Option<ReadError>,
}

impl Batch {
    fn add(&mut self, fields: Fields<'_>) -> Result<(), ReadError> {
        let item = self.drafts.len();
        if item == self.most {
            return Err(ReadError::TooMany);
        }
        self.drafts.push(draft(fields).map_err(|error| ReadError::Field { item, error })?);
        Ok(())
    }
}

struct Items<'a> {
    batch: &'a mut Batch,
    in_array: bool,
}

impl<'de> serde::de::DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an event, as a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        self.batch.add(Fields::default().visit_map(map)?).map_err(|refusal| {
            self.batch.refusal = Some(refusal);
            serde::de::Error::custom("refused")
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if self.in_array {
            return Err(serde::de::Error::invalid_type(serde::de::Unexpected::Seq, &self));
        }
        while items.next_element_seed(Items { batch: self.batch, in_array: true })?.is_some() {}
        Ok(())
    }

    /// serde's own error would quote all of the string.
    fn visit_str<E: serde::de::Error>(self, _: &str) -> Result<(), E> {
        Err(E::invalid_type(serde::de::Unexpected::Other("a string"), &self))
    }
}

fn draft(fields: Fields<'_>) -> Result<Draft, FieldError> {
    let mut draft = Draft::default();
    let mut data = None;
    let mut unlisted = Vec::new();
    for (name, value) in fields.present() {
        match name {
            "id" => draft.id = Some(value.text()?),
            "job" => draft.job = Some(value.text()?),
            "kind" => draft.kind = Some(value.text()?),
            "run" => draft.run = Some(value.text()?),
            "time" => draft.time = Some(value.text()?),
            "started_at" => draft.started_at = Some(value.text()?),
            "env" => draft.env = Some(value.text()?),
            "workflow" => draft.workflow = Some(value.text()?),
            "group" => draft.group = Some(value.text()?),
            "workflow_run" => draft.workflow_run = Some(value.text()?),
            "instance" => draft.instance = Some(value.text()?),
            "attempt" => draft.attempt = value.count()?,
            "max_attempts" => draft.max_attempts = value.count()?,
            "will_retry" => draft.will_retry = value.flag()?,
            "manual" => draft.manual = value.flag()?,
            "scheduled" => draft.scheduled = value.flag()?,
            "message" => draft.message = Some(value.text()?),
            "errors" => draft.errors = value.list(node_error)?,
            "dirty" => draft.dirty = value.list(dirty_rows)?,
            "changes" => draft.changes = value.list(field_change)?,
            "owner" => draft.owner = Some(value.text()?),
            "creator" => draft.creator = Some(value.text()?),
            "url" => draft.url = Some(value.text()?),
            "labels" => draft.labels = value.object(labels)?,
            "data" => data = Some(value),
            _ => unlisted.push((name, value.raw)),
        }
    }
    draft.data =
        if unlisted.is_empty() { data.map(|data| data.raw.get().to_owned()) } else { Some(merge(data, unlisted)) };
    Ok(draft)
}

/// Unlisted fields join `data`. What `data` already holds wins, and keeps its numbers as they were written.
fn merge(data: Option<Json<'_>>, unlisted: Vec<(&str, &RawValue)>) -> String {
    let given = data.map(|data| data.fields().map_err(|_| data.raw));
    let mut merged: std::collections::BTreeMap<_, _> = unlisted.into_iter().collect();
    match &given {
        Some(Ok(fields)) => merged.extend(fields.all()),
        Some(Err(not_an_object)) => merged.extend([("data", *not_an_object)]),
        None => {}
    }
    serde_json::to_string(&merged).unwrap_or_default()
}

fn labels(fields: &Fields<'_>) -> Result<Vec<(String, String)>, FieldError> {
    fields.present().map(|(name, value)| Ok((name.to_owned(), value.label()?))).collect()
}

fn node_error(item: Json<'_>) -> Result<NodeError, FieldError> {
    if let Ok(message) = item.text() {
        return Ok(NodeError { node: None, message });
    }
    item.object(|fields| match (fields.text("node")?, fields.text("message")?) {
        (None, None) => Err(FieldError::missing("message")),
        (node, message) => Ok(NodeError { node, message: message.unwrap_or_default() }),
    })
}

fn dirty_rows(item: Json<'_>) -> Result<DirtyRows, FieldError> {
    item.object(|fields| {
        let count = fields.get("count").map(Json::count).transpose()?.flatten().unwrap_or(1);
        Ok(DirtyRows { reason: fields.required("reason")?, count, object: fields.text("object")? })
    })
}

fn field_change(item: Json<'_>) -> Result<FieldChange, FieldError> {
    item.object(|fields| {
        Ok(FieldChange {
            node: fields.text("node")?,
            table: fields.text("table")?,
            field: fields.required("field")?,
            change: fields.required("change")?,
            from: fields.text("from")?,
            to: fields.text("to")?,
        })
    })
}
