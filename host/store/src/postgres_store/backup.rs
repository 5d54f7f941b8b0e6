//! Everything out, and everything in. Each is one transaction, on a connection of its own.

use std::collections::VecDeque;
use std::sync::Arc;

use runbell_engine::{DeliveryId, EventId, Moment};

use super::line::{Database, Line, values};
use super::outbox::{self, MessageBlock};
use super::pack::{column, decode, signed, unpack};
use super::{journal, log};
use crate::blocks::{self, EventBlock};
use crate::{Attempted, Folder, Note, Piece, Progress, Result, Snapshot, Standing, State, Waiting};

const BLOCKS_AT_ONCE: i64 = 32;
const NOTES_AT_ONCE: i64 = 1024;

pub(super) fn snapshot(database: &Arc<Database>) -> Result<Box<dyn Snapshot>> {
    let line = database.connect(None)?;
    // The first query fixes the moment.
    line.script("begin isolation level repeatable read read only; select from format".into())?;
    Ok(Box::new(Reading { line, next: Some(Part::Events(0)), ready: VecDeque::new() }))
}

/// Each with the key of the last row that was read.
#[derive(Clone, Copy)]
enum Part {
    Events(i64),
    Deliveries(i64),
    State(i64),
    Notes(i16, i64, i64),
}

struct Reading {
    line: Line,
    next: Option<Part>,
    ready: VecDeque<Piece>,
}

impl Reading {
    /// Reads some pieces, and gives where to go on.
    fn read(&mut self, part: Part) -> Result<Option<Part>> {
        let page = |sql, after: i64| self.line.call(sql, values![after, BLOCKS_AT_ONCE]);
        Ok(match part {
            Part::Events(after) => {
                let rows = page("select * from history where last > $1 order by last limit $2", after)?;
                for row in &rows {
                    let block = log::stored_events(row)?;
                    let (first, received_at) = (block[0].id, block[0].received_at);
                    let events = column(block, |stored| (stored.event, stored.ruling));
                    self.ready.push_back(Piece::Events { first, received_at, events });
                }
                Some(rows.last().map_or(Part::Deliveries(0), |row| Part::Events(row.get("last"))))
            }
            Part::Deliveries(after) => {
                let rows = page("select block, packed from messages where block > $1 order by block limit $2", after)?;
                let Some(last) = rows.last().map(|row| row.get::<_, i64>(0)) else { return Ok(Some(Part::State(0))) };
                let sql = "select * from deliveries where state in (0, 1, 2) and id >= $1 and id < $2 order by id";
                let start_after = |block: i64| signed(blocks::id(block.cast_unsigned() + 1, 0));
                let deliveries = self.line.call(sql, values![start_after(after), start_after(last)])?;
                let by_block =
                    deliveries.chunk_by(|a, b| blocks::place(outbox::id(a).0).0 == blocks::place(outbox::id(b).0).0);
                for (row, deliveries) in rows.iter().zip(by_block) {
                    self.ready.push_back(Piece::Deliveries {
                        first: outbox::id(&deliveries[0]),
                        notifications: unpack(row.get(1))?,
                        standings: deliveries.iter().map(outbox::standing).collect::<Result<_>>()?,
                    });
                }
                Some(Part::Deliveries(last))
            }
            Part::State(after) => {
                let rows =
                    page("select serial, packed from journal where serial > $1 order by serial limit $2", after)?;
                for row in &rows {
                    self.ready.push_back(Piece::State(unpack(row.get(1))?));
                }
                Some(rows.last().map_or(Part::Notes(-1, 0, 0), |row| Part::State(row.get(0))))
            }
            Part::Notes(shelf, folder, item) => {
                let rows = self.line.call(
                    "select * from notes where (shelf, folder, item) > ($1, $2, $3)
                    order by shelf, folder, item limit $4",
                    values![shelf, folder, item, NOTES_AT_ONCE],
                )?;
                let note = |row: &tokio_postgres::Row| {
                    // A shelf's number is also how it is encoded.
                    let shelf = decode(&[row.get::<_, i16>("shelf") as u8])?;
                    let folder = Folder { shelf, number: row.get::<_, i64>("folder").cast_unsigned() };
                    Ok(Note { folder, item: outbox::item(row), value: row.get("value") })
                };
                let Some(last) = rows.last() else { return Ok(None) };
                self.ready.push_back(Piece::Notes(rows.iter().map(note).collect::<Result<_>>()?));
                Some(Part::Notes(last.get("shelf"), last.get("folder"), last.get("item")))
            }
        })
    }
}

impl Iterator for Reading {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Result<Piece>> {
        while self.ready.is_empty() {
            let part = self.next.take()?;
            match self.read(part) {
                Ok(next) => self.next = next,
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl Snapshot for Reading {
    fn size(&self) -> u64 {
        // Counting years of history could outlast a call's patience, so past a point it takes the server's estimate.
        let sql = "select ((select coalesce(sum((last & 127) + 1), 0) from (select last from events limit $1) blocks)
                * greatest(1, (select reltuples from pg_class where oid = 'events'::regclass) / $1)
            + greatest(
                (select count(*) from (select from deliveries limit $1) counted),
                (select reltuples from pg_class where oid = 'deliveries'::regclass and reltuples > $1)
            ))::bigint";
        self.line.one(sql, values![100_000_i64]).map_or(0, |row| row.get::<_, i64>(0).cast_unsigned())
    }
}

/// One that is cut short leaves nothing, since its connection closes before the commit.
pub(super) fn restore(
    database: &Arc<Database>,
    holder: i64,
    pieces: &mut dyn Iterator<Item = Result<Piece>>,
) -> Result<()> {
    let line = database.connect(None)?;
    line.script(format!("begin; select begin_restore({holder})"))?;
    for piece in pieces {
        match piece? {
            Piece::Events { first, received_at, events } => {
                let (events, rulings): (Vec<_>, Vec<_>) = events.into_iter().unzip();
                let block = [(blocks::place(first.0).0, EventBlock { received_at, events })];
                line.call("select add_events($1, $2, $3, $4, $5, $6, $7)", log::event_values(&block, received_at))?;
                let rulings: Vec<_> = (first.0..).map(EventId).zip(rulings.into_iter().flatten()).collect();
                line.call("select add_rulings($1, $2)", log::ruling_values(&rulings))?;
            }
            Piece::Deliveries { first, notifications, standings } => {
                restore_deliveries(&line, first, notifications, standings)?;
            }
            Piece::State(records) => drop(line.call("select add_state($1)", values![journal::blocks(&records)])?),
            Piece::Notes(notes) => drop(line.call("select keep_notes($1, $2, $3, $4)", outbox::note_values(&notes))?),
        }
    }
    line.script("commit".into())
}

fn restore_deliveries(line: &Line, first: DeliveryId, block: MessageBlock, standings: Vec<Standing>) -> Result<()> {
    let decided = block.first().map_or(Moment(0), |first| first.decided_at);
    let waiting = Waiting::all_in(&block, first, decided);
    let mut moves = Vec::new();
    for (&Waiting { id, .. }, Standing { state, progress, attempts }) in waiting.iter().zip(standings) {
        // Another store's fences mean nothing here.
        let (progress, mut attempts) = (Progress { revived_under: None, ..progress }, attempts.into_iter());
        let last = Attempted { id, attempt: attempts.next_back(), state, progress };
        moves.extend(attempts.map(|attempt| Attempted { id, attempt: Some(attempt), state: State::Pending, progress }));
        moves.push(last);
    }
    let values = outbox::delivery_values(&[(blocks::place(first.0).0, block)], &Vec::from_iter(&waiting), decided);
    line.call("select add_deliveries($1, $2, $3, $4, $5, $6, $7, $8)", values)?;
    let values = outbox::move_values(State::Pending, &moves);
    line.call("select move_deliveries($1, $2, $3, $4, $5, $6)", values).map(drop)
}
