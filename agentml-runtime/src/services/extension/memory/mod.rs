//! The `memory` namespace. This file chooses the database, and each kind of element has a file of its own.

mod database;
mod folder;
mod graph;
mod keys;
mod once;
mod pool;
mod records;
mod sql;
mod statement;
mod vectors;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value as Json;

use self::folder::Folder;
use self::pool::Pool;
pub use self::records::{Attempt, Recalled, Records};
use self::statement::{Access, Statement, Transaction};
use super::{Answer, Element, Extension, ExtensionFuture};
use crate::protocol::HostError;
use crate::services::model::Embedder;

type Result<T> = std::result::Result<T, HostError>;

/// The key under which a conversation remembers the path in `<memory:init>`.
const INIT: &str = "init";
// These stand before a database's label in the keys under which a conversation remembers...
/// ...that it has written to it, and for one in a process, to which.
const WRITTEN: &str = "written ";
/// ...when it last gave up its connection, which another process may still hold with an open transaction.
const CLOSED: &str = "closed ";
/// ...what SQL's `last_insert_rowid()` and `changes()` give, which any other connection would not know.
const COUNTERS: &str = "counters ";

/// The `memory` namespace, on SQLite. Clones share their databases.
///
/// Each conversation has a database of its own, unless its document or [`Self::shared`] names one.
#[derive(Clone, Default)]
pub struct Memory {
    folder: Option<Arc<Folder>>,
    shared: Option<PathBuf>,
    embedder: Option<Arc<dyn Embedder>>,
    pool: Arc<Pool>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    /// The conversation's own database of this name.
    Own(String),
    File(PathBuf),
}

impl Place {
    fn label(&self) -> String {
        match self {
            Self::Own(name) => format!("own {name}"),
            Self::File(path) => format!("file {}", path.display()),
        }
    }

    fn of_label(label: &str) -> Option<Self> {
        let own = label.strip_prefix("own ").map(|name| Self::Own(name.into()));
        own.or_else(|| label.strip_prefix("file ").map(|path| Self::File(path.into())))
    }
}

impl Memory {
    /// Keeps each conversation's own database in this process, until the conversation ends.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps them as files in this folder instead, where a restored conversation finds its own again. Deleting a
    /// stored conversation deletes them.
    #[must_use]
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(Arc::new(Folder::new(folder.into()))), ..self }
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

    /// There is none for a database in this process.
    fn path(&self, conversation: &str, place: &Place) -> Option<PathBuf> {
        match place {
            Place::File(path) => Some(path.clone()),
            Place::Own(name) => Some(self.folder.as_ref()?.file(conversation, name)),
        }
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
        let (conversation, place) = (element.conversation().to_owned(), self.place(&element)?);
        let (label, path) = (place.label(), self.path(&conversation, &place));
        let [written, closed, counters] =
            [WRITTEN, CLOSED, COUNTERS].map(|what| format!("{what}{label}"));
        if element.name() == "close" {
            self.pool.close(&conversation, &place);
            let is_kept = path.is_some_and(|path| path.exists());
            let answer = Answer::new().remember(label, ()).remember(counters, ());
            let answer = answer.remember(closed, element.idempotency_key());
            return Ok(if is_kept { answer } else { answer.remember(written, ()) });
        }

        let (is_own, transaction) =
            (matches!(place, Place::Own(_)), Transaction::remembered(element.remembered(&label)));
        let generation = element.remembered(&closed).cloned().unwrap_or_default();
        let database = self.pool.database(&conversation, place, path.clone(), generation);
        // An empty database in its place would give wrong answers, so this fails for as long as it is missing.
        let is_lost = match (&path, element.remembered(&written)) {
            (None, Some(instance)) => *instance != database.instance,
            (None, None) => element.remembered(&label).is_some(),
            (Some(path), Some(_)) => is_own && !path.exists(),
            (Some(_), None) => false,
        };
        if is_lost {
            return Err(match path {
                Some(_) => "its database is not in the folder",
                None => "its database is in another process, or in a process that has ended; `Memory::in_folder` keeps them",
            }
            .into());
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
        let earlier = element
            .remembered(&counters)
            .and_then(|json| serde_json::from_value(json.clone()).ok());
        let gives_up = element.is_stored() && element.name() == "rollback" && path.is_some();
        let given_up = gives_up.then(|| element.idempotency_key().to_owned());
        let statement = Statement::new(element, transaction, earlier, embedded)?;
        let writes = statement.access != Access::Reads;
        let instance = database.instance.clone();
        let done = self
            .pool
            .run(database, writes, transaction.is_some(), |connection| statement.run(connection))
            .await?;
        let mut answer =
            Answer::value(done.value).remember(label, done.transaction.map(Transaction::name));
        if let Some(key) = given_up.filter(|_| done.was_lost) {
            answer = answer.remember(closed, key);
        }
        if let Some(values) = done.counters {
            answer = answer.remember(counters, serde_json::to_value(values)?);
        }
        Ok(if writes { answer.remember(written, instance) } else { answer })
    }
}

impl Extension for Memory {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(self.answer(element))
    }

    fn end(&self, conversation: &str) {
        self.pool.close_all(conversation);
    }

    fn erase(&self, conversation: &str, remembered: &Json) -> Result<()> {
        let keys = remembered.as_object().into_iter().flat_map(|all| all.keys());
        let written = keys.filter_map(|key| Place::of_label(key.strip_prefix(WRITTEN)?));
        for place in written {
            // Asking for the path also tells the folder of a name that only another process has used.
            if let (Some(path), Place::File(_)) = (self.path(conversation, &place), place)
                && path.exists()
            {
                once::forget(&database::open(Some(&path))?, conversation)?;
            }
        }
        Ok(self.folder.iter().try_for_each(|folder| folder.erase(conversation))?)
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
