//! A file of events, which may have millions.

use std::path::Path;
use std::sync::Arc;
use std::thread;

use runbell_engine::event::{ReadError, read_events};
use runbell_engine::{Event, JobBook, Moment};
use serde_json::value::RawValue;

use crate::commands::{Result, input};
use crate::text;

/// An event's time until it is known which event comes before it.
const UNTIMED: Moment = Moment(i64::MIN);

type Events = std::result::Result<Vec<Arc<Event>>, ReadError>;

/// In the order of their times. An event without one arrives with the event before it, or else at `start`.
pub(super) fn read(path: &Path, jobs: &JobBook, start: Moment) -> Result<Vec<Arc<Event>>> {
    let (bytes, name) = (input::read(path)?, path.display());
    let body = text::decode(&bytes);
    let mut events = on_every_core(&body, jobs).map_err(|error| {
        // Read whole, a fault has its place in the file and not in its line.
        let error = read_events(&body, usize::MAX).err().unwrap_or(error);
        if let ReadError::Field { item, error } = &error
            && let Some(line) = line_of(&body, *item)
        {
            return format!("{name}:{line}: {error}");
        }
        format!("{name}: {error}")
    })?;
    let mut last = start;
    for event in &mut events {
        if event.time == UNTIMED {
            Arc::make_mut(event).time = last;
        }
        last = event.time;
    }
    events.sort_by_cached_key(|event| event.time);
    Ok(events)
}

fn on_every_core(body: &str, jobs: &JobBook) -> Events {
    let items = items(body).map_err(|cause| ReadError::Malformed { item: 0, cause: cause.to_string() })?;
    let share = items.len() / thread::available_parallelism().map_or(1, usize::from) + 1;
    thread::scope(|scope| {
        let read = |(number, items)| scope.spawn(move || one_by_one(items, number * share, jobs));
        let mut events = Vec::with_capacity(items.len());
        for reader in items.chunks(share).enumerate().map(read).collect::<Vec<_>>() {
            events.extend(reader.join().expect("reading an event does not panic")?);
        }
        Ok(events)
    })
}

/// All the drafts at once would take as much memory again as the events.
fn one_by_one(items: &[&RawValue], first: usize, jobs: &JobBook) -> Events {
    let mut events = Vec::with_capacity(items.len());
    for (item, value) in (first..).zip(items) {
        if !value.get().starts_with('{') {
            return Err(ReadError::Malformed { item, cause: "it is not an object".into() });
        }
        for draft in read_events(value.get(), 1)? {
            events.push(draft.settle(jobs, UNTIMED).map_err(|error| ReadError::Field { item, error })?.into());
        }
    }
    Ok(events)
}

/// The text of each event.
fn items(body: &str) -> serde_json::Result<Vec<&RawValue>> {
    let mut items = Vec::new();
    for value in values(body) {
        match value? {
            array if array.get().starts_with('[') => items.extend(serde_json::from_str::<Vec<&RawValue>>(array.get())?),
            value => items.push(value),
        }
    }
    Ok(items)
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
