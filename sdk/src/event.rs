//! An event under the names that users know: in JSON, and in Jinja.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

use crate::{DirtyRows, Event, FieldChange, NodeError, Pairs, Time, lookup};

/// The value of one of an event's fields.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field<'a> {
    /// The event does not have it.
    Absent,
    Text(&'a str),
    Number(u64),
    Flag(bool),
    Time(Time),
    Errors(&'a [NodeError]),
    Dirty(&'a [DirtyRows]),
    Changes(&'a [FieldChange]),
    Labels(&'a Pairs),
    /// JSON text.
    Json(&'a str),
}

impl Field<'_> {
    fn text(text: &Option<String>) -> Field<'_> {
        text.as_deref().map_or(Field::Absent, Field::Text)
    }

    /// True when it is absent, or a list or map with nothing in it.
    pub fn is_empty(&self) -> bool {
        match self {
            Field::Errors([]) | Field::Dirty([]) | Field::Changes([]) | Field::Absent => true,
            Field::Labels(labels) => labels.is_empty(),
            _ => false,
        }
    }
}

macro_rules! fields {
    ($event:ident; $($name:literal => $value:expr,)*) => {
        impl Event {
            /// The public name of every field.
            pub const FIELDS: &[&str] = &[$($name),*];

            /// The field of that public name, or `None` when events have no such field.
            pub fn field(&self, name: &str) -> Option<Field<'_>> {
                let $event = self;
                match name {
                    $($name => Some($value),)*
                    _ => None,
                }
            }
        }

        /// The form that `POST /api/v1/events` takes.
        impl Serialize for Event {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let $event = self;
                serialize_fields(serializer, &[$(($name, $value)),*])
            }
        }
    };
}

fields! { event;
    "id" => Field::text(&event.id),
    "job" => Field::Text(&event.job),
    "kind" => Field::Text(&event.kind),
    "run" => Field::text(&event.run),
    "time" => Field::Time(event.time),
    "started_at" => event.started_at.map_or(Field::Absent, Field::Time),
    "env" => Field::text(&event.env),
    "workflow" => Field::text(&event.workflow),
    "group" => Field::text(&event.group),
    "workflow_run" => Field::text(&event.workflow_run),
    "instance" => Field::text(&event.instance),
    "attempt" => event.attempt.map_or(Field::Absent, |n| Field::Number(n.into())),
    "max_attempts" => event.max_attempts.map_or(Field::Absent, |n| Field::Number(n.into())),
    "will_retry" => Field::Flag(event.will_retry),
    "manual" => Field::Flag(event.manual),
    "scheduled" => Field::Flag(event.scheduled),
    "message" => Field::text(&event.message),
    "errors" => Field::Errors(&event.errors),
    "dirty" => Field::Dirty(&event.dirty),
    "changes" => Field::Changes(&event.changes),
    "owner" => Field::text(&event.owner),
    "creator" => Field::text(&event.creator),
    "url" => Field::text(&event.url),
    "labels" => Field::Labels(&event.labels),
    "data" => event.data.as_deref().map_or(Field::Absent, Field::Json),
}

impl Event {
    /// The value of a label.
    pub fn label(&self, name: &str) -> Option<&str> {
        lookup(&self.labels, name)
    }

    /// `data`, parsed anew at each call; null when there is none.
    pub fn data(&self) -> serde_json::Value {
        self.data.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// How long the run had lasted at this event, where its start is known.
    pub fn duration_ms(&self) -> Option<u64> {
        u64::try_from(self.time.unix_ms - self.started_at?.unix_ms).ok()
    }
}

fn serialize_fields<S: Serializer>(serializer: S, fields: &[(&str, Field<'_>)]) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        map.serialize_entry(name, value)?;
    }
    map.end()
}

/// [`Field::Json`] is written verbatim, which only `serde_json` understands.
impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Field::Absent => serializer.serialize_none(),
            Field::Text(text) => serializer.serialize_str(text),
            Field::Number(number) => serializer.serialize_u64(number),
            Field::Flag(flag) => serializer.serialize_bool(flag),
            Field::Time(time) => serializer.collect_str(&time),
            Field::Errors(errors) => errors.serialize(serializer),
            Field::Dirty(dirty) => dirty.serialize(serializer),
            Field::Changes(changes) => changes.serialize(serializer),
            Field::Labels(labels) => serializer.collect_map(labels.iter().map(|(name, value)| (name, value))),
            Field::Json(text) => serde_json::from_str::<&RawValue>(text).ok().serialize(serializer),
        }
    }
}

impl Serialize for NodeError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_fields(serializer, &[("node", Field::text(&self.node)), ("message", Field::Text(&self.message))])
    }
}

impl Serialize for DirtyRows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = [
            ("reason", Field::Text(&self.reason)),
            ("count", Field::Number(self.count)),
            ("object", Field::text(&self.object)),
        ];
        serialize_fields(serializer, &fields)
    }
}

impl Serialize for FieldChange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = [
            ("node", Field::text(&self.node)),
            ("table", Field::text(&self.table)),
            ("field", Field::Text(&self.field)),
            ("change", Field::Text(&self.change)),
            ("from", Field::text(&self.before)),
            ("to", Field::text(&self.after)),
        ];
        serialize_fields(serializer, &fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn json_has_the_public_names_and_leaves_out_what_is_absent() {
        let event = Event {
            workflow_run: Some("7".into()),
            errors: vec![NodeError { node: None, message: "boom".into() }],
            labels: vec![("team".into(), "data".into())],
            data: Some(r#"{"code":123456789012345678901234}"#.into()),
            ..testing::event("etl", "failed")
        };
        assert_eq!(
            serde_json::to_string(&event).unwrap(),
            concat!(
                r#"{"job":"etl","kind":"failed","time":"2023-11-14T22:13:20Z","workflow_run":"7","#,
                r#""will_retry":false,"manual":false,"scheduled":true,"errors":[{"message":"boom"}],"#,
                r#""labels":{"team":"data"},"data":{"code":123456789012345678901234}}"#
            )
        );
        assert_eq!(event.field("env"), Some(Field::Absent));
        assert_eq!(event.field("environment"), None);
    }
}
