//! An agent of about 500 lines: one chat, and a desk for each thing that a travel firm sells.

use agentml_runtime::serde_json::{Value as Json, json};

const DESKS: [&str; 10] =
    ["flight", "hotel", "car", "train", "ferry", "tour", "parking", "lounge", "insurance", "visa"];

/// The document, and the files that it names.
pub(crate) fn files() -> [(&'static str, String); 3] {
    let tools: Json = DESKS.into_iter().flat_map(described_tools).collect();
    [
        ("agent.aml", document()),
        ("tools.json", format!("{tools:#}")),
        ("schemas.json", format!("{:#}", schemas())),
    ]
}

fn document() -> String {
    let [policies, variables, routes, desks] =
        [policies, variables, route, desk].map(|part| DESKS.map(part).concat());
    format!(
        r##"<agentml xmlns="github.com/agentflare-ai/agentml" xmlns:rs="urn:agentml:rust" use:spec="schemas.json">
  <rs:instructions>Help the customer with their bookings.</rs:instructions>
  <rs:tools src="tools.json"/>
  <rs:limit call="sign_in" times="5"/>
{policies}
  <datamodel>
    <data id="customer_id" expr="''" rs:private="true"/>
{variables}  </datamodel>

  <state id="serving">
    <rs:chat model="openai/gpt-5-mini" with="customer"/>
    <state id="anonymous">
      <rs:tool name="sign_in" tell="{{name: _event.data.name}}" target="reception" schema="#/SignIn" result="#/Customer">
        <assign location="customer_id" expr="_event.data.id"/>
      </rs:tool>
    </state>
    <state id="reception">
{routes}    </state>
{desks}
    <transition event="hand_over" rs:from="model" target="handed_over" schema="#/HandOver"/>
  </state>
  <final id="handed_over">
    <donedata><param name="summary" expr="_event.data.summary"/></donedata>
  </final>
</agentml>
"##
    )
}

fn policies(desk: &str) -> String {
    format!(
        r#"
  <rs:require call="get_{desk} change_{desk} cancel_{desk} refund_{desk}" since="done.tool.sign_in"/>
  <rs:require call="cancel_{desk}" by="customer"/>
  <rs:require call="refund_{desk}" by="staff" unless="{desk}_refunded + _args.cents &lt;= 10000"/>
  <rs:limit call="refund_{desk}" sum="_args.cents" max="50000"/>
"#
    )
}

fn variables(desk: &str) -> String {
    format!(
        r#"    <data id="{desk}_refunded" expr="0" schema='{{"type": "integer"}}'/>
    <data id="{desk}_changes" expr="0"/>
"#
    )
}

fn route(desk: &str) -> String {
    format!(
        r#"      <transition event="ask.{desk}" rs:from="model" target="{desk}_desk"
                  schema='{{"type": "object", "description": "Go to the {desk} desk"}}'/>
"#
    )
}

fn desk(desk: &str) -> String {
    format!(
        r#"
    <state id="{desk}_desk">
      <rs:instructions>Look the {desk} booking up before you change anything.</rs:instructions>
      <rs:tool name="get_{desk}" namelist="customer_id" readonly="true"/>

      <rs:tool name="change_{desk}" namelist="customer_id" schema='{{
        "type": "object", "description": "Move a {desk} booking", "required": ["booking_id", "day"],
        "properties": {{
          "booking_id": {{"type": "string", "description": "Which booking"}},
          "day": {{"type": "string", "format": "date", "description": "The new day"}}}}}}'>
        <rs:let name="booking" call="get_{desk}" namelist="customer_id">
          <param name="booking_id" expr="_args.booking_id"/>
        </rs:let>
        <rs:check cond="booking.fare !== 'basic'" reason="A basic fare cannot be changed."/>
        <rs:check cond="{desk}_changes &lt; 3" reason="That is enough changes for one day."/>
        <assign location="{desk}_changes" expr="{desk}_changes + 1"/>
      </rs:tool>

      <rs:tool name="cancel_{desk}" namelist="customer_id">
        <rs:let name="booking" call="get_{desk}" namelist="customer_id">
          <param name="booking_id" expr="_args.booking_id"/>
        </rs:let>
        <rs:check cond="booking.legs.every(leg => !leg.used)" reason="A part of it has been used."/>
        <rs:approve by="customer" ask="Cancel ${{_args.booking_id}}?"
                    on="_event.data.text.trim().toLowerCase() === 'yes'"/>
      </rs:tool>

      <rs:tool name="refund_{desk}" namelist="customer_id" retry="3">
        <rs:let name="booking" call="get_{desk}" namelist="customer_id">
          <param name="booking_id" expr="_args.booking_id"/>
        </rs:let>
        <rs:check cond="booking.status === 'cancelled'" reason="Cancel it first."/>
        <rs:check cond="_args.cents &lt;= booking.refundable"
                  reason="At most ${{booking.refundable}} cents can be refunded."/>
        <rs:approve by="staff" unless="{desk}_refunded + _args.cents &lt;= 10000" expires="72h"
                    ask="Refund ${{_args.cents}} cents on ${{_args.booking_id}}?"/>
        <assign location="{desk}_refunded" expr="{desk}_refunded + _args.cents"/>
      </rs:tool>

      <transition event="leave.{desk}" rs:from="model" target="reception"
                  schema='{{"type": "object", "description": "Go back to reception"}}'/>
    </state>
"#
    )
}

fn field(kind: &str, description: &str) -> Json {
    json!({"type": kind, "description": description})
}

fn object(description: &str, properties: Json) -> Json {
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    json!({"type": "object", "description": description, "required": required, "properties": properties})
}

fn described_tools(desk: &str) -> [Json; 3] {
    let id = || field("string", "Which booking");
    let leg = object(
        "A part",
        json!({"day": field("string", "When"), "used": field("boolean", "Whether it is over")}),
    );
    let booking = json!({
        "status": {"enum": ["booked", "cancelled"]},
        "fare": {"enum": ["basic", "flexible"]},
        "refundable": field("integer", "In cents"),
        "legs": {"type": "array", "items": leg},
    });
    let tool = |verb: &str, arguments| json!({"name": format!("{verb}_{desk}"), "inputSchema": object(&format!("To {verb} a {desk} booking"), arguments)});
    let mut get = tool("get", json!({"booking_id": id()}));
    get["outputSchema"] = object(&format!("A {desk} booking"), booking);
    let cents = json!({"type": "integer", "minimum": 1, "description": "How much"});
    [
        get,
        tool("cancel", json!({"booking_id": id()})),
        tool("refund", json!({"booking_id": id(), "cents": cents})),
    ]
}

fn schemas() -> Json {
    json!({
        "SignIn": object("Sign the customer in", json!({"code": field("string", "Their code")})),
        "Customer": object("Who they are", json!({"id": field("string", "Their id"), "name": field("string", "Their name")})),
        "HandOver": object("Pass the customer to a person", json!({"summary": field("string", "What to know")})),
    })
}
