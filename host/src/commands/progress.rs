//! How far a backup or a restore has come.

use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use runbell_store::Piece;
use serde_json::json;

use super::say;

/// Counts what passes, with a bar if standard error is a terminal.
pub(super) struct Progress {
    bar: ProgressBar,
    events: u64,
    deliveries: u64,
}

impl Progress {
    pub fn start(doing: &'static str, size: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}").expect("a valid template");
        let bar = ProgressBar::new(size).with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
        Self { bar, events: 0, deliveries: 0 }
    }

    pub fn count(&mut self, piece: &Piece) {
        let (events, deliveries) = piece.counts();
        (self.events, self.deliveries) = (self.events + events, self.deliveries + deliveries);
        self.bar.inc(events + deliveries);
    }

    pub fn report(self, json: bool, file: &Path, done: &str) {
        let (Self { bar, events, deliveries }, file) = (self, file.display().to_string());
        bar.finish_and_clear();
        if json {
            say(json!({"file": file, "events": events, "deliveries": deliveries}));
        } else {
            say(format!("{done} {file}; events: {events}, deliveries: {deliveries}"));
        }
    }
}
