//! The `agentml` command, as `cargo install` would build it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use agentml_runtime::serde_json::{self, Value as Json};

pub(crate) fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--release",
        "--locked",
        "--package=agentml-cli",
        "--message-format=json-render-diagnostics",
    ]);
    let output = cargo.stderr(Stdio::inherit()).output().unwrap();
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Json>();
    messages.find_map(|message| message.unwrap()["executable"].as_str().map(PathBuf::from)).unwrap()
}
