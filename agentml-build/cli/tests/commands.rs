//! The commands, run as a user runs them.

use std::process::Command;

use agentml_runtime::EffectKind;
use serde_json::{Value, json};

agentml_runtime::agentml!(mod refund = "../../examples/refund/refund.aml");

const REFUND: &str = "../../examples/refund/refund.aml";

/// The exit code, standard output and standard error.
fn agentml(arguments: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_agentml")).args(arguments).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn failing(code: &str) -> String {
    format!("../codes/{code}/fail.aml")
}

#[test]
fn check_exits_by_what_it_finds() {
    let status = |arguments: &[&str]| agentml(&[&["check"], arguments].concat()).0;
    assert_eq!(
        agentml(&["check", REFUND, "--deny-warnings", &failing("needs-script")]),
        (0, String::new(), String::new())
    );
    assert_eq!(
        [status(&[&failing("dead-end")]), status(&[&failing("dead-end"), "--deny-warnings"])],
        [0, 1]
    );
    assert_eq!(
        [
            status(&[&failing("undeclared-variable")]),
            status(&[&failing("undeclared-variable"), "--lenient"])
        ],
        [1, 0]
    );
    assert_eq!(
        [status(&[REFUND, "missing.aml"]), status(&[]), status(&[REFUND, "--format", "xml"])],
        [1, 2, 2]
    );
}

#[test]
fn check_writes_one_json_object_a_line() {
    let (target, policy) = (failing("unknown-target"), failing("policy-violation"));
    let (status, out, errors) = agentml(&["check", "--format", "json", &target, &policy]);
    assert_eq!((status, &*errors), (1, ""));
    let [first, second] =
        &out.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>()[..]
    else {
        panic!("{out}")
    };
    let fields =
        ["level", "code", "message", "file", "line", "column", "help"].map(|field| &first[field]);
    assert_eq!(
        json!(fields),
        json!([
            "error",
            "unknown-target",
            "there is no state `await_staf`",
            target,
            3,
            25,
            "did you mean `await_staff`?"
        ])
    );
    assert_eq!(
        second["path"][1],
        json!({"file": policy, "line": 5, "text": "`wait` -> `pay` on `urgent`"})
    );
}

#[test]
fn check_explains_policies_as_the_manual_shows() {
    let (status, out, errors) =
        agentml(&["check", "--explain-policies", "../../examples/assistant/assistant.aml"]);
    assert_eq!((status, &*errors), (0, ""));
    let out = out.replace("../../examples/assistant/", "");
    let manual = std::fs::read_to_string("../../docs/cli.md").unwrap();
    let shown = manual.split("```text\n").nth(1).and_then(|rest| rest.split("```").next());
    assert!(shown.is_some_and(|own| own.starts_with("pay\n") && out.contains(own)), "{out}");
}

#[test]
fn check_explains_every_route_in_json_and_no_broken_policy() {
    let explain = |file: &str| agentml(&["check", "--explain-policies", "--format", "json", file]);
    let (_, out, _) = explain("../../examples/support/support.aml");
    let document: Value = serde_json::from_str(&out).unwrap();
    let functions = document["calls"].as_array().unwrap();
    let named = |name: &str| functions.iter().find(|own| own["name"] == name).unwrap();
    assert_eq!(named("sign_in")["limits"], json!(["at most 5 in a conversation"]));
    assert_eq!(named("get_order")["routes"].as_array().unwrap().len(), 3);
    let refund = &named("refund")["routes"][0];
    assert_eq!(
        json!([refund["state"], refund["approvals"]]),
        json!(["known", ["staff, unless `refunded + _args.cents <= 10000`"]])
    );
    assert!(refund["untrusted"].as_array().unwrap().contains(&json!("cents")), "{refund}");

    let (status, out, _) = explain(&failing("policy-violation"));
    assert!(status == 1 && !out.contains(r#""routes""#), "{out}");
}

#[test]
fn expand_prints_a_module_whose_rustdoc_lists_states_and_transitions() {
    let (status, code, _) = agentml(&["expand", REFUND]);
    assert!(
        status == 0 && code.contains("pub mod refund {") && code.contains("/// - `paid` (final)")
    );
    assert!(code.contains("/// | `await_staff` | `staff.approved` |  | `pay` |"));
    let (status, code, errors) = agentml(&["expand", &failing("unknown-target")]);
    assert!(status == 1 && code.is_empty() && errors.starts_with("error[unknown-target]"));
}

#[test]
fn graph_tells_model_host_and_timer_edges_apart() {
    let (mermaid, dot) =
        (agentml(&["graph", REFUND]).1, agentml(&["graph", REFUND, "--format", "dot"]).1);
    for line in [
        "stateDiagram-v2",
        "s2 --> s3: (model) intent.refund",
        "s5 --> s6: (host) staff.approved",
        "s5 --> s8: (timer) approval.expired",
        "s4 --> s6: [cents #60;= 10000]",
    ] {
        assert!(mermaid.lines().any(|it| it.trim() == line), "{line} in {mermaid}");
    }
    assert!(
        dot.contains(
            r#"s5 -> s8 [label="(timer) approval.expired", color=darkorange, style=dashed];"#
        ),
        "{dot}"
    );
}

#[test]
fn prompt_prints_what_the_machine_sends() {
    let mut machine = refund::Machine::builder("c").start().unwrap();
    machine.send_json("customer.message", json!({"text": ""})).unwrap();
    let EffectKind::Model(request) = machine.poll_effect().unwrap().kind else { panic!() };
    let [system, user] = &request.messages()[..] else { panic!() };

    let printed = agentml(&["prompt", REFUND, "--state", "understand"]).1;
    let tokens = tiktoken_rs::o200k_base_singleton().encode_ordinary(&system.content).len();
    assert!(
        printed.contains(&format!(": {tokens} tokens\n{}\n\n=== user", system.content)),
        "{printed}"
    );
    assert!(printed.ends_with(&format!("in all\n{} ${{message}}\n", user.content)), "{printed}");

    let (status, _, error) = agentml(&["prompt", REFUND, "--state", "pay"]);
    assert_eq!(
        (status, &*error),
        (2, "error: no state `pay` asks a model; these do: `understand`\n")
    );
}

#[test]
fn explain_knows_every_code_and_suggests_one() {
    assert!(agentml(&["explain", "dead-end"]).1.contains(r#"<final id="closed"/>"#));
    assert!(agentml(&["explain"]).1.lines().eq(agentml_build::codes()));
    let (status, _, error) = agentml(&["explain", "deadend"]);
    assert!(status == 2 && error.contains("dead-end"), "{error}");
}

#[test]
fn lock_refuses_a_stranding_edit_until_it_is_forced() {
    let folder = tempfile::tempdir().unwrap();
    let (path, source) =
        (folder.path().join("refund.aml"), std::fs::read_to_string(REFUND).unwrap());
    let status = |arguments: &[&str]| agentml(&[arguments, &[path.to_str().unwrap()]].concat()).0;
    let lock = || std::fs::read_to_string(folder.path().join("refund.aml.lock")).unwrap();
    std::fs::write(&path, &source).unwrap();
    let document = std::fs::File::options().append(true).open(&path).unwrap();
    document.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(status(&["lock"]), 0);
    assert_ne!(document.metadata().unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
    let first = lock();
    assert_eq!((status(&["lock"]), lock()), (0, first.clone()));

    std::fs::write(&path, source.replace("await_staff", "review")).unwrap();
    assert_eq!((status(&["check"]), status(&["lock"]), lock()), (1, 1, first));
    assert_eq!((status(&["lock", "--force"]), status(&["check"])), (0, 0));
}

#[test]
fn graph_and_prompt_show_a_chat_and_its_tools() {
    let shown = |command| agentml(&[command, "../../examples/support/support.aml"]).1;
    let (graph, prompt) = (shown("graph"), shown("prompt"));
    for line in [
        "serving (chat with customer)",
        "s2 --> s3: (tool) sign_in",
        "refund [2 checks, staff approves]",
    ] {
        assert!(graph.contains(line), "{graph}");
    }
    for words in ["# Support for a web shop\n", "\nrefund: Pay money back", "\nhand_over: "] {
        assert!(prompt.contains(words), "{prompt}");
    }
    assert!(!prompt.contains("customer_id"), "{prompt}");
}
