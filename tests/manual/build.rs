//! Makes a module of each page's Rust, beside the documents that the page shows.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const REFUND: &str = "../../examples/refund/refund.aml";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../README.md\ncargo::rerun-if-changed=../../docs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    agentml_build::compile(REFUND)?;
    fs::copy(REFUND, out.join("refund.aml"))?;
    fs::write(out.join("a.scxml"), "<scxml><final/></scxml>")?;

    let mut pages = vec![PathBuf::from("../../README.md")];
    for entry in fs::read_dir("../../docs")? {
        pages.push(entry?.path());
    }
    let mut modules = String::new();
    for page in pages {
        let name =
            page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
        writeln!(
            modules,
            "pub(crate) mod {name} {{ {} }}",
            items(&fs::read_to_string(&page)?, &out)?
        )?;
    }
    Ok(fs::write(out.join("pages.rs"), modules)?)
}

/// A program stands as it is, and its tests run. A fragment gets the names in `given`, and is only compiled.
fn items(page: &str, out: &Path) -> Result<String, Box<dyn Error>> {
    let (pieces, mut items) = (page.split("\n```").collect::<Vec<_>>(), String::new());
    for (number, pair) in pieces.chunks_exact(2).enumerate() {
        let (language, code) = pair[1].split_once('\n').ok_or("a block of code is empty")?;
        let caption = pair[0].trim_end().lines().last().unwrap_or_default();
        let file = caption.strip_prefix("`src/").and_then(|rest| rest.strip_suffix("`:"));
        match (language, file) {
            ("xml", Some(file)) => fs::write(out.join(file), code)?,
            ("rust", _) if code.contains("#[tokio::") => writeln!(items, "{code}")?,
            ("rust", _)
                if code.contains("agentml_runtime::agentml!")
                    || code.contains("include_agent!") =>
            {
                writeln!(items, "mod block_{number} {{\n{code}\n}}")?;
            }
            ("rust", _) => writeln!(
                items,
                "async fn block_{number}(given: crate::given::Given) -> anyhow::Result<()> {{
                    use crate::given::*;
                    let Given {{ agent, event, key, machine, refunds, text }} = given;
                    {{\n{code}\n}}
                    Ok(())
                }}"
            )?,
            _ => {}
        }
    }
    Ok(items)
}
