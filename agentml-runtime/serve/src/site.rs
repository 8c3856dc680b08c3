//! What the routes share, and the steps that they have in common: who may come in, create and send.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agentml_runtime::__private::serving::{self, Follower};
use agentml_runtime::durable::Conversations;
use agentml_runtime::{Chart, Disposition, Error};
use futures_util::future::BoxFuture;
use serde_json::Value as Json;

use crate::caller::Caller;
use crate::limits::{Rate, Seat, Streams};
use crate::problem::Problem;
use crate::view::{Grants, Viewer};

/// Of a conversation's id and of an event's name.
const MAX_NAME_BYTES: usize = 200;
/// With its role, a key must fit in one of Temporal's message ids.
pub(crate) const MAX_KEY_BYTES: usize = 128;

/// A question for the host, which it answers with `None` to refuse.
pub(crate) type Ask<T> = Box<dyn Fn(Caller) -> BoxFuture<'static, Option<T>> + Send + Sync>;
type ErrorHandler = Box<dyn Fn(Option<&str>, &Error) + Send + Sync>;

pub(crate) struct Site<C: Chart> {
    pub(crate) conversations: Conversations<C>,
    pub(crate) role_of: Ask<String>,
    pub(crate) starting_data: Ask<C::Init>,
    pub(crate) grants: HashMap<String, Grants>,
    pub(crate) on_error: ErrorHandler,
    pub(crate) body_limit: usize,
    pub(crate) rate: Rate,
    pub(crate) streams: Arc<Streams>,
    pub(crate) stream_lifetime: Duration,
}

impl<C: Chart> Site<C> {
    /// The caller's role, if the host gives it one.
    pub(crate) async fn role(&self, caller: &Caller) -> Result<String, Problem> {
        let role = (self.role_of)(caller.clone()).await;
        role.ok_or_else(|| Problem::forbidden("the caller has no role here"))
    }

    /// As [`Self::role`], in the caller's conversation. The answer is the same whether or not that exists.
    pub(crate) async fn seat(&self, caller: &Caller) -> Result<Seat, Problem> {
        let id = caller.conversation().unwrap_or_default();
        if !(1..=MAX_NAME_BYTES).contains(&id.len()) || id.contains(char::is_control) {
            return Err(Problem::malformed(format!(
                "an id has 1 to {MAX_NAME_BYTES} bytes, and no control character"
            )));
        }
        Ok(Seat { role: self.role(caller).await?, id: id.to_owned() })
    }

    pub(crate) fn viewer(&self, role: &str) -> Viewer {
        let grants = self.grants.get(role).cloned().unwrap_or_default();
        Viewer { role: role.to_owned(), grants, is_in_a_chat: serving::is_in_a_chat::<C>(role) }
    }

    /// Tells the operator of an error that the caller cannot mend.
    pub(crate) fn problem(&self, id: Option<&str>, error: &Error) -> Problem {
        Problem::of_callers(error).unwrap_or_else(|| {
            (self.on_error)(id, error);
            Problem::of_ours(error)
        })
    }

    pub(crate) async fn follow(&self, id: &str, after: u64) -> Result<Follower, Problem> {
        self.conversations
            .follow(id, Some(after))
            .await
            .map_err(|error| self.problem(Some(id), &error))
    }

    /// As [`Self::follow`] from the start, of a conversation that it creates if need be. It says whether it has.
    pub(crate) async fn follow_or_create(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<(Follower, bool), Problem> {
        match self.conversations.follow(id, Some(0)).await {
            Err(Error::UnknownConversation { .. }) => {}
            found => return Ok((found.map_err(|error| self.problem(Some(id), &error))?, false)),
        }
        let data = (self.starting_data)(caller.clone()).await;
        let data =
            data.ok_or_else(|| Problem::forbidden("the caller may not start this conversation"))?;
        let is_new = match self.conversations.create(id, data).await {
            Ok(()) => true,
            Err(Error::ConversationExists { .. }) => false,
            Err(error) => return Err(self.problem(Some(id), &error)),
        };
        Ok((self.follow(id, 0).await?, is_new))
    }

    /// Checks that the seat may send an event, and counts it.
    pub(crate) fn admit(
        &self,
        seat: &Seat,
        name: String,
        data: Option<Json>,
        key: Option<&str>,
    ) -> Result<Admitted, Problem> {
        if name.len() > MAX_NAME_BYTES || !serving::may_send::<C>(&seat.role, &name) {
            return Err(Problem::forbidden(format!("`{}` may send no such event", seat.role)));
        }
        self.rate.charge(seat)?;
        // Each role has keys of its own, or one could use a key up before another does.
        let message_id = key.map(|key| format!("{}:{} {key}", seat.role.len(), seat.role));
        Ok(Admitted { name, data, message_id })
    }

    pub(crate) async fn send(&self, id: &str, event: Admitted) -> Result<Disposition, Error> {
        serving::send(&self.conversations, id, event.message_id.as_deref(), event.name, event.data)
            .await
    }
}

/// An event that its sender may send.
pub(crate) struct Admitted {
    name: String,
    data: Option<Json>,
    message_id: Option<String>,
}
