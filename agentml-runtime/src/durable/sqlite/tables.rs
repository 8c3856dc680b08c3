//! The database's tables, and the statements on them.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, TransactionBehavior, params};

use crate::durable::{Commit, Entry, Filter, Key, Query, Record, StoreError};
use crate::protocol::Disposition;

type Result<T> = std::result::Result<T, StoreError>;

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

pub(super) fn open(path: &Path, busy_timeout: Duration) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(busy_timeout.min(Duration::from_secs(86_400)))?;
    if is_empty(&connection)? {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have come first.
        if is_empty(&transaction)? {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        transaction.commit()?;
    }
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
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST;",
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

fn millis(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis()
        .try_into()
        .unwrap_or(i64::MAX)
}

fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(params)?)
}

fn texts(connection: &Connection, sql: &str, params: impl Params) -> Result<Vec<String>> {
    Ok(connection
        .prepare_cached(sql)?
        .query_map(params, |row| row.get(0))?
        .collect::<rusqlite::Result<_>>()?)
}

pub(super) fn load(connection: &Connection, Key { chart, id }: &Key) -> Result<Option<Record>> {
    let mut select = connection
        .prepare_cached("SELECT version, record FROM conversations WHERE chart = ? AND id = ?")?;
    Ok(select
        .query_row((chart, id), |row| Ok(Record { version: row.get(0)?, bytes: row.get(1)? }))
        .optional()?)
}

pub(super) fn commit(connection: &Connection, commit: &Commit) -> Result<bool> {
    let Commit { key: Key { chart, id }, expected, record, wake_at, states, entries, receipt } =
        commit;
    let sql = match expected {
        None => {
            "INSERT INTO conversations (chart, id, version, wake_at, record) SELECT ?1, ?2, ?3, ?4, ?5 WHERE ?6 IS NULL
             ON CONFLICT DO NOTHING RETURNING serial"
        }
        Some(_) => {
            "UPDATE conversations SET version = ?3, wake_at = ?4, record = ?5
             WHERE chart = ?1 AND id = ?2 AND version = ?6 RETURNING serial"
        }
    };
    let values = params![chart, id, record.version, wake_at.map(millis), record.bytes, expected];
    let Some(serial): Option<i64> =
        connection.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?
    else {
        return Ok(false);
    };
    if let Some(states) = states {
        execute(connection, "DELETE FROM states WHERE conversation = ?", [serial])?;
        for state in states {
            execute(connection, "INSERT INTO states VALUES (?, ?)", (serial, state))?;
        }
    }
    for entry in entries {
        let values = (serial, entry.number.cast_signed(), serde_json::to_string(entry)?);
        execute(connection, "INSERT INTO history VALUES (?, ?, ?)", values)?;
    }
    if let Some((message, disposition)) = receipt {
        execute(
            connection,
            "INSERT INTO receipts VALUES (?, ?, ?)",
            (serial, message, serde_json::to_string(disposition)?),
        )?;
    }
    Ok(true)
}

pub(super) fn receipt(
    connection: &Connection,
    Key { chart, id }: &Key,
    message: &str,
) -> Result<Option<Disposition>> {
    let sql = "SELECT disposition FROM receipts JOIN conversations ON conversation = serial WHERE chart = ? AND id = ? AND message = ?";
    Ok(texts(connection, sql, (chart, id, message))?
        .first()
        .map(|json| serde_json::from_str(json))
        .transpose()?)
}

pub(super) fn list(
    connection: &Connection,
    Query { chart, filter, after, limit }: &Query,
) -> Result<Vec<String>> {
    // No text lies between an id and that id followed by the least character.
    let from = after.as_ref().map_or_else(String::new, |id| format!("{id}\0"));
    let page = |source: &str, argument: &dyn rusqlite::ToSql| {
        let sql = format!(
            "SELECT DISTINCT id FROM {source} AND chart = ?2 AND id >= ?3 ORDER BY id LIMIT ?4"
        );
        texts(connection, &sql, params![argument, chart, from, limit])
    };
    match filter {
        Filter::All => page("conversations WHERE ?1", &true),
        Filter::Due(time) => {
            page("conversations INDEXED BY due WHERE wake_at <= ?1", &millis(*time))
        }
        Filter::In(states) => page(
            "states CROSS JOIN conversations ON conversation = serial WHERE state IN (SELECT value FROM json_each(?1))",
            &serde_json::to_string(states)?,
        ),
    }
}

pub(super) fn history(
    connection: &Connection,
    Key { chart, id }: &Key,
    after: u64,
) -> Result<Vec<Entry>> {
    let sql = "SELECT entry FROM history JOIN conversations ON conversation = serial WHERE chart = ? AND id = ? AND number > ? ORDER BY number";
    let entries = texts(connection, sql, (chart, id, i64::try_from(after).unwrap_or(i64::MAX)))?;
    entries.iter().map(|entry| Ok(serde_json::from_str(entry)?)).collect()
}

pub(super) fn delete(connection: &Connection, Key { chart, id }: &Key) -> Result<bool> {
    Ok(execute(connection, "DELETE FROM conversations WHERE chart = ? AND id = ?", (chart, id))?
        > 0)
}
