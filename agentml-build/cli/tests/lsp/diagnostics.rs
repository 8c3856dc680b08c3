//! Diagnostics, and their quick fixes.

use std::fs;

use serde_json::json;

use crate::document;
use crate::editor::{Editor, items, strings};

const NONE: [&str; 0] = [];
const WITH_SCHEMA: &str =
    r#"<state><transition event="go" target="end" schema="go.json"/></state><final id="end"/>"#;

#[test]
fn they_follow_an_unsaved_buffer() {
    for name in ["new folder/agent.aml", "untitled:Untitled-1"] {
        let mut editor = Editor::with(&[]);
        editor.write(name, &document("<state>"));
        assert_eq!(editor.diagnostics(name), ["malformed-xml </agentml>"]);
        editor.write(
            name,
            &document(r#"<state><transition target="ennd"/></state><final id="end"/>"#),
        );
        let published = editor.published(name);
        assert_eq!(published["version"], editor.counter);
        assert_eq!(published["diagnostics"][0]["severity"], 1);
        assert_eq!(
            strings(&published["diagnostics"], "message"),
            ["there is no state `ennd`\nhelp: did you mean `end`?"]
        );
        editor.close(name);
        assert_eq!(editor.diagnostics(name), NONE);
    }
}

#[test]
fn ranges_are_in_utf16_whatever_the_line_endings_and_the_encoding() {
    let text = "<?xml version='1.0' encoding='ISO-8859-1'?><scxml><!--😀é--><state><transition target='größe'/>\n\n<!--😀--><transition cond='1 &lt; nö'/></state></scxml>";
    for text in [text.to_owned(), text.replace('\n', "\r\n"), format!("\u{feff}{text}")] {
        assert_eq!(
            Editor::on(&text).diagnostics("agent.aml"),
            ["unknown-target größe", "undeclared-variable nö"]
        );
    }
}

#[test]
fn an_unsaved_schema_counts_and_has_its_own_diagnostics() {
    let mut editor = Editor::with(&[("go.json", r#"{"type": "object"}"#)]);
    editor.write("agent.aml", &document(WITH_SCHEMA));
    assert_eq!(editor.diagnostics("agent.aml"), NONE);
    editor.write("go.json", r#"{"type": "objekt"}"#);
    assert_eq!(editor.diagnostics("go.json"), [r#"invalid-schema "objekt""#]);
    editor.close("go.json");
    assert_eq!(editor.diagnostics("go.json"), NONE);
}

#[test]
fn a_file_that_appears_or_changes_on_disk_is_noticed() {
    let mut editor = Editor::on(&document(WITH_SCHEMA));
    assert_eq!(editor.diagnostics("agent.aml"), ["unreadable-file go.json"]);
    editor.save("draft", "\u{feff}{\r\n\"type\": \"objekt\"}");
    fs::rename(editor.path("draft"), editor.path("go.json")).unwrap();
    assert_eq!(editor.diagnostics("agent.aml"), NONE);
    assert_eq!(editor.diagnostics("go.json"), [r#"invalid-schema "objekt""#]);
    editor.close("agent.aml");
    assert_eq!(editor.diagnostics("go.json"), NONE);
}

#[test]
fn a_parent_is_checked_again_when_its_child_or_its_tools_change() {
    let child = |variable: &str| {
        document(&format!(r#"<datamodel><data id="{variable}"/></datamodel><final/>"#))
    };
    let mut editor = Editor::with(&[("child.aml", &child("amount")), ("tools.json", crate::TOOLS)]);
    editor.write("agent.aml", &document(r#"<rs:tools src="tools.json"/><state><rs:chat with="user"/><rs:tool name="refund"/>
        <invoke src="child.aml"><param name="amount" expr="1"/></invoke><transition event="done.invoke" target="end"/></state><final id="end"/>"#));
    assert_eq!(editor.diagnostics("agent.aml"), NONE);
    editor.write("child.aml", &child("total"));
    assert_eq!(editor.diagnostics("agent.aml"), ["no-effect amount"]);
    editor.write("tools.json", &crate::TOOLS.replace("refund", "repay"));
    assert_eq!(editor.diagnostics("agent.aml"), ["invalid-tool refund"]);
}

#[test]
fn charts_that_invoke_each_other_report_a_fault_once() {
    let chart = |other: &str| {
        document(&format!(
            r#"<state><invoke src="{other}"/><transition target="nowhere"/></state>"#
        ))
    };
    let mut editor = Editor::with(&[("a.aml", &chart("b.aml")), ("b.aml", &chart("a.aml"))]);
    editor.write("a.aml", &chart("b.aml"));
    assert_eq!(editor.diagnostics("b.aml"), ["unknown-target nowhere"]);
    editor.write("b.aml", &chart("a.aml"));
    assert_eq!(editor.diagnostics("b.aml"), ["unknown-target nowhere"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_not_waited_for() {
    let mut editor = Editor::with(&[]);
    assert!(
        std::process::Command::new("mkfifo")
            .arg(editor.path("go.json"))
            .status()
            .unwrap()
            .success()
    );
    editor.write("agent.aml", &document(WITH_SCHEMA));
    assert_eq!(editor.diagnostics("agent.aml"), ["unreadable-file go.json"]);
}

#[test]
fn lenient_makes_a_warning_of_code_that_fails() {
    let mut editor = Editor::uninitialized(&["--lenient"]);
    editor.initialize();
    editor.write(
        "agent.aml",
        &document(r#"<final><onentry><log expr="nothing"/></onentry></final>"#),
    );
    assert_eq!(editor.published("agent.aml")["diagnostics"][0]["severity"], 2);
}

#[test]
fn the_run_that_breaks_a_policy_is_related_information() {
    let path = "../codes/policy-violation/fail.aml";
    let (built, mut editor) =
        (agentml_build::Builder::new().check(path), Editor::on(&fs::read_to_string(path).unwrap()));
    let published = editor.published("agent.aml");
    let steps = &items(&published["diagnostics"][0]["relatedInformation"])[1..];
    assert_eq!(steps.len(), built[0].path().len());
    for (number, (step, expected)) in (1..).zip(steps.iter().zip(built[0].path())) {
        assert_eq!(step["message"], format!("{number}. {}", expected.text.trim()));
        assert!(
            editor.place(&step["location"]).starts_with(&format!("agent.aml:{} ", expected.line))
        );
    }
}

/// The text after the quick fix with this title at the cursor.
#[track_caller]
fn fixed(text: &str, title: &str) -> String {
    let mut editor = Editor::on(text);
    let actions = editor.ask("codeAction", json!({"context": {"diagnostics": []}})).unwrap();
    let action = items(&actions).iter().find(|action| action["title"] == title);
    editor
        .apply(&action.unwrap_or_else(|| panic!("only {:?}", strings(&actions, "title")))["edit"]);
    editor.text("agent.aml")
}

#[test]
fn a_misspelt_name_is_changed_to_the_likely_one() {
    let log = |code: &str| {
        format!(
            r#"<datamodel><data id="list" expr="[1]"/></datamodel><final id="end"><onentry><log expr="{code}"/></onentry></final>"#
        )
    };
    let waiting = |attributes: &str| {
        format!(r#"<state id="work"><transition {attributes}/><final/></state>"#)
    };
    for (body, given, meant) in [
        (waiting(r#"target="‸wrok""#), "wrok", "work"),
        (waiting(r#"event="go" ‸taget="work""#), "taget", "target"),
        (waiting(r#"event="‸done.state.wrok""#), "wrok", "work"),
        (waiting(r#"event="go" rs:from="‸Model""#), "Model", "model"),
        (waiting(r#"event="go" schema='{"‸tpye": "object"}'"#), "tpye", "type"),
        (waiting(r#"event="go" schema='{"type": "‸objekt"}'"#), "objekt", "object"),
        ("<final><‸onetry><log/></onetry ></final>".to_owned(), "onetry", "onentry"),
        (log("‸lsit.length"), "lsit", "list"),
        (log("In('‸ennd')"), "ennd", "end"),
        (log("list.‸contains(1)"), "contains", "includes"),
    ] {
        let expected = document(&body.replace('‸', "").replace(given, meant));
        assert_eq!(fixed(&document(&body), &format!("Change to `{meant}`")), expected);
    }
}

#[test]
fn a_warning_can_be_allowed() {
    let title = "Allow `dead-end` in this <state>";
    assert_eq!(
        fixed(r#"<scxml><state id="‸a"/></scxml>"#, title),
        r#"<scxml xmlns:rs="urn:agentml:rust"><state id="a" rs:allow="dead-end"/></scxml>"#
    );
    assert_eq!(
        fixed(
            r#"<scxml xmlns:r="urn:agentml:rust"><state id='‸a' r:allow='no-effect'/></scxml>"#,
            title
        ),
        r#"<scxml xmlns:r="urn:agentml:rust"><state id='a' r:allow='no-effect dead-end'/></scxml>"#
    );
}

#[test]
fn what_is_not_declared_can_be() {
    assert_eq!(
        fixed("<scxml><state><‸rs:chat with='user'/></state></scxml>", "Declare the prefix `rs`"),
        r#"<scxml xmlns:rs="urn:agentml:rust"><state><rs:chat with='user'/></state></scxml>"#
    );
    assert_eq!(
        fixed(
            "<scxml>\r\n  <state><transition cond='‸paid'/></state>\r\n</scxml>",
            "Declare the variable `paid`"
        ),
        "<scxml>\r\n  <datamodel><data id=\"paid\"/></datamodel>\r\n  <state><transition cond='paid'/></state>\r\n</scxml>"
    );
}

#[test]
fn stray_punctuation_in_a_schema_is_mended() {
    let with = |schema: &str| {
        document(&format!("<state><transition event='go' schema='{schema}'/></state>"))
    };
    assert_eq!(
        fixed(&with(r#"{"type": "object"‸,}"#), "Remove the comma"),
        with(r#"{"type": "object"}"#)
    );
    assert_eq!(
        fixed(&with(r#"{"title": "it‸'s"}"#), "Write `&apos;`"),
        with(r#"{"title": "it&apos;s"}"#)
    );
}
