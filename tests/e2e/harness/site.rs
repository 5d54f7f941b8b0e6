//! A temporary folder to run `runbell` in, cut off from the settings of whoever runs the tests.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Exit, Process};

pub struct Site {
    folder: TempDir,
    variables: Vec<(String, String)>,
    /// The program, behind any other that runs it.
    runbell: Vec<OsString>,
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Panics if the glob finds none.
#[track_caller]
pub fn files_in_checkout(glob: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{glob}", glob::Pattern::escape(checkout().to_str().unwrap()));
    let files: Vec<_> = glob::glob(&pattern).unwrap().map(Result::unwrap).collect();
    assert!(!files.is_empty(), "no file is at {glob}");
    files
}

impl Site {
    /// Who runs the commands.
    pub const USER: &str = "kim";

    pub fn empty() -> Self {
        let runbell = vec![env!("CARGO_BIN_EXE_runbell").into()];
        Self { folder: TempDir::new().unwrap(), variables: Vec::new(), runbell }
    }

    pub fn new(config: &str) -> Self {
        let site = Self::empty();
        site.configure(config);
        site
    }

    /// Writes `runbell.toml`, with a free port to listen on. Lines before any `[server]` keep their numbers.
    pub fn configure(&self, config: &str) {
        let (before, after) = config.split_once("[server]").unwrap_or((config, ""));
        self.write("runbell.toml", format!("{before}\n[server]\nlisten = \"127.0.0.1:0\"\n{after}"));
    }

    /// Sets a variable for every later command.
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Runs `runbell` through `program`, which must become it rather than be its parent.
    pub fn under(mut self, program: &Path, arguments: &[&str]) -> Self {
        self.runbell.splice(..0, [program.into()].into_iter().chain(arguments.iter().map(OsString::from)));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    /// Any program, in this folder and environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("RUNBELL_") || upper.starts_with("OPENLINEAGE_") || upper.ends_with("_PROXY") {
                command.env_remove(name);
            }
        }
        // Each plugin is compiled once, not once for each test.
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env("USER", Self::USER);
        command.env("RUNBELL_LOG_FORMAT", "json").envs(self.variables.iter().cloned()).current_dir(&self.folder);
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(self.command(&self.runbell[0]).args(&self.runbell[1..]).args(arguments))
    }

    /// Runs `runbell` to its end.
    pub async fn run(&self, arguments: &[&str]) -> Exit {
        self.spawn(arguments).exit().await
    }
}
