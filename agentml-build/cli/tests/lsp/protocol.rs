//! The life cycle, and editors that misbehave.

use lsp_server::{ErrorCode, ResponseError};
use serde_json::{Value as Json, json};

use crate::document;
use crate::editor::{Editor, items};

#[track_caller]
fn assert_fails(result: Result<Json, ResponseError>, code: ErrorCode) {
    assert_eq!(result.unwrap_err().code, code as i32);
}

fn framed(body: &str) -> String {
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

#[test]
fn it_serves_between_initialize_and_shutdown() {
    let mut editor = Editor::uninitialized(&["--stdio"]);
    assert_fails(editor.request("textDocument/hover", json!({})), ErrorCode::ServerNotInitialized);
    assert_eq!(editor.initialize()["capabilities"]["renameProvider"]["prepareProvider"], true);
    assert_fails(editor.request("initialize", json!({})), ErrorCode::InvalidRequest);
    assert_eq!(editor.request("shutdown", Json::Null).unwrap(), Json::Null);
    assert_fails(editor.request("textDocument/hover", json!({})), ErrorCode::InvalidRequest);
    editor.notify("exit", Json::Null);
    assert_eq!(editor.exit_code(), Some(0));
}

#[test]
fn it_ends_when_its_editor_is_gone() {
    assert_eq!(Editor::on("<agentml>").exit_code(), Some(1));
}

#[test]
fn it_goes_on_after_bad_messages() {
    let mut editor = Editor::on(&document(r#"<final id="‸end"/>"#));
    for body in ["{", "[]", r#"{"id": 1.5}"#, r#"{"id": 77, "result": null}"#] {
        editor.send_bytes(framed(body).as_bytes());
    }
    editor.send_bytes(b"Content-Length: 2\r\n\r\n\xff\xfe");
    editor.notify("textDocument/didOpen", json!({"textDocument": 3}));
    let unopened = json!({"uri": editor.uri("other.aml"), "version": 1});
    editor
        .notify("textDocument/didChange", json!({"textDocument": unopened, "contentChanges": []}));
    assert_fails(
        editor.request("textDocument/hover", json!({"position": -1})),
        ErrorCode::InvalidParams,
    );
    assert_fails(editor.request("textDocument/unheardOf", json!({})), ErrorCode::MethodNotFound);

    let far = json!({"line": u32::MAX, "character": u32::MAX});
    for name in ["agent.aml", "other.aml"] {
        let params = json!({"textDocument": {"uri": editor.uri(name)}, "position": far});
        assert_eq!(editor.request("textDocument/completion", params).unwrap(), Json::Null);
    }
    assert_eq!(editor.ask("hover", json!({})).unwrap()["contents"]["value"], "final state `end`");
}

#[test]
fn a_burst_of_changes_is_not_checked_one_by_one() {
    const CHANGES: usize = 200;
    let state = |number| {
        format!(
            r#"<state id="s{number}"><transition event="go" target="s{}"/></state>"#,
            number + 1
        )
    };
    let states: String = (0..100).map(state).collect();
    let mut editor = Editor::on(&document("<final/>"));
    for change in 1..=CHANGES {
        editor.write(
            "agent.aml",
            &document(&format!(r#"{states}<final id="s{}"/>"#, CHANGES + 100 - change)),
        );
    }
    let mut checks = 1;
    let last = loop {
        match editor.published("agent.aml") {
            last if last["version"] == editor.counter => break last,
            _ => checks += 1,
        }
    };
    assert_eq!(items(&last["diagnostics"]), [Json::Null; 0]);
    assert!(checks < CHANGES / 2, "{checks} checks");
}

#[test]
fn a_request_that_is_cancelled_while_it_waits_is_not_worked_on() {
    let mut editor =
        Editor::on(&document(&"<state><transition event='go' cond='1 > 0'/></state>".repeat(500)));
    let at = json!({"textDocument": {"uri": editor.uri("agent.aml")}, "position": {"line": 1, "character": 37}});
    let request = |id| json!({"id": id, "method": "textDocument/completion", "params": at});
    let messages =
        [request(101), request(102), json!({"method": "$/cancelRequest", "params": {"id": 102}})];
    editor.send_bytes(messages.map(|message| framed(&message.to_string())).concat().as_bytes());
    assert!(!items(&editor.response().unwrap()).is_empty());
    assert_fails(editor.response(), ErrorCode::RequestCanceled);
}
