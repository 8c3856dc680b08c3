//! The support agent as an HTTP service whose conversations survive a restart. `README.md` shows how to use it.

#[path = "../../support/shop.rs"]
mod shop;

use std::future::ready;
use std::time::Duration;

use agentml_examples::{variable, with_model};
use agentml_runtime::durable::{Conversations, Postgres, Sqlite};
use agentml_serve::{Caller, Service, axum};
use anyhow::{Context, Result};
use clap::Parser;
use subtle::ConstantTimeEq;
use tokio::{net::TcpListener, signal};
use uuid::{Uuid, Version};

agentml_runtime::agentml!("../../support/support.aml");

/// Serves the support agent on loopback. Staff need the token in STAFF_TOKEN.
#[derive(Parser)]
struct Options {
    /// The port, or 0 for any free one
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// The SQLite file that holds the conversations
    #[arg(long, default_value = "support.sqlite", group = "store")]
    database: std::path::PathBuf,
    /// Hold them in Postgres instead, such as at postgres://localhost/support
    #[arg(long, value_name = "URL", group = "store")]
    postgres: Option<String>,
    /// Hold them on Temporal instead, such as at http://127.0.0.1:7233
    #[arg(long, value_name = "URL", group = "store")]
    temporal: Option<String>,
}

/// A conversation's id is its customer's only credential, so it must be a random UUID.
fn role_of(caller: &Caller, staff_token: &str) -> Option<String> {
    if let Some(id) = caller.conversation() {
        Uuid::try_parse(id).ok().filter(|id| id.get_version() == Some(Version::Random))?;
    }
    let Some(token) = caller.bearer_token() else { return Some("customer".into()) };
    bool::from(token.as_bytes().ct_eq(staff_token.as_bytes())).then(|| "staff".into())
}

async fn serve(all: Conversations<support::Chart>, port: u16, token: String) -> Result<()> {
    let service = Service::new(all.clone(), move |caller| ready(role_of(&caller, &token)));
    let router = service.show_messages_to("staff").list_approvals_for("staff").router();
    #[cfg(unix)]
    let mut stop = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut stop = signal::windows::ctrl_shutdown()?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    tokio::select! {
        served = axum::serve(listener, router) => served?,
        _ = stop.recv() => {}
        _ = signal::ctrl_c() => {}
    }
    all.shutdown(Duration::from_secs(20)).await;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { port, database, postgres, temporal } = Options::parse();
    let token = variable("STAFF_TOKEN").map(|token| token.trim().to_owned());
    let token = token.filter(|token| token.len() >= 16);
    let token = token.context("set STAFF_TOKEN to a secret of at least 16 characters")?;
    let builder = support::Session::builder().host(shop::Shop::new());
    let agent = with_model(builder).await?.into_agent()?;
    if let Some(url) = temporal {
        let client = agentml_temporal::connect(&url, "default").await?;
        return tokio::select! {
            served = serve(agentml_temporal::Conversations::new(client.clone()).into(), port, token) => served,
            worked = agentml_temporal::run_worker(client, agent) => Ok(worked?),
        };
    }
    let builder = match postgres {
        Some(url) => Conversations::builder(agent, Postgres::connect(&url).await?),
        None => Conversations::builder(agent, Sqlite::open(database)?),
    };
    serve(builder.start(), port, token).await
}
