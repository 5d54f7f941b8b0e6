//! `[notifications]` and `[environments.NAME]`

use std::collections::BTreeSet;

use runbell_engine::{Language, Switch};

use super::read::{Node, Table, values};

pub(super) struct Notifications {
    pub subject_prefix: String,
    pub app_name: String,
    pub language: Language,
    pub switched_off: BTreeSet<Switch>,
}

pub(super) fn read(mut table: Table<'_>, environments: Vec<(&str, Table<'_>)>) -> Notifications {
    let mut switched_off = BTreeSet::new();
    let mut switch = |table: &mut Table<'_>, key, switch| {
        switched_off.extend((table.read(key, Node::flag) == Some(false)).then_some(switch))
    };
    switch(&mut table, "enabled", Switch::Notifications);
    switch(&mut table, "delivery", Switch::Delivery);
    for (name, mut table) in environments {
        switch(&mut table, "enabled", Switch::Environment(name.to_owned()));
        table.finish();
    }
    let notifications = Notifications {
        subject_prefix: table.read("subject_prefix", Node::string).unwrap_or_default(),
        app_name: table.read("app_name", values::name).unwrap_or_else(|| "Runbell".into()),
        language: table.read("language", values::language).unwrap_or_default(),
        switched_off,
    };
    table.finish();
    notifications
}
