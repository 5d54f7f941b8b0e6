//! `[jobs."NAME OR GLOB"]`

use jiff::tz::TimeZone;
use runbell_engine::{JobBook, JobSettings, Pattern};

use super::read::{Table, values};

pub(super) fn read(tables: Vec<(&str, Table<'_>)>, server_zone: TimeZone) -> JobBook {
    let entry = |(name, mut table): (&str, Table<'_>)| {
        let pattern =
            Pattern::new(name).map_err(|error| table.complain(format!("the name is not a valid glob: {error}"))).ok();
        let settings = JobSettings { timezone: table.read("timezone", values::zone) };
        table.finish();
        Some((pattern?, settings))
    };
    JobBook::new(tables.into_iter().filter_map(entry).collect(), server_zone)
}
