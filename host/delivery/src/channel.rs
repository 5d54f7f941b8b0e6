use std::sync::Arc;

use crate::transport::Transport;
use crate::{Formatter, Rate, Schedule, Secrets};

/// A configured destination.
pub struct Channel {
    pub name: Arc<str>,
    /// Makes a formatter with this channel's settings.
    pub formatter: Box<dyn Fn() -> Box<dyn Formatter> + Send + Sync>,
    pub transport: Transport,
    /// All of them hold.
    pub rates: Vec<Rate>,
    /// How many requests may be under way.
    pub concurrency: usize,
    pub schedule: Schedule,
    /// Build and record each request, and send nothing.
    pub dry_run: bool,
    pub secrets: Secrets,
}
