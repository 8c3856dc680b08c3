//! Renames. In these documents, `OLD` marks each place that must change, and `old` each that must not.

use std::process::Command;

use serde_json::json;

use crate::document;
use crate::editor::Editor;

fn rename(editor: &mut Editor, name: &str) -> Result<(), String> {
    let edit = editor.ask("rename", json!({"newName": name})).map_err(|error| error.message)?;
    editor.apply(&edit);
    Ok(())
}

#[track_caller]
fn renamed(body: &str) -> String {
    let mut editor = Editor::on(&document(&body.replace("OLD", "old")));
    rename(&mut editor, "fresh").unwrap();
    editor.text("agent.aml")
}

#[track_caller]
fn assert_renames(body: &str) {
    assert_eq!(renamed(body), document(&body.replace('‸', "").replace("OLD", "fresh")));
}

#[track_caller]
fn assert_refuses(body: &str, name: &str, reason: &str) {
    let refusal = rename(&mut Editor::on(&document(body)), name).unwrap_err();
    assert!(refusal.contains(reason), "{refusal}");
}

/// A chart with the variable `old`, the cursor on that, and `content` to run.
fn with_variable(content: &str) -> String {
    format!(
        r#"<datamodel><data id="‸OLD" expr="[1]"/><data id="other"/></datamodel><final><onentry>{content}</onentry></final>"#
    )
}

#[test]
fn a_state_is_renamed_in_targets_events_conditions_and_policies() {
    assert_renames(
        r#"<rs:require enter="OLD" unless="true"/><datamodel><data id="old" expr="'old'"/></datamodel>
        <state initial="OLD">
          <state id="‸OLD"><invoke type="rust" src="old"/><transition event="done.invoke.OLD" target="end"/><final id="end"/></state>
          <transition event="done.state.OLD old" cond="In('OLD') || _event.name === 'done.state.OLD'" target="OLD"/>
          <invoke><content><scxml initial="old"><final id="old"/></scxml></content></invoke>
        </state>"#,
    );
    let mut editor = Editor::on(
        r#"<scxml datamodel="null"><state id="a"><transition cond="In(‸a)" target="a"/></state></scxml>"#,
    );
    rename(&mut editor, "b").unwrap();
    assert_eq!(
        editor.text("agent.aml"),
        r#"<scxml datamodel="null"><state id="b"><transition cond="In(b)" target="b"/></state></scxml>"#
    );
}

#[test]
fn a_variable_is_renamed_in_code_and_templates_and_nowhere_else() {
    assert_renames(&with_variable(
        r#"<assign location="OLD[0]" expr="1 &lt; (OLD).length ? {old: OLD}.old : 'old'"/>
        <log expr="OLD.map(old => old + 1)"/><script>OLD.push(2)</script><script>if (/old/.test(OLD)) { OLD = [] }</script>
        <rs:generate location="other" shows="OLD" prompt="old ${OLD} {{range .OLD}}{{.old}}{{$.OLD}}{{end}}"/>"#,
    ));
}

#[test]
fn a_key_or_an_argument_that_a_variable_stood_for_keeps_its_name() {
    assert!(
        renamed(&with_variable(r#"<log expr="{old}"/>"#)).contains(r#"<log expr="{old: fresh}"/>"#)
    );
    let sent = renamed(&with_variable("\n  <send event=\"e\" namelist=\"other old\"/>"));
    let expected = "\n  <send event=\"e\">\n    <param name=\"other\" expr=\"other\"/>\n    <param name=\"old\" expr=\"fresh\"/>\n  </send>";
    assert!(sent.contains(expected), "{sent}");
}

#[test]
fn a_let_belongs_to_its_tool() {
    assert_renames(
        r#"<state><rs:chat with="user"/>
        <rs:tool name="a"><rs:let name="OLD" expr="1"/><rs:check cond="‸OLD" reason="${OLD}"/></rs:tool>
        <rs:tool name="b"><rs:let name="old" expr="1"/><rs:check cond="old" reason="No."/></rs:tool></state>"#,
    );
}

#[test]
fn an_event_and_an_invocation_are_renamed() {
    assert_renames(
        r#"<state id="old"><onentry><raise event="OLD"/><send event="‸OLD" delay="1s"/></onentry>
        <transition event="OLD.* older" cond="_event.name != 'OLD'"/></state>"#,
    );
    assert_renames(
        r##"<state><invoke id="‸OLD"><content><scxml><final/></scxml></content></invoke>
        <transition event="done.invoke.OLD error.invoke.OLD"><send event="old" target="#_OLD"/></transition></state>"##,
    );
}

#[test]
fn a_tool_is_renamed_in_its_file_and_in_every_chart_that_shares_that() {
    let agent = |name: &str| {
        document(&format!(
            r#"<rs:tools src="../tools.json"/><rs:limit call="{name}" times="1"/>
        <state><rs:chat with="user"/><rs:tool name="{name}"/><transition event="done.tool.{name}"/></state>"#
        ))
    };
    let mut editor =
        Editor::with(&[("tools.json", crate::TOOLS), ("b/agent.aml", &agent("refund"))]);
    editor.save("a/agent.aml", "");
    editor.write("a/agent.aml", &agent("refund").replacen("refund", "‸refund", 1));
    rename(&mut editor, "repay").unwrap();
    assert_eq!(
        [editor.text("a/agent.aml"), editor.text("b/agent.aml")],
        [agent("repay"), agent("repay")]
    );
    assert_eq!(editor.text("tools.json"), crate::TOOLS.replace("refund", "repay"));
}

#[test]
fn a_childs_variable_is_renamed_in_the_params_of_a_parent_that_is_not_open() {
    let parent = |rest: &str| {
        document(&format!(
            r#"<datamodel><data id="old"/></datamodel><state><invoke src="sub/child.aml"{rest}<finalize/></invoke></state>"#
        ))
    };
    let mut editor =
        Editor::with(&[("parent.aml", &parent(r#" namelist="old">"#)), ("sub/child.aml", "")]);
    editor.write("sub/child.aml", &document(r#"<datamodel><data id="‸old"/></datamodel><final/>"#));
    // An empty <finalize> copies back the field that has the param's name, so that name has two meanings.
    assert!(rename(&mut editor, "fresh").unwrap_err().contains("an empty <finalize>"));

    let parent = |rest: &str| parent(rest).replace("<finalize/>", "");
    editor.save("parent.aml", &parent(r#" namelist="old">"#));
    rename(&mut editor, "fresh").unwrap();
    assert_eq!(editor.text("parent.aml"), parent(r#"><param name="fresh" expr="old"/>"#));
}

fn locked(text: &str) -> Editor {
    let mut editor = Editor::with(&[("agent.aml", &text.replace('‸', ""))]);
    let lock = Command::new(env!("CARGO_BIN_EXE_agentml"))
        .arg("lock")
        .arg(editor.path("agent.aml"))
        .output();
    assert!(lock.unwrap().status.success());
    editor.write("agent.aml", text);
    editor
}

#[test]
fn with_a_lock_file_the_former_name_is_kept() {
    let chart = |root: &str, data: &str, state: &str| {
        format!(
            r#"<scxml{root}><datamodel><data {data}/></datamodel><state {state}><transition event="go" target="end"/></state><final id="end"/></scxml>"#
        )
    };
    let prefix = r#" xmlns:rs="urn:agentml:rust""#;
    let mut editor = locked(&chart("", r#"id="n""#, r#"id="‸a""#));
    rename(&mut editor, "b").unwrap();
    assert_eq!(editor.text("agent.aml"), chart(prefix, r#"id="n""#, r#"id="b" rs:was="a""#));
    for (name, expected) in [("c", r#"id="c" rs:was="a b""#), ("a", r#"id="a" rs:was="b c""#)] {
        editor.write(
            "agent.aml",
            &editor.text("agent.aml").replace(r#"state id=""#, r#"state id="‸"#),
        );
        rename(&mut editor, name).unwrap();
        assert_eq!(editor.text("agent.aml"), chart(prefix, r#"id="n""#, expected));
    }
    let mut editor = locked(&chart("", r#"id="‸n""#, r#"id="a""#));
    rename(&mut editor, "m").unwrap();
    assert_eq!(editor.text("agent.aml"), chart(prefix, r#"id="m" rs:was="n""#, r#"id="a""#));
}

#[test]
fn what_would_strand_a_conversation_is_refused() {
    let mut editor = locked(&document(
        r#"<state id="a"><onentry><send event="‸late" delay="1h"/></onentry><transition event="late" target="end"/></state><final id="end"/>"#,
    ));
    let refusal = rename(&mut editor, "overdue").unwrap_err();
    assert!(refusal.contains("would be an error in agent.aml"), "{refusal}");

    let looping = r#"<final><onentry><foreach array="[1]" item="‸one"><log expr="one"/></foreach></onentry></final>"#;
    let refusal = rename(&mut locked(&document(looping)), "each").unwrap_err();
    assert!(refusal.contains("may be inside the <foreach>"), "{refusal}");
}

#[test]
fn a_bad_or_clashing_name_is_refused() {
    let states = r#"<state id="‸a"><transition target="b"/></state><final id="b" rs:was="c"/>"#;
    assert_refuses(states, "b", "cannot rename: the state `b` is already there (agent.aml:2)");
    assert_refuses(states, "c", "`c` would mean two things");
    for name in ["", "two words", "1st", "a\"/><b"] {
        assert_refuses(states, name, "is not a valid name");
    }
    let variable = |content| with_variable(content).replace("OLD", "old");
    assert_refuses(&variable(""), "other", "the variable `other` is already there");
    assert_refuses(&variable(""), "a-b", "is not a valid name");
    assert_refuses(&variable(""), "class", "would be an error");
    assert_refuses(&variable(""), "_event", "would be an error");
}

#[test]
fn a_rename_that_might_change_the_meaning_is_refused() {
    for (content, name, reason) in [
        (r#"<log expr="[2].map(item => item + old[0])"/>"#, "item", "declares a `item` of its own"),
        (
            "<script>other = function (old) { return old }</script>",
            "fresh",
            "declares a `old` of its own",
        ),
        (r#"<log expr="Math.abs(1)"/>"#, "Math", "would then mean something else"),
        (r#"<log expr="typeof fresh"/>"#, "fresh", "would then mean something else"),
        ("<script>globalThis['old'] = 1</script>", "fresh", "the global object"),
        (r#"<log expr="old +"/>"#, "fresh", "correct this error first"),
    ] {
        assert_refuses(&with_variable(content).replace("OLD", "old"), name, reason);
    }
    for (body, name, reason) in [
        (
            r#"<state id="‸a"><transition cond="In('' + 'a')"/></state>"#,
            "b",
            "computes the id of a state",
        ),
        (
            r#"<state id="‸a"><transition event="*" cond="['done.state.a'].includes(_event.name)"/></state>"#,
            "b",
            "the string `done.state.a`",
        ),
        (
            r#"<state><transition event="‸order.paid"/><transition event="order"/></state>"#,
            "paid",
            "which transitions",
        ),
        (
            r#"<state><transition event="‸paid"/><transition event="order"/></state>"#,
            "order.paid",
            "which transitions",
        ),
        (r#"<state><transition event="‸paid"/></state>"#, "error.paid", "is the runtime's"),
        (r#"<state><transition event="‸HTTP.POST"/></state>"#, "posted", "is the runtime's"),
        (
            r#"<state><transition event="‸vendor.message" rs:untrusted="true"/></state>"#,
            "mail",
            "marks all that `vendor` sends",
        ),
        (
            r#"<state><transition event="‸paid"><send eventexpr="'pa' + 'id'"/></transition></state>"#,
            "b",
            "computes the name",
        ),
        (
            r#"<state><rs:chat with="user"/><transition event="‸user.message"/></state>"#,
            "b",
            "is the runtime's",
        ),
        (
            r#"<state><rs:chat with="user"/><rs:tool name="‸a" mcp="server"/></state>"#,
            "b",
            "an MCP server",
        ),
        (
            r#"<state xmlns:mcp="github.com/agentflare-ai/agentml-go/mcp"><invoke type="rust" src="‸pay"/>
               <datamodel><data id="paid"/></datamodel><onentry><mcp:call serverid="bank" name="pay" location="paid"/></onentry></state>"#,
            "settle",
            "may know a tool as `pay`",
        ),
        (
            r#"<state xmlns:mcp="github.com/agentflare-ai/agentml-go/mcp"><invoke type="rust" src="‸settle"/>
               <datamodel><data id="paid"/></datamodel><onentry><mcp:call serverid="bank" name="pay" location="paid"/></onentry></state>"#,
            "pay",
            "may know a tool as `pay`",
        ),
        (
            r#"<state><rs:chat with="user"/><rs:tool name="‸refund"><rs:approve by="staff"/></rs:tool>
               <transition event="chat.approval" cond="_event.data.tool === 'refund'"/></state>"#,
            "repay",
            "an approval's `tool`",
        ),
        (
            r#"<state><transition event="‸small" cond="({small: true})[_event.name]"/></state>"#,
            "tiny",
            "as text",
        ),
        (
            r#"<state><transition event="‸small" cond="['big'].includes(_event.name)"/></state>"#,
            "big",
            "as text",
        ),
        (
            r#"<state id="‸a"><final/><transition event="done.state" cond="_event.name.split('.')[2] === 'a'"/></state>"#,
            "b",
            "as text",
        ),
        (
            r#"<state><invoke id="‸child" type="rust" src="f"/></state>"#,
            "parent",
            "a meaning of its own",
        ),
    ] {
        assert_refuses(body, name, reason);
    }
}

#[test]
fn code_that_reads_the_names_of_other_events_is_not_in_the_way() {
    assert_renames(
        r#"<state><transition event="‸OLD" cond="_event.type === 'external' && _event.name !== 'OLD'"/>
        <transition event="error"><log expr="_event.name"/></transition></state>"#,
    );
}

#[test]
fn preparing_marks_the_name_or_says_why_not() {
    let mut editor = Editor::on(&document(
        r#"<state id="work"><final/><transition event="done.state.wo‸rk"/></state>"#,
    ));
    let prepared = editor.ask("prepareRename", json!({})).unwrap();
    assert_eq!(
        (editor.marked("agent.aml", &prepared["range"]).as_str(), &prepared["placeholder"]),
        ("work", &json!("work"))
    );
    editor.write("agent.aml", &document("<fi‸nal/>"));
    assert!(
        editor
            .ask("prepareRename", json!({}))
            .unwrap_err()
            .message
            .contains("only a state, a variable")
    );
}
