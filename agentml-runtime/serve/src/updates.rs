//! `GET /conversations/{id}/updates`: what a role sees of a conversation, as it happens.

use std::sync::Arc;

use agentml_runtime::__private::serving::{Follower, Sight};
use agentml_runtime::{Chart, Update};
use axum::extract::State as Shared;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::caller::InConversation;
use crate::problem::Problem;
use crate::site::Site;
use crate::stream::{self, with_json};
use crate::view::{State, Viewer};

pub(crate) async fn open<C: Chart>(
    Shared(site): Shared<Arc<Site<C>>>,
    InConversation(caller): InConversation,
) -> Result<Response, Problem> {
    let seat = site.seat(&caller).await?;
    let (after, slot) = (last_event_id(caller.headers())?, site.streams.take_slot(&seat)?);
    let mut follower = site.follow(&seat.id, after).await?;
    match (after.saturating_sub(follower.standing().entries), follower.standing().is_done) {
        (0, _) => {}
        // It has had the last state. Only this status keeps a browser from asking again.
        (1, true) => return Ok(StatusCode::NO_CONTENT.into_response()),
        _ => {
            return Err(Problem::new(
                StatusCode::CONFLICT,
                "this conversation has had no event with that id",
            ));
        }
    }
    let mut reader = Reader { viewer: site.viewer(&seat.role), last_id: after, state: None };
    Ok(stream::respond(slot, site.stream_lifetime, None, |outlet| async move {
        // After an error the reader connects again, and is told of it then.
        while let Ok(Some(sight)) = follower.next().await {
            if let Some(event) = reader.event(sight, &follower) {
                outlet.send(event).await?;
            }
        }
        Ok(())
    }))
}

fn last_event_id(headers: &HeaderMap) -> Result<u64, Problem> {
    let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) else { return Ok(0) };
    let number = id.to_str().ok().and_then(|id| id.parse().ok());
    number.ok_or_else(|| {
        Problem::malformed("`Last-Event-ID` must be the id of an event, which is a number")
    })
}

/// What one reader has been sent.
struct Reader {
    viewer: Viewer,
    last_id: u64,
    state: Option<State>,
}

impl Reader {
    fn event(&mut self, sight: Sight, follower: &Follower) -> Option<Event> {
        let named = |name| Event::default().event(name);
        match sight {
            Sight::Kept { number, with, update, .. } => {
                let message = self.viewer.message(number, with.as_deref(), update)?;
                Some(self.with_id(with_json(named("message"), &message), number))
            }
            Sight::Draft { with, .. } if !self.viewer.sees_chat(with.as_deref()) => None,
            Sight::Draft { update: Update::Text { chat, text }, .. } => {
                Some(with_json(named("text"), &json!({"chat": chat, "text": text})))
            }
            Sight::Draft { update: Update::Retracted { chat }, .. } => {
                Some(with_json(named("retracted"), &json!({"chat": chat})))
            }
            Sight::Missed { .. } => Some(with_json(named("trimmed"), &json!({}))),
            Sight::CaughtUp => {
                let standing = follower.standing();
                let state = Some(self.viewer.state(standing))
                    .filter(|new| self.state.as_ref() != Some(new))?;
                let event = with_json(named("state"), self.state.insert(state));
                Some(self.with_id(event, standing.entries + u64::from(standing.is_done)))
            }
            Sight::Draft { .. } | Sight::Failure { .. } => None,
        }
    }

    /// Ids only rise, so that no two events have the same.
    fn with_id(&mut self, event: Event, id: u64) -> Event {
        let is_new = id > self.last_id;
        self.last_id = self.last_id.max(id);
        if is_new { event.id(id.to_string()) } else { event }
    }
}
