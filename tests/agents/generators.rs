//! What schema generators write gets real types.

use agentml_runtime::Chart;
use agentml_runtime::serde_json::{Value, json};

use self::generators::*;

agentml_runtime::agentml!("charts/generators.aml");

fn sent(name: &str, data: Value) -> Result<Event, String> {
    crate::typed::<generators::Chart>(name, data)
}

/// The typed event, which has lost nothing and can be sent again.
#[track_caller]
fn whole(name: &str, data: Value) -> Event {
    let event = sent(name, data.clone()).unwrap();
    assert_eq!(generators::Chart::encode(&event).1.unwrap().unwrap(), data);
    Machine::builder("c").start().unwrap().send(event.clone()).unwrap();
    event
}

#[test]
fn alternatives_are_told_apart_by_any_tag_or_key() {
    let failed = whole("outcome", json!({"ok": false, "why": "late"}));
    assert!(matches!(failed, Event::Outcome(Outcome::OkFalse(it)) if it.why == "late"));
    for ride in [json!({"kind": "cab", "plate": "X1"}), json!({"plate": "X1"})] {
        assert!(matches!(whole("ride", ride), Event::Ride(Ride::Cab(_))));
    }
    assert_eq!(whole("move", json!("Stay")), Event::Move(Move::String(MoveString::Stay)));
    assert_eq!(whole("move", json!({"Walk": 3})), Event::Move(Move::Walk(MoveWalk { walk: 3 })));
    let Event::Step(step) = whole("step", json!({"kind": "right"})) else { unreachable!() };
    assert!(match step {
        Step::Right(_) => true,
        Step::Left(_) | Step::Stop(_) => false,
    });
}

#[test]
fn a_discriminator_names_the_alternative() {
    let card = Card { kind: "card".into(), last4: Some("1234".into()) };
    assert_eq!(whole("pay", json!({"kind": "card", "last4": "1234"})), Event::Pay(Pay::Card(card)));
    assert!(matches!(whole("pay", json!({"kind": "bank"})), Event::Pay(Pay::Bank(_))));
    let refusal = sent("pay", json!({"kind": "cheque"})).unwrap_err();
    assert!(refusal.ends_with(r#"at /kind: it must be "card" or "bank""#), "{refusal}");
}

#[test]
fn a_discriminator_is_inherited_and_its_tag_is_kept() {
    let dog = whole("adopt", json!({"petType": "dog", "bark": "loud"}));
    assert!(matches!(dog, Event::Adopt(Adopt::Dog(it)) if it.bark.is_some()));
    assert!(matches!(whole("adopt", json!({"petType": "Cat"})), Event::Adopt(Adopt::Cat(_))));
    assert!(matches!(whole("lent", json!({"code": 2})), Event::Lent(Lent::Code2(Drill { .. }))));
    assert!(matches!(whole("part", json!({"is": "Link"})), Event::Part(Part::Link(_))));
}

#[test]
fn of_two_forms_that_a_value_has_the_one_that_names_more_is_taken() {
    let links = whole("parts", json!([{"url": "a"}]));
    assert!(matches!(links, Event::Parts(Parts::LinkArray(it)) if it[0].url.is_some()));
    assert_eq!(whole("sizes", json!([1, 2])), Event::Sizes(vec![1, 2]));
    let signal = whole("signal", json!({"k": "b", "d": {"n": 1}}));
    assert!(matches!(signal, Event::Signal(Signal::A(it)) if it.d.n == 1));
}

#[test]
fn a_value_keeps_its_own_form() {
    assert!(matches!(sent("alarm", json!({"bell": null})), Ok(Event::Alarm(Alarm::Object(_)))));
    let long = whole("contact", json!({"name": "Ada", "age": 36}));
    assert!(matches!(long, Event::Contact(Contact::Long(it)) if it.age == 36));
    let short = whole("contact", json!({"name": "Ada", "age": "old"}));
    assert!(matches!(short, Event::Contact(Contact::Short(it)) if it.extra["age"] == "old"));
}

#[test]
fn fields_beside_a_choice_are_in_each_alternative() {
    let disc = whole("figure", json!({"label": "a", "shape": "disc", "radius": 0.5}));
    assert!(matches!(disc, Event::Figure(Figure::Disc(it)) if it.radius == 0.5 && it.label == "a"));
    let order = whole("order", json!({"pay": "cash", "via": "post", "zip": "1"}));
    assert!(matches!(order, Event::Order(Order::Cash(OrderCash::Post(it))) if it.zip == "1"));
}

#[test]
fn tuples_records_and_maps_are_typed() {
    assert_eq!(whole("at", json!([0.5, 1.5])), Event::At((0.5, 1.5)));
    assert_eq!(whole("stock", json!({"tea": 2})), Event::Stock([("tea".into(), 2)].into()));
    let rain = whole("rain", json!({"north": 0.5, "south": 1.5}));
    assert!(matches!(rain, Event::Rain(it) if it.north + it.south == 2.0));
    assert_eq!(whole("nick", json!({"nick": "Al"})), Event::Nick(Nick { nick: Some("Al".into()) }));
    assert_eq!(whole("details", json!([1])), Event::Details(json!([1])));
    assert_eq!(whole("count", json!(7)), Event::Count(7));
}

#[test]
fn symbols_are_spelled_out() {
    let all = [Test::Less, Test::LessEqual, Test::GreaterEqual, Test::Greater];
    assert_eq!(all.map(|it| it.as_str()), ["<", "<=", ">=", ">"]);
}

#[test]
fn const_counts_in_draft_4() {
    let old = Old { size: Some(OldSize::Large), unit: Some(1) };
    assert_eq!(whole("old", json!({"size": "large", "unit": 1})), Event::Old(old));
    sent("old", json!({"unit": 2})).unwrap_err();
}

#[test]
fn a_refusal_is_about_the_alternative_that_was_meant() {
    for (name, data, reason) in [
        ("bill", json!({"pay": {"kind": "card"}}), r#"at /pay: "last4" is a required property"#),
        (
            "bill",
            json!({"pay": {"kind": "card", "last4": 1}}),
            r#"at /pay/last4: 1 is not of type "string""#,
        ),
        ("step", json!({"kind": "up"}), r#"at /kind: it must be "left" or "right" or "stop""#),
        ("signal", json!({"k": "c", "d": {"n": 1}}), r#"at /d: "s" is a required property"#),
        (
            "signal",
            json!({"k": "q", "d": {}}),
            r#"at /k: it must be "a" or "b" or "c" or "d" or "e""#,
        ),
        ("move", json!({"Say": 1}), r#"at /Say: 1 is not of type "string""#),
        ("ride", json!({"kind": "cab"}), r#""plate" is a required property"#),
        (
            "ride",
            json!({}),
            r#""line" is a required property; or else "plate" is a required property"#,
        ),
        ("alarm", json!([]), "it must be of type string or of type object"),
    ] {
        assert_eq!(
            sent(name, data).unwrap_err(),
            format!("invalid payload for `{name}`: {reason}")
        );
    }
}
