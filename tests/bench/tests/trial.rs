//! The benchmark still works with today's host. It checks its own results, and nothing here looks at a time.

use std::path::Path;
use std::process::Command;

use runbell_mocks::or_skip;
use runbell_mocks::servers::{Mailpit, Postgres};

/// It must succeed, and print `expected`.
fn bench(arguments: &[&str], expected: &str) {
    let program = Path::new(env!("CARGO_BIN_EXE_runbell-bench"));
    let host = Some(program.with_file_name("runbell")).filter(|host| host.exists());
    let Some(host) = or_skip(host, "the host, which `cargo test --workspace` builds") else { return };
    let mut command = Command::new(program);
    // The end-to-end tests keep their compiled plugins there too.
    command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    let output = command.args(arguments).arg("--runbell").arg(host).output().unwrap();
    let [printed, log] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && printed.contains(expected), "{printed}\n{log}");
}

#[test]
fn a_compared_workload_runs() {
    bench(&["deliver", "--events", "100", "--rounds", "1", "--only", "runbell"], "| Deliver");
}

#[test]
fn each_wide_case_works() {
    bench(&["wide", "--trial", "--skip", "mail", "--skip", "database"], "history works");
}

#[test]
fn the_wide_cases_with_real_servers_work() {
    if or_skip(Mailpit::start().zip(Postgres::start()).map(drop), "mailpit on PATH, and PostgreSQL").is_some() {
        bench(&["wide", "--trial", "mail", "database"], "database works");
    }
}
