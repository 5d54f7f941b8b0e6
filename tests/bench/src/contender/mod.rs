//! What differs between the two servers. Everything else in the benchmark is the same for both.

mod alertmanager;
mod runbell;

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

pub use self::alertmanager::Alertmanager;
pub use self::runbell::{CONFIG_FILE, Runbell, WEBHOOK_SECRET};
use crate::event::Event;
use crate::workload::Load;

pub trait Contender {
    const NAME: &str;
    const READY_PATH: &str;
    /// Takes a JSON array of encoded events.
    const INTAKE_PATH: &str;

    fn program(&self) -> &Path;

    /// Writes a configuration into `folder`, under which the load's notifications go to `sink`. `store` is for Runbell.
    fn configure(folder: &Path, address: SocketAddr, sink: SocketAddr, load: &Load, store: Option<&str>) -> Result<()>;

    /// Serves that configuration, and keeps its data in the same folder.
    fn command(&self, folder: &Path, address: SocketAddr) -> Command;

    fn encode(event: &Event) -> Value;

    /// Returns once the events behind `last_answer` have been through the rules.
    async fn until_decided(address: SocketAddr, last_answer: &[u8]) -> Result<()>;

    /// Fails if the server shows that it is not holding the notifications of a load whose sink is down.
    async fn ensure_waiting(address: SocketAddr, last_answer: &[u8], events: usize) -> Result<()>;
}
