//! `agentml dev`

mod action;
mod board;
mod case;
mod diagram;
mod edits;
mod history;
mod layout;
mod recording;
mod server;
mod studio;
mod watch;

use std::io::Write;
use std::net::Ipv4Addr;

use anyhow::Context;
use clap::Args;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch as latest};

use self::board::Board;
use self::studio::Studio;
use crate::{Failure, trial};

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    trial: trial::Options,
    /// Really make the calls that can change something, though going back repeats them
    #[arg(long)]
    live: bool,
    /// The port on 127.0.0.1. By default it is any free one
    #[arg(long, default_value_t, hide_default_value = true)]
    port: u16,
}

pub(crate) async fn run(options: Options, out: &mut impl Write) -> Result<(), Failure> {
    // Any other fault can be mended while the page shows it, but a wrong name cannot.
    for file in std::iter::once(&options.trial.document.file).chain(&options.trial.tools) {
        std::fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {}", options.port))?;
    let secret = uuid::Uuid::new_v4().simple().to_string();
    writeln!(out, "Open http://{}/{secret}/", listener.local_addr()?)?;
    out.flush()?;

    let ((actions, inbox), (publisher, board)) =
        (mpsc::channel(16), latest::channel(Board::default()));
    let serving = axum::serve(listener, server::router(secret, actions, board));
    tokio::select! {
        served = serving.into_future() => Ok(served?),
        () = Studio::new(options, publisher)?.work(inbox) => Ok(()),
    }
}
