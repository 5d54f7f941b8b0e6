//! `[jobs."NAME OR GLOB"]`

use jiff::tz::TimeZone;
use runbell_engine::Pattern;
use runbell_engine::policy::{Directory, JobBook, JobSettings, To};

use super::read::{Complaint, Node, Table, values};
use super::{monitors, recipients, users};

pub(super) fn read(tables: Vec<(&str, Table<'_>)>, people: &Directory, server_zone: TimeZone) -> JobBook {
    let entry = |(name, mut table): (&str, Table<'_>)| {
        let pattern =
            Pattern::new(name).map_err(|error| table.complain(format!("the name is not a valid glob: {error}"))).ok();
        let settings = JobSettings {
            enabled: table.read("enabled", Node::flag),
            group: table.read("group", values::name),
            owner: table.read("owner", |node| users::named(node, people)).map(|user| user.name.clone()),
            owner_override: table.read("owner_override", |node| owner_override(node, people)),
            retry_wait: table.read("retry_wait", values::positive_duration),
            timezone: table.read("timezone", values::zone),
            envs: table.read("envs", monitors::envs),
            schedule: monitors::schedule(&mut table),
            grace: table.read("grace", values::duration),
            running: table.read("running", monitors::durations),
            waiting: table.read("waiting", monitors::durations),
            finish_by: table.read("finish_by", monitors::times_of_day),
            dirty_limit: table.read("dirty_limit", monitors::dirty_limit),
        };
        // In TOML, [jobs.etl.orders] is the job "etl" with a table in it.
        for (key, node) in table.rest().into_iter().filter(|(_, node)| node.is_table()) {
            table.get(key);
            node.complain(Complaint::new(
                "is not a known key",
                format!("a name with a dot needs quotes: [jobs.\"{name}.{key}\"]"),
            ));
        }
        table.finish();
        Some((pattern?, settings))
    };
    JobBook::new(tables.into_iter().filter_map(entry).collect(), server_zone)
}

fn owner_override(node: &Node<'_>, people: &Directory) -> Option<Vec<To>> {
    let to = recipients::list(node, people, true).filter(|to| !to.is_empty())?;
    if to.contains(&To::Owner) {
        node.complain(Complaint::new("cannot have `owner`", "it says who takes the owner's place; name them"));
    }
    Some(to)
}
