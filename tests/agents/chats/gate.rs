//! Limits are counted, and the gate enforces policies on calls from what checkpoints keep.

use agentml_runtime::Machine;
use agentml_runtime::extension::Answer;
use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::{Value, json};

use super::{Scene, pay};

agentml_runtime::agentml!("../charts/bursar.aml");
agentml_runtime::agentml!("../charts/bursar_before.aml");
agentml_runtime::agentml!("../charts/mailer.aml");

type Bursar = Scene<bursar::Chart>;

fn signed_in() -> Bursar {
    let mut scene = Bursar::new();
    scene.send("login", Value::Null);
    scene.write("Hello");
    scene
}

/// The conversation of an earlier chart, under the present one.
fn deployed(checkpoint: &[u8]) -> Bursar {
    let machine = Machine::builder("").record_steps().restore(checkpoint).unwrap();
    let mut scene = Bursar { machine, waiting: Vec::new(), steps: Vec::new() };
    scene.restore();
    scene
}

fn deployed_after(events: &[&str]) -> Bursar {
    let mut scene = Scene::<bursar_before::Chart>::new();
    events.iter().for_each(|name| scene.send(name, Value::Null));
    scene.write("Hello");
    deployed(&scene.machine.checkpoint().unwrap())
}

impl Bursar {
    /// Has the model pay, and gives what it is told.
    fn paying(&mut self, cents: i64) -> String {
        self.call(&[pay(cents)]);
        if self.functions() == ["pay"] {
            self.end("pay", Ok("Paid.".into()));
        }
        self.results().last().unwrap().to_string()
    }

    fn last_note(&self) -> &str {
        self.notes().last().unwrap()
    }
}

#[test]
fn a_sum_is_never_passed_and_nothing_is_given_back() {
    let mut scene = signed_in();
    assert_eq!(scene.paying(100), "Paid.");
    scene.call(&[pay(100)]);
    scene.end("pay", Err("declined".into()));
    assert!(
        scene
            .paying(51)
            .ends_with("`_args.cents` would add up to more than 250 in this conversation")
    );
    assert!(scene.paying(-200).ends_with("must be a number, and not negative"));
    assert_eq!(scene.paying(50), "Paid.");
}

#[test]
fn a_call_counts_once_for_its_key_even_if_its_outcome_is_unknown() {
    let mut scene = signed_in();
    (0..3).for_each(|_| assert_eq!(scene.paying(1), "Paid."));
    scene.call(&[pay(7)]);
    let key = scene.running()[0].1.call.idempotency_key().to_owned();
    [5, 1, 5].into_iter().for_each(|seconds| scene.advance(seconds));
    assert!(scene.results()[3].starts_with("Outcome unknown"), "{:?}", scene.results());
    scene.call(&[pay(7)]);
    assert_eq!(scene.end("pay", Ok("Paid.".into())).call.idempotency_key(), key);
    assert!(scene.paying(1).ends_with("has reached its limit of 4 for such calls"));
}

#[test]
fn each_item_of_a_list_counts() {
    let mut scene = signed_in();
    (0..2).for_each(|_| assert_eq!(scene.paying(1), "Paid."));
    scene.send("batch", Value::Null);
    (0..2).for_each(|_| _ = scene.end("pay", Ok(Value::Null)));
    assert!(
        scene.functions().is_empty() && scene.last_note().contains("index 2 failed"),
        "{:?}",
        scene.notes()
    );
}

#[test]
fn children_and_elements_share_a_limit_with_their_root() {
    let mut scene = signed_in();
    scene.send("ping", Value::Null);
    scene.complete(scene.running()[0].0, Answer::value(Value::Null));
    for is_within in [true, false] {
        scene.send("delegate", Value::Null);
        scene.advance(1);
        is_within.then(|| scene.end("wire", Ok(Value::Null)));
        assert_eq!(scene.last_note().contains("reached its limit of 2"), !is_within);
    }
    scene.send("ping", Value::Null);
    assert!(scene.functions().is_empty() && scene.last_note().contains("`http:send` was refused"));
}

#[test]
fn a_log_out_that_waits_in_the_queue_has_arrived() {
    let mut scene = signed_in();
    scene.reply(Reply::new("Hello"));
    for name in ["announce", "logout"] {
        scene.send(name, Value::Null);
    }
    scene.reply(Reply::new("It is on its way."));
    assert!(
        scene.functions().is_empty() && scene.last_note().contains("`logout` has arrived"),
        "{:?}",
        scene.notes()
    );
    scene.send("login", Value::Null);
    scene.write("Again");
    assert_eq!(scene.paying(1), "Paid.");
}

#[test]
fn no_attempt_follows_a_log_out() {
    let mut scene = signed_in();
    scene.call(&[pay(1)]);
    scene.end("pay", Err(agentml_runtime::HostError::transient("busy")));
    scene.send("logout", Value::Null);
    scene.advance(1);
    assert!(scene.functions().is_empty() && scene.results()[0].contains("`logout` has arrived"));
}

#[test]
fn a_conversation_that_the_proof_did_not_foresee_makes_no_call() {
    assert_eq!(deployed_after(&["login", "slip"]).paying(50), "Paid.");
    assert!(deployed_after(&["slip"]).paying(50).ends_with("`login` must come first"));
    assert!(
        deployed_after(&["login", "slip", "tighten"])
            .paying(50)
            .ends_with("it needs the approval of staff")
    );

    let mut scene = deployed_after(&["login", "slip", "freeze"]);
    assert!(scene.paying(50).ends_with("it needs: !frozen"));
    scene.send("delegate", Value::Null);
    scene.advance(1);
    assert!(scene.functions().is_empty() && scene.last_note().contains("it needs: !frozen"));
}

#[test]
fn a_fact_that_a_checkpoint_could_not_have_counts_as_met() {
    let mut scene = Scene::<bursar_before::Chart>::new();
    scene.send("slip", Value::Null);
    scene.write("Hello");
    let checkpoint = String::from_utf8(scene.machine.checkpoint().unwrap()).unwrap();
    let body = checkpoint
        .split_once('\n')
        .unwrap()
        .1
        .replace(r#","precedents":{"taken":{"login":0}}"#, "");
    let older = format!("agentml-checkpoint 2 {:08x}\n{body}", crc32fast::hash(body.as_bytes()));
    assert_eq!(deployed(older.as_bytes()).paying(50), "Paid.");
}

#[test]
fn an_approval_that_nobody_can_give_any_more_is_void() {
    let mut before = Scene::<bursar_before::Chart>::new();
    ["login", "slip"].into_iter().for_each(|name| before.send(name, Value::Null));
    before.write("Hello");
    before.call(&[pay(500)]);
    let mut scene = deployed(&before.machine.checkpoint().unwrap());
    scene.send("user.message", json!({"text": "Well?"}));
    assert!(scene.machine.approvals().is_empty());
    assert!(scene.notes().iter().any(|note| note.contains("others must approve it now")));
}

#[test]
fn nobody_is_asked_to_allow_a_call_that_is_over_its_limit() {
    let mut scene = signed_in();
    assert!(scene.paying(251).ends_with("more than 250 in this conversation"));
    assert!(scene.machine.approvals().is_empty());
}

#[test]
fn a_check_sees_the_arguments_that_the_host_would_get() {
    let mut scene = Scene::<mailer::Chart>::new();
    scene.write("Hello");
    scene.call(&[("send", json!({"to": ["eve", "al"]}))]);
    assert_eq!(scene.results(), ["Refused: Only to Al, and not to eve."]);
}

#[test]
fn a_param_must_fit_the_schema_although_another_is_not_in_it() {
    let mut scene = Scene::<mailer::Chart>::new();
    scene.write("Hello");
    scene.call(&[("print", json!({}))]);
    assert!(scene.results()[0].contains("break the schema"), "{:?}", scene.results());
    scene.send("fewer", Value::Null);
    scene.call(&[("print", json!({}))]);
    assert_eq!(scene.running()[0].1.args, json!({"copies": 3, "tray": 1}));
}
