//! An error's message never quotes a value that was meant for a private variable.

mod builtins;
mod marker;

use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::json;

use crate::{model_call, reported};

agentml_runtime::agentml!("tests/agents/charts/vault.aml");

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
