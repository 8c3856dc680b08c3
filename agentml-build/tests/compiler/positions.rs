//! An error points at its very cause. In these documents, `‸` marks the place.

use crate::{document, expand, expand_files, only_error};

fn position(marked: &str) -> (usize, usize) {
    let before = marked.split_once('‸').unwrap().0;
    (before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1)
}

#[track_caller]
fn assert_error(code: &str, body: &str) {
    let marked = document(body);
    let error = only_error(expand(&marked.replace('‸', "")));
    assert_eq!(
        (error.code(), (error.line(), error.column())),
        (code, position(&marked)),
        "{error}"
    );
    assert!(
        error.to_string().contains(&format!("agent.aml:{}:{}", error.line(), error.column())),
        "{error}"
    );
}

#[test]
fn in_xml() {
    assert_error("malformed-xml", "<state id='a'>\n‸</stat>");
    assert_error("malformed-xml", "<state id=‸a/>");
    assert_error("malformed-xml", "<state id='a' ‸id='b'/>");
    assert_error("malformed-xml", "<state id='‸&nbsp;'/>");
    assert_error(
        "stray-apostrophe",
        r#"<state><transition event="e" schema='{"description": "The user‸'s name"}'/></state>"#,
    );
    assert_error("unknown-element", "<state><‸onenter/></state>");
    assert_error("unknown-attribute", "<state id='größe' ‸final='true'/>");
}

#[test]
fn in_a_list_of_names() {
    assert_error(
        "unknown-target",
        "<parallel><state id='a'/><state><transition event='e' target='a\n  ‸b'/></state></parallel>",
    );
    assert_error("duplicate-id", "<state id='a'/>\n<final id='‸a'/>");
}

#[test]
fn in_an_expression() {
    assert_error(
        "undeclared-variable",
        r#"<state><onentry><log expr="1 &lt; 2 &amp;&amp; 'é' +
        ‸missing"/></onentry></state>"#,
    );
    assert_error("expression-syntax", "<state><onentry><log expr='1 + ‸* 2'/></onentry></state>");
    assert_error(
        "undeclared-variable",
        "<script><![CDATA[ const a = 1; [a].map((b) => a + b + ‸c) ]]></script><state/>",
    );
    assert_error(
        "unknown-field",
        r#"<state><transition event="e" cond="_event.data.to.‸cty" schema='{"properties": {"to": {"properties": {"city": {}}}}}'/></state>"#,
    );
}

#[test]
fn in_a_prompt() {
    let generate = |prompt| {
        format!(
            "<datamodel><data id='x'/></datamodel><state><onentry><rs:generate location='x' prompt='{prompt}'/></onentry></state>"
        )
    };
    assert_error("undeclared-variable", &generate("${x} and ${‸y}"));
    assert_error("undeclared-variable", &generate("{{if .x}}{{.‸y}}{{end}}"));
    assert_error("invalid-template", &generate("{{‸range .x}}{{.}}"));
    assert_error("invalid-template", &generate("{{‸fetch .x}}"));
}

#[test]
fn in_an_inline_schema() {
    let on = |schema| format!("<state><transition event='e' schema='{schema}'/></state>");
    assert_error("invalid-schema", &on("{\"properties\": {\n \"a\": {\"type\": ‸\"strng\"}}}"));
    assert_error("invalid-schema", &on(r#"{"type": "string", "pattern": ‸"("}"#));
    assert_error("bad-schema-reference", &on(r##"{"items": {"$ref": ‸"#/$defs/Nothing"}}"##));
    assert_error("bad-schema-reference", &on("‸https://example.com/schema.json"));
}

#[test]
fn in_a_schema_file() {
    let agent = document("<state><transition event='e' schema='events:#/A'/></state>");
    for marked in [
        "{\"A\": {\"$ref\": \"#/B\"},\n \"B\": {\"minimum\": ‸\"1\"}}",
        "{\"A\": {}‸,\n }",
        "{\"A\": {},\n ‸\"A\": {}}",
    ] {
        let error = only_error(expand_files(&[
            ("agent.aml", agent.as_bytes()),
            ("events.json", marked.replace('‸', "").as_bytes()),
        ]));
        assert!(error.file().ends_with("events.json"), "{error}");
        assert_eq!((error.line(), error.column()), position(marked), "{error}");
    }
    let error = only_error(expand_files(&[
        ("agent.aml", agent.as_bytes()),
        ("events.json", br#"{"a": {}}"#),
    ]));
    assert!(error.line() == 2 && error.to_string().contains("did you mean `a`?"), "{error}");
}

#[test]
fn at_a_private_value_on_its_way_out() {
    let leak = |sink| {
        format!(
            r#"<datamodel><data id="card" rs:private="true"/><data id="copy"/><data id="text"/></datamodel>
            <state><onentry><assign location="copy" expr="[card]"/><log expr="card ? 'set' : 'unset'"/>
              <send event="e" namelist="copy"/></onentry><transition event="e">{sink}</transition></state>"#
        )
    };
    assert_error("private-data", &leak("<log expr='1 + ‸copy[0]'/>"));
    assert_error(
        "private-data",
        &leak("<rs:generate location='text' prompt='Is ${‸_event.data.copy} valid?'/>"),
    );
}

#[test]
fn at_code_that_could_read_a_private_value_unseen() {
    assert_error(
        "private-data",
        "<datamodel><data id='card' rs:private='true'/></datamodel><final><onentry><log expr='‸this.card'/></onentry></final>",
    );
}

#[test]
fn at_what_the_standard_forbids() {
    let child = |inside| {
        format!(
            "<state><invoke><content><scxml><final/></scxml></content>{inside}</invoke></state>"
        )
    };
    assert_error(
        "invalid-structure",
        &child("<finalize><if cond='true'><‸raise event='e'/></if></finalize>"),
    );
    assert_error(
        "invalid-structure",
        "<final><onentry><send event='e' target='‸#_internal' delay='1s'/></onentry></final>",
    );
    assert_error("invalid-structure", "<state><‸initial/><final/></state>");
    assert_error(
        "invalid-target",
        "<state><history><transition target='‸b'/></history><state><state id='b'/></state></state>",
    );
    assert_error("invalid-target", "<state initial='‸b'/><state id='b'/>");
    assert_error("invalid-attribute", "<final id='‸1st'/>");
    assert_error("duplicate-id", "<datamodel><data id='‸a'/></datamodel><final id='a'/>");
}

#[test]
fn at_a_value_that_cannot_fit() {
    let cents =
        r#"<datamodel><data id="cents" expr="0" schema='{"type": "integer"}'/></datamodel>"#;
    let result = r#"schema='{"required": ["text"], "properties": {"text": {"type": "string"}}}'"#;
    let call = "<invoke type='rust' src='f' id='f'/>";
    assert_error(
        "type-mismatch",
        &format!(
            "{cents}<state>{call}<transition event='done.invoke.f' {result}><assign location='cents' expr='‸_event.data.text'/></transition></state>"
        ),
    );
    assert_error(
        "type-mismatch",
        &format!(
            "<state><invoke><param name='cents' expr='‸[]'/><content><scxml>{cents}<final/></scxml></content></invoke></state>"
        ),
    );
    assert_error(
        "type-mismatch",
        &format!(
            "<state><onentry><raise event='‸e'/></onentry><transition event='e' {result}/></state>"
        ),
    );
}

#[test]
fn at_an_event_in_the_wrong_role() {
    let with = |rest| format!("<state><transition event='staff' rs:from='staff'/>{rest}</state>");
    assert_error("role-violation", &with("<onentry><raise event='‸staff.approved'/></onentry>"));
    assert_error("role-violation", &with("<transition event='staff.approved' rs:from='‸model'/>"));
    assert_error("role-violation", &with("<onentry><raise event='‸done.invoke.pay'/></onentry>"));
    assert_error(
        "role-violation",
        &with(
            "<invoke><content><scxml><final><onentry><send target='#_parent' event='‸staff.ok'/></onentry></final></scxml></content></invoke>",
        ),
    );
}
