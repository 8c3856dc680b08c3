//! Notes where this build's sources are, so that the crates which the command makes can depend on the same ones.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable = |name| env::var_os(name).map(PathBuf::from).ok_or(io::ErrorKind::NotFound);
    let package = variable("CARGO_MANIFEST_DIR")?;
    let is_checkout =
        |folder: &&std::path::Path| folder.join("agentml-runtime/Cargo.toml").is_file();
    let checkout = package.ancestors().nth(2).filter(is_checkout);
    if let Some(checkout) = checkout {
        println!("cargo::rustc-env=AGENTML_CHECKOUT={}", checkout.display());
    }
    // A published package has a lock file of its own.
    let lock = checkout.unwrap_or(&package).join("Cargo.lock");
    println!("cargo::rerun-if-changed={}", lock.display());
    fs::write(variable("OUT_DIR")?.join("Cargo.lock"), fs::read(lock).unwrap_or_default())
}
