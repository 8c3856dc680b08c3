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
    for (event, name) in [(Event::Close, "`odd`"), (Event::Weak, "`alias`")] {
        let mut machine = started();
        machine.send(event).unwrap();
        assert!(
            matches!(machine.checkpoint(), Err(Error::Unsaveable { what, .. }) if what == name)
        );
    }
}
