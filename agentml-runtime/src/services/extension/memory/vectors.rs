//! Vectors by key, searched with sqlite-vec.

use rusqlite::Connection;
use serde_json::{Value as Json, json};

use super::{Element, Result};

const TABLE: &str = "agentml_vectors";
const DEFAULT_COUNT: u32 = 5;

pub(super) fn blob(vector: &[f32]) -> Result<Vec<u8>> {
    // Cosine distance means nothing for these.
    if vector.iter().all(|it| *it == 0.0) || vector.iter().any(|it| !it.is_finite()) {
        return Err("a vector must be finite, and not all zero".into());
    }
    Ok(vector.iter().flat_map(|it| it.to_ne_bytes()).collect())
}

pub(super) fn count(element: &Element) -> Result<u32> {
    Ok(element.get("topk")?.unwrap_or(DEFAULT_COUNT))
}

pub(super) fn exists(connection: &Connection, table: &str) -> Result<bool> {
    Ok(connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ?")?.exists([table])?)
}

/// The first vector decides the length of all.
pub(super) fn create(connection: &Connection, table: &str, key: &str, length: usize) -> Result<()> {
    let sql = format!(
        "CREATE VIRTUAL TABLE IF NOT EXISTS {table} USING vec0({key}, embedding float[{length}] distance_metric=cosine)"
    );
    Ok(connection.execute_batch(&sql)?)
}

/// `embedded` is the vector of the element's `text`, if it has one.
pub(super) fn run(
    connection: &Connection,
    element: &Element,
    embedded: Option<Vec<f32>>,
) -> Result<Json> {
    let vector =
        embedded.map_or_else(|| element.get::<Vec<f32>>("vector"), |vector| Ok(Some(vector)))?;
    let needed = || vector.as_deref().ok_or("it has no text and no vector");
    match (element.name(), element.get::<String>("key")?) {
        ("search", _) => search(connection, needed()?, count(element)?),
        ("embed", None) => Ok(json!(needed()?)),
        ("embed" | "upsertvector", Some(key)) => {
            upsert(connection, &key, needed()?).map(|()| json!(vector))
        }
        ("deletevector", Some(key)) if exists(connection, TABLE)? => {
            delete(connection, &key).map(|()| Json::Null)
        }
        // sqlite-vec keeps its index up to date by itself.
        ("vectorindex", _) | (_, Some(_)) => Ok(Json::Null),
        (_, None) => Err("`key` has no value".into()),
    }
}

fn delete(connection: &Connection, key: &str) -> Result<()> {
    connection.execute("DELETE FROM agentml_vectors WHERE key = ?", [key])?;
    Ok(())
}

fn upsert(connection: &Connection, key: &str, vector: &[f32]) -> Result<()> {
    let blob = blob(vector)?;
    create(connection, TABLE, "key text primary key", vector.len())?;
    super::database::atomically(connection, || {
        delete(connection, key)?;
        connection.execute("INSERT INTO agentml_vectors VALUES (?, ?)", (key, blob))?;
        Ok(())
    })
}

fn search(connection: &Connection, vector: &[f32], count: u32) -> Result<Json> {
    if !exists(connection, TABLE)? {
        return Ok(json!([]));
    }
    let mut select = connection.prepare_cached("SELECT key, distance FROM agentml_vectors WHERE embedding MATCH ? AND k = ? ORDER BY distance")?;
    let rows = select.query_map((blob(vector)?, count), |row| {
        Ok(json!({"id": row.get::<_, String>(0)?, "distance": row.get::<_, f64>(1)?}))
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}
