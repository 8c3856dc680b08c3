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
