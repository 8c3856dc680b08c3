//! `.ci/install` builds and tests the crate, by following the tutorial.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::{agentml, checkout};

#[test]
fn the_crate_depends_on_the_checkout_that_the_command_came_from() {
    let folder = tempfile::Builder::new().prefix("a user's folder").tempdir().unwrap();
    agentml(folder.path(), &["new", "my-shop"], "").succeeded();
    let made = folder.path().join("my-shop");
    agentml(&made, &["check", "--deny-warnings", "src/agent.aml"], "").succeeded();

    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline"])
        .current_dir(made)
        .output();
    let metadata: Value = serde_json::from_slice(&metadata.unwrap().stdout).unwrap();
    let runtime = metadata["packages"][0]["dependencies"][0]["path"].as_str().unwrap();
    assert_eq!(
        fs::canonicalize(runtime).unwrap(),
        fs::canonicalize(checkout().join("agentml-runtime")).unwrap()
    );
}

#[test]
fn a_bad_name_or_a_folder_that_is_there_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("shop")).unwrap();
    agentml(folder.path(), &["new", "shop"], "").failed_with("shop is there already");
    agentml(folder.path(), &["new", "my shop"], "").failed_with("invalid character ` `");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read_dir(folder.path().join("shop")).unwrap().count(), 0);
}
