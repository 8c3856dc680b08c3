//! Tests on documents that other people wrote, which are not in this repository.
#![cfg(test)]

mod agents;
mod airline;
mod manifest;
mod namespaces;
mod tokens;
mod w3c;

use std::path::Path;

use agentml_build::Expansion;

fn corpus(name: &str) -> Vec<manifest::Row> {
    manifest::read(&Path::new(env!("AGENTML_CORPUS")).join(name))
}

fn is_native(expansion: &Expansion) -> bool {
    expansion.needs_script.is_none()
}
