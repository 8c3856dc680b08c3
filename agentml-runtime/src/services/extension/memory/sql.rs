//! SQL with bound parameters, and transactions.

use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, Statement};
use serde_json::{Map, Value as Json};

use super::{Element, Result};

const MAX_ROWS: usize = 10_000;

pub(super) fn run(connection: &mut Connection, element: &Element) -> Result<Json> {
    let savepoint =
        element.get::<String>("name")?.map(|name| format!("\"{}\"", name.replace('"', "\"\"")));
    let command = match (element.name(), savepoint) {
        ("begin", _) => "BEGIN IMMEDIATE".to_owned(),
        ("commit", _) => "COMMIT".to_owned(),
        ("rollback", None) => "ROLLBACK".to_owned(),
        ("rollback", Some(name)) => format!("ROLLBACK TO {name}"),
        ("savepoint", name) => format!("SAVEPOINT {}", name.as_deref().unwrap_or("agentml")),
        ("release", name) => format!("RELEASE {}", name.as_deref().unwrap_or("agentml")),
        _ => return query(connection, element),
    };
    connection.execute_batch(&command)?;
    Ok(Json::Null)
}

fn query(connection: &Connection, element: &Element) -> Result<Json> {
    // rusqlite's own message would quote the SQL, which may have been made from private data.
    let mut statement =
        connection.prepare(&element.require::<String>("sql")?).map_err(|error| match error {
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            other => other.to_string(),
        })?;
    bind(&mut statement, element)?;
    let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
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
    Ok(objects.into())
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
