//! One suite for every HTTP API.

mod answers;
mod chats;
mod clouds;
mod decisions;
mod failures;
mod order;
mod quirks;
mod real;
mod replies;
mod rules;
mod server;
mod settings;
mod streams;
mod tls;
mod turns;

use agentml_runtime::Model;
use agentml_runtime::model::{Api, Request};
use agentml_runtime::serde_json::{Value, json};

use self::server::Say;

agentml_runtime::agentml!("../charts/wire.aml");

const APIS: [Api; 5] =
    [Api::OpenAiResponses, Api::OpenAiChat, Api::Anthropic, Api::Gemini, Api::Ollama];
const CONFIRM: &str = "2nd.réponse.with.a.name.that.is.far.longer.than.any.provider.allows.a.tool";

fn tea() -> (&'static str, Value) {
    ("order.place", json!({"drink": "tea", "cups": 2}))
}

fn confirm() -> Say {
    Say::Events(vec![(CONFIRM, json!({}))])
}

async fn started(model: impl Model) -> wire::Session {
    let mut session = wire::Session::builder().model(model).start().await.unwrap();
    session.send(wire::GuestEvent::Start).await.unwrap();
    session
}

/// The request that the guest's `event` leads to.
fn request(event: &str) -> Request {
    let mut machine = wire::Machine::builder("c").start().unwrap();
    machine.send_json(event, Value::Null).unwrap();
    crate::model_call(&mut machine).1
}
