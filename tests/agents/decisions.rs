//! What a model is offered and shown, and when its call starts and stops.

use std::time::Duration;

use agentml_runtime::EffectKind;
use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::{Value, json};

use self::desk::{Event, Machine, State};
use crate::{data, model_call, offered};

agentml_runtime::agentml!("charts/desk.aml");

fn after(event: Event) -> Machine {
    let mut machine = Machine::builder("c").start().unwrap();
    machine.send(event).unwrap();
    machine
}

#[test]
fn a_state_offers_its_own_and_its_ancestors_events_but_not_timers_errors_or_wildcards() {
    assert_eq!(offered(&model_call(&mut after(Event::Ask)).1), ["grant", "remark", "escalate"]);
}

#[test]
fn the_prompt_is_evaluated_in_place_and_the_snapshot_when_the_macrostep_ends() {
    let (_, request) = model_call(&mut after(Event::Ask));
    assert_eq!(request.prompt, "The note was ''.");
    let snapshot = "Active states: open, deciding\nData:\n  limit = 100\n  note = \"asked\"\nOffered events: grant, remark, escalate";
    assert_eq!(request.snapshot, snapshot);
}

#[test]
fn the_prefix_is_the_same_in_every_state_and_keeps_constraints_and_descriptions() {
    let [one, other] =
        [Event::Ask, Event::Split].map(|event| model_call(&mut after(event)).1.prefix);
    assert_eq!(one, other);
    for part in ["Hand over to a person", "minimum 1", "In cents", "right.ok"] {
        assert!(one.contains(part), "{one}");
    }
}

#[test]
fn a_reply_that_every_guard_refuses_goes_back_up_to_retry_times() {
    let mut machine = after(Event::Ask);
    for _ in 0..2 {
        assert!(machine.is_active(State::Deciding));
        let (id, _) = model_call(&mut machine);
        machine.complete(id, Reply::event("grant", json!({"amount": 101}))).unwrap();
    }
    assert!(machine.is_active(State::Idle));
    let note = "the model's reply could not be used, on attempt 2 of 2: `grant` was refused, because it needs: _event.data.amount <= limit";
    assert_eq!(data(&machine)["note"], note);
}

#[test]
fn an_event_without_a_schema_gets_one_from_the_fields_that_are_read() {
    let mut machine = after(Event::Ask);
    let (id, _) = model_call(&mut machine);
    machine.complete(id, Reply::event("remark", json!({"text": 5}))).unwrap();
    let (id, request) = model_call(&mut machine);
    assert!(request.repairs[0].reason.contains("at /text"), "{request:?}");
    machine.complete(id, Reply::event("remark", json!({"text": " fine "}))).unwrap();
    assert_eq!(data(&machine)["note"], "fine");
}

#[test]
fn a_timeout_cancels_the_call_and_a_late_reply_is_dropped() {
    let mut machine = after(Event::Ask);
    let (first, _) = model_call(&mut machine);
    machine.advance(Duration::from_secs(30)).unwrap();
    assert!(matches!(machine.poll_effect().unwrap().kind, EffectKind::Cancel(id) if id == first));

    machine.send(Event::Ask).unwrap();
    machine.complete(first, Reply::event("escalate", json!({}))).unwrap();
    assert!(machine.is_active(State::Deciding));
}

#[test]
fn parallel_regions_call_at_once_and_each_answers_only_for_itself() {
    let mut machine = after(Event::Split);
    let ((left, asked), (right, _)) = (model_call(&mut machine), model_call(&mut machine));
    assert_eq!(offered(&asked), ["left.ok", "escalate"]);

    machine.complete(left, Reply::event("right.ok", Value::Null)).unwrap();
    assert!(machine.is_active(State::RightAsking));
    let (left, _) = model_call(&mut machine);
    machine.complete(right, Reply::event("right.ok", Value::Null)).unwrap();
    machine.complete(left, Reply::new(r#"{"event": "left.ok"}"#)).unwrap();
    assert!(machine.is_active(State::Idle));
}
