//! The program in which `agentml run` and `agentml dev` run a compiled chart.
//!
//! It holds one machine, and moves it only on an order from the command line. That keeps the conversation's past, and
//! decides which calls are really made, so an edit can put a new program in this one's place.

mod calls;
mod exchange;
mod moment;
mod server;
mod subject;
pub(crate) mod wire;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use self::subject::Loader;
use self::wire::Report;
use crate::chart::{Chart, Provider};
use crate::services::model::{HttpModel, Model};

/// A model on its way, for use in place of the one that the environment names.
pub type Loading = BoxFuture<'static, Result<Arc<dyn Model>, String>>;

/// Takes orders on standard input until that ends, and reports on standard output.
pub fn serve<C: Chart>(model: Option<Loading>) -> ExitCode {
    server::run(Loader::of::<C>(), model)
}

/// Whether the environment has any of the variables by which the provider of this name is reached. Ollama needs none.
pub fn is_set_up(provider: &str) -> bool {
    let all = [Provider::OpenAi, Provider::Anthropic, Provider::Gemini, Provider::Ollama];
    all.into_iter().find(|own| own.to_string() == provider).is_some_and(HttpModel::is_set_up)
}

/// If the command line has gone, the end of the input is about to say so.
fn report(report: &Report) {
    let line = serde_json::to_string(report).expect("every key is a string") + "\n";
    _ = io::stdout().write_all(line.as_bytes());
}
