use std::fs::File;
use std::io::Seek;
use std::path::PathBuf;

use clap::Args;
use runbell_store::{BackupReader, Error, Snapshot};

use super::progress::Progress;
use super::{ConfigFile, Result};
use crate::config::Server;
use crate::storage;

#[derive(Args)]
pub(super) struct Restore {
    /// A file that `runbell backup` wrote
    file: PathBuf,
    /// Print what was restored as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFile,
}

impl Restore {
    pub fn run(self) -> Result {
        let (server, name) = (Server::load(&self.config.path)?, self.file.display());
        let file = self.checked().map_err(|error| format!("cannot restore {name}: {error}"))?;
        let progress = fill(&server, file).map_err(|error| {
            let hint = if matches!(error, Error::InUse(_)) { "; stop it first" } else { "" };
            format!("cannot restore into {}: {error}{hint}", server.store_place())
        })?;
        progress.report(self.json, &self.file, "restored from");
        Ok(())
    }

    /// All of it is read once before anything is written.
    fn checked(&self) -> runbell_store::Result<File> {
        let mut file = File::open(&self.file)?;
        if !file.metadata()?.is_file() {
            return Err(Error::Refused("it is not a plain file".into()));
        }
        let mut backup = BackupReader::new(&file)?;
        let mut progress = Progress::start("checking", backup.size());
        backup.try_for_each(|piece| piece.map(|piece| progress.count(&piece)))?;
        file.rewind()?;
        Ok(file)
    }
}

fn fill(server: &Server, file: File) -> runbell_store::Result<Progress> {
    let (mut store, backup) = (storage::open(server)?, BackupReader::new(file)?);
    let mut progress = Progress::start("restoring", backup.size());
    store.writer.restore(&mut backup.inspect(|piece| piece.iter().for_each(|piece| progress.count(piece))))?;
    store.writer.sync()?;
    Ok(progress)
}
