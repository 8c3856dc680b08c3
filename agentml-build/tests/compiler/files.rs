//! Files as people save them, and the files that a build depends on.

use std::fs;

use agentml_build::Builder;

use crate::{document, expand, expand_files, folder, only_error};

const BODY: &str = r#"<description>Grüße</description>
<state id="a">
  <transition event="e" cond="_event.data.n > 1 &amp;&amp;
    true" schema="events:#/E"/>
</state>"#;
const EVENTS: &str =
    "{\"E\": {\"description\": \"Café\",\n \"properties\": {\"n\": {\"type\": \"integer\"}}}}\n";

#[test]
fn line_endings_and_encodings_make_no_difference() {
    let agent = document(BODY);
    let code = |agent: &[u8], events: &[u8]| {
        expand_files(&[("agent.aml", agent), ("events.json", events)]).unwrap().code
    };
    let clean = code(agent.as_bytes(), EVENTS.as_bytes());
    let savers: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for save in savers {
        assert_eq!(code(&save(&agent), &save(EVENTS)), clean);
    }

    let latin1 = |text: &str| text.chars().map(|it| it as u8).collect::<Vec<_>>();
    assert_eq!(
        code(
            &latin1(&format!("<?xml version='1.0' encoding='ISO-8859-1'?>{agent}")),
            EVENTS.as_bytes()
        ),
        clean
    );
    let error = only_error(expand_files(&[("agent.aml", &latin1(&agent))]));
    assert_eq!(
        (error.line(), error.column(), error.message()),
        (2, 16, "this is not valid UTF-8; save the file as UTF-8")
    );
}

#[test]
fn a_wide_encoding_that_cannot_be_read_is_named() {
    let agent = document("<state/>");
    let unmarked: Vec<_> = agent.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf32: Vec<_> =
        format!("\u{feff}{agent}").chars().flat_map(|it| u32::from(it).to_le_bytes()).collect();
    for bytes in [unmarked, utf32] {
        let error = only_error(expand_files(&[("agent.aml", &bytes)]));
        assert!(error.message().contains("UTF-32, or in UTF-16 with no byte-order mark"));
    }
}

#[test]
fn a_whole_number_in_a_schema_may_have_a_point() {
    let code = |number: &str| {
        let schema = format!(r#"{{"items": {{"enum": [{number}]}}, "maxItems": {number}}}"#);
        expand(&document(&format!("<state><transition event='e' schema='{schema}'/></state>")))
            .unwrap()
            .code
    };
    assert_eq!(code("20.0"), code("20"));
}

#[test]
fn every_file_that_is_read_is_a_dependency() {
    let agent = document(
        r#"<datamodel><data id="d" src="d.json"/></datamodel><state><invoke src="child.aml"/></state>"#,
    );
    let child = document(
        r##"<script src="s.js"/><state><transition event="e" schema="events:#/E"/></state>"##,
    );
    let files: [(&str, &[u8]); 6] = [
        ("agent.aml", agent.as_bytes()),
        ("child.aml", child.as_bytes()),
        ("d.json", b"1"),
        ("events.json", br#"{"E": {"$ref": "more.yaml"}}"#),
        ("more.yaml", b"type: string"),
        ("s.js", b"var a;"),
    ];
    let mut read = expand_files(&files).unwrap().files;
    read.sort();
    assert_eq!(
        read.iter().map(|path| path.file_name().unwrap()).collect::<Vec<_>>(),
        files.map(|(name, _)| name)
    );
}

#[test]
fn compile_writes_the_module_and_refuses_two_of_one_stem() {
    let agent = document("<state/>");
    let folder = folder(&[("agent.aml", agent.as_bytes()), ("agent.scxml", agent.as_bytes())]);
    let builder = Builder::new().out_dir(folder.path());
    builder.compile(folder.path().join("agent.aml")).unwrap();
    assert_eq!(
        fs::read_to_string(folder.path().join("agentml/agent.rs")).unwrap(),
        expand(&agent).unwrap().code
    );
    assert!(
        builder
            .compile(folder.path().join("agent.scxml"))
            .unwrap_err()
            .to_string()
            .contains("the same stem")
    );
    assert!(
        builder
            .compile(folder.path().join("none.aml"))
            .unwrap_err()
            .to_string()
            .contains("cannot read")
    );
}
