//! The order desk on AgentML, with its Postgres store and every default.

use std::time::{Duration, Instant};

use agentml_runtime::durable::{Conversations, Postgres};
use agentml_runtime::model::{Api, HttpModel};
use agentml_runtime::serde_json::{self, json};
use agentml_runtime::{Call, Error, HostError, Turn};
use tokio::task::JoinSet;

use crate::job::Script;

agentml_runtime::agentml!("orders.aml");

struct Desk;

impl orders::Host for Desk {
    async fn get_order(&self, args: orders::GetOrderArgs, _: Call) -> Result<String, HostError> {
        Ok(format!(
            "Order {} was delivered on Tuesday, and 4800 cents of it can be refunded.",
            args.order_id
        ))
    }
}

async fn converse(all: Conversations<orders::Chart>, (id, start, messages): Script) -> Vec<f64> {
    tokio::time::sleep(Duration::from_secs_f64(start)).await;
    let created = all.create(&id, Default::default()).await;
    assert!(matches!(created, Ok(()) | Err(Error::ConversationExists { .. })), "{created:?}");
    let mut seconds = Vec::new();
    for text in messages {
        let began = Instant::now();
        all.send_json(&id, "user.message", json!({"text": text})).await.unwrap();
        let machine = all.settled(&id).await.unwrap();
        seconds.push(began.elapsed().as_secs_f64());
        let turns = machine.transcript("chat");
        assert!(matches!(
            turns[..],
            [.., Turn::Message { .. }, Turn::Reply { .. }, Turn::Result(_), Turn::Reply { .. }]
        ));
    }
    seconds
}

pub async fn work(database: &str, model_url: &str) {
    let model =
        HttpModel::new(Api::OpenAiChat).unwrap().key("none").unwrap().base_url(model_url).unwrap();
    let agent = orders::Session::builder().host(Desk).model(model).into_agent().unwrap();
    let all = Conversations::builder(agent, Postgres::connect(database).await.unwrap()).start();
    println!("[]");
    for line in std::io::stdin().lines() {
        let scripts: Vec<Script> = serde_json::from_str(&line.unwrap()).unwrap();
        let tasks =
            JoinSet::from_iter(scripts.into_iter().map(|script| converse(all.clone(), script)));
        println!("{}", json!(tasks.join_all().await.concat()));
    }
}
