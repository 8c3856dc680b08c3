//! Talks to the agent in the terminal. It needs `OPENAI_API_KEY`, or another model in `AGENTML_MODEL`.

// This makes the module `agent`, or fails the build if the document is broken or unsafe.
agentml_runtime::agentml!("agent.aml");

mod shop;
#[cfg(test)]
mod tests;

use agentml_runtime::serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut session = agent::Session::builder().host(shop::Shop).start().await?;
    println!("Write to the shop. Ctrl-D ends the conversation.");
    for line in std::io::stdin().lines() {
        let message = json!({"text": line?});
        session.send_json("customer.message", message).await?;
        while let Some(step) = session.next().await? {
            if let agent::Event::ChatReply(reply) = step.event() {
                println!("{}", reply.text);
            }
        }
    }
    Ok(())
}
