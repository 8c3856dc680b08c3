//! A lock file accepts and refuses the edits that `docs/deploys.md` says it does.

use std::fs;

use agentml_build::__private::{lock, lock_path};

const RELEASED: &str = include_str!(concat!(env!("OUT_DIR"), "/pages/deploys/src/payout.aml"));
const NEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/pages/deploys/src/payout_v2.aml"));

/// The codes that `edited` gets, against the lock file of the page's first release.
fn codes(edited: &str) -> Vec<&'static str> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("payout.aml");
    fs::write(&path, RELEASED).unwrap();
    fs::write(lock_path(&path), lock(&path, false, false).output.unwrap()).unwrap();
    fs::write(&path, edited).unwrap();
    agentml_build::Builder::new().check(&path).iter().map(|found| found.code()).collect()
}

#[test]
fn a_rename_must_be_declared() {
    let renamed = |attributes| codes(&RELEASED.replace(r#"id="review""#, attributes));
    assert_eq!(renamed(r#"id="staff_review""#), ["stranded-conversation"]);
    assert_eq!(renamed(r#"id="staff_review" rs:was="review""#), [""; 0]);
}

#[test]
fn a_new_policy_needs_the_old_state_replaced() {
    assert_eq!(codes(NEXT), [""; 0]);
    let shortcut = NEXT.replace(r#"target="verifying""#, r#"target="pay_v2""#);
    assert_eq!(codes(&shortcut), ["stranded-conversation"]);
}
