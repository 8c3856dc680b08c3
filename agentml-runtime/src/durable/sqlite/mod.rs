//! A store in one SQLite file.

mod schema;
mod tables;
mod thread;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use tokio::sync::oneshot;

use self::thread::{Job, Write};
use super::{
    Amendment, ApprovalQuery, Commit, Entry, Key, Query, Record, Store, StoreError, StoreFuture,
    Waiting,
};
use crate::error::Error;
use crate::protocol::Disposition;

const DEFAULT_BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const ENTRIES_OF_A_PAGE: i64 = 64;

type Result<T, E = StoreError> = std::result::Result<T, E>;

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
        let busy_timeout = busy_timeout.min(Duration::from_secs(86_400));
        let connection = schema::open(&path, busy_timeout).map_err(failed)?;
        let builder = std::thread::Builder::new().name("agentml-sqlite".into());
        builder
            .spawn(move || thread::serve(connection, busy_timeout, &queue))
            .map_err(|error| failed(error.into()))?;
        Ok(Self { path, jobs })
    }

    fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(oneshot::Sender<Result<T>>) -> Job,
    ) -> StoreFuture<'_, T> {
        let (answer, answered) = oneshot::channel();
        // If the thread is gone, so is `answer`.
        _ = self.jobs.send(job(answer));
        Box::pin(async {
            answered.await?.map_err(|error| format!("{}: {error}", self.path.display()).into())
        })
    }

    fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        self.ask(|answer| Job::Read(Box::new(|connection| drop(answer.send(work(connection))))))
    }

    fn write(
        &self,
        work: impl Fn(&Connection) -> Result<bool> + Send + 'static,
    ) -> StoreFuture<'_, bool> {
        self.ask(|answer| Job::Write(Write { work: Box::new(work), erases: false, answer }))
    }

    fn erase(
        &self,
        work: impl Fn(&Connection) -> Result<bool> + Send + 'static,
    ) -> StoreFuture<'_, bool> {
        self.ask(|answer| Job::Write(Write { work: Box::new(work), erases: true, answer }))
    }
}

impl Store for Sqlite {
    fn load(&self, key: Key) -> StoreFuture<'_, Option<Record>> {
        self.read(move |connection| tables::load(connection, &key))
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, bool> {
        self.write(move |connection| tables::commit(connection, &commit))
    }

    fn receipt(&self, key: Key, message_id: String) -> StoreFuture<'_, Option<Disposition>> {
        self.read(move |connection| tables::receipt(connection, &key, &message_id))
    }

    fn list(&self, query: Query) -> StoreFuture<'_, Vec<String>> {
        self.read(move |connection| tables::list(connection, &query))
    }

    fn history(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        self.read(move |connection| tables::history(connection, &key, after, i64::MAX))
    }

    fn delete(&self, key: Key) -> StoreFuture<'_, bool> {
        self.erase(move |connection| tables::delete(connection, &key, None))
    }

    fn amend(&self, amendment: Amendment) -> StoreFuture<'_, bool> {
        self.write(move |connection| tables::amend(connection, &amendment))
    }

    fn delete_version(&self, key: Key, version: i64) -> StoreFuture<'_, bool> {
        self.erase(move |connection| tables::delete(connection, &key, Some(version)))
    }

    fn trim(&self, key: Key, before: SystemTime) -> StoreFuture<'_, ()> {
        let trimmed = self.erase(move |connection| tables::trim(connection, &key, before));
        Box::pin(async { trimmed.await.map(drop) })
    }

    fn version(&self, key: Key) -> StoreFuture<'_, Option<i64>> {
        self.read(move |connection| tables::version(connection, &key))
    }

    fn history_page(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        self.read(move |connection| tables::history(connection, &key, after, ENTRIES_OF_A_PAGE))
    }

    fn approvals(&self, query: ApprovalQuery) -> StoreFuture<'_, Option<Vec<Waiting>>> {
        self.read(move |connection| tables::approvals(connection, &query).map(Some))
    }
}
