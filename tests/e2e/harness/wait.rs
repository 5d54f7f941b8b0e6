//! Waiting for what can only be polled.

use std::fmt::Display;
use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Long enough for a debug host to compile its plugins on a busy machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(90);
const POLL_EVERY: Duration = Duration::from_millis(10);

/// Asks until `look` gives a value. Its error says how things stand, for the panic.
pub async fn eventually<T, Seen: Display>(goal: &str, mut look: impl AsyncFnMut() -> Result<T, Seen>) -> T {
    let start = Instant::now();
    loop {
        match look().await {
            Ok(found) => return found,
            Err(seen) => assert!(start.elapsed() < PATIENCE, "waited {PATIENCE:?} for {goal}; last seen: {seen}"),
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
}

/// Waits for the clock to pass a time that the host has named.
pub async fn outlast(time: Timestamp) {
    eventually(&format!("{time} to pass"), async || Some(()).filter(|()| Timestamp::now() > time).ok_or("not yet"))
        .await;
}
