//! How long an editor waits for `agentml lsp`, beside running `agentml check` after each edit. It builds that command first.

mod agent;
#[path = "../children.rs"]
mod children;
#[path = "../release.rs"]
mod release;

use std::fs;
use std::io::BufReader;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use agentml_runtime::serde_json::{Value as Json, json};
use lsp_server::{Message, Notification, Request};

use crate::children::children_cpu;

const ROUNDS: usize = 200;

fn main() {
    let (agentml, folder, files) =
        (release::build(&["--package=agentml-cli"]), tempfile::tempdir().unwrap(), agent::files());
    for (name, text) in &files {
        fs::write(folder.path().join(name), text).unwrap();
        println!("{name}: {} lines", text.lines().count());
    }
    let (path, text) = (folder.path().join(files[0].0), &files[0].1);
    let mistyped = text.replacen("booking.fare", "booking.fair", 1);

    for (what, text, problems) in
        [("with no fault", text, 0), ("with a misspelt field", &mistyped, 1)]
    {
        let mut server = Server::start(&agentml, &path, text);
        let waits = measure(|round| {
            assert_eq!(server.change(&format!("{text}<!-- {round} -->")), problems)
        });
        report(&format!("a change to its diagnostics, {what}"), waits, || server.stop());
    }

    let mut server = Server::start(&agentml, &path, text);
    let (line, before) =
        text[..text.rfind("refundable").unwrap()].lines().enumerate().last().unwrap();
    let at = json!({"textDocument": {"uri": server.uri}, "position": {"line": line, "character": before.len()}});
    let waits = measure(|_| {
        assert_eq!(server.request("textDocument/completion", &at)[0]["label"], "status")
    });
    report("completing a field", waits, || server.stop());

    let cpu = children_cpu();
    let check = |_| {
        assert!(
            Command::new(&agentml)
                .args(["check", "--deny-warnings"])
                .arg(&path)
                .status()
                .unwrap()
                .success()
        )
    };
    let waits = measure(check);
    report("`agentml check`, with no fault", waits, || children_cpu() - cpu);
}

/// The milliseconds that each round takes, from the least.
fn measure(mut round: impl FnMut(usize)) -> Vec<f64> {
    let timed = |number| {
        let start = Instant::now();
        round(number);
        start.elapsed().as_secs_f64() * 1000.0
    };
    let mut waits: Vec<_> = (0..ROUNDS).map(timed).collect();
    waits.sort_by(f64::total_cmp);
    waits
}

fn report(what: &str, waits: Vec<f64>, cpu_seconds: impl FnOnce() -> f64) {
    let (median, slow, cpu) =
        (waits[ROUNDS / 2], waits[ROUNDS * 99 / 100], cpu_seconds() * 1000.0 / ROUNDS as f64);
    println!("{what}: median {median:.1} ms, 99th percentile {slow:.1} ms, {cpu:.1} ms of CPU");
}

struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    uri: String,
    /// Numbers both requests and versions.
    counter: i32,
}

impl Server {
    fn start(agentml: &Path, document: &Path, text: &str) -> Self {
        let mut process = Command::new(agentml)
            .arg("lsp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut server =
            Self { process, output, uri: format!("file://{}", document.display()), counter: 0 };
        server.request("initialize", &json!({"capabilities": {}}));
        let item = json!({"uri": server.uri, "languageId": "agentml", "version": 0, "text": text});
        server.exchange(Notification::new(
            "textDocument/didOpen".into(),
            json!({"textDocument": item}),
        ));
        server
    }

    fn exchange(&mut self, message: impl Into<Message>) -> Json {
        message.into().write(self.process.stdin.as_mut().unwrap()).unwrap();
        match Message::read(&mut self.output).unwrap().unwrap() {
            Message::Response(response) => response.response_result.unwrap(),
            Message::Notification(notification) => notification.params,
            Message::Request(request) => panic!("{request:?}"),
        }
    }

    fn request(&mut self, method: &str, params: &Json) -> Json {
        self.counter += 1;
        self.exchange(Request::new(self.counter.into(), method.into(), params))
    }

    /// How many diagnostics are published for this text.
    fn change(&mut self, text: &str) -> usize {
        self.counter += 1;
        let params = json!({"textDocument": {"uri": self.uri, "version": self.counter}, "contentChanges": [{"text": text}]});
        let published = self.exchange(Notification::new("textDocument/didChange".into(), params));
        assert_eq!(published["version"], self.counter);
        published["diagnostics"].as_array().unwrap().len()
    }

    /// Ends it, and gives the seconds of CPU that it has used since it started.
    fn stop(mut self) -> f64 {
        let before = children_cpu();
        self.request("shutdown", &Json::Null);
        assert!(self.process.wait().unwrap().success());
        children_cpu() - before
    }
}
