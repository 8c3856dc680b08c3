//! Who is asking, as far as the request says.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{Extensions, HeaderMap, Method, Uri};

use crate::problem::Problem;

/// A request without its body, from which the host works out a role.
#[derive(Clone)]
pub struct Caller {
    request: Arc<Parts>,
    conversation: Option<String>,
}

impl Caller {
    pub(crate) fn new(request: Parts, conversation: Option<String>) -> Self {
        Self { request: Arc::new(request), conversation }
    }

    /// The id of the conversation that it is about, which may not exist yet. There is none for `/approvals` and
    /// `/openapi.json`.
    pub fn conversation(&self) -> Option<&str> {
        self.conversation.as_deref()
    }

    /// Its headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.request.headers
    }

    /// The token in its `Authorization: Bearer` header.
    pub fn bearer_token(&self) -> Option<&str> {
        let (scheme, token) =
            self.headers().get("authorization")?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    }

    /// What your middleware has added to it, such as a session.
    pub fn extensions(&self) -> &Extensions {
        &self.request.extensions
    }

    /// Its method.
    pub fn method(&self) -> &Method {
        &self.request.method
    }

    /// Its path below the router, and its query.
    pub fn uri(&self) -> &Uri {
        &self.request.uri
    }

    pub(crate) fn query(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut pairs = form_urlencoded::parse(self.uri().query()?.as_bytes());
        pairs.find(|(own, _)| own == name).map(|(_, value)| value)
    }
}

/// It leaves out all that could be a credential.
impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").field("method", self.method()).finish_non_exhaustive()
    }
}

/// The caller of a route whose path names a conversation.
pub(crate) struct InConversation(pub(crate) Caller);

impl<S: Send + Sync> FromRequestParts<S> for InConversation {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let parameters = RawPathParams::from_request_parts(request, state).await;
        let parameters = parameters.map_err(|_| Problem::malformed("the path is not UTF-8"))?;
        // A router that this one is nested in may have parameters before it.
        let id = parameters.iter().last().map(|(_, id)| id.to_owned());
        Ok(Self(Caller::new(request.clone(), id)))
    }
}
