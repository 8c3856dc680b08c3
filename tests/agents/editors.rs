//! Charts as editors save them, in a module that is strict about lints.
#![forbid(
    unsafe_code,
    unused_must_use,
    missing_debug_implementations,
    trivial_casts,
    clippy::expect_used
)]

use self::drawn::{Event, Machine, State};

agentml_runtime::agentml!("charts/drawn.scxml");
agentml_runtime::include_agent!("reservation");

mod stricter {
    #![forbid(dead_code, unused_imports, unused_variables, unreachable_pub)]

    agentml_runtime::agentml!(pub(super) mod described = "charts/described.aml");
}

#[test]
fn a_history_with_no_default_starts_where_its_parent_does() {
    let mut machine = Machine::builder("c").start().unwrap();
    for (event, state) in [
        (Event::Mute, State::LongWave),
        (Event::Band, State::Fm),
        (Event::Mute, State::Quiet),
        (Event::Mute, State::Fm),
        (Event::Mute, State::Quiet),
        (Event::Alarm, State::Early),
    ] {
        machine.send(event).unwrap();
        assert!(machine.is_active(state), "{state:?}");
    }
}

#[test]
fn a_description_keeps_its_lines() {
    let mut machine = stricter::described::Machine::builder("c").start().unwrap();
    let prefix = crate::model_call(&mut machine).1.prefix;
    let policy = "# Policy\n- cancel only if pending\n  - and with a reason\n\nBe brief.\n\n";
    assert!(prefix.starts_with(policy), "{prefix}");
    assert!(
        prefix.contains("asking: First:\n    listen;") && prefix.contains("Reply:\n- kindly:"),
        "{prefix}"
    );
}
