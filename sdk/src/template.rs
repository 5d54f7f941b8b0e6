//! Plugins that put an event into words.

use crate::bindings::Exported;
use crate::bindings::template::exports::runbell::plugin::template as wit;
use crate::{Context, Event, Language, Message, Result, Settings, settings};

pub use wit::Brief;

/// Export it with [`export_template!`](crate::export_template).
pub trait Template: Settings {
    /// Set it to false if the plugin never looks at `context.history.runs`: the host then saves copying them.
    const READS_PAST_RUNS: bool = true;

    /// Returns plain text only: each channel's formatter escapes all of it. After an error the host sends the
    /// built-in text.
    fn render(&self, event: &Event, context: &Context, brief: &Brief) -> Result<Message>;
}

impl Brief {
    /// The language to write in.
    pub fn language(&self) -> Language {
        Language::from_tag(&self.language)
    }
}

/// Makes a [`Template`] this component's export.
#[macro_export]
macro_rules! export_template {
    ($plugin:ty) => {
        $crate::export_world!($plugin, template, export_template_world);
    };
}

impl<T: Template> wit::Guest for Exported<T> {
    type Configured = Self;

    fn describe() -> wit::Description {
        settings::describe::<T>(T::READS_PAST_RUNS)
    }
}

impl<T: Template> wit::GuestConfigured for Exported<T> {
    fn create(settings: String) -> std::result::Result<wit::Configured, String> {
        Ok(wit::Configured::new(Self(T::from_json(&settings)?)))
    }

    fn render(&self, event: Event, context: Context, brief: Brief) -> std::result::Result<Message, String> {
        Ok(self.0.render(&event, &context, &brief)?)
    }
}
