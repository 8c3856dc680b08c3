//! The worker's other agent: a chat in which each message is an order to pay.

use agentml_runtime::durable::Conversations;
use agentml_runtime::model::{ModelFuture, Reply, Request, ToolCall};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Agent, Call, Error, HostError, Model, Turn};
use payments::{FindArgs, PayArgs, UserEvent, UserMessage};

use crate::Test;

agentml_runtime::agentml!("payments.aml");

impl payments::Host for Test {
    async fn find(&self, args: FindArgs, _: Call) -> Result<i64, HostError> {
        self.report(format!("find {}", args.order)).await?;
        Ok(if args.order.starts_with("small") { 2_500 } else { 48_000 })
    }

    async fn pay(&self, args: PayArgs, call: Call) -> Result<Value, HostError> {
        self.report(format!("pay {} {}", args.order, call.idempotency_key())).await?;
        Ok("Paid.".into())
    }
}

/// Calls `pay` for each order that has no call yet, or only a cancelled one.
struct Clerk(Test);

impl Model for Clerk {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(async {
            _ = self.0.report("model".into()).await;
            let turns = || request.transcript.iter().map(|turn| &**turn);
            let results = turns().filter(|turn| matches!(turn, Turn::Result(_)));
            let made: Vec<_> = (turns().flat_map(Turn::calls).zip(results))
                .filter(|(_, result)| !result.text().starts_with("Cancelled"))
                .map(|(call, _)| &call.arguments["order"])
                .collect();
            let orders =
                turns().filter(|turn| matches!(turn, Turn::Message { .. })).map(Turn::text);
            let unpaid = orders.filter(|order| made.iter().all(|own| own != order));
            let mut reply =
                Reply::calling(unpaid.map(|order| ToolCall::new("pay", json!({"order": order}))));
            reply.text = "Very well.".into();
            Ok(reply)
        })
    }
}

pub(crate) fn agent(test: &Test) -> Result<Agent<payments::Chart>, Error> {
    payments::Session::builder().host(test.clone()).model(Clerk(test.clone())).into_agent()
}

pub(crate) async fn obey(
    chats: &Conversations<payments::Chart>,
    [verb, id, order]: [&str; 3],
) -> Result<String, Error> {
    Ok(match verb {
        "create" => format!("{:?}", chats.create(id, Default::default()).await?),
        "write" => {
            let message = UserMessage { text: order.into(), attachments: None };
            format!("{:?}", chats.send_once(id, order, UserEvent::UserMessage(message)).await?)
        }
        // It allows all that waits, and gives the messages in the transcript.
        _ => loop {
            let machine = chats.settled(id).await?;
            let Some(approval) = machine.approvals().pop() else {
                let turns = machine.transcript("chat").into_iter();
                let messages = turns.filter(|turn| matches!(turn, Turn::Message { .. }));
                break messages.map(Turn::text).collect::<Vec<_>>().join(",");
            };
            chats.send_json(id, "staff.allow", json!({"call": approval.call})).await?;
        },
    })
}
