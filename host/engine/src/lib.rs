//! Runbell's decisions: `(state, event, now) -> effects`, each with its reason.
//!
//! Nothing here does I/O or reads a clock. The driver hands in the time and the [`Plugins`], and commits what
//! comes back. Types that derive `Deserialize` are stored in a format without field names: changing their fields
//! changes the store's format, and their enums may only grow at the end.

mod decision;
mod engine;
pub mod event;
mod id;
mod jobs;
mod notification;
mod pattern;
mod plugins;
mod rules;
mod state;
pub mod text;
mod time;

pub use decision::{Decision, Outcome, Reason};
pub use engine::{Effects, Engine, Policy};
pub use event::{Event, Kind};
pub use id::{DeliveryId, EventId};
pub use jobs::{JobBook, JobSettings};
pub use notification::{Addressee, Fact, Language, Link, Message, Notification, Recipient, Target};
pub use pattern::{Pattern, PatternError};
pub use plugins::{Answer, Choice, ConditionId, Fault, Plugins, Subject, TemplateId};
pub use rules::{Audience, Channel, Condition, Rule, RuleBook, To};
pub use state::{History, PastRun, Record};
pub use time::{Moment, TimeError};
