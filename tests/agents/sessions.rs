//! `Session`: steps, waiting, senders and cancellation.

use std::time::Duration;

use agentml_runtime::Error;
use agentml_runtime::model::{Model, ModelFuture, Reply, Request};
use agentml_runtime::serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use self::alarm::{Event, Session, State};
use crate::{flight_search, taken};

agentml_runtime::agentml!("charts/alarm.aml");

#[tokio::test(start_paused = true)]
async fn next_leaves_timers_alone_and_wait_sleeps_for_them() {
    let (mut session, started) = (Session::builder().start().await.unwrap(), Instant::now());
    session.send_json("set.loud", Value::Null).await.unwrap();
    let step = session.next().await.unwrap().unwrap();
    assert_eq!((step.event(), step.name()), (&Event::Set, "set.loud"));
    assert!(session.next().await.unwrap().is_none());
    assert_eq!(started.elapsed(), Duration::ZERO);

    let step = session.wait().await.unwrap().unwrap();
    assert_eq!(started.elapsed().as_secs(), 8 * 3600);
    assert_eq!(
        (step.exited(), step.entered()),
        (&[State::Armed, State::Waking][..], &[State::Waking, State::Asleep][..])
    );
    assert!(session.wait().await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_sender_wakes_a_waiting_session_until_it_is_done() {
    let mut session = Session::builder().id("c-7").start().await.unwrap();
    let sender = session.sender();
    let late = sender.clone();
    tokio::spawn(async move {
        sleep(Duration::from_secs(5)).await;
        sender.send(Event::Stop).await.unwrap();
    });
    let session = tokio::spawn(async move {
        assert_eq!(session.wait().await.unwrap().unwrap().event(), &Event::Stop);
        assert!(session.wait().await.unwrap().is_none());
        session
    });
    let session = session.await.unwrap();
    assert_eq!((session.machine().id(), session.machine().is_done()), ("c-7", true));
    assert_eq!(late.send(Event::Set).await, Err(Error::Ended));
}

#[tokio::test]
async fn a_full_queue_refuses_events() {
    let mut session = Session::builder().start().await.unwrap();
    for _ in 0..10_000 {
        session.send(Event::Ring).await.unwrap();
    }
    assert_eq!(session.send(Event::Stop).await, Err(Error::QueueFull { limit: 10_000 }));
    assert!(taken(&mut session).await.is_empty());
    session.send(Event::Stop).await.unwrap();
}

struct Slow(fn() -> Reply);

impl Model for Slow {
    fn generate<'a>(&'a self, _: &'a Request) -> ModelFuture<'a> {
        Box::pin(async {
            sleep(Duration::from_secs(10)).await;
            Ok(self.0())
        })
    }
}

async fn asking(model: Slow) -> flight_search::Session {
    let mut session = flight_search::Session::builder().model(model).start().await.unwrap();
    session.send_json("traveller.message", json!({"text": "A car"})).await.unwrap();
    session.next().await.unwrap();
    session
}

#[tokio::test(start_paused = true)]
async fn dropping_next_neither_loses_nor_restarts_a_call() {
    let mut session =
        asking(Slow(|| Reply::event("intent.car.rental", json!({"city": "Oslo"})))).await;
    for _ in 0..3 {
        timeout(Duration::from_secs(3), session.next()).await.unwrap_err();
    }
    let step = timeout(Duration::from_secs(3), session.next()).await.unwrap();
    assert_eq!(step.unwrap().unwrap().name(), "intent.car.rental");
}

#[tokio::test(start_paused = true)]
async fn a_model_that_panics_is_a_failed_call() {
    let error = asking(Slow(|| panic!("a bug in the model"))).await.next().await.unwrap_err();
    assert!(matches!(error, Error::Unhandled { event, .. } if event == "error.communication"));
}
