//! Worker processes, and the payment service and the log that they report to.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

pub(crate) const WORKER: &str = env!("CARGO_BIN_EXE_refund-worker");
/// Long enough that only a hang runs into it.
const PATIENCE: Duration = Duration::from_secs(120);

/// It is killed with SIGKILL when it is dropped.
pub(crate) struct Worker(Child);

impl Worker {
    pub(crate) fn tell(&mut self, command: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, name: &str) {
        let kill =
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status();
        assert!(kill.unwrap().success());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The worker waits until this is dropped.
pub(crate) struct Report {
    pub(crate) line: String,
    _connection: TcpStream,
}

pub(crate) struct Stage {
    address: String,
    reports: Receiver<(String, TcpStream)>,
    pub(crate) log: Vec<String>,
}

impl Stage {
    pub(crate) fn new() -> Self {
        let (listener, (sender, reports)) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let address = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut line = String::new();
                if BufReader::new(&stream).read_line(&mut line).is_ok() && line.pop() == Some('\n')
                {
                    _ = sender.send((line, stream));
                }
            }
        });
        Self { address, reports, log: Vec::new() }
    }

    pub(crate) fn start(&self, mut command: Command, arguments: &[&str]) -> Worker {
        Worker(command.arg(&self.address).args(arguments).stdin(Stdio::piped()).spawn().unwrap())
    }

    /// A payment is made by the time that this gives its report. That of a `flaky` order says that it failed.
    pub(crate) fn next(&mut self) -> Report {
        self.within(PATIENCE)
            .unwrap_or_else(|| panic!("stuck after {:#?}", self.log.last_chunk::<8>()))
    }

    pub(crate) fn within(&mut self, time: Duration) -> Option<Report> {
        let (line, mut connection) = self.reports.recv_timeout(time).ok()?;
        if line.starts_with("pay ") && line.contains("flaky") {
            _ = connection.write_all(b"the connection was reset");
        }
        self.log.push(line.clone());
        Some(Report { line, _connection: connection })
    }

    pub(crate) fn until(&mut self, start: &str) -> Report {
        std::iter::repeat_with(|| self.next())
            .find(|report| report.line.starts_with(start))
            .unwrap()
    }

    pub(crate) fn ask(&mut self, worker: &mut Worker, command: &str) -> String {
        worker.tell(command);
        let start = format!("answer {command}: ");
        self.until(&start).line[start.len()..].to_owned()
    }

    /// Each order's requests to pay, and how many of them moved money: the service honours idempotency keys.
    pub(crate) fn payments(&self) -> BTreeMap<&str, (usize, usize)> {
        let (mut orders, mut keys) = (BTreeMap::<_, (usize, usize)>::new(), BTreeSet::new());
        for (order, key) in
            self.log.iter().filter_map(|line| line.strip_prefix("pay ")?.split_once(' '))
        {
            let (requests, paid) = orders.entry(order).or_default();
            *requests += 1;
            *paid += usize::from(keys.insert(key));
        }
        orders
    }
}
