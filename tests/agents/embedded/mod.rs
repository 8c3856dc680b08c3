//! The embedded model, with real weights.

mod marks;
mod tasks;

use std::{env, fs};

use agentml_embedded::Embedded;
use agentml_runtime::serde_json::json;
use agentml_runtime::{Model, Turn};

use crate::chats::teller;
use crate::flight_search;

const SMALL_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// `AGENTML_EMBEDDED_MODEL` may name another model, and `TEST_CASES` another file.
#[tokio::test]
#[ignore = "downloads a model of 3.4 GB"]
async fn the_default_model_is_right_on_cases_that_it_was_not_tuned_on() {
    let other = env::var("TEST_CASES").map(|file| fs::read_to_string(file).unwrap());
    let cases = other.as_deref().unwrap_or(include_str!("held_out.jsonl"));
    let marks = marks::mark(&agentml_examples::embedded().await.unwrap(), cases).await;
    // Another CPU can change a few replies, so these floors stand under what is measured.
    assert!(marks.absent.share() >= 0.85 && marks.copied.share() >= 0.8, "{marks:?}");
    assert!(marks.intents.share() >= 0.8 && marks.calls.share() >= 0.6, "{marks:?}");
    assert!(marks.later_calls.share() >= 0.5, "{marks:?}");
}

#[tokio::test]
#[ignore = "needs the small model as GGUF, in TEST_GGUF"]
async fn a_gguf_file_reads_and_answers_as_the_safetensors_that_it_was_made_from() {
    let mut machine = flight_search::Machine::builder("c").start().unwrap();
    let text = "I need a flight from Boston to Paris on 2027-03-05 (that's ✈ AF 333)";
    machine.send_json("traveller.message", json!({"text": text})).unwrap();
    let (_, request) = crate::model_call(&mut machine);

    let gguf = Embedded::from_gguf(env::var("TEST_GGUF").unwrap()).await.unwrap();
    let safetensors = Embedded::from_hub(SMALL_MODEL).await.unwrap();
    let reply = gguf.generate(&request).await.unwrap();
    assert_eq!(reply, safetensors.generate(&request).await.unwrap());
}

#[tokio::test]
#[ignore = "downloads a model of 724 MB"]
async fn a_small_model_serves_a_chat() {
    let model = Embedded::from_hub(SMALL_MODEL).await.unwrap();
    for text in ["Hello", "Please look up the weather.", "Pay 5 cents."] {
        let mut machine = teller::Machine::builder("c").start().unwrap();
        machine.send_json("user.message", json!({"text": text})).unwrap();
        let (id, request) = crate::model_call(&mut machine);
        let reply = model.generate(&request).await;
        println!("{text}: {reply:?}");
        machine.complete(id, reply).unwrap();
        if machine.transcript("chat").iter().any(|turn| matches!(turn, Turn::Reply { .. })) {
            return;
        }
    }
    panic!("no reply could be used");
}
