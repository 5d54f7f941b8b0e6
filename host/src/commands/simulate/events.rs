//! A file of events, which may have millions.

use std::path::Path;
use std::sync::Arc;

use runbell_engine::event::{ReadError, read_events};
use runbell_engine::{Event, JobBook, Moment};
use serde_json::value::RawValue;

use crate::commands::{Result, input};
use crate::text;

/// In the order of their times. An event without one arrives with the event before it, or else at `start`.
pub(super) fn read(path: &Path, jobs: &JobBook, start: Moment) -> Result<Vec<Arc<Event>>> {
    let (bytes, name) = (input::read(path)?, path.display());
    let body = text::decode(&bytes);
    let mut events = one_by_one(&body, jobs, start).map_err(|error| {
        // Read whole, a fault has its place in the file and not in its line.
        let error = read_events(&body, usize::MAX).err().unwrap_or(error);
        if let ReadError::Field { item, error } = &error
            && let Some(line) = line_of(&body, *item)
        {
            return format!("{name}:{line}: {error}");
        }
        format!("{name}: {error}")
    })?;
    events.sort_by_cached_key(|event| event.time);
    Ok(events)
}

/// All the drafts at once would take as much memory again as the events.
fn one_by_one(body: &str, jobs: &JobBook, start: Moment) -> std::result::Result<Vec<Arc<Event>>, ReadError> {
    let mut events: Vec<Arc<Event>> = Vec::new();
    for value in values(body) {
        let value = value.map_err(|cause| ReadError::Malformed { item: events.len(), cause: cause.to_string() })?;
        for draft in read_events(value.get(), usize::MAX)? {
            let event = draft.settle(jobs, events.last().map_or(start, |last| last.time));
            events.push(event.map_err(|error| ReadError::Field { item: events.len(), error })?.into());
        }
    }
    Ok(events)
}

fn values(body: &str) -> serde_json::StreamDeserializer<'_, serde_json::de::StrRead<'_>, &RawValue> {
    serde_json::Deserializer::from_str(body).into_iter()
}

/// The line on which an item of JSON Lines ends. None for an array.
fn line_of(body: &str, item: usize) -> Option<usize> {
    let mut values = values(body);
    values.nth(item)?.ok().filter(|_| !body.trim_start().starts_with('['))?;
    Some(body[..values.byte_offset()].lines().count())
}
