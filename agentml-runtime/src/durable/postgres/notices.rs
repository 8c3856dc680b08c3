//! Telling other processes what this one has changed, and hearing the same from them, on a connection of its own.
//!
//! A notice is sent after its commit, and not in it: Postgres lets only one transaction that notifies commit at a
//! time. One that is lost with its process is made up for by the slow poll.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client};

use super::Result;
use super::address::Address;
use super::clock::Clock;
use crate::durable::{Key, Listener};
use crate::services::lock;

const MAX_QUEUED: usize = 10_000;
/// Postgres takes 8,000.
const MAX_PAYLOAD_BYTES: usize = 7900;
/// Notices that come within this long of the last are sent together.
const GATHERING: Duration = Duration::from_millis(10);
/// How often the clock is read, which also shows that the connection is alive.
const PULSE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// A payload is its sender's name and then these, a line each.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Notice {
    /// A chart, an id and a `wake_at`.
    Changed(String, String, Option<SystemTime>),
    /// Some were lost.
    Missed,
}

/// The connection ends when the last clone is dropped.
#[derive(Clone)]
pub(super) struct Notices {
    queue: mpsc::Sender<Notice>,
    shared: Arc<Shared>,
}

struct Shared {
    address: Address,
    channel: String,
    /// Tells this sender's notices from others'.
    name: String,
    listeners: Mutex<Vec<Listener>>,
    has_lost_some: AtomicBool,
}

struct Line {
    client: Client,
    /// It has one task, which reads the connection and ends with it.
    reader: JoinSet<()>,
}

impl Notices {
    pub(super) async fn start(
        address: Address,
        channel: String,
        clock: Arc<Clock>,
    ) -> Result<Self> {
        let (name, listeners) = (uuid::Uuid::new_v4().simple().to_string(), Mutex::default());
        let shared =
            Arc::new(Shared { address, channel, name, listeners, has_lost_some: false.into() });
        let (line, (queue, queued)) = (shared.connect().await?, mpsc::channel(MAX_QUEUED));
        tokio::spawn(Arc::clone(&shared).serve(line, queued, clock));
        Ok(Self { queue, shared })
    }

    pub(super) fn add(&self, listener: Listener) {
        lock(&self.shared.listeners).push(listener);
    }

    pub(super) fn send(&self, Key { chart, id }: Key, wake_at: Option<SystemTime>) {
        // The one that has made the change knows of it, but another on a clone of this store does not.
        if lock(&self.shared.listeners).iter().filter(|own| own.chart() == chart).count() > 1 {
            self.shared.deliver(&Notice::Changed(chart.into(), id.clone(), wake_at));
        }
        if self.queue.try_send(Notice::Changed(chart.into(), id, wake_at)).is_err() {
            self.shared.has_lost_some.store(true, Ordering::Relaxed);
        }
    }
}

impl Shared {
    async fn connect(self: &Arc<Self>) -> Result<Line> {
        let (client, mut connection) =
            timeout(PATIENCE, self.address.config.connect(self.address.tls.clone())).await??;
        let (this, mut reader) = (Arc::clone(self), JoinSet::new());
        reader.spawn(async move {
            while let Some(Ok(message)) =
                std::future::poll_fn(|context| connection.poll_message(context)).await
            {
                if let AsyncMessage::Notification(notification) = message {
                    this.hear(notification.payload());
                }
            }
        });
        let sql = format!(
            "SET synchronous_commit = off; LISTEN \"{}\"",
            self.channel.replace('"', "\"\"")
        );
        timeout(PATIENCE, client.batch_execute(&sql)).await??;
        Ok(Line { client, reader })
    }

    fn hear(&self, payload: &str) {
        let mut lines = payload.lines();
        if lines.next() != Some(&self.name) {
            lines.for_each(|line| {
                self.deliver(&serde_json::from_str(line).unwrap_or(Notice::Missed))
            });
        }
    }

    fn deliver(&self, notice: &Notice) {
        lock(&self.listeners).retain(|listener| match notice {
            Notice::Changed(chart, id, wake_at) => {
                listener.chart() != chart || listener.changed(id, *wake_at)
            }
            Notice::Missed => listener.missed(),
        });
    }

    async fn serve(
        self: Arc<Self>,
        mut line: Line,
        mut queued: mpsc::Receiver<Notice>,
        clock: Arc<Clock>,
    ) {
        while self.use_line(&mut line, &mut queued, &clock).await.is_err() {
            line = loop {
                sleep(RECONNECT_PAUSE).await;
                if queued.is_closed() {
                    return;
                } else if let Ok(line) = self.connect().await {
                    break line;
                }
            };
            self.has_lost_some.store(true, Ordering::Relaxed);
            self.deliver(&Notice::Missed);
        }
    }

    /// Returns once the store has been dropped, or with the connection's failure.
    async fn use_line(
        &self,
        line: &mut Line,
        queued: &mut mpsc::Receiver<Notice>,
        clock: &Clock,
    ) -> Result<()> {
        let (mut pulse, mut batch) = (Instant::now(), Vec::new());
        loop {
            tokio::select! {
                _ = line.reader.join_next() => return Err("the connection has closed".into()),
                () = sleep_until(pulse) => {
                    timeout(PATIENCE, clock.correct(&line.client)).await??;
                    pulse = Instant::now() + PULSE;
                }
                count = queued.recv_many(&mut batch, MAX_QUEUED) => if count == 0 {
                    return Ok(());
                }
            }
            batch.extend(
                self.has_lost_some.swap(false, Ordering::Relaxed).then_some(Notice::Missed),
            );
            for payload in self.payloads(batch.drain(..))? {
                let values: [(&(dyn ToSql + Sync), _); 2] =
                    [(&self.channel, Type::TEXT), (&payload, Type::TEXT)];
                timeout(PATIENCE, line.client.query_typed("SELECT pg_notify($1, $2)", &values))
                    .await??;
            }
            sleep(GATHERING).await;
        }
    }

    fn payloads(&self, notices: impl Iterator<Item = Notice>) -> Result<Vec<String>> {
        let mut payloads: Vec<String> = Vec::new();
        for notice in notices {
            let line = format!("\n{}", serde_json::to_string(&notice)?);
            match payloads.last_mut().filter(|last| last.len() + line.len() <= MAX_PAYLOAD_BYTES) {
                Some(last) => last.push_str(&line),
                None => payloads.push(self.name.clone() + &line),
            }
        }
        Ok(payloads)
    }
}
