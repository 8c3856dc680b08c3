//! A program of this workspace, as a user would build it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use agentml_runtime::serde_json::{self, Value as Json};

/// `target` is the options that name it to Cargo.
pub(crate) fn build(target: &[&str]) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--message-format=json-render-diagnostics"]);
    let output = cargo.args(target).stderr(Stdio::inherit()).output().unwrap();
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Json>();
    messages.find_map(|message| message.unwrap()["executable"].as_str().map(PathBuf::from)).unwrap()
}
