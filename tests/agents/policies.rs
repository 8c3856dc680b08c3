//! What a policy lets an agent pay, where its proof alone does not decide.

use agentml_runtime::model::ModelError;
use agentml_runtime::serde_json::{self, Value, json};
use agentml_runtime::{Chart, EffectKind, Machine, Outcome};

use crate::{model_call, offered};

agentml_runtime::agentml!("tests/agents/charts/till.aml");
agentml_runtime::agentml!("tests/agents/charts/counter.aml");

/// Completes the host calls that are waiting, and gives their arguments and the errors that nothing took.
fn settle<C: Chart>(machine: &mut Machine<C>) -> (Vec<Value>, String) {
    let (mut paid, mut errors) = (Vec::new(), String::new());
    while let Some(effect) = machine.poll_effect() {
        match effect.kind {
            EffectKind::Host(call) => {
                paid.push(call.args);
                machine.complete(effect.id, Outcome::Host(Ok(Value::Null))).unwrap();
            }
            EffectKind::Unhandled(error) => errors += &error.to_string(),
            _ => {}
        }
    }
    (paid, errors)
}

fn request(machine: &mut till::Machine, order: &str, cents: i64) -> Vec<Value> {
    machine.send_json("request", json!({"order": order, "cents": cents})).unwrap();
    settle(machine).0
}

/// The machine, restored from a checkpoint whose JSON has been changed.
fn tampered<C: Chart>(machine: &Machine<C>, change: impl FnOnce(&mut Value)) -> Machine<C> {
    let checkpoint = String::from_utf8(machine.checkpoint().unwrap()).unwrap();
    let mut body = serde_json::from_str(checkpoint.split_once('\n').unwrap().1).unwrap();
    change(&mut body);
    let body = body.to_string();
    let header = format!("agentml-checkpoint 1 {:08x}", crc32fast::hash(body.as_bytes()));
    Machine::restore(format!("{header}\n{body}").as_bytes()).unwrap()
}

/// Staff have lowered 90,000 to 50,000, and the transition waits for its note.
fn lowered() -> till::Machine {
    let mut machine = till::Machine::builder("c").start().unwrap();
    assert!(request(&mut machine, "A-17", 90_000).is_empty());
    machine.send_json("approved", json!({"order": "A-17", "coupon": "", "cents": 50_000})).unwrap();
    machine
}

fn fail_the_note(mut machine: till::Machine) -> Vec<Value> {
    let (id, _) = model_call(&mut machine);
    machine.complete(id, Err(ModelError::transport("down"))).unwrap();
    settle(&mut machine).0
}

#[test]
fn a_half_written_request_is_not_paid_and_the_next_one_is() {
    let mut machine = till::Machine::builder("c").start().unwrap();
    assert_eq!(request(&mut machine, "A-17", 9_000), [json!({"order": "A-17", "cents": 9_000})]);
    assert!(request(&mut machine, "B-2", 200_000).is_empty());
    assert!(machine.is_active(till::State::Listen));
    assert_eq!(request(&mut machine, "B-2", 20), [json!({"order": "B-2", "cents": 20})]);
}

#[test]
fn the_amount_that_staff_gave_is_paid_though_the_model_is_down() {
    assert_eq!(fail_the_note(lowered()), [json!({"order": "A-17", "cents": 50_000})]);
}

#[test]
fn an_edit_that_has_not_taken_effect_is_not_paid() {
    let machine = tampered(&lowered(), |saved| saved["charts"][0]["data"]["cents"] = 90_000.into());
    assert!(fail_the_note(machine).is_empty());
}

#[test]
fn a_checkpoint_without_the_facts_goes_on_and_is_held_to_its_approval() {
    let older = |cents: i64| {
        tampered(&lowered(), |saved| {
            saved["charts"][0]["policies"][0].as_object_mut().unwrap().remove("permit").unwrap();
            saved["charts"][0]["data"]["cents"] = cents.into();
        })
    };
    assert_eq!(fail_the_note(older(50_000)).len(), 1);
    assert!(fail_the_note(older(90_000)).is_empty());
}

#[test]
fn one_approval_pays_in_one_child() {
    let mut machine = counter::Machine::builder("c").start().unwrap();
    // With the same order in both lines, which the compiler refuses, the approval enables both.
    let mut twins = tampered(&machine, |saved| saved["charts"][2]["data"]["order"] = "A-1".into());
    twins.send_json("approved", json!({"order": "A-1"})).unwrap();
    let (paid, errors) = settle(&mut twins);
    assert!(paid.len() == 1 && errors.contains("error.policy"), "{paid:?} {errors}");

    for order in ["A-2", "A-1"] {
        machine.send_json("approved", json!({"order": order})).unwrap();
        assert_eq!(settle(&mut machine), (vec![json!({"order": order})], String::new()));
    }
}

#[test]
fn a_childs_model_is_not_offered_an_event_that_has_a_role_in_the_parent() {
    let mut machine = counter::Machine::builder("c").start().unwrap();
    assert_eq!(offered(&model_call(&mut machine).1), ["reply"]);
}
