//! Loads WebAssembly components and calls them within limits. A plugin reaches nothing but its arguments.
//!
//! Work is split by lifetime: a [`Sandbox`] per process, a [`Plugin`] per component, and a [`Runner`] per thread
//! of work, which keeps an instance alive between calls. Calls block, so keep them off async worker threads.

mod cache;
mod guest;
mod load;
mod output;
mod runner;
mod ticker;
mod worlds;

use std::time::Duration;

pub use load::{LoadError, Plugin, Sandbox};
pub use runner::{Fault, Runner, UseId};
pub use worlds::{Condition, Formatter, Source, Template, World, wit};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub memory_bytes: usize,
    /// For one call. Time that the host spends off the processor does not count.
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: 128 << 20, timeout: Duration::from_millis(250) }
    }
}
