//! Conversations on a real Temporal server, which `.ci/temporal` starts. It suggests a new run every 50 events.

use std::process::Command;
use std::time::Duration;

use agentml_runtime::serde_json::{self, Value, json};
use agentml_runtime::{Agent, Chart, Dispatch, Disposition, Error, Session, durable};
use agentml_temporal::temporalio_client::{Client, UntypedUpdate, UntypedWorkflow};
use agentml_temporal::temporalio_sdk::{Runtime, Worker};
use agentml_temporal::{Conversations, connect, replay, worker_options};
use temporalio_common::data_converters::{PayloadConverter, RawValue};

use crate::bank::{Bank, Mood, begin, begin_many};
use crate::guarantees::{self, Driver, on_driver};
use crate::stage::{Stage, WORKER};
use crate::store::{Desk, desk};
use crate::{fresh, refund, reminder, renamed, spinner, stranding, till, until};

fn url() -> String {
    std::env::var("TEST_TEMPORAL_URL").expect("TEST_TEMPORAL_URL")
}

async fn client() -> Client {
    connect(&url(), "default").await.unwrap()
}

struct OnTemporal;

impl Driver for OnTemporal {
    const TOO_LARGE: usize = 256 << 10;

    async fn serve<C: Chart>(
        &self,
        agent: Agent<C>,
        work: impl AsyncFnOnce(durable::Conversations<C>),
    ) {
        serving_agent(agent, async |all| work(all.into()).await).await;
    }
}

on_driver!(OnTemporal, #[ignore = "needs a Temporal server"]);

async fn serving<C: Chart + Dispatch<Desk>>(host: Desk, work: impl AsyncFnOnce(Conversations<C>)) {
    serving_agent(Session::<C>::builder().host(host).into_agent().unwrap(), work).await;
}

/// Runs a worker for `agent` until `work` is done.
async fn serving_agent<C: Chart>(agent: Agent<C>, work: impl AsyncFnOnce(Conversations<C>)) {
    let options = worker_options(agent).unwrap();
    let runtime = Runtime::from_current_tokio(Default::default()).unwrap();
    let mut worker = Worker::new(&runtime, client().await, options).unwrap();
    let stop = worker.shutdown_handle();
    let (ran, ()) = tokio::join!(worker.run(), async {
        work(Conversations::new(client().await)).await;
        stop();
    });
    ran.unwrap();
}

#[test]
#[ignore = "needs a Temporal server"]
fn refunds_finish_across_two_workers_while_one_is_killed() {
    let (mut stage, runtime) = (Stage::new(), tokio::runtime::Runtime::new().unwrap());
    let doomed = stage.start(Command::new(WORKER), &["temporal", &url()]);
    let all = Conversations::<refund::Chart>::new(runtime.block_on(client()));
    let orders = ["small", "large", "large-flaky", "small"].map(fresh);
    let refunds = orders.clone().map(|order| {
        let all = all.clone();
        runtime.spawn(async move {
            all.create(&order, Default::default()).await.unwrap();
            all.send_json(&order, "customer.message", json!({"text": order})).await.unwrap();
            all.settled(&order).await.unwrap();
            let approve =
                |message_id| all.send_once(&order, message_id, refund::StaffEvent::StaffApproved);
            let (one, other) = tokio::join!(approve("ada"), approve("bo"));
            let taken = [one, other]
                .into_iter()
                .filter(|it| *it.as_ref().unwrap() == Disposition::Taken)
                .count();
            let output = all.settled(&order).await.unwrap().output().cloned();
            (taken, output.unwrap(), all.export_history(&order).await.unwrap())
        })
    });

    // The first worker dies between paying and recording it.
    let payment = stage.until("pay ");
    let _survivor = stage.start(Command::new(WORKER), &["temporal", &url()]);
    drop(doomed);
    let repeated = payment.line.clone();
    drop(payment);
    stage.until(&repeated);
    while !refunds.iter().all(|refund| refund.is_finished()) {
        stage.within(Duration::from_millis(50));
    }

    let results = refunds.map(|refund| runtime.block_on(refund).unwrap());
    let paid = |cents| refund::Output::Paid { cents };
    let expected =
        [(0, paid(2_500)), (1, paid(48_000)), (1, refund::Output::NeedsReview), (0, paid(2_500))];
    assert_eq!(results.clone().map(|(taken, output, _)| (taken, output)), expected);
    assert_eq!(orders.map(|order| stage.payments()[&*order].1), [1; 4]);
    for (.., history) in results {
        runtime.block_on(replay(&history)).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn message_ids_and_timers_survive_continuing_as_new() {
    let ((host, mut keys), id) = (desk(false), &fresh("long"));
    serving::<reminder::Chart>(host, async |all| {
        all.create(id, Default::default()).await.unwrap();
        assert!(matches!(
            all.create(id, Default::default()).await,
            Err(Error::ConversationExists { .. })
        ));
        let add = async |number: u32| {
            all.send_once(id, &number.to_string(), reminder::UserEvent::Add).await.unwrap()
        };
        for number in 0..15 {
            assert_eq!(tokio::join!(add(number), add(number + 15), add(0)).2, Disposition::Taken);
        }
        assert_eq!(all.machine(id).await.unwrap().data().count, 30);
        let history: Value =
            serde_json::from_slice(&all.export_history(id).await.unwrap()).unwrap();
        let started =
            &history["events"][0]["attributes"]["WorkflowExecutionStartedEventAttributes"];
        assert_ne!(started["continued_execution_run_id"].as_str().unwrap(), "");

        all.send(id, reminder::UserEvent::Start).await.unwrap();
        assert!(keys.recv().await.unwrap().starts_with(id));
        while !all.settled(id).await.unwrap().is_done() {}
        // A new run can take a second to start, and then the call's result comes after the timer.
        let mut entries = all.history(id, 30).await.unwrap();
        entries.retain(|entry| !matches!(entry.kind, durable::EntryKind::Late { .. }));
        let entries: Vec<_> = entries.iter().map(|entry| (entry.number, &*entry.name)).collect();
        assert_eq!(entries, [(31, "start"), (32, "late")]);
        assert_eq!((add(3).await, add(99).await), (Disposition::Taken, Disposition::Ignored));
        assert!(matches!(
            all.send("nobody", reminder::UserEvent::Add).await,
            Err(Error::UnknownConversation { .. })
        ));
        replay(&all.export_history(id).await.unwrap()).await.unwrap();
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn an_invalid_or_oversized_event_never_enters_the_history() {
    let id = &fresh("strict");
    serving::<reminder::Chart>(desk(false).0, async |all| {
        all.create(id, Default::default()).await.unwrap();
        assert!(matches!(
            all.send_json(id, "secret", json!(1)).await,
            Err(Error::InvalidPayload { .. })
        ));
        assert!(matches!(
            all.send_json(id, "secret", json!("x".repeat(290_000))).await,
            Err(Error::Unsaveable { .. })
        ));

        // Another client has no checks of ours, and meets the workflow's.
        let handle =
            client().await.get_workflow_handle::<UntypedWorkflow>(format!("reminder/{id}"));
        let forged = json!({"outcome": {"effect": 1, "outcome": {"returned": null}}});
        for (input, words) in [
            (json!({"event": {"name": "secret", "data": 1}}), "invalid payload"),
            (forged, "only an event"),
        ] {
            let message = RawValue::from_value(
                &json!({"id": "m", "input": input}),
                &PayloadConverter::default(),
            );
            let error = handle
                .execute_update(UntypedUpdate::new("send"), message, Default::default())
                .await
                .unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
        }
        assert!(
            !String::from_utf8(all.export_history(id).await.unwrap())
                .unwrap()
                .contains("UpdateAccepted")
        );
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_chart_that_is_edited_under_an_open_workflow_is_refused_or_carried_over() {
    let id = &fresh("edited");
    serving::<reminder::Chart>(desk(false).0, async |all| {
        all.create(id, Default::default()).await.unwrap();
        all.send(id, reminder::UserEvent::Add).await.unwrap();
    })
    .await;
    serving::<stranding::Chart>(desk(false).0, async |all| {
        let refusal = all.send(id, stranding::UserEvent::Add).await.unwrap_err().to_string();
        assert!(refusal.contains("its state `open` is gone"), "{refusal}");
    })
    .await;
    serving::<renamed::Chart>(desk(false).0, async |all| {
        all.send(id, renamed::UserEvent::Add).await.unwrap();
        // The first event still counts for what the old chart made of it.
        assert_eq!(all.machine(id).await.unwrap().data().count, 11);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_stopped_workflow_is_stuck_and_a_deleted_one_leaves_no_run() {
    // A workflow that is stopped before any worker has taken it must not keep `list` from answering.
    let (stopped, idle) = (&fresh("stopped"), Conversations::<spinner::Chart>::new(client().await));
    idle.create(stopped, Default::default()).await.unwrap();
    let handle =
        client().await.get_workflow_handle::<UntypedWorkflow>(format!("spinner/{stopped}"));
    handle.terminate(Default::default()).await.unwrap();
    guarantees::until_listed(&idle, stopped, true).await;

    let id = &fresh("any");
    serving(desk(false).0, async |all| {
        guarantees::use_every_method(&all, id).await;
        until(async || all.stuck().await.unwrap().iter().any(|stuck| stuck.id == *stopped)).await;
    })
    .await;

    // Deleting left none of the earlier runs, which hold checkpoints: only the conversation made since.
    let (client, query) = (client().await, format!("WorkflowId = 'spinner/{id}'"));
    let one_is_left = async {
        while client.count_workflows(&query, Default::default()).await.unwrap().count() != 1 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(180), one_is_left).await.unwrap();
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn slow_calls_leave_room_for_events() {
    let (bank, id) = (Bank::new(Mood::Hangs), &fresh("slow"));
    serving_agent::<till::Chart>(bank.agent(), async |all| {
        begin_many(&all, id, 10, &["fan"]).await;
        until(async || bank.calls(id).len() == 120).await;
        begin(&all, id, &["end"]).await;
        bank.recovers();
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn many_calls_start_beside_a_large_checkpoint() {
    let (bank, id) = (Bank::working(), &fresh("wide"));
    serving_agent::<till::Chart>(bank.agent(), async |all| {
        begin(&all, id, &[]).await;
        for event in ["write", "secret"] {
            all.send_json(id, event, json!("x".repeat(240_000))).await.unwrap();
        }
        all.send(id, till::UserEvent::Fan).await.unwrap();
        assert_eq!(all.settled(id).await.unwrap().data().paid, 12);
    })
    .await;
    assert_eq!(bank.calls(id).len(), 12);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_long_call_outlives_more_history_than_a_run_can_hold() {
    let (bank, id) = (Bank::new(Mood::Hangs), &fresh("long"));
    serving_agent::<till::Chart>(bank.agent(), async |all| {
        begin(&all, id, &[]).await;
        all.send_json(id, "write", json!("x".repeat(250_000))).await.unwrap();
        all.send(id, till::UserEvent::Pay).await.unwrap();
        // Each writes the checkpoint twice, which makes 60 MB.
        for _ in 0..120 {
            assert_eq!(all.send_json(id, "write", json!("")).await, Ok(Disposition::Taken));
        }
        // The worker's reports keep the call from being made again after the usual silence.
        tokio::time::sleep(Duration::from_secs(35)).await;
        bank.recovers();
        assert_eq!(all.settled(id).await.unwrap().data().paid, 1);
        replay(&all.export_history(id).await.unwrap()).await.unwrap();
    })
    .await;
    assert_eq!(bank.calls(id).len(), 1);
}

#[test]
#[ignore = "needs a Temporal server"]
#[cfg(unix)]
fn a_worker_that_stalls_keeps_its_call() {
    let (mut stage, runtime) = (Stage::new(), tokio::runtime::Runtime::new().unwrap());
    let worker = stage.start(Command::new(WORKER), &["temporal", &url()]);
    let (all, order) =
        (Conversations::<refund::Chart>::new(runtime.block_on(client())), fresh("small"));
    runtime.block_on(async {
        all.create(&order, Default::default()).await.unwrap();
        all.send_json(&order, "customer.message", json!({"text": order})).await.unwrap();
    });
    let payment = stage.until(&format!("pay {order}"));
    worker.signal("STOP");
    std::thread::sleep(Duration::from_secs(12));
    worker.signal("CONT");
    while stage.within(Duration::from_secs(3)).is_some() {}
    drop(payment);
    assert!(runtime.block_on(all.settled(&order)).unwrap().is_done());
    assert_eq!(stage.payments()[&*order], (1, 1));
}

/// Recorded with the first release. Every later one must replay it, so it is never rewritten.
#[tokio::test]
async fn the_first_releases_history_replays() {
    let history = std::fs::read_to_string("tests/durable/fixtures/history-1.json").unwrap();
    replay(history.as_bytes()).await.unwrap();
    assert!(replay(history.replace("agentml.perform", "other").as_bytes()).await.is_err());
}
