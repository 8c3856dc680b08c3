//! What a lock file accepts, a restore takes.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::time::Duration;

use agentml_runtime::model::Reply;
use agentml_runtime::{EffectKind, Outcome};
use serde_json::{Value, json};

agentml_runtime::agentml!("charts/cart.aml");
agentml_runtime::agentml!("charts/cart_deaf.aml");
agentml_runtime::agentml!("charts/cart_edited.aml");
agentml_runtime::agentml!("charts/shop.aml");
agentml_runtime::agentml!("charts/shop_edited.aml");

fn lock_accepts(released: &str, edited: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("agent.aml");
    let locks = |name: &str| {
        fs::copy(format!("tests/charts/{name}.aml"), &path).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_agentml")).arg("lock").arg(&path).output();
        output.unwrap().status.success()
    };
    assert!(locks(released));
    locks(edited)
}

/// The checkpoint after each sequence of `steps` things that can happen to the shop.
fn checkpoints(steps: usize) -> Vec<Vec<u8>> {
    let mut all = vec![shop::Machine::builder("c").start().unwrap().checkpoint().unwrap()];
    let mut last = all.clone();
    for _ in 0..steps {
        let mut next = BTreeSet::new();
        for (checkpoint, step) in
            last.iter().flat_map(|saved| (0..5).map(move |step| (saved, step)))
        {
            let mut machine = shop::Machine::restore(checkpoint).unwrap();
            match (step, machine.poll_effect().map(|effect| (effect.id, effect.kind))) {
                (0 | 1, _) => _ = machine.send_json(["pick", "send"][step], Value::Null).unwrap(),
                (2, _) => machine.advance(Duration::from_secs(3600)).unwrap(),
                (3, _) => machine.advance(Duration::from_secs(86_400)).unwrap(),
                (_, Some((id, EffectKind::Host(_)))) => {
                    machine.complete(id, Outcome::Host(Ok(Value::Null))).unwrap()
                }
                (_, Some((id, EffectKind::Model(_)))) => {
                    machine.complete(id, Reply::new("Hello")).unwrap()
                }
                _ => {}
            }
            next.insert(machine.checkpoint().unwrap());
        }
        last = next.into_iter().collect();
        all.extend(last.iter().cloned());
    }
    all
}

#[test]
fn every_conversation_goes_on_after_edits_that_are_accepted() {
    assert!(lock_accepts("shop", "shop_edited"));
    for checkpoint in checkpoints(5) {
        let machine = shop_edited::Machine::restore(&checkpoint).unwrap();
        // These were unset, which they can no longer be.
        let data = json!(machine.data());
        assert_eq!(
            [&data["cents"], &data["count"], &data["label"]],
            [&json!(100), &json!(2), &json!("new")]
        );
    }
}

#[test]
fn a_scripts_object_and_unset_variable_go_on() {
    assert!(lock_accepts("cart", "cart_edited"));
    let checkpoint = cart::Machine::builder("c").start().unwrap().checkpoint().unwrap();
    let mut machine = cart_edited::Machine::restore(&checkpoint).unwrap();
    machine.advance(Duration::from_secs(86_400)).unwrap();
    assert_eq!(machine.data().cents, 101);
}

#[test]
fn both_refuse_a_childs_timer_that_its_parent_no_longer_takes() {
    assert!(!lock_accepts("cart", "cart_deaf"));
    let checkpoint = cart::Machine::builder("c").start().unwrap().checkpoint().unwrap();
    let refusal = cart_deaf::Machine::restore(&checkpoint).unwrap_err().to_string();
    assert!(refusal.contains("`closing` is on its way"), "{refusal}");
}
