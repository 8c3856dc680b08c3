//! A support agent in the terminal: a chat with tools, whose rules are in the chart.
//!
//! Sign in as ada@example.com with the code 4711. Order A-17 is pending, and B-42 has been delivered. You play
//! the staff too, when a refund needs them. It takes a provider's model to do well, such as with `OPENAI_API_KEY`.
//!
//! ```sh
//! cargo run --release --example support
//! ```

agentml_runtime::agentml!("support.aml");

mod shop;

use std::io::{self, Write};

use agentml_examples::with_model;
use agentml_runtime::serde_json::json;
use agentml_runtime::{Error, Update, Updates};
use shop::Shop;
use support::Session;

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
