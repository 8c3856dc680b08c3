//! Edits of the refund agent. The compiler's tests hold each to a lock file, and the runtime's restore into each.

const REFUND: &str = include_str!("../../../examples/refund/refund.aml");
const WAIT: &str = r#"<state id="await_staff">"#;
const APPROVED: &str = r#"<transition event="staff.approved" rs:from="staff" target="pay"/>"#;

type Edit = (&'static str, &'static [(&'static str, &'static str)]);

/// Each edit's name, and what it replaces. `OLD` stands for the text that is replaced.
pub(crate) const EDITS: &[Edit] = &[
    (
        "grown",
        &[
            (r#"name="refund""#, r#"OLD initial="listen""#),
            (r#"<final id="declined"/>"#, ""),
            (
                r#"<state id="listen">"#,
                r#"<final id="declined"/><final id="left"/>OLD<transition event="bye" rs:from="customer" target="left"/>"#,
            ),
            ("<datamodel>", r#"OLD<data id="doubled" expr="cents * 2"/>"#),
            (r#"{"type": "integer"}'/>"#, r#"{"type": "integer", "description": "The price"}'/>"#),
        ],
    ),
    (
        "renamed",
        &[
            ("await_staff", "review"),
            (r#"id="review""#, r#"OLD rs:was="await_staff""#),
            (r#"id="cents""#, r#"id="amount" rs:was="cents""#),
            ("cents &lt;", "amount &lt;"),
            ("order_id cents", "order_id amount"),
            (r#"location="cents""#, r#"location="amount""#),
            (r#"expr="cents""#, r#"expr="amount""#),
            (r#"target="pay""#, r#"target="paying""#),
            (r#"enter="pay""#, r#"enter="paying""#),
            (r#"id="pay""#, r#"id="paying" rs:was="pay""#),
        ],
    ),
    ("removed", &[("await_staff", "review")]),
    ("nested", &[(WAIT, r#"OLD<state id="unread"/>"#)]),
    ("retyped", &[(r#"{"type": "integer"}'/>"#, r#"{"type": "integer", "maximum": 20000}'/>"#)]),
    ("deaf", &[("approval.expired", "approval.late")]),
    ("uncalled", &[("find_order", "look_up_order")]),
    ("widened", &[("customer_id order_id", "OLD message")]),
    ("looser", &[("10000", "20000")]),
    ("stricter", &[("10000", "5000")]),
    ("covering", &[(r#"covers="order_id"#, "OLD message")]),
    // Only stored conversations are in `await_staff`.
    (
        "replaced",
        &[
            (r#"<transition target="await_staff"/>"#, r#"<transition target="ask"/>"#),
            (
                WAIT,
                r#"<state id="ask"><transition event="staff.approved" rs:from="staff" target="pay"/></state>
                <state id="await_staff" rs:allow="unreachable-state">"#,
            ),
        ],
    ),
    // The proof holds, since the only way to `await_staff` now has the approval. Stored conversations had none.
    (
        "rewired",
        &[
            (r#"<transition target="await_staff"/>"#, r#"<transition target="ask"/>"#),
            (APPROVED, r#"<transition event="staff.ready" rs:from="staff" target="pay"/>"#),
            (
                WAIT,
                r#"<state id="ask"><transition event="staff.approved" rs:from="staff" target="await_staff"/></state>OLD"#,
            ),
        ],
    ),
];

pub(crate) fn edited(replacements: &[(&str, &str)]) -> String {
    replacements.iter().fold(REFUND.to_owned(), |document, (old, new)| {
        assert!(document.contains(old), "the refund agent has no {old}");
        document.replace(old, &new.replace("OLD", old))
    })
}
