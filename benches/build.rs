//! Compiles the charts that differ only in size.

mod ring;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=ring.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::create_dir_all(out.join("agentml"))?;
    for states in [100, 1000] {
        let path = out.join(format!("ring_{states}.scxml"));
        fs::write(&path, ring::document(states))?;
        // Not `compile`, which would watch a file that each run of this script writes anew.
        let code = agentml_build::Builder::new().expand(path)?.code;
        fs::write(out.join(format!("agentml/ring_{states}.rs")), code)?;
    }
    Ok(())
}
