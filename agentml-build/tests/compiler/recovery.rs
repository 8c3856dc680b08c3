//! One run reports every independent fault, and nothing that only follows from one.

use agentml_build::Builder;

use crate::{document, folder};

fn codes(body: &str) -> Vec<&'static str> {
    let folder = folder(&[
        ("a.aml", document(body).as_bytes()),
        ("events.json", br#"{"E": {"maximun": 1}}"#),
    ]);
    Builder::new().check(folder.path().join("a.aml")).iter().map(|it| it.code()).collect()
}

#[test]
fn faults_of_every_pass_are_reported_together() {
    let body = r#"<datamodel><data id="n" expr="0" schema='{"type": "integer"}'/><data id="key" rs:private="true"/></datamodel>
      <state id="a" colour="red">
        <transition event="e" target="b"/>
        <transition event="f" cond="m"/>
        <transition event="g" schema='{"type": "x"}'/>
        <transition event="h" cond="_event.data.b" schema='{"properties": {"a": {}}}'>
          <assign location="n" expr="'one'"/><log expr="key"/>
        </transition>
      </state>"#;
    let expected = [
        "unknown-attribute",
        "unknown-target",
        "undeclared-variable",
        "invalid-schema",
        "unknown-field",
        "type-mismatch",
        "private-data",
    ];
    assert_eq!(codes(body), expected);
}

#[test]
fn a_refused_element_is_blamed_once() {
    let body = r#"<datamodl><data id="n"/></datamodl>
      <state id="a"><transition event="e" cond="n && In('c')" target="b"/></state>
      <stat id="b"><state id="c"/></stat>
      <final id="only_reached_from_b"/>"#;
    assert_eq!(codes(body), ["unknown-element", "unknown-element"]);
}

#[test]
fn allow_covers_its_element_and_the_schema_files_that_it_names() {
    let with = |allow| {
        codes(&format!(
            r#"<state id="a" rs:allow="{allow}"><transition event="e" schema="events:#/E"/></state><state id="b"/>"#
        ))
    };
    assert_eq!(with("generic-name"), ["dead-end", "unreachable-state", "unknown-keyword"]);
    assert_eq!(with("dead-end unreachable-state unknown-keyword"), ["unreachable-state"]);
    assert_eq!(
        codes(r#"<state rs:allow="unknown-target"><transition target="x"/></state>"#),
        ["unknown-target"]
    );
}
