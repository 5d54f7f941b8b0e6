use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use clap::Args;
use runbell_store::{BackupReader, Error, Snapshot, Store, write_backup};
use tempfile::NamedTempFile;

use super::client::Connection;
use super::progress::Progress;
use super::{Result, block_on};
use crate::access::Scope;
use crate::config::Server;
use crate::host::stop_signal;
use crate::storage;

#[derive(Args)]
pub(super) struct Backup {
    /// The file to write
    file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Print what was written as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Backup {
    pub fn run(self) -> Result {
        let name = self.file.display();
        let cannot_write = |error: io::Error| match error.kind() {
            ErrorKind::AlreadyExists => format!("{name} exists; choose another name, or replace it with --force"),
            _ => format!("cannot write {name}: {error}"),
        };
        match self.file.symlink_metadata() {
            Ok(found) if !found.is_file() => return Err(format!("{name} is not a plain file").into()),
            Ok(_) if !self.force => return Err(cannot_write(ErrorKind::AlreadyExists.into()).into()),
            _ => {}
        }
        let folder = self.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Only its owner can read it, and it is removed on any early return.
        let unfinished = NamedTempFile::with_prefix_in(".runbell-backup-", folder).map_err(cannot_write)?;
        let output = unfinished.as_file().try_clone().map_err(cannot_write)?;

        let store = self.stopped_store()?;
        let progress = block_on(async {
            let stop = stop_signal()?;
            tokio::select! {
                written = self.write(store, output) => written,
                () = stop => Err("the backup was interrupted".to_owned().into()),
            }
        })?;

        unfinished.as_file().sync_all().map_err(cannot_write)?;
        let kept = if self.force { unfinished.persist(&self.file) } else { unfinished.persist_noclobber(&self.file) };
        kept.map_err(io::Error::from).and_then(|_| File::open(folder)?.sync_all()).map_err(cannot_write)?;
        progress.report(self.json, &self.file, "backed up to");
        Ok(())
    }

    /// None if a host has to be asked. A database can be read beside its hosts.
    fn stopped_store(&self) -> Result<Option<Store>> {
        if !self.connection.is_local() {
            return Ok(None);
        }
        let server = Server::load(&self.connection.config.path)?;
        let place = server.store_place();
        if server.store.is_none() && matches!(storage::sled_folder(&server.data_dir).try_exists(), Ok(false)) {
            return Err(format!("there is no store in {place}; no host has run with this configuration").into());
        }
        match storage::open(&server) {
            Ok(store) => Ok(Some(store)),
            Err(Error::InUse(_)) => Ok(None),
            Err(Error::Io(error)) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
            Err(error) => Err(format!("cannot open the store in {place}: {error}").into()),
        }
    }

    async fn write(&self, store: Option<Store>, output: File) -> Result<Progress> {
        let copy = move |snapshot: &mut dyn Snapshot| {
            let mut progress = Progress::start("backing up", snapshot.size());
            write_backup(snapshot, output, |piece| progress.count(piece)).map(|()| progress)
        };
        let writing = match store {
            Some(mut store) => tokio::task::spawn_blocking(move || copy(&mut *store.writer.snapshot()?)),
            None => {
                // Reading it piece by piece proves that what arrives can be restored.
                let download = self.connection.open(Scope::Admin)?.download("backup").await?;
                tokio::task::spawn_blocking(move || copy(&mut BackupReader::new(download)?))
            }
        };
        let written = writing.await.unwrap_or_else(|panic| Err(io::Error::from(panic).into()));
        Ok(written.map_err(|error| format!("no backup was written: {error}"))?)
    }
}
