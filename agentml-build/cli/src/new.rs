//! `agentml new`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::origin::{Origin, cargo};

macro_rules! template {
    ($($file:literal),*) => { [$(($file, include_str!(concat!("../template/", $file)))),*] };
}

const FILES: [(&str, &str); 5] =
    template!("results.yaml", "src/agent.aml", "src/main.rs", "src/shop.rs", "src/tests.rs");

#[derive(Args)]
pub(crate) struct Options {
    /// The folder to make, whose name the crate takes
    name: PathBuf,
}

pub(crate) fn run(Options { name: folder }: &Options) -> Result<String> {
    let origin = Origin::find()?;
    ensure!(!folder.exists(), "{} is there already: choose another name", folder.display());
    let is_taken = |name: &std::ffi::OsStr| {
        ["agentml-runtime", "agentml-serve", "tokio"].iter().any(|own| name == *own)
    };
    ensure!(
        !folder.file_name().is_some_and(is_taken),
        "the crate will depend on one of that name: choose another"
    );
    // Cargo checks the name, starts a repository, and joins any workspace around the folder.
    let made = cargo().args(["new", "--quiet", "--bin", "--"]).arg(folder).status();
    ensure!(
        made.context("cannot run Cargo")?.success(),
        "Cargo could not make {}",
        folder.display()
    );

    for (file, text) in FILES {
        fs::write(folder.join(file), text).with_context(|| format!("cannot write {file}"))?;
    }
    let manifest = folder.join("Cargo.toml");
    let [runtime, serve] =
        ["agentml-runtime", "agentml-runtime/serve"].map(|folder| origin.keys(folder));
    let dependencies = format!(
        r#"[dependencies]
agentml-runtime = {{ {runtime} }}
# agentml-serve = {{ {serve} }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}
"#
    );
    let text = fs::read_to_string(&manifest)?.replacen("[dependencies]\n", &dependencies, 1);
    fs::write(&manifest, text)?;

    let folder = folder.display();
    Ok(format!(
        "Made {folder}. Its agent is src/agent.aml. In that folder:

  agentml run src/agent.aml --tools results.yaml    talks to it
  agentml dev src/agent.aml --tools results.yaml    shows it at work while you edit
  cargo test                                        tests it, with no key
"
    ))
}
