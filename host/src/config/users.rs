//! `[users.NAME]`

use std::sync::Arc;

use runbell_engine::policy::{Directory, User};

use super::read::{Complaint, Node, Table, values};
use super::recipients;

pub(super) fn read(tables: Vec<(&str, Table<'_>)>) -> Directory {
    let mut names = foldhash::HashSet::default();
    let user = |(name, mut table): (&str, Table<'_>)| {
        if !names.insert(name.to_lowercase()) {
            table.complain(Complaint::new("another user has this name in another letter case", "keep one of them"));
        }
        let ids = table.read("ids", |node| Some(node.table()?.rest())).unwrap_or_default();
        let user = User {
            name: name.to_owned(),
            email: table.read("email", recipients::mailbox).map(|mailbox| mailbox.email.to_string()),
            phone: table.read("phone", recipients::phone),
            departments: table.read("departments", |node| node.list(values::name)).unwrap_or_default(),
            roles: table.read("roles", |node| node.list(values::name)).unwrap_or_default(),
            ids: ids.into_iter().filter_map(|(service, id)| Some((service.to_owned(), values::name(&id)?))).collect(),
        };
        table.finish();
        user
    };
    Directory::new(tables.into_iter().map(user).collect())
}

pub(super) fn named<'a>(node: &Node<'_>, people: &'a Directory) -> Option<&'a Arc<User>> {
    node.parse(|name| find(name, node, people))
}

/// `node` is where `name` was written.
pub(super) fn find<'a>(name: &str, node: &Node<'_>, people: &'a Directory) -> Result<&'a Arc<User>, Complaint> {
    let names = people.all().iter().map(|user| user.name.as_str());
    people
        .named(name)
        .ok_or_else(|| Complaint::not_among(format!("has {}, who is not in [users]", node.quoted()), name, names))
}
