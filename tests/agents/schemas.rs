//! Schemas as Rust types.

use agentml_runtime::Error;
use agentml_runtime::serde_json::{Value, json};

use self::shapes::{
    Answer, Currency, Event, Machine, Parcel, ResultType, State, UnionsId, UnionsMany, UnionsPet,
};

agentml_runtime::agentml!("charts/shapes.aml");

/// Generated code must not lean on the names around it.
#[expect(dead_code)]
mod among_other_names {
    struct Result;
    struct Option;
    struct String;
    mod std {}
    mod serde {}
    agentml_runtime::agentml!(mod shapes = "charts/shapes.aml");
}

fn typed(name: &str, data: Value) -> Result<Event, Error> {
    let mut machine = Machine::builder("c").record_steps().start().unwrap();
    machine.send_json(name, data)?;
    let event = machine.poll_step().unwrap().into_event();
    // What was valid as JSON is valid as a typed event too.
    Machine::builder("c").start().unwrap().send(event.clone()).unwrap();
    Ok(event)
}

#[test]
fn references_reach_across_files_and_recurse() {
    let data = json!({"label": "a", "next": {"label": "b", "price": {"cents": 5, "currency": "EUR"}}, "children": []});
    let Ok(Event::Tree(tree)) = typed("tree", data.clone()) else { panic!() };
    assert_eq!(json!(tree), data);
    assert_eq!(tree.next.unwrap().price.unwrap().currency, Currency::Eur);
    let error = typed(
        "tree",
        json!({"label": "a", "next": {"label": "b", "price": {"cents": 5, "currency": "GBP"}}}),
    );
    assert!(error.unwrap_err().to_string().contains("at /next/price/currency"));
}

#[test]
fn yes_and_no_in_yaml_are_strings() {
    assert_eq!(typed("answer", json!("no")), Ok(Event::Answer(Answer::No)));
}

#[test]
fn whatever_is_valid_deserialises_without_loss() {
    let data = json!({"count": 4.0, "ratio": 2, "at": "2027-03-05T19:30:00+05:30", "day": "2027-03-05", "note": null,
        "tags": [], "scores": {"a": 1.0}, "anything": [1], "bag": {"x": null}});
    let Ok(Event::Scalars(it)) = typed("scalars", data) else { panic!() };
    assert_eq!((it.count, it.ratio, it.note, it.tags), (4, Some(2.0), None, Some(vec![])));
    assert_eq!(it.at.unwrap().to_rfc3339(), "2027-03-05T19:30:00+05:30");
    assert_eq!((it.scores.unwrap()["a"], it.anything), (1, Some(json!([1]))));
    for at in
        ["2027-03-05t19:30:00z", "2016-12-31T23:59:60Z", "2027-03-05T19:30:00.123456789012-00:00"]
    {
        typed("scalars", json!({"count": 1, "at": at})).unwrap();
    }
}

#[test]
fn constraints_that_types_cannot_hold_are_still_enforced() {
    let faults = [
        json!({"count": 9_007_199_254_740_993_i64}),
        json!({"count": 1e300}),
        json!({"count": 1.5}),
        json!({"count": 1, "mail": "nobody"}),
        json!({"count": 1, "code": "12"}),
        json!({"count": 1, "tags": ["a", "a"]}),
        json!({"count": 1, "ratio": null}),
        json!([1]),
    ];
    for data in faults {
        assert!(
            matches!(typed("scalars", data.clone()), Err(Error::InvalidPayload { .. })),
            "{data}"
        );
    }
    let Ok(Event::Scalars(mut it)) = typed("scalars", json!({"count": 1})) else { panic!() };
    it.code = Some("abc".into());
    assert!(Machine::builder("c").start().unwrap().send(Event::Scalars(it)).is_err());
}

#[test]
fn unions_become_enums() {
    let data = json!({"id": 7, "many": ["x"], "pet": {"kind": "dog", "good": true}, "pair": ["a", 1], "mixed": "one",
        "both": {"cents": 1, "currency": "USD", "memo": "m"}});
    let Ok(Event::Unions(it)) = typed("unions", data.clone()) else { panic!() };
    assert_eq!(json!(it), data);
    assert_eq!(
        (it.id, it.many),
        (Some(UnionsId::Number(7)), Some(UnionsMany::Array(vec!["x".into()])))
    );
    assert!(matches!(it.pet, Some(UnionsPet::Dog(dog)) if dog.good == Some(true)));
}

#[test]
fn awkward_names_stay_distinct() {
    let data = json!({"type": "a_b", "self": "s", "orderId": "1", "order_id": "2", "2fa": true, "größe": 1.5, "": "e"});
    let Ok(Event::Result(it)) = typed("result", data.clone()) else { panic!() };
    assert_eq!(json!(it), data);
    assert_eq!(
        (it.type_, it.order_id.unwrap(), it.order_id_2.unwrap()),
        (Some(ResultType::AUnderscoreB), "1".into(), "2".into())
    );
    for name in ["a.b", "a_b", "a-b", "9", "crate", "option", "default", "state"] {
        assert_eq!(typed(name, Value::Null).unwrap().name(), name);
    }
}

#[test]
fn unnamed_keys_are_kept_where_the_payload_is_used_whole() {
    let data = json!({"known": "a", "more": [1]});
    let mut machine = Machine::builder("c").start().unwrap();
    machine.send(typed("whole", data.clone()).unwrap()).unwrap();
    assert_eq!(crate::data(&machine)["kept"], data);
}

#[test]
fn a_transition_is_enabled_only_by_a_payload_that_fits_its_own_schema() {
    let event = typed("parcel", json!({"litres": 2.5})).unwrap();
    assert!(matches!(&event, Event::Parcel(Parcel::BySize(it)) if it.litres == 2.5));
    let mut machine = Machine::builder("c").start().unwrap();
    machine.send(event).unwrap();
    assert!(machine.is_active(State::BySize));
    assert!(typed("parcel", json!({"feet": 1})).is_err());
}
