//! An agent with something for each role and something for none, and its service on loopback.

use std::sync::{Arc, Mutex};

use agentml_runtime::__private::client_builder;
use agentml_runtime::durable::{Conversations, Sqlite};
use agentml_runtime::model::{ModelError, ModelFuture, OnText, Reply, Request, ToolCall};
use agentml_runtime::serde_json::{self, Value, json};
use agentml_runtime::{Agent, Call, HostError, Model, Turn};
use agentml_serve::{Caller, Service, axum};
use reqwest::{Method, RequestBuilder, Response};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

pub(crate) use self::lobby::Chart;
use crate::plain_store::PlainStore;

agentml_runtime::agentml!("lobby.aml");

/// The model and the host. The model calls the tool that a message names, and otherwise repeats the message.
#[derive(Clone)]
pub(crate) struct Porter {
    /// Each call's function and arguments.
    pub(crate) calls: Arc<Mutex<Vec<String>>>,
    /// A reply to `slowly` needs a permit for its second half.
    pub(crate) go_on: Arc<Semaphore>,
}

impl Porter {
    pub(crate) fn new() -> Self {
        Self { calls: Arc::default(), go_on: Arc::new(Semaphore::new(0)) }
    }

    pub(crate) fn agent(&self) -> Agent<Chart> {
        lobby::Session::builder().host(self.clone()).model(self.clone()).into_agent().unwrap()
    }
}

impl lobby::Host for Porter {
    async fn pay(&self, args: lobby::PayArgs, _: Call) -> Result<Value, HostError> {
        self.calls.lock().unwrap().push(format!("pay {}", args.account));
        Ok("result-for-the-chart".into())
    }

    async fn cancel(&self, _: lobby::CancelArgs, _: Call) -> Result<Value, HostError> {
        self.calls.lock().unwrap().push("cancel".into());
        Ok("Cancelled.".into())
    }
}

impl Model for Porter {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        self.stream(request, &|_| {})
    }

    fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
        Box::pin(async move {
            let mut turns = request.transcript.iter().map(|turn| &**turn);
            let text = match turns.rfind(|turn| !matches!(turn, Turn::Note(_))).unwrap() {
                Turn::Prompt(_) => "words-of-the-expert".to_owned(),
                Turn::Message { text, .. } => match &**text {
                    "pay" | "cancel" | "consult" | "close" => {
                        return Ok(Reply::calling([ToolCall::new(text, json!({}))]));
                    }
                    "misspell" => {
                        return Ok(Reply::calling([ToolCall::new("kep", json!({"pin": "4711"}))]));
                    }
                    "fail" => return Err(ModelError::transport("words-of-the-provider")),
                    "fail slowly" => {
                        self.go_on.acquire().await.unwrap().forget();
                        return Err(ModelError::transport("words-of-the-provider"));
                    }
                    _ => format!("You said: {text}"),
                },
                _ => "Very well.".to_owned(),
            };
            on_text(&text[..4]);
            if text.ends_with("slowly") {
                self.go_on.acquire().await.unwrap().forget();
            }
            on_text(&text[4..]);
            Ok(Reply::new(text))
        })
    }
}

/// A caller says who it is. Ada and Bo are the customers of the conversations whose ids start with their names.
pub(crate) fn service(all: &Conversations<Chart>) -> Service<Chart> {
    let role_of = |caller: Caller| async move {
        match caller.bearer_token()? {
            name @ ("ada" | "bo") => caller
                .conversation()
                .is_none_or(|id| id.starts_with(name))
                .then(|| "customer".into()),
            role => Some(role.to_owned()),
        }
    };
    let starting_data = |caller: Caller| async move {
        let name = caller.bearer_token().filter(|name| matches!(*name, "ada" | "bo"))?;
        Some(lobby::Init { account: Some(format!("private-account-of-{name}")) })
    };
    Service::new(all.clone(), role_of)
        .start_with(starting_data)
        .show_messages_to("staff")
        .list_approvals_for("staff")
}

/// Any chart in memory, for callers who name their own role.
pub(crate) fn by_role<C: agentml_runtime::Chart>(
    agent: Agent<C>,
) -> (Conversations<C>, Service<C>) {
    let all = Conversations::builder(agent, PlainStore::default()).on_error(|_, _| {}).start();
    (
        all.clone(),
        Service::new(all, |caller| std::future::ready(caller.bearer_token().map(Into::into))),
    )
}

pub(crate) struct Server {
    pub(crate) url: String,
    client: reqwest::Client,
    _task: JoinSet<std::io::Result<()>>,
}

impl Server {
    pub(crate) async fn new<C: agentml_runtime::Chart>(service: Service<C>) -> Self {
        let (listener, mut task) =
            (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), JoinSet::new());
        let url = format!("http://{}/agent", listener.local_addr().unwrap());
        task.spawn(
            axum::serve(listener, axum::Router::new().nest("/agent", service.router()))
                .into_future(),
        );
        Self { url, client: client_builder().unwrap().no_proxy().build().unwrap(), _task: task }
    }

    /// `route` is a method and a path. A caller with no name is nobody.
    pub(crate) fn request(&self, caller: &str, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let request =
            self.client.request(method.parse::<Method>().unwrap(), format!("{}{path}", self.url));
        if caller.is_empty() { request } else { request.bearer_auth(caller) }
    }

    pub(crate) async fn ask(&self, caller: &str, route: &str) -> (u16, Value) {
        answer(self.request(caller, route)).await
    }

    pub(crate) async fn send(
        &self,
        caller: &str,
        id: &str,
        name: &str,
        data: Value,
    ) -> (u16, Value) {
        let request = self.request(caller, &format!("POST /conversations/{id}/events"));
        answer(request.json(&json!({"name": name, "data": data}))).await
    }

    pub(crate) async fn follow(&self, caller: &str, id: &str, after: &str) -> Events {
        let request = self.request(caller, &format!("GET /conversations/{id}/updates"));
        Events::new(request.header("last-event-id", after).send().await.unwrap())
    }
}

/// Every error must be a problem.
pub(crate) async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body: Value = response.json().await.unwrap_or_default();
    if status >= 400 {
        assert_eq!(headers["content-type"], "application/problem+json", "{status}");
        assert!(body["status"] == status && body["detail"].is_string(), "{body}");
    }
    assert_eq!(
        (headers.contains_key("retry-after"), &headers["cache-control"]),
        (matches!(status, 429 | 503), &"no-store".parse().unwrap())
    );
    (status, body)
}

#[derive(Debug, Default)]
pub(crate) struct Event {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) data: Value,
}

pub(crate) struct Events(Response, Vec<u8>);

impl Events {
    pub(crate) fn new(response: Response) -> Self {
        assert_eq!(
            (response.status().as_u16(), &response.headers()["content-type"]),
            (200, &"text/event-stream".parse().unwrap())
        );
        Self(response, Vec::new())
    }

    pub(crate) async fn next(&mut self) -> Option<Event> {
        let limit = tokio::time::Instant::now() + std::time::Duration::from_secs(120);
        loop {
            let Some(end) = self.1.windows(2).position(|pair| pair == b"\n\n") else {
                let chunk = tokio::time::timeout_at(limit, self.0.chunk());
                self.1.extend(chunk.await.unwrap().unwrap()?);
                continue;
            };
            let (text, mut event) =
                (String::from_utf8(self.1.drain(..end + 2).collect()).unwrap(), Event::default());
            for (field, value) in text.lines().filter_map(|line| line.split_once(": ")) {
                match field {
                    "id" => event.id = value.into(),
                    "event" => event.name = value.into(),
                    _ => event.data = serde_json::from_str(value).unwrap(),
                }
            }
            if !event.data.is_null() {
                return Some(event);
            }
        }
    }

    /// The events up to the first for which `is_last` holds, or to the stream's end.
    pub(crate) async fn until(&mut self, is_last: impl Fn(&Event) -> bool) -> Vec<Event> {
        let mut events = Vec::new();
        while !events.last().is_some_and(&is_last)
            && let Some(event) = self.next().await
        {
            events.push(event);
        }
        events
    }
}

/// One process on SQLite, in which Ada has the conversation `ada`.
pub(crate) struct Lobby {
    pub(crate) porter: Porter,
    pub(crate) all: Conversations<Chart>,
    pub(crate) server: Server,
    pub(crate) folder: tempfile::TempDir,
}

impl Lobby {
    pub(crate) async fn new(set_up: impl FnOnce(Service<Chart>) -> Service<Chart>) -> Self {
        let (porter, folder) = (Porter::new(), tempfile::tempdir().unwrap());
        let all =
            Conversations::builder(porter.agent(), Sqlite::open(folder.path().join("db")).unwrap())
                .on_error(|_, _| {})
                .start();
        let server = Server::new(set_up(service(&all))).await;
        assert_eq!(server.ask("ada", "PUT /conversations/ada").await.0, 201);
        Self { porter, all, server, folder }
    }

    pub(crate) async fn say(&self, text: &str) {
        self.all.send_json("ada", "customer.message", json!({"text": text})).await.unwrap();
        self.all.settled("ada").await.unwrap();
    }
}
