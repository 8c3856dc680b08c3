//! No call is made twice, no message or say is lost, and no secret is shown.

use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Call, HostError, ScriptedModel, Turn};

use super::Scene;

agentml_runtime::agentml!("../charts/clerk.aml");

type Clerk = Scene<clerk::Chart>;

fn calling(tool: &str, args: Value) -> Clerk {
    let mut scene = Clerk::new();
    scene.write("Hello");
    scene.call(&[(tool, args)]);
    scene
}

#[test]
fn a_repeat_after_a_time_out_is_the_same_call_or_is_refused() {
    let send = [("send", json!({"to": "Bo"}))];
    let mut scene = calling("send", send[0].1.clone());
    [5, 1].into_iter().for_each(|seconds| scene.advance(seconds));
    // The second attempt's error says nothing of the first, which may still be running.
    let first = scene.end("send", Err(HostError::new("in progress")));
    assert!(
        scene.results()[0].starts_with("Outcome unknown: in progress."),
        "{:?}",
        scene.results()
    );

    scene.advance(60);
    scene.call(&send);
    let second = scene.end("send", Err(HostError::new("in progress")));
    assert_eq!(
        (second.call.idempotency_key(), second.args),
        (first.call.idempotency_key(), first.args)
    );

    scene.send("staff.move", json!(null));
    scene.call(&send);
    assert!(scene.functions().is_empty() && scene.results()[2].contains("could do it twice"));
}

#[test]
fn a_child_that_may_have_done_its_work_is_not_run_again() {
    let mut scene = calling("wire", json!({}));
    scene.end("transfer", Err(HostError::new("no")));
    scene.call(&[("wire", json!({}))]);
    scene.advance(5);
    scene.call(&[("wire", json!({}))]);
    let starts: Vec<_> =
        scene.results().iter().map(|text| text.split(':').next().unwrap()).collect();
    assert_eq!((starts, scene.functions()), (vec!["Error", "Outcome unknown", "Refused"], vec![]));
}

#[test]
fn a_let_has_its_tools_time() {
    let mut scene = calling("probe", json!({}));
    scene.advance(5);
    assert!(scene.results()[0].starts_with("Refused: looking up `owner` failed"));
}

#[test]
fn only_the_alternatives_own_arguments_get_to_the_host() {
    let scene = calling("send", json!({"to": "Bo", "admin": true}));
    assert_eq!(scene.results(), ["Refused: `send` has no argument `admin`."]);
}

#[test]
fn a_private_param_is_masked_in_keys_numbers_tells_and_reasons() {
    let mut scene = calling("send", json!({"to": "Bo"}));
    scene.end("send", Ok(json!({"55667788": 1, "member": 55667788})));
    scene.call(&[("probe", json!({}))]);
    scene.end("owner", Ok("member 55667788".into()));
    assert_eq!(
        scene.results(),
        [r#"{"<private>":1,"member":<private>}"#, "Refused: It is of member <private>."]
    );
}

#[tokio::test]
async fn an_argument_that_fills_a_private_variable_is_in_no_update() {
    struct Idle;
    impl clerk::Host for Idle {
        async fn send(&self, _: clerk::SendArgs, _: Call) -> Result<Value, HostError> {
            unreachable!()
        }
        async fn probe(&self, _: clerk::ProbeArgs, _: Call) -> Result<Value, HostError> {
            unreachable!()
        }
        async fn owner(&self, _: clerk::OwnerArgs, _: Call) -> Result<String, HostError> {
            unreachable!()
        }
        async fn set_word(&self, _: clerk::SetWordArgs, _: Call) -> Result<Value, HostError> {
            unreachable!()
        }
        async fn transfer(&self, _: clerk::TransferArgs, _: Call) -> Result<(), HostError> {
            unreachable!()
        }
    }
    let calls = [json!({"word": ["swordfish"]}), json!({"word": "swordfish"})]
        .map(|args| ("set_word", args));
    let model = ScriptedModel::new().calls(calls).text("Asked.");
    let mut session = clerk::Session::builder().host(Idle).model(model).start().await.unwrap();
    let mut updates = session.updates();
    session.send_json("user.message", json!({"text": "Hello"})).await.unwrap();
    crate::taken(&mut session).await;
    let shown = format!("{:?}", std::iter::from_fn(|| updates.try_next()).collect::<Vec<_>>());
    assert!(shown.contains("Approval") && !shown.contains("swordfish"), "{shown}");
}

#[test]
fn only_the_message_that_fills_a_private_variable_is_kept_from_the_model() {
    let mut scene = Clerk::new();
    scene.write("Hello");
    scene.send("staff.ask", json!(null));
    ["1234", "Thanks"].into_iter().for_each(|text| scene.write(text));
    assert_eq!(scene.texts(|turn| matches!(turn, Turn::Message { .. })), ["Hello", "Thanks"]);
}

#[test]
fn a_say_on_the_way_in_is_no_answer_and_one_that_had_to_queue_is_said() {
    let mut scene = Clerk::new();
    scene.write("Hello");
    assert!(scene.request().tools().is_some());

    let mut scene = Clerk::new();
    for _ in 0..2 {
        scene.send("staff.say", json!(null));
    }
    scene.reply(Reply::new("A title"));
    assert_eq!(scene.texts(|turn| matches!(turn, Turn::Say(_))).len(), 2);
}

#[test]
fn a_chat_with_no_person_rests_while_staff_decide() {
    let mut scene = super::calling(&[("audit", json!({"topic": "fees"}))]);
    scene.call(&[("stamp", json!({}))]);
    scene.reply(Reply::new("I am waiting."));
    assert!(scene.waiting.is_empty());
    scene.send("staff.deny", json!({"call": scene.machine.approvals()[0].call}));
    assert_eq!(scene.requests().len(), 1);
}
