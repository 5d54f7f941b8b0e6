//! A file of events, which may have millions.

use std::path::Path;
use std::thread;

use runbell_engine::event::{ReadError, read_events};
use runbell_engine::{Event, JobBook, Moment};
use serde_json::value::RawValue;

/// An event's time until it is known which event comes before it.
const UNTIMED: Moment = Moment(i64::MIN);

/// An event that has been checked. It is read again when its turn comes, which is quicker than finding memory for all.
pub(super) struct Entry<'a> {
    pub time: Moment,
    text: &'a RawValue,
}

impl Entry<'_> {
    pub fn event(&self, jobs: &JobBook) -> Event {
        read(self.text, 0, jobs, self.time).expect("it has been read before")
    }
}

/// In the order of their times. An event without one arrives with the event before it, or else at `start`.
pub(super) fn entries<'a>(body: &'a str, path: &Path, jobs: &JobBook, start: Moment) -> Result<Vec<Entry<'a>>, String> {
    let mut entries = on_every_core(body, jobs).map_err(|error| {
        // Read whole, a fault has its place in the file and not in its line.
        let (name, error) = (path.display(), read_events(body, usize::MAX).err().unwrap_or(error));
        if let ReadError::Field { item, error } = &error
            && let Some(line) = line_of(body, *item)
        {
            return format!("{name}:{line}: {error}");
        }
        format!("{name}: {error}")
    })?;
    let mut last = start;
    for entry in &mut entries {
        if entry.time == UNTIMED {
            entry.time = last;
        }
        last = entry.time;
    }
    entries.sort_by_key(|entry| entry.time);
    Ok(entries)
}

fn on_every_core<'a>(body: &'a str, jobs: &JobBook) -> Result<Vec<Entry<'a>>, ReadError> {
    let items = items(body).map_err(|cause| ReadError::Malformed { item: 0, cause: cause.to_string() })?;
    let mut entries: Vec<_> = items.into_iter().map(|text| Entry { time: UNTIMED, text }).collect();
    let share = entries.len() / crate::threads::cores() + 1;
    let check = |number: usize, entries: &mut [Entry<'_>]| {
        (number * share..)
            .zip(entries)
            .try_for_each(|(item, entry)| read(entry.text, item, jobs, UNTIMED).map(|event| entry.time = event.time))
    };
    thread::scope(|scope| {
        let shares = entries.chunks_mut(share).enumerate();
        let readers: Vec<_> = shares.map(|(number, entries)| scope.spawn(move || check(number, entries))).collect();
        readers.into_iter().try_for_each(|reader| reader.join().expect("reading an event does not panic"))
    })?;
    Ok(entries)
}

fn read(text: &RawValue, item: usize, jobs: &JobBook, arrival: Moment) -> Result<Event, ReadError> {
    let draft = read_events(text.get(), 1)?.pop().filter(|_| text.get().starts_with('{'));
    let draft = draft.ok_or_else(|| ReadError::Malformed { item, cause: "it is not an object".into() })?;
    draft.settle(jobs, arrival).map_err(|error| ReadError::Field { item, error })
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
