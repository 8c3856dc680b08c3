//! The `memory` namespace. This file chooses the database, and each kind of element has a file of its own.

mod database;
mod graph;
mod keys;
mod records;
mod sql;
mod vectors;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value as Json;

use self::database::Database;
pub use self::records::{Attempt, Recalled, Records};
use super::{Answer, Element, Extension, ExtensionFuture};
use crate::protocol::HostError;
use crate::services::model::Embedder;

type Result<T> = std::result::Result<T, HostError>;

/// The key under which a conversation remembers the path in `<memory:init>`.
const INIT: &str = "init";
/// Leaves room for SQLite's suffixes within the usual 255.
const MAX_NAME_BYTES: usize = 200;

/// The `memory` namespace, on SQLite. Clones share their databases.
///
/// Each conversation has a database of its own, unless its document or [`Self::shared`] names one.
#[derive(Clone, Default)]
pub struct Memory {
    folder: Option<PathBuf>,
    shared: Option<PathBuf>,
    embedder: Option<Arc<dyn Embedder>>,
    /// By conversation, so that no two are ever in one transaction.
    open: Arc<Mutex<HashMap<(String, Place), Database>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    /// The conversation's own database of this name.
    Own(String),
    File(PathBuf),
}

impl Memory {
    /// Keeps each conversation's own database in this process, until the conversation ends.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps them as files in this folder instead, where a restored conversation finds its own again.
    #[must_use]
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Has all conversations share this file, wherever their document names no database.
    #[must_use]
    pub fn shared(self, path: impl Into<PathBuf>) -> Self {
        Self { shared: Some(path.into()), ..self }
    }

    /// Makes vectors with this, whichever model the document names.
    #[must_use]
    pub fn embedder(self, embedder: impl Embedder) -> Self {
        Self { embedder: Some(Arc::new(embedder)), ..self }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<(String, Place), Database>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn place(&self, element: &Element) -> Result<Place> {
        let declared = match (element.get::<String>("db")?, element.declared()) {
            (Some(id), all) => {
                let named = all.iter().find(|it| it.attribute("id").is_some_and(|own| *own == id));
                named.ok_or_else(|| format!("there is no <memory:db> with the id `{id}`"))?
            }
            (None, [only]) => only,
            (None, []) => {
                let path = element
                    .remembered(INIT)
                    .and_then(Json::as_str)
                    .map(PathBuf::from)
                    .or(self.shared.clone());
                return Ok(path.map_or(Place::Own(String::new()), Place::File));
            }
            (None, _) => return Err("there are several <memory:db>, so it needs `db`".into()),
        };
        Ok(
            match declared
                .get::<String>("dsn")?
                .filter(|dsn| !dsn.is_empty() && !dsn.contains(":memory:"))
            {
                Some(path) => Place::File(path.into()),
                None => Place::Own(declared.require("id")?),
            },
        )
    }

    fn database(&self, conversation: &str, place: &Place) -> Database {
        let path = match place {
            Place::File(path) => Some(path.clone()),
            Place::Own(name) => {
                self.folder.as_ref().map(|folder| folder.join(file_name(conversation, name)))
            }
        };
        self.open()
            .entry((conversation.to_owned(), place.clone()))
            .or_insert_with(|| Database::new(path, matches!(place, Place::Own(_))))
            .clone()
    }

    async fn embed(&self, text: &str, model: Option<String>) -> Result<Vec<f32>> {
        match (&self.embedder, model) {
            (Some(embedder), _) => Ok(embedder.embed(text).await?),
            #[cfg(feature = "http")]
            (None, Some(model)) => {
                let (provider, name) = model.split_once('/').unwrap_or(("openai", &model));
                let client = crate::services::model::HttpModel::at_service(provider, name)?;
                Ok(client.ok_or("`model` must be `provider/name`")?.embed(text).await?)
            }
            _ => Err("it needs a `model`, or a `Memory` with an embedder".into()),
        }
    }

    async fn answer(&self, element: Element) -> Result<Answer> {
        if element.name() == "init" {
            return Ok(Answer::new().remember(
                INIT,
                element.get::<String>("dbpath")?.filter(|path| path != ":memory:"),
            ));
        }
        let place = self.place(&element)?;
        let (label, is_volatile) = match &place {
            Place::Own(name) => (format!("own {name}"), self.folder.is_none()),
            Place::File(path) => (format!("file {}", path.display()), false),
        };
        if element.name() == "close" {
            self.open().remove(&(element.conversation().to_owned(), place));
            return Ok(Answer::new().remember(label, ()));
        }

        // What only a connection holds is lost with its process. The chart must hear of that, once.
        let is_open = self.open().contains_key(&(element.conversation().to_owned(), place.clone()));
        let database = self.database(element.conversation(), &place);
        let had_savepoint = element.remembered(&label).is_some_and(|it| it == "savepoint");
        let has_savepoint = had_savepoint || element.name() == "savepoint";
        let was_in_transaction =
            had_savepoint || element.remembered(&label).is_some_and(|it| it == "transaction");
        if !is_open && is_volatile && element.remembered(&label).is_some() {
            return Err(
                "its database was in a process that has ended; `Memory::in_folder` keeps them"
                    .into(),
            );
        }
        let text = match element.name() {
            "remember" => Some(records::summary(&element)?),
            "embed" | "search" | "recall" => element.get("text")?,
            _ => None,
        };
        let embedded = match text {
            Some(text) => Some(self.embed(&text, element.get("model")?).await?),
            None => None,
        };
        let (value, is_in_transaction) = database
            .run(move |connection| {
                if was_in_transaction && connection.is_autocommit() {
                    return match element.name() {
                        "rollback" => Ok((Json::Null, false)),
                        _ => {
                            Err("its transaction has been lost to a failure or a restart; <memory:rollback> accepts that"
                                .into())
                        }
                    };
                }
                let value = match element.name() {
                    "put" | "get" | "delete" | "copy" | "move" | "kvtruncate" => {
                        keys::run(connection, &element)
                    }
                    "query" | "sql" | "exec" | "begin" | "commit" | "rollback" | "savepoint"
                    | "release" => sql::run(connection, &element),
                    "embed" | "search" | "upsertvector" | "deletevector" | "vectorindex" => {
                        vectors::run(connection, &element, embedded)
                    }
                    "remember" | "recall" => {
                        records::run(connection, &element, &embedded.ok_or("`text` has no value")?)
                    }
                    _ => graph::run(connection, &element),
                };
                // The failure skips the block's <memory:commit>, and later writes must not join what is never committed.
                if value.is_err() && !connection.is_autocommit() && !had_savepoint {
                    connection.execute_batch("ROLLBACK")?;
                }
                Ok((value?, !connection.is_autocommit()))
            })
            .await?;
        let held = match is_in_transaction {
            true => Some(if has_savepoint { "savepoint" } else { "transaction" }),
            false => is_volatile.then_some("data"),
        };
        Ok(Answer::value(value).remember(label, held))
    }
}

/// What is too long for one name goes into folders.
fn file_name(conversation: &str, database: &str) -> PathBuf {
    let stem = format!("{}.{}", escape(conversation), escape(database));
    let folders = (stem.len() - 1) / MAX_NAME_BYTES;
    let folder = |n: usize| format!("{}_", &stem[n * MAX_NAME_BYTES..][..MAX_NAME_BYTES]);
    (0..folders)
        .map(folder)
        .chain([format!("{}.sqlite", &stem[folders * MAX_NAME_BYTES..])])
        .collect()
}

/// A file name of its own for any text, also where file names ignore case.
fn escape(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    text.bytes().map(escape).collect()
}

impl Extension for Memory {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(self.answer(element))
    }

    fn end(&self, conversation: &str) {
        self.open().retain(|(own, _), _| own != conversation);
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory")
            .field("folder", &self.folder)
            .field("shared", &self.shared)
            .finish_non_exhaustive()
    }
}
