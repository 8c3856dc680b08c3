//! Callbacks, `push` and `Date.parse`, in one chart that is compiled for each tier.

use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Chart, EffectKind, Machine};

use crate::reported;

agentml_runtime::include_agent!("native_lists");
agentml_runtime::include_agent!("script_lists");

fn start<C: Chart>() -> Machine<C> {
    Machine::builder("c").start().unwrap()
}

fn send<C: Chart>(machine: &mut Machine<C>, event: &str, data: Value) -> String {
    machine.send_json(event, data).unwrap();
    reported(machine).join("\n")
}

fn pushes<C: Chart>() {
    let mut machine = start::<C>();
    assert_eq!(send(&mut machine, "row", json!(7)), "");
    for (item, fits) in
        [(json!(1), true), (json!("two"), false), (json!(3), true), (json!(4), false)]
    {
        let error = send(&mut machine, "item", item);
        assert_eq!(error.contains("`order`"), !fits, "{error}");
    }
    assert_ne!(send(&mut machine, "misplace", Value::Null), "");
    let data = json!(machine.data());
    assert_eq!(data["rows"], json!([{"id": 1}, {"id": 2}, {"id": 7}]));
    assert_eq!((&data["count"], &data["order"]["items"]), (&json!(2), &json!([1, 3])));
}

#[test]
fn a_push_adds_an_item_or_changes_nothing() {
    pushes::<native_lists::Chart>();
    pushes::<script_lists::Chart>();
}

/// If each push copied the array, this would take minutes.
#[test]
fn a_long_array_is_filled_by_pushes() {
    let mut machine = start::<native_lists::Chart>();
    let sums: Vec<_> = (0..10).map(|_| send(&mut machine, "fill", json!(20_000))).collect();
    assert_eq!(sums[9], "1999900000");
}

#[test]
fn callbacks_stop_at_the_limits() {
    let mut machine = start::<native_lists::Chart>();
    send(&mut machine, "fill", json!(5000));
    for (event, limit) in [
        ("spin", "an expression made more than 10000000 calls"),
        ("swell", "a value grew past 67108864 bytes"),
        ("nest", "a value is nested more than 128 deep"),
    ] {
        let error = send(&mut machine, event, Value::Null);
        assert!(error.contains(limit), "{error}");
    }
}

/// The values are those of Node.js in UTC.
#[test]
fn iso_dates_are_read_alike() {
    let (mut native, mut script) = (start::<native_lists::Chart>(), start::<script_lists::Chart>());
    for (text, millis) in [
        ("2024", "1704067200000"),
        ("2024-05", "1714521600000"),
        ("2024-05-15", "1715731200000"),
        ("2024-05-15T15:00", "1715785200000"),
        ("2024-05-15T15:00:07", "1715785207000"),
        ("2024-05-15T15:00:07.5Z", "1715785207500"),
        ("2024-05-15t15:00:07.123987z", "1715785207123"),
        ("2024-05-15T15:00:07-05:30", "1715805007000"),
        ("2024-05-15T24:00:00+02:00", "1715810400000"),
        ("2023-02-30", "1677715200000"),
        ("0000-02-29", "-62162121600000"),
        ("-000001-12-31", "-62167305600000"),
        ("+275760-09-13T00:00Z", "8640000000000000"),
        ("+275760-09-13T00:01Z", "NaN"),
        ("2024-13-01", "NaN"),
        ("2024-05-32", "NaN"),
        ("2024-05-15T24:01", "NaN"),
        ("2024-05-15T15:60", "NaN"),
        ("2024-05-15T15:00:07.", "NaN"),
        ("2024-05-15T", "NaN"),
        ("soon", "NaN"),
        ("", "NaN"),
    ] {
        assert_eq!(send(&mut native, "date", json!(text)), millis, "{text}");
        assert_eq!(send(&mut script, "date", json!(text)), millis, "{text}");
    }
    for text in ["May 15, 2024", "2024-05-15 15:00", "2024-05-15T15:00+0200", "2024-5-1", "202é"] {
        assert_eq!(send(&mut native, "date", json!(text)), "NaN", "{text}");
    }
}

#[test]
fn a_checkpoint_of_the_script_tier_is_restored_natively() {
    let mut script = start::<script_lists::Chart>();
    for event in ["row", "item", "skip"] {
        assert_eq!(send(&mut script, event, json!(7)), "");
    }
    let mut native = native_lists::Machine::restore(&script.checkpoint().unwrap()).unwrap();
    assert_eq!(json!(native.data()), json!(script.data()));
    send(&mut native, "row", json!(8));
    assert_eq!(json!(native.data())["count"], 3);
}

#[test]
fn a_loop_that_began_in_the_script_tier_goes_on_natively() {
    let mut script = start::<script_lists::Chart>();
    script.send_json("ask", Value::Null).unwrap();
    let mut native = native_lists::Machine::restore(&script.checkpoint().unwrap()).unwrap();
    let mut logs = Vec::new();
    while let Some(effect) = native.poll_effect() {
        match effect.kind {
            EffectKind::Log(log) => logs.push(log.to_string()),
            _ => native.complete(effect.id, Reply::new("yes")).unwrap(),
        }
    }
    assert_eq!(logs, ["1a", "1b", "2a", "2b"]);
}
