//! The script tier: what only it can do, and its limits.

use std::time::Duration;

use agentml_runtime::serde_json::json;

use self::chart::{Add, Event, Machine};
use crate::reported;

agentml_runtime::agentml!(mod chart = "scripts.aml");

agentml_runtime::agentml!("secret.aml");

fn send(machine: &mut Machine, event: Event) -> Vec<String> {
    machine.send(event).unwrap();
    reported(machine)
}

#[test]
fn closures_patterns_and_aliases_work_and_typed_variables_keep_to_their_schemas() {
    let mut machine = Machine::builder("c").start().unwrap();
    assert_eq!(send(&mut machine, Event::Add(Add { text: "A-17 and B-4".into() })), ["true"]);
    assert_eq!(
        (machine.data().count, &json!(machine.data())["cart"]),
        (2, &json!({"items": ["A-17", "B-4"]}))
    );

    let error = send(&mut machine, Event::Add(Add { text: "C-1".into() })).concat();
    assert!(error.contains("the schema of `count`"), "{error}");
    assert_eq!((machine.data().count, &json!(machine.data())["count"]), (2, &json!(2)));
}

#[test]
fn a_script_past_a_limit_raises_an_error_and_the_machine_goes_on() {
    let mut machine = Machine::builder("c").start().unwrap();
    let cases = [
        (Event::Spin, "ran for too long"),
        (Event::Backtrack, "ran for too long"),
        (Event::Recurse, "stack"),
        (Event::Hoard, "out of memory"),
        (Event::Cycle, "circular"),
        (Event::Share, "too large"),
        (Event::Compile, "code from text"),
    ];
    for (event, reason) in cases {
        let error = send(&mut machine, event).concat();
        assert!(
            error.contains("`error.execution`: scripts.aml:") && error.contains(reason),
            "{error}"
        );
    }
    assert_eq!(send(&mut machine, Event::Add(Add { text: "A-1".into() })), ["true"]);
}

#[test]
fn an_exception_does_not_quote_private_data() {
    let error = reported(&mut secret::Machine::builder("c").start().unwrap()).concat();
    assert!(error.contains("withheld") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_script_has_no_io_and_its_clock_and_random_numbers_follow_the_conversation() {
    let look = |id: &str| {
        let mut machine = Machine::builder(id).start().unwrap();
        machine.advance(Duration::from_secs(90)).unwrap();
        send(&mut machine, Event::Look)
    };
    assert_eq!(look("a")[..2], ["[]", r#"[90000,"1970-01-01T00:01:30.000Z"]"#]);
    assert_eq!(look("a"), look("a"));
    assert_ne!(look("a"), look("b"));
}
