//! Charts that are refused although their authors meant well. Each one's help leads to its twin, which
//! `tests/agents` runs.

use agentml_build::Builder;

#[test]
fn each_help_says_how_to_write_what_was_meant() {
    let helps = [
        ("batch", r#"rs:each="items" rs:item="item""#),
        ("count_on_entry", r#"<rs:limit call="pay_refund" times="#),
        ("either_approver", r#"after="staff.approved manager.approved" by="staff manager""#),
        ("helper_beside_private", "give it a <script> of its own"),
        ("history_faq", "target a state in place of it"),
        ("last_four", "Public(card.slice(-4))"),
        ("login_once", r#"<rs:require call="find" since="login"/>"#),
        ("login_once_outer", r#"<rs:require call="find" since="login"/>"#),
        ("login_then_many", r#"<rs:require call="get_profile" holds="user !== ''"/>"#),
        ("retry_payment", r#"rs:retry="3""#),
        (
            "revoked_approval",
            r#"<rs:require call="pay_refund" since="staff.approved" until="staff.revoked"/>"#,
        ),
        ("shared_notify", "invoke it from a state after `pay`"),
        ("ticket_number", "_event.data.order === order && _event.data.cents === cents"),
    ];
    for (name, wanted) in helps {
        let found = Builder::new().check(format!("tests/compiler/refused/{name}.aml"));
        assert!(
            found.iter().any(|it| it.help().is_some_and(|help| help.contains(wanted))),
            "{name}: {found:#?}"
        );
        let of_twin = Builder::new().check(format!("../tests/agents/charts/sayable/{name}.aml"));
        assert!(of_twin.is_empty(), "{name}: {of_twin:#?}");
    }
}
