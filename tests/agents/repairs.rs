//! A reply that cannot be used goes back to the model with the reason, and never reaches the chart.

use agentml_runtime::model::{ModelError, Reply, Role};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Chart, EffectKind, Error, Machine, ScriptedModel};

use crate::{flight_search, model_call, reservation, taken};

fn guest_waiting() -> reservation::Machine {
    let mut machine = reservation::Machine::builder("c").start().unwrap();
    machine
        .send_json("guest.message", json!({"text": "A table", "sent": "2027-03-01T09:00:00Z"}))
        .unwrap();
    machine
}

fn traveller_waiting() -> flight_search::Machine {
    let mut machine = flight_search::Machine::builder("c").start().unwrap();
    machine.send_json("traveller.message", json!({"text": "To Paris"})).unwrap();
    machine
}

/// Gives `reply` three times over.
#[track_caller]
fn assert_sent_back<C: Chart>(mut machine: Machine<C>, reply: Reply, reason: &str) {
    let before = format!("{machine:?}");
    for attempt in 0..3 {
        let (id, request) = model_call(&mut machine);
        assert_eq!(request.repairs.len(), attempt);
        if let [_, _, .., said, told] = &request.messages()[..] {
            assert_eq!((said.role, &*said.content), (Role::Assistant, &*reply.text));
            assert!(told.role == Role::User && told.content.contains(reason), "{told:?}");
        } else {
            assert_eq!(attempt, 0);
        }
        machine.complete(id, reply.clone()).unwrap();
    }
    let last = machine.poll_effect().unwrap().kind;
    let EffectKind::Unhandled(Error::Unhandled { event, message }) = last else {
        panic!("{last:?}")
    };
    assert_eq!(event, "error.execution.validation");
    assert!(message.contains(reason), "{message}");
    assert!(machine.poll_effect().is_none());
    assert_eq!(format!("{machine:?}"), before);
}

#[test]
fn a_party_of_21() {
    let reply = Reply::event(
        "table.reserve",
        json!({"datetime": "2027-03-05T19:30:00+01:00", "party_size": 21}),
    );
    assert_sent_back(
        guest_waiting(),
        reply,
        "at /party_size: 21 is greater than the maximum of 20",
    );
}

#[test]
fn a_time_without_an_offset() {
    let reply =
        Reply::event("table.reserve", json!({"datetime": "2027-03-05T19:30:00", "party_size": 2}));
    assert_sent_back(guest_waiting(), reply, "is not a \"date-time\"");
}

#[test]
fn a_restaurant_of_the_models_own_choosing() {
    let data =
        json!({"datetime": "2027-03-05T19:30:00Z", "party_size": 2, "restaurant_id": "rst_9"});
    assert_sent_back(guest_waiting(), Reply::event("table.reserve", data), "restaurant_id");
}

#[test]
fn a_wrong_const() {
    let reply =
        Reply::event("intent.flight.search", json!({"category": "hotel", "action": "search"}));
    assert_sent_back(traveller_waiting(), reply, "at /category: \"flight\" was expected");
}

#[test]
fn prose_in_place_of_json() {
    for prose in
        ["Sure, I can help with that!", "", "[\"intent.car.rental\", {\"city\": \"Rome\"}]"]
    {
        assert_sent_back(
            traveller_waiting(),
            Reply::new(prose),
            "the reply is not one JSON object",
        );
    }
}

#[test]
fn an_event_that_was_not_offered() {
    for name in
        ["traveller.message", "intent", "intent.car.rental.now", "error.execution", "done.invoke.x"]
    {
        let reply = Reply::event(name, json!({"text": "hi", "city": "Rome"}));
        let reason = format!(
            "`{name}` is not an offered event; choose one of: intent.flight.search, intent.hotel.search"
        );
        assert_sent_back(traveller_waiting(), reply, &reason);
    }
}

#[tokio::test]
async fn a_repaired_reply_is_taken() {
    let model = ScriptedModel::new()
        .text("A hotel, I think.")
        .event("intent.hotel.search", json!({"city": "Rome"}));
    let mut session = flight_search::Session::builder().model(model.clone()).start().await.unwrap();
    session.send_json("traveller.message", json!({"text": "A bed in Rome"})).await.unwrap();
    assert_eq!(taken(&mut session).await, ["traveller.message", "intent.hotel.search"]);
    assert_eq!(session.machine().output(), Some(&flight_search::Output::Hotels));
    assert_eq!(model.requests()[1].repairs[0].reply, "A hotel, I think.");
}

#[tokio::test]
async fn a_failure_that_no_transition_takes_is_returned_and_the_conversation_goes_on() {
    let model = ScriptedModel::new().error(ModelError::transport("the line is down"));
    let mut session = flight_search::Session::builder().model(model).start().await.unwrap();
    session.send_json("traveller.message", json!({"text": "A car"})).await.unwrap();
    session.next().await.unwrap();
    assert_eq!(
        session.next().await.unwrap_err().to_string(),
        "no transition takes `error.communication`: the line is down"
    );

    session.send_json("intent.car.rental", json!({"city": "Oslo"})).await.unwrap();
    assert_eq!(taken(&mut session).await, ["intent.car.rental"]);
}
