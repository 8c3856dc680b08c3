//! Hover, definitions, references and the outline.

use serde_json::{Value as Json, json};

use crate::editor::{Editor, items};

const AGENT: &str = r#"<agentml xmlns:rs="urn:agentml:rust" use:events="events.json">
  <rs:tools src="tools.json"/>
  <rs:require call="refund" holds="_args.cents > 0"/>
  <datamodel><data id="card" expr="''" rs:private="true"><description>Its number</description></data></datamodel>
  <state id="serving" rs:allow="dead-end">
    <description>Talking</description>
    <rs:chat with="customer"/>
    <invoke src="child.aml" namelist="card"/>
    <rs:tool name="refund" target="over">
      <rs:let name="order" call="get_order"/>
      <rs:check cond="order.status === 'sent' &amp;&amp; (card) &amp;&amp; _args.cents" reason="No."/>
    </rs:tool>
    <transition event="paid" rs:from="bank" cond="_event.data.amount > 0 || In('over')" target="over" schema="events#/Paid"/>
  </state>
  <final id="over"/>
</agentml>"#;
const EVENTS: &str = r##"{
  "Paid": {"type": "object", "description": "Money came", "required": ["amount"], "properties": {
    "amount": {"$ref": "#/Cents"}}},
  "Cents": {"type": "integer", "description": "In cents"}
}"##;
const CHILD: &str = "<scxml>\n<datamodel><data id='card'/></datamodel><final/></scxml>";

/// With the cursor at the mark in `around`, which is a part of the agent.
fn at(around: &str) -> Editor {
    let mut editor = Editor::with(&[
        ("tools.json", crate::TOOLS),
        ("events.json", EVENTS),
        ("child.aml", CHILD),
        ("agent.aml", AGENT),
    ]);
    editor.write("agent.aml", &AGENT.replacen(&around.replace('‸', ""), around, 1));
    editor
}

fn places(editor: &mut Editor, method: &str, more: Json) -> Vec<String> {
    items(&editor.ask(method, more).unwrap())
        .iter()
        .map(|location| editor.place(location))
        .collect()
}

#[test]
fn hover_describes_what_is_under_the_cursor() {
    for (around, expected) in [
        ("<rs:‸check", "`<rs:check>`\n\nRefuses the call unless a condition holds."),
        ("‸holds=", "`holds`\n\nA condition that every call must meet."),
        ("\"‸serving", "state `serving`\n\nTalking\n\nTakes `paid`.\n\nOffers `refund`."),
        ("(‸card)", "variable `card`: a string\n\nIts number\n\nIt is private."),
        (
            "\"‸paid",
            "event `paid`, from `bank`\n\nMoney came\n\nPayload:\n- `amount`: a number — In cents",
        ),
        (
            "call=\"‸refund",
            "tool `refund`\n\nPay money back\n\nArguments:\n- `cents`: a number — How much",
        ),
        ("‸get_order", "host function `get_order`\n\nLook an order up"),
        ("order.‸status", r#"field `status`: "open" | "sent""#),
        (
            "_event.‸data",
            "value `_event.data`: an object\n\nFields:\n- `amount`: a number — In cents",
        ),
        ("‸bank", "role `bank`\n\nSends `paid`."),
        ("‸dead-end", agentml_build::explain("dead-end").unwrap()),
    ] {
        assert_eq!(at(around).ask("hover", json!({})).unwrap()["contents"]["value"], expected);
    }
    assert_eq!(at("Talk‸ing").ask("hover", json!({})).unwrap(), Json::Null);
}

#[test]
fn a_definition_may_be_in_another_file() {
    for (around, expected) in [
        ("target=\"‸over", "agent.aml:15 over"),
        ("In('ov‸er')", "agent.aml:15 over"),
        ("(card‸)", "agent.aml:4 card"),
        ("‸order.status", "agent.aml:10 order"),
        ("call=\"‸refund", "agent.aml:9 refund"),
        ("name=\"‸refund", "tools.json:2 refund"),
        ("‸get_order", "tools.json:5 get_order"),
        ("order.‸status", r#"tools.json:7 "status""#),
        ("_args.‸cents\" reason", r#"tools.json:4 "cents""#),
        ("_args.‸cents > 0", r#"tools.json:4 "cents""#),
        ("data.‸amount", r#"events.json:3 "amount""#),
        ("events#/‸Paid", r#"events.json:2 "Paid""#),
        ("‸child.aml", "child.aml:1 "),
        ("‸events.json", "events.json:1 "),
    ] {
        assert_eq!(places(&mut at(around), "definition", json!({})), [expected], "{around}");
    }
}

#[test]
fn a_reference_in_a_schema_file_is_followed() {
    let mut editor = at("‸<agentml");
    editor.write("events.json", &EVENTS.replace("#/Cents", "#/‸Cents"));
    assert_eq!(places(&mut editor, "definition", json!({})), [r#"events.json:4 "Cents""#]);
}

#[test]
fn references_reach_into_code_and_into_a_parent_that_is_not_open() {
    let uses = |editor: &mut Editor, with_declaration| {
        places(editor, "references", json!({"context": {"includeDeclaration": with_declaration}}))
    };
    let mut editor = at("id=\"‸over");
    assert_eq!(
        uses(&mut editor, false),
        ["agent.aml:9 over", "agent.aml:13 over", "agent.aml:13 over"]
    );
    editor.close("agent.aml");
    editor.write("child.aml", &CHILD.replace("card", "‸card"));
    assert_eq!(uses(&mut editor, true), ["agent.aml:8 card", "child.aml:2 card"]);
}

#[test]
fn the_outline_nests_and_outlives_a_broken_tag() {
    fn flat(symbols: &Json) -> String {
        let one = |symbol: &Json| {
            format!("{}({})", symbol["name"].as_str().unwrap(), flat(&symbol["children"]))
        };
        items(symbols).iter().map(one).collect::<Vec<_>>().join(" ")
    }
    let mut editor = at("‸<agentml");
    for text in [
        AGENT.to_owned(),
        AGENT.replace("\"customer\"/>", "\"cus"),
        AGENT.replace("</rs:tool>", ""),
    ] {
        editor.write("agent.aml", &text);
        assert_eq!(
            flat(&editor.ask("documentSymbol", json!({})).unwrap()),
            "refund() card() serving(rs:chat() child.aml() refund(order()) paid()) over()"
        );
    }
}
