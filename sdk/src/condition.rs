//! Plugins that decide whether a rule tells anyone.

use crate::bindings::Exported;
use crate::bindings::condition::exports::runbell::plugin::condition as wit;
use crate::{Context, Event, Result, Settings, Time, settings};

pub use wit::{Answer, Choice};

/// Export it with [`export_condition!`](crate::export_condition).
pub trait Condition: Settings {
    /// Set it to false if the plugin never looks at `context.history.runs`: the host then saves copying them.
    const READS_PAST_RUNS: bool = true;

    /// An error lets the notification through, marked.
    fn evaluate(&self, event: &Event, context: &Context) -> Result<Answer>;
}

impl Answer {
    /// Yes when `holds`, else no. The reason is recorded with the rule's decision.
    pub fn when(holds: bool, reason: impl Into<String>) -> Self {
        Self { choice: if holds { Choice::Yes } else { Choice::No }, reason: reason.into() }
    }

    /// Tell, but not until `time`.
    pub fn not_before(time: Time, reason: impl Into<String>) -> Self {
        Self { choice: Choice::NotBefore(time), reason: reason.into() }
    }
}

/// Makes a [`Condition`] this component's export.
#[macro_export]
macro_rules! export_condition {
    ($plugin:ty) => {
        $crate::export_world!($plugin, condition, export_condition_world);
    };
}

impl<T: Condition> wit::Guest for Exported<T> {
    type Configured = Self;

    fn describe() -> wit::Description {
        settings::describe::<T>(T::READS_PAST_RUNS)
    }
}

impl<T: Condition> wit::GuestConfigured for Exported<T> {
    fn create(settings: String) -> std::result::Result<wit::Configured, String> {
        Ok(wit::Configured::new(Self(T::from_json(&settings)?)))
    }

    fn evaluate(&self, event: Event, context: Context) -> std::result::Result<Answer, String> {
        Ok(self.0.evaluate(&event, &context)?)
    }
}
