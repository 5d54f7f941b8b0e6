//! `[notifications]`

use runbell_engine::Language;

use super::read::{Node, Table, values};

pub(super) struct Notifications {
    pub subject_prefix: String,
    pub app_name: String,
    pub language: Language,
}

pub(super) fn read(mut table: Table<'_>) -> Notifications {
    let notifications = Notifications {
        subject_prefix: table.read("subject_prefix", Node::string).unwrap_or_default(),
        app_name: table.read("app_name", values::name).unwrap_or_else(|| "Runbell".into()),
        language: table.read("language", values::language).unwrap_or_default(),
    };
    table.finish();
    notifications
}
