//! The default embedded model, with its real weights.

use agentml_embedded::{DEFAULT_MODEL, Embedded};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Model, Turn};

use crate::accuracy::{REQUESTS, measure};
use crate::chats::teller;

#[tokio::test]
#[ignore = "downloads a model of 724 MB"]
async fn the_default_model_understands_enough_requests() {
    measure(Embedded::from_hub(DEFAULT_MODEL).await.unwrap(), REQUESTS.into_iter()).await;
}

#[tokio::test]
#[ignore = "downloads a model of 724 MB"]
async fn the_default_model_serves_a_chat() {
    let model = Embedded::from_hub(DEFAULT_MODEL).await.unwrap();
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
