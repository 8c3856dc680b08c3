//! What `run` and `dev` share: building a document into a program, and holding a conversation with that.

mod build;
mod conversation;
mod line;
mod model;
mod prepared;
mod process;
mod routing;
mod spelling;
mod time;
mod typed;
mod verdict;

use std::path::PathBuf;

use agentml_runtime::__private::trial::Setup;
use clap::Args;
use serde_json::{Map, Value as Json};

pub(crate) use self::build::{Executable, build};
pub(crate) use self::conversation::{Conversation, Setback, Step, Wake};
pub(crate) use self::line::Line;
pub(crate) use self::model::ModelChoice;
pub(crate) use self::process::Process;
pub(crate) use self::routing::{Question, Routing};
pub(crate) use self::time::{read_span, span};
pub(crate) use self::typed::{blank, payload_of_text, read_json};
pub(crate) use self::verdict::Verdict;
use crate::Document;

#[derive(Args)]
#[group(skip)]
pub(crate) struct Options {
    #[command(flatten)]
    pub(crate) document: Document,
    /// Prepared results of tools, in YAML or JSON. You are asked for any other
    #[arg(long, value_name = "FILE")]
    pub(crate) tools: Option<PathBuf>,
    /// Starting values of variables, as an object
    #[arg(long, value_name = "JSON", default_value = "{}", hide_default_value = true)]
    #[arg(value_parser = |text: &str| serde_json::from_str::<Map<String, Json>>(text))]
    pub(crate) data: Map<String, Json>,
    /// Pass this environment variable on to the agent's MCP servers
    #[arg(long, value_name = "NAME")]
    mcp_env: Vec<String>,
    /// Let a computed target of an HTTP `<send>` lie at or below this URL
    #[arg(long, value_name = "URL")]
    allow_url: Vec<String>,
}

impl Options {
    pub(crate) fn setup(&self) -> Setup {
        Setup {
            mcp_variables: self.mcp_env.clone(),
            allowed_urls: self.allow_url.clone(),
            ..Setup::default()
        }
    }
}
