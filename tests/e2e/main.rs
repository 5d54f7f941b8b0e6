//! End-to-end tests: the real `runbell` program, with mock services on loopback.
//!
//! Run some with `cargo test --workspace --test e2e FILTER`. [`harness`] says how to write one.

mod channels;
mod check;
mod commands;
mod durability;
mod harness;
mod history;
mod intake;
mod lineage;
mod mail;
mod outbox;
mod plugins;
mod rules;
mod secrets;
mod tokens;
