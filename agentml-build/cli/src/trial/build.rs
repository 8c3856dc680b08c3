//! Building a document's program with Cargo, in a crate that is kept in the cache.

use std::cell::Cell;
use std::env;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use agentml_build::__private::TrialProgram;
use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::ModelChoice;
use crate::origin::{Origin, cargo};

/// The versions that this command was tested with.
const LOCK: &str = include_str!(concat!(env!("OUT_DIR"), "/Cargo.lock"));
/// Unoptimised, these make the embedded model unusably slow.
const OPTIMISED: [&str; 2] = ["agentml-embedded", "candle-core"];

/// A copy of a program, which the next build leaves alone. It is deleted when this is dropped.
pub(crate) struct Executable {
    pub(super) path: PathBuf,
    _folder: TempDir,
}

/// `progress` gets each line of Cargo's own account.
pub(crate) async fn build(
    document: &Path,
    program: &TrialProgram,
    model: &ModelChoice,
    progress: impl Fn(&str),
) -> Result<Executable> {
    let cache =
        env::var_os("AGENTML_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(dirs::cache_dir()?.join("agentml")));
    let cache =
        std::path::absolute(cache.context("there is no cache folder: set AGENTML_CACHE_DIR")?)?;
    let document = fs::canonicalize(document)?;
    let name = format!("agent-{:08x}", crc32fast::hash(document.as_os_str().as_encoded_bytes()));
    let folder = cache.join("builds").join(&name);
    let unwritable = || format!("cannot write to {}", folder.display());

    // Another command may be building another version of this document.
    let turn =
        fs::create_dir_all(folder.join("src")).and_then(|()| File::create(folder.join("turn")));
    let turn = turn.with_context(unwritable)?;
    let _turn = tokio::task::spawn_blocking(|| turn.lock().map(|()| turn)).await??;
    let manifest = manifest(&name, program, model, &Origin::find()?);
    write_crate(&folder, &manifest, program, model).with_context(unwritable)?;

    // All documents share one target folder, so that only the first builds the runtime.
    let target = env::var_os("CARGO_TARGET_DIR")
        .map_or(Ok(cache.join("builds/target")), std::path::absolute)?;
    let built = run_cargo(&folder, &target, progress).await?;
    let copies =
        tempfile::Builder::new().prefix("running-").tempdir_in(&folder).with_context(unwritable)?;
    let path = copies.path().join(built.file_name().unwrap_or_default());
    fs::copy(&built, &path).with_context(unwritable)?;
    Ok(Executable { path, _folder: copies })
}

pub(crate) async fn build_showing_progress(
    document: &Path,
    program: &TrialProgram,
    model: &ModelChoice,
) -> Result<Executable> {
    let style =
        ProgressStyle::with_template("{spinner} Building the agent, {elapsed}: {wide_msg}")?;
    let (bar, steps) = (ProgressBar::new_spinner().with_style(style), Cell::new(0));
    let progress = |line: &str| {
        // After an edit there is one line, for the document's own crate.
        if steps.replace(steps.get() + 1) == 1 {
            let note = "The first build takes a few minutes. Later ones take seconds.";
            bar.suspend(|| _ = writeln!(io::stderr(), "{note}"));
        }
        if io::stderr().is_terminal() {
            bar.enable_steady_tick(Duration::from_millis(100));
            bar.set_message(line.to_owned());
        } else {
            _ = writeln!(io::stderr(), "{line}");
        }
    };
    let built = build(document, program, model, progress).await;
    bar.finish_and_clear();
    built
}

fn manifest(name: &str, program: &TrialProgram, model: &ModelChoice, origin: &Origin) -> String {
    let features = json!(program.features.iter().chain(&["trial"]).collect::<Vec<_>>());
    let runtime = origin.keys("agentml-runtime");
    let mut manifest = format!(
        r#"[workspace]

[package]
name = "{name}"
edition = "2024"

[profile.dev]
debug = false

[dependencies]
agentml-runtime = {{ {runtime}, default-features = false, features = {features} }}
"#
    );
    if *model == ModelChoice::Embedded {
        let embedded = origin.keys("agentml-runtime/embedded");
        manifest += &format!("agentml-embedded = {{ {embedded} }}\n\n[profile.dev.package]\n");
        let profile = "{ opt-level = 3, debug-assertions = false, overflow-checks = false }";
        manifest.extend(OPTIMISED.map(|package| format!("{package} = {profile}\n")));
    }
    manifest
}

fn write_crate(
    folder: &Path,
    manifest: &str,
    program: &TrialProgram,
    model: &ModelChoice,
) -> io::Result<()> {
    let model = match model {
        ModelChoice::Embedded => "Some(Box::pin(agentml_embedded::deferred::from_env()))",
        _ => "None",
    };
    let main = format!(
        "#![allow(warnings)]

macro_rules! __agentml_runtime {{
    () => {{ use agentml_runtime as __agentml; }};
}}

fn main() -> std::process::ExitCode {{
    agentml_runtime::__private::trial::serve::<agent::Chart>({model})
}}

{}
",
        program.code
    );
    // Rewriting an unchanged file would make Cargo build the crate again.
    let is_current = |file: &str, text: &str| {
        fs::read(folder.join(file)).is_ok_and(|old| old == text.as_bytes())
    };
    if !is_current("Cargo.toml", manifest) {
        // Cargo has cut the last one down to what the last manifest needed.
        fs::write(folder.join("Cargo.lock"), LOCK)?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
    }
    if !is_current("src/main.rs", &main) {
        fs::write(folder.join("src/main.rs"), main)?;
    }
    Ok(())
}

/// Gives the path of the program.
async fn run_cargo(folder: &Path, target: &Path, progress: impl Fn(&str)) -> Result<PathBuf> {
    let mut cargo = tokio::process::Command::from(cargo());
    cargo
        .args([
            "build",
            "--color=never",
            "--message-format=json-render-diagnostics",
            "--target-dir",
        ])
        .arg(target);
    cargo.current_dir(folder).env("CARGO_TERM_PROGRESS_WHEN", "never").kill_on_drop(true);
    let cargo = cargo.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut cargo = cargo
        .context("cannot run Cargo, which builds the agent: install Rust from https://rustup.rs")?;
    let (mut stdout, stderr) =
        cargo.stdout.take().zip(cargo.stderr.take()).context("Cargo has no pipes")?;

    let (mut messages, mut complaints) = (String::new(), String::new());
    let account = async {
        let mut lines = BufReader::new(stderr).lines();
        while let Some(line) = lines.next_line().await? {
            match line.split_whitespace().next() {
                Some("Blocking" | "Compiling" | "Downloaded" | "Downloading" | "Updating") => {
                    progress(line.trim())
                }
                _ => complaints.extend([&line, "\n"]),
            }
        }
        Ok(())
    };
    tokio::try_join!(stdout.read_to_string(&mut messages), account)?;
    if !cargo.wait().await?.success() {
        bail!(
            "Cargo could not build the agent, in {}:\n{}",
            folder.display(),
            complaints.trim_end()
        );
    }
    let executable =
        |line| Some(serde_json::from_str::<Json>(line).ok()?["executable"].as_str()?.into());
    messages.lines().rev().find_map(executable).context("Cargo did not say where the program is")
}
