//! `agentml check`

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use agentml_build::__private::review;
use agentml_build::{Builder, Diagnostic, Level};
use clap::{Args, ValueEnum};
use serde_json::{Value as Json, json};

use crate::Failure;

#[derive(Args)]
pub(crate) struct Options {
    /// The .aml or .scxml files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only warn of code that SCXML lets fail at run time
    #[arg(long)]
    lenient: bool,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Also print each tool and function: who can cause it, under which checks and limits, and what untrusted text can reach
    #[arg(long)]
    explain_policies: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// With the marked source, on standard error
    #[default]
    Human,
    /// One object a line, on standard output
    Json,
}

pub(crate) fn run(options: &Options, out: &mut impl Write) -> Result<(), Failure> {
    let builder = Builder::new().lenient(options.lenient);
    let mut diagnostics: Vec<_> =
        options.files.iter().flat_map(|file| builder.check(file)).collect();
    // Several documents can share a child or a schema file.
    let mut seen = HashSet::new();
    diagnostics.retain(|diagnostic| seen.insert(diagnostic.to_string()));
    let errors = diagnostics.iter().filter(|it| it.level() == Level::Error).count();
    let warnings = diagnostics.len() - errors;

    match options.format {
        Format::Json => diagnostics
            .iter()
            .try_for_each(|diagnostic| writeln!(out, "{}", to_json(diagnostic)))?,
        Format::Human if diagnostics.is_empty() => {}
        Format::Human => {
            crate::print(&diagnostics)?;
            let count =
                |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
            writeln!(
                io::stderr(),
                "{} and {}; `agentml explain CODE` says more",
                count(errors, "error"),
                count(warnings, "warning")
            )?;
        }
    }
    if options.explain_policies {
        options.files.iter().try_for_each(|file| explain(file, options, out))?;
    }
    if errors > 0 || (options.deny_warnings && warnings > 0) {
        Err(Failure::Errors)
    } else {
        Ok(())
    }
}

/// A document that has errors is not explained, since its policies may not hold.
fn explain(file: &Path, options: &Options, out: &mut impl Write) -> io::Result<()> {
    let Some(functions) = review(file, options.lenient).output else { return Ok(()) };
    match options.format {
        Format::Json => {
            writeln!(out, "{}", json!({"file": file.to_string_lossy(), "calls": functions}))
        }
        Format::Human => {
            if options.files.len() > 1 {
                writeln!(out, "# {}\n", file.display())?;
            }
            crate::policies::print(&functions, out)
        }
    }
}

fn to_json(diagnostic: &Diagnostic) -> Json {
    let path = diagnostic.path().iter().map(|step| json!({"file": step.file.to_string_lossy(), "line": step.line, "text": step.text.trim_start()}));
    json!({
        "level": diagnostic.level().to_string(),
        "code": diagnostic.code(),
        "message": diagnostic.message(),
        "file": diagnostic.file().to_string_lossy(),
        "line": diagnostic.line(),
        "column": diagnostic.column(),
        "help": diagnostic.help(),
        "path": path.collect::<Json>(),
        "rendered": diagnostic.to_string(),
    })
}
