//! The gate, on a real chart. A proved chart never gives it cause to refuse, so these tests reach inside one
//! and do what a hole in the proof would let happen.

use serde_json::Value as Json;

use crate::chart::Chart;
use crate::chart::set::States;
use crate::protocol::{Answer, Effect, EffectKind, Outcome};
use crate::work::Scope;

crate::agentml!("routes.aml");

const ROUTES: [(&str, &str); 5] = [
    ("invoke", "pay"),
    ("block", "stdin:read"),
    ("state", "stdin:read"),
    ("leaving", "stdin:read"),
    ("child", "reader"),
];

fn scope(machine: &mut routes::Machine) -> &mut dyn Scope {
    machine.conversation_mut().root.parts_mut().1
}

/// A number changes `cents` unseen, `@` and ids put the chart in those states, and all else is an event.
/// Each step is taken on a restored machine, so the gate has only what a checkpoint keeps.
fn after(steps: &[&str]) -> routes::Machine {
    let mut machine = routes::Machine::builder("c").start().unwrap();
    for step in steps {
        machine = routes::Machine::restore(&machine.checkpoint().unwrap()).unwrap();
        while machine.poll_effect().is_some() {}
        if let Ok(cents) = step.parse::<f64>() {
            scope(&mut machine).set_variable(0, cents.into()).unwrap();
        } else if let Some(ids) = step.strip_prefix('@') {
            let states = (0..).zip(<routes::Chart as Chart>::TABLES.states);
            let named = states.filter(|(_, node)| ids.split(' ').any(|id| id == node.id));
            scope(&mut machine).set_active(&named.map(|(state, _)| state).collect::<States>());
        } else {
            machine.send_json(step, Json::Null).unwrap();
        }
    }
    machine
}

#[track_caller]
fn only_effect(machine: &mut routes::Machine) -> Effect {
    let effects: Vec<_> = std::iter::from_fn(|| machine.poll_effect()).collect();
    let [effect] = effects.try_into().unwrap();
    effect
}

#[track_caller]
fn assert_refused(machine: &mut routes::Machine, what: &str, reason: &str) {
    let EffectKind::Unhandled(error) = only_effect(machine).kind else { panic!("a call was made") };
    let (text, reason) = (error.to_string(), format!("`{what}` was refused: {reason}"));
    assert!(text.contains("`error.policy`") && text.contains(&reason), "{text}");
    let mut restored = routes::Machine::restore(&machine.checkpoint().unwrap()).unwrap();
    assert!(restored.poll_effect().is_none() && restored.output().is_none());
}

#[test]
fn a_breach_makes_no_call_by_any_route() {
    let unpermitted = "`permitted` was entered without a permit";
    let breaches: [(&[&str], _); 4] = [
        (&["@cooling", "cooled"], unpermitted),
        (&["approved", "90000", "cooled"], unpermitted),
        (&["90000", "approved", "cooled"], unpermitted),
        (&["approved", "cooled", "90000"], "`cents` has changed since `permitted` was entered"),
    ];
    for (route, what) in ROUTES {
        for (steps, reason) in breaches {
            assert_refused(&mut after(&[steps, &[route]].concat()), what, reason);
        }
        for steps in [&["approved", "cooled", route][..], &["@cooling", "100", "cooled", route]] {
            assert!(
                matches!(only_effect(&mut after(steps)).kind, EffectKind::Host(_)),
                "{steps:?}"
            );
        }
    }
}

#[test]
fn a_permit_is_good_for_one_entry_and_one_call() {
    let mut machine = after(&["approved", "cooled", "@cooling", "cooled", "invoke"]);
    assert_refused(&mut machine, "pay", "`permitted` was entered without a permit");

    let mut machine = after(&["approved", "cooled", "invoke"]);
    let call = only_effect(&mut machine).id;
    machine.complete(call, Outcome::Host(Ok(Json::Null))).unwrap();
    let mut machine = routes::Machine::restore(&machine.checkpoint().unwrap()).unwrap();
    let [permitted, idle] =
        [routes::State::Permitted, routes::State::Idle].map(|state| state as u16 + 1);
    scope(&mut machine).set_active(&States::from([permitted, idle]));
    machine.send_json("invoke", Json::Null).unwrap();
    assert_refused(&mut machine, "pay", "it has been made once on this permit");
}

#[test]
fn an_element_that_asks_to_be_called_again_passes_the_gate_again() {
    let mut machine = after(&["approved", "cooled", "state"]);
    let first = only_effect(&mut machine).id;
    scope(&mut machine).set_variable(0, 90_000.0.into()).unwrap();
    machine.complete(first, Answer::new().again()).unwrap();
    assert_refused(&mut machine, "stdin:read", "`cents` has changed");
}

#[test]
fn a_breach_gives_no_output() {
    let machine = after(&["closed", "cooled"]);
    assert_eq!(machine.output(), Some(&routes::Output::Paid { cents: 500 }));
    assert!(routes::Machine::restore(&machine.checkpoint().unwrap()).unwrap().output().is_some());

    let mut machine = after(&["closed", "90000", "cooled"]);
    assert!(machine.is_done() && machine.output().is_none());
    assert_refused(&mut machine, "paid", "`paid` was entered without a permit");
}
