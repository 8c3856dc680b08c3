//! The compiler, through the API that build scripts use.

mod approvals;
mod call_policies;
mod callbacks;
mod chats;
mod codes;
mod dialect;
mod editor;
mod expressions;
mod files;
mod flows;
mod goldens;
mod hangs;
mod locks;
mod namespaces;
mod policies;
mod positions;
mod recovery;
mod robustness;
mod rust_types;
mod schemas;

use std::fs;

use agentml_build::{Builder, Diagnostic, Error, Expansion};
use tempfile::TempDir;

const ROOT: &str = r#"<agentml xmlns="github.com/agentflare-ai/agentml" xmlns:rs="urn:agentml:rust" use:events="events.json">"#;

/// A document with this body, which starts on line 2.
fn document(body: &str) -> String {
    format!("{ROOT}\n{body}\n</agentml>\n")
}

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    folder
}

/// Compiles the first of `files`.
fn expand_files(files: &[(&str, &[u8])]) -> Result<Expansion, Error> {
    Builder::new().expand(folder(files).path().join(files[0].0))
}

fn expand(document: &str) -> Result<Expansion, Error> {
    expand_files(&[("agent.aml", document.as_bytes())])
}

#[track_caller]
fn only_error(result: Result<Expansion, Error>) -> Diagnostic {
    let Err(error) = result else { panic!("it compiles") };
    let mut errors =
        error.diagnostics().iter().filter(|it| it.level() == agentml_build::Level::Error);
    match (errors.next(), errors.next()) {
        (Some(only), None) => only.clone(),
        _ => panic!("{error}"),
    }
}
