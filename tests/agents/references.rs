//! Each kind of reference leads where the standard says, and types are where users look for them.

use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Call, HostError};

use self::references::*;

agentml_runtime::agentml!("charts/references.aml");

fn sent(name: &str, data: Value) -> Result<Event, String> {
    crate::typed::<references::Chart>(name, data)
}

#[test]
fn a_recursive_reference_makes_a_recursive_type() {
    let folder = Folder { inside: Some(vec![Folder { inside: None }]) };
    assert_eq!(sent("filed", json!({"inside": [{}]})), Ok(Event::Filed(folder)));
    sent("filed", json!({"inside": [{"inside": 1}]})).unwrap_err();
}

#[test]
fn a_dynamic_reference_means_what_the_schema_that_uses_it_says() {
    assert_eq!(sent("prices", json!({"rows": [5]})), Ok(Event::Prices(Prices { rows: vec![5] })));
    let names = Names { rows: vec!["Ada".into()] };
    assert_eq!(sent("names", json!({"rows": ["Ada"]})), Ok(Event::Names(names)));
    sent("names", json!({"rows": [5]})).unwrap_err();
}

#[test]
fn a_meta_schema_is_known_without_a_network() {
    let fields = json!({"properties": {"age": {"minimum": 0}}, "x-own": 1});
    assert_eq!(sent("form", json!({"fields": fields})), Ok(Event::Form(Form { fields })));
    sent("form", json!({"fields": {"properties": {"age": {"minimum": "none"}}}})).unwrap_err();
}

struct Shop;

impl Host for Shop {
    async fn price(&self, args: PriceArgs, _: Call) -> Result<Quote, HostError> {
        let PriceArgs { line: Some(Line { size: (amount, _), .. }), beyond: None, sku, unit } =
            args
        else {
            return Err("the lines are wrong".into());
        };
        assert_eq!([sku.as_str(), unit.as_str()], ["tea", "kg"]);
        Ok(Quote { cents: amount * 100 })
    }
}

#[tokio::test]
async fn a_result_has_its_definitions_name_and_an_item_has_its_type() {
    let mut session = Session::builder().host(Shop).start().await.unwrap();
    session.send(Event::Ask).await.unwrap();
    session.next().await.unwrap();
    let result = session.next().await.unwrap().unwrap().into_event();
    assert_eq!(result, Event::DoneInvokeQuote(PriceResult { cents: 200 }));
}
