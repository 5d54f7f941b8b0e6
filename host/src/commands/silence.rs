use axum::http::Method;
use clap::{ArgGroup, Args, Subcommand};
use serde::Serialize;
use serde_json::json;

use super::client::{Author, Connection, escaped};
use super::report::{self, items};
use super::{Result, block_on, say};
use crate::access::Scope;

#[derive(Args)]
pub(super) struct Silence {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the host's answer as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Action {
    /// Add one: runbell silence add 'etl.*' --for 2h --reason 'warehouse upgrade'
    Add {
        #[command(flatten)]
        request: Box<Request>,
        #[command(flatten)]
        author: Author,
    },
    /// List those that have not ended (the default)
    List,
    /// End one now
    End { id: String },
}

#[derive(Args, Serialize)]
#[command(group = ArgGroup::new("what").required(true).multiple(true)
    .args(["jobs", "groups", "workflows", "envs", "rules", "kinds", "labels"]))]
struct Request {
    /// Jobs, by name or glob
    jobs: Vec<String>,
    /// Only this group; like the next five, it may be given more than once
    #[arg(long = "group", value_name = "GLOB")]
    groups: Vec<String>,
    /// Only this workflow and its tasks
    #[arg(long = "workflow", value_name = "GLOB")]
    workflows: Vec<String>,
    /// Only this environment [default: RUNBELL_ENV]
    #[arg(long = "env", value_name = "GLOB")]
    envs: Vec<String>,
    /// Only this rule
    #[arg(long = "rule", value_name = "GLOB")]
    rules: Vec<String>,
    /// Only this kind of event
    #[arg(long = "kind", value_name = "KIND")]
    kinds: Vec<String>,
    /// Only events with this label
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = super::input::label)]
    #[serde(serialize_with = "super::input::as_map")]
    labels: Vec<(String, String)>,
    /// How long it lasts, such as 2h
    #[arg(long = "for", value_name = "DURATION", required_unless_present = "until", conflicts_with = "until")]
    r#for: Option<String>,
    /// When it starts [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// When it ends
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Why, for whoever finds it
    #[arg(long)]
    reason: String,
}

impl Silence {
    pub fn run(self) -> Result {
        let action = self.action.unwrap_or(Action::List);
        let client = self.connection.open(if matches!(action, Action::List) { Scope::Read } else { Scope::Operate })?;
        let answer = block_on(async {
            match &action {
                Action::Add { request, author } => {
                    // The variable only narrows a silence. Alone, it would silence a whole environment unasked.
                    let usual_env =
                        std::env::var("RUNBELL_ENV").ok().filter(|env| !env.is_empty() && request.envs.is_empty());
                    let mut request = json!(request);
                    if let Some(env) = usual_env {
                        request["envs"] = json!([env]);
                    }
                    request["author"] = json!(author.name);
                    client.send(Method::POST, "silences", &request).await
                }
                Action::List => client.get("silences").await,
                Action::End { id } => {
                    client.call(Method::DELETE, &format!("silences/{}", escaped(id)), Vec::new()).await
                }
            }
        })?;
        match action {
            _ if self.json => say(&answer),
            Action::List if items(&answer["items"]).len() == 0 => say("nothing is silenced"),
            Action::List => items(&answer["items"]).map(report::silence).for_each(say),
            Action::Add { .. } => say(report::silence(&answer)),
            Action::End { id } => say(format!("{id} has ended")),
        }
        Ok(())
    }
}
