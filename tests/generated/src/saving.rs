//! Checkpoints in the script tier.

use std::time::{Duration, SystemTime};

use agentml_runtime::model::Reply;
use agentml_runtime::{EffectKind, Error};

use self::saving::{Event, Machine};

agentml_runtime::agentml!("saving.aml");

fn started() -> Machine {
    Machine::builder("c")
        .now(SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_123))
        .start()
        .unwrap()
}

#[test]
fn functions_aliases_cycles_and_built_in_objects_come_back() {
    let [plain, restored] = [false, true].map(|restoring| {
        let (mut machine, mut logs) = (started(), Vec::new());
        let pass = |machine: &mut Machine| {
            machine.advance(Duration::from_secs(1)).unwrap();
            if restoring {
                *machine = Machine::restore(&machine.checkpoint().unwrap()).unwrap();
            }
        };
        for event in [Event::Fill, Event::Use, Event::Use, Event::Each, Event::Use] {
            machine.send(event).unwrap();
            pass(&mut machine);
            while let Some(effect) = machine.poll_effect() {
                match effect.kind {
                    EffectKind::Log(log) => logs.push(log.message),
                    EffectKind::Model(_) => {
                        machine.complete(effect.id, Reply::new("text")).unwrap()
                    }
                    other => panic!("{other:?}"),
                }
                pass(&mut machine);
            }
        }
        logs
    });
    assert_eq!(plain, restored);
    assert!(
        plain[4].starts_with("3 3 3 1700000000123 12 true $,$$x,")
            && plain[2..4] == ["true", "true"],
        "{plain:#?}"
    );
}

#[test]
fn a_value_that_cannot_be_saved_is_named() {
    let cases = [
        (Event::Close, "`odd`"),
        (Event::Weak, "`alias`"),
        (Event::Onfunction, "`describe`"),
        (Event::Onclass, "`Till`"),
        (Event::Onprototype, "`Till`"),
        (Event::Onbuiltin, "`Math`"),
        (Event::Overbuiltin, "`Math`"),
        (Event::Proxy, "`odd`"),
        (Event::Inbound, "`tick`"),
        (Event::Unlisted, "`odd`"),
        (Event::Inherit, "`odd`"),
    ];
    for (event, name) in cases {
        let mut machine = started();
        machine.send(event).unwrap();
        assert!(
            matches!(machine.checkpoint(), Err(Error::Unsaveable { what, .. }) if what == name)
        );
    }
}

#[test]
fn the_top_level_runs_again_on_the_starting_values() {
    let init = saving::Init { credit: Some(5), ..Default::default() };
    let mut machine = Machine::builder("c").data(init).start().unwrap();
    for expected in ["4 of 5", "3 of 5", "2 of 5"] {
        machine.send(Event::Spend).unwrap();
        assert!(
            matches!(machine.poll_effect().unwrap().kind, EffectKind::Log(log) if log.message == expected)
        );
        let checkpoint = String::from_utf8(machine.checkpoint().unwrap()).unwrap();
        assert!(!checkpoint.contains("vat"), "an unchanged global is left to the top level");
        machine = Machine::restore(checkpoint.as_bytes()).unwrap();
    }
}

#[test]
fn holes_extra_properties_and_frozen_objects_come_back() {
    let mut machine = started();
    machine.send(Event::Mark).unwrap();
    let mut machine = Machine::restore(&machine.checkpoint().unwrap()).unwrap();
    machine.send(Event::Show).unwrap();
    assert_eq!(crate::reported(&mut machine), ["new 1 false 2 2 2 3 true shared 1 2 1 1 2 1"]);
    machine.checkpoint().unwrap();
}
