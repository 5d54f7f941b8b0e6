//! The `channels` and `to` of a rule, an escalation step or `[admin]`.

use runbell_engine::policy::{Audience, Channel, Directory, Route, To};

use super::channels::Channels;
use super::read::{Complaint, Node, Table, values};
use super::recipients;

#[derive(Clone, Copy)]
pub(super) struct Routes<'a> {
    pub channels: &'a Channels,
    pub people: &'a Directory,
}

impl Routes<'_> {
    /// A key that the table lacks is taken from `inherited`, where there is one.
    pub fn read(self, table: &mut Table<'_>, inherited: Option<&Route>) -> Option<Route> {
        let channels = match inherited {
            Some(route) if table.get("channels").is_none() => Some(route.channels.clone()),
            _ => table.require("channels").and_then(|node| self.channel_list(&node)),
        };
        let to = match table.get("to") {
            Some(node) => recipients::list(&node, self.people, false),
            None => Some(inherited.map(|route| route.to.clone()).unwrap_or_default()),
        };
        let route = Route { channels: channels?, to: to? };
        for channel in route.channels.iter().filter(|channel| !can_reach(channel, &route.to)) {
            let example = if channel.audience == Audience::Phone { "+8613800000000" } else { "ana@example.test" };
            let message = format!("the channel \"{}\" has nobody to send to", channel.name);
            let complaint =
                Complaint::new(message, format!("put an address such as \"{example}\" in `to`, or a user who has one"));
            match table.peek("to").or(table.peek("channels")) {
                Some(node) => node.report(complaint),
                None => table.complain(complaint),
            }
        }
        Some(route)
    }

    pub fn admin(self, mut table: Table<'_>) -> Option<Route> {
        if table.rest().is_empty() {
            return None;
        }
        let route = self.read(&mut table, None);
        if let Some(node) = table.peek("to").filter(|_| route.iter().any(|route| route.to.contains(&To::Owner))) {
            node.complain(Complaint::new(
                "cannot have `owner`",
                "[admin] is who hears when the owner cannot be reached; name them",
            ));
        }
        table.finish();
        route
    }

    fn channel_list(self, node: &Node<'_>) -> Option<Vec<Channel>> {
        node.some(|_| Some(()))?;
        values::distinct(node, |item| self.channel(item), |channel| channel.name.to_string())
    }

    fn channel(self, node: &Node<'_>) -> Option<Channel> {
        let names = self.channels.keys().map(String::as_str);
        let unknown =
            |name: &str| Complaint::not_among(format!("has {}, which is not a channel", node.quoted()), name, names);
        node.parse(|name| self.channels.get(name).ok_or_else(|| unknown(name)))?
            .as_ref()
            .map(|channel| channel.deciding.clone())
    }
}

fn can_reach(channel: &Channel, to: &[To]) -> bool {
    let reaches = |entry: &To| match entry {
        To::All => false,
        To::Owner => true,
        To::Users(users) => users.iter().any(|user| channel.audience.address(&user.on(&channel.service)).is_some()),
        To::Literal(recipient) => channel.audience.address(recipient).is_some(),
    };
    channel.audience == Audience::Room || to.iter().any(reaches)
}
