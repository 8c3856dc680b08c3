//! The limit on a chart that goes round by itself.

use std::time::Duration;

use agentml_runtime::model::{Budget, ModelError, Reply};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{EffectKind, Outcome};

use self::restless::{Machine, UserEvent};

agentml_runtime::agentml!("charts/restless.aml");

/// Answers up to 1,000 calls, through a checkpoint each time. It gives their number, and the message of the limit.
fn run(
    mut machine: Machine,
    event: UserEvent,
    mut answer: impl FnMut(&mut Machine, usize) -> Outcome,
) -> (usize, String) {
    machine.send(event).unwrap();
    for calls in 0..1000 {
        machine = Machine::restore(&machine.checkpoint().unwrap()).unwrap();
        let effect = machine.poll_effect().unwrap();
        match effect.kind {
            EffectKind::Log(log) => return (calls, log.message),
            EffectKind::Unhandled(error) => return (calls, error.to_string()),
            _ => {}
        }
        let outcome = answer(&mut machine, calls);
        machine.complete(effect.id, outcome).unwrap();
        machine.advance(Duration::from_secs(1)).unwrap();
    }
    (1000, String::new())
}

fn start() -> Machine {
    Machine::builder("c").start().unwrap()
}

fn search() -> Outcome {
    Reply::event("search", json!({})).into()
}

fn bad_key() -> Outcome {
    Outcome::Model(Err(ModelError::transport("401")))
}

fn declined() -> Outcome {
    Outcome::Host(Err("declined".into()))
}

#[test]
fn a_decision_is_asked_and_a_call_fails_only_so_often() {
    let cases: [(_, fn() -> Outcome, _); 6] = [
        (UserEvent::Think, search, "the decision in `thinking` has been asked"),
        (UserEvent::Think, bad_key, "the decision in `thinking` has been asked"),
        (UserEvent::Write, bad_key, "generating `text` has failed"),
        (UserEvent::Call, declined, "`work` has failed"),
        (UserEvent::Delegate, declined, "`work` has failed"),
        (UserEvent::Nag, declined, "`work` has failed"),
    ];
    for (event, outcome, what) in cases {
        let (calls, message) = run(start(), event, |_, _| outcome());
        assert_eq!(calls, 300);
        assert!(
            message.ends_with(&format!("{what} 300 times with no event or timer between")),
            "{message}"
        );
    }
    let patient = Machine::builder("c").repeat_limit(700).start().unwrap();
    assert_eq!(run(patient, UserEvent::Think, |_, _| search()).0, 700);
}

#[test]
fn an_event_a_timer_or_a_success_starts_the_count_again() {
    let nudged = |machine: &mut Machine, calls| {
        if calls % 250 == 0 {
            machine.send(UserEvent::Nudge).unwrap();
        }
        search()
    };
    let flaky = |_: &mut Machine, calls| {
        if calls % 250 == 0 { Outcome::Host(Ok(Value::Null)) } else { declined() }
    };
    assert_eq!(run(start(), UserEvent::Think, nudged).0, 1000);
    assert_eq!(run(start(), UserEvent::Pace, |_, _| declined()).0, 1000);
    assert_eq!(run(start(), UserEvent::Call, flaky).0, 1000);
}

#[test]
fn a_chart_that_answers_the_limit_by_going_round_again_comes_to_rest() {
    let thrifty = Machine::builder("c").budget(Budget::new().calls(3)).start().unwrap();
    for (machine, expected) in [(start(), 300), (thrifty, 3)] {
        let (calls, message) = run(machine, UserEvent::Insist, |_, _| bad_key());
        assert_eq!(calls, expected);
        assert!(message.starts_with("no transition takes `error.budget`"), "{message}");
    }
}
