//! The `flight_search` example from start to answer: on the embedded model, and on a `llama-server` that starts for it.
//!
//! `LLAMA_SERVER` is that program, with any further options after it. `GGUF` is the model for both.
//! `SAFETENSORS`, if set, is the folder that it was converted from. Memory is read as only Linux gives it.

mod release;

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const ROUNDS: usize = 5;
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

fn main() {
    let (Ok(server), Ok(gguf)) = (env::var("LLAMA_SERVER"), env::var("GGUF")) else {
        return println!("embedded: not run, since it needs LLAMA_SERVER and GGUF");
    };
    let example = release::build(&["--package=agentml-examples", "--example=flight_search"]);
    let models: Vec<_> = [gguf.clone()].into_iter().chain(env::var("SAFETENSORS")).collect();
    // The first round brings the files into memory.
    let rounds: Vec<(Cost, Vec<Cost>)> = (0..=ROUNDS)
        .map(|_| {
            let ours = models.iter().map(|model| embedded(&example, model)).collect();
            (served(&example, &server, &gguf), ours)
        })
        .collect();
    let rounds = &rounds[1..];

    let seconds = spread(rounds.iter().map(|(peer, _)| peer.seconds));
    let megabytes = spread(rounds.iter().map(|(peer, _)| peer.megabytes));
    println!("llama-server: {seconds} s, {megabytes} MB");
    for (position, model) in models.iter().enumerate() {
        let of = |figure: fn(Cost, Cost) -> f64| {
            spread(rounds.iter().map(|(peer, ours)| figure(ours[position], *peer)))
        };
        println!("{model}: {} s, {} MB", of(|ours, _| ours.seconds), of(|ours, _| ours.megabytes));
        println!("  time to llama-server's: {}", of(|ours, peer| ours.seconds / peer.seconds));
        println!(
            "  memory to llama-server's: {}",
            of(|ours, peer| ours.megabytes / peer.megabytes)
        );
    }
}

fn embedded(example: &Path, model: &str) -> Cost {
    let started = Instant::now();
    let megabytes = search(example, &[("AGENTML_EMBEDDED_MODEL", model)]);
    Cost { seconds: started.elapsed().as_secs_f64(), megabytes }
}

/// The memory is the server's alone.
fn served(example: &Path, server: &str, gguf: &str) -> Cost {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut words = server.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(["--model", gguf, "--host", "127.0.0.1", "--port", &address.port().to_string()]);
    command.args("-c 4096 -np 1 --temp 0 --cache-ram 0 --offline --no-ui --no-warmup".split(' '));

    let started = Instant::now();
    let mut server =
        command.args(words).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut health = Command::new("curl");
    health.args([
        "--silent",
        "--fail",
        "--output",
        "/dev/null",
        &format!("http://{address}/health"),
    ]);
    while !health.status().unwrap().success() {
        assert!(server.try_wait().unwrap().is_none(), "llama-server has stopped");
        thread::sleep(5 * POLL);
    }
    let url = format!("http://{address}/v1");
    search(
        example,
        &[("AGENTML_MODEL", "openai/any"), ("OPENAI_API_KEY", "none"), ("OPENAI_BASE_URL", &url)],
    );
    let seconds = started.elapsed().as_secs_f64();
    let megabytes = peak_megabytes(&server).unwrap_or(f64::NAN);
    server.kill().unwrap();
    server.wait().unwrap();
    Cost { seconds, megabytes }
}

/// Runs the example with only these variables, checks its answer, and gives its peak memory.
fn search(example: &Path, variables: &[(&str, &str)]) -> f64 {
    let mut command = Command::new(example);
    command.env_clear().envs(variables.iter().copied()).arg("I need a flight from Boston to Paris");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut megabytes = f64::NAN;
    while child.try_wait().unwrap().is_none() {
        megabytes = peak_megabytes(&child).unwrap_or(megabytes);
        thread::sleep(POLL);
    }
    let output = child.wait_with_output().unwrap();
    let answer = String::from_utf8_lossy(&output.stdout);
    let event = answer.split_once("IntentFlightSearch").map_or("", |(_, event)| event);
    assert!(event.contains("Boston") && event.contains("Paris"), "{output:?}");
    megabytes
}

fn peak_megabytes(child: &Child) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// The median and the range.
fn spread(figures: impl Iterator<Item = f64>) -> String {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    format!("{:.2} ({:.2} to {:.2})", figures[ROUNDS / 2], figures[0], figures[ROUNDS - 1])
}
