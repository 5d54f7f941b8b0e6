//! End-to-end tests: the real `runbell` program, with mock services on loopback.
//!
//! Run some with `cargo test --workspace --test e2e FILTER`. [`harness`] says how to write one.

mod acknowledge;
mod alarms;
mod channels;
mod check;
mod commands;
mod content;
mod datasets;
mod dirty;
mod durability;
mod harness;
mod history;
mod intake;
mod jobs;
mod lineage;
mod mail;
mod outbox;
mod plugins;
mod recipients;
mod refusals;
mod reload;
mod rules;
mod scenarios;
mod secrets;
mod silences;
mod simulate;
mod switches;
mod timers;
mod tokens;
mod why;
