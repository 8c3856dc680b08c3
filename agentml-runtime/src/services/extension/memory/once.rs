//! Making each write once. A stored conversation calls an element again if its answer was not recorded, so the
//! element's key and its answer go into the database in the same transaction as its write.

use rusqlite::{Connection, OptionalExtension};

use super::statement::Done;
use super::vectors::exists;
use super::{Element, Result};

/// Only a call that is in flight can come again, and a conversation has few of those.
const KEPT_CALLS: i64 = 100;
const TABLE: &str = "agentml_calls";

/// What this very element did, if it has run before.
pub(super) fn earlier(connection: &Connection, element: &Element) -> Result<Option<Done>> {
    if !exists(connection, TABLE)? {
        return Ok(None);
    }
    let sql = "SELECT answer FROM agentml_calls WHERE conversation = ? AND key = ?";
    let key = (element.conversation(), element.idempotency_key());
    let answer: Option<String> = connection.query_one(sql, key, |row| row.get(0)).optional()?;
    Ok(answer.map(|json| serde_json::from_str(&json)).transpose()?)
}

pub(super) fn record(connection: &Connection, element: &Element, done: &Done) -> Result<()> {
    connection.execute_batch(
        "CREATE TABLE IF NOT EXISTS agentml_calls (
            conversation TEXT, key TEXT, number INTEGER NOT NULL, answer TEXT NOT NULL, PRIMARY KEY (conversation, key)
        ) WITHOUT ROWID",
    )?;
    let number: i64 = connection.query_one(
        "REPLACE INTO agentml_calls SELECT ?1, ?2, coalesce(max(number), 0) + 1, ?3 FROM agentml_calls WHERE conversation = ?1
         RETURNING number",
        (element.conversation(), element.idempotency_key(), serde_json::to_string(done)?),
        |row| row.get(0),
    )?;
    let sql = "DELETE FROM agentml_calls WHERE conversation = ? AND number <= ?";
    connection.execute(sql, (element.conversation(), number - KEPT_CALLS))?;
    Ok(())
}

pub(super) fn forget(connection: &Connection, conversation: &str) -> Result<()> {
    if exists(connection, TABLE)? {
        connection.execute("DELETE FROM agentml_calls WHERE conversation = ?", [conversation])?;
    }
    Ok(())
}
