//! Variables that come and go between releases, with no lock file.

use agentml_runtime::serde_json::json;
use agentml_runtime::{Chart, Error, Machine};

agentml_runtime::agentml!(mod added = "variables/added.aml");
agentml_runtime::agentml!(mod dropped = "variables/dropped.aml");
agentml_runtime::agentml!(mod first = "variables/first.aml");
agentml_runtime::agentml!(mod removed = "variables/removed.aml");
agentml_runtime::agentml!(mod renamed = "variables/renamed.aml");
agentml_runtime::agentml!(mod scripted = "variables/scripted.aml");

fn stored() -> Vec<u8> {
    let mut machine = first::Machine::builder("c").start().unwrap();
    machine.send(first::Event::Poke).unwrap();
    machine.checkpoint().unwrap()
}

fn carried_over<C: Chart>(checkpoint: &[u8]) -> String {
    let machine = Machine::<C>::restore(checkpoint).unwrap();
    assert_eq!(json!(machine.data())["kept"], json!([4711]));
    String::from_utf8(machine.checkpoint().unwrap()).unwrap()
}

#[test]
fn a_rename_that_nothing_explains_is_refused() {
    let Err(Error::IncompatibleCheckpoint { reason, .. }) = renamed::Machine::restore(&stored())
    else {
        panic!()
    };
    for words in
        ["`cents` is gone and `amount` is new", r#"rs:was="cents""#, r#"rs:dropped="cents""#]
    {
        assert!(reason.contains(words), "{reason}");
    }
}

#[test]
fn a_variable_may_go_in_one_release_and_another_come_in_the_next() {
    carried_over::<added::Chart>(&stored());
    let between = carried_over::<removed::Chart>(&stored());
    assert!(carried_over::<renamed::Chart>(between.as_bytes()).contains("swordfish"));
}

#[test]
fn a_dropped_variable_is_erased_and_what_it_shared_stays() {
    let carried_along = carried_over::<removed::Chart>(&stored()).into_bytes();
    for checkpoint in [stored(), carried_along] {
        for saved in [
            carried_over::<dropped::Chart>(&checkpoint),
            carried_over::<scripted::Chart>(&checkpoint),
        ] {
            assert!(!saved.contains("swordfish"), "{saved}");
        }
    }
}

agentml_runtime::agentml!(mod global = "variables/global.aml");
agentml_runtime::agentml!(mod global_as_data = "variables/global_as_data.aml");
agentml_runtime::agentml!(mod global_renamed = "variables/global_renamed.aml");

#[test]
fn a_scripts_global_is_renamed_by_making_it_a_variable() {
    let mut machine = global::Machine::builder("c").start().unwrap();
    machine.send(global::Event::Poke).unwrap();
    assert_eq!(crate::reported(&mut machine), ["1"]);
    let checkpoint = machine.checkpoint().unwrap();
    let refusal = global_renamed::Machine::restore(&checkpoint).unwrap_err().to_string();
    assert!(refusal.contains("`count` is gone and `total` is new"), "{refusal}");
    let mut machine = global_as_data::Machine::restore(&checkpoint).unwrap();
    machine.send(global_as_data::Event::Poke).unwrap();
    assert_eq!(crate::reported(&mut machine), ["2"]);
}
