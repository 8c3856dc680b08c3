//! The program in which `agentml run`, `agentml dev` and evaluations hold a compiled chart.
//!
//! It moves a machine only on an order from its driver. That keeps the conversation's past, and decides which calls
//! are really made, so an edit can put a new program in this one's place.

mod calls;
mod catalog;
mod consult;
mod evidence;
mod exchange;
mod moment;
mod program;
mod server;
mod stdio;
mod subject;
pub(crate) mod wire;

use std::process::ExitCode;

pub use self::program::{Channel, Loading, Program};
use crate::chart::{Chart, Provider};
use crate::services::model::HttpModel;

/// Takes orders on standard input until that ends, and reports on standard output.
pub fn serve<C: Chart>(embedded: Option<Loading>) -> ExitCode {
    let mut program = Program::of_chart::<C>();
    if let Some(loading) = embedded {
        program.supply(wire::EMBEDDED_MODEL, loading);
    }
    stdio::serve(program)
}

/// Whether the environment has any of the variables by which the provider of this name is reached. Ollama needs none.
pub fn is_set_up(provider: &str) -> bool {
    let all = [Provider::OpenAi, Provider::Anthropic, Provider::Gemini, Provider::Ollama];
    all.into_iter().find(|own| own.to_string() == provider).is_some_and(HttpModel::is_set_up)
}
