//! The statements on the tables, but for a commit.

use std::time::{Duration, SystemTime};

use deadpool_postgres::{GenericClient, Object};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSqlOwned, ToSql};

use super::Result;
use crate::durable::{Amendment, ApprovalQuery, Entry, Filter, Key, Query, Record, Waiting};
use crate::protocol::Disposition;

const BLOCKS_OF_A_PAGE: i64 = 4;
/// The end of the year 9999. A chart can set a timer for later than Postgres can write.
const LATEST: Duration = Duration::from_secs(253_402_300_799);

type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(super) fn storable(time: SystemTime) -> SystemTime {
    time.min(SystemTime::UNIX_EPOCH + LATEST)
}

pub(super) fn lines_of(entries: &[Entry]) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut lines, entry)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

fn entries_in(block: &Row) -> Result<Vec<Entry>> {
    let entries = serde_json::Deserializer::from_slice(block.try_get("lines")?).into_iter();
    Ok(entries.collect::<Result<_, _>>()?)
}

async fn rows(client: &impl GenericClient, sql: &str, values: Values<'_>) -> Result<Vec<Row>> {
    Ok(client.query(&client.prepare_cached(sql).await?, values).await?)
}

async fn first<T: FromSqlOwned>(
    client: &Object,
    sql: &str,
    values: Values<'_>,
) -> Result<Option<T>> {
    Ok(rows(client, sql, values).await?.first().map(|row| row.try_get(0)).transpose()?)
}

async fn changes(client: &impl GenericClient, sql: &str, values: Values<'_>) -> Result<bool> {
    Ok(client.execute(&client.prepare_cached(sql).await?, values).await? > 0)
}

pub(super) async fn load(client: &Object, Key { chart, id }: &Key) -> Result<Option<Record>> {
    let sql = "SELECT version, record, ARRAY(SELECT bytes FROM agentml_turns WHERE conversation = serial ORDER BY block)
               FROM agentml_conversations WHERE chart = $1 AND id = $2";
    let Some(row) = rows(client, sql, &[chart, id]).await?.pop() else { return Ok(None) };
    let mut pieces: Vec<&[u8]> = row.try_get(2)?;
    pieces.insert(0, row.try_get(1)?);
    Ok(Some(Record { version: row.try_get(0)?, bytes: pieces.concat() }))
}

pub(super) async fn version(client: &Object, Key { chart, id }: &Key) -> Result<Option<i64>> {
    first(
        client,
        "SELECT version FROM agentml_conversations WHERE chart = $1 AND id = $2",
        &[chart, id],
    )
    .await
}

pub(super) async fn amend(client: &Object, amendment: &Amendment) -> Result<bool> {
    let Amendment { key: Key { chart, id }, expected, version, head, wake_at, .. } = amendment;
    let sql = "UPDATE agentml_conversations SET version = $4, wake_at = $5, record = overlay(record PLACING $6 FROM 1)
               WHERE chart = $1 AND id = $2 AND version = $3";
    changes(client, sql, &[chart, id, expected, version, &wake_at.map(storable), head]).await
}

pub(super) async fn receipt(
    client: &Object,
    Key { chart, id }: &Key,
    message_id: &str,
) -> Result<Option<Disposition>> {
    let sql = "SELECT disposition FROM agentml_receipts WHERE message_hash = sha256($3)
               AND conversation = (SELECT serial FROM agentml_conversations WHERE chart = $1 AND id = $2)";
    let json: Option<String> = first(client, sql, &[chart, id, &message_id.as_bytes()]).await?;
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
}

/// The statement is planned afresh each time, since the best index depends on how much the filter finds.
pub(super) async fn list(
    client: &Object,
    Query { chart, filter, since, after, limit }: &Query,
) -> Result<Vec<String>> {
    let (states, due) = match filter {
        Filter::All => (None, None),
        Filter::In(states) => (Some(states), None),
        Filter::Due(time) => (None, Some(storable(*time))),
    };
    let sql = "SELECT id FROM agentml_conversations WHERE chart = $1 AND ($2::text IS NULL OR id > $2)
               AND ($3::text[] IS NULL OR states && $3) AND ($4::timestamptz IS NULL OR wake_at <= $4)
               AND ($5::timestamptz IS NULL OR wake_at > $5) ORDER BY id LIMIT $6";
    let found = client
        .query(sql, &[chart, after, &states, &due, &due.and(*since), &i64::from(*limit)])
        .await?;
    found.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

pub(super) async fn next_due(
    client: &Object,
    chart: &str,
    after: SystemTime,
) -> Result<Option<SystemTime>> {
    let sql = "SELECT wake_at FROM agentml_conversations WHERE chart = $1 AND wake_at > $2 ORDER BY wake_at LIMIT 1";
    first(client, sql, &[&chart, &storable(after)]).await
}

pub(super) async fn history(
    client: &Object,
    Key { chart, id }: &Key,
    after: u64,
    is_paged: bool,
) -> Result<Vec<Entry>> {
    let sql = "SELECT lines FROM agentml_history WHERE last_number > $3
               AND conversation = (SELECT serial FROM agentml_conversations WHERE chart = $1 AND id = $2) ORDER BY block LIMIT $4";
    let (number, limit) =
        (i64::try_from(after).unwrap_or(i64::MAX), is_paged.then_some(BLOCKS_OF_A_PAGE));
    let mut entries = Vec::new();
    for block in rows(client, sql, &[chart, id, &number, &limit]).await? {
        entries.extend(entries_in(&block)?.into_iter().filter(|entry| entry.number > after));
    }
    Ok(entries)
}

pub(super) async fn approvals(client: &Object, query: &ApprovalQuery) -> Result<Vec<Waiting>> {
    let sql = "SELECT (SELECT id FROM agentml_conversations WHERE serial = conversation), approval FROM agentml_approvals
               WHERE chart = $1 AND role = $2 AND (since_nanos, call) > ($3, $4) ORDER BY since_nanos, call LIMIT $5";
    let ((since, call), limit) = (query.bound(), i64::from(query.limit));
    let found =
        rows(client, sql, &[&query.chart, &query.role, &since, &call.as_bytes(), &limit]).await?;
    found
        .iter()
        .map(|row| Ok(Waiting::new(row.try_get(0)?, serde_json::from_slice(row.try_get(1)?)?)))
        .collect()
}

/// With a `version`, it deletes only that one.
pub(super) async fn delete(
    client: &Object,
    Key { chart, id }: &Key,
    version: Option<i64>,
) -> Result<bool> {
    let sql = "DELETE FROM agentml_conversations WHERE chart = $1 AND id = $2 AND version = coalesce($3, version)";
    changes(client, sql, &[chart, id, &version]).await
}

pub(super) async fn trim(
    client: &mut Object,
    Key { chart, id }: &Key,
    before: SystemTime,
) -> Result<()> {
    // A commit locks the conversation first too, so neither can hold what the other waits for.
    let (transaction, before) = (client.transaction().await?, storable(before));
    let sql =
        "SELECT serial FROM agentml_conversations WHERE chart = $1 AND id = $2 FOR NO KEY UPDATE";
    let Some(own) = rows(&transaction, sql, &[chart, id]).await?.pop() else { return Ok(()) };
    let serial: i64 = own.try_get(0)?;
    let sql = "DELETE FROM agentml_receipts WHERE conversation = $1 AND time < $2";
    changes(&transaction, sql, &[&serial, &before]).await?;

    let sql = "DELETE FROM agentml_history WHERE conversation = $1 AND first_time < $2 RETURNING block, lines";
    for block in rows(&transaction, sql, &[&serial, &before]).await? {
        let mut entries = entries_in(&block)?;
        entries.retain(|entry| entry.time >= before);
        if let (Some(first), Some(last)) =
            (entries.iter().map(|entry| entry.time).min(), entries.last())
        {
            let (number, last): (i64, _) = (block.try_get(0)?, last.number.cast_signed());
            let sql = "INSERT INTO agentml_history VALUES ($1, $2, $3, $4, $5)";
            changes(
                &transaction,
                sql,
                &[&serial, &number, &last, &storable(first), &lines_of(&entries)?],
            )
            .await?;
        }
    }
    Ok(transaction.commit().await?)
}
