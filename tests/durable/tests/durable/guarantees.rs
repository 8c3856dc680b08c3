//! What holds on every driver. It is written once, for `Conversations`, and run on SQLite, Postgres and Temporal.

use std::time::{Duration, SystemTime};

use agentml_runtime::durable::{Conversations, Entry, EntryKind};
use agentml_runtime::model::{Budget, ModelError};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Agent, Call, Chart, Disposition, Error, HostError, ScriptedModel, Session};

use crate::bank::{Bank, DAY, Mood, begin};
use crate::store::desk;
use crate::{fresh, guarded, reminder, spinner, stranding, till, till_corrected, until};

/// Where conversations are kept from one release of an agent to the next.
pub(crate) trait Driver {
    /// The size of a call's result that it cannot keep.
    const TOO_LARGE: usize;

    /// Serves `agent` until `work` is done.
    async fn serve<C: Chart>(&self, agent: Agent<C>, work: impl AsyncFnOnce(Conversations<C>));
}

/// Makes a test of each guarantee, on the driver that the expression gives.
macro_rules! on_driver {
    ($driver:expr $(, #[$attribute:meta])?) => {
        $crate::guarantees::on_driver!(@each $driver, [$(#[$attribute])?]
            every_method_works
            a_stranded_conversation_says_why
            an_untaken_error_is_in_the_history_and_a_corrected_chart_takes_it
            retry_makes_the_same_call_with_the_same_key
            retry_passes_the_gate_again
            refused_replies_are_in_the_history_and_a_decision_can_be_retried
            a_timer_on_which_the_chart_never_settles_waits_for_a_corrected_chart
            so_does_a_result_and_its_call_is_made_once
            a_result_that_is_too_large_is_no_failure
            a_hung_call_holds_nothing_up_and_its_late_result_is_in_the_history
            a_decision_that_goes_round_by_itself_meets_a_limit
            pruning_takes_only_what_is_old
            nothing_is_taken_after_a_shutdown
            a_chat_streams_waits_for_approval_and_keeps_its_turns
            another_process_sees_the_updates_and_the_approvals
            a_role_sees_its_own_part_over_http
        );
    };
    (@each $driver:expr, $attributes:tt $($name:ident)*) => {
        $($crate::guarantees::on_driver!(@one $driver, $attributes $name);)*
    };
    (@one $driver:expr, [$($attribute:tt)*] $name:ident) => {
        #[tokio::test]
        $($attribute)*
        async fn $name() {
            $crate::guarantees::$name($driver).await;
        }
    };
}

pub(crate) use on_driver;

pub(crate) use crate::chats::{
    a_chat_streams_waits_for_approval_and_keeps_its_turns,
    another_process_sees_the_updates_and_the_approvals,
};
pub(crate) use crate::routes::a_role_sees_its_own_part_over_http;

/// Waits until `list` agrees that `id` exists, or does not. Temporal's index can be behind.
pub(crate) async fn until_listed<C: Chart>(all: &Conversations<C>, id: &str, exists: bool) {
    until(async || all.list(None).await.unwrap().iter().any(|listed| listed == id) == exists).await;
}

async fn why_stuck<C: Chart>(all: &Conversations<C>, id: &str) -> Option<String> {
    until_listed(all, id, true).await;
    all.stuck().await.unwrap().into_iter().find(|stuck| stuck.id == id).map(|stuck| stuck.reason)
}

async fn last_entry<C: Chart>(all: &Conversations<C>, id: &str) -> Entry {
    all.history(id, 0).await.unwrap().pop().unwrap()
}

pub(crate) async fn every_method_works(driver: impl Driver) {
    let (agent, id) = (Session::<spinner::Chart>::builder().into_agent().unwrap(), &fresh("any"));
    driver.serve(agent, async |all| use_every_method(&all, id).await).await;
}

pub(crate) async fn use_every_method(all: &Conversations<spinner::Chart>, id: &str) {
    let unknown = Error::UnknownConversation { id: id.into() };
    assert_eq!(all.send(id, spinner::Event::Poke).await, Err(unknown.clone()));
    assert_eq!(all.delete(id).await, Ok(false));

    all.create(id, Default::default()).await.unwrap();
    let again = all.create(id, Default::default()).await;
    assert_eq!(again, Err(Error::ConversationExists { id: id.into() }));
    // Enough for Temporal to continue as new.
    for number in [0, 0].into_iter().chain(1..12) {
        let sent = all.send_once(id, &number.to_string(), spinner::Event::Poke).await;
        assert_eq!(sent, Ok(Disposition::Taken));
    }
    assert_eq!(all.history(id, 0).await.unwrap().len(), 12);

    let unsettled = Error::Unsettled { limit: 100_000, states: vec!["here", "there"] };
    assert_eq!(all.send(id, spinner::Event::Spin).await, Err(unsettled));
    let reserved = Error::ReservedEvent { event: "error.forged".into() };
    assert_eq!(all.send_json(id, "error.forged", json!(null)).await, Err(reserved));
    assert!(all.settled(id).await.unwrap().is_active(spinner::State::Still));

    until_listed(all, id, true).await;
    assert!(all.list(Some(spinner::State::Still)).await.unwrap().contains(&id.to_owned()));
    assert!(!all.list(Some(spinner::State::Here)).await.unwrap().contains(&id.to_owned()));

    assert_eq!(all.delete(id).await, Ok(true));
    assert_eq!(all.machine(id).await.unwrap_err(), unknown);
    until_listed(all, id, false).await;
    all.create(id, Default::default()).await.unwrap();
    assert_eq!(all.history(id, 0).await, Ok(Vec::new()));

    // A conversation that takes the id as soon as it is free is not deleted with the old one.
    let create_again = async {
        while all.create(id, Default::default()).await.is_err() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    assert_eq!(tokio::join!(all.delete(id), create_again).0, Ok(true));
    assert_eq!(all.send(id, spinner::Event::Poke).await, Ok(Disposition::Taken));
}

pub(crate) async fn a_stranded_conversation_says_why(driver: impl Driver) {
    let id = &fresh("stranded");
    let agent = reminder::Session::builder().host(desk(false).0).into_agent().unwrap();
    driver.serve(agent, async |all| begin(&all, id, &["add"]).await).await;
    let agent = stranding::Session::builder().host(desk(false).0).into_agent().unwrap();
    let edited = async |all: Conversations<_>| {
        let refusal = all.send(id, stranding::UserEvent::Add).await.unwrap_err();
        assert_eq!(why_stuck(&all, id).await, Some(refusal.to_string()));
        let Error::IncompatibleCheckpoint { chart: "reminder", reason } = refusal else {
            panic!("{refusal:?}")
        };
        assert!(reason.starts_with("its state `open` is gone"), "{reason}");
    };
    driver.serve(agent, edited).await;
}

pub(crate) async fn an_untaken_error_is_in_the_history_and_a_corrected_chart_takes_it(
    driver: impl Driver,
) {
    let (bank, id) = (Bank::new(Mood::Fails), &fresh("wedged"));
    let wedge = async |all: Conversations<till::Chart>| {
        begin(&all, id, &["pay"]).await;
        all.settled(id).await.unwrap();
        // Another turn of the same chart is not offered the error again.
        all.send_json(id, "write", json!("hello?")).await.unwrap();
        let history = all.history(id, 1).await.unwrap();
        let [error, write] = &history[..] else { panic!("{history:#?}") };
        assert_eq!(
            (&error.kind, &*error.name, &*write.name),
            (&EntryKind::Untaken, "error.invoke.payment", "write")
        );
        assert_eq!(error.data, Some(json!({"message": "the bank is closed"})));
        assert_eq!(
            why_stuck(&all, id).await.unwrap(),
            "no transition takes `error.invoke.payment`: the bank is closed"
        );
    };
    driver.serve(bank.agent(), wedge).await;
    let correct = async |all: Conversations<till_corrected::Chart>| {
        until(async || all.machine(id).await.unwrap().is_active(till_corrected::State::Idle)).await;
        let taken = last_entry(&all, id).await;
        assert_eq!((taken.kind, &*taken.name), (EntryKind::Taken, "error.invoke.payment"));
        assert_eq!(why_stuck(&all, id).await, None);
    };
    driver.serve(bank.agent(), correct).await;
    assert_eq!(bank.calls(id).len(), 1);
}

pub(crate) async fn retry_makes_the_same_call_with_the_same_key(driver: impl Driver) {
    let (bank, id) = (Bank::new(Mood::Fails), &fresh("retried"));
    let work = async |all: Conversations<till::Chart>| {
        let not_stuck = Err(Error::NotRetried { reason: "the conversation is not stuck".into() });
        begin(&all, id, &[]).await;
        assert_eq!(all.retry(id).await, not_stuck);
        all.send(id, till::UserEvent::Pay).await.unwrap();
        all.settled(id).await.unwrap();
        all.retry(id).await.unwrap();
        all.settled(id).await.unwrap();

        bank.turns(Mood::Hangs);
        all.retry(id).await.unwrap();
        assert_eq!(all.retry(id).await, not_stuck);
        assert_eq!(last_entry(&all, id).await.kind, EntryKind::Retried);
        bank.recovers();
        assert_eq!(all.settled(id).await.unwrap().data().paid, 1);
        assert_eq!((all.retry(id).await, why_stuck(&all, id).await), (not_stuck, None));
    };
    driver.serve(bank.agent(), work).await;
    let calls = bank.calls(id);
    assert_eq!(calls, vec![calls[0].clone(); 3]);
}

impl guarded::Host for Bank {
    async fn pay(&self, args: guarded::PayArgs, call: Call) -> Result<(), HostError> {
        self.serve(args.cents.to_string(), call).await.map(drop)
    }
}

pub(crate) async fn retry_passes_the_gate_again(driver: impl Driver) {
    let (bank, id) = (Bank::new(Mood::Fails), &fresh("guarded"));
    let model = ScriptedModel::new().error(ModelError::transport("down"));
    let builder = guarded::Session::builder().host(bank.clone()).model(model);
    let work = async |all: Conversations<guarded::Chart>| {
        // The permit is for this one call, however often it has to be made.
        begin(&all, id, &["approved"]).await;
        all.settled(id).await.unwrap();
        bank.recovers();
        all.retry(id).await.unwrap();
        assert!(all.settled(id).await.unwrap().is_active(guarded::State::Thanking));

        let reason = "the conversation has spent its budget of 1 model calls".into();
        assert_eq!(all.retry(id).await, Err(Error::NotRetried { reason }));
        assert!(why_stuck(&all, id).await.is_some());
    };
    driver.serve(builder.budget(Budget::new().calls(1)).into_agent().unwrap(), work).await;
}

pub(crate) async fn refused_replies_are_in_the_history_and_a_decision_can_be_retried(
    driver: impl Driver,
) {
    let model = ScriptedModel::new()
        .event("found", json!("4711-0815"))
        .event("4711-0815", json!({}))
        .error(ModelError::transport("down"));
    let (model, id) = (model.event("found", json!("4711")), &fresh("refused"));
    let work = async |all: Conversations<till::Chart>| {
        begin(&all, id, &["think"]).await;
        all.settled(id).await.unwrap();
        assert_eq!(
            why_stuck(&all, id).await.unwrap(),
            "no transition takes `error.communication`: down"
        );
        all.retry(id).await.unwrap();
        assert!(all.settled(id).await.unwrap().is_active(till::State::Idle));
        let history = all.history(id, 0).await.unwrap();
        let kinds: Vec<_> = history.iter().map(|entry| entry.kind.clone()).collect();
        use EntryKind::{Refused, Retried, Taken, Untaken};
        assert_eq!(kinds, [Taken, Refused, Refused, Untaken, Retried, Taken]);
        let text = format!("{history:?}");
        assert!(
            text.contains("breaks its schema")
                && !text.contains("\"4711")
                && !text.contains("4711-"),
            "{text}"
        );
    };
    driver.serve(Bank::working().agent_with(model.clone()), work).await;
    assert_eq!(model.requests()[3].prompt, "Think about think");
}

/// `event` leads to an input on which `till` never settles.
async fn waits_for_a_corrected_chart(
    driver: impl Driver,
    event: &str,
    state: till::State,
) -> usize {
    let (bank, id) = (Bank::working(), &fresh(event));
    let unsettled = Error::Unsettled { limit: 1000, states: vec!["here", "there"] };
    let spin = async |all: Conversations<till::Chart>| {
        begin(&all, id, &[event]).await;
        until(async || why_stuck(&all, id).await == Some(unsettled.to_string())).await;
        assert_eq!(all.send(id, till::UserEvent::End).await, Err(unsettled.clone()));
        assert_eq!(all.retry(id).await, Err(unsettled.clone()));
        assert!(all.machine(id).await.unwrap().is_active(state));
        assert_eq!(all.history(id, 0).await.unwrap().len(), 1);
    };
    driver.serve(bank.agent(), spin).await;
    let correct = async |all: Conversations<till_corrected::Chart>| {
        until(async || all.machine(id).await.unwrap().is_active(till_corrected::State::Idle)).await;
    };
    driver.serve(bank.agent(), correct).await;
    bank.calls(id).len()
}

pub(crate) async fn a_timer_on_which_the_chart_never_settles_waits_for_a_corrected_chart(
    driver: impl Driver,
) {
    assert_eq!(waits_for_a_corrected_chart(driver, "knot", till::State::Knotted).await, 0);
}

pub(crate) async fn so_does_a_result_and_its_call_is_made_once(driver: impl Driver) {
    assert_eq!(waits_for_a_corrected_chart(driver, "snag", till::State::Snagged).await, 1);
}

pub(crate) async fn a_result_that_is_too_large_is_no_failure<D: Driver>(driver: D) {
    let (bank, id) = (Bank::new(Mood::Answers("x".repeat(D::TOO_LARGE))), &fresh("large"));
    let work = async |all: Conversations<till_corrected::Chart>| {
        begin(&all, id, &["pay"]).await;
        let refusal = all.settled(id).await.unwrap_err().to_string();
        assert!(refusal.starts_with("the result of a call that has done its work"), "{refusal}");
        assert_eq!(why_stuck(&all, id).await, Some(refusal));
        assert_eq!(all.history(id, 0).await.unwrap().len(), 1);
        bank.recovers();
        all.retry(id).await.unwrap();
        assert_eq!(all.settled(id).await.unwrap().data().paid, 1);
    };
    driver.serve(bank.agent(), work).await;
    let calls = bank.calls(id);
    assert_eq!(calls, vec![calls[0].clone(); 2]);
}

pub(crate) async fn a_hung_call_holds_nothing_up_and_its_late_result_is_in_the_history(
    driver: impl Driver,
) {
    let (bank, id) = (Bank::new(Mood::Hangs), &fresh("hung"));
    let work = async |all: Conversations<till::Chart>| {
        begin(&all, id, &["hurry"]).await;
        assert!(all.settled(id).await.unwrap().is_active(till::State::Idle));
        all.send(id, till::UserEvent::End).await.unwrap();
        // It has ended, and its call is open.
        until_listed(&all, id, true).await;
        all.prune_before(SystemTime::now() + DAY).await.unwrap();
        bank.recovers();
        until(async || all.history(id, 3).await.unwrap().len() == 1).await;
        let late = last_entry(&all, id).await;
        assert_eq!(late.kind, EntryKind::Late { key: bank.calls(id)[0].0.clone() });
        assert_eq!((&*late.name, late.data), ("done.invoke.rush", Some(json!("receipt"))));
        assert_eq!(all.machine(id).await.unwrap().data().note, "");
    };
    driver.serve(bank.agent(), work).await;
}

pub(crate) async fn a_decision_that_goes_round_by_itself_meets_a_limit(driver: impl Driver) {
    let model = (0..20).fold(ScriptedModel::new(), |model, _| model.event("again", json!({})));
    let id = &fresh("endless");
    let work = async |all: Conversations<till::Chart>| {
        begin(&all, id, &[]).await;
        for asked in [5, 10] {
            all.send(id, till::UserEvent::Think).await.unwrap();
            assert_eq!(all.settled(id).await.unwrap().model_calls(), asked);
            assert_eq!(last_entry(&all, id).await.name, "error.budget");
        }
    };
    driver.serve(Bank::working().agent_with(model), work).await;
}

pub(crate) async fn pruning_takes_only_what_is_old(driver: impl Driver) {
    let [old, new, live] = &["old", "new", "live"].map(fresh);
    let work = async |all: Conversations<till::Chart>| {
        let write = async |message_id: &str| {
            all.send_once(live, message_id, till::UserEvent::Write(message_id.into()))
                .await
                .unwrap();
            all.machine(live).await.unwrap().data().note.clone()
        };
        begin(&all, old, &["end"]).await;
        begin(&all, live, &[]).await;
        write("first").await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        let between = SystemTime::now();
        tokio::time::sleep(Duration::from_millis(50)).await;
        begin(&all, new, &["end"]).await;
        write("second").await;
        write("third").await;
        for id in [old, new, live] {
            until_listed(&all, id, true).await;
        }

        assert!(matches!(all.prune(DAY - Duration::from_secs(1)).await, Err(Error::Config(_))));
        assert_eq!((all.prune(DAY).await, all.prune(Duration::MAX).await), (Ok(0), Ok(0)));
        assert_ne!(all.prune_before(between).await.unwrap(), 0);
        assert!(matches!(all.machine(old).await, Err(Error::UnknownConversation { .. })));
        assert!(all.machine(new).await.unwrap().is_done());
        let numbers: Vec<_> =
            all.history(live, 0).await.unwrap().iter().map(|entry| entry.number).collect();
        assert_eq!(numbers, [2, 3]);
        assert_eq!([write("second").await, write("first").await], ["third", "first"]);
    };
    driver.serve(Bank::working().agent(), work).await;
}

pub(crate) async fn nothing_is_taken_after_a_shutdown(driver: impl Driver) {
    let id = &fresh("closing");
    let work = async |all: Conversations<till::Chart>| {
        begin(&all, id, &[]).await;
        all.clone().shutdown(DAY).await;
        assert_eq!(all.send(id, till::UserEvent::End).await, Err(Error::ShutDown));
        assert_eq!(all.create("other", Default::default()).await, Err(Error::ShutDown));
        assert!(all.machine(id).await.unwrap().is_active(till::State::Idle));
    };
    driver.serve(Bank::working().agent(), work).await;
}
