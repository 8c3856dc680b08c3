//! Each code's failing document gives its snapshot, and its near miss compiles cleanly.
//!
//! `TRYBUILD=overwrite cargo test --workspace` rewrites the snapshots.

use std::collections::BTreeSet;
use std::{env, fs};

use agentml_build::{Builder, Diagnostic, codes, explain};

fn diagnostics(path: &str) -> Vec<Diagnostic> {
    match Builder::new().expand(path) {
        Ok(expansion) => expansion.warnings.into_iter().chain(expansion.needs_script).collect(),
        Err(error) => error.diagnostics().to_vec(),
    }
}

pub(crate) fn render(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|diagnostic| format!("{diagnostic}\n")).collect()
}

/// Whether `found` is what the file holds.
pub(crate) fn matches_snapshot(path: &str, found: &str) -> bool {
    if env::var_os("TRYBUILD").is_some_and(|mode| mode == "overwrite") {
        fs::write(path, found).unwrap();
    }
    fs::read_to_string(path).is_ok_and(|expected| expected == found)
}

#[test]
fn each_failing_document_has_just_its_own_fault() {
    let failures = codes().filter_map(|code| {
        let found = diagnostics(&format!("codes/{code}/fail.aml"));
        let is_right = matches_snapshot(&format!("codes/{code}/fail.stderr"), &render(&found))
            && found.iter().map(Diagnostic::code).eq([code]);
        (!is_right).then(|| format!("{code}:\n{}", render(&found)))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn each_near_miss_compiles_cleanly() {
    let found: Vec<_> =
        codes().flat_map(|code| diagnostics(&format!("codes/{code}/pass.aml"))).collect();
    assert!(found.is_empty(), "{}", render(&found));
}

#[test]
fn each_code_is_explained_and_in_the_manual() {
    let folders = fs::read_dir("codes")
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(folders.collect::<BTreeSet<_>>(), codes().map(str::to_owned).collect());
    let manual = fs::read_to_string("../docs/diagnostics.md").unwrap();
    for code in codes() {
        assert!(
            explain(code).unwrap().split_once("This has the fault").unwrap().0.len() > 20,
            "{code}"
        );
        assert!(manual.contains(&format!("`{code}`")), "{code}");
    }
}

#[test]
fn the_examples_have_no_warnings() {
    let examples = [
        "custom_namespace/counter",
        "flight_search/flight_search",
        "refund/refund",
        "research/research",
        "reservation/reservation",
        "solver/src/solver",
        "two_agents/buyer",
        "two_agents/seller",
    ];
    for example in examples {
        assert_eq!(render(&diagnostics(&format!("../examples/{example}.aml"))), "");
    }
}
