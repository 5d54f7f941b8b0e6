//! What the engine remembers, and what of it has changed since the last commit.

mod job;
mod pending;
mod run;
mod runs;
mod table;
mod tally;
mod watch;

use std::cell::OnceCell;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::job::{History, JobKey, PastRun};
pub(crate) use self::job::{JobState, Told, Trouble};
pub(crate) use self::pending::{Alerted, Escalation, Gathered, Gathering, RuleJob, Untold};
pub(crate) use self::run::{About, Alarm, Run};
pub(crate) use self::runs::{FailedTask, Promise, RunKey, TaskKey};
use self::table::{Due, Table};
pub(crate) use self::tally::{Tally, TallyKey};
pub(crate) use self::watch::{Context, Dirt, JobEnv, RunDirt, Schema, TableKey, Watch};
use crate::silence::SilenceIndex;
use crate::{Moment, Policy, Silence, SilenceId, Switch, Switched, Topic};

/// How long something is remembered that nothing has come to close, such as a failed task whose workflow never ends.
pub(crate) const FORGET_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

macro_rules! tables {
    ($($table:ident: $record:ident($key:ty, $value:ty),)*) => {
        /// A piece of state as it is stored. One without a value removes what was stored under its key.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub enum Record {
            $($record(Arc<$key>, Option<Arc<$value>>),)*
        }

        impl Record {
            /// Equal for records that replace each other.
            pub fn key(&self) -> impl Hash + Eq + '_ {
                #[derive(Hash, PartialEq, Eq)]
                enum Key<'a> {
                    $($record(&'a $key),)*
                }
                match self {
                    $(Self::$record(key, _) => Key::$record(key),)*
                }
            }

            pub fn is_removal(&self) -> bool {
                match self {
                    $(Self::$record(_, value) => value.is_none(),)*
                }
            }
        }

        #[derive(Debug, Default)]
        pub(crate) struct State {
            $(pub $table: Table<$key, $value>,)*
            /// Made when it is next needed after a silence is added or restored.
            pub silence_index: OnceCell<SilenceIndex>,
        }

        impl State {
            pub fn restore(&mut self, record: Record) {
                self.silence_index.take();
                match record {
                    $(Record::$record(key, value) => self.$table.restore(key, value),)*
                }
            }

            pub fn take_changes(&mut self) -> Vec<Record> {
                let mut changes = Vec::new();
                $(changes.extend(self.$table.take_changes().map(|(key, value)| Record::$record(key, value)));)*
                changes
            }

            pub fn forget_changes(&mut self) {
                $(self.$table.forget_changes();)*
            }

            pub fn next_due(&self) -> Option<Moment> {
                [$(self.$table.next_due(),)*].into_iter().flatten().min()
            }
        }
    };
}

tables! {
    jobs: Job(JobKey, JobState),
    runs: Run(RunKey, Run),
    promises: Promise(RunKey, Promise),
    failed_tasks: FailedTask(TaskKey, FailedTask),
    switches: Switch(Switch, Switched),
    silences: Silence(SilenceId, Silence),
    tallies: Tally(TallyKey, Tally),
    untold: Untold(RuleJob, Untold),
    gatherings: Gathering(Arc<str>, Gathering),
    gathered: Gathered(RuleJob, Gathered),
    escalations: Escalation(RuleJob, Escalation),
    watches: Watch(JobEnv, Watch),
    dirt: Dirt(JobEnv, Dirt),
    run_dirt: RunDirt(RunKey, RunDirt),
    schemas: Schema(TableKey, Schema),
    alerted: Alerted((Topic, String), Alerted),
}

impl State {
    pub fn is_on(&self, switch: &Switch, policy: &Policy) -> bool {
        self.switches.get(switch).map_or_else(|| policy.is_on(switch), |switched| switched.on)
    }
}

impl Due for Switched {}

impl Due for Silence {
    fn due(&self) -> Option<Moment> {
        Some(self.ends_at)
    }
}
