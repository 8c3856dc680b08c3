//! A schema's patterns mean what they mean in JavaScript.

use agentml_runtime::serde_json::{Value, json};

agentml_runtime::agentml!("charts/patterns.aml");

fn sent(name: &str, data: Value) -> Result<patterns::Event, String> {
    crate::typed::<patterns::Chart>(name, data)
}

#[test]
fn a_pattern_takes_what_it_takes_in_javascript() {
    for (name, taken, refused) in [
        ("dash", "a-b.c", "a,b"),
        ("angle", "<em>", "em"),
        ("dot", "a-b", "a\rb"),
        ("word", "café", "cafe"),
        ("looking", "café", "cafe"),
        ("brace", "{a}\n", "a\n"),
        ("pair", "😀", "a"),
        ("flag", "ABC", "ABD"),
    ] {
        sent(name, json!(taken)).unwrap();
        sent(name, json!(refused)).unwrap_err();
    }
    sent("keys", json!({"<a": 1})).unwrap();
    sent("keys", json!({"a": 1})).unwrap_err();
}

#[test]
fn a_refusal_quotes_the_pattern_as_it_was_written() {
    assert!(sent("dot", json!("ab")).unwrap_err().ends_with(r#"does not match "^a.b$""#));
}

#[test]
fn only_what_a_backtracking_pattern_meets_is_capped() {
    sent("price", json!({"prices": ["1.5"], "text": "a".repeat(100_000)})).unwrap();
    let many = json!({"prices": vec!["1".repeat(1000); 100]});
    assert!(sent("price", many).unwrap_err().contains("a pattern that backtracks"));
}
