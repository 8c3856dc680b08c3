//! `Same` and `Public` mean one thing in both tiers.

use agentml_runtime::serde_json::json;
use agentml_runtime::{Chart, Machine};

use crate::reported;

agentml_runtime::agentml!("tests/agents/secrets/charts/own_names.aml");
agentml_runtime::agentml!("tests/agents/secrets/charts/public_copy.aml");
agentml_runtime::agentml!("tests/agents/secrets/charts/same_native.aml");
agentml_runtime::agentml!("tests/agents/secrets/charts/same_script.aml");

fn compares_as_json<C: Chart>(mut machine: Machine<C>) {
    assert_eq!(reported(&mut machine), ["false,true,true", "123416"]);
    for (one, other, expected) in [
        (json!({"a": 1, "b": [{"c": null}]}), json!({"b": [{"c": null}], "a": 1.0}), "true"),
        (json!({"a": [{"c": 1}]}), json!({"a": [{"c": 2}]}), "false"),
        (json!({"a": null}), json!({}), "false"),
        (json!([1, 2]), json!([2, 1]), "false"),
        (json!([1]), json!({"0": 1}), "false"),
        (json!(1), json!("1"), "false"),
    ] {
        machine.send_json("compare", json!({"one": one, "other": other})).unwrap();
        assert_eq!(reported(&mut machine), [expected], "{one} and {other}");
    }
}

#[test]
fn same_compares_json_values_and_public_changes_nothing() {
    compares_as_json(same_native::Machine::builder("c").start().unwrap());
    compares_as_json(same_script::Machine::builder("c").start().unwrap());
}

#[test]
fn same_refuses_a_value_that_can_change_when_it_is_read() {
    let mut machine = same_script::Machine::builder("c").start().unwrap();
    reported(&mut machine);
    for event in ["dates", "getter", "own_json"] {
        machine.send_json(event, json!(null)).unwrap();
    }
    assert_eq!(reported(&mut machine), ["true,false", "refused", "refused"]);
}

#[test]
fn what_is_made_public_does_not_show_later_changes() {
    let mut machine = public_copy::Machine::builder("c").start().unwrap();
    assert_eq!(reported(&mut machine), [r#"{"cards":["none"]}"#]);
}

#[test]
fn a_document_keeps_its_own_same_and_public() {
    let mut machine = own_names::Machine::builder("c").start().unwrap();
    assert_eq!(reported(&mut machine), ["own variable", "own function"]);
}
