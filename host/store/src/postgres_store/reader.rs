use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use runbell_engine::{DeliveryId, EventId, Moment};
use tokio_postgres::Row;

use super::line::{Database, Pool, values};
use super::log::{job_hash, stored_events};
use super::outbox::{self, MessageBlock};
use super::pack::{column, decode, signed, unpack};
use crate::blocks;
use crate::{
    Backlog, Delivery, Error, Folder, NodeStatus, Note, Page, Parcel, Reader, Result, Standing, State, StoredEvent,
    Waiting,
};

/// A block may have one event that is wanted, or 128.
const BLOCKS_AT_ONCE: usize = 32;
const BLOCKS_KEPT: usize = 8;

pub(super) struct PostgresReader {
    pool: Pool,
    /// Neighbours are read together, and a block never changes.
    recent: Mutex<VecDeque<(u64, Arc<MessageBlock>)>>,
}

impl PostgresReader {
    pub fn new(database: Arc<Database>) -> Self {
        Self { pool: Pool::new(database), recent: Mutex::default() }
    }

    /// None once it is trimmed.
    fn load_parcel(&self, id: DeliveryId) -> Result<Option<Parcel>> {
        let (number, slot) = blocks::place(id.0);
        let kept = self.recent.lock().iter().find(|(other, _)| *other == number).map(|(_, block)| block.clone());
        let block = match kept {
            Some(block) => block,
            None => {
                let rows = self.pool.call("select packed from messages where block = $1", values![signed(number)])?;
                let Some(row) = rows.first() else { return Ok(None) };
                let (block, mut recent) = (Arc::new(unpack::<MessageBlock>(row.get(0))?), self.recent.lock());
                recent.truncate(BLOCKS_KEPT - 1);
                recent.push_front((number, block.clone()));
                block
            }
        };
        Ok(Parcel::in_slot(&block, slot))
    }

    fn load_deliveries(&self, rows: Vec<Row>) -> Result<Vec<Delivery>> {
        let load = |row: &Row| {
            let (id, Standing { state, progress, attempts }) = (outbox::id(row), outbox::standing(row)?);
            Ok(self.load_parcel(id)?.map(|parcel| Delivery { id, parcel, state, progress, attempts }))
        };
        rows.iter().filter_map(|row| load(row).transpose()).collect()
    }
}

impl Reader for PostgresReader {
    fn event(&self, id: EventId) -> Result<Option<StoredEvent>> {
        let sql = "select * from history where last between $1 and $1 | 127::bigint";
        let block = self.pool.call(sql, values![signed(id.0)])?.first().map(stored_events).transpose()?;
        Ok(block.into_iter().flatten().find(|stored| stored.id == id))
    }

    fn events(&self, job: Option<&str>, page: Page<EventId>) -> Result<Vec<StoredEvent>> {
        let before = page.before.unwrap_or(EventId(u64::MAX));
        let (mut highest, mut found) = (signed(*blocks::ids(blocks::place(before.0).0).end()), Vec::new());
        while found.len() < page.limit {
            let wanted = BLOCKS_AT_ONCE.min(page.limit - found.len());
            let rows = match job {
                None => self.pool.call(
                    "select * from history where last <= $1 order by last desc limit $2",
                    values![highest, wanted as i64],
                ),
                Some(job) => self.pool.call(
                    "select * from history where last = any (array(
                        select last from jobs where job = $3 and last <= $1 order by last desc limit $2
                    )) order by last desc",
                    values![highest, wanted as i64, job_hash(job)],
                ),
            }?;
            for row in &rows {
                if found.len() < page.limit {
                    let is_wanted = |one: &StoredEvent| one.id < before && job.is_none_or(|job| one.event.job == job);
                    found
                        .extend(stored_events(row)?.into_iter().rev().filter(is_wanted).take(page.limit - found.len()));
                }
                highest = row.get::<_, i64>("last") - 1;
            }
            if rows.len() < wanted {
                break;
            }
        }
        Ok(found)
    }

    fn delivery(&self, id: DeliveryId) -> Result<Option<Delivery>> {
        let sql = "select * from deliveries where state in (0, 1, 2) and id = $1";
        Ok(self.load_deliveries(self.pool.call(sql, values![signed(id.0)])?)?.pop())
    }

    fn deliveries(&self, state: Option<State>, channel: Option<&str>, page: Page<DeliveryId>) -> Result<Vec<Delivery>> {
        let states = column(if state.is_some() { state.as_slice() } else { &State::ALL }, |state| *state as i16);
        let mut values = values![states, page.before.map_or(i64::MAX, |id| signed(id.0)), signed(page.limit as u64)];
        values.extend(channel.into_iter().flat_map(|name| values![name.as_bytes().to_vec()]));
        let sql = match channel {
            None => {
                "select d.* from unnest($1::smallint[]) wanted, lateral (
                    select * from deliveries where state = wanted and id < $2 order by id desc limit $3
                ) d order by id desc limit $3"
            }
            Some(_) => {
                "select d.* from unnest($1::smallint[]) wanted, lateral (
                    select * from deliveries
                    where channel = any (array[$4::bytea]) and state = wanted and id < $2
                    order by channel desc, id desc limit $3
                ) d order by id desc limit $3"
            }
        };
        self.load_deliveries(self.pool.call(sql, values)?)
    }

    fn waiting(&self, channel: Option<&str>, after: DeliveryId, limit: usize) -> Result<Vec<Waiting>> {
        let mut values = values![signed(after.0), signed(limit as u64)];
        values.extend(channel.into_iter().flat_map(|name| values![name.as_bytes().to_vec()]));
        let sql = match channel {
            None => {
                "select id, channel, place, progress from deliveries where state = 0 and id > $1 order by id limit $2"
            }
            Some(_) => {
                "select id, channel, place, progress from deliveries
                where channel = any (array[$3::bytea]) and state = 0 and id > $1 order by channel, id limit $2"
            }
        };
        self.pool.call(sql, values)?.iter().map(outbox::waiting).collect()
    }

    fn parcel(&self, id: DeliveryId) -> Result<Parcel> {
        self.load_parcel(id)?.ok_or_else(|| Error::Damaged(format!("{id} has no message")))
    }

    fn notes(&self, folder: Folder, page: Page<u64>) -> Result<Vec<Note>> {
        let Some(highest) = page.before.map_or(Some(u64::MAX), |item| item.checked_sub(1)) else {
            return Ok(Vec::new());
        };
        let rows = self.pool.call(
            "select item, value from notes where shelf = $1 and folder = $2 and item <= $3 order by item desc limit $4",
            values![
                folder.shelf as i16,
                folder.number.cast_signed(),
                outbox::stored_item(highest),
                signed(page.limit as u64)
            ],
        )?;
        Ok(column(rows, |row| Note { folder, item: outbox::item(&row), value: row.get("value") }))
    }

    fn nodes(&self) -> Result<Vec<NodeStatus>> {
        let sql = "select details, started_at, (extract(epoch from clock_timestamp() - heard_at) * 1000)::bigint,
            exists (select from lease where holder = nodes.holder and expires_at > clock_timestamp())
            from nodes order by name, heard_at desc";
        let status = |row: Row| {
            let silent_for = Duration::from_millis(row.get::<_, i64>(2).try_into().unwrap_or(0));
            Ok(NodeStatus { node: decode(row.get(0))?, started_at: Moment(row.get(1)), silent_for, leads: row.get(3) })
        };
        let mut nodes = self.pool.call(sql, values![])?.into_iter().map(status).collect::<Result<Vec<_>>>()?;
        // A beat that was held up can list a node again as it was before it lost its connection.
        nodes.dedup_by(|older, newer| older.node.name == newer.node.name && !older.is_online());
        Ok(nodes)
    }

    fn backlogs(&self) -> Result<BTreeMap<Arc<str>, Backlog>> {
        // Materialised, or the order of the index by channel would tempt the planner to read all of it.
        let sql = "with pending as materialized (select channel, since from deliveries where state = 0)
            select channel, count(*), min(since) from pending group by channel";
        let backlog = |row: &Row| Backlog { count: row.get::<_, i64>(1).cast_unsigned(), since: Moment(row.get(2)) };
        Ok(self.pool.call(sql, values![])?.iter().map(|row| (outbox::channel(row), backlog(row))).collect())
    }
}
