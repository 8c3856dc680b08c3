//! Completion, mostly in text that is not well formed yet.

use serde_json::{Value as Json, json};

use crate::document;
use crate::editor::{Editor, items, strings};

/// A chart with `inner` on a line of its own in the state `serving`.
fn serving(inner: &str) -> String {
    document(&format!(
        r#"  <rs:tools src="tools.json"/>
  <datamodel>
    <data id="total" expr="0"/>
    <data id="orders" expr="[{{id: 'a', cents: 1}}]"/>
  </datamodel>
  <state id="serving">
    <rs:chat with="customer"/>
    {inner}
    <transition event="paid" target="over" schema='{{"type": "object", "properties": {{"receipt": {{"type": "object", "properties": {{"number": {{}}}}}}}}}}'/>
  </state>
  <final id="over"/>"#
    ))
}

/// The same, with `inner` in a tool after a let.
fn in_tool(inner: &str) -> String {
    serving(&format!(
        "<rs:tool name=\"refund\">\n      <rs:let name=\"order\" call=\"get_order\"/>\n      {inner}\n    </rs:tool>"
    ))
}

fn labels(text: &str) -> Vec<String> {
    strings(&Editor::on(text).ask("completion", json!({})).unwrap(), "label")
}

#[track_caller]
fn assert_offers(text: &str, wanted: &[&str], unwanted: &[&str]) {
    let labels = labels(text);
    let is_offered = |label: &&str| labels.iter().any(|own| own == label);
    assert!(
        wanted.iter().all(is_offered) && !unwanted.iter().any(is_offered),
        "{labels:?} in {text}"
    );
}

fn item(editor: &mut Editor, label: &str) -> Json {
    let all = editor.ask("completion", json!({})).unwrap();
    items(&all).iter().find(|item| item["label"] == label).unwrap().clone()
}

#[test]
fn elements_are_those_of_their_parent() {
    assert_eq!(labels("<‸"), ["agentml"]);
    assert_offers(&serving("<‸"), &["transition", "rs:tool", "onentry"], &["assign", "rs:require"]);
    assert_offers(&in_tool("<rs:‸"), &["rs:check", "rs:approve", "assign"], &["state"]);
    assert_offers("<scxml><state><onentry><ra‸", &["raise", "rs:generate"], &["transition"]);
    assert_eq!(labels("<scxml><state><onentry><log/></‸"), ["onentry"]);
    assert_eq!(labels(&serving("<!-- <‸ -->")), [""; 0]);
}

#[test]
fn attributes_are_those_that_are_not_there_yet() {
    assert_offers(
        &serving(r#"<transition event="go" ‸"#),
        &["target", "cond", "rs:from"],
        &["event", "id"],
    );
    let mut editor = Editor::on(&serving("<transition ta‸/>"));
    let edit = &item(&mut editor, "target")["textEdit"];
    assert_eq!(
        (editor.marked("agent.aml", &edit["range"]).as_str(), &edit["newText"]),
        ("ta", &json!(r#"target="$1""#))
    );
    editor.write("agent.aml", &serving(r#"<transition ta‸="over"/>"#));
    assert_eq!(item(&mut editor, "target")["textEdit"]["newText"], "target");
}

#[test]
fn the_documents_own_prefix_is_used_or_else_declared() {
    assert_offers("<scxml xmlns:x='urn:agentml:rust'><state><‸", &["x:chat"], &["rs:chat"]);
    let declaration =
        item(&mut Editor::on("<scxml><state><‸"), "rs:chat")["additionalTextEdits"].clone();
    assert_eq!(strings(&declaration, "newText"), [r#" xmlns:rs="urn:agentml:rust""#]);
}

#[test]
fn a_namespace_brings_its_elements_attributes_and_values() {
    let with = |rest: &str| {
        format!("<scxml xmlns:mcp='github.com/agentflare-ai/agentml-go/mcp'><state><onentry>{rest}")
    };
    assert_offers(&with("<‸"), &["mcp:connect", "mcp:call"], &[]);
    assert_offers(
        &with("<mcp:connect ‸"),
        &["serverid", "transport", "urlexpr"],
        &["transportexpr"],
    );
    assert_eq!(labels(&with("<mcp:connect transport='‸")), ["stdio", "http"]);
}

#[test]
fn states_are_known_beyond_a_broken_tag() {
    for tag in [
        r#"<transition target="‸"/>"#,
        r#"<transition target="o‸"#,
        r#"<transition target="‸/>"#,
        r#"<transition target="serving ‸" "#,
        r#"<transition target="‸ event="go">"#,
        r#"<transition cond="total > 0 && In('‸"#,
    ] {
        assert_eq!(labels(&serving(tag)), ["serving", "over"], "{tag}");
    }
}

#[test]
fn events_are_those_that_can_come_or_can_be_sent() {
    let taken = serving(
        r#"<invoke id="pay" type="rust" src="pay"/><rs:tool name="refund"/><transition event="done.‸"#,
    );
    assert_offers(
        &taken,
        &["paid", "customer.message", "chat.reply", "done.invoke.pay", "error.tool.refund"],
        &[],
    );
    let mut editor = Editor::on(&taken);
    let edit = &item(&mut editor, "done.invoke.pay")["textEdit"];
    assert_eq!(editor.marked("agent.aml", &edit["range"]), "done.");
    assert_eq!(labels(&serving(r#"<onentry><raise event="‸"/></onentry>"#)), ["paid"]);
}

#[test]
fn tools_roles_and_choices() {
    let policy = |tag: &str| in_tool("").replace("<datamodel>", &format!("{tag}\n  <datamodel>"));
    assert_eq!(labels(&serving(r#"<rs:tool name="‸"#)), ["refund", "get_order"]);
    assert_eq!(labels(&policy(r#"<rs:require call="‸"#)), ["refund", "get_order"]);
    assert_eq!(labels(&policy(r#"<rs:require call="refund" trusted="‸"/>"#)), ["cents"]);
    assert_eq!(labels(&policy(r#"<rs:require call="refund" holds="0 < _args.‸"/>"#)), ["cents"]);
    assert_eq!(labels(&serving(r#"<transition event="go" rs:from="‸"/>"#)), ["customer", "model"]);
    assert_eq!(labels(&serving(r#"<history type="‸"#)), ["shallow", "deep"]);
    assert_offers(&serving(r#"<state rs:allow="‸"#), &["dead-end"], &[]);
}

#[test]
fn variables_are_those_in_scope() {
    assert_offers(
        &in_tool(r#"<rs:check cond="(1 + ‸"#),
        &["order", "_args", "total", "_event", "In"],
        &[],
    );
    assert_offers(&in_tool(r#"<param name="n" expr="‸"/>"#), &["_args", "total"], &["order"]);
    assert_offers(&serving(r#"<transition cond="‸"/>"#), &["total", "orders"], &["_args", "order"]);
    assert_offers(
        &serving(r#"<invoke type="rust" src="f" namelist="total ‸"/>"#),
        &["orders"],
        &[],
    );
    assert_offers(&serving("<onentry><rs:say>You owe {{.‸</rs:say></onentry>"), &["total"], &[]);
    assert_eq!(labels(&serving("<onentry><rs:say>You owe ‸</rs:say></onentry>")), [""; 0]);
}

#[test]
fn fields_come_from_schemas_and_from_what_is_assigned() {
    let paid = |code: &str| labels(&serving(&format!(r#"<transition event="paid" cond="{code}"#)));
    assert_eq!(paid("_event.data.‸"), ["receipt"]);
    assert_eq!(paid(r#"1 &lt; f(_event.data?.receipt.n‸, 2)"/>"#), ["number"]);
    assert_eq!(paid("orders[0].‸"), ["id", "cents"]);
    assert_eq!(paid("orders.some(order => 0 < order.‸"), ["id", "cents"]);
    assert!(paid("_event.‸").contains(&"data".to_owned()));
    assert_offers(
        &serving(r#"<onentry><script>if (1 < orders.‸) {}</script></onentry>"#),
        &["length", "map"],
        &["trim"],
    );

    assert_eq!(labels(&in_tool(r#"<rs:check cond="order.‸"#)), ["status"]);
    assert_eq!(labels(&in_tool(r#"<rs:check cond="order.status === '‸'"/>"#)), ["open", "sent"]);
    let cents =
        item(&mut Editor::on(&in_tool(r#"<rs:approve by="staff" ask="Pay ${_args.‸"/>"#)), "cents");
    assert_eq!([&cents["detail"], &cents["documentation"]["value"]], ["a number", "How much"]);
    assert_offers(&in_tool(r#"<rs:approve by="customer" on="_event.data.‸"/>"#), &["text"], &[]);
}
