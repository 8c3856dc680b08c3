//! A connection that opens on first use, off the async threads.

use std::ffi::{c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ffi};

use super::Result;

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// The names have a prefix, since the database may be one that the user's own tables are in.
const SCHEMA: &str = "
    PRAGMA foreign_keys = ON;
    CREATE TABLE IF NOT EXISTS agentml_values (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS agentml_records (id INTEGER PRIMARY KEY, collection TEXT NOT NULL, record TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS agentml_nodes (id INTEGER PRIMARY KEY AUTOINCREMENT, labels TEXT NOT NULL, properties TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS agentml_edges (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        src INTEGER NOT NULL REFERENCES agentml_nodes ON DELETE CASCADE,
        dst INTEGER NOT NULL REFERENCES agentml_nodes ON DELETE CASCADE,
        rel TEXT NOT NULL, properties TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS agentml_edges_src ON agentml_edges (src);
    CREATE INDEX IF NOT EXISTS agentml_edges_dst ON agentml_edges (dst);";

#[derive(Clone)]
pub(super) struct Database {
    /// With none, it is in memory.
    path: Option<PathBuf>,
    makes_folder: bool,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Database {
    pub(super) fn new(path: Option<PathBuf>, makes_folder: bool) -> Self {
        Self { path, makes_folder, connection: Arc::default() }
    }

    pub(super) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let task = tokio::task::spawn_blocking(move || {
            match &mut *self.connection.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(connection) => work(connection),
                closed => {
                    let folder =
                        self.path.as_deref().and_then(Path::parent).filter(|_| self.makes_folder);
                    folder.map(std::fs::create_dir_all).transpose()?;
                    work(closed.insert(open(self.path.as_deref())?))
                }
            }
        });
        task.await?
    }
}

fn open(path: Option<&Path>) -> Result<Connection> {
    let connection = path.map_or_else(Connection::open_in_memory, Connection::open)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    add_vectors(&connection)?;
    connection.execute_batch(SCHEMA)?;
    Ok(connection)
}

#[expect(
    unsafe_code,
    reason = "sqlite-vec gives only its C entry point, and declares it without its parameters"
)]
fn add_vectors(connection: &Connection) -> Result<()> {
    type Init = unsafe extern "C" fn(
        *mut ffi::sqlite3,
        *mut *mut c_char,
        *const ffi::sqlite3_api_routines,
    ) -> c_int;

    let mut message = std::ptr::null_mut();
    // SAFETY: `Init` is the signature in sqlite-vec.c. That is built with SQLITE_CORE, so it does not use
    // the routines. The handle is that of an open connection, and SQLite allocated any message.
    let status = unsafe {
        let init =
            std::mem::transmute::<unsafe extern "C" fn(), Init>(sqlite_vec::sqlite3_vec_init);
        let status = init(connection.handle(), &raw mut message, std::ptr::null());
        ffi::sqlite3_free(message.cast());
        status
    };
    if status == ffi::SQLITE_OK { Ok(()) } else { Err(ffi::Error::new(status).into()) }
}

/// All of `work` or none, inside the chart's transaction if there is one.
pub(super) fn atomically(
    connection: &mut Connection,
    work: impl FnOnce(&Connection) -> Result<()>,
) -> Result<()> {
    // A transaction that reads before it writes would not wait for another's lock.
    if connection.is_autocommit() {
        let transaction =
            connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        return work(&transaction).and_then(|()| Ok(transaction.commit()?));
    }
    let savepoint = connection.savepoint()?;
    work(&savepoint).and_then(|()| Ok(savepoint.commit()?))
}
