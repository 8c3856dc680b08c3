//! A connection that opens on first use, off the async threads.

use std::ffi::{c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ffi};
use serde_json::Value as Json;

use super::Result;
use crate::services::files::{keep_from_others, open_private};

/// Another process's lock is waited for in so many short pauses, since a busy one lets go only for a moment.
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const BUSY_TRIES: i32 = 10_000;
/// The names have a prefix, since the database may be one that the user's own tables are in.
const SCHEMA: &str = "
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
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
    /// Whether it is one conversation's, and no file of the user's.
    is_own: bool,
    id: uuid::Uuid,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Database {
    pub(super) fn new(path: Option<PathBuf>, is_own: bool) -> Self {
        Self { path, is_own, id: uuid::Uuid::new_v4(), connection: Arc::default() }
    }

    pub(super) fn is_file(&self) -> bool {
        self.path.is_some()
    }

    /// A file is the same database on every connection, and one in memory is not.
    pub(super) fn instance(&self) -> Json {
        if self.is_file() { true.into() } else { self.id.simple().to_string().into() }
    }

    /// Whether nobody is using it, and it has no transaction, temporary table or attached database.
    pub(super) fn can_close(&self) -> bool {
        let sql = "SELECT 1 FROM temp.sqlite_schema UNION ALL SELECT 1 FROM pragma_database_list WHERE seq > 1";
        let holds_nothing = |connection: &Connection| {
            connection.is_autocommit()
                && connection.prepare(sql).and_then(|mut held| held.exists([])) == Ok(false)
        };
        Arc::strong_count(&self.connection) == 1
            && self.connection.try_lock().is_ok_and(|open| open.as_ref().is_none_or(holds_nothing))
    }

    pub(super) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let task = tokio::task::spawn_blocking(move || {
            match &mut *self.connection.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(connection) => work(connection),
                closed => {
                    let folder =
                        self.path.as_deref().and_then(Path::parent).filter(|_| self.is_own);
                    folder.map(std::fs::create_dir_all).transpose()?;
                    let connection = closed.insert(open(self.path.as_deref())?);
                    if self.is_own {
                        keep_from_others(connection);
                    }
                    work(connection)
                }
            }
        });
        task.await?
    }
}

pub(super) fn open(path: Option<&Path>) -> Result<Connection> {
    let mut connection = path.map_or_else(Connection::open_in_memory, open_private)?;
    connection.busy_handler(Some(|tries| {
        std::thread::sleep(BUSY_PAUSE);
        tries < BUSY_TRIES
    }))?;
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
pub(super) fn atomically<T>(
    connection: &Connection,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let [begin, commit, undo] = match connection.is_autocommit() {
        // A transaction that reads before it writes would not wait for another's lock.
        true => ["BEGIN IMMEDIATE", "COMMIT", "ROLLBACK"],
        false => [
            "SAVEPOINT agentml_work",
            "RELEASE agentml_work",
            "ROLLBACK TO agentml_work; RELEASE agentml_work",
        ],
    };
    connection.execute_batch(begin)?;
    let done = work().and_then(|value| Ok(connection.execute_batch(commit).map(|()| value)?));
    // Some failures have ended the transaction already.
    if done.is_err() && !connection.is_autocommit() {
        connection.execute_batch(undo)?;
    }
    done
}
