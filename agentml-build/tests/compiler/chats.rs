//! What is wrong with a chat, a tool or an `rs:each` is said at compile time.

use crate::{document, expand, expand_files, only_error};

const ARGS: &str = r#"schema='{"type": "object", "description": "Pay", "required": ["cents"], "properties": {"cents": {"type": "integer"}}}'"#;
const RESULT: &str = r#"result='{"type": "object", "required": ["id", "name"], "properties": {"id": {"type": "string"}, "name": {"type": "string"}}}'"#;

/// A document with a private `card`, whose one state holds `body`. `CHAT`, `ARGS` and `RESULT` are spelt out.
fn state(body: &str) -> String {
    let body = body.replace("CHAT", r#"<rs:chat model="openai/m" with="user"/>"#);
    let body = body.replace("ARGS", ARGS).replace("RESULT", RESULT);
    document(&format!(
        r#"<datamodel><data id="card" expr="''" rs:private="true"/><data id="total" expr="0"/></datamodel><state id="s">{body}</state>"#
    ))
}

fn tool(attributes: &str, body: &str) -> String {
    state(&format!(r#"CHAT<rs:tool name="pay" ARGS {attributes}>{body}</rs:tool>"#))
}

#[track_caller]
fn assert_refused(document: &str, code: &str, words: &str) {
    let Err(error) = expand(document) else { panic!("it compiles: {document}") };
    let is_it =
        |own: &agentml_build::Diagnostic| own.code() == code && own.to_string().contains(words);
    assert!(error.diagnostics().iter().any(is_it), "no {code} with {words:?}: {error}");
}

#[test]
fn a_misplaced_or_malformed_part_is_explained() {
    for (body, code, words) in [
        (r#"<rs:chat model="openai/m"/>"#, "missing-attribute", "`with`"),
        (r#"<rs:chat model="openai/m" with="model"/>"#, "role-violation", "model"),
        (
            r#"<rs:chat model="openai/m" with="user" shows="totl"/>"#,
            "undeclared-variable",
            "`total`",
        ),
        (r#"CHAT<state id="t">CHAT</state>"#, "duplicate-id", "two chats have the id `chat`"),
        (r#"<rs:tool name="pay" ARGS/>"#, "invalid-chat", "stands in no chat"),
        (r#"<onentry><rs:say>Hi</rs:say></onentry>"#, "invalid-chat", "the chart has none"),
        (
            r#"CHAT<onentry><rs:note chat="caht">Hi</rs:note></onentry>"#,
            "invalid-chat",
            "did you mean `chat`?",
        ),
        (r#"CHAT<rs:tool name="pay.it" ARGS/>"#, "invalid-attribute", "no tool called `pay.it`"),
        (
            r#"CHAT<rs:tool name="pay" schema='{"type": "string"}'/>"#,
            "invalid-tool",
            "must be an object",
        ),
        (
            r#"CHAT<rs:tool name="pay" ARGS/><state id="t"><rs:tool name="pay" ARGS/></state>"#,
            "invalid-tool",
            "`pay`",
        ),
        (
            r#"CHAT<rs:tool name="pay" ARGS/><onentry><raise event="done.tool.pay"/></onentry>"#,
            "role-violation",
            "only the machine",
        ),
        (
            r#"CHAT<onentry><send event="chat.reply"/></onentry>"#,
            "role-violation",
            "only the machine",
        ),
    ] {
        assert_refused(&state(body), code, words);
    }
    for (body, code, words) in [
        (
            r#"<check cond="true"/>"#,
            "unknown-element",
            "<rs:check> stands directly in an <rs:tool>",
        ),
        (r#"<rs:approve by="model"/>"#, "role-violation", "model"),
        (r#"<rs:approve by="staff" on="true"/>"#, "invalid-tool", "`on`"),
        (
            r#"<rs:check cond="_event.data" reason="No"/>"#,
            "wrong-event",
            "no `_event` before a call",
        ),
        (
            r#"<rs:check cond="late" reason="No"/><rs:let name="late" expr="1"/>"#,
            "undeclared-variable",
            "A let is seen by the parts after it",
        ),
        (
            r#"<rs:let name="again" call="pay"/>"#,
            "invalid-tool",
            "only call a host function that reads",
        ),
        (r#"<assign location="_args.cents" expr="0"/>"#, "invalid-location", "_args"),
    ] {
        assert_refused(&tool("", body), code, words);
    }
}

#[test]
fn arguments_and_results_are_checked_against_their_schemas() {
    for (body, meant) in [
        (r#"<rs:check cond="_args.cent > 0" reason="No"/>"#, "`cents`"),
        (r#"<rs:approve by="staff" ask="Pay ${_args.cent}?"/>"#, "`cents`"),
        (r#"<assign location="total" expr="_event.data.nam.length"/>"#, "`name`"),
    ] {
        assert_refused(&tool("RESULT", body), "unknown-field", meant);
    }
}

#[test]
fn nothing_private_gets_to_a_model_or_a_question() {
    let fills = r#"<assign location="card" expr="_event.data.id"/>"#;
    for document in [
        state(r#"<rs:chat model="openai/m" with="user" shows="card"/>"#),
        state(r#"<rs:chat model="openai/m" prompt="Use ${card}"/>"#),
        state(r#"CHAT<onentry><rs:note expr="card"/></onentry>"#),
        state(r#"CHAT<onentry><rs:say>${card}</rs:say></onentry>"#),
        tool("", r#"<rs:check cond="false" reason="Not ${card}"/>"#),
        tool("", r#"<rs:let name="copy" expr="card"/><rs:approve by="staff" ask="${copy}?"/>"#),
        tool(r#"namelist="card""#, r#"<rs:approve by="staff" ask="${_args.card}?"/>"#),
        tool(r#"tell="card""#, ""),
        tool("RESULT", fills),
        tool(r#"RESULT tell="_event.data.id""#, fills),
        state(
            r#"CHAT<transition event="go" rs:from="model" cond="total > 0" rs:reason="${card}"/>"#,
        ),
    ] {
        assert_refused(&document, "private-data", "");
    }
    let ask =
        r#"<rs:approve by="staff" ask="Pay ${_args.cents} with ${Public(card.slice(-4))}?"/>"#;
    let expansion = expand(&tool(
        r#"RESULT namelist="card" tell="_event.data.name""#,
        &format!("{ask}{fills}"),
    ))
    .unwrap();
    assert!(
        expansion.warnings.is_empty() && expansion.needs_script.is_none(),
        "{:?}",
        expansion.warnings
    );
}

#[test]
fn tools_come_from_a_file_in_any_of_its_forms_however_it_was_saved() {
    let schema = r#"{"type": "object", "properties": {"cents": {"type": "integer"}}}"#;
    let function = format!(r#""name": "pay", "description": "Pay é", "parameters": {schema}"#);
    let chart = state(r#"CHAT<rs:tool name="pay"/>"#)
        .replace("<datamodel>", r#"<rs:tools src="t.json"/><datamodel>"#);
    let compile =
        |file: &str| expand_files(&[("a.aml", chart.as_bytes()), ("t.json", file.as_bytes())]);
    for file in [
        format!(r#"[{{"type": "function", "function": {{{function}}}}}]"#),
        format!("\u{feff}[{{\"type\": \"function\",\r\n {function}}}]\r\n"),
        format!(r#"{{"tools": [{{{}}}]}}"#, function.replace("parameters", "inputSchema")),
    ] {
        let code = compile(&file).unwrap().code;
        assert!(code.contains("Pay é") && code.contains("pub cents"), "{file}");
    }
    for (file, words) in [
        ("[{", "t.json:1"),
        (&format!("[{{{function}}}, {{{function}}}]"), "described twice"),
        (&format!("[{{{}}}]", function.replace("pay", "pays")), "did you mean `pays`?"),
    ] {
        let error = compile(file).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn each_checks_one_items_result_and_warns_of_a_retry_that_repeats_work() {
    let chart = |attributes: &str, item: &str, rest: &str| {
        let body = format!(
            r#"<invoke id="all" src="c.aml" rs:each="[1, 2]" rs:item="n" {attributes}/>
            <transition event="done.invoke.all" target="end" schema='{{"type": "array", "items": {item}}}'/>{rest}"#
        );
        let parent = state(&body).replace("</agentml>", r#"<final id="end"/></agentml>"#);
        let child = document(
            r#"<state><invoke id="w" type="rust" src="work"/><transition event="done.invoke.w" target="f"/></state>
            <final id="f"><donedata><content expr="7"/></donedata></final>"#,
        );
        expand_files(&[("a.aml", parent.as_bytes()), ("c.aml", child.as_bytes())])
    };
    let wrapped = r#"{"type": "object", "properties": {"value": {"type": "integer"}, "error": {"type": "string"}}}"#;
    assert_eq!(chart(r#"rs:keep-going="true""#, wrapped, "").unwrap().warnings.len(), 0);
    assert_eq!(only_error(chart("", r#"{"type": "string"}"#, "")).code(), "type-mismatch");
    let again =
        chart("", r#"{"type": "integer"}"#, r#"<transition event="error.invoke.all" target="s"/>"#);
    assert!(format!("{:?}", again.unwrap().warnings).contains("repeats all"));
}

#[test]
fn what_is_no_condition_waives_nothing() {
    for body in [
        r#"<rs:check cond="'_args.cents > 1'" reason="No"/>"#,
        r#"<rs:approve by="user" on="'yes'"/>"#,
        r#"<rs:approve by="staff" unless="_args.cents"/>"#,
    ] {
        assert_refused(&tool("", body), "type-mismatch", "this is no condition");
    }
    let misspelt = expand(&state(r#"CHAT<transition event="chat.replied"/>"#)).unwrap();
    assert!(format!("{:?}", misspelt.warnings).contains("never raises `chat.replied`"));
}

#[test]
fn a_chat_cannot_hear_a_message_that_another_chart_keeps_private() {
    let keeps = r#"<transition event="user.message" target="later"><assign location="card" expr="_event.data.text"/></transition>"#;
    let child = r#"<invoke src="c.aml" autoforward="true"/>"#;
    let compile = |parent: &str, later: &str, child: &str| {
        let with_later = |body, later| {
            state(body)
                .replace("</agentml>", &format!(r#"<state id="later">{later}</state></agentml>"#))
        };
        expand_files(&[
            ("a.aml", with_later(parent, later).as_bytes()),
            ("c.aml", with_later(child, "").as_bytes()),
        ])
    };
    for (parent, own) in [(format!("CHAT{child}"), keeps), (format!("{keeps}{child}"), "CHAT")] {
        let error = compile(&parent, "", own).unwrap_err().to_string();
        assert!(error.contains("that another chart keeps private"), "{error}");
    }
    compile(keeps, child, "CHAT").unwrap();
}

#[test]
fn a_policy_covers_tools_and_the_list_of_an_each() {
    let chart = |first: &str, covers: &str, guarded: &str| {
        let body = format!(
            r#"<rs:require enter="pay" after="ok" by="staff" covers="{covers}"/>
            <datamodel><data id="cents" expr="1"/><data id="list" expr="[]"/></datamodel>
            <state id="first">{first}<transition event="go" rs:from="user" target="review" schema='{{"type": "array"}}'>
              <assign location="list" expr="_event.data"/><assign location="cents" expr="2"/></transition></state>
            <state id="review"><transition event="ok" rs:from="staff" target="pay"/></state>
            <state id="pay">{guarded}</state>"#
        );
        document(
            &body
                .replace("CHAT", r#"<rs:chat model="openai/m" with="user"/>"#)
                .replace("ARGS", ARGS),
        )
    };
    let each = r#"<invoke id="p" type="rust" src="pay" rs:each="list" rs:item="one" namelist="cents one"/>"#;
    let quote =
        r#"CHAT<rs:tool name="quote" ARGS><assign location="cents" expr="_args.cents"/></rs:tool>"#;
    for (document, words) in [
        (
            chart("", "cents", r#"CHAT<rs:tool name="pay" ARGS/>"#),
            "a model chooses arguments of `pay`",
        ),
        (chart("", "cents", each), "add `list` to the policy's `covers`"),
        // The tool's result can come after its state has been left, while staff look at the old value.
        (chart(quote, "cents list", each), "without a permit"),
    ] {
        assert_refused(&document, "policy-violation", words);
    }
    expand(&chart("", "cents", r#"CHAT<rs:tool name="pay" ARGS namelist="cents"/>"#)).unwrap();
    expand(&chart("", "cents list", each)).unwrap();
}
