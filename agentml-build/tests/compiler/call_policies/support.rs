//! Edits of the support agent.

use super::{described, errors_in, quoted_in};
use crate::codes::matches_snapshot;

const SUPPORT: &str = include_str!("../../../../examples/support/support.aml");
const TOOLS: &[u8] = include_bytes!("../../../../examples/support/support-tools.json");
const APPROVAL: &str = r#"<rs:approve by="staff" unless="refunded + _args.cents &lt;= 10000" expires="72h"
                    ask="Refund ${_args.cents} cents on order ${_args.order_id}?"/>"#;
const TOTAL: &str = r#"<assign location="refunded" expr="refunded + _args.cents"/>"#;
const LOOK_UP: &str = r#"<rs:tool name="get_order" namelist="customer_id" readonly="true"/>"#;

fn errors(text: &str) -> Vec<agentml_build::Diagnostic> {
    errors_in(&[
        ("support.aml", text.as_bytes()),
        ("support-tools.json", TOOLS),
        ("support.md", b"Help."),
    ])
}

#[test]
fn each_unsafe_edit_fails_with_its_path_and_its_help_mends_it() {
    assert_eq!(errors(SUPPORT).len(), 0);
    let invoking = r#"<state id="known"><invoke type="rust" src="refund" namelist="customer_id"><param name="order_id" expr="'A-17'"/><param name="cents" expr="20000"/></invoke>"#;
    let (anonymous, offering) =
        (r#"<state id="anonymous">"#, format!(r#"<state id="anonymous">{LOOK_UP}"#));
    let edits = [
        (
            "starting in `known`",
            r#"id="serving""#,
            r#"id="serving" initial="known""#,
            (r#"initial="known""#, r#"initial="anonymous""#),
        ),
        ("no approval", APPROVAL, "", (TOTAL, "HELPOLD")),
        (
            "the customer approves",
            r#"<rs:approve by="staff""#,
            r#"<rs:approve by="customer""#,
            (TOTAL, "HELPOLD"),
        ),
        (
            "either approves",
            r#"<rs:approve by="staff""#,
            r#"<rs:approve by="staff customer""#,
            ("staff customer", "staff"),
        ),
        (
            "a higher threshold",
            r#"10000" expires"#,
            r#"10001" expires"#,
            (r#"unless="refunded + _args.cents &lt;= 10001""#, "HELP"),
        ),
        (
            "invoked from a state",
            r#"<state id="known">"#,
            invoking,
            (invoking, r#"<state id="known">"#),
        ),
        ("offered to the anonymous", anonymous, &offering, (&offering, anonymous)),
    ];
    let mut snapshot = String::new();
    for (name, old, new, (mend, with)) in edits {
        assert!(SUPPORT.contains(old), "{name}");
        let edited = SUPPORT.replacen(old, new, 1);
        let found = errors(&edited);
        assert!(
            !found.is_empty() && found.iter().all(|it| it.code() == "policy-violation"),
            "{name}: {found:#?}"
        );
        snapshot += &described(name, &found[0]);
        let with = with.replace("OLD", mend).replace("HELP", quoted_in(found[0].help().unwrap()));
        assert_eq!(errors(&edited.replacen(mend, &with, 1)).len(), 0, "{name}");
    }
    assert!(matches_snapshot("tests/compiler/call_policies/support.txt", &snapshot), "{snapshot}");
    assert_eq!(errors(&SUPPORT.replace(r#"10000" expires"#, r#"5000" expires"#)).len(), 0);
}
