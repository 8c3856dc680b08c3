//! `Conversations` on SQLite, in one process.

use std::path::Path;
use std::time::{Duration, SystemTime};

use agentml_runtime::durable::{Conversations, Sqlite};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Agent, Call, Chart, Disposition, Error, HostError, ScriptedModel};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::guarantees::{Driver, on_driver};
use crate::{refund, reminder, renamed, stranding};

/// Passes each call's key on, and then ends the call or never does.
pub(crate) struct Desk {
    keys: UnboundedSender<String>,
    hangs: bool,
}

pub(crate) fn desk(hangs: bool) -> (Desk, UnboundedReceiver<String>) {
    let (keys, heard) = unbounded_channel();
    (Desk { keys, hangs }, heard)
}

impl Desk {
    async fn serve(&self, call: Call) -> Result<(), HostError> {
        self.keys.send(call.idempotency_key().into())?;
        if self.hangs { std::future::pending().await } else { Ok(()) }
    }
}

macro_rules! host {
    ($($chart:ident),*) => {$(
        impl $chart::Host for Desk {
            async fn work(&self, _: $chart::WorkArgs, call: Call) -> Result<(), HostError> {
                self.serve(call).await
            }
        }
    )*};
}

host!(reminder, renamed, stranding);

impl refund::Host for Desk {
    async fn find_order(
        &self,
        _: refund::FindOrderArgs,
        _: Call,
    ) -> Result<refund::FindOrderResult, HostError> {
        Ok(refund::FindOrderResult { cents: 48_000 })
    }

    async fn pay_refund(&self, _: refund::PayRefundArgs, call: Call) -> Result<(), HostError> {
        self.serve(call).await
    }
}

fn serve<C: Chart + agentml_runtime::Dispatch<Desk>>(path: &Path, desk: Desk) -> Conversations<C> {
    let agent = agentml_runtime::Session::builder()
        .host(desk)
        .model(ScriptedModel::new())
        .into_agent()
        .unwrap();
    let store = Sqlite::open_with_timeout(path, Duration::from_millis(200)).unwrap();
    Conversations::builder(agent, store)
        .lease(Duration::from_millis(90))
        .poll_interval(Duration::from_millis(10))
        .start()
}

fn reminders(path: &Path) -> Conversations<reminder::Chart> {
    serve(path, desk(false).0)
}

#[tokio::test]
async fn conversations_are_listed_inspected_and_deleted() {
    let (folder, before) = (tempfile::tempdir().unwrap(), SystemTime::now());
    let (host, mut keys) = desk(false);
    let all = serve::<reminder::Chart>(&folder.path().join("db"), host);
    for id in ["b", "", "a'; DROP TABLE history; --"] {
        all.create(id, Default::default()).await.unwrap();
    }
    assert_eq!(
        all.create("b", Default::default()).await,
        Err(Error::ConversationExists { id: "b".into() })
    );
    all.send_json("b", "secret", json!("4711")).await.unwrap();
    assert!(matches!(
        all.send_json("b", "secret", json!(1)).await,
        Err(Error::InvalidPayload { .. })
    ));
    all.send("b", reminder::UserEvent::Start).await.unwrap();
    assert_eq!(
        all.list(Some(reminder::State::Open)).await.unwrap(),
        ["", "a'; DROP TABLE history; --"]
    );
    assert_eq!(all.list(None).await.unwrap().len(), 3);

    let history = all.history("b", 0).await.unwrap();
    let seen: Vec<_> = history[..2]
        .iter()
        .map(|it| (it.number, &*it.name, &*it.sender, it.data.is_some()))
        .collect();
    assert_eq!(seen, [(1, "secret", "user", false), (2, "start", "user", false)]);
    assert!(
        history[1].entered == ["busy"] && (before..=SystemTime::now()).contains(&history[1].time)
    );

    // The id is free again, and its new conversation has keys of its own.
    let first = keys.recv().await.unwrap();
    assert_eq!((all.delete("b").await, all.delete("b").await), (Ok(true), Ok(false)));
    assert_eq!(all.history("b", 0).await, Err(Error::UnknownConversation { id: "b".into() }));
    all.create("b", Default::default()).await.unwrap();
    assert!(all.history("b", 0).await.unwrap().is_empty());
    all.send("b", reminder::UserEvent::Start).await.unwrap();
    assert_ne!(keys.recv().await.unwrap(), first);
}

#[tokio::test]
async fn a_message_id_counts_once() {
    let folder = tempfile::tempdir().unwrap();
    let all = reminders(&folder.path().join("db"));
    all.create("c", Default::default()).await.unwrap();
    for id in ["m1", "m2", "m1"] {
        assert_eq!(all.send_once("c", id, reminder::UserEvent::Add).await, Ok(Disposition::Taken));
    }
    assert_eq!(all.machine("c").await.unwrap().data().count, 2);
}

#[test]
fn after_a_restart_a_timer_fires_and_a_call_is_made_again_though_its_state_was_left() {
    let (folder, runtime) =
        (tempfile::tempdir().unwrap(), || tokio::runtime::Runtime::new().unwrap());
    let path = folder.path().join("db");
    let first = runtime().block_on(async {
        let (host, mut keys) = desk(true);
        let all = serve::<reminder::Chart>(&path, host);
        all.create("c", Default::default()).await.unwrap();
        all.send("c", reminder::UserEvent::Start).await.unwrap();
        keys.recv().await
    });
    // The timer falls due while no process runs.
    std::thread::sleep(Duration::from_millis(1100));
    runtime().block_on(async {
        let (host, mut keys) = desk(false);
        let all = serve::<reminder::Chart>(&path, host);
        assert_eq!(keys.recv().await, first);
        assert!(all.settled("c").await.unwrap().is_done());
        assert_eq!(all.history("c", 1).await.unwrap()[0].sender, "chart");
    });
}

#[tokio::test]
async fn an_edit_carries_a_conversation_over_or_leaves_it_intact() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    reminders(&path).create("c", Default::default()).await.unwrap();
    let refusal =
        serve::<stranding::Chart>(&path, desk(false).0).send("c", stranding::UserEvent::Add).await;
    assert!(matches!(refusal, Err(Error::IncompatibleCheckpoint { .. })));

    let all = serve::<renamed::Chart>(&path, desk(false).0);
    assert_eq!(all.list(Some(renamed::State::Ready)).await.unwrap(), ["c"]);
    all.send("c", renamed::UserEvent::Add).await.unwrap();
    assert_eq!(all.machine("c").await.unwrap().data().count, 10);
}

#[tokio::test]
async fn a_locked_database_is_an_error_and_leaves_the_conversation_whole() {
    let folder = tempfile::tempdir().unwrap();
    let all = reminders(&folder.path().join("db"));
    all.create("c", Default::default()).await.unwrap();
    let other = rusqlite::Connection::open(folder.path().join("db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let error = all.send_once("c", "m", reminder::UserEvent::Add).await.unwrap_err();
    assert!(error.to_string().ends_with("db: database is locked"), "{error}");
    drop(other);
    assert_eq!(all.machine("c").await.unwrap().data().count, 0);
    all.send_once("c", "m", reminder::UserEvent::Add).await.unwrap();
    assert_eq!(all.machine("c").await.unwrap().data().count, 1);
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("CREATE TABLE orders (id)", "another program's"),
        ("PRAGMA application_id = 0x41474d4c; PRAGMA user_version = 2", "version 2"),
    ];
    for (sql, words) in cases {
        let path = folder.path().join(words);
        rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        let before = std::fs::read(&path).unwrap();
        assert!(Sqlite::open(&path).unwrap_err().to_string().contains(&format!("is {words}")));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

/// Written by the first release. Every later one must open it, so it is never rewritten.
#[tokio::test]
async fn the_first_formats_database_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    std::fs::copy("tests/durable/fixtures/refunds-1.sqlite", &path).unwrap();
    let (host, mut keys) = desk(false);
    let all = serve::<refund::Chart>(&path, host);
    assert_eq!(keys.recv().await.unwrap(), "paying:2:844f25a5fe7f");
    assert_eq!(
        all.settled("paying").await.unwrap().output(),
        Some(&refund::Output::Paid { cents: 48_000 })
    );
    assert_eq!(
        all.send_once("paying", "approval", refund::StaffEvent::StaffApproved).await,
        Ok(Disposition::Taken)
    );
    assert_eq!(all.history("paying", 0).await.unwrap()[1].data, Some(json!({"order_id": "B-42"})));
    assert_eq!(all.list(Some(refund::State::Listen)).await.unwrap(), ["idle"]);

    // Its message ids have no time, which must not make them count as old.
    assert_eq!(all.stuck().await, Ok(Vec::new()));
    assert_eq!(all.prune_before(SystemTime::UNIX_EPOCH).await, Ok(0));
    assert_eq!(all.history("paying", 0).await.unwrap()[0].number, 1);
    let approval = all.send_once("paying", "approval", refund::StaffEvent::StaffApproved).await;
    assert_eq!(approval, Ok(Disposition::Taken));
    assert_eq!(all.prune_before(SystemTime::now() + Duration::from_secs(1)).await, Ok(1));
    assert_eq!(all.list(None).await.unwrap(), ["idle"]);
}

pub(crate) struct OnSqlite(pub(crate) tempfile::TempDir);

impl Driver for OnSqlite {
    const TOO_LARGE: usize = 16 << 20;

    async fn serve<C: Chart>(&self, agent: Agent<C>, work: impl AsyncFnOnce(Conversations<C>)) {
        work(
            Conversations::builder(agent, Sqlite::open(self.0.path().join("db")).unwrap()).start(),
        )
        .await;
    }
}

on_driver!(OnSqlite(tempfile::tempdir().unwrap()));

#[tokio::test]
async fn a_script_that_runs_out_is_an_error_of_settled() {
    let folder = tempfile::tempdir().unwrap();
    let all = serve::<refund::Chart>(&folder.path().join("db"), desk(false).0);
    all.create("c", Default::default()).await.unwrap();
    all.send_json("c", "customer.message", json!({"text": "Refund, please"})).await.unwrap();
    let missing = Error::NotRecorded("the script has no answer for request 1".into());
    assert_eq!(all.settled("c").await.unwrap_err(), missing);
    all.settled("c").await.unwrap();
}
