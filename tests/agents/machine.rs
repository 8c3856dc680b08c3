//! `Machine`, and the generated module around it.

use std::time::{Duration, SystemTime};

use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Disposition, Error};

use self::kitchen::{Event, Init, Machine, Seat, State};
use crate::{data, reported};

agentml_runtime::agentml!("charts/kitchen.aml");
agentml_runtime::agentml!("charts/stairs.aml");
agentml_runtime::agentml!(pub(crate) mod by_macro = "examples/reservation/reservation.aml");

fn start() -> Machine {
    Machine::builder("c").start().unwrap()
}

#[test]
fn states_know_their_ids_and_parents() {
    assert_eq!(start().active().collect::<Vec<_>>(), [State::Open, State::Idle]);
    assert_eq!(
        (State::Idle.id(), State::Idle.parent(), State::Open.parent()),
        ("idle", Some(State::Open), None)
    );
}

#[test]
fn the_macro_and_the_build_script_give_the_same_table() {
    assert_eq!(
        format!("{:?}", by_macro::TRANSITIONS),
        format!("{:?}", crate::reservation::TRANSITIONS)
    );
    let first = &by_macro::TRANSITIONS[0];
    assert_eq!(
        (first.source(), first.targets()),
        (by_macro::State::Listen, &[by_macro::State::Understand][..])
    );
    assert_eq!(first.events().collect::<Vec<_>>(), ["guest.message"]);
}

#[test]
fn send_says_what_became_of_an_event() {
    let mut machine = start();
    assert_eq!(machine.send(Event::Seat(Seat { count: 4 })), Ok(Disposition::Taken));
    assert_eq!((machine.data().guests, reported(&mut machine)), (4, vec!["Seated: 4".to_owned()]));
    assert_eq!(machine.send(Event::Bell), Ok(Disposition::Ignored));
    assert_eq!(machine.send_json("unheard.of", Value::Null), Ok(Disposition::Ignored));
    for name in ["done.state.open", "error.execution", "error"] {
        assert_eq!(
            machine.send_json(name, Value::Null),
            Err(Error::ReservedEvent { event: name.into() })
        );
    }
}

#[test]
fn an_invalid_payload_is_an_error_and_is_raised_only_where_a_state_asks() {
    let mut machine = start();
    let error = machine.send_json("seat", json!({"count": "four"})).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"invalid payload for `seat`: at /count: "four" is not of type "integer""#
    );
    assert!(reported(&mut machine).is_empty());

    machine.send(Event::Cook).unwrap();
    machine.send(Event::Seat(Seat { count: i64::MAX })).unwrap_err();
    assert_eq!((machine.data().guests, reported(&mut machine)), (2, vec!["Refused".to_owned()]));
}

#[test]
fn an_assignment_that_breaks_a_schema_leaves_the_value_and_ends_its_block() {
    let mut machine = start();
    machine.send(Event::Seat(Seat { count: 21 })).unwrap();
    assert_eq!(machine.data().guests, 2);
    let [error] = &reported(&mut machine)[..] else { panic!() };
    assert!(
        error.contains(
            "`error.execution`: kitchen.aml:11: the value does not fit the schema of `guests`"
        ),
        "{error}"
    );
}

#[test]
fn a_failed_assignment_ends_its_own_handler_and_not_the_microstep() {
    let mut machine = stairs::Machine::builder("c").start().unwrap();
    assert_eq!(machine.send(stairs::Event::Climb), Ok(Disposition::Taken));
    assert!(machine.active().eq([stairs::State::Upstairs, stairs::State::Landing]));
    assert_eq!(data(&machine), json!({"trace": "abc", "level": 1}));
    let errors = reported(&mut machine);
    assert!(
        matches!(&errors[..], [exit, entry] if exit.contains("aml:9") && entry.contains("aml:17")),
        "{errors:?}"
    );
}

#[test]
fn starting_values_are_validated() {
    let with = |guests| {
        Machine::builder("c").data(Init { guests: Some(guests), ..Init::default() }).start()
    };
    assert_eq!(with(7).unwrap().data().guests, 7);
    assert!(matches!(with(0), Err(Error::InvalidData { .. })));
}

#[test]
fn loops_and_branches_run_in_order() {
    let mut machine = start();
    let dishes = json!([{"name": "soup", "price": 6.5}, {"name": "bread", "price": 0}, {"name": "fish", "price": 31}]);
    machine.send(Event::Order(dishes)).unwrap();
    assert_eq!(machine.data().menu.dishes, ["soup", "bread", "fish"]);
    assert_eq!(data(&machine)["total"], 26.5);
    assert_eq!(reported(&mut machine), ["On the house"]);
}

#[test]
fn timers_fire_in_order_at_their_own_times() {
    let mut machine = start();
    machine.send(Event::Cook).unwrap();
    assert_eq!(machine.next_deadline(), Some(SystemTime::UNIX_EPOCH + Duration::from_secs(600)));
    machine.advance(Duration::MAX).unwrap();
    assert_eq!(reported(&mut machine), ["bell.early at 10", "bell.late at 90"]);
    assert_eq!(machine.next_deadline(), None);
}

#[test]
fn a_macrostep_that_never_settles_stops_at_the_limit_and_names_its_states() {
    let mut machine = Machine::builder("c").step_limit(500).start().unwrap();
    let error = machine.send(Event::Spin).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the chart did not settle within 500 steps; it keeps passing through ping, pong"
    );
    assert_eq!(machine.send(Event::Cook), Ok(Disposition::Taken));
    assert!(matches!(start().send(Event::Spin), Err(Error::Unsettled { limit: 100_000, .. })));
}
