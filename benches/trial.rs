//! How long `agentml run` and `agentml dev` keep a user waiting, beside Cargo on the crate that `agentml new` makes.

mod release;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use agentml_runtime::serde_json::{self, Value as Json};

const ROUNDS: usize = 9;
const DOCUMENT: &str = "src/agent.aml";

/// A new user's crate and cache.
struct User {
    folder: PathBuf,
    /// No model is asked. This only keeps the embedded one from being chosen.
    provider: TcpListener,
}

impl User {
    fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(arguments)
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        command
            .env_remove("CARGO_TARGET_DIR")
            .env_remove("CARGO_INCREMENTAL")
            .env_remove("AGENTML_MODEL");
        command
            .env("AGENTML_CACHE_DIR", self.folder.with_file_name("cache"))
            .env("OPENAI_API_KEY", "none");
        command
            .env("OPENAI_BASE_URL", format!("http://{}/v1", self.provider.local_addr().unwrap()));
        command
    }

    fn seconds(&self, program: impl AsRef<Path>, arguments: &[&str]) -> f64 {
        let start = Instant::now();
        let output = self.command(program, arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        start.elapsed().as_secs_f64()
    }

    fn edit_prompt(&self) {
        let text = fs::read_to_string(self.folder.join(DOCUMENT)).unwrap();
        assert!(text.contains("Be brief."));
        fs::write(self.folder.join(DOCUMENT), text.replace("Be brief.", "Be brief. Be kind."))
            .unwrap();
    }
}

fn median(round: impl FnMut() -> f64) -> f64 {
    let mut times: Vec<_> = std::iter::repeat_with(round).take(ROUNDS).collect();
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}

/// Sends a request to the page at `url`, and gives the lines of the answer.
fn request(
    url: &str,
    method: &str,
    path: &str,
    body: &str,
) -> impl Iterator<Item = String> + use<> {
    let (address, secret) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    write!(stream, "{method} /{secret}{path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
    BufReader::new(stream).lines().map(Result::unwrap)
}

/// The time from a save until the conversation goes on in the new version.
fn edit_in_dev(user: &User, agentml: &Path) -> f64 {
    let mut dev = user.command(agentml, &["dev", DOCUMENT]).spawn().unwrap();
    let opening = BufReader::new(dev.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = opening.strip_prefix("Open ").unwrap();
    let updates = request(url, "GET", "updates", "");
    let mut updates =
        updates.filter_map(|line| serde_json::from_str::<Json>(line.strip_prefix("data: ")?).ok());
    let mut await_step = |title: &str| {
        let found = updates.find(|update| {
            assert_eq!(update["live"]["problems"], Json::Array(Vec::new()));
            update["steps"][0]["title"] == title
        });
        assert!(found.is_some(), "`agentml dev` has ended");
    };
    await_step("start");
    request(url, "POST", "act", r#"{"action": "wait", "time": "1s"}"#).for_each(drop);
    let seconds = median(|| {
        let start = Instant::now();
        user.edit_prompt();
        await_step("edit");
        start.elapsed().as_secs_f64()
    });
    dev.kill().and_then(|()| dev.wait()).unwrap();
    seconds
}

fn main() {
    let (agentml, home, cargo) =
        (release::build(&["--package=agentml-cli"]), tempfile::tempdir().unwrap(), env!("CARGO"));
    let user = User {
        folder: home.path().to_owned(),
        provider: TcpListener::bind("127.0.0.1:0").unwrap(),
    };
    user.seconds(&agentml, &["new", "shop"]);
    let user = User { folder: home.path().join("shop"), ..user };
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../Cargo.lock"), user.folder.join("Cargo.lock"))
        .unwrap();

    let run = || user.seconds(&agentml, &["run", DOCUMENT]);
    let cargo_run = || user.seconds(cargo, &["run"]);
    println!("first run: {:.0} s; `cargo run`: {:.0} s", run(), cargo_run());
    println!("later runs: {:.2} s; `cargo run`: {:.2} s", median(run), median(cargo_run));

    let live = edit_in_dev(&user, &agentml);
    let built = median(|| {
        user.edit_prompt();
        user.seconds(cargo, &["build"])
    });
    println!(
        "an edited prompt is live in: {live:.2} s; `cargo build`: {built:.2} s; ratio {:.2}",
        live / built
    );
}
