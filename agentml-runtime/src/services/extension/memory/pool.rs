//! The conversations' connections: how many stay open, and whose turn it is to write to a file.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use rusqlite::Connection;
use serde_json::Value as Json;
use tokio::sync::{Mutex as Turnstile, Semaphore};

use super::database::Database;
use super::{Place, Result};
use crate::services::lock;

/// How many elements run at once. Each holds up to three file descriptors.
const RUNNING: usize = 16;
/// How many files stay open with nothing that only their connection holds.
const IDLE: usize = 32;

pub(super) struct Pool {
    contents: Mutex<Contents>,
    running: Semaphore,
}

#[derive(Default)]
struct Contents {
    /// By conversation, so that no two are ever in one transaction. Each has the generation that it is of.
    open: HashMap<String, HashMap<Place, (Database, Json)>>,
    /// The files that were used last.
    recent: VecDeque<(String, Place)>,
    /// SQLite's own lock is not fair, so this process's writers of a file queue here.
    writers: HashMap<PathBuf, Weak<Turnstile<()>>>,
}

impl Default for Pool {
    fn default() -> Self {
        Self { contents: Mutex::default(), running: Semaphore::new(RUNNING) }
    }
}

/// A conversation's database, as the pool has lent it out.
pub(super) struct Lent {
    database: Database,
    key: (String, Place),
    /// Tells one in this process from any other that the conversation may have had.
    pub(super) instance: Json,
}

impl Pool {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        lock(&self.contents)
    }

    /// A database of an earlier `generation` has been closed in another process, and is replaced.
    pub(super) fn database(
        &self,
        conversation: &str,
        place: Place,
        path: Option<PathBuf>,
        generation: Json,
    ) -> Lent {
        let mut contents = self.contents();
        let own = contents.open.entry(conversation.to_owned()).or_default();
        let database = match own.get(&place).filter(|(_, own)| *own == generation) {
            Some((database, _)) => database.clone(),
            None => Database::new(path, matches!(place, Place::Own(_))),
        };
        own.insert(place.clone(), (database.clone(), generation));
        Lent { instance: database.instance(), database, key: (conversation.to_owned(), place) }
    }

    /// Work in an open transaction waits for nothing, since the others wait for it.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        Lent { database, key, .. }: Lent,
        writes: bool,
        is_in_transaction: bool,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = match &key.1 {
            Place::File(path) if writes && !is_in_transaction => {
                Some(self.writers_of(path).lock_owned().await)
            }
            _ => None,
        };
        let _permit = if is_in_transaction { None } else { Some(self.running.acquire().await?) };
        let is_file = database.is_file();
        let result = database.run(work).await;
        if is_file {
            self.close_oldest(key);
        }
        result
    }

    fn writers_of(&self, path: &PathBuf) -> Arc<Turnstile<()>> {
        let writers = &mut self.contents().writers;
        writers.get(path).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turnstile = Arc::default();
            writers.retain(|_, waiting| waiting.strong_count() > 0);
            writers.insert(path.clone(), Arc::downgrade(&turnstile));
            turnstile
        })
    }

    /// Notes that a file has been used, and closes the one that has been idle for longest if there are too many.
    fn close_oldest(&self, used: (String, Place)) {
        let mut contents = self.contents();
        contents.recent.retain(|key| *key != used);
        contents.recent.push_back(used);
        let is_full = contents.recent.len() > IDLE;
        let Some((conversation, place)) = contents.recent.pop_front_if(|_| is_full) else { return };
        let oldest = contents.open.get(&conversation).and_then(|own| own.get(&place));
        // One that is needed comes back here after its next element.
        if oldest.is_some_and(|(database, _)| database.can_close()) {
            contents.remove(&conversation, &place);
        }
    }

    pub(super) fn close(&self, conversation: &str, place: &Place) {
        self.contents().remove(conversation, place);
    }

    pub(super) fn close_all(&self, conversation: &str) {
        self.contents().open.remove(conversation);
    }
}

impl Contents {
    fn remove(&mut self, conversation: &str, place: &Place) {
        if self
            .open
            .get_mut(conversation)
            .is_some_and(|own| own.remove(place).is_some() && own.is_empty())
        {
            self.open.remove(conversation);
        }
    }
}
