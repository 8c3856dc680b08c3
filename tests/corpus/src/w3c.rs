//! The W3C's conformance tests for SCXML.

use std::collections::BTreeMap;

use agentml_build::Builder;
use agentml_runtime::extension::{Http, Inbox};
use agentml_runtime::testing::stepwise::{paused, take_one};
use agentml_runtime::{Chart, Dispatch, Error, Machine, NoHost, Session};

use crate::manifest::{Row, is_in_scope};

type Run = fn(bool) -> String;
type Serve = fn() -> String;

include!(concat!(env!("OUT_DIR"), "/w3c.rs"));

/// Runs a chart on a simulated clock until nothing can move it.
fn run<C: Chart>() -> Result<Machine<C>, Error> {
    let mut machine = Machine::<C>::builder("w3c").start()?;
    while let Some(deadline) = machine.next_deadline() {
        machine.advance(deadline.duration_since(machine.now()).unwrap())?;
    }
    Ok(machine)
}

/// As [`run`], but from a checkpoint after every macrostep, its children's included.
fn run_restoring<C: Chart>() -> Result<Machine<C>, Error> {
    let mut machine = paused(Machine::<C>::builder("w3c")).start()?;
    loop {
        machine = paused(Machine::builder("")).restore(&machine.checkpoint()?)?;
        match (take_one(&mut machine)?, machine.next_deadline()) {
            (true, _) => {}
            (false, Some(deadline)) => {
                machine.advance(deadline.duration_since(machine.now()).unwrap())?
            }
            (false, None) => return Ok(machine),
        }
    }
}

fn final_state<C: Chart<State: ToString>>(restoring: bool) -> String {
    match if restoring { run_restoring::<C>() } else { run::<C>() } {
        Ok(machine) if machine.is_done() => {
            machine.active().map(|state| state.to_string()).collect()
        }
        Ok(machine) => format!("stuck: {machine:?}"),
        Err(error) => error.to_string(),
    }
}

/// Runs a chart that posts events to itself over loopback.
#[tokio::main(flavor = "current_thread")]
async fn over_http<C: Chart<State: ToString> + Dispatch<NoHost>>() -> String {
    let inbox = Inbox::bind("127.0.0.1:0", "peer").await.unwrap();
    let builder =
        Session::<C>::builder().extension("http", Http::new().allow(&inbox.url()).unwrap());
    let mut session = builder.inbox(inbox).on_log(|_| {}).start().await.unwrap();
    while session.wait().await.unwrap().is_some() {}
    session.machine().active().map(|state| state.to_string()).collect()
}

fn tests() -> impl Iterator<Item = Row> {
    crate::corpus("w3c").into_iter().filter(is_in_scope)
}

#[test]
fn every_test_reaches_pass_also_when_restored_between_macrosteps() {
    let ends = RUNS
        .iter()
        .flat_map(|(file, run)| [false, true].map(|restoring| (file, restoring, run(restoring))));
    let failed: Vec<_> = ends.filter(|(.., end)| end != "pass").collect();
    assert!(failed.is_empty(), "{failed:#?}");
    assert_eq!(RUNS.len() + SERVED.len(), tests().count());
}

#[test]
fn every_basic_http_test_reaches_pass() {
    let ends = SERVED.iter().map(|(file, serve)| (file, serve()));
    let failed: Vec<_> = ends.filter(|(_, end)| end != "pass").collect();
    assert!(failed.is_empty() && SERVED.len() == 11, "{failed:#?}");
}

#[test]
fn just_the_tests_with_a_static_error_need_lenient() {
    let is_misjudged =
        |test: &Row| Builder::new().expand(&test.path).is_err() != (&test["static_error"] == "yes");
    let misjudged: Vec<_> = tests().filter(is_misjudged).map(|test| test.path).collect();
    assert!(misjudged.is_empty(), "{misjudged:#?}");
}

#[test]
fn the_manual_states_the_counts() {
    let mut counts: BTreeMap<String, [usize; 3]> = BTreeMap::new();
    for test in tests() {
        let expansion = Builder::new().lenient(true).expand(&test.path).unwrap();
        let [files, native, lenient] = counts.entry(test["conformance"].to_owned()).or_default();
        *files += 1;
        *native += usize::from(crate::is_native(&expansion));
        *lenient += usize::from(&test["static_error"] == "yes");
    }
    assert_eq!(counts["mandatory"][0], 160);
    let manual = std::fs::read_to_string("../../docs/conformance.md").unwrap();
    for (kind, [files, native, lenient]) in counts {
        let row = format!("| {kind} | {files} of {files} | {native} | {lenient} |");
        assert!(manual.contains(&row), "docs/conformance.md should say {row}");
    }
}
