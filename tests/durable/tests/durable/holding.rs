//! Held results and failed calls, beside timers and policies.

use std::sync::Arc;

use agentml_runtime::{Call, Error, HostError};

use crate::bank::{Bank, DAY, Mood, Site, begin};
use crate::plain_store::PlainStore;
use crate::{guarded, until};

agentml_runtime::agentml!("errand.aml");

impl errand::Host for Bank {
    async fn fetch(&self, _: errand::FetchArgs, call: Call) -> Result<String, HostError> {
        self.serve(String::new(), call).await
    }

    async fn ping(&self, _: errand::PingArgs, call: Call) -> Result<(), HostError> {
        self.serve(String::new(), call).await.map(drop)
    }
}

#[tokio::test]
async fn every_held_result_beats_the_time_out_that_it_came_before() {
    let (store, site, bank) =
        (Arc::new(PlainStore::default()), Site::default(), Bank::new(Mood::Hangs));
    begin(&site.builder::<errand::Chart>(bank.agent(), Arc::clone(&store)).start(), "c", &["go"])
        .await;
    bank.recovers();
    until(async || Arc::strong_count(&store) == 1).await;
    site.let_pass(DAY);
    let all = site.builder::<errand::Chart>(bank.agent(), store).start();
    assert!(all.settled("c").await.unwrap().is_done());
    assert_eq!(bank.calls("c").len(), 2);
}

#[tokio::test]
async fn a_result_that_was_too_large_does_not_time_out_when_it_is_retried() {
    let (site, bank) = (Site::default(), Bank::new(Mood::Answers("x".repeat(16 << 20))));
    let all = site.builder::<errand::Chart>(bank.agent(), PlainStore::default()).start();
    begin(&all, "c", &["go"]).await;
    all.settled("c").await.unwrap_err();
    site.let_pass(DAY);
    bank.recovers();
    all.retry("c").await.unwrap();
    assert!(all.settled("c").await.unwrap().is_done());
}

#[tokio::test]
async fn only_a_timer_that_leaves_the_state_keeps_a_failure_from_being_stuck() {
    let (site, bank) = (Site::default(), Bank::new(Mood::Fails));
    let all = site.builder::<errand::Chart>(bank.agent(), PlainStore::default()).start();
    begin(&all, "c", &["go"]).await;
    all.settled("c").await.unwrap();
    assert_eq!(all.stuck().await, Ok(Vec::new()));
    site.let_pass(DAY);
    until(async || {
        all.stuck().await.unwrap().iter().any(|stuck| stuck.reason.contains("complaint"))
    })
    .await;
    bank.recovers();
    all.retry("c").await.unwrap();
    assert!(all.settled("c").await.unwrap().is_active(errand::State::Idle));
}

#[tokio::test]
async fn a_failure_is_forgotten_once_its_state_moves_on_inside() {
    let all = Site::default()
        .builder::<errand::Chart>(Bank::new(Mood::Fails).agent(), PlainStore::default())
        .start();
    begin(&all, "c", &["chat"]).await;
    all.settled("c").await.unwrap();
    assert_eq!(all.stuck().await.unwrap().len(), 1);
    all.send("c", errand::UserEvent::Next).await.unwrap();
    assert_eq!(all.stuck().await, Ok(Vec::new()));
}

/// No chart that compiles can change the amount there, so the test does.
#[tokio::test]
async fn a_policy_refuses_a_retry_whose_amount_is_not_the_one_approved() {
    let (folder, bank) = (tempfile::tempdir().unwrap(), Bank::new(Mood::Fails));
    let all = Site::default().serve::<guarded::Chart>(bank.agent(), &folder.path().join("db"));
    begin(&all, "c", &["approved"]).await;
    let checkpoint =
        String::from_utf8(all.settled("c").await.unwrap().checkpoint().unwrap()).unwrap();
    let body = checkpoint
        .lines()
        .nth(1)
        .unwrap()
        .replace(r#""data":{"cents":4000}"#, r#""data":{"cents":9000}"#);
    let changed = format!("agentml-checkpoint 1 {:08x}\n{body}", crc32fast::hash(body.as_bytes()));
    let sql = "UPDATE conversations SET record = CAST(substr(record, 1, instr(record, x'0a')) || ? AS BLOB)";
    rusqlite::Connection::open(folder.path().join("db")).unwrap().execute(sql, [changed]).unwrap();

    let reason =
        "the call of `pay` was refused: `cents` has changed since `paying` was entered".into();
    assert_eq!(all.retry("c").await, Err(Error::NotRetried { reason }));
    assert_eq!(bank.calls("c").len(), 1);
}
