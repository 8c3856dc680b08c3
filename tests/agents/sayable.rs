//! Charts that say in a provable way what some refused ones meant, and do just that.

use std::time::Duration;

use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Chart, EffectKind, HostError, Machine, Outcome};

agentml_runtime::agentml!("charts/sayable/batch.aml");
agentml_runtime::agentml!("charts/sayable/count_on_entry.aml");
agentml_runtime::agentml!("charts/sayable/either_approver.aml");
agentml_runtime::agentml!("charts/sayable/helper_beside_private.aml");
agentml_runtime::agentml!("charts/sayable/history_faq.aml");
agentml_runtime::agentml!("charts/sayable/last_four.aml");
agentml_runtime::agentml!("charts/sayable/login_once.aml");
agentml_runtime::agentml!("charts/sayable/login_once_outer.aml");
agentml_runtime::agentml!("charts/sayable/login_then_many.aml");
agentml_runtime::agentml!("charts/sayable/retry_payment.aml");
agentml_runtime::agentml!("charts/sayable/revoked_approval.aml");
agentml_runtime::agentml!("charts/sayable/shared_notify.aml");
agentml_runtime::agentml!("charts/sayable/ticket_number.aml");

/// The logs and the calls that come of some events, with an hour after the last.
fn outcome_with<C: Chart>(
    events: &[(&str, Value)],
    answer: fn() -> Result<Value, HostError>,
) -> Vec<(String, String)> {
    let (mut machine, mut seen) = (Machine::<C>::builder("c").start().unwrap(), Vec::new());
    for event in events.iter().map(Some).chain([None; 4]) {
        match event {
            Some((name, data)) => _ = machine.send_json(name, data.clone()).unwrap(),
            None => machine.advance(Duration::from_secs(1000)).unwrap(),
        }
        while let Some(effect) = machine.poll_effect() {
            match effect.kind {
                EffectKind::Host(call) => {
                    seen.push((call.function.to_owned(), call.call.idempotency_key().to_owned()));
                    machine.complete(effect.id, Outcome::Host(answer())).unwrap();
                }
                EffectKind::Log(log) => seen.push((log.message, String::new())),
                EffectKind::Unhandled(error) => panic!("{error}"),
                _ => {}
            }
        }
    }
    seen
}

fn outcome<C: Chart>(events: &[(&str, Value)]) -> Vec<String> {
    outcome_with::<C>(events, || Ok(Value::Null)).into_iter().map(|(what, _)| what).collect()
}

fn plain(name: &str) -> (&str, Value) {
    (name, Value::Null)
}

fn order<'a>(name: &'a str, id: &str) -> (&'a str, Value) {
    (name, json!({"order": id, "cents": 5}))
}

const NOTHING: [&str; 0] = [];
const PAID: [&str; 1] = ["pay_refund"];

#[test]
fn one_approval_pays_each_item_of_its_list() {
    let events = [("request", json!({"items": ["A", "B", "C"]})), plain("staff.approved")];
    assert_eq!(outcome::<batch::Chart>(&events[..1]), NOTHING);
    assert_eq!(outcome::<batch::Chart>(&events), ["pay_refund"; 3]);
}

#[test]
fn at_most_three_are_paid() {
    assert_eq!(
        outcome::<count_on_entry::Chart>(&vec![order("request", "A"); 5]),
        ["pay_refund"; 3]
    );
}

#[test]
fn staff_or_a_manager_approves() {
    for (answer, wanted) in
        [("staff.approved", 1), ("manager.approved", 1), ("customer.approved", 0)]
    {
        assert_eq!(
            outcome::<either_approver::Chart>(&[order("request", "A"), plain(answer)]).len(),
            wanted
        );
    }
}

#[test]
fn what_is_not_private_is_shown() {
    assert_eq!(outcome::<helper_beside_private::Chart>(&[]), ["0.00"]);
    assert_eq!(outcome::<last_four::Chart>(&[]), ["1234"]);
}

#[test]
fn the_help_leads_back_to_the_review() {
    let events =
        [order("request", "A"), plain("help"), plain("back"), order("staff.approved", "A")];
    assert_eq!(outcome::<history_faq::Chart>(&events[..3]), NOTHING);
    assert_eq!(outcome::<history_faq::Chart>(&events), PAID);
}

#[test]
fn one_log_in_serves_any_number_of_look_ups() {
    let events = [plain("ask"), plain("login"), plain("ask"), plain("ask")];
    assert_eq!(outcome::<login_once::Chart>(&events), ["find"; 2]);
    assert_eq!(outcome::<login_once_outer::Chart>(&events), ["find"; 2]);
    let login = |user: &str| ("login", json!({"user": user}));
    let events = [login(""), plain("ask"), login("Ada"), plain("ask"), plain("ask")];
    assert_eq!(outcome::<login_then_many::Chart>(&events), ["get_profile"; 2]);
}

#[test]
fn a_payment_is_tried_three_times_under_one_key() {
    let events = [order("request", "A"), plain("staff.approved")];
    let calls = outcome_with::<retry_payment::Chart>(&events, || Err(HostError::transient("busy")));
    assert_eq!(calls, vec![calls[0].clone(); 3]);
}

#[test]
fn an_approval_that_is_taken_back_pays_nothing() {
    let events = [order("request", "A"), plain("staff.approved"), plain("staff.revoked")];
    assert_eq!(outcome::<revoked_approval::Chart>(&events[..2]), PAID);
    assert_eq!(outcome::<revoked_approval::Chart>(&events), NOTHING);
}

#[test]
fn a_notice_needs_no_permit() {
    let events = [order("request", "A"), plain("staff.approved")];
    assert_eq!(outcome::<shared_notify::Chart>(&events), ["notify", "pay_refund", "notify"]);
}

#[test]
fn a_late_approval_does_not_pay_the_next_request() {
    let events = [
        order("request", "A"),
        order("staff.approved", "A"),
        order("request", "B"),
        order("staff.approved", "A"),
    ];
    assert_eq!(outcome::<ticket_number::Chart>(&events), PAID);
}
