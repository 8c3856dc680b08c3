//! Compiles the corpora from their unedited files, and lists the modules for the tests.

#[path = "src/manifest.rs"]
mod manifest;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use agentml_build::Builder;

const ARCHITECT: &str = "agentml/agentml/examples/agent-architect/aml-agent.aml";
const STAND_IN: &str = r#"<agentml xmlns="github.com/agentflare-ai/agentml">
    <datamodel><data id="requirements"/></datamodel><final id="done"/></agentml>"#;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=AGENTML_CORPUS");
    let corpus = env::var_os("AGENTML_CORPUS")
        .ok_or("set AGENTML_CORPUS to the folder that holds `w3c` and `agentml`")?;
    let corpus = PathBuf::from(corpus);
    println!("cargo::rerun-if-changed={}", corpus.display());
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::create_dir_all(out.join("agentml"))?;

    let (mut w3c, mut runs) = (String::new(), String::new());
    for test in manifest::read(&corpus.join("w3c")).into_iter().filter(manifest::is_in_scope) {
        let code = Builder::new().lenient(&test["static_error"] == "yes").expand(&test.path)?.code;
        let module = include(&test.path, &code, &out, &mut w3c)?;
        writeln!(runs, "({:?}, final_state::<{module}::Chart>),", &test["file"])?;
    }
    fs::write(out.join("w3c.rs"), format!("{w3c}\nconst RUNS: &[(&str, Run)] = &[{runs}];"))?;

    // Whether the right ones compile is for the tests to say. Here, rustc sees the code of those that do.
    let mut agents = String::new();
    for agent in
        manifest::read(&corpus.join("agentml")).iter().filter(|agent| &agent["role"] == "head")
    {
        if let Ok(expansion) = Builder::new().expand(&agent.path) {
            include(&agent.path, &expansion.code, &out, &mut agents)?;
        }
    }
    fs::write(out.join("agents.rs"), agents)?;

    // The architect's own child needs an extension namespace, and has no part in its token counts.
    let architect = out.join("aml-agent.aml");
    fs::write(&architect, fs::read(corpus.join(ARCHITECT))?)?;
    fs::write(out.join("aml-engineer.aml"), STAND_IN)?;
    include(&architect, &Builder::new().expand(&architect)?.code, &out, &mut String::new())?;
    Ok(())
}

/// As `agentml_build::compile`, without passing other people's warnings on to Cargo.
fn include(
    document: &Path,
    code: &str,
    out: &Path,
    list: &mut String,
) -> Result<String, Box<dyn Error>> {
    let stem = document.file_stem().and_then(|stem| stem.to_str()).ok_or("a file has no name")?;
    fs::write(out.join(format!("agentml/{stem}.rs")), code)?;
    writeln!(list, "agentml_runtime::include_agent!({stem:?});")?;
    Ok(stem.replace('-', "_"))
}
