//! Write plugins for Runbell.
//!
//! A plugin is its settings, one trait and one macro. Build it as a `cdylib` for `wasm32-wasip2`, and test it
//! natively with [`testing`].
//!
//! ```
//! use runbell_sdk::condition::{Answer, Condition};
//! use runbell_sdk::{Context, Event, Result};
//!
//! /// Tells only of jobs that keep failing.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! #[serde(deny_unknown_fields)]
//! struct Persistent {
//!     /// How many runs in a row must have failed.
//!     runs: u32,
//! }
//!
//! impl Condition for Persistent {
//!     fn evaluate(&self, _event: &Event, context: &Context) -> Result<Answer> {
//!         let streak = context.history.streak;
//!         Ok(Answer::when(streak >= self.runs, format!("{streak} failed in a row")))
//!     }
//! }
//!
//! runbell_sdk::export_condition!(Persistent);
//! ```

#[doc(hidden)]
pub mod bindings;
pub mod condition;
mod error;
mod event;
pub mod formatter;
pub mod log;
mod message;
mod settings;
pub mod source;
pub mod template;
pub mod testing;
pub mod text;
mod time;

pub use bindings::types::{
    Context, DirtyRows, Event, Fact, FieldChange, History, Link, Message, NodeError, Pairs, PastRun, Time,
};
pub use error::{Error, Result};
pub use event::Field;
pub use message::{Language, Severity};
pub use settings::{Secret, Settings};

/// The first value under `name`.
pub fn lookup<'a>(pairs: &'a Pairs, name: &str) -> Option<&'a str> {
    pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}
