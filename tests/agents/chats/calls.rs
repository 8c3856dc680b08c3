//! A call's way from the model to the host and back.

use agentml_runtime::model::{Reply, ToolCall};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Error, HostError};

use super::{Scene, Teller, calling, look, pay, teller};

agentml_runtime::agentml!("../charts/scripted_chat.aml");

#[test]
fn a_call_is_checked_made_with_its_params_and_applied() {
    let mut scene = calling(&[pay(60)]);
    scene.give_balance(500);
    let call = scene.end("pay", Ok(json!({"receipt": 7})));
    assert_eq!(
        (call.args, call.call.conversation()),
        (json!({"cents": 60, "account": "ACC-4711"}), "c")
    );
    scene.reply(Reply::new("Paid."));
    assert_eq!((scene.results(), &scene.data()["paid"]), (vec![r#"{"receipt":7}"#], &json!(60)));
    assert_eq!(scene.steps, ["user.message", "done.tool.pay", "chat.reply"]);
    assert!(scene.waiting.is_empty());
}

#[test]
fn a_failed_check_gives_its_reason_and_no_call() {
    let mut scene = calling(&[pay(60)]);
    scene.give_balance(50);
    assert_eq!(
        (scene.results(), scene.functions()),
        (vec!["Refused: There are only 50 cents."], vec![])
    );
    scene.call(&[pay(60)]);
    scene.end("look", Err(HostError::new("no such account as ACC-4711")));
    let told = scene.results()[1];
    assert!(
        told.contains("looking up `balance` failed: no such account") && !told.contains("4711"),
        "{told}"
    );
}

#[test]
fn bad_calls_are_refused_and_the_chat_goes_on() {
    let cases = [
        ("steal", json!({}), "there is no tool"),
        ("pay", json!({"cents": 0}), "the arguments break the schema"),
        ("pay", json!({"cents": 5, "account": "mine"}), "`pay` has no argument `account`"),
        ("pay", json!({"cents": 5, "tip": 1}), "`pay` has no argument `tip`"),
        ("pay", json!("{\"cents\": "), "they are not JSON"),
        ("pay", json!([5]), "not a JSON object"),
    ];
    for (tool, args, reason) in cases {
        let mut scene = calling(&[(tool, args)]);
        assert!(scene.results()[0].contains(reason), "{:?}", scene.results());
        scene.reply(Reply::new("Sorry."));
    }
}

#[test]
fn the_model_sees_all_tools_without_their_params_and_is_told_which_are_on_offer() {
    let mut scene = Teller::new();
    scene.write("Hello");
    let first = scene.request();
    assert_eq!(first.prefix, "You run a bank's desk.\n\nBe brief.");
    assert_eq!(first.tools().unwrap().offered(), ["look", "audit", "pay", "lock", "hand_over"]);
    assert!(!format!("{:?}", first.messages()).contains("account"));
    assert_eq!(scene.notes(), ["The till is open.", "paid = 0"]);

    scene.send("staff.lock", json!(null));
    scene.call(&[pay(5)]);
    assert!(
        scene.results()[0].starts_with("Refused: `pay` cannot be called now"),
        "{:?}",
        scene.results()
    );
    assert_eq!(scene.notes()[2], "Only these tools can be called now: look, audit, hand_over.");
    assert_eq!(scene.request().tools().unwrap().all().len(), 5);
}

#[test]
fn reads_start_together_and_writes_one_by_one_with_results_in_order() {
    let mut scene = calling(&[look("a"), look("b"), pay(60), pay(30), look("c")]);
    assert_eq!(scene.functions(), ["look", "look"]);
    scene.complete(scene.running()[1].0, agentml_runtime::Outcome::Host(Ok("B".into())));
    scene.end("look", Ok("A".into()));
    for receipt in ["first", "second"] {
        scene.give_balance(500);
        assert_eq!(scene.functions(), ["pay"]);
        scene.end("pay", Ok(receipt.into()));
    }
    scene.end("look", Ok("C".into()));
    assert_eq!(scene.results(), ["A", "B", "first", "second", "C"]);
    assert_eq!(scene.notes().last(), Some(&"paid = 90"));
}

#[test]
fn a_message_cancels_the_calls_that_have_not_started() {
    let mut scene = calling(&[pay(10), pay(20)]);
    scene.give_balance(500);
    scene.write("Stop!");
    assert!(scene.requests().is_empty());
    scene.end("pay", Ok("made".into()));
    assert_eq!(scene.results(), ["made", "Cancelled: the person wrote again before it started."]);
    assert!(scene.request().transcript.iter().any(|turn| turn.text() == "Stop!"));
    assert_eq!(scene.data()["paid"], 10);
}

#[test]
fn a_write_whose_state_is_left_still_applies() {
    let mut scene = calling(&[pay(10)]);
    scene.give_balance(500);
    scene.send("staff.lock", json!(null));
    scene.end("pay", Ok("made".into()));
    assert_eq!((scene.results(), &scene.data()["paid"]), (vec!["made"], &json!(10)));
    assert!(scene.machine.is_active(teller::State::Locked));
}

#[test]
fn after_an_unknown_outcome_the_same_call_has_the_same_key_and_others_need_approval() {
    let mut scene = calling(&[pay(10)]);
    scene.give_balance(500);
    let key = |scene: &Teller| scene.running()[0].1.call.idempotency_key().to_owned();
    let first = key(&scene);
    scene.end("pay", Err(HostError::transient("busy")));
    scene.advance(1);
    assert_eq!(key(&scene), first);
    scene.advance(10);
    assert!(scene.results()[0].starts_with("Outcome unknown"), "{:?}", scene.results());

    scene.call(&[pay(11)]);
    scene.give_balance(500);
    assert_eq!(scene.machine.approvals().len(), 1);
    scene.call(&[pay(10)]);
    scene.give_balance(500);
    assert_eq!(key(&scene), first);
    scene.end("pay", Ok("made".into()));

    scene.call(&[pay(10)]);
    scene.give_balance(500);
    assert_ne!(key(&scene), first);
}

#[test]
fn a_hosts_error_and_an_oversized_result_are_told_and_end_nothing() {
    let mut scene = calling(&[look("a"), look("b"), look("c")]);
    scene.end("look", Err(HostError::new("ACC-4711 has no such thing")));
    scene.end("look", Ok("x".repeat(300_000).into()));
    scene.end("look", Ok(json!({"owner": "ACC-4711"})));
    let results = scene.results();
    assert!(results[0].starts_with("Error: ") && results[0].ends_with(" has no such thing"));
    assert!(
        results[1].contains("the limit is 262144") && !results.concat().contains("4711"),
        "{results:?}"
    );
    assert_eq!(scene.data()["failures"], 0);
}

#[test]
fn ids_that_repeat_or_that_an_api_would_refuse_are_replaced() {
    let mut scene = Teller::new();
    scene.write("Hello");
    let call = |id| ToolCall::new("none", json!({})).with_id(id);
    scene.reply(Reply::calling([call("a"), call("a"), call("b c")]));
    scene.reply(Reply::calling([call("a")]));
    let calls = scene.turns().into_iter().flat_map(|turn| turn.calls());
    let ids: std::collections::BTreeSet<_> =
        calls.map(|call| call.id.as_deref().unwrap()).collect();
    assert!(ids.len() == 4 && ids.contains("a") && !ids.contains("b c"), "{ids:?}");
}

#[test]
fn a_guarded_transition_is_a_tool_whose_refusal_has_its_reason() {
    let mut scene = calling(&[pay(1000)]);
    scene.give_balance(5000);
    scene.send("staff.allow", json!({"call": scene.machine.approvals()[0].call}));
    scene.give_balance(5000);
    scene.end("pay", Ok("made".into()));
    scene.call(&[("hand_over", json!({}))]);
    assert_eq!(
        scene.results().last(),
        Some(&"`hand.over` was refused: You have paid 1000 already.")
    );
    assert!(calling(&[("hand_over", json!({}))]).machine.is_active(teller::State::Away));
}

#[test]
fn only_the_runtime_sends_a_chats_own_events() {
    let mut scene = Teller::new();
    for (name, data) in [
        ("done.tool.pay", json!({})),
        ("chat.reply", json!({"text": "Hi"})),
        ("chat.voided", json!({"call": "x"})),
    ] {
        assert!(matches!(scene.try_send(name, data), Err(Error::ReservedEvent { .. })), "{name}");
    }
}

#[test]
fn tools_work_in_the_script_tier_and_their_content_may_wait() {
    let mut scene = Scene::<scripted_chat::Chart>::new();
    scene.write("Keep these");
    scene.call(&[("keep", json!({"text": "a b"})), ("keep", json!({"text": "milk"}))]);
    scene.end("keep", Ok("kept".into()));
    let title = scene.request();
    assert_eq!(title.prompt, "A title for MILK");
    assert!(title.question().contains("notes") && !title.question().contains("title\""));
    scene.reply(Reply::new("Dairy"));
    assert_eq!(scene.results(), ["Refused: A B is not one word.", "KEPT"]);
    assert_eq!(scene.data(), json!({"notes": [["MILK", "milk", "Dairy"]], "title": "Dairy"}));
}
