//! `agentml run`

mod command;
mod input;
mod screen;
mod talk;

use std::io::{self, Write};

use agentml_build::__private::{Trial, trial};
use agentml_eval::trial::{Conversation, Link};
use agentml_runtime::__private::trial::Setup;

use crate::Failure;
use crate::trial::{ModelChoice, Options, Process, build_showing_progress};

pub(crate) async fn run(options: Options, out: &mut impl Write) -> Result<(), Failure> {
    let compilation = trial(&options.document.file, options.document.lenient);
    crate::print(&compilation.diagnostics)?;
    let Some(Trial { program: Some(program), .. }) = compilation.output else {
        return Err(Failure::Errors);
    };
    let routing = options.routing(&program, true)?;
    let model = ModelChoice::of(&program);
    if model != ModelChoice::Unneeded {
        writeln!(io::stderr(), "Model: {model}.")?;
    }

    let process =
        Process::start(build_showing_progress(&options.document.file, &program, &model).await?)?;
    let setup = Setup { model: model.source(), ..options.permissions.setup() };
    let mut conversation = Conversation::new(Link::ready(process.open(setup)).await?, routing);
    let result = talk::hold(&mut conversation, &options.data, out).await;
    process.stop().await;
    result
}
