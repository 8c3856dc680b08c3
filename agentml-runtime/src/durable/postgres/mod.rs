//! A store in Postgres.

mod address;
mod clock;
mod commit;
mod notices;
mod schema;
mod tables;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError};
use tokio::time::timeout;

use self::address::Address;
use self::clock::Clock;
use self::notices::Notices;
use super::{
    Amendment, ApprovalQuery, Commit, Entry, Key, Listener, Query, Record, Store, StoreError,
    StoreFuture, Waiting,
};
use crate::error::Error;
use crate::protocol::Disposition;

const DEFAULT_CONNECTIONS: usize = 10;
/// How long one piece of work may take, and the wait for a connection before it.
const PATIENCE: Duration = Duration::from_secs(30);
/// An index takes keys of 2,700 bytes, and a notification 8,000.
const MAX_ID_BYTES: usize = 1000;
/// Whatever the server's defaults are, a commit must be on disk and must not fail for another's sake.
///
/// The server gives a statement up before we do, or each that we left would keep its connection there. Sooner still,
/// it frees the rows that a frozen process has locked.
const SESSION: &str = "
    SET statement_timeout = '25s';
    SET idle_in_transaction_session_timeout = '20s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A [`Store`] in a Postgres database, which any number of processes and charts can share. Clones share a pool.
#[derive(Clone)]
pub struct Postgres {
    pool: Pool,
    clock: Arc<Clock>,
    notices: Notices,
}

impl Postgres {
    /// Connects to a URL such as `postgres://user:password@host/database`, and creates or migrates the tables.
    ///
    /// Any host but this machine must speak TLS and have a certificate for its name, from an authority that the
    /// system trusts or that is in the file `sslrootcert`. `sslmode=disable` turns that off.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, the server cannot be reached or refuses, or a later release has migrated the tables.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::connect_with_pool_size(url, DEFAULT_CONNECTIONS).await
    }

    /// As [`Self::connect`], with this many pooled connections in place of 10. One more carries notifications.
    ///
    /// # Errors
    ///
    /// As for [`Self::connect`].
    pub async fn connect_with_pool_size(url: &str, connections: usize) -> Result<Self, Error> {
        let address = Address::parse(url)?;
        Self::open(address, connections.max(1))
            .await
            .map_err(|error| Error::Store(explain(&*error)))
    }

    async fn open(address: Address, connections: usize) -> Result<Self> {
        let settle_in = Hook::async_fn(|client, _| {
            Box::pin(async { client.batch_execute(SESSION).await.map_err(HookError::Backend) })
        });
        let manager = Manager::new(address.config.clone(), address.tls.clone());
        let pool = Pool::builder(manager).max_size(connections).post_create(settle_in).build()?;
        let mut client = take(&pool).await?;
        // A migration takes as long as it needs, and so does the wait for another process's.
        client.batch_execute("SET statement_timeout = 0").await?;
        let channel = schema::migrate(&mut client).await?;
        client.batch_execute(SESSION).await?;
        let clock = Arc::new(Clock::read(&client).await?);
        let notices = Notices::start(address, channel, Arc::clone(&clock)).await?;
        Ok(Self { pool, clock, notices })
    }

    async fn run<T>(&self, work: impl AsyncFnOnce(&mut Object) -> Result<T>) -> Result<T> {
        let result = async {
            let mut client = take(&self.pool).await?;
            let result = timeout(PATIENCE, work(&mut client)).await;
            // It is still busy, or has gone silent.
            result.inspect_err(|_| drop(Object::take(client))).map_err(|_| too_slow())?
        };
        result.await.map_err(|error| explain(&*error).into())
    }

    /// Does `work`, and tells the other processes if it has changed the conversation.
    fn change<'a>(
        &'a self,
        key: Key,
        wake_at: Option<SystemTime>,
        work: impl Future<Output = Result<bool>> + Send + 'a,
    ) -> StoreFuture<'a, bool> {
        find(can_hold(&key.id), async move {
            let has_changed = work.await?;
            if has_changed {
                self.notices.send(key, wake_at);
            }
            Ok(has_changed)
        })
    }
}

async fn take(pool: &Pool) -> Result<Object> {
    timeout(PATIENCE, pool.get()).await.map_err(|_| too_slow())?.map_err(|error| match error {
        PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
            error.into()
        }
        other => other.into(),
    })
}

fn too_slow() -> StoreError {
    format!("it has not answered within {PATIENCE:?}").into()
}

/// An error with its causes. The server's details are left out, since they can quote a row.
fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let words = match error.downcast_ref().and_then(tokio_postgres::Error::as_db_error) {
        Some(refusal) => vec![refusal.message().to_owned()],
        None => std::iter::successors(Some(error), |error| error.source())
            .map(ToString::to_string)
            .collect(),
    };
    format!("Postgres: {}", words.join(": "))
}

/// Does `work`, unless it is for an id that no conversation can have.
fn find<'a, T: Default>(
    is_possible: bool,
    work: impl Future<Output = Result<T>> + Send + 'a,
) -> StoreFuture<'a, T> {
    Box::pin(async move { if is_possible { work.await } else { Ok(T::default()) } })
}

fn can_hold(id: &str) -> bool {
    id.len() <= MAX_ID_BYTES && !id.contains('\0')
}

impl Store for Postgres {
    fn load(&self, key: Key) -> StoreFuture<'_, Option<Record>> {
        find(can_hold(&key.id), self.run(async move |client| tables::load(client, &key).await))
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, bool> {
        if !can_hold(&commit.key.id) {
            let refusal = format!("in Postgres, an id has at most {MAX_ID_BYTES} bytes and no NUL");
            return Box::pin(std::future::ready(Err(refusal.into())));
        }
        let (key, wake_at) = (commit.key.clone(), commit.wake_at);
        self.change(
            key,
            wake_at,
            self.run(async move |client| commit::write(client, &commit).await),
        )
    }

    fn receipt(&self, key: Key, message_id: String) -> StoreFuture<'_, Option<Disposition>> {
        find(
            can_hold(&key.id),
            self.run(async move |client| tables::receipt(client, &key, &message_id).await),
        )
    }

    fn list(&self, query: Query) -> StoreFuture<'_, Vec<String>> {
        Box::pin(self.run(async move |client| tables::list(client, &query).await))
    }

    fn history(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        find(
            can_hold(&key.id),
            self.run(async move |client| tables::history(client, &key, after, false).await),
        )
    }

    fn delete(&self, key: Key) -> StoreFuture<'_, bool> {
        self.change(
            key.clone(),
            None,
            self.run(async move |client| tables::delete(client, &key, None).await),
        )
    }

    fn amend(&self, amendment: Amendment) -> StoreFuture<'_, bool> {
        let (key, wake_at) = (amendment.key.clone(), amendment.wake_at);
        self.change(
            key,
            wake_at,
            self.run(async move |client| tables::amend(client, &amendment).await),
        )
    }

    fn delete_version(&self, key: Key, version: i64) -> StoreFuture<'_, bool> {
        self.change(
            key.clone(),
            None,
            self.run(async move |client| tables::delete(client, &key, Some(version)).await),
        )
    }

    fn trim(&self, key: Key, before: SystemTime) -> StoreFuture<'_, ()> {
        find(
            can_hold(&key.id),
            self.run(async move |client| tables::trim(client, &key, before).await),
        )
    }

    fn version(&self, key: Key) -> StoreFuture<'_, Option<i64>> {
        find(can_hold(&key.id), self.run(async move |client| tables::version(client, &key).await))
    }

    fn history_page(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        find(
            can_hold(&key.id),
            self.run(async move |client| tables::history(client, &key, after, true).await),
        )
    }

    fn approvals(&self, query: ApprovalQuery) -> StoreFuture<'_, Option<Vec<Waiting>>> {
        Box::pin(self.run(async move |client| tables::approvals(client, &query).await.map(Some)))
    }

    fn now(&self) -> SystemTime {
        self.clock.now()
    }

    fn listen(&self, listener: Listener) -> bool {
        self.notices.add(listener);
        true
    }

    fn next_due(
        &self,
        chart: &'static str,
        after: SystemTime,
    ) -> StoreFuture<'_, Option<SystemTime>> {
        Box::pin(self.run(async move |client| tables::next_due(client, chart, after).await))
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").finish_non_exhaustive()
    }
}
