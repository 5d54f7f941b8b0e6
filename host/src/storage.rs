//! Opening the store that `[server]` names.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runbell_store::{Result, Store, open_postgres, open_sled};

use crate::access::admin_token_path;
use crate::config::Server;
use crate::pipeline::StoreOpener;

/// For a host, which opens it again after a failure.
pub fn opener(server: &Server) -> StoreOpener {
    let (link, data_dir) = (server.store.clone(), server.data_dir.clone());
    let open = move |bell| match &link {
        Some(link) => open_postgres(link, bell),
        None => {
            make_private(&data_dir)?;
            open_sled(&sled_folder(&data_dir))
        }
    };
    StoreOpener { open: Box::new(open), is_remote: server.store.is_some() }
}

/// For a command, which takes no work from other nodes.
pub fn open(server: &Server) -> Result<Store> {
    (opener(server).open)(Arc::new(|| ()))
}

pub fn sled_folder(data_dir: &Path) -> PathBuf {
    data_dir.join("store")
}

/// Makes the data folder if it is missing. Where it holds other things too, as `.` does, only the store becomes private.
fn make_private(data_dir: &Path) -> io::Result<()> {
    let (store, private) = (sled_folder(data_dir), Permissions::from_mode(0o700));
    DirBuilder::new().recursive(true).mode(private.mode()).create(&store)?;
    let own = [store.clone(), admin_token_path(data_dir)];
    if fs::read_dir(data_dir)?.flatten().all(|entry| own.contains(&entry.path())) {
        // A volume may belong to someone else, and then the store's own permissions are enough.
        let _ = fs::set_permissions(data_dir, private.clone());
    }
    fs::set_permissions(store, private)
}
