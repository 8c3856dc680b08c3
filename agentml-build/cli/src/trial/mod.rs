//! What `run`, `dev` and `eval` share: building a document into a program, and starting that.

mod build;
mod model;
mod process;

use std::path::PathBuf;

use agentml_build::__private::TrialProgram;
use agentml_eval::trial::{Prepared, Routing};
use agentml_runtime::__private::trial::{Callable, CallableKind, Setup};
use clap::Args;
use serde_json::{Map, Value as Json, json};

pub(crate) use self::build::{Executable, build, build_showing_progress};
pub(crate) use self::model::ModelChoice;
pub(crate) use self::process::Process;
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
    #[command(flatten)]
    pub(crate) permissions: Permissions,
}

#[derive(Args)]
pub(crate) struct Permissions {
    /// Pass this environment variable on to the agent's MCP servers
    #[arg(long, value_name = "NAME")]
    mcp_env: Vec<String>,
    /// Let a computed target of an HTTP `<send>` lie at or below this URL
    #[arg(long, value_name = "URL")]
    allow_url: Vec<String>,
}

impl Options {
    /// A mistake in the prepared results is found from what the compiler knows, and so before any build.
    pub(crate) fn routing(&self, program: &TrialProgram, is_live: bool) -> anyhow::Result<Routing> {
        let prepared = self.tools.as_deref().map(Prepared::read).transpose()?.unwrap_or_default();
        let calls = program.calls.iter().map(|(name, own)| {
            let places: Json = own.all.iter().flatten().map(|key| (key, json!({}))).collect();
            let arguments = vec![json!({"properties": places})];
            let (kind, is_chart) = (CallableKind::Function, own.is_chart);
            (name.clone(), Callable { kind, arguments, result: None, is_chart })
        });
        prepared.admit(&calls.collect())?;
        let private = program.calls.iter().map(|(name, own)| (name.clone(), own.private.clone()));
        Ok(Routing { prepared, is_live, private_arguments: private.collect() })
    }
}

impl Permissions {
    pub(crate) fn setup(&self) -> Setup {
        Setup {
            mcp_variables: self.mcp_env.clone(),
            allowed_urls: self.allow_url.clone(),
            ..Setup::default()
        }
    }
}
