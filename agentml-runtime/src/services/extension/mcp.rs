//! The `mcp` namespace.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, fmt, io};

use reqwest::{Client, Url};
use rmcp::model::{
    CallToolRequestParams, ErrorCode, GetPromptRequestParams, ProtocolVersion,
    ReadResourceRequestParams,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{Peer, RoleClient, ServiceError};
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
    /// Each after the URL of its server.
    tokens: Vec<(String, String)>,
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
            tokens: Vec::new(),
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

    /// Sends a bearer token to the HTTP server at `url`, and to no other scheme, host, port or path.
    #[must_use]
    pub fn token(mut self, url: impl Into<String>, token: impl Into<String>) -> Self {
        self.tokens.push((url.into(), token.into()));
        self
    }

    fn token_for(&self, url: &str) -> Option<&str> {
        let place = |url| {
            let url = Url::parse(url).ok()?;
            Some((url.origin(), url.path().trim_end_matches('/').to_owned()))
        };
        let wanted = Some(place(url)?);
        self.tokens.iter().rfind(|(url, _)| place(url) == wanted).map(|(_, token)| token.trim())
    }

    fn connections(&self) -> MutexGuard<'_, HashMap<Key, Arc<Connection>>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self, key: &Key) {
        if let Some(connection) = self.connections().remove(key) {
            connection.close();
        }
    }

    /// The outer error is ours, and the inner one that of the handshake.
    async fn open(
        &self,
        server: &Server,
        handshake: ClientLifecycleMode,
    ) -> Result<Result<Connection, ClientInitializeError>, HostError> {
        let (service, process) = match server {
            Server::Http { url } => {
                let transport = http_transport(url, self.token_for(url))?;
                (().serve_with_lifecycle(transport, handshake).await, None)
            }
            Server::Stdio { command, args } => {
                let inherited =
                    INHERITED.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
                let mut process = Command::new(command);
                process.args(args).env_clear().envs(inherited).envs(self.variables.iter().cloned());
                let mut process = Process::spawn(&mut process).map_err(|error| {
                    HostError::unserved(format!("its command cannot be started: {error}"))
                })?;
                let pipes = process
                    .0
                    .stdout
                    .take()
                    .zip(process.0.stdin.take())
                    .ok_or("its command has no pipes")?;
                (().serve_with_lifecycle(pipes, handshake).await, Some(process))
            }
        };
        Ok(service.map(|service| Connection { service, process: Mutex::new(process) }))
    }

    async fn connect(&self, key: &Key, server: &Server) -> Result<Arc<Connection>, HostError> {
        let mut opened = self.open(server, ClientLifecycleMode::Initialize).await?;
        // The newest servers refuse `initialize`. Old ones may not answer `discover` at all, so that is second.
        let may_be_new = match &opened {
            Err(ClientInitializeError::TransportError { error, .. }) => {
                matches!(server, Server::Http { .. }) && !wants_token(error)
            }
            other => matches!(other, Err(ClientInitializeError::JsonRpcError(_))),
        };
        if may_be_new {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            opened =
                self.open(server, ClientLifecycleMode::Discover { preferred_versions }).await?;
        }
        let connection = Arc::new(opened.map_err(|error| match error {
            ClientInitializeError::TransportError { error, .. } => unreached(&key.1, Some(&error)),
            _ => unreached(&key.1, None),
        })?);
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
                request(connection.service.peer(), id, element).await.map(Answer::value)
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

/// The cause is left out, since it can quote the URL, and that can hold a key.
fn unreached(id: &str, cause: Option<&DynamicTransportError>) -> HostError {
    HostError::unserved(match cause.is_some_and(wants_token) {
        true => format!("the server `{id}` wants a valid token: give it one with `Mcp::token`"),
        false => format!("the server `{id}` could not be reached, or does not speak MCP"),
    })
}

/// Only the text of rmcp's error shows a refusal that comes with no challenge.
fn wants_token(error: &DynamicTransportError) -> bool {
    let text = error.to_string();
    ["Auth required", "HTTP 401", "HTTP 403", "Insufficient scope"]
        .iter()
        .any(|it| text.contains(it))
}

fn http_transport(
    url: &str,
    token: Option<&str>,
) -> Result<StreamableHttpClientTransport<Client>, HostError> {
    // Another origin must not learn the id of the MCP session.
    let origin = Url::parse(url).ok().map(|url| url.origin());
    let redirects = redirects_to(move |next| Some(next.origin()) == origin, MAX_REDIRECTS);
    // rmcp may leave a response half read, which stalls the next request on that connection.
    let client = client_builder()?.redirect(redirects).pool_max_idle_per_host(0).build()?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    config.auth_header = token.map(str::to_owned);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// A chat's tool gives its text as one string, or as the JSON that it holds.
fn text_of(content: &[Json]) -> Json {
    let texts =
        content.iter().map(|block| block["text"].as_str().unwrap_or("(content that is not text)"));
    let text = texts.collect::<Vec<_>>().join("\n");
    serde_json::from_str(&text)
        .ok()
        .filter(|json: &Json| json.is_object() || json.is_array())
        .unwrap_or(text.into())
}

async fn request(peer: &Peer<RoleClient>, id: &str, element: &Element) -> Result<Json, HostError> {
    let failed = |error| match error {
        ServiceError::TransportSend(error) => unreached(id, Some(&error)),
        // The server has understood the request, and refuses it.
        ServiceError::McpError(ref own) if own.code != ErrorCode::INTERNAL_ERROR => error.into(),
        _ => HostError::unserved(format!("the server `{id}` broke down: {error}")),
    };
    let arguments = |name| element.get::<Map<String, Json>>(name).map(Option::unwrap_or_default);
    Ok(match (element.name(), element.get::<String>("type")?.as_deref()) {
        ("list", Some("tools")) => json!(peer.list_all_tools().await.map_err(failed)?),
        ("list", Some("resources")) => json!(peer.list_all_resources().await.map_err(failed)?),
        ("list", _) => json!(peer.list_all_prompts().await.map_err(failed)?),
        ("get", Some("resource")) => json!(
            peer.read_resource(ReadResourceRequestParams::new(element.require::<String>("uri")?))
                .await
                .map_err(failed)?
                .contents
        ),
        ("get", _) => {
            let request = GetPromptRequestParams::new(element.require::<String>("name")?)
                .with_arguments(arguments("arguments")?);
            let prompt = peer.get_prompt(request).await.map_err(failed)?;
            json!({"description": prompt.description, "messages": prompt.messages})
        }
        _ => {
            let name: String = element.require("name")?;
            let result = peer
                .call_tool(
                    CallToolRequestParams::new(name.clone()).with_arguments(arguments("params")?),
                )
                .await
                .map_err(failed)?;
            let mut content: Vec<_> = result.content.iter().map(|block| json!(block)).collect();
            // A server should repeat its data as text, but may give only a summary there.
            let repeats = |block: &Json, data: &Json| {
                let text = block["text"].as_str().unwrap_or_default();
                serde_json::from_str::<Json>(text).is_ok_and(|json| json == *data)
            };
            let structured = result.structured_content;
            let data =
                structured.clone().filter(|data| !content.iter().any(|it| repeats(it, data)));
            content.extend(data.map(|data| json!({"type": "text", "text": data.to_string()})));
            if result.is_error == Some(true) {
                let texts = content.iter().filter_map(|block| block["text"].as_str());
                let reason: String =
                    texts.collect::<Vec<_>>().join(" ").chars().take(MAX_QUOTED_CHARS).collect();
                return Err(format!("the tool `{name}` reported an error: {reason}").into());
            }
            match element.attribute("is_tool") {
                None => content.into(),
                Some(_) => structured.unwrap_or_else(|| text_of(&content)),
            }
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
                    let (id, limit) = (&key.1, self.timeout);
                    Err(HostError::unserved(format!(
                        "the server `{id}` did not answer within {limit:?}"
                    )))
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
