//! What a closure holds is kept by a checkpoint, or the checkpoint is refused.

use agentml_runtime::{Chart, Error, Machine};

use crate::reported;

agentml_runtime::agentml!("closures/changing.aml");
agentml_runtime::agentml!("closures/steady.aml");
agentml_runtime::agentml!("closures/priced.aml");
agentml_runtime::agentml!("closures/repriced.aml");
agentml_runtime::agentml!("closures/private_field.aml");
agentml_runtime::agentml!("closures/weak_map.aml");
agentml_runtime::agentml!("closures/generator.aml");

fn started<C: Chart>() -> Machine<C> {
    Machine::builder("c").start().unwrap()
}

fn restored<C: Chart>(machine: &Machine<C>) -> Machine<C> {
    Machine::restore(&machine.checkpoint().unwrap()).unwrap()
}

fn assert_refused<C: Chart>(machine: &Machine<C>, holder: &str, state: &str) {
    let refusal = machine.checkpoint().map(drop).expect_err(holder);
    assert!(matches!(refusal, Error::Unsaveable { .. }));
    let expected = format!("`{holder}` cannot be saved: only its own code can read {state}");
    assert!(refusal.to_string().starts_with(&expected), "{expected}\n{refusal}");
}

#[test]
fn any_change_to_what_only_a_closure_holds_is_an_error() {
    let cases = [
        ("counter", "counter", "n"),
        ("log", "log.add", "lines"),
        ("factory", "factory", "total"),
        ("handedOn", "handedOn", "state"),
        ("part", "part", "lists"),
        ("pattern", "pattern", "digits"),
        ("viaArguments", "viaArguments", "arguments"),
        ("viaThis", "viaThis", "this"),
        ("field", "field", "this"),
        ("getter", "getter", "n"),
        ("method", "method", "n"),
        ("heir", "Heir", "n"),
        ("till", "Till", "n"),
        ("inDefault", "inDefault", "n"),
        ("inBlock", "inBlock", "n"),
        ("frozenLater", "frozenLater", "list"),
        ("block", "block", "n"),
        ("declared", "declared", "n"),
        ("loop", "loop", "n"),
        ("caught", "caught", "thrown"),
        ("within", "within", "count"),
        ("inData", "inData", "n"),
        ("inCase", "inCase", "n"),
        ("inBranch", "inBranch", "n"),
        ("viaSuper", "viaSuper", "this"),
        ("trapped", "trapped", "n"),
        ("random", "Math.random", "seed"),
        ("escape", "escape", "n"),
        ("row", "row", "first"),
        ("replaced", "queued", "list"),
        ("keep kept", "part", "lists"),
    ];
    for (uses, holder, variable) in cases {
        let mut machine: changing::Machine = started();
        for name in uses.split(' ') {
            machine = restored(&machine);
            machine.send(changing::Event::Use(name.into())).unwrap();
            assert_eq!(reported(&mut machine), [""; 0]);
        }
        assert_refused(&machine, holder, &format!("`{variable}`, which has changed"));
    }
}

#[test]
fn so_is_state_whose_changes_cannot_be_seen() {
    assert_refused(&started::<private_field::Chart>(), "Till", "`#total`");
    assert_refused(&started::<weak_map::Chart>(), "Till", "its WeakMap");
    assert_refused(&started::<generator::Chart>(), "next", "its Generator");
}

#[test]
fn other_closures_work_the_same_after_each_restore() {
    for restoring in [false, true] {
        let mut machine: steady::Machine = started();
        for event in [steady::Event::Change, steady::Event::Again, steady::Event::Show] {
            if restoring {
                machine = restored(&machine);
            }
            machine.send(event).unwrap();
        }
        let expected = [
            "true true true 4 2 0 function",
            "named given assigned field arrow Box 7 7 7 7 5 14",
            "true a b 2 2 1 3 999",
        ];
        assert_eq!(reported(&mut machine), expected);
    }
}

#[test]
fn after_an_edit_a_variable_has_the_closures_object_unless_that_differs() {
    let mut before: priced::Machine = started();
    before.send(priced::Event::Pick).unwrap();
    let mut after = restored(&repriced::Machine::restore(&before.checkpoint().unwrap()).unwrap());
    after.send(repriced::Event::Show).unwrap();
    assert_eq!(reported(&mut after), ["2 3 true 4"]);
}
