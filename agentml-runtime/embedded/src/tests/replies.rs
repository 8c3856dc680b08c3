//! The form of a reply, its limits, and what is kept for the next.

use std::cell::Cell;
use std::sync::Mutex;

use agentml_runtime::Model;
use agentml_runtime::model::{ModelErrorKind, Request};
use serde_json::{Value as Json, json};

use super::tiny::{END, Tiny, token};
use super::values::orders;
use super::{first_request, request};
use crate::Embedded;

agentml_runtime::agentml!(pub(super) mod seating = "seating.aml");

fn decision() -> Request {
    first_request::<seating::Chart>()
}

#[tokio::test]
async fn every_reply_is_an_offered_event_that_fits_its_schema() {
    let model = Embedded::from_folder(Tiny::llama().path()).await.unwrap();
    let mut outputs = Vec::new();
    for _ in 0..12 {
        let mut session = seating::Session::builder().model(model.clone()).start().await.unwrap();
        session.next().await.unwrap();
        outputs.push(session.machine().output().unwrap().clone());
    }
    assert!(
        outputs.contains(&seating::Output::Seated) && outputs.contains(&seating::Output::Refused),
        "{outputs:?}"
    );
}

#[test]
fn the_prefix_is_computed_once_and_gives_the_same_reply() {
    let (mut decoder, mut request) = (Tiny::llama().decoder(), decision());
    request.temperature = None;
    let [cold, _, warm] = ["Decide", "Something else", "Decide"].map(|prompt| {
        let batches = Cell::new(0);
        request.prompt = prompt.into();
        let reply =
            decoder.answer(&request, &|| batches.replace(batches.get() + 1) == u32::MAX, &|_| {});
        (reply.unwrap(), batches.get())
    });
    assert_eq!(cold.0.text, warm.0.text);
    assert_eq!((cold.0.usage.cached, warm.0.usage.cached + 1), (0, warm.0.usage.input));
    assert!(warm.1 < cold.1);
}

#[test]
fn a_chat_reads_only_its_new_turns_though_another_runs_between() {
    let mut decoder = Tiny::llama().favouring(&[END, token('x')]).decoder();
    let mut chats = ["one", "two"].map(|id| (id, orders::Machine::builder(id).start().unwrap(), 0));
    for _ in 0..6 {
        for (id, machine, turn) in &mut chats {
            machine.send_json("user.message", json!({"text": id.repeat(20)})).unwrap();
            let effect = machine.poll_effect().unwrap();
            let agentml_runtime::EffectKind::Model(request) = effect.kind else { panic!() };
            let reply = decoder.answer(&request, &|| false, &|_| {}).unwrap();
            // A message is read once as a turn, and once more when it has become an earlier one.
            let read = reply.usage.input - reply.usage.cached;
            assert!(*turn == 0 || (60..250).contains(&read), "{:?}", reply.usage);
            *turn += 1;
            machine.complete(effect.id, Ok(reply)).unwrap();
        }
    }
}

#[tokio::test]
async fn the_pieces_of_a_stream_make_up_the_reply() {
    let model = Embedded::from_folder(Tiny::llama().path()).await.unwrap();
    let pieces = Mutex::new(Vec::new());
    let reply = model
        .stream(&decision(), &|text| pieces.lock().unwrap().push(text.to_owned()))
        .await
        .unwrap();
    let pieces = pieces.into_inner().unwrap();
    let json = |text: &str| serde_json::from_str::<Json>(text).unwrap();
    assert!(pieces.len() > 1);
    assert_eq!(json(&pieces.concat())["event"], json(&reply.text)["event"]);
}

#[test]
fn limits_and_cancellation_end_a_call() {
    let mut decoder = Tiny::llama().decoder();
    let mut error = |request: &Request, is_cancelled| {
        decoder.answer(request, &|| is_cancelled, &|_| {}).unwrap_err()
    };
    let (mut short, mut long) = (decision(), decision());
    short.max_output_tokens = Some(3);
    long.prompt = "word ".repeat(500);
    assert_eq!(error(&short, false).kind(), ModelErrorKind::Truncated);
    assert!(error(&long, false).to_string().contains("context of 2048 tokens"));
    assert!(error(&decision(), true).to_string().contains("cancelled"));

    let mut chat = orders::Machine::builder("c").start().unwrap();
    chat.send_json("user.message", json!({"text": long.prompt})).unwrap();
    assert_eq!(error(&request(&mut chat), false).kind(), ModelErrorKind::Overflow);
}
