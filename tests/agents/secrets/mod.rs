//! An error's message never quotes a value that was meant for a private variable.

mod builtins;
mod marker;

use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::json;
use agentml_runtime::{EffectKind, Outcome};

use crate::{model_call, reported};

agentml_runtime::agentml!("tests/agents/charts/vault.aml");
agentml_runtime::agentml!("tests/agents/secrets/charts/errand.aml");

#[test]
fn neither_a_refused_payload_nor_refused_content_is_quoted() {
    let mut machine = vault::Machine::builder("c").start().unwrap();
    let refusal = machine.send_json("log_in", json!({"password": "hunter2"})).unwrap_err();
    let mut messages = [reported(&mut machine), vec![refusal.to_string()]].concat();
    machine.send(vault::Event::Invent).unwrap();
    let (id, _) = model_call(&mut machine);
    machine.complete(id, Reply::new("hunter2")).unwrap();
    messages.extend(reported(&mut machine));

    assert_eq!(messages.len(), 3);
    assert!(
        messages.iter().all(|it| it.contains("shorter than 20") && !it.contains("hunter2")),
        "{messages:?}"
    );
}

#[test]
fn a_childs_host_error_does_not_quote_its_parents_private_data() {
    let mut machine = errand::Machine::builder("c").start().unwrap();
    let mut effects = std::iter::from_fn(|| machine.poll_effect());
    let call = effects.find(|effect| matches!(effect.kind, EffectKind::Host(_))).unwrap();
    let error = "card 4111-2222 with code 737 cannot pay A-17";
    machine.complete(call.id, Outcome::Host(Err(error.into()))).unwrap();
    let logged = reported(&mut machine).concat();
    assert!(logged.ends_with("card <private> with code <private> cannot pay A-17"), "{logged}");
}
