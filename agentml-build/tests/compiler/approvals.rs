//! What an approval and a guard prove, and when a proved policy is still weak.

use agentml_build::{Builder, Diagnostic};

use crate::codes::render;
use crate::{document, folder};

/// Asks, routes, waits and pays.
const AGENT: &str = r#"
<rs:require enter="pay" after="ok" by="staff" unless="cents &lt;= 100" covers="order cents"/>
<datamodel>
  <data id="order" expr="''"/><data id="cents" expr="0" schema='{"type": "integer"}'/><data id="note" expr="''"/>
</datamodel>
<state id="listen">
  <transition event="ask" rs:from="customer" target="route"
    schema='{"required": ["order", "cents"], "properties": {"order": {"type": "string"}, "cents": {"type": "integer"}}}'>
    <assign location="order" expr="_event.data.order"/><assign location="cents" expr="_event.data.cents"/>
  </transition>
</state>
<state id="route"><transition cond="cents &lt;= 100" target="pay"/><transition target="review"/></state>
<state id="review"><transition event="ok" rs:from="staff" target="pay"/></state>
<state id="pay">
  <invoke type="rust" src="refund" id="payment" namelist="order cents"/>
  <transition event="done.invoke.payment" target="end"/><transition event="error.invoke.payment" target="failed"/>
</state>
<final id="end"/><final id="failed"/>"#;

const APPROVAL: &str = r#"<transition event="ok" rs:from="staff" target="pay"/>"#;
const ROUTE: &str =
    r#"<transition cond="cents &lt;= 100" target="pay"/><transition target="review"/>"#;
const UNLESS: &str = r#"unless="cents &lt;= 100""#;
const CENTS: &str = r#"<data id="cents" expr="0" schema='{"type": "integer"}'/>"#;
const COPY: &str = r#"<assign location="cents" expr="_event.data.cents"/>"#;
const NOTE: &str = r#"<rs:generate prompt="Write a note" location="note"/>"#;
/// Makes the agent take one request after another.
const AGAIN: Edit<'static> = (r#"target="end""#, r#"target="listen""#);

const REQUIRED: &str = r#""required": ["cents"], "properties": {"cents": {"type": "integer"}}"#;
const OPTIONAL: &str = r#""properties": {"cents": {"type": "integer"}}"#;
const BOTH: &str = r#""required": ["order", "cents"], "properties": {"order": {"type": "string"}, "cents": {"type": "integer"}}"#;

/// Some text, and what takes its place. `OLD` in that is the text itself.
type Edit<'a> = (&'a str, &'a str);

fn edit(text: &str, edits: &[Edit<'_>]) -> String {
    edits.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, &new.replace("OLD", old))
    })
}

/// What is said of the policies and roles in the first of these documents' bodies, which may invoke the second.
fn check_family(bodies: &[&str]) -> Vec<Diagnostic> {
    let texts: Vec<_> = bodies.iter().map(|body| document(body)).collect();
    let files: Vec<_> =
        ["agent.aml", "child.aml"].into_iter().zip(texts.iter().map(String::as_bytes)).collect();
    let mut found = Builder::new().check(folder(&files).path().join("agent.aml"));
    found.retain(|own| own.level() == agentml_build::Level::Error || own.code() == "weak-policy");
    found
}

fn check(edits: &[Edit<'_>]) -> Vec<Diagnostic> {
    check_family(&[&edit(AGENT, edits)])
}

fn approval(schema: &str, cond: &str, body: &str) -> String {
    format!(
        r#"<transition event="ok" rs:from="staff" target="pay" cond="{cond}" schema='{{{schema}}}'>{body}</transition>"#
    )
}

#[track_caller]
fn assert_clean(found: &[Diagnostic]) {
    assert_eq!(render(found), "");
}

/// Every diagnostic has this code, and one has these words.
#[track_caller]
fn assert_says(found: &[Diagnostic], code: &str, words: &str) {
    let text = render(found);
    assert!(found.iter().all(|own| own.code() == code) && text.contains(words), "{words}:\n{text}");
}

#[test]
fn an_edit_that_is_sure_to_take_effect_is_proved() {
    let positive = r#""properties": {"cents": {"type": "integer", "minimum": 1}}"#;
    let nullable = r#""properties": {"cents": {"type": ["integer", "null"]}}"#;
    let inside = |cond: &str| format!(r#"<if cond="{cond}">{COPY}</if>"#);
    let falling_back = |expr: &str| format!(r#"<assign location="cents" expr="{expr}"/>"#);
    for (schema, cond, body) in [
        (REQUIRED, "true", format!("{COPY}{NOTE}")),
        (
            REQUIRED,
            "true",
            format!(
                r#"<log expr="`${{order}}: ` + _event.data.cents"/><raise event="seen"/>{COPY}"#
            ),
        ),
        (OPTIONAL, "_event.data.cents > 0", COPY.to_owned()),
        (OPTIONAL, "true", inside("_event.data.cents !== undefined")),
        (OPTIONAL, "true", inside("'cents' in _event.data")),
        (OPTIONAL, "true", inside("typeof _event.data.cents === 'number'")),
        (nullable, "true", inside("_event.data.cents != null")),
        (
            OPTIONAL,
            "true",
            format!(r#"<if cond="_event.data.cents === undefined"><else/>{COPY}</if>"#),
        ),
        (REQUIRED, "true", format!(r#"<assign location="note" expr="note + order"/>{COPY}"#)),
        (
            r#""properties": {"cents": {"type": "number"}}"#,
            "Number.isInteger(_event.data.cents)",
            COPY.to_owned(),
        ),
        (positive, "true", inside("_event.data.cents")),
        (nullable, "true", falling_back("_event.data.cents ?? cents")),
        (positive, "true", falling_back("_event.data.cents || cents")),
        (
            OPTIONAL,
            "true",
            falling_back("_event.data.cents !== undefined ? _event.data.cents : cents"),
        ),
    ] {
        let found = check(&[(APPROVAL, &approval(schema, cond, &body))]);
        assert_eq!(render(&found), "", "{body}");
    }
}

#[test]
fn an_edit_that_can_fail_or_be_skipped_grants_nothing() {
    let first = "put the assignment to `cents` first";
    let always = "always assign `_event.data.cents`";
    let number = r#""required": ["cents"], "properties": {"cents": {"type": "number"}}"#;
    let nullable = r#""properties": {"cents": {"type": ["integer", "null"]}}"#;
    for (schema, body, help) in [
        (REQUIRED, format!("{NOTE}{COPY}"), first),
        (REQUIRED, format!(r#"<if cond="order">{NOTE}</if>{COPY}"#), first),
        (REQUIRED, format!(r#"<log expr="JSON.parse(order)"/>{COPY}"#), first),
        (REQUIRED, format!(r#"<send event="told" delayexpr="order"/>{COPY}"#), first),
        (REQUIRED, format!(r#"<if cond="cents &lt; 1000">{COPY}</if>"#), always),
        (REQUIRED, format!(r#"<if cond="order"><else/>{COPY}</if>"#), always),
        (REQUIRED, format!(r#"<foreach array="[]" item="each">{COPY}</foreach>"#), always),
        (OPTIONAL, format!(r#"<if cond="_event.data.cents">{COPY}</if>"#), always),
        (
            OPTIONAL,
            r#"<assign location="cents" expr="_event.data.cents || cents"/>"#.into(),
            always,
        ),
        (OPTIONAL, COPY.into(), "a schema that requires `_event.data.cents`"),
        (number, COPY.into(), "the same schema"),
        (
            nullable,
            format!(r#"<if cond="_event.data.cents !== undefined">{COPY}</if>"#),
            "the same schema",
        ),
    ] {
        assert_says(
            &check(&[(APPROVAL, &approval(schema, "true", &body))]),
            "policy-violation",
            help,
        );
    }
}

#[test]
fn an_edit_must_fit_the_variables_schema() {
    let limited =
        (CENTS, r#"<data id="cents" expr="1" schema='{"type": "integer", "minimum": 1}'/>"#);
    let asking = (
        r#""cents": {"type": "integer"}}}'>"#,
        r#""cents": {"type": "integer", "minimum": 1}}}'>"#,
    );
    let with = |schema, cond| check(&[limited, asking, (APPROVAL, &approval(schema, cond, COPY))]);
    assert_says(&with(REQUIRED, "true"), "policy-violation", "this copy can fail");
    assert_clean(&with(REQUIRED, "_event.data.cents > 0"));
    assert_clean(&with(
        r#""required": ["cents"], "properties": {"cents": {"type": "integer", "minimum": 5}}"#,
        "true",
    ));
}

#[test]
fn a_guard_grants_what_it_and_the_failed_ones_imply() {
    let paying_if = |cond: &str| {
        format!(r#"<transition cond="{cond}" target="pay"/><transition target="review"/>"#)
    };
    let waiting_if = |cond: &str| {
        format!(r#"<transition cond="{cond}" target="review"/><transition target="pay"/>"#)
    };
    let limit = (
        CENTS,
        r#"OLD<data id="limit" expr="80"/><data id="dollar" expr="5 * 20"/><data id="open" expr="80" schema='{"type": "integer"}'/>"#,
    );
    for (unless, route, is_proved) in [
        ("cents <= 100", paying_if("cents < 101"), true),
        ("cents <= 100", paying_if("cents < 102"), false),
        ("cents <= 100", paying_if("cents === 5 || cents < 0"), true),
        ("cents <= 100", paying_if("cents <= limit"), true),
        ("cents <= 100", paying_if("cents <= open"), false),
        ("cents <= 100", paying_if("cents <= 10 * 10"), true),
        ("cents <= 100", paying_if("cents <= 10 * 10 + 1"), false),
        ("cents <= 100", paying_if("cents <= dollar"), true),
        ("cents <= 100", paying_if("!(cents > 50)"), true),
        ("cents <= 100", waiting_if("cents > 100"), true),
        ("cents <= 100", waiting_if("cents > 101"), false),
        ("cents <= 100", waiting_if("cents >= 100 || order === ''"), true),
        ("cents <= 100", waiting_if("cents > 100 && order !== ''"), false),
        ("cents <= 100", waiting_if("JSON.parse(order) || cents > 100"), false),
        ("cents <= open", waiting_if("cents > open"), true),
        ("cents <= open", paying_if("open > cents"), true),
        ("cents < open", paying_if("cents <= open"), false),
        ("cents <= 100 || order === 'gift'", paying_if("order === 'gift'"), true),
        ("cents <= 100 && order !== ''", paying_if("order === 'gift' && cents < 9"), true),
        ("cents <= 100 && order !== ''", paying_if("cents < 9"), false),
        // A string that is no number is neither greater nor less.
        ("order <= 100", waiting_if("order > 100"), false),
    ] {
        let found = check(&[limit, (UNLESS, &format!(r#"unless="{unless}""#)), (ROUTE, &route)]);
        assert_eq!(found.is_empty(), is_proved, "{unless}: {route}\n{}", render(&found));
    }
}

#[test]
fn a_guard_on_the_payload_gets_help_that_works() {
    let early = (r#"target="route""#, r#"cond="_event.data.cents &lt;= 100" target="pay""#);
    assert_says(&check(&[early]), "policy-violation", "test the variable there");
    assert_clean(&check(&[(early.0, r#"cond="_event.data.cents &lt;= 100" OLD"#)]));
}

#[test]
fn a_guard_on_another_event_has_not_failed() {
    let route = r#"<transition event="big" cond="cents > 100" target="review"/><transition event="go" target="pay"/>"#;
    assert_says(&check(&[(ROUTE, route)]), "policy-violation", "without a permit");
    assert_clean(&check(&[(ROUTE, &route.replace("big", "go"))]));
}

#[test]
fn a_repeated_approval_names_what_can_change_and_the_help_says_how() {
    let both = "_event.data.order === order && _event.data.cents === cents";
    assert_says(&check(&[AGAIN]), "policy-violation", both);
    let only_order = approval(BOTH, "_event.data.order === order", "");
    assert_says(
        &check(&[AGAIN, (APPROVAL, &only_order)]),
        "policy-violation",
        "`cents` can change",
    );

    let refusing = format!(
        r#"<transition event="ok" cond="!({both})" schema='{{{BOTH}}}'/>{}"#,
        approval(BOTH, "true", "")
    );
    let copying = format!(r#"<assign location="order" expr="_event.data.order"/>{COPY}"#);
    for bound in [
        approval(BOTH, both, ""),
        refusing,
        approval(BOTH, "true", &copying),
        approval(BOTH, "_event.data.order === order", COPY),
    ] {
        assert_clean(&check(&[AGAIN, (APPROVAL, &bound)]));
    }
}

#[test]
fn an_object_is_compared_with_same_or_field_by_field() {
    let with = |cond: &str| {
        let data =
            format!(r#"OLD<data id="item" expr="{{order: '', cents: 0}}" schema='{{{BOTH}}}'/>"#);
        let approval = approval(
            &format!(r#""required": ["item"], "properties": {{"item": {{{BOTH}}}}}"#),
            cond,
            "",
        );
        check(&[
            AGAIN,
            (CENTS, &data),
            (COPY, r#"<assign location="item" expr="_event.data"/>"#),
            (UNLESS, ""),
            (ROUTE, r#"<transition target="review"/>"#),
            ("order cents\"", "item\""),
            (APPROVAL, &approval),
        ])
    };
    assert_says(
        &with("_event.data.item.cents === item.cents"),
        "policy-violation",
        "Same(_event.data.item, item)",
    );
    assert_clean(&with("Same(_event.data.item, item)"));
    assert_clean(&with(
        "_event.data.item.cents === item.cents && _event.data.item.order === item.order",
    ));
}

#[test]
fn a_constant_needs_no_cover_and_the_help_names_a_variable_that_does() {
    let with_note = (r#"namelist="order cents""#, r#"namelist="order cents note""#);
    let written = (COPY, r#"OLD<assign location="note" expr="order"/>"#);
    assert_clean(&check(&[with_note]));
    assert_says(
        &check(&[with_note, written]),
        "policy-violation",
        "add `note` to the policy's `covers`",
    );
    assert_clean(&check(&[with_note, written, (r#"covers=""#, "OLDnote ")]));
}

#[test]
fn one_run_reports_every_broken_policy() {
    let found = check(&[
        ("<datamodel>", r#"<rs:require enter="pay" unless="order !== ''"/>OLD"#),
        (ROUTE, r#"<transition target="pay"/>"#),
    ]);
    let text = render(&found);
    assert!(
        text.contains("implies `order !== ''`") && text.contains("implies `cents <= 100`"),
        "{text}"
    );
}

#[test]
fn a_policy_that_guards_the_wrong_thing_is_warned_of() {
    let verdict = r#""properties": {"outcome": {"enum": ["yes", "no"]}}"#;
    let amount = r#""properties": {"amount": {"type": "integer"}}"#;
    let judged = |event: &str| {
        format!(
            r#"<onentry><rs:generate prompt="Judge"/></onentry>{event}<transition cond="note" target="pay"/><transition event="error" target="review"/>"#
        )
    };
    let says = judged(
        r#"<transition event="judged" schema='{"properties": {"safe": {"type": "boolean"}}}'><assign location="note" expr="_event.data.safe"/></transition>"#,
    );
    let picks = judged(
        r#"<transition event="safe" rs:from="model"><assign location="note" expr="true"/></transition>"#,
    );
    let output = (r#"enter="pay""#, r#"enter="end""#);
    let to_end = (r#"target="pay""#, r#"target="end""#);
    let cases: [(&[Edit<'_>], &str); 11] = [
        (
            &[(APPROVAL, &approval(REQUIRED, "_event.data.cents <= cents", ""))],
            "`cents` need not equal",
        ),
        (
            &[(APPROVAL, &approval(BOTH, "_event.data.order === order", ""))],
            "`cents` need not equal",
        ),
        (
            &[(APPROVAL, &approval(amount, "true", r#"<log expr="_event.data.amount"/>"#))],
            "`amount` need not equal",
        ),
        (&[(APPROVAL, &approval(verdict, "true", ""))], "whatever the approval's `outcome` says"),
        (&[(UNLESS, r#"unless="note""#), (ROUTE, &says)], "the model chooses `note`"),
        (&[(UNLESS, r#"unless="note""#), (ROUTE, &picks)], "the model chooses `note`"),
        (&[(r#"target="failed""#, r#"target="route""#)], "called again under a new key"),
        (&[(COPY, &format!("{NOTE}OLD"))], "`cents` keeps its old value"),
        (
            &[(CENTS, &CENTS.replace(r#"r"}"#, r#"r", "maximum": 500}"#))],
            "`cents` keeps its old value",
        ),
        (
            &[
                output,
                (r#"target="end""#, r#"target="review""#),
                (APPROVAL, &edit(APPROVAL, &[to_end])),
            ],
            "`refund` runs without a permit",
        ),
        (
            &[
                output,
                to_end,
                (
                    r#"<final id="end"/>"#,
                    r#"<final id="end"><donedata><param name="to" expr="note"/></donedata></final>"#,
                ),
                (
                    r#"<state id="review">"#,
                    r#"OLD<transition event="fix"><assign location="note" expr="'mine'"/></transition>"#,
                ),
            ],
            "`end` gives out `note`",
        ),
    ];
    for (edits, words) in cases {
        assert_says(&check(edits), "weak-policy", words);
    }
}

#[test]
fn a_policy_that_guards_the_right_thing_is_not() {
    let remarks = r#""properties": {"comment": {"type": "string"}, "notify": {"type": "boolean"}, "staff_id": {"type": "integer"}}"#;
    let verdict = r#""properties": {"outcome": {"enum": ["yes", "no"]}}"#;
    let cases: [&[Edit<'_>]; 6] = [
        &[],
        &[(APPROVAL, &approval(REQUIRED, "cents <= _event.data.cents", ""))],
        &[(APPROVAL, &approval(remarks, "true", ""))],
        &[(APPROVAL, &approval(verdict, "_event.data.outcome === 'yes'", ""))],
        &[(r#"target="failed""#, r#"target="review""#)],
        &[(COPY, &format!("{NOTE}OLD")), (r#"event="error.invoke.payment""#, r#"event="error""#)],
    ];
    for edits in cases {
        assert_clean(&check(edits));
    }
}

/// Has a call work out `cents`, and goes on by `giving_up` if that fails.
fn looking_up(call: &str, result: &str, giving_up: &str, edits: &[Edit<'_>]) -> Vec<Diagnostic> {
    let look = format!(
        r#"<state id="look">{call}<transition event="{result}" target="route" schema='{{{REQUIRED}}}'>{COPY}</transition>
        {giving_up}</state>OLD"#
    );
    let named =
        approval(BOTH, "_event.data.order === order &amp;&amp; _event.data.cents === cents", "");
    let agent = edit(
        AGENT,
        &[
            (COPY, ""),
            (r#"target="route""#, r#"target="look""#),
            (r#"<state id="route">"#, &look),
            (APPROVAL, &named),
        ],
    );
    check_family(&[&edit(&agent, edits)])
}

#[test]
fn a_failed_look_up_must_not_leave_a_value_that_needs_no_approval() {
    let invoked = (r#"<invoke type="rust" src="find" id="find"/>"#, "done.invoke.find");
    let asked = (r#"<onentry><rs:generate prompt="Price it"/></onentry>"#, "priced");
    let failed = r#"<transition event="error" target="route"/>"#;
    let late = r#"<onentry><send event="late" delay="1s"/></onentry><transition event="late" target="route"/>"#;
    let starts_high = (r#"id="cents" expr="0""#, r#"id="cents" expr="101""#);
    let set_by_request = (r#"expr="_event.data.order"/>"#, &*format!("OLD{COPY}"));
    let raised = r#"<transition event="error" target="route"><assign location="cents" expr="101"/></transition>"#;
    let flagged = r#"<transition event="error" target="route"><assign location="note" expr="'failed'"/></transition>"#;
    let tests_the_flag =
        (r#"<state id="route">"#, r#"OLD<transition cond="note" target="review"/>"#);
    for (call, result) in [invoked, asked] {
        let check =
            |giving_up: &str, edits: &[Edit<'_>]| looking_up(call, result, giving_up, edits);
        for giving_up in [failed, late, flagged] {
            for edits in [&[][..], &[starts_high, AGAIN]] {
                assert_says(
                    &check(giving_up, edits),
                    "weak-policy",
                    "`cents` has not been looked up",
                );
            }
            assert_clean(&check(giving_up, &[starts_high]));
            assert_clean(&check(giving_up, &[set_by_request, AGAIN]));
            for elsewhere in ["review", "look", "failed"] {
                assert_clean(&check(&giving_up.replace("route", elsewhere), &[AGAIN]));
            }
        }
        assert_clean(&check(raised, &[AGAIN]));
        let reset = (set_by_request.0, r#"OLD<assign location="cents" expr="0"/>"#);
        assert_says(&check(failed, &[starts_high, reset]), "weak-policy", "end the request");
        let positive = (r#"cond="cents &lt;= 100"#, "OLD &amp;&amp; cents > 0");
        assert_clean(&check(failed, &[positive, reset, AGAIN]));
        assert_clean(&check(flagged, &[tests_the_flag, AGAIN]));
    }
}

#[test]
fn a_failed_look_up_may_leave_a_value_that_permits_nothing() {
    let check = |unless: &str, written: &str, edits: &[Edit<'_>]| {
        let found = format!(r#"{written}<assign location="known" expr="true"/>"#);
        let own = [
            ("cents &lt;= 100", unless),
            (CENTS, r#"OLD<data id="known" expr="false"/>"#),
            (COPY, &found),
            (r#"cond="_event"#, r#"cond="_event.data.known === known &amp;&amp; _event"#),
            (
                r#""properties": {"order""#,
                r#""properties": {"known": {"type": "boolean"}, "order""#,
            ),
        ];
        let (call, failed) = (
            r#"<invoke type="rust" src="find" id="find"/>"#,
            r#"<transition event="error" target="route"/>"#,
        );
        looking_up(call, "done.invoke.find", failed, &[&own, edits].concat())
    };
    let both = "known &amp;&amp; cents &lt;= 100";
    assert_clean(&check(both, COPY, &[]));
    assert_says(&check(both, COPY, &[AGAIN]), "weak-policy", "`known` has not been looked up");
    assert_clean(&check("known || cents &lt;= 100", "", &[]));
    assert_says(&check("!known", "", &[]), "weak-policy", "waits for the approval");
}

#[test]
fn a_capped_amount_must_not_grow_on_its_way_out() {
    let paying = |expr: &str, edits: &[Edit<'_>]| {
        let params = format!(r#"namelist="order"><param name="amount" expr="{expr}"/></invoke>"#);
        let agent = edit(
            AGENT,
            &[
                (r#"namelist="order cents"/>"#, &params),
                (r#"covers=""#, "OLDtip "),
                (CENTS, &format!("OLD{}", CENTS.replace("cents", "tip"))),
                (COPY, r#"OLD<assign location="tip" expr="_event.data.cents"/>"#),
            ],
        );
        check_family(&[&edit(&agent, edits)])
    };
    for expr in [
        "cents + 500",
        "tip + cents",
        "cents * tip",
        "(cents + tip) * 100",
        "({total: Math.round(cents * tip)})",
    ] {
        assert_says(&paying(expr, &[]), "weak-policy", "`unless` caps `cents`");
    }
    for expr in [
        "cents",
        "cents * 100",
        "cents / 100",
        "cents - 5",
        "cents + -5",
        "Math.min(cents + tip, 100)",
        "cents + tip > 0",
        "'Refund of ' + cents",
    ] {
        assert_clean(&paying(expr, &[]));
    }
    for unless in ["cents + tip &lt;= 100", "tip + cents &lt;= 100", "cents &lt;= 100 - tip"] {
        assert_clean(&paying("cents + tip", &[("cents &lt;= 100", unless)]));
    }
    assert_clean(&paying("cents + 5", &[("cents &lt;= 100", "5 + cents &lt;= 100")]));
    assert_clean(&paying("cents + tip", &[(r#"namelist="order"#, "OLD cents")]));
}

#[test]
fn the_help_names_a_limit_that_the_host_can_set_and_a_transition_to_move() {
    let limit = (CENTS, &*format!("OLD{}", CENTS.replace("cents", "limit").replace('0', "100")));
    let capped = [limit, (UNLESS, r#"unless="cents &lt;= limit""#)];
    assert_says(&check(&capped), "policy-violation", "`limit` has a schema");
    assert_clean(&check(&[limit, ("&lt;= 100", "&lt;= limit")]));

    let partly = r#"<transition event="ok.partly" target="end"/>"#;
    assert_says(
        &check(&[(APPROVAL, &format!("OLD{partly}"))]),
        "policy-violation",
        "move your transition",
    );
    assert_clean(&check(&[(APPROVAL, &format!("{partly}OLD"))]));
}

#[test]
fn an_amount_that_is_mentioned_and_not_bound_is_warned_of() {
    let plain = approval(OPTIONAL, "true", "");
    let then_plain = |cond: &str, body: &str| approval(OPTIONAL, cond, body) + &plain;
    let nested = format!(r#""properties": {{"refund": {{{REQUIRED}}}}}"#);
    let limited =
        r#""required": ["cents"], "properties": {"cents": {"type": "integer", "maximum": 9}}"#;
    let noting = r#""properties": {"comment": {"type": "string"}}"#;
    for (approvals, is_weak) in [
        (then_plain("_event.data.cents > 0", COPY), true),
        (then_plain("_event.data.cents", COPY), true),
        (then_plain("_event.data.cents === cents", ""), true),
        (approval(BOTH, "_event.data.cents === cents || _event.data.order === order", ""), true),
        (approval(REQUIRED, "_event.data.cents !== cents", ""), true),
        (approval(&nested, "true", ""), true),
        (approval(limited, "true", COPY) + &approval(noting, "true", ""), true),
        (
            approval(limited, "true", COPY)
                + &approval(&format!(r#"{noting}, "additionalProperties": false"#), "true", ""),
            false,
        ),
        (then_plain("_event.data.cents !== undefined", COPY), false),
        (
            approval(
                OPTIONAL,
                "_event.data.cents === undefined || _event.data.cents === cents",
                "",
            ),
            false,
        ),
    ] {
        let found = check(&[(APPROVAL, &approvals)]);
        assert!(found.iter().all(|own| own.code() == "weak-policy"), "{}", render(&found));
        assert_eq!(!found.is_empty(), is_weak, "{approvals}");
    }
}

#[test]
fn an_extension_in_the_guarded_state_is_given_covered_values_once() {
    let send = |value: &str| {
        format!(
            r#"<send type="basichttp" target="http://127.0.0.1/pay" event="pay"><param name="cents" expr="{value}"/></send>"#
        )
    };
    let collecting = |target: &str, body: &str| {
        let transition = format!(
            r#"<transition event="collect" rs:from="customer" {target} schema='{{{REQUIRED}}}'>{body}</transition>"#
        );
        check(&[(r#"<state id="pay">"#, &format!("OLD{transition}"))])
    };
    let (leaving, staged) =
        (r#"target="end""#, r#"<assign location="note" expr="_event.data.cents"/>"#);
    assert_says(&collecting("", &send("cents")), "weak-policy", "twice on one permit");
    assert_says(
        &collecting("", &send("_event.data.cents")),
        "weak-policy",
        "an event that no permit covers",
    );
    assert_says(
        &collecting("", &(staged.to_owned() + &send("note"))),
        "weak-policy",
        "gives out `note`",
    );
    assert_says(
        &collecting(leaving, &(COPY.to_owned() + &send("cents"))),
        "policy-violation",
        "`cents` can be written",
    );
    assert_clean(&collecting(leaving, &(send("cents") + COPY)));
}

const LINE: &str = r#"<rs:require enter="pay" after="ok" by="staff" covers="order"/>
    <datamodel><data id="order" expr="''" schema='{"type": "string"}'/></datamodel>
    <state id="review"><transition event="ok" rs:from="staff" cond="_event.data.order === order" target="pay"
      schema='{"required": ["order"], "properties": {"order": {"type": "string"}}}'/></state><final id="pay"/>"#;

fn line(order: &str) -> String {
    format!(
        r#"<state><invoke src="child.aml" autoforward="true"><param name="order" expr="{order}"/></invoke></state>"#
    )
}

#[test]
fn one_approval_may_not_reach_two_runs_of_a_child() {
    let with = |element: &str, one, other| {
        let data =
            r#"<datamodel><data id="mine" expr="'A'" schema='{"type": "string"}'/></datamodel>"#;
        check_family(&[&format!("{data}<{element}>{}{}</{element}>", line(one), line(other)), LINE])
    };
    assert_says(&with("parallel", "'A'", "'A'"), "policy-violation", "two runs of this child");
    assert_says(&with("parallel", "mine", "'B'"), "policy-violation", "two runs of this child");
    assert_clean(&with("parallel", "'A'", "'B'"));
    assert_clean(&with("state", "'A'", "'A'"));

    let again = edit(
        LINE,
        &[(r#"<state id="review">"#, r#"OLD<invoke src="child.aml" autoforward="true"/>"#)],
    );
    assert_says(
        &check_family(&[&line("'A'"), &again]),
        "policy-violation",
        "two runs of this child",
    );
}

#[test]
fn a_longer_name_in_a_parent_or_a_child_is_no_approval() {
    let revoked = r#"<transition event="ok.revoked"/>"#;
    let parent = format!("<state>{revoked}{}</state>", line("'A'"));
    assert_says(&check_family(&[&parent, LINE]), "policy-violation", revoked);
    assert_clean(&check_family(&[
        &parent,
        &edit(LINE, &[(r#"<state id="review">"#, &format!("OLD{revoked}"))]),
    ]));

    let root = edit(
        LINE,
        &[(r#"<state id="review">"#, r#"OLD<invoke src="child.aml" autoforward="true"/>"#)],
    );
    assert_says(
        &check_family(&[&root, &format!("<state>{revoked}</state>")]),
        "policy-violation",
        revoked,
    );
}

#[test]
fn a_role_holds_in_parents_and_children() {
    let staff = r#"<transition event="ok" rs:from="staff"/>"#;
    let deciding = r#"<onentry><rs:generate prompt="Choose"/></onentry><transition event="ok"/>"#;
    let family = |parent: &str, autoforward: bool, child: &str| {
        let parent = format!(
            r#"<state>{parent}<invoke src="child.aml" autoforward="{autoforward}"/></state>"#
        );
        check_family(&[&parent, &format!("<state>{child}</state>")])
    };
    let own = deciding.replace(r#""ok""#, r#""ok" rs:from="model""#);
    assert_says(&family(staff, false, deciding), "role-violation", "only `staff` may send");
    assert_says(&family(deciding, true, staff), "role-violation", "only `staff` may send");
    assert_says(&family(staff, true, &own), "role-violation", "only `staff` may send");
    assert_clean(&family(staff, false, &own));

    let raising = r#"<onentry><raise event="ok"/></onentry><transition event="ok"/>"#;
    assert_says(&family(staff, true, raising), "role-violation", "only `staff` may send");
    assert_clean(&family(staff, false, raising));
}
