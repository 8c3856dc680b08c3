//! Calls that wait for a person.

use agentml_runtime::Error;
use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::{Value, json};

use super::{Teller, calling, pay, teller};

/// A payment that waits for staff, and the data that answers it.
fn waiting() -> (Teller, Value) {
    let mut scene = calling(&[pay(300)]);
    scene.give_balance(500);
    scene.reply(Reply::new("I have asked."));
    let answer = json!({"call": scene.machine.approvals()[0].call});
    (scene, answer)
}

#[test]
fn the_person_talks_on_while_staff_decide_and_the_outcome_wakes_the_model() {
    let (mut scene, answer) = waiting();
    let approval = scene.machine.approvals().remove(0);
    assert_eq!(
        (&*approval.tool, &*approval.ask, approval.args),
        ("pay", "Pay 300?", json!({"cents": 300}))
    );
    assert!(scene.results()[0].starts_with("Waiting: this call needs the approval of staff"));
    scene.write("Any news?");
    scene.reply(Reply::new("Not yet."));

    scene.send("staff.allow", answer.clone());
    scene.give_balance(500);
    scene.end("pay", Ok("made".into()));
    assert!(scene.notes().iter().any(|note| note.contains("was allowed and made")));
    assert_eq!(
        (scene.requests().len(), scene.results().len(), &scene.data()["paid"]),
        (1, 1, &json!(300))
    );
    assert!(matches!(scene.try_send("staff.allow", answer), Err(Error::NoApproval { .. })));
}

#[test]
fn the_checks_run_again_after_the_wait() {
    let (mut scene, answer) = waiting();
    scene.send("staff.allow", answer);
    scene.give_balance(200);
    assert!(
        scene.functions().is_empty() && scene.notes().last().unwrap().contains("only 200 cents")
    );
}

#[test]
fn only_a_named_role_can_answer_and_only_a_waiting_call() {
    let (mut scene, answer) = waiting();
    for (event, data) in [("user.allow", answer.clone()), ("staff.allow", json!({"call": "other"}))]
    {
        assert!(matches!(scene.try_send(event, data), Err(Error::NoApproval { .. })));
    }
    scene.write("yes");
    scene.call(&[("staff.allow", answer.clone()), pay(300)]);
    scene.give_balance(500);
    assert_eq!(scene.results()[2], "Refused: the same call is waiting for approval already.");
    scene.send("staff.deny", json!({"call": answer["call"], "reason": "Too much"}));
    assert!(
        scene.notes().last().unwrap().contains("Too much") && scene.machine.approvals().is_empty()
    );
    assert_eq!(scene.data()["paid"], 0);
}

#[test]
fn an_approval_is_void_when_a_param_changes_its_state_is_left_or_time_runs_out() {
    let causes: [fn(&mut Teller); 3] = [
        |scene| scene.send("staff.switch", json!(null)),
        |scene| scene.send("staff.lock", json!(null)),
        |scene| scene.advance(3600),
    ];
    for cause in causes {
        let (mut scene, answer) = waiting();
        cause(&mut scene);
        assert_eq!(scene.steps.last().unwrap(), "chat.voided");
        assert!(scene.try_send("staff.allow", answer).is_err() && scene.functions().is_empty());
        assert!(scene.notes().iter().any(|note| note.contains("its approval is void")));
    }
}

#[test]
fn the_chat_waits_for_its_own_person_whose_other_message_denies() {
    let mut scene = calling(&[("lock", json!({}))]);
    assert!(scene.waiting.is_empty() && scene.steps.last().unwrap() == "chat.approval");
    scene.write("Hmm, why?");
    assert!(scene.results()[0].starts_with("Denied"));
    scene.call(&[("lock", json!({}))]);
    scene.write("yes");
    scene.end("lock", Ok(json!(null)));
    assert!(scene.machine.is_active(teller::State::Locked));
}

#[test]
fn a_childs_approval_is_listed_and_answered_at_the_root() {
    let mut scene = calling(&[("audit", json!({"topic": "fees"}))]);
    assert_eq!(scene.request().transcript[0].text(), "Audit fees.");
    scene.reply(Reply::new("Let me think."));
    assert!(scene.request().transcript[2].text().contains("Call one of the tools"));
    scene.call(&[("stamp", json!({}))]);
    let approval = scene.machine.approvals().remove(0);
    assert_eq!((&*approval.chat, &*approval.tool), ("auditor", "stamp"));
    scene.send("staff.allow", json!({"call": approval.call}));
    scene.end("stamp", Ok(json!(null)));
    scene.call(&[("verdict", json!({"ok": true}))]);
    assert_eq!(scene.results(), [r#"{"ok":true}"#]);
}
