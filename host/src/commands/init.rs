use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;

use clap::Args;

use super::{ConfigFile, Result, say};

const STARTER: &str = include_str!("../../../examples/starter/runbell.toml");

#[derive(Args)]
pub(super) struct Init {
    #[command(flatten)]
    config: ConfigFile,
}

impl Init {
    pub fn run(self) -> Result {
        let (path, name) = (&self.config.path, self.config.path.display());
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        // Private, because secrets tend to end up in it.
        let file = folder.and_then(|()| OpenOptions::new().write(true).create_new(true).mode(0o600).open(path));
        file.and_then(|mut file| file.write_all(STARTER.as_bytes())).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => format!("{name} exists already, and was left as it is"),
            _ => format!("cannot write {name}: {error}"),
        })?;
        let flag = if path.as_os_str() == "runbell.toml" { String::new() } else { format!(" --config {name}") };
        say(format!("Wrote {name}. Start the host:\n\n    runbell serve{flag}\n"));
        say(format!(
            "Then, in another terminal:\n\n    runbell send{flag} nightly-backup failed --message 'disk full'"
        ));
        Ok(())
    }
}
