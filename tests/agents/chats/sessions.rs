//! Chats on a `Session`: typed hosts, updates, traces and the test kit.

use agentml_runtime::model::{ModelFuture, Reply, Request};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::testing::{Recorder, Replay, Walk};
use agentml_runtime::{Call, HostError, Model, ScriptedModel, Update};

use super::{look, pay, teller};
use crate::{CAPTURE, taken};

agentml_runtime::agentml!("../../../examples/support/support.aml");

pub(crate) struct Till;

impl teller::Host for Till {
    async fn look(&self, args: teller::LookArgs, _: Call) -> Result<Value, HostError> {
        assert!(args.account == "ACC-4711" && !format!("{args:?}").contains("4711"));
        Ok(500.into())
    }

    async fn pay(&self, args: teller::PayArgs, _: Call) -> Result<Value, HostError> {
        Ok(format!("paid {}", args.cents).into())
    }

    async fn lock(&self, _: teller::LockArgs, _: Call) -> Result<Value, HostError> {
        Ok(Value::Null)
    }

    async fn stamp(&self, _: teller::StampArgs, _: Call) -> Result<Value, HostError> {
        Ok(Value::Null)
    }
}

async fn greeted(model: impl Model) -> teller::Session {
    let mut session =
        teller::Session::builder().id("till").host(Till).model(model).start().await.unwrap();
    session.send_json("user.message", json!({"text": "Hello"})).await.unwrap();
    session
}

fn script() -> ScriptedModel {
    ScriptedModel::new()
        .calls([look("a"), pay(60)])
        .call("pay", json!({"cents": 70}))
        .text("Staff must agree.")
}

#[tokio::test]
async fn updates_show_calls_results_approvals_text_and_steps() {
    let mut session = greeted(script()).await;
    let mut updates = session.updates();
    taken(&mut session).await;
    let line = |update| match update {
        Update::Call { tool, args, .. } => format!("call {tool} {args}"),
        Update::Result { text, .. } => format!("told {}", text.split(':').next().unwrap()),
        Update::Approval(approval) => approval.ask,
        Update::Text { text, .. } => text,
        Update::Message { .. } => "user.message".into(),
        Update::Step { name, .. } => name,
        other => panic!("{other:?}"),
    };
    let mut lines: Vec<_> = std::iter::from_fn(|| updates.try_next()).map(line).collect();
    lines.retain(|line| line != "user.message");
    let expected = [
        r#"call look {"what":"a"}"#,
        r#"call pay {"cents":60}"#,
        "told 500",
        "done.tool.look",
        "told paid 60",
        "done.tool.pay",
        r#"call pay {"cents":70}"#,
        "told Waiting",
        "Pay 70?",
        "chat.approval",
        "Staff must agree.",
        "chat.reply",
    ];
    assert_eq!(lines, expected);
}

#[tokio::test]
async fn a_model_that_knows_only_text_serves_a_chat() {
    struct Plain;
    impl Model for Plain {
        fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
            let shown = format!("{:?}", request.messages());
            assert!(shown.contains("Pay money out") && shown.contains("Be brief."), "{shown}");
            let text = match shown.contains("paid 5") {
                true => "It is paid.",
                false => r#"{"event": "pay", "data": {"cents": 5}}"#,
            };
            Box::pin(std::future::ready(Ok(Reply::new(text))))
        }
    }
    assert_eq!(
        taken(&mut greeted(Plain).await).await,
        ["user.message", "done.tool.pay", "chat.reply"]
    );
}

#[tokio::test]
async fn a_recorded_chat_replays() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let live = taken(&mut greeted(Recorder::create(&file, script()).unwrap()).await).await;
    let replay = Replay::open(&file).unwrap();
    assert_eq!((taken(&mut greeted(replay.clone()).await).await, replay.remaining()), (live, 0));
    assert!(!std::fs::read_to_string(&file).unwrap().contains("4711"));
}

#[test]
fn a_walk_reaches_the_states_behind_tools_and_approvals() {
    let (teller, support) =
        (Walk::<teller::Chart>::new(1).run(), Walk::<support::Chart>::new(1).run());
    assert!(teller.unreached_states.is_empty(), "{teller}");
    assert!(support.unreached_states.is_empty(), "{support}");
}

#[tokio::test]
async fn traces_have_each_turn_and_call_and_their_words_only_on_request() {
    let is_asked_for = std::env::var_os(CAPTURE).is_some();
    let traces = crate::traces();
    taken(&mut greeted(script()).await).await;
    let traces = traces();
    let own: Vec<_> =
        traces.lines().filter(|line| line.contains(r#"conversation.id="till""#)).collect();
    assert!(own.iter().filter(|line| line.contains(":chat{")).count() >= 3, "{own:#?}");
    assert!(
        own.iter().any(|line| line.contains("execute_tool") && line.contains(r#"tool.name="pay""#))
    );
    for words in ["Hello", "Staff must agree."] {
        assert_eq!(own.concat().contains(words), is_asked_for, "{own:#?}");
    }
    assert!(!traces.contains("4711"));
    if !is_asked_for {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again.arg("traces_have_each_turn").env(CAPTURE, "true").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains("1 passed"), "{printed}");
    }
}
