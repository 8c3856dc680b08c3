//! `agentml tools`

use std::env;
use std::io::Write;

use agentml_runtime::extension::{Extension, Mcp};
use anyhow::{Result, anyhow};
use clap::Args;
use serde_json::{Map, Value as Json, json};

use crate::Failure;

/// What `<rs:tools>` reads of a tool.
const KEPT: [&str; 4] = ["name", "description", "inputSchema", "outputSchema"];

#[derive(Args)]
pub(crate) struct Options {
    /// The command that starts the server, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub(crate) async fn run(
    Options { command }: &Options,
    out: &mut impl Write,
) -> Result<(), Failure> {
    // The user has typed this command, so it gets their environment, as it would from a shell.
    let variables = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mcp = variables.fold(Mcp::new(), |mcp, (name, value)| mcp.env(name, value));
    let server = &command[0];
    let call = async |name: &str, attributes: Json, remembered: &Json| -> Result<Json> {
        let element = json!({"name": name, "attributes": attributes, "remembered": remembered});
        let answer = mcp.call(serde_json::from_value(element)?).await;
        Ok(answer.map_err(|error| anyhow!("cannot list the tools of `{server}`: {error}"))?.into())
    };

    let connect = json!({"serverid": server, "command": server, "args": command[1..]});
    let connected = call("connect", connect, &Json::Null).await?;
    let listed =
        call("list", json!({"serverid": server, "type": "tools"}), &connected["remember"]).await?;
    let tools = listed["value"].as_array().into_iter().flatten().map(|tool| {
        KEPT.into_iter()
            .filter_map(|key| Some((key.to_owned(), tool.get(key)?.clone())))
            .collect::<Map<_, _>>()
    });
    Ok(writeln!(out, "{:#}", json!({"tools": tools.collect::<Vec<_>>()}))?)
}
