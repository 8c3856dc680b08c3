//! A document's program while it runs.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use agentml_runtime::__private::trial::{Channel, Input, Lane, Order, Report, Setup};
use anyhow::{Context, Result};
use futures_util::stream::{self, SelectAll, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;

use super::Executable;

/// How long it has to stop its MCP servers.
const GRACE: Duration = Duration::from_secs(2);

/// A new conversation, with the other ends of its channel.
type Opening = (Setup, UnboundedReceiver<Order>, UnboundedSender<Report>);

/// The program ends when its input does, and so when this is dropped or this process is killed.
pub(crate) struct Process {
    openings: UnboundedSender<Opening>,
    /// The one task that has the program's pipes.
    relay: JoinSet<()>,
    child: Child,
    _executable: Executable,
}

impl Process {
    pub(crate) fn start(executable: Executable) -> Result<Self> {
        let mut command = Command::new(&executable.path);
        // Ctrl-C must not reach it, or it could not stop its MCP servers.
        #[cfg(unix)]
        command.process_group(0);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            child.with_context(|| format!("cannot start {}", executable.path.display()))?;
        // Where a running program can be deleted, not even `kill -9` then leaves the copy behind.
        _ = executable.path.parent().map(std::fs::remove_dir_all);
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (input, output) = pipes.context("the agent's process has no pipes")?;
        let ((openings, inbox), mut tasks) = (mpsc::unbounded_channel(), JoinSet::new());
        tasks.spawn(async {
            // Each conversation learns of this from the end of its channel.
            if let Err(error) = relay(input, output, inbox).await {
                eprintln!("error: {error:#}");
            }
        });
        Ok(Self { openings, relay: tasks, child, _executable: executable })
    }

    /// Has the program hold one more conversation.
    pub(crate) fn open(&self, setup: Setup) -> Channel {
        let ((orders, inbox), (outbox, reports)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        _ = self.openings.send((setup, inbox, outbox));
        Channel { orders, reports }
    }

    /// Waits a moment for it to end.
    pub(crate) async fn stop(mut self) {
        self.relay.shutdown().await;
        if tokio::time::timeout(GRACE, self.child.wait()).await.is_err() {
            _ = self.child.kill().await;
        }
    }
}

/// Goes on until the program ends. That always reads its input, so a write never waits for a read.
async fn relay(
    mut input: ChildStdin,
    output: ChildStdout,
    mut openings: UnboundedReceiver<Opening>,
) -> Result<()> {
    let (mut output, mut inputs) = (BufReader::new(output).lines(), SelectAll::new());
    let (mut lanes, mut last) = (HashMap::new(), 0);
    loop {
        tokio::select! {
            Some((setup, mut orders, reports)) = openings.recv() => {
                last += 1;
                lanes.insert(last, reports);
                let orders = stream::poll_fn(move |context| orders.poll_recv(context)).map(Input::Order);
                let all = stream::iter([Input::Open(setup)]).chain(orders).chain(stream::iter([Input::Close]));
                inputs.push(all.map(move |own| (last, own)));
            }
            Some(addressed) = inputs.next() => {
                let line = serde_json::to_string(&addressed)? + "\n";
                if input.write_all(line.as_bytes()).await.is_err() {
                    return Ok(());
                }
            }
            line = output.next_line() => {
                let Some(line) = line? else { return Ok(()) };
                let read = serde_json::from_str::<(Lane, Option<Report>)>(&line);
                match read.context("the agent's process said what this command cannot read")? {
                    (lane, Some(report)) => _ = lanes.get(&lane).map(|reports| reports.send(report)),
                    (lane, None) => _ = lanes.remove(&lane),
                }
            }
        }
    }
}
