//! A store in one SQLite file, and the thread that owns its connection.

mod tables;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::{Commit, Entry, Key, Query, Record, Store, StoreError, StoreFuture};
use crate::error::Error;
use crate::protocol::Disposition;

const DEFAULT_BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// How many commits may share one transaction, and so one wait for the disk.
const MAX_BATCH: usize = 256;

type Answer<T> = oneshot::Sender<Result<T, StoreError>>;

enum Job {
    Run(Box<dyn FnOnce(&Connection) + Send>),
    Commit(Commit, Answer<bool>),
}

/// A [`Store`] in one SQLite file, which processes on one machine can share. Clones share a connection.
#[derive(Debug, Clone)]
pub struct Sqlite {
    path: PathBuf,
    jobs: mpsc::Sender<Job>,
}

impl Sqlite {
    /// Opens a database, and creates it if there is none. A write waits up to five seconds for another's lock.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, is another program's, or was written by a later release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with_timeout(path, DEFAULT_BUSY_TIMEOUT)
    }

    /// As [`Self::open`], with this long a wait for another's lock.
    ///
    /// # Errors
    ///
    /// As for [`Self::open`].
    pub fn open_with_timeout(
        path: impl AsRef<Path>,
        busy_timeout: Duration,
    ) -> Result<Self, Error> {
        let (path, (jobs, queue)) = (path.as_ref().to_owned(), mpsc::channel());
        let failed = |error: StoreError| Error::Store(format!("{}: {error}", path.display()));
        let connection = tables::open(&path, busy_timeout).map_err(failed)?;
        let thread = thread::Builder::new().name("agentml-sqlite".into());
        thread.spawn(move || serve(connection, &queue)).map_err(|error| failed(error.into()))?;
        Ok(Self { path, jobs })
    }

    fn ask<T: Send + 'static>(&self, job: impl FnOnce(Answer<T>) -> Job) -> StoreFuture<'_, T> {
        let (answer, answered) = oneshot::channel();
        // If the thread is gone, so is `answer`.
        _ = self.jobs.send(job(answer));
        Box::pin(async {
            answered.await?.map_err(|error| format!("{}: {error}", self.path.display()).into())
        })
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        self.ask(|answer| Job::Run(Box::new(|connection| drop(answer.send(work(connection))))))
    }
}

fn serve(mut connection: Connection, queue: &mpsc::Receiver<Job>) {
    while let Ok(first) = queue.recv() {
        let mut batch = Vec::new();
        for job in [first].into_iter().chain(queue.try_iter()).take(MAX_BATCH) {
            match job {
                Job::Run(work) => work(&connection),
                Job::Commit(commit, answer) => batch.push((commit, answer)),
            }
        }
        if batch.is_empty() {
            continue;
        }
        let stored = commit_all(&mut connection, batch.iter().map(|(commit, _)| commit));
        for (position, (_, answer)) in batch.into_iter().enumerate() {
            _ = answer.send(
                stored
                    .as_ref()
                    .map(|stored| stored[position])
                    .map_err(|error| error.to_string().into()),
            );
        }
    }
}

fn commit_all<'a>(
    connection: &mut Connection,
    commits: impl Iterator<Item = &'a Commit>,
) -> Result<Vec<bool>, StoreError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let stored =
        commits.map(|commit| tables::commit(&transaction, commit)).collect::<Result<_, _>>()?;
    transaction.commit()?;
    Ok(stored)
}

impl Store for Sqlite {
    fn load(&self, key: Key) -> StoreFuture<'_, Option<Record>> {
        self.run(move |connection| tables::load(connection, &key))
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, bool> {
        self.ask(|answer| Job::Commit(commit, answer))
    }

    fn receipt(&self, key: Key, message_id: String) -> StoreFuture<'_, Option<Disposition>> {
        self.run(move |connection| tables::receipt(connection, &key, &message_id))
    }

    fn list(&self, query: Query) -> StoreFuture<'_, Vec<String>> {
        self.run(move |connection| tables::list(connection, &query))
    }

    fn history(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        self.run(move |connection| tables::history(connection, &key, after))
    }

    fn delete(&self, key: Key) -> StoreFuture<'_, bool> {
        self.run(move |connection| tables::delete(connection, &key))
    }
}
