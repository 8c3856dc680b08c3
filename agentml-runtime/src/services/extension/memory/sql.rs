//! SQL with bound parameters, and transactions.

use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, Statement};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::statement::Access;
use super::{Element, Result};

const MAX_ROWS: usize = 10_000;

/// What `last_insert_rowid()` and `changes()` give.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Counters(i64, u64);

impl Counters {
    /// Only a statement can set them, so this makes as many changes to a row of that id.
    fn restore(self, connection: &Connection) -> Result<()> {
        let Self(rowid, changes) = self;
        connection.execute_batch(&format!(
            "CREATE TEMP TABLE agentml_counters (unused);
             WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {changes})
             REPLACE INTO agentml_counters (rowid) SELECT {rowid} FROM numbers;"
        ))?;
        if changes == 0 {
            connection.execute_batch("DELETE FROM agentml_counters WHERE false")?;
        }
        Ok(connection.execute_batch("DROP TABLE agentml_counters")?)
    }
}

/// It goes by the first word, after any comments.
pub(super) fn access(mut sql: &str) -> Access {
    while let Some(rest) = [("--", "\n"), ("/*", "*/")]
        .iter()
        .find_map(|(open, close)| Some(sql.trim_start().strip_prefix(open)?.split_once(close)?.1))
    {
        sql = rest;
    }
    let word = sql.trim_start().split(|letter: char| !letter.is_ascii_alphabetic()).next();
    match &*word.unwrap_or_default().to_ascii_uppercase() {
        "SELECT" | "VALUES" | "EXPLAIN" => Access::Reads,
        "COMMIT" | "END" | "RELEASE" => Access::Commits,
        "BEGIN" | "ROLLBACK" | "SAVEPOINT" | "PRAGMA" | "VACUUM" | "ATTACH" | "DETACH" => {
            Access::Controls
        }
        _ => Access::Writes,
    }
}

/// Whether `element` is SQL that writes nothing after all, as one that starts with `WITH` may be.
pub(super) fn only_reads(connection: &Connection, element: &Element) -> bool {
    let sql = element.get::<String>("sql").ok().flatten();
    sql.is_some_and(|sql| connection.prepare(&sql).is_ok_and(|statement| statement.readonly()))
}

pub(super) fn control(connection: &Connection, element: &Element) -> Result<Json> {
    let savepoint =
        element.get::<String>("name")?.map(|name| format!("\"{}\"", name.replace('"', "\"\"")));
    let command = match (element.name(), savepoint) {
        ("begin", _) => "BEGIN IMMEDIATE".to_owned(),
        ("commit", _) => "COMMIT".to_owned(),
        ("rollback", None) => "ROLLBACK".to_owned(),
        ("rollback", Some(name)) => format!("ROLLBACK TO {name}"),
        ("savepoint", name) => format!("SAVEPOINT {}", name.as_deref().unwrap_or("agentml")),
        (_, name) => format!("RELEASE {}", name.as_deref().unwrap_or("agentml")),
    };
    connection.execute_batch(&command)?;
    Ok(Json::Null)
}

/// `counters` are as the conversation's last write left them. It gives new ones if it writes.
pub(super) fn query(
    connection: &Connection,
    element: &Element,
    counters: Option<Counters>,
) -> Result<(Json, Option<Counters>)> {
    let sql = element.require::<String>("sql")?;
    let may_write = access(&sql) == Access::Writes;
    if let Some(counters @ Counters(rowid, _)) = counters {
        let text = sql.to_ascii_lowercase();
        if text.contains("changes") || text.contains("last_insert_rowid") {
            counters.restore(connection)?;
        } else if may_write && connection.last_insert_rowid() != rowid {
            Counters(rowid, 1).restore(connection)?;
        }
    }
    // rusqlite's own message would quote the SQL, which may have been made from private data.
    let mut statement = connection.prepare(&sql).map_err(|error| match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    })?;
    bind(&mut statement, element)?;
    let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let writes = !statement.readonly() && may_write;
    let (mut rows, mut objects) = (statement.raw_query(), Vec::new());
    while let Some(row) = rows.next()? {
        if objects.len() == MAX_ROWS {
            return Err(format!("it gives more than {MAX_ROWS} rows").into());
        }
        let cells = names
            .iter()
            .enumerate()
            .map(|(column, name)| Ok((name.clone(), to_json(row.get_ref(column)?)?)));
        objects.push(Json::from(cells.collect::<Result<Map<_, _>>>()?));
    }
    Ok((
        objects.into(),
        writes.then(|| Counters(connection.last_insert_rowid(), connection.changes())),
    ))
}

/// A list fills the parameters in order, and an object fills them by name.
fn bind(statement: &mut Statement<'_>, element: &Element) -> Result<()> {
    let params = match element.attribute("params") {
        Some(Json::String(text)) => {
            serde_json::from_str(text).map_err(|_| "`params` is not JSON")?
        }
        other => other.cloned().unwrap_or_default(),
    };
    let count = statement.parameter_count();
    if params.as_array().is_some_and(|list| list.len() > count) {
        return Err(format!("`params` has more than the {count} values that the SQL takes").into());
    }
    for position in 1..=count {
        let name = statement.parameter_name(position);
        let value = params.get(position - 1).or_else(|| params.get(name?.get(1..)?));
        let value = value.ok_or_else(|| {
            format!(
                "`params` has no value for {}",
                name.map_or(format!("?{position}"), str::to_owned)
            )
        })?;
        statement.raw_bind_parameter(position, to_sql(value))?;
    }
    Ok(())
}

fn to_sql(value: &Json) -> Sql {
    match value {
        Json::Null => Sql::Null,
        Json::Bool(value) => Sql::from(*value),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Sql::from),
        Json::String(text) => Sql::Text(text.clone()),
        Json::Array(_) | Json::Object(_) => Sql::Text(value.to_string()),
    }
}

fn to_json(value: ValueRef<'_>) -> Result<Json> {
    Ok(match value {
        ValueRef::Null => Json::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => str::from_utf8(text)?.into(),
        ValueRef::Blob(bytes) => bytes.into(),
    })
}
