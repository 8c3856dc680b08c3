//! The spellings that published documents use.

use agentml_build::Builder;

use crate::{document, expand, expand_files, folder, only_error};

#[test]
fn every_root_and_namespace_gives_the_same_code() {
    let code = |root: &str, uri: &str, binding: &str| {
        let body = r#"<datamodel><data id="x"/></datamodel><state><onentry><openai:generate model="m" location="x"/></onentry></state>"#;
        expand(&format!(r#"<{root} xmlns="{uri}" {binding}>{body}</{root}>"#)).unwrap().code
    };
    let current = code(
        "agentml",
        "github.com/agentflare-ai/agentml",
        r#"xmlns:openai="github.com/agentflare-ai/agentml-go/openai""#,
    );
    for (root, uri) in [
        ("agentml", "xsd.agentml.dev/agentml"),
        ("agentml", "https://xsd.agentml.dev/agentml"),
        ("agent", "github.com/agentflare-ai/agentml/agent"),
        ("agent", "github.com/agentflare-ai/agentml"),
        ("scxml", "http://www.w3.org/2005/07/scxml"),
    ] {
        for declarer in ["xmlns", "use", "import"] {
            assert_eq!(
                code(
                    root,
                    uri,
                    &format!(r#"{declarer}:openai="github.com/agentflare-ai/agentml/openai""#)
                ),
                current
            );
        }
    }
}

#[test]
fn every_way_to_give_a_schema_gives_the_same_code() {
    let schema = r#"{"type":"object","properties":{"n":{"type":"integer"}}}"#;
    let file = format!(r#"{{"E": {schema}}}"#);
    let code = |import: &str, attribute: &str| {
        let agent = format!(
            "<agentml {import}><state><transition event='e' {attribute}/></state></agentml>"
        );
        let yaml = b"E:\n  type: object\n  properties:\n    n: {type: integer}\n";
        expand_files(&[
            ("a.aml", agent.as_bytes()),
            ("e.json", file.as_bytes()),
            ("one.json", schema.as_bytes()),
            ("e.yml", yaml),
        ])
        .unwrap()
        .code
    };
    let inline = code("", &format!("schema='{schema}'"));
    for (import, attribute) in [
        ("", &*format!("event:schema='{schema}'")),
        ("schema:p='file://e.json'", "schema='p:/E'"),
        ("schema:p='file://one.json'", "schema='p:/'"),
        ("xmlns:p='./e.json'", "schema='p:#/E'"),
        ("use:p='e.yml'", "event:schema='p:#/E'"),
        ("import:p='e.json'", "schema='p:#/E'"),
        ("use:spec='e.json'", "schema='#/E'"),
        ("use:spec1='e.json'", "schema='spec1#/E'"),
    ] {
        assert_eq!(code(import, attribute), inline, "{import} {attribute}");
    }
}

#[test]
fn raw_operators_mean_what_escaped_ones_do() {
    let code = |and: &str, less: &str| {
        let body = format!(
            "<script>var a = 1 {less}2 {and} true;</script><state><transition event='e' cond='a {less} 2 {and} a'/></state>"
        );
        expand(&document(&body)).unwrap().code
    };
    for code in [code("&&", "<"), code("&amp;&amp;", "&lt;")] {
        assert!(code.contains(r#""var a = 1 <2 && true;""#) && code.contains(r#""a < 2 && a""#));
    }
}

#[test]
fn a_remote_schema_is_never_fetched() {
    for url in ["https://example.com/e.json", "github.com/acme/agents/e.json"] {
        let error = only_error(expand(&format!(
            "<agentml schema:p='{url}'><state><transition event='e' schema='p:/E'/></state></agentml>"
        )));
        assert!(error.to_string().contains("keep the copy beside this one"), "{error}");
    }
}

#[test]
fn lenient_turns_only_run_time_faults_into_warnings() {
    let lenient = |body: &str| {
        Builder::new()
            .lenient(true)
            .expand(folder(&[("a.aml", document(body).as_bytes())]).path().join("a.aml"))
    };
    let warnings = lenient("<final><onentry><log expr='return'/><log expr='x'/><send event='e' target='y'/></onentry></final>").unwrap().warnings;
    assert_eq!(
        warnings.iter().map(|it| it.code()).collect::<Vec<_>>(),
        ["expression-syntax", "undeclared-variable", "invalid-send"]
    );
    assert_eq!(
        only_error(lenient("<state><transition target='x'/></state>")).code(),
        "unknown-target"
    );
}

#[test]
fn an_array_is_reversed_natively_unless_another_variable_may_hold_it() {
    let is_native = |other: &str| {
        let body = format!(
            r#"<datamodel><data id="a" expr="[1, 2]"/><data id="b" expr="{other}"/></datamodel>
               <state><onentry><assign location="a" expr="a.reverse()"/></onentry></state>"#
        );
        !expand(&document(&body)).unwrap().code.contains("__script")
    };
    assert!(is_native("[3]"));
    assert!(!is_native("a"));
    assert!(!is_native("[a]"));
}
