//! A document's program while it runs.

use std::collections::VecDeque;
use std::process::Stdio;
use std::time::Duration;

use agentml_runtime::__private::trial::{Moment, Order, Report, Setup};
use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::Executable;

const GONE: &str = "the agent's process has ended";
/// How long it has to stop its MCP servers.
const GRACE: Duration = Duration::from_secs(2);

/// The program ends when its input does, and so when this is dropped or this process is killed.
pub(crate) struct Process {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    /// The reports that came while an order waited for its own.
    early: VecDeque<Report>,
    child: Child,
    _executable: Executable,
}

impl Process {
    /// Returns once it is ready, which may be after a model's download.
    pub(crate) async fn start(executable: Executable, setup: &Setup) -> Result<Self> {
        let mut command = Command::new(&executable.path);
        // Ctrl-C must not reach it, or it could not stop its MCP servers.
        #[cfg(unix)]
        command.process_group(0);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            child.with_context(|| format!("cannot start {}", executable.path.display()))?;
        // Where a running program can be deleted, not even `kill -9` then leaves the copy behind.
        _ = executable.path.parent().map(std::fs::remove_dir_all);
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context(GONE)?;
        let output = BufReader::new(output).lines();
        let mut process =
            Self { input, output, early: VecDeque::new(), child, _executable: executable };
        process.tell(setup).await?;
        match process.read().await? {
            Report::Ready(ready) => ready.map(|()| process).map_err(|reason| anyhow!(reason)),
            _ => bail!("the agent's process did not say that it is ready"),
        }
    }

    pub(super) async fn tell(&mut self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        self.input.write_all(line.as_bytes()).await.context(GONE)
    }

    /// The inner error is why the order was refused.
    pub(super) async fn order(&mut self, order: &Order) -> Result<Result<Box<Moment>, String>> {
        self.tell(order).await?;
        loop {
            match self.read().await? {
                Report::Moment(moment) => return Ok(moment),
                other => self.early.push_back(other),
            }
        }
    }

    /// The next report that no order has asked for. This is cancel-safe.
    pub(super) async fn next(&mut self) -> Result<Report> {
        match self.early.pop_front() {
            Some(report) => Ok(report),
            None => self.read().await,
        }
    }

    async fn read(&mut self) -> Result<Report> {
        let line = self.output.next_line().await?.context(GONE)?;
        serde_json::from_str(&line)
            .context("the agent's process said what this command cannot read")
    }

    /// Waits a moment for it to end.
    pub(crate) async fn stop(mut self) {
        drop(self.input);
        if tokio::time::timeout(GRACE, self.child.wait()).await.is_err() {
            _ = self.child.kill().await;
        }
    }
}
