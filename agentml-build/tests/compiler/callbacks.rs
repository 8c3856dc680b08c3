//! Callbacks and `push` keep a chart native, and every check sees through them.

use agentml_build::Builder;

use crate::{document, expand, folder};

const DATA: &str = r#"<datamodel>
    <data id="pay" expr="[]" schema='{"items": {"required": ["payment_id"], "properties": {
        "payment_id": {"type": "string"}, "card": {"properties": {"brand": {"type": "string"}}}}}}'/>
    <data id="r" expr="{flights: [], created_at: ''}" schema='{"required": ["flights", "created_at"], "properties": {
        "created_at": {"type": "string"}, "flights": {"items": {"required": ["flight_number", "date"],
        "properties": {"flight_number": {"type": "string"}, "date": {"type": "string"}}}}}}'/>
    <data id="status" expr="{}"/><data id="a" expr="[]"/><data id="b" expr="[]"/><data id="x"/>
    <data id="secrets" expr="[]" rs:private="true"/></datamodel>"#;

/// `x := y` stands for an `<assign>`, and a part that is no element for a `<script>`. `;;` separates them.
fn chart(parts: &str) -> String {
    let element = |part: &str| match part.split_once(" := ") {
        Some((location, value)) => format!(r#"<assign location="{location}" expr="{value}"/>"#),
        None if part.starts_with('<') => part.to_owned(),
        None => format!("<script>{part}</script>"),
    };
    let actions: String = parts.split(";; ").map(element).collect();
    document(&format!(
        "{DATA}<state><transition event='go' target='end'>{actions}</transition></state><final id='end'/>"
    ))
}

fn guarded(cond: &str) -> String {
    let cond = cond.replace('&', "&amp;").replace('<', "&lt;");
    document(&format!(
        r#"{DATA}<state><transition event="go" cond="{cond}" target="end"/></state><final id="end"/>"#
    ))
}

fn codes(document: &str) -> Vec<String> {
    let folder = folder(&[("agent.aml", document.as_bytes())]);
    let found = Builder::new().check(folder.path().join("agent.aml"));
    found.iter().map(|it| it.code().to_owned()).filter(|code| code != "needs-script").collect()
}

#[track_caller]
fn is_native(document: &str) -> bool {
    expand(document).unwrap_or_else(|error| panic!("{error}")).needs_script.is_none()
}

#[test]
fn typical_guards_are_native_and_earn_no_warning() {
    for cond in [
        "pay.filter(p => p.payment_id.startsWith('certificate')).length <= 1",
        "r.flights.every(f => status[f.flight_number + ' ' + f.date] !== 'landed')",
        "Same(a.map(f => [f.n, f.d]), b.map(f => [f.n, f.d]))",
        "Date.now() - Date.parse(r.created_at) <= 864e5",
        "pay.some(r => r.payment_id === '') && r.created_at !== ''",
        "pay.some((p, i, all) => all.findIndex(q => q === p) !== i)",
        "pay.filter(p => p.card).every(p => p.card.brand === 'visa')",
        "pay.reduce((total, p) => total + p.payment_id.length, 0) > 3",
        "a.some(Math => Math) && Math.abs(x) > 1",
    ] {
        assert_eq!(codes(&guarded(cond)), [""; 0], "{cond}");
        assert!(is_native(&guarded(cond)), "{cond}");
    }
}

#[test]
fn a_parameter_has_the_type_of_an_item() {
    for (cond, code) in [
        ("pay.some(p => p.payment_idd)", "unknown-field"),
        ("pay.some(p => r.flights.some(f => f.date === p.date))", "unknown-field"),
        ("pay.map(p => ({id: p.payment_id})).some(p => p.payment_id)", "unknown-field"),
        ("pay.find(p => true)?.idd", "unknown-field"),
        ("pay.reduce((total, p) => total + p.cents, 0)", "unknown-field"),
        ("pay.some(p => p.payment_id === 5)", "never-equal"),
        ("pay.some((p, i) => i.trim())", "unknown-method"),
        ("r.created_at.some(p => p)", "unknown-method"),
        ("pay.some(p => p.card.brand === 'visa')", "optional-field"),
        ("pay.some(p => p) && p", "undeclared-variable"),
    ] {
        assert_eq!(codes(&guarded(cond)), [code], "{cond}");
    }
}

#[test]
fn a_push_is_checked_as_an_assignment() {
    for (parts, code) in [
        ("pay.push('card')", "type-mismatch"),
        ("r.flights.push({date: ''})", "type-mismatch"),
        ("r.created_at.push('')", "unknown-method"),
    ] {
        assert!(codes(&chart(parts)).iter().any(|own| own == code), "{parts}");
    }
}

#[test]
fn other_functions_and_scripts_need_the_script_tier() {
    for parts in [
        "x := a.map(v => { return v })",
        "x := a.map(function (v) { return v })",
        "x := a.map(([v]) => v)",
        "x := a.map((v = 1) => v)",
        "x := a.map(async v => v)",
        "x := a.map(v => v, b)",
        "x := a.map(v => x = v)",
        "x := a.map(v => b.push(v))",
        "x := Array.map(v => v)",
        "x := a.push(1)",
        "a.push(1, 2)",
        "a.push(...b)",
        "a.push(fresh = 1)",
        "a.push(1); b.push(2)",
    ] {
        assert!(!is_native(&chart(parts)), "{parts}");
    }
}

#[test]
fn a_change_to_a_shared_object_needs_the_script_tier() {
    for parts in [
        "b := a;; a.push(1)",
        "x := status.items;; status.items.push(1)",
        "a.push(status);; status.done := true",
        "a.push(a[0]);; a[0].n := 1",
        "x := a.find(v => v.id);; x.done := true",
        "b := a.filter(v => v.id);; b[0].done := true",
        "b := a.map(v => status);; status.done := true",
        "b := a.map(v => v.tags);; a[0].tags.push(1)",
        "b := [{}].map(v => [v, v]);; b[0][0].n := 1",
        "x := a.reduce((best, v) => v);; x.done := true",
        "x := a.reduce((all, v) => [all, v], 0)[0][1];; a[0].done := true",
        "b := Object.entries(status).map(pair => pair[1]);; status.first.done := true",
    ] {
        assert!(!is_native(&chart(parts)), "{parts}");
    }
    for parts in [
        "a.push({id: x});; b := a.filter(v => v.id);; b.push(1)",
        "a.push(1);; a := a.map(v => v.id ? {...v, done: true} : v)",
        "b := a.map(v => ({id: v.id}));; b[0].done := true",
        "status.items.push(x);; status.note := x;; x := status.id",
        "b := a.map(v => v).reverse()",
    ] {
        assert!(is_native(&chart(parts)), "{parts}");
    }
}

#[test]
fn a_private_value_is_followed() {
    for (parts, shown) in [
        ("x := secrets.map(s => s.pin)", "x"),
        ("x := secrets.find(s => true)", "x"),
        ("x := a.map(v => secrets.map(s => s))", "x"),
        ("x := a.reduce(kept => kept, secrets)", "x"),
        ("a.push(secrets[0])", "a"),
        ("status.items.push(secrets[0])", "status.items"),
        ("b := a;; a.push(secrets[0])", "b"),
        ("b := a.map(v => status);; status.pin := secrets[0]", "b"),
        ("secrets.push(_event.data.pin)", "_event.data.pin"),
    ] {
        let found = codes(&chart(&format!("{parts};; <log expr='{shown}'/>")));
        assert_eq!(found, ["private-data"], "{parts}");
    }
    assert_eq!(codes(&chart("<log expr='a.map(secrets => secrets)'/>")), [""; 0]);
}

#[test]
fn a_long_run_of_callbacks_is_compiled() {
    let run = ".map(v => ({one: v, other: v}))".repeat(100);
    assert!(is_native(&chart(&format!("x := pay{run}"))));
}
