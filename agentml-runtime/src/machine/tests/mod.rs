//! The gate, on a real chart. Its rules are not public, so this cannot be an integration test.

use serde_json::Value as Json;

use crate::protocol::{Answer, Effect, EffectKind, HostCall};
use crate::work::Scope;

crate::agentml!("routes.aml");

const ROUTES: [(&str, &str); 4] =
    [("invoke", "pay"), ("block", "stdin:read"), ("state", "stdin:read"), ("child", "pay")];

/// `is_open` is the first variable of both charts.
fn only_while_open(_: &HostCall, chart: &dyn Scope) -> Result<(), String> {
    chart.variable(0).truthy().then_some(()).ok_or_else(|| "the shop is closed".to_owned())
}

fn after(events: &[&str]) -> routes::Machine {
    let mut machine = routes::Machine::builder("c").start().unwrap();
    machine.conversation_mut().world.ledger().rules = &[only_while_open];
    for event in events {
        machine.send_json(event, Json::Null).unwrap();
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
fn assert_refused(machine: &mut routes::Machine, function: &str) {
    let EffectKind::Unhandled(error) = only_effect(machine).kind else { panic!("a call was made") };
    let (text, reason) =
        (error.to_string(), format!("`{function}` was refused: the shop is closed"));
    assert!(text.contains("`error.policy`") && text.contains(&reason), "{text}");
    let mut restored = routes::Machine::restore(&machine.checkpoint().unwrap()).unwrap();
    assert!(restored.poll_effect().is_none());
}

#[test]
fn a_rule_sees_the_data_and_refuses_a_call_by_any_route() {
    for (route, function) in ROUTES {
        assert_refused(&mut after(&[route]), function);
        let allowed = only_effect(&mut after(&["open", route])).kind;
        assert!(matches!(allowed, EffectKind::Host(call) if call.function == function), "{route}");
    }
}

#[test]
fn an_element_that_asks_to_be_called_again_passes_the_gate_again() {
    let mut machine = after(&["open", "state"]);
    let first = only_effect(&mut machine).id;
    machine.send_json("close", Json::Null).unwrap();
    machine.complete(first, Answer::new().again()).unwrap();
    assert_refused(&mut machine, "stdin:read");
}
