//! A program in a process of its own, whose conversations share its standard input and output.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::JoinSet;

use super::program::{Channel, Program};
use super::wire::{Input, Lane, Report};
use crate::services::to_stderr;

/// How long there is to stop MCP servers, once the input has ended.
const GRACE: Duration = Duration::from_secs(1);

pub(super) fn serve(program: Program) -> ExitCode {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lines().try_for_each(|line| sender.send(line.ok()?).ok());
        drop(sender);
        // The command line has gone, and a chart may be in the middle of an order that takes hours.
        std::thread::sleep(GRACE);
        std::process::exit(1);
    });
    let served =
        tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
            let served = runtime.block_on(relay(Arc::new(program), lines));
            // Nobody wants what a model that is still loading or writing would give.
            runtime.shutdown_background();
            served
        });
    served.inspect_err(|error| to_stderr(error)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn relay(program: Arc<Program>, mut lines: UnboundedReceiver<String>) -> io::Result<()> {
    let (mut lanes, mut printers) = (HashMap::new(), JoinSet::new());
    while let Some(line) = lines.recv().await {
        match serde_json::from_str(&line)? {
            (lane, Input::Open(setup)) => {
                let Channel { orders, reports } = program.open(setup);
                lanes.insert(lane, orders);
                printers.spawn(print(lane, reports));
            }
            (lane, Input::Order(order)) => _ = lanes.get(&lane).map(|orders| orders.send(order)),
            (lane, Input::Close) => _ = lanes.remove(&lane),
        }
        while printers.try_join_next().is_some() {}
    }
    drop(lanes);
    printers.join_all().await;
    Ok(())
}

async fn print(lane: Lane, mut reports: UnboundedReceiver<Report>) {
    loop {
        let report = reports.recv().await;
        let line = serde_json::to_string(&(lane, &report)).expect("every key is a string") + "\n";
        // If the command line has gone, the end of the input is about to say so.
        _ = io::stdout().write_all(line.as_bytes());
        if report.is_none() {
            return;
        }
    }
}
