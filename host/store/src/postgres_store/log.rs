//! The intake log, and the rulings on its events.

use std::collections::BTreeSet;
use std::iter::repeat;
use std::sync::Arc;

use foldhash::HashMap;
use runbell_engine::{Event, EventId, Moment};
use tokio_postgres::Row;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::line::{Line, Values, only, values};
use super::pack::{column, encode, pack, signed, unpack};
use crate::blocks::{self, BlockNumbers, EventBlock, NewEvents};
use crate::{Admission, DUPLICATE_WINDOW, Result, Ruling, StoredEvent};

/// Each node's appends are blocks of their own, and one commit should decide many.
const UNDECIDED_BLOCKS: i64 = 32;

type Identity = [u8; 16];

fn identity(event: &Event) -> Option<Identity> {
    Some(xxh3_128(&encode(&event.identity()?)).to_be_bytes())
}

pub(super) fn job_hash(job: &str) -> i64 {
    xxh3_64(job.as_bytes()).cast_signed()
}

fn last_id((number, block): &(u64, EventBlock)) -> i64 {
    signed(blocks::id(*number, block.events.len() - 1))
}

/// The rows of `jobs` for some events, each given with the last id of its block.
pub(super) fn job_values<'a>(events: impl Iterator<Item = (&'a Arc<Event>, i64)>) -> Values {
    let rows: BTreeSet<_> = events.map(|(event, last)| (job_hash(&event.job), last)).collect();
    values![column(&rows, |row| row.0), column(&rows, |row| row.1)]
}

/// For `add_events`.
pub(super) fn event_values(blocks: &[(u64, EventBlock)], arrival: Moment) -> Values {
    let events = blocks.iter().flat_map(|(number, block)| block.numbered(*number));
    let identities: HashMap<_, _> = events.filter_map(|(id, event)| Some((identity(event)?, signed(id.0)))).collect();
    let mut values = values![arrival.0, column(blocks, last_id), column(blocks, |(_, block)| pack(block))];
    values.extend(job_values(blocks.iter().flat_map(|block| block.1.events.iter().zip(repeat(last_id(block))))));
    values.extend(values![column(&identities, |(hash, _)| hash.to_vec()), column(&identities, |(_, id)| *id)]);
    values
}

/// For `add_rulings`.
pub(super) fn ruling_values(rulings: &[(EventId, Ruling)]) -> Values {
    let rows = || rulings.chunk_by(|(a, _), (b, _)| blocks::place(a.0).0 == blocks::place(b.0).0);
    let lasts = column(rows(), |row| signed(row[row.len() - 1].0.0));
    values![lasts, column(rows(), |row| pack(&column(row, |(_, ruling)| ruling)))]
}

/// Blocks are packed before the server sees them, so it is tried as if none were a duplicate, and then again without
/// those that were.
pub(super) fn append(line: &Line, holder: i64, events: Vec<Arc<Event>>, now: Moment) -> Result<Vec<Admission>> {
    let events = column(events, |event| (identity(&event), event));
    let mut stored = HashMap::<Vec<u8>, i64>::default();
    loop {
        let (mut new, mut numbers, mut firsts) = (NewEvents::default(), BlockNumbers::after(None), HashMap::default());
        // Each with whether its id is one that the server has yet to shift.
        let admissions = column(&events, |(identity, event)| {
            if let Some(original) = identity.and_then(|identity| stored.get(&identity[..])) {
                return (Admission { id: EventId(original.cast_unsigned()), duplicate: true }, false);
            }
            if let Some(first) = identity.and_then(|identity| firsts.get(&identity)) {
                return (Admission { id: *first, duplicate: true }, true);
            }
            let id = new.push(event.clone(), &mut numbers, now);
            firsts.extend(identity.map(|identity| (identity, id)));
            (Admission { id, duplicate: false }, true)
        });

        let mut shift = 0;
        if !new.blocks.is_empty() {
            let mut values = values![holder, (now - DUPLICATE_WINDOW).0];
            values.extend(event_values(&new.blocks, now));
            let sql = "call append($1, $2, $3, $4, $5, $6, $7, $8, $9, null, null, null)";
            let answer = only(line.write(sql, values, events.len())?)?;
            if let Some(known) = answer.get::<_, Option<Vec<Vec<u8>>>>(1) {
                stored.extend(known.into_iter().zip(answer.get::<_, Vec<i64>>(2)));
                continue;
            }
            shift = answer.get::<_, i64>(0).cast_unsigned();
        }
        return Ok(column(admissions, |(admission, is_new)| Admission {
            id: EventId(admission.id.0 + if is_new { shift } else { 0 }),
            ..admission
        }));
    }
}

pub(super) fn undecided(line: &Line) -> Result<Vec<(EventId, Arc<Event>)>> {
    let sql = "with decided as (select coalesce(max(last), 0) as reached from rulings)
        select last, packed, (table decided) from events where last > (table decided) order by last limit $1";
    let mut found = Vec::new();
    for row in line.call(sql, values![UNDECIDED_BLOCKS])? {
        let (block, decided) = (unpack::<EventBlock>(row.get(1))?, EventId(row.get::<_, i64>(2).cast_unsigned()));
        let events = block.numbered(blocks::place(row.get::<_, i64>(0).cast_unsigned()).0);
        found.extend(events.filter(|(id, _)| *id > decided).map(|(id, event)| (id, event.clone())));
    }
    Ok(found)
}

/// The events in a row of the view `history`, oldest first.
pub(super) fn stored_events(row: &Row) -> Result<Vec<StoredEvent>> {
    let (block, mut rulings) = (unpack::<EventBlock>(row.get("packed"))?, Vec::new());
    for packed in row.get::<_, Vec<&[u8]>>("rulings") {
        rulings.extend(unpack::<Vec<Ruling>>(packed)?);
    }
    for packed in row.get::<_, Vec<&[u8]>>("sequels") {
        let (id, sequel): (EventId, Ruling) = unpack(packed)?;
        if let Some(ruling) = rulings.get_mut(blocks::place(id.0).1) {
            ruling.extend(sequel);
        }
    }
    let (mut rulings, number) = (rulings.into_iter(), blocks::place(row.get::<_, i64>("last").cast_unsigned()).0);
    Ok(column(block.numbered(number), |(id, event)| StoredEvent {
        id,
        received_at: block.received_at,
        event: event.clone(),
        ruling: rulings.next(),
    }))
}
