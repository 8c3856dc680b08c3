//! The statements on the database's tables.

use std::time::SystemTime;

use rusqlite::{Connection, OptionalExtension, Params, ToSql, params};

use super::Result;
use crate::durable::approvals::nanos;
use crate::durable::{
    Amendment, ApprovalQuery, Commit, Entry, Filter, Key, Query, Record, Waiting,
};
use crate::protocol::Disposition;

/// A filter that finds up to this many pages is answered from its own index.
const FEW_PAGES: i64 = 4;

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
    // One statement, so that another process cannot commit between the record and its end.
    let sql = "SELECT version, record, -1 FROM conversations WHERE chart = ?1 AND id = ?2 UNION ALL
               SELECT version, bytes, start FROM transcripts JOIN conversations ON conversation = serial WHERE chart = ?1 AND id = ?2";
    let mut select = connection.prepare_cached(sql)?;
    let rows = select.query_map((chart, id), |row| {
        Ok((row.get(2)?, Record { version: row.get(0)?, bytes: row.get(1)? }))
    })?;
    let mut pieces: Vec<(i64, _)> = rows.collect::<rusqlite::Result<_>>()?;
    pieces.sort_by_key(|(start, _)| *start);
    Ok(pieces.into_iter().map(|(_, piece)| piece).reduce(|mut record, piece| {
        record.bytes.extend(piece.bytes);
        record
    }))
}

pub(super) fn version(connection: &Connection, Key { chart, id }: &Key) -> Result<Option<i64>> {
    let sql = "SELECT version FROM conversations WHERE chart = ? AND id = ?";
    Ok(connection.prepare_cached(sql)?.query_row((chart, id), |row| row.get(0)).optional()?)
}

/// Writes what is new in the end of a record.
fn append_transcript(
    connection: &Connection,
    serial: i64,
    bytes: &[u8],
    unchanged: usize,
) -> Result<()> {
    let sql = "SELECT start + length(bytes) FROM transcripts WHERE conversation = ? ORDER BY start DESC LIMIT 1";
    let stored: Option<i64> =
        connection.prepare_cached(sql)?.query_row([serial], |row| row.get(0)).optional()?;
    // A wrapping store may have committed the last version whole.
    let kept = if stored == Some(i64::try_from(unchanged)?) { unchanged } else { 0 };
    if stored.is_some() && kept == 0 {
        execute(connection, "DELETE FROM transcripts WHERE conversation = ?", [serial])?;
    }
    if let Some(new) = bytes.get(kept..).filter(|new| !new.is_empty()) {
        execute(
            connection,
            "INSERT INTO transcripts VALUES (?, ?, ?)",
            (serial, i64::try_from(kept)?, new),
        )?;
    }
    Ok(())
}

pub(super) fn commit(connection: &Connection, commit: &Commit) -> Result<bool> {
    let Commit {
        key: Key { chart, id },
        expected,
        record,
        wake_at,
        time,
        states,
        approvals,
        entries,
        receipt,
        transcript,
    } = commit;
    let (front, end) = record.bytes.split_at(transcript.start.min(record.bytes.len()));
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
    let values = params![chart, id, record.version, wake_at.map(millis), front, expected];
    let Some(serial): Option<i64> =
        connection.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?
    else {
        return Ok(false);
    };
    append_transcript(connection, serial, end, transcript.unchanged)?;
    if let Some(states) = states {
        execute(connection, "DELETE FROM states WHERE conversation = ?", [serial])?;
        for state in states {
            execute(connection, "INSERT INTO states VALUES (?, ?)", (serial, state))?;
        }
    }
    if let Some(approvals) = approvals {
        execute(connection, "DELETE FROM approvals WHERE conversation = ?", [serial])?;
        for approval in approvals {
            let (since, json) = (nanos(approval.since), serde_json::to_string(approval)?);
            for role in &approval.by {
                let values = (serial, chart, role, since, &approval.call, &json);
                execute(
                    connection,
                    "INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?)",
                    values,
                )?;
            }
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
        execute(
            connection,
            "INSERT INTO arrivals VALUES (?, ?, ?)",
            (serial, message, millis(*time)),
        )?;
    }
    Ok(true)
}

/// The row keeps its size, so SQLite writes only the pages that change.
pub(super) fn amend(connection: &Connection, amendment: &Amendment) -> Result<bool> {
    let Amendment { key: Key { chart, id }, expected, version, head, wake_at, .. } = amendment;
    let sql = "UPDATE conversations SET version = ?3, wake_at = ?4, record = CAST(?5 || substr(record, length(?5) + 1) AS BLOB)
               WHERE chart = ?1 AND id = ?2 AND version = ?6";
    Ok(execute(connection, sql, params![chart, id, version, wake_at.map(millis), head, expected])?
        > 0)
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

/// A filter's index is not in the order of the ids, so each page from it sorts all that the filter finds. Where that
/// is much, it is quicker to go through the ids and test each.
pub(super) fn list(
    connection: &Connection,
    Query { chart, filter, since, after, limit }: &Query,
) -> Result<Vec<String>> {
    // No text lies between an id and that id followed by the least character.
    let from = after.as_ref().map_or_else(String::new, |id| format!("{id}\0"));
    let page = |source: &str, first: &dyn ToSql, second: &dyn ToSql| {
        let sql = format!(
            "SELECT DISTINCT id FROM {source} AND chart = ?3 AND id >= ?4 ORDER BY id LIMIT ?5"
        );
        texts(connection, &sql, params![first, second, chart, from, limit])
    };
    let filtered = |indexed: &str, tested: &str, first: &dyn ToSql, second: &dyn ToSql| {
        let sql = format!("SELECT 1 FROM {indexed} AND chart = ?3 LIMIT 1 OFFSET ?4");
        let few = FEW_PAGES * i64::from(*limit);
        let is_much =
            connection.prepare_cached(&sql)?.exists(params![first, second, chart, few])?;
        page(if is_much { tested } else { indexed }, first, second)
    };
    match filter {
        Filter::All => page("conversations WHERE ?1 AND ?2", &true, &true),
        Filter::Due(time) => filtered(
            "conversations INDEXED BY due WHERE wake_at <= ?1 AND wake_at > ?2",
            "conversations WHERE +wake_at <= ?1 AND +wake_at > ?2",
            &millis(*time),
            &since.map_or(-1, millis),
        ),
        Filter::In(states) => filtered(
            "states CROSS JOIN conversations ON conversation = serial WHERE state IN (SELECT value FROM json_each(?1)) AND ?2",
            "conversations WHERE ?2 AND EXISTS (SELECT 1 FROM states WHERE conversation = serial AND +state IN (SELECT value FROM json_each(?1)) LIMIT 1)",
            &serde_json::to_string(states)?,
            &true,
        ),
    }
}

pub(super) fn history(
    connection: &Connection,
    Key { chart, id }: &Key,
    after: u64,
    limit: i64,
) -> Result<Vec<Entry>> {
    let sql = "SELECT entry FROM history JOIN conversations ON conversation = serial WHERE chart = ? AND id = ? AND number > ? ORDER BY number LIMIT ?";
    let entries =
        texts(connection, sql, (chart, id, i64::try_from(after).unwrap_or(i64::MAX), limit))?;
    entries.iter().map(|entry| Ok(serde_json::from_str(entry)?)).collect()
}

pub(super) fn approvals(connection: &Connection, query: &ApprovalQuery) -> Result<Vec<Waiting>> {
    let sql = "SELECT id, approval FROM approvals JOIN conversations ON conversation = serial
               WHERE approvals.chart = ? AND role = ? AND (since, call) > (?, ?) ORDER BY since, call LIMIT ?";
    let (since, call) = query.bound();
    let mut select = connection.prepare_cached(sql)?;
    let rows = select.query((query.chart, &query.role, since, call, query.limit))?;
    rows.and_then(|row| {
        Ok(Waiting::new(row.get(0)?, serde_json::from_str(row.get_ref(1)?.as_str()?)?))
    })
    .collect()
}

/// With a `version`, it deletes only that one.
pub(super) fn delete(
    connection: &Connection,
    Key { chart, id }: &Key,
    version: Option<i64>,
) -> Result<bool> {
    let sql =
        "DELETE FROM conversations WHERE chart = ? AND id = ? AND version = coalesce(?, version)";
    Ok(execute(connection, sql, (chart, id, version))? > 0)
}

/// Says whether anything was removed.
pub(super) fn trim(
    connection: &Connection,
    Key { chart, id }: &Key,
    before: SystemTime,
) -> Result<bool> {
    const OWN: &str =
        "conversation = (SELECT serial FROM conversations WHERE chart = ?1 AND id = ?2)";
    const TIME: &str = "((entry ->> '$.time.secs_since_epoch') * 1000 + (entry ->> '$.time.nanos_since_epoch') / 1000000)";
    // A message that an earlier release took has no time, so it is given that of the last entry.
    let date = format!(
        "INSERT INTO arrivals SELECT conversation, message, coalesce((SELECT {TIME} FROM history WHERE {OWN} ORDER BY number DESC LIMIT 1), ?3)
         FROM receipts WHERE {OWN} ON CONFLICT DO NOTHING"
    );
    execute(connection, &date, (chart, id, millis(SystemTime::now())))?;
    let receipts = format!(
        "DELETE FROM receipts WHERE {OWN} AND message IN (SELECT message FROM arrivals WHERE {OWN} AND time < ?3)"
    );
    let entries = format!("DELETE FROM history WHERE {OWN} AND {TIME} < ?3");
    let values = (chart, id, millis(before));
    Ok(execute(connection, &receipts, values)? + execute(connection, &entries, values)? > 0)
}
