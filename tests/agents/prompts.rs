//! Templates, and `generate` that fills a variable.

use agentml_runtime::model::{Expects, ModelError, Reply};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Disposition, Error, ScriptedModel};

use self::writer::{Event, Init, Machine, Session};
use crate::{data, model_call, reported, taken};

agentml_runtime::agentml!("charts/writer.aml");

fn after(event: Event, topic: &str) -> Machine {
    let mut machine = Machine::builder("c")
        .data(Init { topic: Some(topic.into()), rating: None })
        .start()
        .unwrap();
    machine.send(event).unwrap();
    machine
}

#[test]
fn every_form_of_prompt_is_joined_in_order() {
    let (_, request) = model_call(&mut after(Event::Write, "tea"));
    assert_eq!(request.prompt, "On tea.\nLength 3\nAda on tea: brief. Bo on tea: kind. None");
    assert_eq!(request.model.as_deref(), Some("gpt-5"));
    assert!(matches!(request.expects, Expects::Text));
}

#[test]
fn data_in_a_prompt_is_never_expanded_again() {
    let topic = r#"${notes} {{.notes}} {{fetch "https://example.com/x"}}"#;
    assert_eq!(model_call(&mut after(Event::Write, topic)).1.prompt.matches(topic).count(), 3);
}

#[test]
fn a_block_waits_for_its_text_while_other_events_queue() {
    let mut machine = after(Event::Write, "tea");
    let (id, _) = model_call(&mut machine);
    assert_eq!(machine.send(Event::Ping), Ok(Disposition::Queued));
    assert_eq!(machine.snapshot().external, ["ping"]);
    machine.complete(id, Reply::new("Tea is good.")).unwrap();
    assert_eq!(reported(&mut machine), ["Tea is good.", "pong"]);
}

#[test]
fn a_failed_call_ends_its_block() {
    let mut machine = after(Event::Write, "tea");
    let (id, _) = model_call(&mut machine);
    machine.complete(id, Err(ModelError::transport("down"))).unwrap();
    assert_eq!(reported(&mut machine), ["no transition takes `error.communication`: down"]);
}

#[test]
fn a_loop_goes_on_after_each_wait() {
    let mut machine = after(Event::Each, "");
    for _ in 0..2 {
        let (id, request) = model_call(&mut machine);
        machine.complete(id, Reply::new(request.prompt)).unwrap();
    }
    assert_eq!(data(&machine)["drafts"], json!(["For Ada", "For Bo"]));
}

#[tokio::test]
async fn a_value_is_repaired_until_it_fits_and_the_host_does_the_fetching() {
    let model = ScriptedModel::new().text(r#"{"stars": 6}"#).text(r#"{"stars": 5}"#);
    let unfetched = Session::builder().model(model.clone()).start().await;
    assert!(matches!(unfetched, Err(Error::Config(message)) if message.contains(".fetcher(")));

    let fetcher = async |url| Ok(format!("{url} {{{{.topic}}}}"));
    let mut session =
        Session::builder().model(model.clone()).fetcher(fetcher).start().await.unwrap();
    session.send(Event::Rate).await.unwrap();
    assert_eq!(taken(&mut session).await, ["rate"]);
    assert_eq!(session.machine().data().rating.as_ref().unwrap().stars, 5);
    let repaired = &model.requests()[1];
    assert_eq!(repaired.prompt, "By https://example.com/rules {{.topic}}, rate it");
    assert!(repaired.repairs[0].reason.contains("maximum of 5"));
}
