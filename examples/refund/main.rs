//! A refund agent with host functions, roles, private data and an approval that the model cannot give.
//!
//! Order A-17 is small enough to refund at once. Order B-42 waits for an answer on standard input.
//!
//! ```sh
//! cargo run --release --example refund -- "Please refund order A-17"
//! ```

agentml_runtime::agentml!("refund.aml");

use agentml_examples::{argument_or, with_model};
use agentml_runtime::{Call, HostError};
use refund::{CustomerEvent, CustomerMessage, Event, Init, Session, StaffEvent, State};
use refund::{FindOrderArgs, FindOrderResult, PayRefundArgs};

/// Each order's customer, id and price in cents.
const ORDERS: [(&str, &str, i64); 2] = [("c-1", "A-17", 2_500), ("c-1", "B-42", 48_000)];

struct Shop;

impl refund::Host for Shop {
    async fn find_order(&self, args: FindOrderArgs, _: Call) -> Result<FindOrderResult, HostError> {
        let order = ORDERS
            .iter()
            .find(|(customer, id, _)| *customer == args.customer_id && *id == args.order_id);
        let (.., cents) =
            *order.ok_or_else(|| format!("this customer has no order {}", args.order_id))?;
        Ok(FindOrderResult { cents })
    }

    async fn pay_refund(&self, args: PayRefundArgs, call: Call) -> Result<(), HostError> {
        println!(
            "Paying {} cents for {}, under the key {}",
            args.cents,
            args.order_id,
            call.idempotency_key()
        );
        Ok(())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let text = argument_or("Please refund order A-17");
    let builder = Session::builder()
        .host(Shop)
        .data(Init { customer_id: Some("c-1".into()), ..Init::default() });
    let mut session = with_model(builder).await?.start().await?;
    session.send(CustomerEvent::CustomerMessage(CustomerMessage { text })).await?;

    while let Some(step) = session.next().await? {
        match step.event() {
            Event::IntentRefund(intent) => {
                println!("The customer wants a refund of {}", intent.order_id)
            }
            Event::Reply(reply) => println!("Agent: {}", reply.text),
            Event::ErrorInvokeFind(error)
            | Event::ErrorExecution(error)
            | Event::ErrorCommunication(error) => {
                println!("Failed: {}", error.message);
            }
            _ => {}
        }
        if step.entered().contains(&State::AwaitStaff) {
            println!("Approve a refund of {} cents? [y/N]", session.machine().data().cents);
            let mut answer = String::new();
            std::io::stdin().read_line(&mut answer)?;
            let approved = answer.trim().eq_ignore_ascii_case("y");
            session
                .send(if approved { StaffEvent::StaffApproved } else { StaffEvent::StaffDeclined })
                .await?;
        }
    }
    if let Some(output) = session.machine().output() {
        println!("{output:?}");
    }
    Ok(())
}
