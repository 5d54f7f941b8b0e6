//! Error text is cut, wherever in the event it is. Only what cannot be cut is refused.

use serde_json::{Value, json};

use super::{Event, FieldError, NodeError};
use crate::text::cut;

const KIB: usize = 1024;
pub(super) const NAME_BYTES: usize = 16 * KIB;
/// For `message`, and for all of `errors` together.
const ERROR_BYTES: usize = 64 * KIB;
const NODES: usize = 500;
const NODE_NAME_BYTES: usize = KIB;
/// For a label, a reason, or a string inside oversized `data`.
const VALUE_BYTES: usize = 16 * KIB;
const WHOLE_DATA_BYTES: usize = 256 * KIB;
/// For a list inside oversized `data`.
const LIST_ITEMS: usize = 200;
const EVENT_BYTES: usize = 1024 * KIB;

pub(super) fn enforce(event: &mut Event) -> Result<(), FieldError> {
    if let Some(message) = &mut event.message {
        cut(message, ERROR_BYTES);
    }
    cut_errors(&mut event.errors);
    event.labels.iter_mut().for_each(|(_, value)| cut(value, VALUE_BYTES));
    event.dirty.iter_mut().for_each(|rows| cut(&mut rows.reason, VALUE_BYTES));
    if let Some(data) = event.data.as_mut().filter(|data| data.len() > WHOLE_DATA_BYTES) {
        let shorter = serde_json::from_str(data).ok().map(|mut value| {
            shorten(&mut value);
            value.to_string()
        });
        let note = || json!({"truncated": format!("[… {} bytes of data were left out …]", data.len())}).to_string();
        *data = shorter.filter(|shorter| shorter.len() <= 2 * WHOLE_DATA_BYTES).unwrap_or_else(note);
    }
    if event.weight() <= EVENT_BYTES {
        return Ok(());
    }
    let problem = format!("makes the event larger than {} MiB, even with long texts cut", EVENT_BYTES / KIB / KIB);
    Err(FieldError::new(heaviest_field(event), problem))
}

fn cut_errors(errors: &mut Vec<NodeError>) {
    if errors.len() > NODES {
        let message = format!("[… and {} more …]", errors.drain(NODES - 1..).len());
        errors.push(NodeError { node: None, message });
    }
    errors.iter_mut().filter_map(|error| error.node.as_mut()).for_each(|node| cut(node, NODE_NAME_BYTES));

    // The shortest go first, so that what they leave of their share passes to the longer ones.
    let mut messages: Vec<_> = errors.iter_mut().map(|error| &mut error.message).collect();
    messages.sort_by_key(|message| message.len());
    let (count, mut room) = (messages.len(), ERROR_BYTES);
    for (done, message) in messages.into_iter().enumerate() {
        cut(message, room / (count - done));
        room -= message.len();
    }
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) => cut(text, VALUE_BYTES),
        Value::Array(items) => {
            if let Some(excess) = items.len().checked_sub(LIST_ITEMS).filter(|excess| *excess > 0) {
                items.splice(LIST_ITEMS / 2..LIST_ITEMS / 2 + excess, [format!("[… {excess} more …]").into()]);
            }
            items.iter_mut().for_each(shorten);
        }
        Value::Object(fields) => fields.values_mut().for_each(shorten),
        _ => {}
    }
}

fn heaviest_field(event: &Event) -> &'static str {
    let without = |clear: fn(&mut Event)| {
        let mut lighter = event.clone();
        clear(&mut lighter);
        lighter.weight()
    };
    let remainders = [
        (without(|event| event.url = None), "url"),
        (without(|event| event.labels.clear()), "labels"),
        (without(|event| event.dirty.clear()), "dirty"),
        (without(|event| event.changes.clear()), "changes"),
    ];
    remainders.into_iter().min().map_or("labels", |(_, field)| field)
}
