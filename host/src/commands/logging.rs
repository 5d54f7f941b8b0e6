use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Args)]
pub(super) struct Logging {
    /// How the log on standard error is written
    #[arg(long, env = "RUNBELL_LOG_FORMAT", value_enum, ignore_case = true, default_value_t = Format::Text)]
    log_format: Format,
    /// error, warn, info or debug
    #[arg(long, env = "RUNBELL_LOG", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    pub const WARNINGS: Self = Self { log_format: Format::Text, log_level: LevelFilter::WARN };

    pub fn is_json(&self) -> bool {
        matches!(self.log_format, Format::Json)
    }

    pub fn start(&self) {
        // Libraries log the addresses that they call, and those are secrets.
        let logger = tracing_subscriber::registry().with(Targets::new().with_target("runbell", self.log_level));
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        match self.log_format {
            Format::Text => logger.with(lines.with_ansi(std::io::stderr().is_terminal())).init(),
            Format::Json => logger.with(lines.json().flatten_event(true)).init(),
        }
    }
}
