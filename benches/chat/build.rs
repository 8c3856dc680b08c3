//! Compiles the airline chart beside the corpus's files, which it names.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const CHART: &str = "../../tests/corpus/airline.aml";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=AGENTML_CORPUS");
    let corpus = env::var_os("AGENTML_CORPUS")
        .ok_or("set AGENTML_CORPUS to the folder that holds `tau-airline`")?;
    let corpus = PathBuf::from(corpus).join("tau-airline");
    println!("cargo::rustc-env=AIRLINE_CORPUS={}", corpus.canonicalize()?.display());

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let named = ["policy.md", "tools.json", "flight-status.json"].map(|name| corpus.join(name));
    for file in named.into_iter().chain([CHART.into()]) {
        println!("cargo::rerun-if-changed={}", file.display());
        let (copy, bytes) = (out.join(file.file_name().ok_or("no file name")?), fs::read(&file)?);
        // Cargo watches the copies too, so writing one again would cause another build.
        if fs::read(&copy).ok().as_ref() != Some(&bytes) {
            fs::write(copy, bytes)?;
        }
    }
    Ok(agentml_build::compile(out.join("airline.aml"))?)
}
