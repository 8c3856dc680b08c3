//! What a process finds when it starts after downtime. `benches/scale.rs` has the same at full size.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use agentml_runtime::durable::Sqlite;
use agentml_runtime::{Error, Session};
use tokio::time::sleep;

use crate::bank::{Bank, DAY, Mood, Site, begin, begin_many};
use crate::plain_store::{Asked, PlainStore, pass, tapped};
use crate::store::desk;
use crate::{reminder, stranding, till, until};

#[tokio::test]
async fn a_timer_that_sets_itself_again_fires_once_for_a_day_that_was_missed() {
    let (folder, site, bank) = (tempfile::tempdir().unwrap(), Site::default(), Bank::working());
    let all = site.serve::<till::Chart>(bank.agent(), &folder.path().join("db"));
    begin(&all, "c", &["poll"]).await;
    let before = all.settled("c").await.unwrap();
    site.let_pass(DAY);
    until(async || all.history("c", 1).await.unwrap().iter().any(|entry| entry.name == "tick"))
        .await;
    let after = all.settled("c").await.unwrap();
    assert_eq!(bank.calls("c").len(), 2);
    assert!(after.next_deadline().unwrap() > before.now() + DAY + Duration::from_secs(59));

    // A machine's clock is its caller's to move, and stops at each timer.
    let mut machine = before;
    machine.advance(DAY).unwrap();
    let calls = std::iter::from_fn(|| machine.poll_effect());
    assert_eq!(
        calls.filter(|effect| matches!(effect.kind, agentml_runtime::EffectKind::Host(_))).count(),
        1440
    );
}

#[tokio::test]
async fn so_does_that_of_a_restored_session() {
    let (bank, yesterday) = (Bank::working(), std::time::SystemTime::now() - DAY);
    let mut machine = till::Machine::builder("c").now(yesterday).start().unwrap();
    machine.send(till::UserEvent::Poll).unwrap();
    let builder = Session::<till::Chart>::builder()
        .host(bank.clone())
        .model(agentml_runtime::ScriptedModel::new());
    let mut session = builder.restore(machine.checkpoint().unwrap()).start().await.unwrap();
    while session.next().await.unwrap().is_some() {}
    assert_eq!(bank.calls("c").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn overdue_calls_start_at_a_bounded_rate() {
    for (mood, event) in [(Mood::Answers(String::new()), &["poll"]), (Mood::Hangs, &["pay"])] {
        let (store, site) = (Arc::new(PlainStore::default()), Site::default());
        let all = site.builder::<till::Chart>(Bank::new(mood).agent(), Arc::clone(&store)).start();
        begin_many(&all, "c", 300, event).await;
        all.shutdown(Duration::from_secs(1)).await;
        site.let_pass(DAY);

        let bank = Bank::working();
        let _all = site.builder::<till::Chart>(bank.agent(), store).start();
        sleep(Duration::from_secs(1)).await;
        assert!((95..=102).contains(&bank.calls("c").len()), "{}", bank.calls("c").len());
        sleep(Duration::from_secs(3)).await;
        assert_eq!(bank.calls("c").len(), 300);
    }
}

#[tokio::test]
async fn a_timer_fires_while_a_backlog_does_not_move() {
    let (folder, site, bank) = (tempfile::tempdir().unwrap(), Site::default(), Bank::working());
    let store = Sqlite::open(folder.path().join("db")).unwrap();
    begin_many(
        &site.builder::<till::Chart>(bank.agent(), store.clone()).start(),
        "backlog",
        1100,
        &["wait"],
    )
    .await;
    site.let_pass(DAY);
    let hanging = tapped(store, |asked| match asked {
        Asked::Load(key) if key.id.starts_with("backlog") => Box::pin(std::future::pending()),
        _ => pass(),
    });
    let all = site.builder::<till::Chart>(bank.agent(), hanging).start();
    begin(&all, "healthy", &["hurry"]).await;
    until(async || all.machine("healthy").await.unwrap().is_active(till::State::Idle)).await;
}

#[tokio::test]
async fn stranded_conversations_back_off_and_are_reported_once() {
    const COUNT: usize = 1100;
    let (folder, site) = (tempfile::tempdir().unwrap(), Site::default());
    let store = Sqlite::open(folder.path().join("db")).unwrap();
    let agent = || reminder::Session::builder().host(desk(false).0).into_agent().unwrap();
    let asleep = site.builder(agent(), store.clone()).poll_interval(DAY).start();
    begin_many(&asleep, "c", COUNT, &[]).await;
    drop(asleep);
    let connection = rusqlite::Connection::open(folder.path().join("db")).unwrap();
    // Each has been due for a different time, so that they fall into several pages and ages.
    let sql = "UPDATE conversations SET wake_at = (unixepoch() - serial * serial) * 1000,
               record = CAST(replace(record, '\"deadline\":null', '\"deadline\":[1,0]') AS BLOB)";
    connection.execute(sql, []).unwrap();

    let loads = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&loads);
    let counted = tapped(store, move |asked| {
        counter.fetch_add(matches!(asked, Asked::Load(_)).into(), Ordering::SeqCst);
        pass()
    });
    let all = site
        .builder(stranding::Session::builder().host(desk(false).0).into_agent().unwrap(), counted)
        .start();
    until(async || site.errors().len() >= COUNT).await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!((site.errors().len(), loads.load(Ordering::SeqCst)), (COUNT, COUNT));
    assert!(
        site.errors()
            .iter()
            .all(|(_, error)| matches!(error, Error::IncompatibleCheckpoint { .. }))
    );
    assert_eq!(all.stuck().await.unwrap().len(), COUNT);
}

/// SQLite answers in one way for a state that has few conversations, and in another for one that has many.
#[tokio::test]
async fn a_long_list_is_whole_and_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let all =
        Site::default().serve::<till::Chart>(Bank::working().agent(), &folder.path().join("db"));
    begin_many(&all, "idle", 4500, &[]).await;
    begin_many(&all, "idle-1-ended", 1200, &["end"]).await;
    for (state, prefix, count) in
        [(till::State::Idle, "idle", 4500), (till::State::Ended, "idle-1-ended", 1200)]
    {
        let mut expected: Vec<_> = (0..count).map(|number| format!("{prefix}-{number}")).collect();
        expected.sort();
        assert!(all.list(Some(state)).await.unwrap() == expected);
    }
}

/// The clock is paused, so the pauses that pass here are the driver's own.
#[tokio::test(start_paused = true)]
async fn a_timer_fires_as_soon_as_the_store_is_back() {
    let (site, is_locked) = (Site::default(), Arc::new(AtomicBool::new(false)));
    let lock = Arc::clone(&is_locked);
    let store = tapped(PlainStore::default(), move |asked| match asked {
        Asked::Commit(_) if lock.load(Ordering::SeqCst) => {
            Box::pin(async { Err("database is locked".into()) })
        }
        _ => pass(),
    });
    let all = site.builder::<till::Chart>(Bank::working().agent(), store).start();
    begin(&all, "c", &["wait"]).await;
    is_locked.store(true, Ordering::SeqCst);
    site.let_pass(Duration::from_secs(60));
    sleep(Duration::from_secs(7)).await;
    is_locked.store(false, Ordering::SeqCst);
    sleep(Duration::from_millis(1100)).await;
    assert!(all.machine("c").await.unwrap().is_active(till::State::Idle));
    assert_eq!(site.errors(), [(Some("c".into()), Error::Store("database is locked".into()))]);
}
