//! A process's life: its leases, its panics and its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agentml_runtime::Model;
use agentml_runtime::durable::{EntryKind, Sqlite};
use agentml_runtime::model::{ModelFuture, Request};
use agentml_runtime::serde_json::json;
use tokio::time::sleep;

use crate::bank::{Bank, DAY, Mood, Site, begin};
use crate::plain_store::{Asked, PlainStore, pass, tapped};
use crate::{till, until};

#[tokio::test]
async fn renewing_a_lease_does_not_write_the_conversation_again() {
    let (folder, site, bank) =
        (tempfile::tempdir().unwrap(), Site::default(), Bank::new(Mood::Hangs));
    let path = folder.path().join("db");
    let builder = site.builder::<till::Chart>(bank.agent(), Sqlite::open(&path).unwrap());
    // It never looks for leases that have run out, as this one may on a busy machine.
    let all = builder.lease(Duration::from_millis(60)).poll_interval(DAY).start();
    begin(&all, "c", &[]).await;
    all.send_json("c", "write", json!("é".repeat(500_000))).await.unwrap();
    all.send("c", till::UserEvent::Pay).await.unwrap();

    let connection = rusqlite::Connection::open(&path).unwrap();
    let version = || {
        connection
            .query_one("SELECT version FROM conversations", [], |row| row.get::<_, i64>(0))
            .unwrap()
    };
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    for _ in 0..10 {
        let before = version();
        until(async || version() != before).await;
    }
    let written = std::fs::metadata(folder.path().join("db-wal")).unwrap().len();
    assert!(written < 1_000_000, "{written}");
    bank.recovers();
    assert_eq!(all.settled("c").await.unwrap().data().note.len(), 1_000_000);
}

#[tokio::test]
async fn the_background_work_outlives_any_panic() {
    let (site, asked) = (Site::default(), AtomicUsize::new(0));
    let store = tapped(PlainStore::default(), move |question| {
        let is_list = matches!(question, Asked::Other);
        assert!(!is_list || asked.fetch_add(1, Ordering::SeqCst) > 5, "the store panics");
        pass()
    });
    let builder = site.builder::<till::Chart>(Bank::new(Mood::Fails).agent(), store);
    let all = builder.on_error(|_, _| panic!("the handler panics")).start();
    begin(&all, "c", &["poll"]).await;
    for ticks in 1..3 {
        all.settled("c").await.unwrap();
        site.let_pass(DAY);
        until(async || {
            all.history("c", 0).await.unwrap().iter().filter(|entry| entry.name == "tick").count()
                == ticks
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_value_serves_no_more_and_loses_no_result() {
    let (store, site, bank) =
        (Arc::new(PlainStore::default()), Site::default(), Bank::new(Mood::Hangs));
    let all = site.builder::<till::Chart>(bank.agent(), Arc::clone(&store)).start();
    begin(&all, "paying", &["pay"]).await;
    begin(&all, "polling", &["wait"]).await;
    until(async || bank.calls("paying").len() == 1).await;
    drop(all);
    site.let_pass(Duration::from_secs(61));
    bank.recovers();
    until(async || Arc::strong_count(&store) == 1).await;

    let all = site.builder::<till::Chart>(bank.agent(), store).start();
    assert!(all.machine("polling").await.unwrap().is_active(till::State::Waiting));
    assert_eq!(all.settled("paying").await.unwrap().data().paid, 1);
    assert_eq!(bank.calls("paying").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn it_lets_go_of_the_store_though_a_call_hangs_for_ever() {
    let (store, bank) = (Arc::new(PlainStore::default()), Bank::new(Mood::Hangs));
    begin(
        &Site::default().builder::<till::Chart>(bank.agent(), Arc::clone(&store)).start(),
        "c",
        &["pay"],
    )
    .await;
    until(async || Arc::strong_count(&store) == 1).await;
}

/// Answers `again` after this long.
struct Slow(Duration, Arc<AtomicUsize>);

impl Model for Slow {
    fn generate<'a>(&'a self, _: &'a Request) -> ModelFuture<'a> {
        self.1.fetch_add(1, Ordering::SeqCst);
        Box::pin(async {
            sleep(self.0).await;
            Ok(agentml_runtime::model::Reply::event("again", json!({})))
        })
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_lets_calls_finish_and_leaves_the_next_to_another_process() {
    let (store, site, asked) =
        (Arc::new(PlainStore::default()), Site::default(), Arc::new(AtomicUsize::new(0)));
    let agent = || Bank::working().agent_with(Slow(Duration::from_secs(5), Arc::clone(&asked)));
    let all = site.builder::<till::Chart>(agent(), Arc::clone(&store)).start();
    begin(&all, "c", &["think"]).await;
    let start = tokio::time::Instant::now();
    all.shutdown(Duration::from_secs(20)).await;
    assert_eq!(start.elapsed().as_secs(), 5);
    assert_eq!((all.history("c", 0).await.unwrap().len(), asked.load(Ordering::SeqCst)), (2, 1));

    assert_eq!(all.settled("c").await.unwrap_err(), agentml_runtime::Error::ShutDown);

    // It need not wait for a lease to run out.
    let next = site.builder::<till::Chart>(agent(), Arc::clone(&store)).start();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(asked.load(Ordering::SeqCst), 2);
    next.shutdown(Duration::from_secs(1)).await;
    assert_eq!(start.elapsed().as_secs(), 7);
    // Nor need one that follows a call which was cancelled.
    let _last = site.builder::<till::Chart>(agent(), store).start();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(asked.load(Ordering::SeqCst), 3);
}

#[tokio::test(start_paused = true)]
async fn a_model_of_your_own_has_a_time_limit() {
    let agent = Bank::working().agent_with(Slow(DAY, Arc::default()));
    let all = Site::default()
        .builder::<till::Chart>(agent, PlainStore::default())
        .poll_interval(Duration::from_secs(5))
        .start();
    begin(&all, "c", &["think"]).await;
    all.settled("c").await.unwrap();
    let failure = all.history("c", 1).await.unwrap().remove(0);
    assert_eq!((failure.kind, &*failure.name), (EntryKind::Untaken, "error.communication"));
    assert_eq!(failure.data, Some(json!({"message": "the model did not answer within 600s"})));
}
