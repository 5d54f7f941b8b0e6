use axum::http::Method;
use clap::Args;
use serde_json::json;

use super::client::{Author, Connection, escaped};
use super::{Result, block_on, say};
use crate::access::Scope;

#[derive(Args)]
pub(super) struct Ack {
    /// The failing job
    job: String,
    /// Only in this environment
    #[arg(long, env = "RUNBELL_ENV")]
    env: Option<String>,
    #[command(flatten)]
    author: Author,
    /// Print the host's answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Ack {
    pub fn run(self) -> Result {
        let client = self.connection.open(Scope::Operate)?;
        let request = json!({"env": self.env.filter(|env| !env.is_empty()), "author": self.author.name});
        let answer = block_on(client.send(Method::POST, &format!("jobs/{}/ack", escaped(&self.job)), &request))?;
        say(if self.json {
            answer.to_string()
        } else {
            format!("{} is acknowledged, and escalates no further until it has recovered", self.job)
        });
        Ok(())
    }
}
