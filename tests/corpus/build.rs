//! Compiles the corpora from their files, and lists the modules for the tests.

#[path = "src/manifest.rs"]
mod manifest;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use agentml_build::Builder;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const OLD_ECHO: &str = "agentml-history/8dfaa25/examples/echo/echo.aml";
const SUPPORT: &str = "agentml-history/2d05486/examples/customer_support";

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=AGENTML_CORPUS");
    let corpus = env::var_os("AGENTML_CORPUS")
        .ok_or("set AGENTML_CORPUS to the folder that holds `w3c`, `agentml` and `tau-airline`")?;
    let corpus = PathBuf::from(corpus);
    println!("cargo::rerun-if-changed={}", corpus.display());
    println!("cargo::rerun-if-changed=namespaces");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::create_dir_all(out.join("agentml"))?;
    compile_w3c(&corpus.join("w3c"), &out)?;
    compile_airline(&corpus.join("tau-airline"), &out)?;
    compile_agents(&corpus.join("agentml"), &out)
}

fn compile_airline(folder: &Path, out: &Path) -> Result<()> {
    println!("cargo::rerun-if-changed=airline.aml");
    let (beside, chart) = (out.join("airline"), out.join("airline/airline.aml"));
    copy(folder, &beside)?;
    copy(Path::new("airline.aml"), &chart)?;
    include(&chart, false, out, &mut String::new()).map(drop)
}

fn compile_w3c(folder: &Path, out: &Path) -> Result<()> {
    let (mut modules, mut runs, mut served) = (String::new(), String::new(), String::new());
    for test in manifest::read(folder).into_iter().filter(manifest::is_in_scope) {
        let module = include(&test.path, &test["static_error"] == "yes", out, &mut modules)?;
        match test["needs"].contains("basic-http") {
            true => writeln!(served, "({:?}, over_http::<{module}::Chart>),", &test["file"])?,
            false => writeln!(runs, "({:?}, final_state::<{module}::Chart>),", &test["file"])?,
        }
    }
    let lists = format!(
        "const RUNS: &[(&str, Run)] = &[{runs}]; const SERVED: &[(&str, Serve)] = &[{served}];"
    );
    Ok(fs::write(out.join("w3c.rs"), modules + &lists)?)
}

fn compile_agents(folder: &Path, out: &Path) -> Result<()> {
    // A copy, as a crate that declares the namespaces which are not built in.
    let declared = out.join("declared");
    copy(folder, &declared)?;
    copy(Path::new("namespaces"), &declared)?;
    fs::write(declared.join("Cargo.toml"), "")?;

    let mut modules = String::new();
    for agent in
        manifest::read(&declared).iter().filter(|it| &it["role"] == "head" && &it["errors"] == "-")
    {
        include(&agent.path, false, out, &mut modules)?;
    }
    fs::write(out.join("old_echo.aml"), fs::read(folder.join(OLD_ECHO))?)?;
    include(&out.join("old_echo.aml"), false, out, &mut modules)?;

    let patched = out.join("patched");
    copy(&folder.join(SUPPORT), &patched)?;
    for specialist in ["flight", "hotel", "car", "excursion"] {
        let path = patched.join(format!("specialists/{specialist}_specialist.aml"));
        let document = fs::read_to_string(&path)?
            .replace(
                "<memory:query ",
                r#"<memory:query xmlns:rs="urn:agentml:rust" rs:allow="untrusted-input" "#,
            )
            .replace("<datamodel>", &format!(r#"<datamodel><data id="{specialist}_results"/>"#));
        fs::write(path, document)?;
    }
    include(&patched.join("customer_support.aml"), true, out, &mut modules)?;
    Ok(fs::write(out.join("agents.rs"), modules)?)
}

/// Unlike `fs::copy`, it leaves a read-only corpus's permissions behind.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        return Ok(fs::write(to, fs::read(from)?)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(name))
    })
}

/// As `agentml_build::compile`, without passing other people's warnings on to Cargo.
fn include(document: &Path, lenient: bool, out: &Path, list: &mut String) -> Result<String> {
    let code = Builder::new().lenient(lenient).expand(document)?.code;
    let stem = document.file_stem().and_then(|stem| stem.to_str()).ok_or("a file has no name")?;
    fs::write(out.join(format!("agentml/{stem}.rs")), code)?;
    writeln!(list, "agentml_runtime::include_agent!({stem:?});")?;
    Ok(stem.replace('-', "_"))
}
