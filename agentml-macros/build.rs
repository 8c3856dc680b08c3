//! Has Cargo watch a folder for the macro, which on stable Rust can only name files that exist.
//!
//! The macro links each missing lock file into it. When one appears, Cargo builds this crate and its users again.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, fs};

fn main() {
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("awaited");
    // Every user of the macro is about to be built again, and will add the links that it still needs.
    _ = fs::remove_dir_all(&folder);
    let is_ready = fs::create_dir(&folder)
        .and_then(|()| fs::File::open(&folder)?.set_modified(SystemTime::UNIX_EPOCH))
        .is_ok();
    println!("cargo::rerun-if-changed=build.rs");
    if is_ready {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
}
