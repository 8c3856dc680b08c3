//! Host functions, roles, private data and final answers.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::{self, json};
use agentml_runtime::{Call, EffectKind, HostError, ScriptedModel};

use crate::refund::{
    self, CustomerEvent, FindOrderArgs, FindOrderResult, Init, Output, PayRefundArgs, StaffEvent,
    State,
};
use crate::{model_call, offered, taken};

agentml_runtime::agentml!("examples/research/research.aml");

const CUSTOMER: &str = "customer-8841";

#[derive(Clone, Default)]
struct Shop {
    lookups: Arc<Mutex<Vec<String>>>,
    payments: Arc<Mutex<Vec<(String, i64)>>>,
}

impl refund::Host for Shop {
    async fn find_order(
        &self,
        args: FindOrderArgs,
        call: Call,
    ) -> Result<FindOrderResult, HostError> {
        assert_eq!(args.customer_id, CUSTOMER);
        assert!(!format!("{args:?}").contains(CUSTOMER));
        self.lookups.lock().unwrap().push(call.idempotency_key().to_owned());
        Ok(FindOrderResult { cents: args.order_id.parse()? })
    }

    async fn pay_refund(&self, args: PayRefundArgs, _: Call) -> Result<(), HostError> {
        tokio::time::sleep(Duration::from_secs(2)).await;
        self.payments.lock().unwrap().push((args.order_id, args.cents));
        Ok(())
    }
}

fn init() -> Init {
    Init { customer_id: Some(CUSTOMER.into()), ..Init::default() }
}

/// A session in which the customer has asked for an order whose id is its price.
async fn asking_for(order_id: &str) -> (refund::Session, Shop, ScriptedModel) {
    let (shop, model) = (
        Shop::default(),
        ScriptedModel::new().event("intent.refund", json!({"order_id": order_id})),
    );
    let builder =
        refund::Session::builder().id("c").host(shop.clone()).model(model.clone()).data(init());
    let mut session = builder.start().await.unwrap();
    session.send_json("customer.message", json!({"text": "Refund, please"})).await.unwrap();
    (session, shop, model)
}

#[tokio::test]
async fn a_result_has_the_type_of_a_shorter_name() {
    agentml_runtime::agentml!("charts/tools.aml");
    struct Eyes;
    impl tools::Host for Eyes {
        async fn look(&self, _: tools::LookArgs, _: Call) -> Result<tools::LookResult, HostError> {
            Ok(tools::LookResult { text: "a cat".into() })
        }
    }
    let mut session = tools::Session::builder().host(Eyes).start().await.unwrap();
    assert_eq!(taken(&mut session).await, ["done.invoke.tool.look"]);
    assert_eq!(session.machine().output(), Some(&tools::Output::Found { text: "a cat".into() }));
}

#[tokio::test(start_paused = true)]
async fn a_small_refund_is_paid_at_once() {
    let (mut session, shop, _) = asking_for("10000").await;
    assert_eq!(
        taken(&mut session).await,
        ["customer.message", "intent.refund", "done.invoke.find", "done.invoke.payment"]
    );
    assert_eq!(session.machine().output(), Some(&Output::Paid { cents: 10_000 }));
    assert_eq!(session.machine().active().collect::<Vec<_>>(), [State::Paid]);
    assert_eq!(*shop.payments.lock().unwrap(), [("10000".to_owned(), 10_000)]);
}

#[tokio::test(start_paused = true)]
async fn a_large_refund_waits_for_staff_or_expires() {
    let (mut session, shop, _) = asking_for("10001").await;
    taken(&mut session).await;
    assert!(
        session.machine().is_active(State::AwaitStaff) && shop.payments.lock().unwrap().is_empty()
    );
    session.send(StaffEvent::StaffApproved).await.unwrap();
    taken(&mut session).await;
    assert_eq!(session.machine().output(), Some(&Output::Paid { cents: 10_001 }));

    let (mut session, shop, _) = asking_for("10001").await;
    while session.wait().await.unwrap().is_some() {}
    assert_eq!(session.machine().output(), Some(&Output::Declined));
    assert!(shop.payments.lock().unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_an_error_event_and_each_entry_has_a_new_key() {
    let (mut session, shop, model) = asking_for("A-17").await;
    assert_eq!(taken(&mut session).await.last().unwrap(), "error.invoke.find");
    model.push(Reply::event("intent.refund", json!({"order_id": "5"})));
    session.send_json("customer.message", json!({"text": "I meant 5"})).await.unwrap();
    taken(&mut session).await;

    let (mut again, same_shop, _) = asking_for("A-17").await;
    taken(&mut again).await;
    let (keys, repeated) = (shop.lookups.lock().unwrap(), same_shop.lookups.lock().unwrap());
    assert_ne!(keys[0], keys[1]);
    assert_eq!(keys[0], repeated[0]);
}

#[tokio::test(start_paused = true)]
async fn a_running_call_outlives_its_session() {
    let (mut session, shop, _) = asking_for("5").await;
    while !session.next().await.unwrap().unwrap().entered().contains(&State::Pay) {}
    drop(session);
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(shop.payments.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_model_loops_over_tools_until_it_has_a_final_answer() {
    struct Handbook;
    impl research::Host for Handbook {
        async fn search(
            &self,
            _: research::SearchArgs,
            _: Call,
        ) -> Result<research::SearchResult, HostError> {
            Ok(research::SearchResult { titles: vec!["Leave".into()] })
        }
        async fn read_page(
            &self,
            args: research::ReadPageArgs,
            _: Call,
        ) -> Result<research::ReadPageResult, HostError> {
            Ok(research::ReadPageResult { title: args.title, text: "28 days".into() })
        }
    }
    let answer = json!({"text": "28", "title": "Leave"});
    let model = ScriptedModel::new()
        .event("search", json!({"keywords": "holiday"}))
        .event("answer", answer.clone())
        .event("read", json!({"title": "Leave"}))
        .event("answer", answer);
    let mut session =
        research::Session::builder().host(Handbook).model(model).start().await.unwrap();
    assert_eq!(
        taken(&mut session).await,
        ["search", "done.invoke.search", "read", "done.invoke.read", "answer"]
    );
    assert_eq!(
        session.machine().output(),
        Some(&research::Output::Answered { text: "28".into(), title: "Leave".into() })
    );
}

#[test]
fn a_senders_enum_takes_only_its_own_valid_events() {
    let read =
        |json| serde_json::from_value::<CustomerEvent>(json).map_err(|error| error.to_string());
    let message = refund::CustomerMessage { text: "Hello".into() };
    assert_eq!(
        read(json!({"name": "customer.message", "data": {"text": "Hello"}})),
        Ok(CustomerEvent::CustomerMessage(message))
    );
    assert_eq!(
        read(json!({"name": "staff.approved"})).unwrap_err(),
        "`staff.approved` is not an event that `customer` may send"
    );
    assert!(
        read(json!({"name": "customer.message", "data": {}}))
            .unwrap_err()
            .contains("\"text\" is a required property")
    );
    assert!(read(json!({"name": "done.invoke.find", "data": {"cents": 1}})).is_err());
    assert!(
        serde_json::from_value::<refund::ModelEvent>(json!({"name": "staff.approved"})).is_err()
    );
}

#[test]
fn a_model_sees_neither_private_data_nor_other_senders_events() {
    let mut machine = refund::Machine::builder("c").data(init()).start().unwrap();
    machine.send_json("customer.message", json!({"text": "Refund"})).unwrap();
    let (id, request) = model_call(&mut machine);
    assert_eq!(offered(&request), ["intent.refund", "reply"]);

    machine.complete(id, Reply::event("intent.refund", json!({"order_id": "5"}))).unwrap();
    let effect = machine.poll_effect().unwrap();
    assert!(matches!(&effect.kind, EffectKind::Host(call) if call.args["customer_id"] == CUSTOMER));
    let shown = format!("{request:?} {machine:?} {effect:?} {:?} {}", init(), machine.snapshot());
    assert!(!shown.contains(CUSTOMER), "{shown}");
    assert_eq!(machine.data().customer_id, CUSTOMER);
}
