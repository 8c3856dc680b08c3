//! `x-rust-type` is checked, and only a path of names gets into the code.

use std::fs;

use agentml_build::__private::{lock, lock_path};
use agentml_build::Builder;

use crate::{document, expand, folder, only_error};

fn chart(keyword: &str) -> String {
    let keyword = keyword.replace('<', "&lt;");
    document(&format!(
        r#"<state><transition event="go" target="end" schema='{{"type": "string", "x-rust-type": {keyword}}}'/></state><final id="end"/>"#
    ))
}

#[test]
fn a_malformed_keyword_is_explained() {
    let not_a_path = "this is not the full path of a Rust type";
    for (keyword, words) in [
        (r#""a::B""#, "`x-rust-type` must be an object"),
        (r#"{"crate": "a"}"#, "`x-rust-type` needs a `path`"),
        (r#"{"path": "a::B", "version": 1}"#, "`version` must be a string"),
        (r#"{"path": "a::B", "paramters": []}"#, "did you mean `parameters`?"),
        (r#"{"path": "a::B", "parameters": ["u8"]}"#, "`parameters` must be a list of schemas"),
        (r#"{"path": "a::B", "parameters": [{"type": "strnig"}]}"#, "did you mean `string`?"),
        (r#"{"path": "a::B", "crate": "b"}"#, "this path starts with `a`, and `crate` is `b`"),
        (r#"{"path": "a::B<u8>"}"#, "as `parameters`"),
        (r#"{"path": "B"}"#, not_a_path),
        (r#"{"path": "a::"}"#, not_a_path),
        (r#"{"path": "super::B"}"#, not_a_path),
        (r#"{"path": "a::fn"}"#, not_a_path),
        (r#"{"path": "a::r#crate"}"#, not_a_path),
        (r#"{"path": "a::B; fn more() {}"}"#, not_a_path),
    ] {
        let error = only_error(expand(&chart(keyword)));
        assert_eq!(error.code(), "invalid-schema", "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn the_keyword_becomes_a_type_and_leaves_no_other_trace() {
    let keyword = r#"{"crate": "my-shop", "version": "1", "path": "my_shop::r#type::Id", "parameters": [{"type": "boolean"}]}"#;
    let expansion = expand(&chart(keyword)).unwrap();
    assert!(expansion.warnings.is_empty(), "{:?}", expansion.warnings);
    assert!(expansion.code.contains("pub type Go = ::my_shop::r#type::Id<bool>;"));
    assert!(!expansion.code.contains("x-rust-type") && !expansion.code.contains("$defs"));
}

#[test]
fn a_type_that_is_its_own_parameter_is_compiled() {
    let code = expand(&chart(r##"{"path": "a::B", "parameters": [{"$ref": "#"}]}"##)).unwrap().code;
    assert!(code.contains("pub type Go = ::a::B<__agentml::serde_json::Value>;"));
}

#[test]
fn a_lock_file_holds_a_pending_call_to_the_schema_of_the_type() {
    let calling = |id: &str| {
        document(&format!(
            r##"<datamodel><data id="order" schema='{{"properties": {{"id": {{"$ref": "#/$defs/Id"}}}},
                "$defs": {{"Id": {{"type": {id}}}}}, "x-rust-type": {{"path": "crate::Order"}}}}'/></datamodel>
            <state id="pay"><invoke type="rust" src="pay" namelist="order"/><transition event="done error" target="end"/></state>
            <final id="end"/>"##
        ))
    };
    let folder = folder(&[("agent.aml", calling(r#""string""#).as_bytes())]);
    let path = folder.path().join("agent.aml");
    fs::write(lock_path(&path), lock(&path, false, false).output.unwrap()).unwrap();
    let objects = |id| {
        fs::write(&path, calling(id)).unwrap();
        Builder::new()
            .check(&path)
            .iter()
            .any(|it| it.to_string().contains("a pending call of `pay`"))
    };
    assert!(!objects(r#"["string", "integer"]"#) && objects(r#""integer""#));
}
