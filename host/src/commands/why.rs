use clap::Args;
use serde_json::{Value, json};

use super::client::{Client, Connection, escaped};
use super::report::{decision, items, line, text};
use super::{Result, block_on, say};
use crate::access::Scope;
use crate::text::count;

const RULES_NAMED: usize = 10;

#[derive(Args)]
pub(super) struct Why {
    /// An event's id, as the host gave it
    #[arg(required_unless_present = "job", conflicts_with = "job")]
    event: Option<String>,
    /// Explain this job's latest events instead
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// How many of the job's events
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Why {
    pub fn run(self) -> Result {
        let client = self.connection.open(Scope::Read)?;
        block_on(async {
            match &self.job {
                Some(job) => self.job(&client, job).await,
                None => self.event(&client).await,
            }
        })
    }

    async fn event(&self, client: &Client) -> Result {
        let stored =
            client.get(&format!("events/{}", escaped(self.event.as_deref().unwrap_or_default().trim()))).await?;
        if self.json {
            say(stored);
            return Ok(());
        }
        explain(&stored);
        let covering = covering(client, text(&stored["event"]["job"]), &stored["event"]).await?;
        name_the_others(client, &covering).await
    }

    async fn job(&self, client: &Client, job: &str) -> Result {
        let page = client.get(&format!("events?job={}&limit={}", escaped(job), self.limit)).await?;
        let covering = covering(client, job, &page["items"][0]["event"]).await?;
        if self.json {
            say(json!({"job": job, "rules": covering, "events": page["items"]}));
            return Ok(());
        }
        say(if items(&covering).len() == 0 { "No rule covers this job." } else { "Rules that cover this job:" });
        for rule in items(&covering) {
            let list = |key| items(&rule[key]).map(text).collect::<Vec<_>>().join(", ");
            let off = if rule["enabled"] == true { "" } else { " (switched off)" };
            say(format!("  {}{off}: on {}; to {}", text(&rule["name"]), list("on"), list("channels")));
        }
        name_the_others(client, &covering).await?;
        if items(&page["items"]).len() == 0 {
            say("\nNo event of this job has come in. Is the name spelt as the scheduler sends it?");
        }
        for stored in items(&page["items"]).rev() {
            say("");
            explain(stored);
        }
        Ok(())
    }
}

/// `event` says which group and workflow the job is in.
async fn covering(client: &Client, job: &str, event: &Value) -> Result<Value> {
    let known =
        ["group", "workflow"].into_iter().filter_map(|key| Some(format!("&{key}={}", escaped(event[key].as_str()?))));
    Ok(client.get(&format!("rules?job={}{}", escaped(job), known.collect::<String>())).await?["items"].take())
}

async fn name_the_others(client: &Client, covering: &Value) -> Result {
    let all = client.get("rules").await?;
    let covers: foldhash::HashSet<_> = items(covering).map(|rule| text(&rule["name"])).collect();
    let others: Vec<_> =
        items(&all["items"]).map(|rule| text(&rule["name"])).filter(|name| !covers.contains(name)).collect();
    let which = if others.len() > RULES_NAMED { count(others.len(), "other rule") } else { others.join(", ") };
    if !others.is_empty() {
        say(format!("  The job is not in the `jobs`, `groups` or `workflows` of: {which}"));
    }
    Ok(())
}

fn explain(stored: &Value) {
    let event = &stored["event"];
    let env = event["env"].as_str().map(|env| format!(" in {env}")).unwrap_or_default();
    say(line(&format!(
        "{} {}{env} at {} ({})",
        text(&event["job"]),
        text(&event["kind"]),
        text(&event["time"]),
        text(&stored["id"])
    )));
    if stored["decided"] != true {
        say("  It is stored, and waiting to be decided.");
    } else if items(&stored["decisions"]).len() == 0 {
        say("  No rule covers this job, so nobody was told.");
    }
    for made in items(&stored["decisions"]) {
        let is_later = made["time"] != stored["decisions"][0]["time"];
        say(format!(
            "  {}{}",
            if is_later { format!("at {}, ", text(&made["time"])) } else { String::new() },
            decision(made)
        ));
    }
    items(&stored["deliveries"]).for_each(|delivery| say(format!("  → {}", line(&fate(delivery)))));
}

fn fate(delivery: &Value) -> String {
    let to = delivery["recipient"].as_str().map(|recipient| format!(" to {recipient}")).unwrap_or_default();
    let (attempts, due) = (items(&delivery["attempts"]), text(&delivery["next_attempt_at"]));
    let tries = count(attempts.len(), "attempt");
    let what = match (text(&delivery["state"]), attempts.last()) {
        (_, None) => format!(
            "pending and not tried yet; due at {due}, unless delivery is switched off or earlier messages are waiting"
        ),
        ("pending", Some(last)) => format!("pending after {tries}, the next at {due}: {}", text(&last["answer"])),
        (state, Some(last)) => format!("{state} at {}, after {tries}: {}", text(&last["time"]), text(&last["answer"])),
    };
    format!("{}{to}: {what} ({})", text(&delivery["channel"]), text(&delivery["id"]))
}
