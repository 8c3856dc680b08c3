//! Input past the limits that hold at run time.

use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Disposition, Error};

agentml_runtime::agentml!("charts/limits.aml");

fn send(event: &str, data: Value) -> Result<Disposition, String> {
    let result = limits::Machine::builder("c").start().unwrap().send_json(event, data);
    result.map_err(|error: Error| error.to_string())
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]))
}

#[test]
fn a_payload_that_is_too_deep_or_too_large_is_refused() {
    assert_eq!(send("any", nested(128)), Ok(Disposition::Taken));
    for depth in [129, 1_000_000] {
        assert!(send("any", nested(depth)).unwrap_err().contains("nested more than 128 deep"));
    }
    assert!(send("error.execution", nested(1_000_000)).is_err());
    assert!(send("any", json!("a".repeat(17 << 20))).unwrap_err().contains("larger than"));
}

#[test]
fn no_pattern_hangs() {
    for event in ["plain", "looking"] {
        assert_eq!(send(event, json!("aaa")), Ok(Disposition::Taken));
        assert!(send(event, json!("a".repeat(100) + "!")).is_err());
    }
    let long = || json!("a".repeat(100_000));
    assert_eq!(send("plain", long()), Ok(Disposition::Taken));
    assert!(send("looking", long()).unwrap_err().contains("a pattern that backtracks"));
}

#[test]
fn a_chart_cannot_send_itself_events_without_end() {
    let mut machine = limits::Machine::builder("c").start().unwrap();
    machine.send(limits::Event::Flood).unwrap();
    let reported = crate::reported(&mut machine);
    assert!(
        matches!(&reported[..], [only] if only.contains("100000 events and timers")),
        "{reported:?}"
    );
}

#[test]
fn the_reason_for_a_refusal_is_bounded_too() {
    let formula =
        |depth| (0..depth).fold(json!("x"), |inner, _| json!({"of": [inner], "op": "sum"}));
    assert!(
        send("formula", formula(3))
            .unwrap_err()
            .starts_with("invalid payload for `formula`: at /of/0/of/0/of/0: ")
    );
    assert!(send("formula", formula(60)).unwrap_err().contains("too deep to say where"));
    assert!(send("words", json!(vec![1; 1000])).unwrap_err().contains("at /0:"));
    assert!(send("words", json!(vec![1; 100_000])).unwrap_err().contains("too large"));
    assert!(send("named", json!({"k".repeat(1 << 20): 1})).unwrap_err().len() < 4096);
}

/// Sends `event` until it fails, and gives the number that did not, with the error.
fn repeat(machine: &mut limits::Machine, event: &str) -> (usize, String) {
    let failure = (0..1000).find_map(|count| {
        machine.send_json(event, Value::Null).unwrap();
        Some((count, crate::reported(machine).pop()?))
    });
    failure.expect("a limit is reached")
}

#[test]
fn a_value_cannot_grow_without_end() {
    let (deep, large) = ("nested more than 128 deep", "grew past 67108864 bytes");
    for (event, times, reason) in [
        ("wrap", 127, deep),
        ("embed", 63, deep),
        ("double", 19, large),
        ("join", 21, large),
        ("stretch", 34, large),
    ] {
        let (count, error) = repeat(&mut limits::Machine::builder("c").start().unwrap(), event);
        assert!(count == times && error.contains(reason), "{event}: {count}, {error}");
    }
}

#[test]
fn a_value_that_has_shrunk_can_grow_again() {
    let mut machine = limits::Machine::builder("c").start().unwrap();
    repeat(&mut machine, "embed");
    machine.send(limits::Event::Prune).unwrap();
    assert_eq!(repeat(&mut machine, "embed").0, 63);
}

#[test]
fn a_variable_that_is_larger_than_any_payload_is_restored() {
    let mut machine = limits::Machine::builder("c").start().unwrap();
    machine.send(limits::Event::Fill).unwrap();
    let restored = limits::Machine::restore(&machine.checkpoint().unwrap()).unwrap();
    assert_eq!(restored.data().text.len(), 17_000_000);
}
