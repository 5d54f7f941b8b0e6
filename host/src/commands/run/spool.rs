//! Events that the host has not taken yet, a file each. There is no lock to wait for: a file appears whole, and one
//! that two runs both send is a duplicate to the host.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use runbell_engine::Moment;

const MOST_EVENTS: usize = 1000;
const FAILURE: &str = "failure";
const EXTENSION: &str = ".event";

pub(super) struct Spool(PathBuf);

/// All that is decided about a kept event is in its file's name, which sorts by time.
pub(super) struct Name<'a> {
    pub time: Moment,
    /// Within a run, ids must sort as their events happened.
    pub id: &'a str,
    pub tags: &'a [String],
    pub is_failure: bool,
}

impl Name<'_> {
    pub fn text(&self) -> String {
        let Self { time, id, tags, is_failure } = self;
        format!("{:015}.{id}.{}.{}{EXTENSION}", time.0, tags.join("."), if *is_failure { FAILURE } else { "routine" })
    }
}

fn has(name: &str, tag: &str) -> bool {
    name.split('.').any(|part| part == tag)
}

impl Spool {
    /// Accounts such as www-data cannot write to their home.
    pub fn open(given: Option<PathBuf>) -> Option<Self> {
        let user = rustix::process::geteuid().as_raw();
        let own = dirs::state_dir().or_else(dirs::data_local_dir).map(|folder| folder.join("runbell/spool"));
        let usual = own.into_iter().chain([format!("/var/tmp/runbell-spool-{user}").into()]);
        let is_usable = |folder: &PathBuf| {
            let found =
                DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| folder.symlink_metadata());
            // Whoever can write here can send events with this user's token.
            found.is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0)
        };
        given.map_or_else(|| usual.collect(), |given| vec![given]).into_iter().find(is_usable).map(Self)
    }

    pub fn keep(&self, name: &str, event: &str) -> io::Result<()> {
        // A temporary file is private to its owner.
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(event.as_bytes())?;
        file.persist(self.0.join(name))?;

        // A job that runs each minute must not push out the night's one failure.
        let mut names = self.names();
        names.sort_by_key(|name| has(name, FAILURE));
        names.iter().rev().skip(MOST_EVENTS).for_each(|name| self.remove(name));
        Ok(())
    }

    /// The names of those that have one of the tags, oldest first.
    pub fn tagged(&self, tags: &[String]) -> Vec<String> {
        self.names().into_iter().filter(|name| tags.iter().any(|tag| has(name, tag))).collect()
    }

    /// None for one that another run has sent meanwhile, or that a power cut has spoiled.
    pub fn read(&self, name: &str) -> Option<String> {
        let event = serde_json::from_slice::<serde_json::Value>(&fs::read(self.0.join(name)).ok()?);
        event.inspect_err(|_| self.remove(name)).ok().map(|event| event.to_string())
    }

    pub fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.0.join(name));
    }

    fn names(&self) -> Vec<String> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut names: Vec<_> = files
            .filter_map(|file| file.file_name().into_string().ok())
            .filter(|name| name.ends_with(EXTENSION))
            .collect();
        names.sort();
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_spool_drops_its_oldest_routine_events_before_any_failure() {
        let folder = tempfile::tempdir().unwrap();
        let (spool, tags) = (Spool::open(Some(folder.path().into())).unwrap(), ["job".to_owned()]);
        let name = |time| Name { time: Moment(time), id: "id", tags: &tags, is_failure: time == 0 }.text();
        (0..1002).for_each(|time| fs::write(folder.path().join(name(time)), "{}").unwrap());
        spool.keep(&name(1002), "{}").unwrap();
        assert_eq!(spool.tagged(&tags), [0].into_iter().chain(4..=1002).map(name).collect::<Vec<_>>());
    }
}
