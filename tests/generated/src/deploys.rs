//! Restoring into a chart that has been edited. `build.rs` makes the edits of the refund agent.

use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Chart, EffectKind, Error, Machine, Outcome};

agentml_runtime::agentml!("../../../examples/refund/refund.aml");

include!(concat!(env!("OUT_DIR"), "/edits.rs"));

/// Checkpoints of a large refund in `listen`, `understand`, `look_up`, `await_staff`, `pay` and `paid`.
fn stages() -> [Vec<u8>; 6] {
    let mut machine = refund::Machine::builder("c").start().unwrap();
    [0, 1, 2, 3, 4, 5].map(|stage| {
        match stage {
            1 => _ = machine.send_json("customer.message", json!({"text": "Refund B-42"})).unwrap(),
            2 => {
                let id = machine.poll_effect().unwrap().id;
                machine
                    .complete(id, Reply::event("intent.refund", json!({"order_id": "B-42"})))
                    .unwrap();
            }
            3 | 5 => {
                let id = machine.poll_effect().unwrap().id;
                let result = if stage == 3 { json!({"cents": 48_000}) } else { Value::Null };
                machine.complete(id, Outcome::Host(Ok(result))).unwrap();
            }
            4 => _ = machine.send(refund::StaffEvent::StaffApproved).unwrap(),
            _ => {}
        }
        machine.checkpoint().unwrap()
    })
}

/// The stages that are refused. Each reason must have `words`.
fn refused<C: Chart>(words: &str) -> Vec<usize> {
    let is_refused = |checkpoint: &[u8]| match Machine::<C>::restore(checkpoint) {
        Ok(_) => false,
        Err(Error::IncompatibleCheckpoint { reason, .. }) if reason.contains(words) => true,
        Err(error) => panic!("{error}"),
    };
    stages().iter().enumerate().filter(|(_, it)| is_refused(it)).map(|(stage, _)| stage).collect()
}

#[test]
fn new_states_and_data_and_another_order_need_nothing() {
    assert_eq!(refused::<grown::Chart>(""), [0; 0]);
    let mut machine = grown::Machine::restore(&stages()[3]).unwrap();
    assert_eq!(json!(machine.data())["doubled"], 96_000);
    machine.send_json("staff.approved", Value::Null).unwrap();
    assert!(machine.is_active(grown::State::Pay));
}

#[test]
fn a_state_that_only_stored_conversations_are_in_still_leads_to_the_payment() {
    assert_eq!(refused::<replaced::Chart>(""), [0; 0]);
    let saved_again = replaced::Machine::restore(&stages()[3]).unwrap().checkpoint().unwrap();
    let mut machine = replaced::Machine::restore(&saved_again).unwrap();
    machine.send_json("staff.approved", Value::Null).unwrap();
    let EffectKind::Host(call) = machine.poll_effect().unwrap().kind else { panic!() };
    assert_eq!(call.args["cents"], 48_000);
}

#[test]
fn a_rename_keeps_the_data_the_timer_the_call_and_its_key() {
    assert_eq!(refused::<renamed::Chart>(""), [0; 0]);
    let mut waiting = renamed::Machine::restore(&stages()[3]).unwrap();
    assert!(waiting.is_active(renamed::State::Review) && waiting.next_deadline().is_some());
    waiting.send_json("staff.approved", Value::Null).unwrap();
    for mut machine in [waiting, renamed::Machine::restore(&stages()[4]).unwrap()] {
        let EffectKind::Host(call) = machine.poll_effect().unwrap().kind else { panic!() };
        assert_eq!((&call.args["amount"], call.call.idempotency_key()), (&json!(48_000), "c:2"));
    }
    let done = renamed::Machine::restore(&stages()[5]).unwrap();
    assert_eq!(done.output(), Some(&renamed::Output::Paid { cents: 48_000 }));
}

#[test]
fn just_the_conversations_that_an_edit_would_strand_are_refused() {
    assert_eq!(refused::<removed::Chart>("rs:was=\"await_staff\""), [3]);
    assert_eq!(
        refused::<nested::Chart>("`await_staff` has moved, or has other states inside"),
        [3]
    );
    assert_eq!(refused::<retyped::Chart>("`cents`"), [3, 4, 5]);
    assert_eq!(refused::<deaf::Chart>("`approval.expired` is on its way"), [3]);
    assert_eq!(refused::<uncalled::Chart>("`find_order`"), [2]);
    assert_eq!(refused::<widened::Chart>("no param `message`"), [2]);
    assert_eq!(refused::<looser::Chart>(""), [0; 0]);
    assert_eq!(refused::<stricter::Chart>("without having to meet"), [4]);
    assert_eq!(refused::<covering::Chart>("without having to meet"), [3, 4]);
    assert_eq!(refused::<rewired::Chart>("without having to meet"), [3]);
}

#[test]
fn data_survives_a_turn_under_the_earlier_chart() {
    let through_old =
        |checkpoint: Vec<u8>| refund::Machine::restore(&checkpoint).unwrap().checkpoint().unwrap();

    // `doubled` is 0 here. Initialised again after the look-up, it would be 96,000.
    let mut machine = grown::Machine::restore(&stages()[2]).unwrap();
    let id = machine.poll_effect().unwrap().id;
    machine.complete(id, Outcome::Host(Ok(json!({"cents": 48_000})))).unwrap();
    let back = grown::Machine::restore(&through_old(machine.checkpoint().unwrap())).unwrap();
    assert_eq!(json!(back.data())["doubled"], 0);

    let init = renamed::Init { amount: Some(7), ..Default::default() };
    let machine = renamed::Machine::builder("c").data(init).start().unwrap();
    assert_eq!(refund::Machine::restore(&machine.checkpoint().unwrap()).unwrap().data().cents, 7);
}
