//! For the authors of plugins. None of these needs a configuration or a running host.

mod inspect;
mod new;
mod trial;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use runbell_sandbox::{Condition, Formatter, Limits, Sandbox, Source, Template, World};

use super::Result;
use super::logging::Logging;
use crate::config::Server;
use crate::plugins::{built_in_names, built_in_wasm};

#[derive(Args)]
pub(super) struct Plugin {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Start a plugin: a Rust project with a test, and a copy of the SDK
    New(new::New),
    /// Show a plugin's kind, version, digest, imports and settings
    Inspect(inspect::Inspect),
    /// Run a plugin once, and show its result, log, time and memory. Nothing is sent
    Try(Box<trial::Trial>),
}

impl Plugin {
    pub fn run(self) -> Result {
        Logging::WARNINGS.start();
        match self.action {
            Action::New(new) => new.run(),
            Action::Inspect(inspect) => inspect.run(),
            Action::Try(trial) => trial.run(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Decides whether a rule tells anyone
    Condition,
    /// Puts an event into words
    Template,
    /// Speaks one service's format
    Formatter,
    /// Reads one scheduler's format
    Source,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Condition => Condition::NAME,
            Self::Template => Template::NAME,
            Self::Formatter => Formatter::NAME,
            Self::Source => Source::NAME,
        }
    }

    fn of(plugin: &runbell_sandbox::Plugin) -> impl Iterator<Item = Self> {
        plugin.worlds().filter_map(|(world, _)| Self::from_str(world, false).ok())
    }
}

#[derive(Args)]
struct Component {
    /// A .wasm file, or the name of a built-in plugin
    #[arg(value_name = "PLUGIN")]
    path: PathBuf,
}

impl Component {
    fn load(&self, sandbox: &Sandbox, limits: Limits) -> Result<runbell_sandbox::Plugin> {
        let shown = self.path.display();
        let built_in = built_in_wasm(&shown.to_string().to_lowercase()).filter(|_| !self.path.is_file());
        let wasm = built_in.map_or_else(|| read_wasm(&self.path), |wasm| Ok(wasm.to_vec()))?;
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(sandbox.load(&name, &wasm, None, limits).map_err(|error| format!("{shown} cannot be loaded: {error}"))?)
    }
}

fn read_wasm(path: &Path) -> std::result::Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| match (error.kind(), path.display()) {
        (ErrorKind::NotFound, shown) if path.extension().is_none() => {
            format!("{shown} is neither a file nor one of {}", built_in_names().collect::<Vec<_>>().join(", "))
        }
        (ErrorKind::IsADirectory, shown) => {
            format!("{shown} is a folder; name the .wasm file, which cargo puts in target/wasm32-wasip2/release")
        }
        (_, shown) => format!("cannot read {shown}: {error}"),
    })
}

/// With the cache that a host uses unless it is told otherwise.
fn sandbox() -> Result<Sandbox> {
    Ok(Sandbox::new(Server::usual_cache_dir()).map_err(|error| error.to_string())?)
}
