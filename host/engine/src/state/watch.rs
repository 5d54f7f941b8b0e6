//! What the monitors remember.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Due, JobKey};
use crate::event::DirtyRows;
use crate::{Event, EventId, Moment};

/// Senders can put anything in a reason, so beyond this many kinds they are counted together.
const MOST_DIRT_KINDS: usize = 1000;
const OTHER_DIRT: &str = "other";

/// A job in one environment, all of its instances together.
pub(crate) type JobEnv = (String, Option<String>);

/// What a job's events have said of it, so that rules select and address an alarm as they would those.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Context {
    workflow: Option<String>,
    group: Option<String>,
    owner: Option<String>,
    creator: Option<String>,
    labels: Vec<(String, String)>,
}

impl Context {
    pub fn learn(&mut self, event: &Event) {
        let known = [&mut self.workflow, &mut self.group, &mut self.owner, &mut self.creator];
        for (known, told) in known.into_iter().zip([&event.workflow, &event.group, &event.owner, &event.creator]) {
            if told.is_some() {
                known.clone_from(told);
            }
        }
        if !event.labels.is_empty() {
            self.labels.clone_from(&event.labels);
        }
    }

    /// What the event says itself comes first.
    pub fn fill(&self, event: Event) -> Event {
        let mut both = self.clone();
        both.learn(&event);
        let Self { workflow, group, owner, creator, labels } = both;
        Event { workflow, group, owner, creator, labels, ..event }
    }
}

/// A job's `schedule` and `finish_by` in one environment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    /// What is expected, in words. When they change, the past is settled.
    pub terms: String,
    /// Expected runs and deadlines up to these times have been dealt with.
    pub runs_settled: Moment,
    pub deadlines_settled: Moment,
    /// When the latest scheduled run began, and when one last succeeded.
    pub last_life: Option<Moment>,
    pub last_success: Option<Moment>,
    /// When it was last paused or resumed, and whether paused.
    pub pause: (Moment, bool),
    pub(crate) context: Context,
    /// Where its alarms have gone, which the next success of any instance closes.
    pub alarmed: Option<JobKey>,
    pub due: Option<Moment>,
}

impl Due for Watch {
    fn due(&self) -> Option<Moment> {
        self.due
    }
}

/// Dirty rows by reason and object.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DirtCounts(BTreeMap<(String, Option<String>), u64>);

impl DirtCounts {
    pub fn add(&mut self, dirty: &[DirtyRows]) {
        for rows in dirty {
            let mut key = (rows.reason.clone(), rows.object.clone());
            if self.0.len() >= MOST_DIRT_KINDS && !self.0.contains_key(&key) {
                key = (OTHER_DIRT.into(), None);
            }
            let count = self.0.entry(key).or_default();
            *count = count.saturating_add(rows.count);
        }
    }

    /// Largest first.
    pub fn rows(&self) -> Vec<DirtyRows> {
        let mut rows: Vec<_> = self
            .0
            .iter()
            .map(|((reason, object), &count)| DirtyRows { reason: reason.clone(), count, object: object.clone() })
            .collect();
        rows.sort_by_key(|rows| std::cmp::Reverse(rows.count));
        rows
    }
}

/// A pipeline's dirty rows since its creation or the last reset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Dirt {
    pub(crate) counts: DirtCounts,
    /// Those that count against `dirty_limit`.
    pub counted: u64,
    /// The limit whose reaching has been raised.
    pub raised_limit: u32,
}

impl Due for Dirt {}

/// One run's dirty rows, for the rules with `dirty_summary`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunDirt {
    /// The latest event that brought some.
    pub id: EventId,
    pub(crate) context: Context,
    /// By reason alone.
    pub(crate) counts: DirtCounts,
    /// If the run never ends, the summary goes then.
    pub due: Moment,
}

impl Due for RunDirt {
    fn due(&self) -> Option<Moment> {
        Some(self.due)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableKey {
    pub env: Option<String>,
    pub node: String,
    pub table: String,
}

/// A table's fields, by name and type, as they were last seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub fields: Vec<(String, String)>,
    pub seen_at: Moment,
}

impl Due for Schema {}
