//! A server that takes a session's events over HTTP.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::{fmt, io};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::routing::post;
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use tokio::net::{TcpListener, ToSocketAddrs};

use super::mailbox::{Handle, Mailbox};
use crate::chart::envelope::Envelope;
use crate::chart::table::Tables;
use crate::error::Error;

const MAX_BODY_BYTES: usize = 1 << 20;
const EVENT_NAME: &str = "_scxmleventname";

type Refusal = (StatusCode, String);

/// An address that takes one session's events, as JSON or as BasicHTTP, all in one role.
///
/// Its URL ends in a random secret, and whoever has that URL speaks in the role. It has no TLS, so bind
/// it to loopback or put a proxy in front.
pub struct Inbox {
    listener: TcpListener,
    origin: String,
    secret: String,
    role: String,
}

impl Inbox {
    /// Listens at `address`. In a chart that has roles, only `role`'s events are taken. In one that has none,
    /// any event is, but for those that the chart sends itself.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    pub async fn bind(address: impl ToSocketAddrs, role: impl Into<String>) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        Ok(Self {
            listener,
            origin,
            secret: uuid::Uuid::new_v4().simple().to_string(),
            role: role.into(),
        })
    }

    /// Uses this secret, so that the URL is the same after a restart.
    #[must_use]
    pub fn secret(self, secret: &str) -> Self {
        Self { secret: form_urlencoded::byte_serialize(secret.as_bytes()).collect(), ..self }
    }

    /// Where to post. The chart reads it as `_ioprocessors.basichttp.location`.
    pub fn url(&self) -> String {
        format!("{}/{}", self.origin, self.secret)
    }

    pub(super) fn check_role(&self, tables: &Tables) -> Result<(), Error> {
        let roles: BTreeSet<_> = tables.events.iter().filter_map(|event| event.role).collect();
        if roles.is_empty() || roles.contains(&*self.role) {
            return Ok(());
        }
        Err(Error::Config(format!(
            "the inbox's role is `{}`, and the chart's are {roles:?}",
            self.role
        )))
    }

    pub(super) fn serve(self, tables: &'static Tables, mailbox: Arc<Mailbox>) {
        let (own, role, path) = (Arc::clone(&mailbox), self.role, format!("/{}", self.secret));
        let receive = async move |uri: Uri, headers: HeaderMap, body: String| {
            // It compares every byte, so that the time tells nothing of the secret.
            let differences = uri
                .path()
                .bytes()
                .zip(path.bytes())
                .fold(0, |all, (given, own)| all | (given ^ own));
            if std::hint::black_box(differences) != 0 || uri.path().len() != path.len() {
                return Err((StatusCode::NOT_FOUND, String::new()));
            }
            let (name, data) = read(tables, &uri, &headers, &body)?;
            admit(tables, &own, &role, &name, data, format!("POST\n\n{body}"))
                .map(|()| StatusCode::ACCEPTED)
        };
        let router = Router::new()
            .fallback_service(post(receive))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
        // While there is a sender, `Session::wait` waits.
        let sender = Handle::new(&mailbox);
        let server = axum::serve(self.listener, router).with_graceful_shutdown(async move {
            mailbox.closed().await;
            drop(sender);
        });
        tokio::spawn(server.into_future());
    }
}

fn read(
    tables: &Tables,
    uri: &Uri,
    headers: &HeaderMap,
    body: &str,
) -> Result<(String, Option<Json>), Refusal> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Event {
        name: String,
        data: Option<Json>,
    }

    if headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"application/json"))
    {
        let event = serde_json::from_str(body.trim_start_matches('\u{feff}'));
        let Event { name, data } =
            event.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        return Ok((name, data));
    }
    let pairs = |text: &str| {
        form_urlencoded::parse(text.as_bytes())
            .map(|(key, value)| (key.into_owned(), Json::from(value)))
            .collect::<Map<_, _>>()
    };
    let (mut query, mut fields) = (pairs(uri.query().unwrap_or_default()), pairs(body));
    let name = fields.shift_remove(EVENT_NAME).or(query.remove(EVENT_NAME));
    // A body with no `=` is content, and not a form.
    let mut data = if body.contains('=') {
        (!fields.is_empty()).then(|| fields.into())
    } else {
        fields.keys().next().map(|content| content.as_str().into())
    };
    let name = name.as_ref().and_then(Json::as_str).unwrap_or("HTTP.POST");
    if let (Some(data), [schema, ..]) = (&mut data, tables.event(tables.resolve(name)).schemas) {
        // A form has only text, so what the schema refuses as text is read as JSON.
        for pointer in schema.refused_parts(data) {
            if let Some(part) = data.pointer_mut(&pointer)
                && let Some(Ok(json)) = part.as_str().map(serde_json::from_str)
            {
                *part = json;
            }
        }
    }
    Ok((name.to_owned(), data))
}

fn admit(
    tables: &Tables,
    mailbox: &Mailbox,
    role: &str,
    name: &str,
    data: Option<Json>,
    raw: String,
) -> Result<(), Refusal> {
    if !tables.takes_from(role, name) {
        return Err((
            StatusCode::FORBIDDEN,
            format!("this is not an event that `{role}` may send"),
        ));
    }
    let admitted = Envelope::json(tables, name, data).map(|mut envelope| {
        let details = envelope.details_mut();
        (details.role, details.raw) = (Some(role.to_owned().into()), Some(raw));
        envelope
    });
    mailbox.post(admitted).map_err(|error| {
        let status = match error {
            Error::ReservedEvent { .. } => StatusCode::FORBIDDEN,
            Error::QueueFull { .. } => StatusCode::SERVICE_UNAVAILABLE,
            Error::Ended => StatusCode::GONE,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        (status, error.to_string())
    })
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox")
            .field("origin", &self.origin)
            .field("role", &self.role)
            .finish_non_exhaustive()
    }
}
