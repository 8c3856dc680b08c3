//! The refund agent as an HTTP service whose conversations survive a restart.
//!
//! ```sh
//! STAFF_TOKEN=$(openssl rand -hex 16) cargo run --release -p refund_service
//! ```
//!
//! `README.md` beside this has the routes.

mod routes;
mod shop;

use std::net::Ipv4Addr;
use std::path::PathBuf;

use agentml_examples::{variable, with_model};
use agentml_runtime::durable::{Conversations, Sqlite};
use anyhow::Context;
use clap::Parser;
use tokio::net::TcpListener;

agentml_runtime::agentml!("../../refund/refund.aml");

const MIN_TOKEN_BYTES: usize = 16;

/// Serves the refund agent on loopback. The staff routes need the token in STAFF_TOKEN.
#[derive(Parser)]
struct Options {
    /// The port, or 0 for any free one
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// The SQLite file that holds the conversations
    #[arg(long, default_value = "refunds.sqlite")]
    database: PathBuf,
    /// Hold them on this Temporal server instead, such as http://127.0.0.1:7233
    #[arg(long, value_name = "URL", conflicts_with = "database")]
    temporal: Option<String>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let token = variable("STAFF_TOKEN").filter(|token| token.len() >= MIN_TOKEN_BYTES);
    let token = token.with_context(|| {
        format!("set STAFF_TOKEN to a secret of at least {MIN_TOKEN_BYTES} characters")
    })?;
    let agent = with_model(refund::Session::builder().host(shop::Shop)).await?.into_agent()?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    let serve =
        async |refunds| anyhow::Ok(axum::serve(listener, routes::router(refunds, token)).await?);
    match options.temporal {
        None => serve(Conversations::builder(agent, Sqlite::open(options.database)?).start()).await,
        Some(url) => {
            let client = agentml_temporal::connect(&url, "default").await?;
            tokio::select! {
                served = serve(agentml_temporal::Conversations::new(client.clone()).into()) => served,
                worked = agentml_temporal::run_worker(client, agent) => Ok(worked?),
            }
        }
    }
}
