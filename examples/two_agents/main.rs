//! Two agents in two processes haggle over HTTP. This one is the buyer, and starts itself again as the seller.
//!
//! ```sh
//! cargo run --example two_agents
//! ```

agentml_runtime::agentml!("buyer.aml");
agentml_runtime::agentml!("seller.aml");

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use agentml_runtime::extension::{Http, Inbox};
use anyhow::Context;

/// An inbox's URL is a secret, so it goes in the environment and not on the command line.
const BUYER_URL: &str = "BUYER_URL";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match env::var(BUYER_URL) {
        Ok(buyer) => sell(buyer).await,
        Err(_) => buy().await,
    }
}

async fn buy() -> anyhow::Result<()> {
    let inbox = Inbox::bind("127.0.0.1:0", "seller").await?;
    let mut process = Command::new(env::current_exe()?)
        .env(BUYER_URL, inbox.url())
        .stdout(Stdio::piped())
        .spawn()?;
    let output = process.stdout.take().context("the seller has no output")?;
    let seller = BufReader::new(output).lines().next().context("the seller gave no URL")??;

    let builder =
        buyer::Session::builder().inbox(inbox).extension("http", Http::new().allow(&seller)?);
    let mut session =
        builder.data(buyer::Init { seller: Some(seller), ..Default::default() }).start().await?;
    while session.wait().await?.is_some() {}
    println!("{:?}", session.machine().output().context("there was no deal")?);
    anyhow::ensure!(process.wait()?.success(), "the seller failed");
    Ok(())
}

async fn sell(buyer: String) -> anyhow::Result<()> {
    let inbox = Inbox::bind("127.0.0.1:0", "buyer").await?;
    println!("{}", inbox.url());
    let builder =
        seller::Session::builder().inbox(inbox).extension("http", Http::new().allow(&buyer)?);
    let mut session = builder.data(seller::Init { buyer: Some(buyer) }).start().await?;
    while session.wait().await?.is_some() {}
    Ok(())
}
