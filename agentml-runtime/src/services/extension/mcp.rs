//! The `mcp` namespace.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, fmt, io};

use reqwest::{Client, Url};
use rmcp::model::{CallToolRequestParams, GetPromptRequestParams, ReadResourceRequestParams};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient, ServiceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use tokio::process::{Child, Command};

use super::http::redirects_to;
use super::{Answer, Element, Extension, ExtensionFuture};
use crate::protocol::HostError;
use crate::services::tls::client_builder;

/// A server gets no other variables of this process, which may hold its keys.
const INHERITED: [&str; 9] =
    ["PATH", "HOME", "USER", "LANG", "TMPDIR", "SYSTEMROOT", "APPDATA", "USERPROFILE", "TEMP"];
const MAX_QUOTED_CHARS: usize = 1000;
const MAX_REDIRECTS: usize = 10;

/// A conversation, and the id that it gives a server.
type Key = (String, String);

/// The `mcp` namespace. Each conversation has its own connections, and its own server processes.
pub struct Mcp {
    timeout: Duration,
    variables: Vec<(String, String)>,
    connections: Mutex<HashMap<Key, Arc<Connection>>>,
}

/// The conversation remembers this, so that a restored one can connect again.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Server {
    Stdio { command: String, args: Vec<String> },
    Http { url: String },
}

struct Connection {
    service: RunningService<RoleClient, ()>,
    process: Mutex<Option<Process>>,
}

/// A server that is killed when this is dropped. On Unix so is all that it started, as `npx` does.
struct Process(Child);

impl Process {
    fn spawn(command: &mut Command) -> io::Result<Self> {
        #[cfg(unix)]
        command.process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().map(Self)
    }
}

#[cfg(unix)]
impl Drop for Process {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};

        // Nothing has waited for the child, so no other process can have its id.
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Connection {
    fn close(&self) {
        self.service.cancellation_token().cancel();
        self.process.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Mcp {
    /// With a time-out of one minute for each element.
    pub fn new() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            variables: Vec::new(),
            connections: Mutex::default(),
        }
    }

    /// Sets how long an element may take. Past it the connection is closed, and the next element opens another.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Gives each server process an environment variable. It otherwise has only the likes of `PATH` and `HOME`.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    fn connections(&self) -> MutexGuard<'_, HashMap<Key, Arc<Connection>>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self, key: &Key) {
        if let Some(connection) = self.connections().remove(key) {
            connection.close();
        }
    }

    async fn connect(&self, key: &Key, server: &Server) -> Result<Arc<Connection>, HostError> {
        let (service, process) = match server {
            Server::Http { url } => (().serve(http_transport(url)?).await, None),
            Server::Stdio { command, args } => {
                let inherited =
                    INHERITED.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
                let mut process = Command::new(command);
                process.args(args).env_clear().envs(inherited).envs(self.variables.iter().cloned());
                let mut process = Process::spawn(&mut process)
                    .map_err(|error| format!("its command cannot be started: {error}"))?;
                let pipes = process
                    .0
                    .stdout
                    .take()
                    .zip(process.0.stdin.take())
                    .ok_or("its command has no pipes")?;
                (().serve(pipes).await, Some(process))
            }
        };
        // The cause can quote the URL, and that can hold a key.
        let service = service.map_err(|_| {
            format!("the server `{}` could not be reached, or does not speak MCP", key.1)
        })?;
        let connection = Arc::new(Connection { service, process: Mutex::new(process) });
        if let Some(old) = self.connections().insert(key.clone(), Arc::clone(&connection)) {
            old.close();
        }
        Ok(connection)
    }

    async fn answer(&self, key: &Key, element: &Element) -> Result<Answer, HostError> {
        let id = &key.1;
        match element.name() {
            "connect" => {
                let server = Server::of(element)?;
                self.connect(key, &server).await?;
                let transport =
                    if matches!(server, Server::Http { .. }) { "http" } else { "stdio" };
                Ok(Answer::value(
                    json!({"serverid": id, "transport": transport, "connected": true}),
                )
                .remember(id, json!(server)))
            }
            "disconnect" => {
                self.close(key);
                Ok(Answer::new().remember(id, ()))
            }
            _ => {
                let server = element
                    .remembered(id)
                    .ok_or_else(|| format!("no server `{id}` is connected"))?;
                let open = self
                    .connections()
                    .get(key)
                    .filter(|connection| !connection.service.is_transport_closed())
                    .cloned();
                let connection = match open {
                    Some(connection) => connection,
                    None => self.connect(key, &Server::deserialize(server)?).await?,
                };
                request(connection.service.peer(), element).await.map(Answer::value)
            }
        }
    }
}

impl Server {
    fn of(element: &Element) -> Result<Self, HostError> {
        let is_http = match element.get::<String>("transport")? {
            Some(transport) => transport == "http",
            None => element.attribute("command").is_none() && element.attribute("url").is_some(),
        };
        if is_http {
            return Ok(Self::Http { url: element.require("url")? });
        }
        let args = match element.attribute("args") {
            Some(Json::String(words)) => words.split_whitespace().map(str::to_owned).collect(),
            _ => element.get("args")?.unwrap_or_default(),
        };
        Ok(Self::Stdio { command: element.require("command")?, args })
    }
}

fn http_transport(url: &str) -> Result<StreamableHttpClientTransport<Client>, HostError> {
    // Another origin must not learn the id of the MCP session.
    let origin = Url::parse(url).ok().map(|url| url.origin());
    let redirects = redirects_to(move |next| Some(next.origin()) == origin, MAX_REDIRECTS);
    // rmcp may leave a response half read, which stalls the next request on that connection.
    let client = client_builder()?.redirect(redirects).pool_max_idle_per_host(0).build()?;
    let config = StreamableHttpClientTransportConfig::with_uri(url);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

async fn request(peer: &Peer<RoleClient>, element: &Element) -> Result<Json, HostError> {
    let arguments = |name| element.get::<Map<String, Json>>(name).map(Option::unwrap_or_default);
    Ok(match (element.name(), element.get::<String>("type")?.as_deref()) {
        ("list", Some("tools")) => json!(peer.list_all_tools().await?),
        ("list", Some("resources")) => json!(peer.list_all_resources().await?),
        ("list", _) => json!(peer.list_all_prompts().await?),
        ("get", Some("resource")) => json!(
            peer.read_resource(ReadResourceRequestParams::new(element.require::<String>("uri")?))
                .await?
                .contents
        ),
        ("get", _) => {
            let request = GetPromptRequestParams::new(element.require::<String>("name")?)
                .with_arguments(arguments("arguments")?);
            let prompt = peer.get_prompt(request).await?;
            json!({"description": prompt.description, "messages": prompt.messages})
        }
        _ => {
            let name: String = element.require("name")?;
            let result = peer
                .call_tool(
                    CallToolRequestParams::new(name.clone()).with_arguments(arguments("params")?),
                )
                .await?;
            let content = match &result.structured_content {
                Some(data) if result.content.is_empty() => {
                    json!([{"type": "text", "text": data.to_string()}])
                }
                _ => json!(result.content),
            };
            if result.is_error == Some(true) {
                let texts = content
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|block| block["text"].as_str());
                let reason: String =
                    texts.collect::<Vec<_>>().join(" ").chars().take(MAX_QUOTED_CHARS).collect();
                return Err(format!("the tool `{name}` reported an error: {reason}").into());
            }
            content
        }
    })
}

impl Extension for Mcp {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(async move {
            let key = (element.conversation().to_owned(), element.require("serverid")?);
            tokio::time::timeout(self.timeout, self.answer(&key, &element)).await.unwrap_or_else(
                |_| {
                    self.close(&key);
                    Err(format!("the server `{}` did not answer within {:?}", key.1, self.timeout)
                        .into())
                },
            )
        })
    }

    fn end(&self, conversation: &str) {
        self.connections()
            .extract_if(|(own, _), _| own == conversation)
            .for_each(|(_, connection)| connection.close());
    }
}

impl Default for Mcp {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Mcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mcp").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
