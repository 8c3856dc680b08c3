//! Makes a module of each page's Rust, in a folder of its own with the files that the page shows.

#[path = "src/page.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod page;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use page::Page;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../README.md\ncargo::rerun-if-changed=../../docs");
    agentml_build::compile("../../examples/refund/refund.aml")?;

    // A file that a page no longer shows must not be found.
    let out = PathBuf::from(env::var("OUT_DIR")?).join("pages");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    let mut modules = String::new();
    for page in page::compiled()? {
        let stem = page.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.to_lowercase().replace('-', "_");
        page.write_files(&out.join(&name))?;
        // The macro looks for a document beside the file that calls it.
        let source = out.join(&name).join("src/page.rs");
        fs::write(&source, items(&page)?)?;
        writeln!(modules, "pub(crate) mod {name} {{ include!({source:?}); }}")?;
    }
    Ok(fs::write(out.join("all.rs"), modules)?)
}

/// A program stands as it is, and its tests run. A fragment gets the names in `given`, and is only compiled.
fn items(page: &Page) -> Result<String, Box<dyn Error>> {
    let (mut programs, mut items) = (Vec::<String>::new(), String::new());
    for block in page.blocks().into_iter().filter(|block| block.language == "rust") {
        let (line, code) = (block.line, block.code);
        if code.contains("agentml_runtime::agentml!") || code.contains("include_agent!") {
            programs.push(code);
        } else if code.contains("#[tokio::") || code.contains("#[test]") {
            let orphan = format!("{}:{line}: no program comes before this", page.path.display());
            programs.last_mut().ok_or(orphan)?.push_str(&code);
        } else {
            writeln!(
                items,
                "async fn line_{line}(given: crate::given::Given) -> anyhow::Result<()> {{
                    use crate::given::*;
                    let Given {{ agent, event, key, machine, refunds, text }} = given;
                    {{\n{code}\n}}
                    Ok(())
                }}"
            )?;
        }
    }
    for (number, program) in (1..).zip(programs) {
        writeln!(items, "pub(crate) mod program_{number} {{\n{program}\n}}")?;
    }
    Ok(items)
}
