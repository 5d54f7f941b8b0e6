//! Joins the sandbox to the engine, to delivery and to the API, none of which know of WebAssembly.

mod catalog;
mod convert;
mod formatter;
mod rules;
mod source;

pub use catalog::{Catalog, FORMATTERS, JINJA, OPENLINEAGE, SOURCES};
pub use formatter::{ChannelFormatter, Voice};
pub use rules::{RulePlugins, Uses};
pub use source::{DraftSchema, Harvest, Source, Sources};
