//! The lock file covers policies on calls, limits, approvals and untrusted text.

use super::spelled_out;
use crate::locks::after;

const CHART: &str = r#"DATA<state id="a"><rs:chat model="openai/m" prompt="Work."/>
  <transition event="mail" rs:from="post" ARGS><assign location="to" expr="_event.data.to"/></transition>
  <state id="out"><rs:tool name="login" trusted="true" target="in"/></state>
  <state id="in"><transition event="logout" rs:from="auth" target="out"/>
    <rs:tool name="pay" trusted="true" ARGS><rs:check cond="_args.cents &lt; 9" reason="No."/><rs:approve by="staff"/></rs:tool></state></state>"#;
const SINCE: &str = r#"<rs:require call="pay" since="done.tool.login"/>"#;
const SESSION: &str = r#"<rs:require call="pay" since="done.tool.login" until="logout"/>"#;
const LIMIT: &str = r#"<rs:limit call="pay" times="3" sum="_args.cents" max="50"/>"#;
const TRUSTED: &str = r#"<rs:require call="pay" trusted="to"/>"#;

#[test]
fn each_edit_gets_its_verdict() {
    let with = |policies: &str| format!("{policies}{CHART}");
    let edits = [
        (
            with(&[SESSION, LIMIT, TRUSTED].concat()),
            with(&[TRUSTED, LIMIT, SESSION].concat()),
            None,
        ),
        (with(SESSION), with(SINCE), None),
        (with(SINCE), with(""), None),
        (
            with(SINCE),
            with(SINCE)
                .replace(r#"id="in""#, r#"id="in2" rs:was="in""#)
                .replace(r#"target="in""#, r#"target="in2""#),
            None,
        ),
        (with(""), with(r#"<rs:require call="pay" by="staff" holds="_args.cents &lt; 9"/>"#), None),
        (with(""), with(SINCE), Some("may have come to `in` without")),
        (with(SINCE), with(SESSION), Some("may have come to `in` without")),
        (
            with(LIMIT),
            with(
                &LIMIT
                    .replace('3', "2")
                    .replace("50", "90")
                    .replace("_args.cents", " _args.cents "),
            ),
            None,
        ),
        (with(""), with(r#"<rs:limit call="pay" times="3"/>"#), Some("without counting that")),
        (
            with(LIMIT),
            with(&LIMIT.replace("_args.cents", "_args.cents * 2")),
            Some("without counting that"),
        ),
        (with(""), with("").replace("</rs:tool>", r#"<rs:approve by="boss"/></rs:tool>"#), None),
        (
            with(""),
            with("").replace(r#"by="staff""#, r#"by="boss""#),
            Some("may be waiting for `staff`"),
        ),
        (
            with(TRUSTED).replace(r#""post""#, r#""post" rs:untrusted="true""#),
            with(TRUSTED),
            Some("`to` may hold untrusted text"),
        ),
        (
            with(TRUSTED).replace(r#""pay" trusted="true""#, r#""pay""#),
            with(TRUSTED),
            Some("may have read untrusted text"),
        ),
    ];
    for (old, new, wanted) in edits {
        let found = after(&[&spelled_out(&old), &spelled_out(&new)]);
        let messages: Vec<_> = found.iter().map(|it| it.message()).collect();
        match wanted {
            Some(wanted) => assert!(
                matches!(messages[..], [only] if only.contains(wanted)),
                "{new}\n{messages:#?}"
            ),
            None => assert_eq!(messages, [""; 0], "{new}"),
        }
    }
}
