//! The `runbell` program. An event travels through [`api`], [`pipeline`] and on to the delivery crate; [`config`]
//! and [`plugins`] set that up, and [`commands`] is the command line.

mod access;
mod activity;
mod api;
mod budget;
mod clock;
mod commands;
mod config;
mod console;
mod heartbeat;
mod host;
mod listener;
mod live;
mod loose_json;
mod metrics;
mod operations;
mod pipeline;
mod plugins;
mod silence;
mod simulation;
mod storage;
mod stored_rules;
mod text;
mod threads;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    commands::run()
}
