use axum::http::Method;
use clap::Args;

use super::client::Connection;
use super::report::{items, text};
use super::{Result, block_on, say};
use crate::access::Scope;

#[derive(Args)]
pub(super) struct Reload {
    /// Print the host's answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Reload {
    pub fn run(self) -> Result {
        let answer = block_on(self.connection.open(Scope::Admin)?.call(Method::POST, "reload", Vec::new()))?;
        match items(&answer["needs_restart"]).map(text).collect::<Vec<_>>() {
            _ if self.json => say(&answer),
            waiting if waiting.is_empty() => say("reloaded"),
            waiting => say(format!("reloaded, but a change of {} needs a restart", waiting.join(" or "))),
        }
        Ok(())
    }
}
