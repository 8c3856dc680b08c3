//! The `agentml` command.

mod check;
mod dev;
mod eval;
mod graph;
mod lsp;
mod new;
mod origin;
mod policies;
mod prompt;
mod run;
mod stamp;
mod tools;
mod trial;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use agentml_build::__private::{Outline, lock, lock_path, outline};
use agentml_build::{Builder, Diagnostic};
use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};
use tokio::signal;

/// Starts, runs, checks and explains AgentML agents.
///
/// It exits with 0 on success, 1 if a document has errors, and 2 on bad usage.
#[derive(Parser)]
#[command(name = "agentml", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a crate with a small agent and its test
    New(new::Options),
    /// Talk to an agent in the terminal
    Run(trial::Options),
    /// Talk to an agent in a web page, beside its chart, while you edit it
    Dev(dev::Options),
    /// Run a file of cases on one or more models, and report how often they pass
    Eval(Box<eval::Options>),
    /// Print an MCP server's tools, as a file for `<rs:tools src>`
    Tools(tools::Options),
    /// Report the errors and warnings of documents
    Check(check::Options),
    /// Print the Rust that a document compiles to
    Expand(Document),
    /// Print a diagram of a document's states and transitions
    Graph {
        #[command(flatten)]
        document: Document,
        /// The language of the diagram
        #[arg(long, value_enum, default_value_t)]
        format: graph::Format,
    },
    /// Print what a model is sent, with token counts
    Prompt {
        #[command(flatten)]
        document: Document,
        /// Only the requests that this state makes
        #[arg(long, value_name = "ID")]
        state: Option<String>,
    },
    /// Write FILE.lock, so that an edit that would strand a stored conversation fails the build
    Lock {
        #[command(flatten)]
        document: Document,
        /// Forget earlier versions, whose conversations have ended or may be refused
        #[arg(long)]
        force: bool,
    },
    /// Serve an editor, by the Language Server Protocol on standard input and output
    Lsp(lsp::Options),
    /// Say what the code of an error or a warning means
    Explain {
        /// The code; without one, all are listed
        #[arg(value_parser = PossibleValuesParser::new(agentml_build::codes()), hide_possible_values = true)]
        code: Option<String>,
    },
}

#[derive(Args)]
struct Document {
    /// An .aml or .scxml file
    file: PathBuf,
    /// Only warn of code that SCXML lets fail at run time
    #[arg(long)]
    lenient: bool,
}

enum Failure {
    /// They have been printed.
    Errors,
    /// An evaluation has trials that count neither way. Its report has been printed.
    Incomplete,
    Interrupted,
    Usage(String),
    Output(io::Error),
    Other(anyhow::Error),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

fn main() -> ExitCode {
    let (message, code) = match run(Cli::parse().command, &mut io::stdout().lock()) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Errors) => return ExitCode::FAILURE,
        Err(Failure::Incomplete) => return ExitCode::from(3),
        Err(Failure::Interrupted) => return ExitCode::from(130),
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            return ExitCode::FAILURE;
        }
        Err(Failure::Output(error)) => (error.to_string(), 1),
        Err(Failure::Other(error)) => (format!("{error:#}"), 1),
        Err(Failure::Usage(message)) => (message, 2),
    };
    eprintln!("error: {message}");
    ExitCode::from(code)
}

fn run(command: Command, out: &mut impl Write) -> Result<(), Failure> {
    let text = match command {
        Command::New(options) => new::run(&options)?,
        Command::Run(options) => return until_interrupted(run::run(options, out)),
        Command::Dev(options) => return until_interrupted(dev::run(options, out)),
        Command::Eval(options) => return until_interrupted(eval::run(*options, out)),
        Command::Tools(options) => return until_interrupted(tools::run(&options, out)),
        Command::Check(options) => return check::run(&options, out),
        Command::Lsp(options) => return Ok(lsp::run(&options, out)?),
        Command::Expand(document) => document.expand()?,
        Command::Graph { document, format } => graph::draw(&document.outline()?, format),
        Command::Prompt { document, state } => {
            prompt::show(&document.outline()?, state.as_deref()).map_err(Failure::Usage)?
        }
        Command::Lock { document, force } => document.lock(force)?,
        Command::Explain { code: Some(code) } => {
            agentml_build::explain(&code).unwrap_or_default().to_owned()
        }
        Command::Explain { code: None } => {
            agentml_build::codes().map(|code| format!("{code}\n")).collect()
        }
    };
    Ok(out.write_all(text.as_bytes())?)
}

/// Drops `work` on Ctrl-C, so that its processes and temporary files go with it.
fn until_interrupted(work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        #[cfg(unix)]
        let (mut stop, mut closed) = {
            use signal::unix::{SignalKind, signal};
            (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?)
        };
        #[cfg(windows)]
        let (mut stop, mut closed) =
            (signal::windows::ctrl_shutdown()?, signal::windows::ctrl_close()?);
        tokio::select! {
            result = work => result,
            _ = signal::ctrl_c() => Err(Failure::Interrupted),
            _ = stop.recv() => Err(Failure::Interrupted),
            _ = closed.recv() => Err(Failure::Interrupted),
        }
    });
    runtime.shutdown_background();
    result
}

impl Document {
    fn expand(&self) -> Result<String, Failure> {
        let expansion = Builder::new().lenient(self.lenient).expand(&self.file);
        print(expansion.as_ref().map_or_else(|error| error.diagnostics(), |it| &it.warnings))?;
        expansion.map(|it| it.code).map_err(|_| Failure::Errors)
    }

    fn lock(&self, force: bool) -> Result<String, Failure> {
        let (compilation, path) = (lock(&self.file, self.lenient, force), lock_path(&self.file));
        print(&compilation.diagnostics)?;
        let is_new = !path.exists();
        let written = fs::write(&path, compilation.output.ok_or(Failure::Errors)?);
        written.map_err(|error| {
            io::Error::other(format!("cannot write {}: {error}", path.display()))
        })?;
        if is_new {
            // Not every system lets Cargo watch for a file that is missing, but it does watch the document.
            let document = fs::File::options().append(true).open(&self.file);
            _ = document.and_then(|document| document.set_modified(SystemTime::now()));
        }
        Ok(format!("wrote {}\n", path.display()))
    }

    fn outline(&self) -> Result<Outline, Failure> {
        let compilation = outline(&self.file, self.lenient);
        print(&compilation.diagnostics)?;
        compilation.output.ok_or(Failure::Errors)
    }
}

fn print(diagnostics: &[Diagnostic]) -> io::Result<()> {
    diagnostics.iter().try_for_each(|diagnostic| writeln!(io::stderr(), "{diagnostic}\n"))
}
