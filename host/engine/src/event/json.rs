//! An event as users read it: the form that it is posted in.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::Event;

impl Event {
    /// For `serde_json`. The derived `Serialize` is the store's form.
    pub fn as_json(&self) -> impl Serialize + '_ {
        Json(self)
    }
}

struct Json<'a>(&'a Event);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let event = self.0;
        let mut map = serializer.serialize_map(None)?;
        macro_rules! optional {
            ($($field:ident),*) => {$(
                if let Some(value) = &event.$field {
                    map.serialize_entry(stringify!($field), value)?;
                }
            )*};
        }
        macro_rules! lists {
            ($($field:ident),*) => {$(
                if !event.$field.is_empty() {
                    map.serialize_entry(stringify!($field), &event.$field)?;
                }
            )*};
        }
        map.serialize_entry("job", &event.job)?;
        map.serialize_entry("kind", event.kind.name())?;
        map.serialize_entry("time", &event.time.to_string())?;
        if let Some(started_at) = event.started_at {
            map.serialize_entry("started_at", &started_at.to_string())?;
        }
        optional!(id, run, env, workflow, group, workflow_run, instance, attempt, max_attempts);
        map.serialize_entry("will_retry", &event.will_retry)?;
        map.serialize_entry("manual", &event.manual)?;
        map.serialize_entry("scheduled", &event.scheduled)?;
        optional!(message, owner, creator, url);
        lists!(errors, dirty, changes);
        if !event.labels.is_empty() {
            let labels: serde_json::Map<_, _> =
                event.labels.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
            map.serialize_entry("labels", &labels)?;
        }
        if let Some(data) = &event.data {
            map.serialize_entry("data", &serde_json::from_str::<&RawValue>(data).ok())?;
        }
        map.end()
    }
}
