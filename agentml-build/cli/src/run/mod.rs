//! `agentml run`

mod command;
mod input;
mod screen;
mod talk;

use std::cell::Cell;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use agentml_build::__private::{Trial, TrialProgram, trial};

use indicatif::{ProgressBar, ProgressStyle};

use crate::Failure;
use crate::trial::{Conversation, Executable, ModelChoice, Options, Process, Routing, build};

pub(crate) async fn run(options: Options, out: &mut impl Write) -> Result<(), Failure> {
    let compilation = trial(&options.document.file, options.document.lenient);
    crate::print(&compilation.diagnostics)?;
    let Some(Trial { outline, program: Some(program), .. }) = compilation.output else {
        return Err(Failure::Errors);
    };
    let routing = Routing::new(&program, options.tools.as_deref(), true)?;
    let model = ModelChoice::of(&program);
    if model != ModelChoice::Unneeded {
        writeln!(io::stderr(), "Model: {model}.")?;
    }

    let executable = build_showing_progress(&options, &program, &model).await?;
    let mut conversation =
        Conversation::new(Process::start(executable, &options.setup()).await?, routing, &outline);
    let result = talk::hold(&mut conversation, &options.data, out).await;
    conversation.stop().await;
    result
}

async fn build_showing_progress(
    options: &Options,
    program: &TrialProgram,
    model: &ModelChoice,
) -> anyhow::Result<Executable> {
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
    let built = build(&options.document.file, program, model, progress).await;
    bar.finish_and_clear();
    built
}
