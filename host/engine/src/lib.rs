//! Runbell's decisions: `(state, input, now) -> effects`, each with its reason.
//!
//! Nothing here does I/O or reads a clock. The driver hands in the time and the [`Plugins`], and commits what
//! comes back. Types that derive `Deserialize` are stored in a format without field names: changing their fields
//! changes the store's format, and their enums may only grow at the end.

mod alert;
mod channel_test;
mod decision;
mod engine;
pub mod event;
mod id;
mod notification;
mod pattern;
mod plugins;
pub mod policy;
mod silence;
mod state;
mod status;
mod switch;
pub mod text;
mod time;
mod turn;

pub use alert::{Alert, Alerting, Topic};
pub use channel_test::ChannelTest;
pub use decision::{Decision, Outcome, Reason};
pub use engine::{Effects, Engine};
pub use event::{Event, Kind};
pub use id::{DeliveryId, EventId, SilenceId};
pub use notification::{Addressee, Fact, Language, Link, Message, Notification, Recipient, Target};
pub use pattern::{Pattern, PatternError};
pub use plugins::{Answer, Brief, Choice, ConditionId, Fault, NoPlugins, Plugins, Subject, TemplateId};
pub use policy::{JobBook, Policy};
pub use silence::{Matchers, Silence};
pub use state::{History, JobKey, PastRun, Record};
pub use status::JobStatus;
pub use switch::{Switch, Switched};
pub use time::{Moment, TimeError};
pub use turn::{Handover, SeenSchema};
