//! `mcp`, against a shell script and against the protocol's own reference server.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::time::Duration;

use agentml_runtime::extension::Mcp;
use agentml_runtime::serde_json::{Value, json};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum::{Json, Router};

use self::tools::{Init, Session};
use crate::{Heard, expect};

agentml_runtime::agentml!("tools.aml");

async fn client(program: &str, words: &[&str], mcp: Mcp) -> Heard<tools::Chart> {
    let init = Init {
        program: Some(program.into()),
        words: Some(words.iter().map(|it| it.to_string()).collect()),
    };
    Heard::start(Session::builder().data(init).extension("mcp", mcp)).await
}

async fn scripted(pid_file: &Path, mcp: Mcp) -> Heard<tools::Chart> {
    let mut heard =
        client("sh", &["tests/namespaces/server.sh", pid_file.to_str().unwrap()], mcp).await;
    assert_eq!(heard.send("start").await, ["stdio"]);
    heard
}

/// Waits until the process is gone, or is a zombie.
async fn ended(pid_file: &Path) {
    let status = format!("/proc/{}/status", std::fs::read_to_string(pid_file).unwrap().trim());
    let wait = async {
        while std::fs::read_to_string(&status).is_ok_and(|it| !it.contains("zombie")) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("the server is still running");
}

#[tokio::test]
async fn every_page_is_listed_and_a_tools_error_is_an_error_event() {
    // A shell would read this name as two commands.
    let file = tempfile::Builder::new().prefix("a b; c").tempfile().unwrap();
    let mut heard = scripted(file.path(), Mcp::new()).await;
    assert!(
        matches!(&heard.send("list").await[..], [tools] if tools.contains("first") && tools.contains("second"))
    );
    // The server would add this process's variables, had it been given them.
    expect(
        heard.send_with("call", json!({"name": "fail"})).await,
        &["the tool `fail` reported an error: no luck."],
    );
    heard.send("stop").await;
    ended(file.path()).await;
    expect(heard.send("list").await, &["no server `s` is connected"]);
}

agentml_runtime::agentml!("helpdesk.aml");

#[test]
fn a_server_is_sent_the_params_of_a_tool_that_has_no_check() {
    use agentml_runtime::{EffectKind, extension::Answer, model::Reply};

    let (mut machine, mut sent) = (helpdesk::Machine::builder("c").start().unwrap(), Vec::new());
    machine.send_json("user.message", json!({"text": "Try"})).unwrap();
    while let Some(effect) = machine.poll_effect().filter(|_| sent.is_empty()) {
        if let EffectKind::Host(call) = effect.kind {
            sent.extend(call.element().unwrap().attribute("params").cloned());
            machine.complete(effect.id, Answer::new()).unwrap();
        } else {
            machine.complete(effect.id, Reply::event("fail", json!({}))).unwrap();
        }
    }
    assert_eq!(sent, [json!({"shop": 7})]);
}

#[tokio::test]
async fn a_servers_tools_serve_a_chat() {
    let model = agentml_runtime::ScriptedModel::new()
        .calls([("data", json!({})), ("fail", json!({}))])
        .text("Two.");
    let builder = helpdesk::Session::builder().model(model).extension("mcp", Mcp::new());
    let mut session = builder.start().await.unwrap();
    session.send_json("user.message", json!({"text": "Count"})).await.unwrap();
    while session.next().await.unwrap().is_some() {}
    let turns = session.machine().transcript("chat");
    let told = [turns[2].text(), turns[3].text()];
    assert_eq!(told, ["2", "Error: the tool `fail` reported an error: no luck."]);
}

#[tokio::test]
async fn a_server_ends_with_its_conversation_and_a_restored_one_connects_again() {
    let (file, mcp) = (tempfile::NamedTempFile::new().unwrap(), std::sync::Arc::new(Mcp::new()));
    let checkpoint = scripted(file.path(), Mcp::new()).await.session.checkpoint().unwrap();
    ended(file.path()).await;
    let mut heard =
        Heard::start(Session::builder().restore(checkpoint).extension("mcp", mcp.clone())).await;
    expect(heard.send("list").await, &["first"]);
    heard.send("finish").await;
    ended(file.path()).await;
}

#[tokio::test]
async fn a_server_that_hangs_times_out_and_is_killed() {
    let (file, impatient) =
        (tempfile::NamedTempFile::new().unwrap(), || Mcp::new().timeout(Duration::from_secs(3)));
    let in_a_call = async {
        let mut heard = scripted(file.path(), impatient()).await;
        expect(
            heard.send_with("call", json!({"name": "any"})).await,
            &["did not answer within 3s"],
        );
        ended(file.path()).await;
        expect(heard.send("list").await, &["first"]);
    };
    let at_the_start = async {
        expect(
            client("sleep", &["600"], impatient()).await.send("start").await,
            &["did not answer"],
        )
    };
    tokio::join!(in_a_call, at_the_start);
}

#[tokio::test]
#[ignore = "needs @modelcontextprotocol/server-everything"]
async fn the_reference_server_works_over_stdio_and_http() {
    let [script, url] =
        ["TEST_MCP_SCRIPT", "TEST_MCP_URL"].map(|name| std::env::var(name).expect(name));
    for (program, event) in [("node", "start"), (&url, "dial")] {
        let mut heard = client(program, &[&script, "stdio"], Mcp::new()).await;
        heard.send(event).await;
        expect(heard.send("list").await, &[r#""name":"echo""#]);
        expect(
            heard.send_with("call", json!({"name": "echo", "params": {"message": "Grüße"}})).await,
            &["Grüße"],
        );
        expect(heard.send_with("call", json!({"name": "echo"})).await, &["<mcp:call> failed"]);
        assert_eq!(heard.send("get").await, ["true", "user"]);
        assert!(heard.send("stop").await.is_empty());
    }
}

#[tokio::test]
async fn structured_content_is_given_once_as_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut heard = scripted(file.path(), Mcp::new()).await;
    for (name, texts) in
        [("data", r#"{"n":1}"#), ("summary", r#"One.|{"n":1}"#), ("mirror", r#"{"n": 1}"#)]
    {
        assert_eq!(heard.send_with("blocks", json!({"name": name})).await, [texts]);
    }
}

/// A server of the newest protocol, which has no `initialize`. It wants a token, and fails at any call.
async fn newest_server() -> String {
    let answer = async |headers: HeaderMap, Json(request): Json<Value>| {
        if headers.get("authorization").is_none_or(|it| it != "Bearer opensesame") {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        let mut result = match request["method"].as_str().unwrap() {
            "server/discover" => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
            }
            "tools/list" => {
                json!({"tools": [{"name": "first", "inputSchema": {"type": "object"}}]})
            }
            "tools/call" => return Redirect::temporary("/mcp?key=hunter2").into_response(),
            _ => {
                let error = json!({"code": -32601, "message": "no such method"});
                return Json(json!({"jsonrpc": "2.0", "id": request["id"], "error": error}))
                    .into_response();
            }
        };
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            (json!("complete"), json!(0), json!("private"));
        Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
    };
    format!("{}/mcp", crate::http::serve(Router::new().fallback(answer)).await)
}

#[tokio::test]
async fn a_token_goes_to_its_own_server_and_no_error_shows_the_url() {
    let url = newest_server().await;
    let with_key = format!("{url}?key=hunter2");
    let elsewhere = Mcp::new().token(format!("{url}/other"), "opensesame");
    expect(client(&with_key, &[], elsewhere).await.send("dial").await, &["wants a valid token"]);

    let mut heard = client(&with_key, &[], Mcp::new().token(&url, "opensesame")).await;
    assert_eq!(heard.send("dial").await, [""; 0]);
    expect(heard.send("list").await, &["first"]);
    let failure = heard.send_with("call", json!({"name": "any"})).await.concat();
    assert!(failure.contains("could not be reached") && !failure.contains("hunter2"), "{failure}");
}

#[tokio::test]
async fn a_server_behind_a_launcher_is_killed_too() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let words =
        ["-c", r#"sh tests/namespaces/server.sh "$0"; exit"#, file.path().to_str().unwrap()];
    let mut heard = client("sh", &words, Mcp::new().timeout(Duration::from_secs(3))).await;
    heard.send("start").await;
    expect(heard.send_with("call", json!({"name": "any"})).await, &["did not answer"]);
    ended(file.path()).await;
}

#[tokio::test]
async fn a_server_that_starts_after_its_session_is_dropped_is_killed() {
    let (file, mcp) = (tempfile::NamedTempFile::new().unwrap(), std::sync::Arc::new(Mcp::new()));
    let words = ["tests/namespaces/server.sh", file.path().to_str().unwrap()].map(str::to_owned);
    let init = Init { program: Some("sh".into()), words: Some(words.into()) };
    let mut session =
        Session::builder().data(init).extension("mcp", mcp.clone()).start().await.unwrap();
    session.send(tools::Event::Start).await.unwrap();
    tokio::select! {
        biased;
        _ = session.next() => panic!("it has connected at once"),
        () = std::future::ready(()) => drop(session),
    }
    while file.as_file().metadata().unwrap().len() == 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    ended(file.path()).await;
}
