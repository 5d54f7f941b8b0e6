//! What some tests need from outside the checkout. Without it they are skipped, except in CI, where they fail.

use std::path::{Path, PathBuf};
use std::process::Command;

pub use runbell_mocks::or_skip;

/// A file of captured traffic, from the folder beside the checkout.
pub fn sample(name: &str) -> Option<String> {
    let path = super::site::checkout().join("../shared/samples").join(name);
    or_skip(std::fs::read_to_string(&path).ok(), &path.display().to_string())
}

pub fn python() -> Option<PathBuf> {
    let python = std::env::var_os("TEST_PYTHON").map(PathBuf::from);
    or_skip(python, "TEST_PYTHON to name a Python that has the packages in tests/requirements.txt")
}

pub fn strace() -> Option<&'static Path> {
    let program = Path::new("strace");
    or_skip(Command::new(program).arg("--version").output().ok().map(|_| program), "strace")
}
