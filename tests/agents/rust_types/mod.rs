//! The user's own types stand in for generated ones.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::net::Ipv4Addr;

use agentml_runtime::model::ScriptedModel;
use agentml_runtime::serde_json::{self, json};
use agentml_runtime::testing::SchemaFile;
use agentml_runtime::{Call, EffectKind, Error, HostError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

agentml_runtime::agentml!("nested.aml");
agentml_runtime::agentml!("shop.aml");

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    /// Its number
    #[schemars(length(min = 1))]
    id: String,
    /// How large it is
    size: Size,
    /// The orders that it is made of
    #[serde(default)]
    parts: Vec<Order>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Size {
    Small,
    Large,
}

/// Its `Deserialize` refuses more than its schema does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
pub struct Even(u32);

impl TryFrom<u32> for Even {
    type Error = &'static str;

    fn try_from(number: u32) -> Result<Self, Self::Error> {
        if number.is_multiple_of(2) { Ok(Self(number)) } else { Err("it is odd") }
    }
}

fn types() -> SchemaFile {
    SchemaFile::new().with::<Order>().with::<Size>().with::<Even>()
}

fn order(id: &str) -> Order {
    Order { id: id.to_owned(), size: Size::Large, parts: Vec::new() }
}

#[test]
fn the_schema_file_is_fresh() {
    types().refresh("tests/agents/rust_types/types.json").unwrap();
}

#[test]
fn a_stale_file_fails_once_and_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("types.json");
    SchemaFile::new().with::<Size>().refresh(&path).unwrap_err();
    let error = types().refresh(&path).unwrap_err();
    assert!(error.to_string().contains("types.json did not match"), "{error}");
    let written: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    fs::write(&path, written.to_string()).unwrap();
    types().refresh(&path).unwrap();

    let error = SchemaFile::new().with::<Vec<Order>>().refresh(&path).unwrap_err();
    assert!(error.to_string().contains("`with_path`"), "{error}");
    SchemaFile::new().with_path::<Vec<Order>>("crate::Orders").refresh(&path).unwrap_err();
    let written: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert_eq!(written["$defs"]["Orders"]["x-rust-type"], json!({"path": "crate::Orders"}));
}

struct Till;

impl shop::Host for Till {
    async fn charge(&self, args: shop::ChargeArgs, _: Call) -> Result<Even, HostError> {
        let given: (Option<Order>, String, Size) = (args.order, args.id, args.size);
        assert_eq!(given, (Some(order("A-1")), "A-1".to_owned(), Size::Large));
        Ok(Even(40))
    }
}

#[tokio::test]
async fn payloads_variables_and_results_have_the_users_types() {
    let model = ScriptedModel::new().event("order", json!(order("A-1")));
    let mut session = shop::Session::builder().model(model).host(Till).start().await.unwrap();
    let step = session.next().await.unwrap().unwrap();
    assert_eq!(step.event(), &shop::Event::Order(order("A-1")));
    while session.next().await.unwrap().is_some() {}
    assert_eq!(session.machine().data().history, [order("A-1")]);
    assert_eq!(session.machine().output(), Some(&shop::Output::Paid { fee: Some(Even(40)) }));
}

#[test]
fn a_value_of_the_type_must_still_fit_the_schema() {
    let mut machine = shop::Machine::builder("c").start().unwrap();
    assert_eq!(machine.data().fee, Some(Even(2)));
    let refused = machine.send(shop::Event::Order(order("")));
    assert!(matches!(refused, Err(Error::InvalidPayload { .. })), "{refused:?}");
    machine.send(shop::Event::Order(order("A-1"))).unwrap();
    let restored = shop::Machine::restore(&machine.checkpoint().unwrap()).unwrap();
    assert_eq!(restored.data().order, Some(order("A-1")));
}

#[test]
fn a_model_is_not_shown_the_keyword() {
    let mut machine = shop::Machine::builder("c").start().unwrap();
    let EffectKind::Model(request) = machine.poll_effect().unwrap().kind else { panic!() };
    let shown = format!("{request:?}");
    assert!(shown.contains("minLength") && !shown.contains("rust"), "{shown}");
}

#[test]
fn a_type_can_be_nested_generic_or_an_alternative() {
    let note: nested::Note = serde_json::from_value(json!({
        "address": "127.0.0.1", "tags": ["Small"], "queue": [{"n": 1}], "either": "Large", "small": 4, "even": 6,
        "gift": {"id": "A-1", "size": "Small", "to": "Ada"},
    }))
    .unwrap();
    assert_eq!(
        (note.address, note.tags),
        (Some(Ipv4Addr::LOCALHOST), BTreeSet::from([Size::Small]))
    );
    assert_eq!(note.queue, Some(VecDeque::from([nested::VecDequeParameter { n: Some(1) }])));
    assert_eq!(note.either, nested::NoteEither::Size(Size::Large));
    assert_eq!((note.small, note.even), (Some(Even(4)), Some(Even(6))));
    // A schema that adds fields gets a type of its own, so that they have a place.
    assert_eq!(note.gift.map(|gift| (gift.size, gift.to)), Some((Size::Small, "Ada".to_owned())));
}

#[test]
fn what_only_the_type_refuses_is_an_error_and_no_panic() {
    let mut machine = nested::Machine::builder("c").start().unwrap();
    assert_eq!(machine.data().odd, None);
    let EffectKind::Unhandled(error) = machine.poll_effect().unwrap().kind else { panic!() };
    assert!(error.to_string().contains("`odd`"), "{error}");
    let note = json!({"address": null, "tags": [], "either": "", "even": 7});
    let error = machine.send_json("note", note).unwrap_err();
    assert!(error.to_string().contains("it is odd"), "{error}");
}
