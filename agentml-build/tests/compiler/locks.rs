//! A lock file fails the edits that would strand a stored conversation, and no others.

#[path = "../../../tests/generated/generate/edits.rs"]
mod edits;
mod verdicts;

use std::fs;

use agentml_build::__private::{lock, lock_path};
use agentml_build::{Builder, Diagnostic, Level};

use self::edits::{EDITS, edited};
use crate::codes::matches_snapshot;
use crate::{document, folder};

/// Locks each version but the last, and gives the last one's errors.
pub(crate) fn after(versions: &[&str]) -> Vec<Diagnostic> {
    let folder = folder(&[]);
    let path = folder.path().join("agent.aml");
    for (number, version) in versions.iter().enumerate() {
        fs::write(&path, version).unwrap();
        if number + 1 < versions.len() {
            fs::write(lock_path(&path), lock(&path, false, false).output.unwrap()).unwrap();
        }
    }
    Builder::new().check(path).into_iter().filter(|it| it.level() == Level::Error).collect()
}

#[test]
fn each_edit_of_the_refund_agent_gets_its_verdict() {
    let mut snapshot = String::new();
    for (name, replacements) in EDITS {
        let errors = after(&[&edited(&[]), &edited(replacements)]);
        assert!(
            errors.iter().all(|it| it.code() == "stranded-conversation"),
            "{name}: {errors:#?}"
        );
        assert_eq!(
            errors.is_empty(),
            ["grown", "renamed", "looser", "replaced"].contains(name),
            "{name}: {errors:#?}"
        );
        snapshot.extend(
            errors.iter().map(|it| format!("{name}, line {}: {}\n", it.line(), it.message())),
        );
    }
    assert!(matches_snapshot("tests/compiler/locks.txt", &snapshot), "{snapshot}");
}

/// Written by the first release. Every later one must read it, so it is never rewritten.
#[test]
fn the_first_formats_lock_file_holds_however_it_was_saved() {
    let text = fs::read_to_string("tests/compiler/refund-1.lock").unwrap();
    let check = |document: &str, lock: &str| {
        let folder = folder(&[("a.aml", document.as_bytes()), ("a.aml.lock", lock.as_bytes())]);
        Builder::new()
            .check(folder.path().join("a.aml"))
            .iter()
            .map(Diagnostic::code)
            .collect::<Vec<_>>()
    };
    let relocked = |old: &str| {
        let folder = folder(&[("a.aml", edited(&[]).as_bytes()), ("a.aml.lock", old.as_bytes())]);
        let locking = lock(&folder.path().join("a.aml"), false, false);
        assert!(locking.diagnostics.is_empty(), "{:#?}", locking.diagnostics);
        locking.output.unwrap()
    };
    for saved in [text.clone(), format!("\u{feff}{}", text.replace('\n', " \r\n\r\n"))] {
        assert_eq!(check(&edited(&[]), &saved), ["outdated-lock"]);
        assert_eq!(check(&edited(&[]), &relocked(&saved)), [""; 0]);
        assert_eq!(check(&edited(&[("await_staff", "review")]), &saved), ["stranded-conversation"]);
    }
    for broken in [
        String::new(),
        text.lines().take(1).collect(),
        text.replace(":1}", ":2}"),
        text.replace("{\"data", "<<<<<<< HEAD\n{\"data"),
    ] {
        assert_eq!(check(&edited(&[]), &broken), ["unreadable-file"]);
    }
}

#[test]
fn locking_again_remembers_earlier_releases() {
    let state = |attributes: &str, inside: &str| {
        document(&format!("<state {attributes}>{inside}</state><final id='end'/>"))
    };
    let [first, renamed, careless] =
        ["id='a'", "id='b' rs:was='a'", "id='b'"].map(|it| state(it, ""));
    assert_eq!(
        (after(&[&first, &renamed, &renamed]).len(), after(&[&first, &renamed, &careless]).len()),
        (0, 1)
    );

    let (send, take) = (
        "<onentry><send event='late' delay='1h'/></onentry>",
        "<transition event='late' target='end'/>",
    );
    let [timed, untimed] = [&format!("{send}{take}"), take].map(|it| state("id='a'", it));
    assert_eq!(
        (after(&[&timed, &untimed]).len(), after(&[&timed, &untimed, &first]).len()),
        (0, 1)
    );
}

#[test]
fn a_calls_failure_and_a_state_that_is_now_passed_through_stay_locked() {
    let calling = |inside: &str| {
        document(&format!(
            "<state id='a'><invoke type='rust' src='f' id='i'/><transition event='done.invoke.i' target='end'/>{inside}</state><final id='end'/>"
        ))
    };
    assert_eq!(
        after(&[&calling("<transition event='error.invoke.i' target='end'/>"), &calling("")]).len(),
        1
    );

    let [resting, passing, gone] = [
        "<state id='a'><transition event='go' target='b'/></state>",
        "<state id='a'><transition target='b'/></state>",
        "",
    ]
    .map(|first| document(&format!("{first}<state id='b'/>")));
    assert_eq!(after(&[&resting, &passing, &gone]).len(), 1);
}

#[test]
fn a_type_may_widen_and_a_variable_may_go() {
    let is_safe = |old: &str, new: &str| {
        let [old, new] = [old, new]
            .map(|data| document(&format!("<datamodel>{data}</datamodel><state id='a'/>")));
        after(&[&old, &new]).is_empty()
    };
    let typed = |schema: &str| format!("<data id='x' schema='{schema}'/>");
    let narrow_and_wide = [
        (r#"{"type": "integer", "minimum": 1}"#, r#"{"type": ["number", "null"], "minimum": 0}"#),
        (r#"{"enum": ["a"]}"#, r#"{"enum": ["a", "b"]}"#),
        (
            r#"{"required": ["a"], "properties": {"a": {"type": "string"}}}"#,
            r#"{"properties": {"a": {"type": "string"}, "b": {}}}"#,
        ),
        (r#"{"type": "string"}"#, r#"{"anyOf": [{"type": "string"}, {"type": "integer"}]}"#),
        (
            r##"{"items": {"$ref": "#/$defs/A"}, "$defs": {"A": {"type": "array", "maxItems": 1, "items": {"$ref": "#/$defs/A"}}}}"##,
            r##"{"items": {"$ref": "#/$defs/B"}, "$defs": {"B": {"type": "array", "items": {"$ref": "#/$defs/B"}}}}"##,
        ),
        (
            r#"{"oneOf": [{"type": "object", "required": ["k"], "properties": {"k": {"const": "a"}}}]}"#,
            r#"{"oneOf": [{"type": "object", "required": ["k"], "properties": {"k": {"const": "a"}}},
                          {"type": "object", "required": ["k"], "properties": {"k": {"const": "b"}}}]}"#,
        ),
        (r#"{"items": {"type": "string", "pattern": "^a"}}"#, r#"{"items": {"type": "string"}}"#),
    ];
    for (narrow, wide) in narrow_and_wide {
        assert!(
            is_safe(&typed(narrow), &typed(wide)) && !is_safe(&typed(wide), &typed(narrow)),
            "{narrow}"
        );
    }
    let x = "<data id='x' expr='1'/>";
    let edits = [
        "",
        "<data id='x' expr='2'/>",
        "<data id='x' expr='true'/>",
        "<data id='y' expr='1'/>",
        "<data id='y' expr='1' rs:was='x'/>",
    ];
    assert_eq!(edits.map(|new| is_safe(x, new)), [true, true, false, false, true]);
}

#[test]
fn a_variable_is_dropped_beside_a_new_one_only_on_purpose() {
    let chart = |attribute: &str, id: &str| {
        document(&format!(
            "<datamodel {attribute}><data id='{id}' expr='1'/></datamodel><state id='a'/>"
        ))
    };
    let codes = |releases: &[&str]| {
        after(releases).iter().map(|error| error.code().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(codes(&[&chart("", "x"), &chart("rs:dropped='z'", "y")]), ["stranded-conversation"]);
    assert_eq!(codes(&[&chart("", "x"), &chart("rs:dropped='z x'", "y")]), [""; 0]);
    assert_eq!(codes(&[&chart("rs:dropped='x'", "x")]), ["duplicate-id"]);
}

#[test]
fn a_former_name_means_one_thing() {
    let errors = after(&[&document("<state id='a' rs:was='b'/><state id='b'/>")]);
    assert_eq!(errors.iter().map(Diagnostic::code).collect::<Vec<_>>(), ["duplicate-id"]);
}

#[test]
fn a_chat_keeps_its_id_and_its_tools() {
    let chart = |id: &str, tools: &[&str]| {
        let tools: String =
            tools.iter().map(|name| format!(r#"<rs:tool name="{name}"/>"#)).collect();
        document(&format!(
            r#"<state id="s"><rs:chat id="{id}" model="openai/m" with="user"/>{tools}</state>"#
        ))
    };
    let errors = |edited: String| after(&[&chart("chat", &["pay"]), &edited]).len();
    let edits = [chart("chat", &["pay", "look"]), chart("talk", &["pay"]), chart("chat", &[])];
    assert_eq!(edits.map(errors), [0, 1, 1]);
}
