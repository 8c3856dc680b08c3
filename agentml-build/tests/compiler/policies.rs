//! The proof of `<rs:require>`, on edits of the refund agent.

use agentml_build::{Builder, Diagnostic, Level};

use crate::codes::{matches_snapshot, render};
use crate::{document, folder};

const REFUND: &str = include_str!("../../../examples/refund/refund.aml");
const APPROVED: &str = r#"<transition event="staff.approved" rs:from="staff" target="pay"/>"#;
const PAY: &str =
    r#"<invoke type="rust" src="pay_refund" id="payment" namelist="order_id cents"/>"#;
const WAIT: &str = r#"<state id="await_staff">"#;
const AMOUNT: &str = r#"schema='{"required": ["cents", "id"], "properties": {"cents": {"type": "integer"}, "id": {"type": "string"}}}'"#;

fn errors(files: &[(&str, &[u8])]) -> Vec<Diagnostic> {
    let mut found = Builder::new().lenient(true).check(folder(files).path().join(files[0].0));
    found.retain(|it| it.level() == Level::Error);
    found
}

/// The errors of the refund agent after some replacements. Nothing can silence them.
fn edited(edits: &[(&str, &str)]) -> Vec<Diagnostic> {
    let allowing =
        REFUND.replace(r#"name="refund""#, r#"rs:allow="policy-violation private-data""#);
    let agent = edits.iter().fold(allowing, |agent, (old, new)| {
        assert!(agent.contains(old), "{old}");
        agent.replace(old, &new.replace("OLD", old))
    });
    let child = document(&format!(
        "<datamodel><data id='order_id'/><data id='cents'/></datamodel><state id='paying'>{PAY}</state>"
    ));
    errors(&[("refund.aml", agent.as_bytes()), ("child.aml", child.as_bytes())])
}

#[test]
fn a_push_after_approval_is_a_write() {
    let pushing = APPROVED.replace("/>", "><script>order_id.push('A-1')</script></transition>");
    let found = edited(&[(APPROVED, &pushing)]);
    assert_eq!(Vec::from_iter(found.iter().map(Diagnostic::code)), ["policy-violation"]);
}

#[test]
fn each_unsafe_edit_fails_with_its_path() {
    let approving = |body: &str| {
        format!(
            r#"<transition event="staff.approved" rs:from="staff" target="pay" {AMOUNT}>{body}</transition>"#
        )
    };
    let script = |code: &str| approving(&format!("<script>{code}</script>"));
    let in_wait = |inside: &str| format!("OLD{inside}");
    let cases: &[(&str, &[(&str, &str)])] = &[
        ("a shortcut", &[(r#"event="reply" target="listen""#, r#"event="reply" target="pay""#)]),
        ("a raised threshold", &[(r#"cond="cents &lt;= 10000""#, r#"cond="cents &lt;= 50000""#)]),
        (
            "an alternative in the guard",
            &[(r#"cond="cents &lt;= 10000""#, r#"cond="cents &lt;= 10000 || message""#)],
        ),
        ("the model approves", &[(APPROVED, &APPROVED.replace(r#""staff""#, r#""model""#))]),
        ("the customer approves", &[(APPROVED, &APPROVED.replace(r#""staff""#, r#""customer""#))]),
        ("anyone approves", &[(APPROVED, &APPROVED.replace(r#"rs:from="staff""#, ""))]),
        (
            "a refusal shares the transition",
            &[(r#"event="staff.approved""#, r#"event="staff.approved staff.declined""#)],
        ),
        (
            "a write after approval",
            &[(APPROVED, &approving(r#"<assign location="cents" expr="_event.data.cents * 2"/>"#))],
        ),
        (
            "a write on leaving the wait",
            &[("<onexit>", r#"OLD<foreach array="[1]" item="cents"/>"#)],
        ),
        (
            "a write inside the state",
            &[(PAY, r#"OLD<onentry><assign location="order_id" expr="'A-1'"/></onentry>"#)],
        ),
        (
            "a write in finalize",
            &[(
                PAY,
                &PAY.replace(
                    "/>",
                    r#"><finalize><assign location="cents" expr="1"/></finalize></invoke>"#,
                ),
            )],
        ),
        ("a script's write", &[(APPROVED, &script("[cents] = [1];"))]),
        (
            "a function's write",
            &[
                (APPROVED, &script("bump();")),
                ("</datamodel>", "OLD<script>function bump() { cents++; }</script>"),
            ],
        ),
        ("a write by reflection", &[(APPROVED, &script("globalThis['cen' + 'ts'] = 1;"))]),
        ("a write in a class's key", &[(APPROVED, &script("class A { [this.cents = 1]() {} }"))]),
        (
            "a replaced function",
            &[
                (APPROVED, &script("Math.abs = () => 0;")),
                ("cents &lt;= 10000", "Math.abs(cents) &lt;= 10000"),
            ],
        ),
        (
            "a longer name counts as the approval",
            &[(APPROVED, r#"OLD<transition event="staff.approved.revoked" target="declined"/>"#)],
        ),
        (
            "two regions choose differently among one state's transitions",
            &[(
                WAIT,
                r#"<parallel id="await_staff"><state id="one"/><state id="other"/>
            <transition event="go" cond="Math.random() > 0.5"><assign location="cents" expr="1e6"/></transition>
            <transition event="go" cond="cents &lt;= 10000" target="pay"/></parallel><state id="unused">"#,
            )],
        ),
        (
            "a history state",
            &[
                (
                    r#"<state id="pay">"#,
                    r#"<state id="paying"><history id="back"><transition target="idle"/></history><state id="idle"/><transition event="hold" target="held"/>OLD"#,
                ),
                (
                    r#"<final id="paid">"#,
                    r#"</state><state id="held"><transition event="resume" target="back"/></state>OLD"#,
                ),
            ],
        ),
        (
            "a region that writes during the wait",
            &[
                (
                    WAIT,
                    r#"<parallel id="both"><state id="edit"><transition event="fix"><assign location="order_id" expr="'B-1'"/></transition></state>OLD"#,
                ),
                (r#"<state id="pay">"#, "</parallel>OLD"),
            ],
        ),
        (
            "coming back with a new amount",
            &[(WAIT, &in_wait(r#"<transition event="customer.message" target="look_up"/>"#))],
        ),
        (
            "a second state invokes it",
            &[(r#"<state id="listen">"#, &format!("OLD{}", PAY.replace("payment", "early")))],
        ),
        ("a child invokes it", &[(r#"<state id="listen">"#, r#"OLD<invoke src="child.aml"/>"#)]),
        ("a child of the state invokes it", &[(PAY, r#"<invoke src="child.aml" id="payment"/>"#)]),
        (
            "a retry loop",
            &[(
                PAY,
                r#"<state id="attempt">OLD<transition event="error.invoke.payment" target="attempt"/></state>"#,
            )],
        ),
        ("a retry by entering again", &[(r#"target="needs_review""#, r#"target="pay""#)]),
        (
            "another variable as the amount",
            &[(
                PAY,
                &PAY.replace(r#" cents"/>"#, r#""><param name="cents" expr="message"/></invoke>"#),
            )],
        ),
    ];
    let mut snapshot = String::new();
    for (name, edits) in cases {
        let errors = edited(edits);
        assert!(
            !errors.is_empty() && errors.iter().all(|it| it.code() == "policy-violation"),
            "{name}:\n{}",
            render(&errors)
        );
        snapshot += &format!("# {name}\n");
        for error in errors {
            snapshot += &format!("{}: {}\n", error.line(), error.message());
            snapshot.extend(
                error.path().iter().map(|step| format!("    {}: {}\n", step.line, step.text)),
            );
        }
        snapshot += "\n";
    }
    assert!(matches_snapshot("tests/compiler/policies.txt", &snapshot), "{snapshot}");
}

#[test]
fn each_safe_edit_is_proved() {
    let approving = |rest: &str| {
        format!(
            r#"<transition event="staff.approved" rs:from="staff" target="pay" {AMOUNT} {rest}</transition>"#
        )
    };
    let bound = approving(r#"cond="_event.data.cents === cents && order_id === _event.data.id">"#);
    let joined = r#"<parallel id="await_staff">
        <state id="staff"><state id="asking"><transition event="staff.approved" rs:from="staff" target="yes"/></state><final id="yes"/></state>
        <state id="bank"><state id="checking"><transition event="bank.cleared" target="clear"/></state><final id="clear"/></state>
        <transition event="done.state.await_staff" target="pay"/>
        <transition event="error" target="declined"/>
      </parallel><state id="unused">"#;
    let cases: &[&[(&str, &str)]] = &[
        &[],
        &[(r#"cond="cents &lt;= 10000""#, r#"cond="message !== '' && (cents&lt;=1e4)""#)],
        &[(APPROVED, &approving(r#"><assign location="cents" expr="_event.data.cents"/>"#))],
        &[
            (APPROVED, &bound),
            (WAIT, r#"OLD<transition event="customer.message" target="look_up"/>"#),
        ],
        &[(
            APPROVED,
            &approving("><script>message = [cents].map((it) => it + 1).join();</script>"),
        )],
        &[(r#"cond="cents &lt;= 10000""#, r#"cond="10000 >= cents""#)],
        &[(APPROVED, r#"<transition event="staff.approved.revoked" target="declined"/>OLD"#)],
        &[(APPROVED, ""), (WAIT, joined)],
        &[
            (APPROVED, ""),
            (
                WAIT,
                &joined.replace(
                    r#"event="done.state.await_staff""#,
                    r#"cond="In('yes') && In('clear')""#,
                ),
            ),
        ],
        &[(
            PAY,
            r#"<state id="first"><transition event="ready" target="second"/></state><state id="second">OLD</state>"#,
        )],
    ];
    for edits in cases {
        assert_eq!(render(&edited(edits)), "", "{edits:?}");
    }
}

#[test]
fn a_childs_approval_is_stale_if_the_child_can_start_again() {
    let child = document(
        r#"<rs:require enter="pay" after="ok" by="staff" covers="cents"/><datamodel><data id="cents"/></datamodel>
        <state id="wait"><transition event="ok" rs:from="staff" target="pay"/></state><final id="pay"/>"#,
    );
    let count = |target: &str| {
        let parent = document(&format!(
            r#"<state id="ask"><invoke src="child.aml" autoforward="true"/><transition event="change" target="{target}"/></state><final id="end"/>"#
        ));
        errors(&[("parent.aml", parent.as_bytes()), ("child.aml", child.as_bytes())]).len()
    };
    assert_eq!((count("end"), count("ask")), (0, 1));
}

#[test]
fn a_parent_can_give_a_child_an_object_that_a_script_then_changes() {
    let child = document(
        r#"<rs:require enter="pay" unless="order.cents &lt;= 100"/><datamodel><data id="order"/></datamodel>
        <state id="wait"><transition cond="order.cents &lt;= 100" target="pay">
        <script>Object.assign(order, {cents: 999})</script></transition></state><final id="pay"/>"#,
    );
    let parent = document(
        r#"<state id="ask"><invoke src="child.aml"><param name="order" expr="({cents: 5})"/></invoke></state>"#,
    );
    let errors = errors(&[("parent.aml", parent.as_bytes()), ("child.aml", child.as_bytes())]);
    assert_eq!(errors.iter().map(Diagnostic::code).collect::<Vec<_>>(), ["policy-violation"]);
}

#[test]
fn regions_do_not_multiply() {
    let region = |number| {
        format!(
            r#"<state id="r{number}"><state id="a{number}"><transition event="e{number}" target="b{number}"/></state>
            <state id="b{number}"><transition event="e{number}" target="a{number}"/></state></state>"#
        )
    };
    // 2^100 configurations, which no search of them would get through.
    let regions =
        format!(r#"<parallel id="await_staff">{}"#, (0..100).map(region).collect::<String>());
    let edits =
        [(WAIT, &*regions), ("</state>\n\n  <state id=\"pay\">", r#"</parallel><state id="pay">"#)];
    assert_eq!(render(&edited(&edits)), "");
}
