//! Database files that only their owner can read, since they hold private data.

use std::fs::{self, OpenOptions};
use std::path::Path;
use std::sync::Mutex;

use rusqlite::Connection;

use super::lock;

/// Opens a database. A new one is for its owner alone, and SQLite gives its journals the same mode.
pub(crate) fn open_private(path: &Path) -> rusqlite::Result<Connection> {
    /// Closing a file drops the process's locks on it, so no connection may open one that is being made.
    static MAKING: Mutex<()> = Mutex::new(());

    let _making = lock(&MAKING);
    if !path.to_str().is_some_and(|name| name == ":memory:" || name.starts_with("file:")) {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        // Either it exists, or SQLite will say what is wrong.
        _ = options.write(true).create_new(true).open(path);
    }
    let connection = Connection::open(path)?;
    if connection
        .path()
        .and_then(|path| fs::metadata(path).ok())
        .is_some_and(|file| file.len() == 0)
    {
        keep_from_others(&connection);
    }
    Ok(connection)
}

/// Makes a database that everyone can read its owner's alone. One that only its group can read was shared on purpose.
pub(crate) fn keep_from_others(connection: &Connection) {
    let Some(path) = connection.path().filter(|path| !path.is_empty()) else { return };
    for file in ["", "-wal", "-shm"].map(|suffix| format!("{path}{suffix}")) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            if fs::metadata(&file).is_ok_and(|file| file.permissions().mode() & 0o007 != 0) {
                // Only its owner can, and the file is no worse off if this is someone else.
                _ = fs::set_permissions(&file, fs::Permissions::from_mode(0o600));
            }
        }
        #[cfg(not(unix))]
        drop(file);
    }
}
