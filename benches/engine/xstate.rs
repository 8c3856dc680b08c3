//! XState, in a Node process that runs a round whenever it is asked to.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::race::Contender;

/// Adds XState's machine for `chart` to the contenders, if it is installed.
pub fn beside(chart: &str, mut contenders: Vec<Contender>) -> Vec<Contender> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("xstate");
    if !folder.join("node_modules").is_dir() {
        println!(
            "{chart:<10} XState is left out until you run `npm install --prefix benches/xstate`"
        );
        return contenders;
    }
    let mut node = Command::new("node");
    node.arg(folder.join("race.mjs")).arg(chart).stdin(Stdio::piped()).stdout(Stdio::piped());
    #[expect(clippy::zombie_processes, reason = "it ends when its input is closed")]
    let mut node = node.spawn().expect("Node.js is installed");
    let mut answers = BufReader::new(node.stdout.take().unwrap()).lines();
    let mut round = move || {
        writeln!(node.stdin.as_mut().unwrap()).unwrap();
        answers.next().expect("XState's state is as expected").unwrap().parse().unwrap()
    };
    // It warms up before its first answer, which must not disturb the others' rounds.
    round();
    contenders.push(Contender { name: "XState", round: Box::new(round), is_in_process: false });
    contenders
}
