//! The CPU time of a chat's turn on AgentML, rig and Pydantic AI. `docs/performance.md` has the figures.
//!
//! This process is the server. Each contender has a process of its own, which times itself.

mod corpus;
mod job;
mod on_agentml;
mod on_rig;
mod server;

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use tokio::runtime::{Builder, Runtime};

use self::corpus::Corpus;
use self::job::{Job, Round};
use self::server::{Server, Traffic};

const ROUNDS: usize = 7;
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/on_pydantic_ai.py");

struct Contender {
    name: &'static str,
    process: Child,
    /// Microseconds of CPU time per turn, in each round.
    micros: Vec<f64>,
    /// That of the latest round.
    traffic: Traffic,
}

impl Contender {
    fn start(name: &'static str, command: &mut Command, job: &Job) -> Self {
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let process = process.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let mut contender = Self { name, process, micros: Vec::new(), traffic: Traffic::default() };
        contender.tell(&serde_json::to_string(job).unwrap());
        contender
    }

    fn tell(&mut self, line: &str) {
        let told = writeln!(self.process.stdin.as_ref().unwrap(), "{line}");
        told.unwrap_or_else(|_| panic!("{} has failed", self.name));
    }

    /// Runs a round, and gives its microseconds per turn.
    fn replay(&mut self, server: &Server, job: &Job) -> f64 {
        self.tell("");
        let line = BufReader::new(self.process.stdout.as_mut().unwrap()).lines().next();
        let line = line.unwrap_or_else(|| panic!("{} has failed", self.name));
        let round: Round = serde_json::from_str(&line.unwrap()).unwrap();
        self.traffic = server.rewind();
        assert_eq!(self.traffic.requests, server.turns(), "{}'s model requests", self.name);
        assert_eq!(round.tool_calls, job.results.len(), "{}'s tool calls", self.name);
        round.cpu_seconds * 1e6 / server.turns() as f64
    }
}

/// The median and the range.
fn summary(mut samples: Vec<f64>, decimals: usize) -> String {
    samples.sort_by(f64::total_cmp);
    let [least, median, most] = [0, samples.len() / 2, samples.len() - 1].map(|at| samples[at]);
    format!("{median:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}

fn report(contenders: &[Contender; 3]) {
    for Contender { name, micros, traffic, .. } in contenders {
        println!(
            "{name}: {} µs of CPU per turn; {} bytes per request; connections: {}",
            summary(micros.clone(), 0),
            traffic.bytes / traffic.requests,
            traffic.connections.len(),
        );
    }
    let [ours, rig, pydantic] = contenders;
    for (peer, goal) in [(rig, 1), (pydantic, 20)] {
        let ratios = peer.micros.iter().zip(&ours.micros).map(|(peer, ours)| peer / ours);
        let ratio = summary(ratios.collect(), 1);
        println!("{} to {}: {ratio}; the goal is at least {goal}", peer.name, ours.name);
    }
}

fn compare() {
    let server = Server::new(Corpus::read());
    let job = Job::new(server.corpus(), server.start());
    println!(
        "{ROUNDS} rounds of {} conversations, with {} turns and {} tool calls",
        job.conversations.len(),
        server.turns(),
        job.results.len()
    );
    let program = env::current_exe().unwrap();
    let python = env::var_os("PYTHON").unwrap_or("python3".into());
    let mut contenders = [
        Contender::start("AgentML", Command::new(&program).arg("agentml"), &job),
        Contender::start("rig", Command::new(&program).arg("rig"), &job),
        Contender::start("Pydantic AI", Command::new(python).arg(SCRIPT), &job),
    ];
    // The warm-up.
    for contender in &mut contenders {
        contender.replay(&server, &job);
    }
    for _ in 0..ROUNDS {
        for contender in &mut contenders {
            let micros = contender.replay(&server, &job);
            contender.micros.push(micros);
        }
    }
    report(&contenders);
    for mut contender in contenders {
        assert!(contender.process.wait().unwrap().success());
    }
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn main() {
    match env::args().nth(1).as_deref() {
        None => compare(),
        Some("agentml") => runtime().block_on(on_agentml::run(Job::receive())),
        Some("rig") => runtime().block_on(on_rig::run(Job::receive())),
        Some(other) => panic!("no contender is called {other}"),
    }
}
