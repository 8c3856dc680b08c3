//! Opening a database, and the tables that it has.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::Result;
use crate::services::files::{keep_from_others, open_private};

/// `AGML`
const APPLICATION_ID: i32 = 0x4147_4d4c;
const VERSION: i32 = 1;
const SCHEMA: &str = "
    CREATE TABLE conversations (
        serial INTEGER PRIMARY KEY, chart TEXT NOT NULL, id TEXT NOT NULL,
        version INTEGER NOT NULL, wake_at INTEGER, record BLOB NOT NULL, UNIQUE (chart, id)
    ) STRICT;
    CREATE INDEX due ON conversations (chart, wake_at) WHERE wake_at IS NOT NULL;
    CREATE TABLE states (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        state TEXT NOT NULL, PRIMARY KEY (conversation, state)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX by_state ON states (state);
    CREATE TABLE history (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        number INTEGER NOT NULL, entry TEXT NOT NULL, UNIQUE (conversation, number)
    ) STRICT;
    CREATE TABLE receipts (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        message TEXT NOT NULL, disposition TEXT NOT NULL, PRIMARY KEY (conversation, message)
    ) STRICT, WITHOUT ROWID;";
/// When each message came. It is a table of its own, so that a release which does not know it can share the file.
const ARRIVALS: &str = "
    CREATE TABLE IF NOT EXISTS arrivals (
        conversation INTEGER NOT NULL, message TEXT NOT NULL, time INTEGER NOT NULL,
        PRIMARY KEY (conversation, message),
        FOREIGN KEY (conversation, message) REFERENCES receipts ON DELETE CASCADE
    ) STRICT, WITHOUT ROWID;";

/// The ends of records, in the pieces by which they have grown. Only a conversation with a chat has any.
const TRANSCRIPTS: &str = "
    CREATE TABLE IF NOT EXISTS transcripts (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        start INTEGER NOT NULL, bytes BLOB NOT NULL, UNIQUE (conversation, start)
    ) STRICT;";

/// The calls that wait, once for each role that can answer. `since` is in nanoseconds.
const APPROVALS: &str = "
    CREATE TABLE IF NOT EXISTS approvals (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        chart TEXT NOT NULL, role TEXT NOT NULL, since INTEGER NOT NULL, call TEXT NOT NULL, approval TEXT NOT NULL,
        PRIMARY KEY (conversation, role, call)
    ) STRICT;
    CREATE INDEX IF NOT EXISTS by_role ON approvals (chart, role, since, call);";

pub(super) fn open(path: &Path, busy_timeout: Duration) -> Result<Connection> {
    let mut connection = open_private(path)?;
    connection.busy_timeout(busy_timeout)?;
    if is_empty(&connection)? {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have come first.
        if is_empty(&transaction)? {
            transaction.execute_batch(SCHEMA)?;
            transaction.execute_batch(ARRIVALS)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        transaction.commit()?;
    }
    keep_from_others(&connection);
    // SQLite does not wait for this lock by itself.
    let started = Instant::now();
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
            || started.elapsed() > busy_timeout
        {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;",
    )?;
    if !connection.table_exists(None, "arrivals")? {
        // The release that made this file left deleted data in its free pages.
        connection
            .execute_batch(&format!("VACUUM; {ARRIVALS} PRAGMA wal_checkpoint(TRUNCATE);"))?;
    }
    connection.execute_batch(TRANSCRIPTS)?;
    connection.execute_batch(APPROVALS)?;
    // A batch's savepoints would otherwise copy pages to a temporary file. A cache of up to 64 MiB and a log of
    // up to 32 MiB keep a large store's indexes from being read and written back page by page.
    connection.execute_batch(
        "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 8000;",
    )?;
    Ok(connection)
}

/// Fails unless the database is empty or one that this release can use.
fn is_empty(connection: &Connection) -> Result<bool> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match connection
        .query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, i64>(2)?)))?
    {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, VERSION, _) => Ok(false),
        (APPLICATION_ID, version, _) => {
            Err(format!("its format is version {version}, and this release reads {VERSION}").into())
        }
        _ => Err("it is another program's database".into()),
    }
}
