//! Setting the routes up.

use std::collections::HashMap;
use std::fmt;
use std::future::ready;
use std::sync::{Arc, Weak};
use std::time::Duration;

use agentml_runtime::__private::serving::{chart_name, to_stderr};
use agentml_runtime::durable::Conversations;
use agentml_runtime::{Chart, Error};
use axum::Router;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use crate::caller::Caller;
use crate::limits::{Rate, Streams};
use crate::problem::Problem;
use crate::site::Site;
use crate::view::Grants;
use crate::{ag_ui, routes, updates};

const GAUGE_INTERVAL: Duration = Duration::from_secs(15);
/// Reading every conversation for the gauges takes at most one part in this many of the time.
const GAUGE_SHARE: u32 = 100;

/// One chart's conversations as HTTP routes. The [crate's page](crate) has an example.
///
/// A caller can do nothing until the host gives it a role. It can then send that role's events, and sees the
/// active states, the approvals that wait for the role, and the chats that are `with` it.
#[must_use]
pub struct Service<C: Chart>(Site<C>);

impl<C: Chart> Service<C> {
    /// `role_of` is asked for each request. It gives the caller's role in [that conversation](Caller::conversation),
    /// or `None` to refuse. So it must check that the conversation is the caller's own.
    pub fn new<F, R>(conversations: Conversations<C>, role_of: F) -> Self
    where
        F: Fn(Caller) -> R + Send + Sync + 'static,
        R: Future<Output = Option<String>> + Send + 'static,
    {
        Self(Site {
            conversations,
            role_of: Box::new(move |caller| Box::pin(role_of(caller))),
            starting_data: Box::new(|_| Box::pin(ready(Some(C::Init::default())))),
            grants: HashMap::new(),
            on_error: Box::new(|id, error| {
                to_stderr(format_args!("{}: {error}", id.unwrap_or(chart_name::<C>())))
            }),
            body_limit: 4 << 20,
            rate: Rate::new(60),
            streams: Streams::new(16, 10_000),
            stream_lifetime: Duration::from_secs(600),
        })
    }

    /// Derives a new conversation's data from a caller who has a role in it. `None` refuses to create it. The
    /// default is the chart's own starting values.
    pub fn start_with<F, R>(mut self, starting_data: F) -> Self
    where
        F: Fn(Caller) -> R + Send + Sync + 'static,
        R: Future<Output = Option<C::Init>> + Send + 'static,
    {
        self.0.starting_data = Box::new(move |caller| Box::pin(starting_data(caller)));
        self
    }

    /// Lets `role` see the messages of all of a conversation's chats, and its output.
    pub fn show_messages_to(self, role: impl Into<String>) -> Self {
        self.grant(role, |grants| grants.all_messages = true)
    }

    /// Lets `role` see each step of these events among the messages, with its payload unless that is private. This
    /// is how a chart with no chat says something.
    pub fn show_events_to(
        self,
        role: impl Into<String>,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.grant(role, |grants| grants.events.extend(names.into_iter().map(Into::into)))
    }

    /// Opens `GET /approvals` to `role`, which then sees what waits for it in **every** conversation.
    pub fn list_approvals_for(self, role: impl Into<String>) -> Self {
        self.grant(role, |grants| grants.approval_list = true)
    }

    fn grant(mut self, role: impl Into<String>, change: impl FnOnce(&mut Grants)) -> Self {
        change(self.0.grants.entry(role.into()).or_default());
        self
    }

    /// Sets the most bytes in a request's body. The default is 4 MiB.
    pub fn body_limit(mut self, bytes: usize) -> Self {
        self.0.body_limit = bytes;
        self
    }

    /// Sets how many events one role can send to one conversation in a minute, in this process. They may all come
    /// at once. The default is 60.
    pub fn messages_per_minute(mut self, count: u32) -> Self {
        self.0.rate = Rate::new(count);
        self
    }

    /// Sets how many streams can be open in this process: for one role in one conversation, and in all. The defaults
    /// are 16 and 10,000.
    pub fn stream_limits(mut self, per_conversation: usize, total: usize) -> Self {
        self.0.streams = Streams::new(per_conversation, total);
        self
    }

    /// Sets how long a stream stays open, and so how long a role that has been withdrawn can go on reading. The
    /// default is ten minutes.
    pub fn stream_lifetime(mut self, lifetime: Duration) -> Self {
        self.0.stream_lifetime = lifetime;
        self
    }

    /// Takes the errors whose words callers are not told, such as a store's, each with its conversation's id if it
    /// has one. They otherwise go to standard error.
    pub fn on_error(
        mut self,
        on_error: impl Fn(Option<&str>, &Error) + Send + Sync + 'static,
    ) -> Self {
        self.0.on_error = Box::new(on_error);
        self
    }

    /// The routes, to serve, or to nest in a router of your own.
    ///
    /// If it is called in a tokio runtime, a task keeps the [gauges](Conversations::update_gauges) up to date for
    /// as long as the router lives.
    pub fn router(self) -> Router {
        let site = Arc::new(self.0);
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(keep_gauges(Arc::downgrade(&site)));
        }
        // It has no fallback, so that it can be merged with a router that has one.
        Router::new()
            .route("/conversations/{id}", get(routes::show).put(routes::create))
            .route("/conversations/{id}/events", post(routes::send))
            .route("/conversations/{id}/updates", get(updates::open))
            .route("/approvals", get(routes::approvals))
            .route("/ag-ui", post(ag_ui::run))
            .route("/openapi.json", get(routes::describe))
            .method_not_allowed_fallback(wrong_method)
            .route_layer(map_response(forbid_caching))
            .with_state(site)
    }
}

async fn wrong_method() -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
}

/// Every answer is for one caller, whom a shared cache could not tell from the next.
async fn forbid_caching(mut response: Response) -> Response {
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

async fn keep_gauges<C: Chart>(site: Weak<Site<C>>) {
    while let Some(site) = site.upgrade() {
        let started = Instant::now();
        if let Err(error) = site.conversations.update_gauges().await {
            (site.on_error)(None, &error);
        }
        drop(site);
        sleep(GAUGE_INTERVAL.max(started.elapsed() * GAUGE_SHARE)).await;
    }
}

impl<C: Chart> fmt::Debug for Service<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("chart", &chart_name::<C>()).finish_non_exhaustive()
    }
}
