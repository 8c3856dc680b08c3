//! The strict form of a composed schema leaves room for the replies that the original accepts.

use agentml_runtime::model::{Reply, StrictSchema};
use agentml_runtime::serde_json::json;

use crate::model_call;

agentml_runtime::agentml!("charts/composed.aml");
agentml_runtime::agentml!("charts/nested.aml");

#[test]
fn a_reply_in_the_strict_form_is_taken() {
    let replies = [
        ("pay", json!({"iban": "DE02", "amount": 0.5})),
        ("ship", json!({"abroad": true, "country": "FR"})),
        ("ship", json!({"abroad": false, "country": null})),
        ("adopt", json!({"kind": "dog"})),
        ("move", json!({"to": {"street": null, "city": "Oslo"}})),
        (
            "plant",
            json!({"height": 2, "left": {"height": 1, "left": null, "right": null}, "right": null}),
        ),
        (
            "post",
            json!({"to": {"country": "US", "zip": "10001"}, "boxes": [{"kilos": null, "pounds": 2}]}),
        ),
        ("post", json!({"to": {"country": "FR", "zip": null}, "boxes": []})),
        ("tax", json!({"country": "FR", "currency": "EUR"})),
        ("tax", json!({"country": "NO", "currency": "NOK"})),
        ("bill", json!({"card": "4242", "cvc": null, "pin": "1"})),
        ("feed", json!({"kind": "dog", "bark": "loud"})),
        ("fit", json!({"x_door": {"wide": null, "by": "Ada"}, "roof": {"high": 2}})),
        ("load", json!({"kind": "bag", "n": 1, "m": null, "body": "text", "size": "small"})),
        ("load", json!({"kind": "box", "n": null, "m": null, "body": {"x": 1}, "size": "big"})),
        ("greet", json!({"pair": [{"p": null, "z": 1}], "vip": true})),
        ("walk", json!({"kind": "dog", "bark": "loud"})),
        ("count", json!({"id": "a1", "n": null})),
        ("list", json!({"row": ["a", {"n": 1, "m": null}, {"n": null, "m": 2}]})),
        (
            "link",
            json!({"id": 1, "note": null, "next": {"id": null, "note": "last", "next": null}}),
        ),
    ];
    for (event, data) in replies {
        let mut machine = composed::Machine::builder("c").record_steps().start().unwrap();
        let (id, request) = model_call(&mut machine);
        let (strict, reply) =
            (StrictSchema::new(&request).unwrap(), json!({"event": event, "data": data}));
        assert!(
            jsonschema::is_valid(strict.json(), &reply),
            "{reply} does not fit {}",
            strict.json()
        );
        machine.complete(id, Reply::new(strict.restore(reply.to_string()))).unwrap();
        let taken =
            machine.poll_step().unwrap_or_else(|| panic!("{reply} was refused")).into_event();
        assert_eq!(
            matches!(taken, composed::Event::Adopt(composed::Adopt::Dog(_))),
            event == "adopt"
        );
    }
}

#[test]
fn conditions_at_every_level_leave_the_schema_small_and_strict() {
    let mut machine = nested::Machine::builder("c").start().unwrap();
    let strict = StrictSchema::new(&model_call(&mut machine).1).unwrap();
    assert!(strict.is_exact());
    assert!(strict.json().to_string().len() < 8000, "{}", strict.json());
}

#[test]
fn a_long_reply_is_not_quoted_whole() {
    let mut machine = composed::Machine::builder("c").start().unwrap();
    let (id, _) = model_call(&mut machine);
    machine.complete(id, Reply::new(json!({"é".repeat(100_000): 1}).to_string())).unwrap();
    assert!(model_call(&mut machine).1.repairs[0].reason.len() <= 1500);
}
