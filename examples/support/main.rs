//! A support agent in the terminal: a chat with tools, whose rules are in the chart.
//!
//! Sign in as ada@example.com with the code 4711. Order A-17 is pending, and B-42 has been delivered. You play
//! the staff too, when a refund needs them. It takes a provider's model to do well, such as with `OPENAI_API_KEY`.
//!
//! ```sh
//! cargo run --release --example support
//! ```

agentml_runtime::agentml!("support.aml");

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Mutex;

use agentml_examples::with_model;
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Call, Error, HostError, Update, Updates};
use support::{CancelOrderArgs, GetOrderArgs, RefundArgs, Session, SignInArgs, SignInResult};
use support::{DoneToolGetOrderStatus as Status, GetOrderResult as Order};

const CUSTOMER: &str = "customer-8841";

struct Shop {
    /// By their customer and id.
    orders: Mutex<HashMap<(String, String), Order>>,
    /// What each idempotency key has been answered, so that a call which is made again pays nothing.
    refunds: Mutex<HashMap<String, Value>>,
}

impl Shop {
    fn new() -> Self {
        let orders = [("A-17", Status::Pending, 2_500), ("B-42", Status::Delivered, 48_000)];
        let orders = orders.map(|(id, status, refundable)| {
            ((CUSTOMER.into(), id.into()), Order { status, refundable })
        });
        Self { orders: Mutex::new(orders.into()), refunds: Mutex::default() }
    }

    fn with_order<T>(
        &self,
        customer: String,
        id: String,
        work: impl FnOnce(&mut Order) -> T,
    ) -> Result<T, HostError> {
        let mut orders = self.orders.lock().map_err(HostError::new)?;
        Ok(work(orders.get_mut(&(customer, id)).ok_or("this customer has no such order")?))
    }
}

impl support::Host for Shop {
    async fn sign_in(&self, args: SignInArgs, _: Call) -> Result<SignInResult, HostError> {
        match (&*args.email, &*args.code) {
            ("ada@example.com", "4711") => {
                Ok(SignInResult { id: CUSTOMER.into(), name: "Ada".into(), refunded: 0 })
            }
            _ => Err(HostError::new("the address or the code is wrong")),
        }
    }

    async fn get_order(&self, args: GetOrderArgs, _: Call) -> Result<Order, HostError> {
        self.with_order(args.customer_id, args.order_id, |order| order.clone())
    }

    async fn cancel_order(&self, args: CancelOrderArgs, _: Call) -> Result<Value, HostError> {
        self.with_order(args.customer_id, args.order_id, |order| order.status = Status::Cancelled)?;
        Ok("Cancelled.".into())
    }

    async fn refund(&self, args: RefundArgs, call: Call) -> Result<Value, HostError> {
        let mut refunds = self.refunds.lock().map_err(HostError::new)?;
        if !refunds.contains_key(call.idempotency_key()) {
            self.with_order(args.customer_id, args.order_id, |order| {
                order.refundable -= args.cents
            })?;
        }
        let answer = refunds.entry(call.idempotency_key().into());
        Ok(answer.or_insert_with(|| json!({"refunded": args.cents})).clone())
    }
}

fn show(update: Update) -> io::Result<()> {
    match update {
        Update::Text { text, .. } => print!("{text}"),
        Update::Step { name, .. } if name == "chat.reply" => println!(),
        Update::Retracted { .. } => println!(" [withdrawn]"),
        Update::Call { tool, args, .. } => println!("  -> {tool} {args}"),
        Update::Result { text, .. } => println!("  <- {text}"),
        _ => {}
    }
    io::stdout().flush()
}

/// Shows what happens until the conversation waits for a person.
async fn run(session: &mut Session, updates: &mut Updates) -> anyhow::Result<()> {
    loop {
        tokio::select! {
            biased;
            Some(update) = updates.next() => show(update)?,
            step = session.next() => match step {
                Ok(Some(_)) => {}
                Ok(None) => break,
                // The conversation goes on with the next message.
                Err(error @ Error::Unhandled { .. }) => eprintln!("{error}"),
                Err(error) => return Err(error.into()),
            },
        }
    }
    Ok(std::iter::from_fn(|| updates.try_next()).try_for_each(show)?)
}

fn ask(question: &str) -> io::Result<Option<String>> {
    print!("{question} ");
    io::stdout().flush()?;
    io::stdin().lines().next().transpose()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut session = with_model(Session::builder().host(Shop::new())).await?.start().await?;
    let mut updates = session.updates();
    while !session.machine().is_done() {
        let approval = session.machine().approvals().into_iter().next();
        let question = match &approval {
            Some(approval) => format!("To {}: {} [yes/no]", approval.by.join(" or "), approval.ask),
            None => "You:".to_owned(),
        };
        let Some(text) = ask(&question)? else { break };
        match approval.filter(|approval| approval.by == ["staff"]) {
            Some(approval) => {
                let event = if text.trim() == "yes" { "staff.allow" } else { "staff.deny" };
                session.send_json(event, json!({"call": approval.call})).await?;
            }
            None => session.send_json("customer.message", json!({"text": text})).await?,
        }
        run(&mut session, &mut updates).await?;
    }
    if let Some(output) = session.machine().output() {
        println!("{output:?}");
    }
    Ok(())
}
