//! The thread that owns the connection. Writes that arrive together share a transaction, and so one wait for the disk.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::Result;

const MAX_BATCH: usize = 256;
/// How long emptying the log waits for other connections, and how long after that it is tried again.
const SCRUB_PATIENCE: Duration = Duration::from_millis(100);
const SCRUB_PAUSE: Duration = Duration::from_secs(1);

/// Says whether it has changed anything.
type Work = Box<dyn Fn(&Connection) -> Result<bool> + Send>;

pub(super) enum Job {
    Read(Box<dyn FnOnce(&Connection) + Send>),
    Write(Write),
}

pub(super) struct Write {
    pub(super) work: Work,
    /// Whether its change is a deletion, of which no copy may stay in the log.
    pub(super) erases: bool,
    pub(super) answer: oneshot::Sender<Result<bool>>,
}

pub(super) fn serve(mut connection: Connection, busy_timeout: Duration, queue: &Receiver<Job>) {
    // When emptying the log last failed, while that is still to be done.
    let mut owed: Option<Instant> = None;
    loop {
        let first =
            match queue.recv_timeout(if owed.is_some() { SCRUB_PAUSE } else { Duration::MAX }) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
        let mut batch = Vec::new();
        for job in first.into_iter().chain(queue.try_iter()).take(MAX_BATCH) {
            match job {
                Job::Read(work) => work(&connection),
                Job::Write(write) => batch.push(write),
            }
        }
        let changed = write_all(&mut connection, &batch);
        let has_erased = batch
            .iter()
            .zip(&changed)
            .any(|(write, changed)| write.erases && matches!(changed, Ok(true)));
        if has_erased || owed.is_some_and(|since| since.elapsed() >= SCRUB_PAUSE) {
            owed = (!scrub(&connection, busy_timeout).unwrap_or(false)).then(Instant::now);
        }
        for (write, changed) in batch.into_iter().zip(changed) {
            _ = write.answer.send(changed);
        }
    }
}

/// One write's failure is its own, unless it ends the transaction.
fn write_all(connection: &mut Connection, batch: &[Write]) -> Vec<Result<bool>> {
    let mut together = || -> Result<Vec<_>> {
        let mut transaction =
            connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut results = Vec::new();
        for write in batch {
            let savepoint = transaction.savepoint()?;
            match (write.work)(&savepoint) {
                Ok(changed) => savepoint.commit().map(|()| results.push(Ok(changed)))?,
                Err(error) if savepoint.is_autocommit() => return Err(error),
                Err(error) => savepoint.finish().map(|()| results.push(Err(error)))?,
            }
        }
        transaction.commit()?;
        Ok(results)
    };
    if batch.is_empty() {
        return Vec::new();
    }
    together().unwrap_or_else(|error| batch.iter().map(|_| Err(error.to_string().into())).collect())
}

/// Empties the write-ahead log, which holds earlier versions of what has been deleted. False means that another
/// connection is still reading it.
fn scrub(connection: &Connection, busy_timeout: Duration) -> Result<bool> {
    connection.busy_timeout(SCRUB_PATIENCE)?;
    let is_busy =
        connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    connection.busy_timeout(busy_timeout)?;
    Ok(!is_busy?)
}
