//! `[admin]`

use std::time::Duration;

use runbell_engine::policy::{Route, To};
use runbell_engine::{Alerting, Topic};

use super::read::{Complaint, Node, Table, values};
use super::routes::Routes;
use crate::text;

const USUAL_HEARTBEAT: Duration = Duration::from_secs(60);

pub(super) struct Admin {
    pub route: Option<Route>,
    pub alerting: Alerting,
    pub heartbeat: Option<Heartbeat>,
}

#[derive(Clone)]
pub struct Heartbeat {
    /// A secret.
    pub url: url::Url,
    pub every: Duration,
}

pub(super) fn read(mut table: Table<'_>, routes: Routes<'_>) -> Admin {
    let every = table.read("heartbeat_every", values::positive_duration).unwrap_or(USUAL_HEARTBEAT);
    let heartbeat = table.read("heartbeat", web_address).map(|url| Heartbeat { url, every });
    if let Some(node) = table.peek("heartbeat_every").filter(|_| table.peek("heartbeat").is_none()) {
        node.complain(Complaint::new("does nothing without `heartbeat`", "give the address to call"));
    }
    let route = (!table.rest().is_empty()).then(|| route(&mut table, routes)).flatten();
    let usual = Alerting::default();
    let alerting = Alerting {
        topics: table.read("alerts", |node| node.list(|item| item.choice(&Topic::ALL))).unwrap_or(usual.topics),
        every: table.read("every", values::positive_duration).unwrap_or(usual.every),
    };
    table.finish();
    Admin { route, alerting, heartbeat }
}

fn route(table: &mut Table<'_>, routes: Routes<'_>) -> Option<Route> {
    let route = routes.read(table, None)?;
    if route.to.contains(&To::Owner) {
        let hint = "[admin] is who hears when the owner cannot be reached; name them";
        table.peek("to")?.complain(Complaint::new("cannot have `owner`", hint));
    }
    if let Some(acting) = route.channels.iter().find(|channel| channel.acts) {
        let message = format!("has \"{}\", which would run for any message that reaches nobody else", acting.name);
        table.peek("channels")?.complain(Complaint::new(message, "name channels that tell someone"));
    }
    Some(route)
}

fn web_address(node: &Node<'_>) -> Option<url::Url> {
    let complaint = || Complaint::new("is not a web address", "write it like https://watcher.example.test/ping/KEY");
    node.parse(|address| text::web_address(address).ok_or_else(complaint))
}
