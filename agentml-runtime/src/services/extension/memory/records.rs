//! Records that are found by the meaning of one field, and come back whole.

use std::fmt;

use rusqlite::Connection;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::database::{Database, atomically};
use super::vectors::{blob, count, create, exists};
use super::{Element, Memory, Result};
use crate::error::Error;

const TABLE: &str = "agentml_summaries";

/// One try at a task, for problem-solving memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// What was asked. Records are found by this.
    pub task_summary: String,
    /// How it was gone about.
    pub approach: String,
    /// What came of it.
    pub final_answer: String,
    /// Whether that was right.
    pub correct: bool,
    /// What went wrong, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_analysis: Option<String>,
}

/// A record that a search has found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recalled<T> {
    /// The record.
    pub record: T,
    /// The cosine distance of its summary from the text: 0 for the same meaning, and up to 2.
    pub distance: f64,
}

/// A collection of records in a shared database, which `<memory:remember>` and `<memory:recall>` use too.
pub struct Records<T> {
    memory: Memory,
    database: Database,
    collection: String,
    summary: fn(&T) -> &str,
}

impl Memory {
    /// The collection of this name in the [shared](Self::shared) database. `summary` gives the text that a record is found by.
    ///
    /// # Errors
    ///
    /// If there is no shared database, or no embedder.
    pub fn records<T>(
        &self,
        collection: &str,
        summary: fn(&T) -> &str,
    ) -> std::result::Result<Records<T>, Error> {
        let path = self.shared.clone().filter(|_| self.embedder.is_some());
        let path = path.ok_or_else(|| {
            Error::Config("records need a `Memory` with `.shared(..)` and `.embedder(..)`".into())
        })?;
        Ok(Records {
            memory: self.clone(),
            database: Database::new(Some(path), false),
            collection: collection.to_owned(),
            summary,
        })
    }
}

fn failed(error: impl fmt::Display) -> Error {
    Error::Store(error.to_string())
}

impl<T: Serialize + DeserializeOwned> Records<T> {
    /// Adds all of these records, or none.
    ///
    /// # Errors
    ///
    /// If the embedder or the database fails.
    pub async fn add(&self, records: &[T]) -> std::result::Result<(), Error> {
        let mut rows = Vec::new();
        for record in records {
            let vector = self.memory.embed((self.summary)(record), None).await.map_err(failed)?;
            rows.push((serde_json::to_string(record).map_err(failed)?, vector));
        }
        let collection = self.collection.clone();
        self.database
            .clone()
            .run(move |connection| add(connection, &collection, &rows))
            .await
            .map_err(failed)
    }

    /// The `count` records whose summaries are nearest in meaning to `text`, the nearest first.
    ///
    /// # Errors
    ///
    /// If the embedder or the database fails, or a record is no `T`.
    pub async fn search(
        &self,
        text: &str,
        count: u32,
    ) -> std::result::Result<Vec<Recalled<T>>, Error> {
        let (vector, collection) =
            (self.memory.embed(text, None).await.map_err(failed)?, self.collection.clone());
        let found = self
            .database
            .clone()
            .run(move |connection| search(connection, &collection, &vector, count))
            .await
            .map_err(failed)?;
        let recalled = |(json, distance): (String, f64)| {
            Ok(Recalled { record: serde_json::from_str(&json).map_err(failed)?, distance })
        };
        found.into_iter().map(recalled).collect()
    }
}

impl<T> fmt::Debug for Records<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("collection", &self.collection).finish_non_exhaustive()
    }
}

/// The text that the record in `<memory:remember>` is to be found by.
pub(super) fn summary(element: &Element) -> Result<String> {
    let (record, field) =
        (element.require::<serde_json::Map<_, _>>("value")?, element.get::<String>("summary")?);
    let field = field.as_deref().unwrap_or("task_summary");
    Ok(record
        .get(field)
        .and_then(Json::as_str)
        .ok_or_else(|| format!("the record has no text in `{field}`"))?
        .to_owned())
}

pub(super) fn run(connection: &Connection, element: &Element, vector: &[f32]) -> Result<Json> {
    let collection: String = element.require("collection")?;
    if element.name() == "remember" {
        let record = json!(element.require::<serde_json::Map<_, _>>("value")?).to_string();
        return add(connection, &collection, &[(record, vector.to_vec())]).map(|()| Json::Null);
    }
    let found = search(connection, &collection, vector, count(element)?)?;
    Ok(found
        .iter()
        .map(|(json, _)| serde_json::from_str::<Json>(json))
        .collect::<serde_json::Result<_>>()?)
}

fn add(connection: &Connection, collection: &str, rows: &[(String, Vec<f32>)]) -> Result<()> {
    let Some((_, first)) = rows.first() else { return Ok(()) };
    create(connection, TABLE, "collection text partition key", first.len())?;
    atomically(connection, || {
        for (record, vector) in rows {
            let id = connection
                .prepare_cached("INSERT INTO agentml_records (collection, record) VALUES (?, ?)")?
                .insert((collection, record))?;
            let mut insert = connection.prepare_cached(
                "INSERT INTO agentml_summaries (rowid, collection, embedding) VALUES (?, ?, ?)",
            )?;
            insert.execute((id, collection, blob(vector)?))?;
        }
        Ok(())
    })
}

fn search(
    connection: &Connection,
    collection: &str,
    vector: &[f32],
    count: u32,
) -> Result<Vec<(String, f64)>> {
    if !exists(connection, TABLE)? {
        return Ok(Vec::new());
    }
    let mut select = connection.prepare_cached(
        "SELECT (SELECT record FROM agentml_records WHERE id = found.rowid), distance FROM agentml_summaries AS found
         WHERE embedding MATCH ? AND k = ? AND collection = ? ORDER BY distance",
    )?;
    let rows = select
        .query_map((blob(vector)?, count, collection), |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}
