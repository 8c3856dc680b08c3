//! What the compiler says of schemas, and of charts from editors.

use std::fs;

use agentml_build::{Builder, Level};

use crate::{document, expand, expand_files, folder, only_error};

fn with_schema(schema: &str) -> String {
    document(&format!(
        r#"<state id="a"><transition event="go" target="b" schema='{schema}'/></state><final id="b"/>"#
    ))
}

#[test]
fn what_generators_and_editors_write_earns_no_warning() {
    for chart in ["generators.aml", "patterns.aml", "references.aml", "drawn.scxml"] {
        let found = Builder::new().check(format!("../tests/agents/charts/{chart}"));
        assert!(found.is_empty(), "{found:#?}");
    }
}

#[test]
fn only_a_slip_of_a_keyword_is_an_error() {
    for (keyword, level) in
        [("jsonAdditionalProperties", Level::Warning), ("additionalPropertys", Level::Error)]
    {
        let chart = with_schema(&format!(r#"{{"type": "object", "{keyword}": false}}"#));
        let found =
            Builder::new().check(folder(&[("a.aml", chart.as_bytes())]).path().join("a.aml"));
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.level())), [level], "{keyword}");
    }
}

#[test]
fn a_bare_null_in_yaml_is_explained() {
    let files =
        [("a.aml", with_schema("a.yaml").into_bytes()), ("a.yaml", b"type: [string, null]".into())];
    let error = only_error(expand_files(&files.each_ref().map(|(name, text)| (*name, &text[..]))));
    assert!(error.to_string().contains("write it in quotes, as 'null'"), "{error}");
}

#[test]
fn what_an_old_draft_ignores_beside_a_reference_is_pointed_out() {
    let schema = r##"{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/definitions/n", "maximum": 5,
        "definitions": {"n": {"type": "integer"}}}"##;
    let expansion = expand(&with_schema(schema)).unwrap();
    assert!(expansion.warnings[0].message().contains("`maximum` beside a `$ref`"));
    assert!(!expansion.code.contains("maximum"));
}

#[test]
fn a_published_address_leads_to_a_copy_beside_the_file_or_among_the_imports() {
    let order = br#"{"$id": "https://shop.example/v1/order.json",
        "properties": {"to": {"$ref": "https://shop.example/v1/address.json"}, "total": {"$ref": "urn:shop:money"}}}"#;
    let chart = with_schema("order.json");
    let files: [(_, &[u8]); 4] = [
        ("a.aml", chart.as_bytes()),
        ("order.json", order),
        ("address.json", br#"{"properties": {"city": {"type": "string"}}}"#),
        ("events.json", br#"{"$defs": {"Money": {"$id": "urn:shop:money", "properties": {"cents": {"type": "integer"}}}}}"#),
    ];
    let code = expand_files(&files).unwrap().code;
    assert!(code.contains("pub city:") && code.contains("pub cents:"));
}

#[test]
fn choices_that_multiply_are_cut_off_with_a_warning() {
    let choice = |number: usize| {
        let branch = |value| {
            format!(
                r#"{{"required": ["k{number}"], "properties": {{"k{number}": {{"const": {value}}}}}}}"#
            )
        };
        format!(r#"{{"oneOf": [{}, {}]}}"#, branch(1), branch(2))
    };
    let schema = format!(
        r#"{{"type": "object", "allOf": [{}]}}"#,
        Vec::from_iter((0..30).map(choice)).join(",")
    );
    let found = Builder::new()
        .check(folder(&[("a.aml", with_schema(&schema).as_bytes())]).path().join("a.aml"));
    assert!(
        !found.is_empty() && found.iter().all(|it| it.code() == "untyped-schema"),
        "{found:#?}"
    );
}

#[test]
fn a_lock_file_with_a_schema_in_an_old_draft_still_holds() {
    let pair = |second| {
        format!(
            r#"{{"$schema":"http://json-schema.org/draft-07/schema#","type":"array","items":[{{"type":"integer"}},{{"type":"{second}"}}]}}"#
        )
    };
    for (second, errors) in [("string", 0), ("boolean", 1)] {
        let data = format!(
            r#"<datamodel><data id="size" expr="[]" schema='{}'/></datamodel><final id="b"/>"#,
            pair(second)
        );
        let folder = folder(&[("a.aml", document(&data).as_bytes())]);
        let line = format!(r#"{{"data":{{"id":"size","schema":{}}}}}"#, pair("string"));
        fs::write(
            folder.path().join("a.aml.lock"),
            format!("{{\"agentml_lock\":1}}\n{{\"chart\":\"a\"}}\n{line}\n"),
        )
        .unwrap();
        let found = Builder::new().check(folder.path().join("a.aml"));
        assert_eq!(
            found.iter().filter(|it| it.level() == Level::Error).count(),
            errors,
            "{found:#?}"
        );
    }
}

#[test]
fn an_empty_expression_and_eval_are_called_what_they_are() {
    for (expression, words) in [("", "is empty"), ("eval('1 + 2')", "`eval` is not supported")] {
        let chart = document(&format!(
            r#"<datamodel><data id="x" expr="{expression}"/></datamodel><final id="b"/>"#
        ));
        assert!(only_error(expand(&chart)).message().contains(words));
    }
}

#[test]
fn an_unknown_element_that_may_do_something_is_no_layout() {
    for body in ["<pen:pay/>", "<pen:setPosition/>", "<onentry><pen:position/></onentry>"] {
        let chart =
            document(&format!(r#"<final id="b" xmlns:pen="urn:example:pen">{body}</final>"#));
        assert_eq!(only_error(expand(&chart)).code(), "undeclared-namespace");
    }
}

#[test]
fn a_shallow_history_does_not_default_to_a_grandchild() {
    let chart = document(
        r#"<state id="out"><transition event="go" target="last"/></state>
        <state id="desk" initial="pay"><history id="last"/><state id="open"><state id="review"/><final id="pay"/></state></state>"#,
    );
    assert!(only_error(expand(&chart)).message().contains("starts deeper"));
}
