//! `GET /conversations/{id}/updates`: what a role sees of a conversation, as it happens.

use std::sync::Arc;

use agentml_runtime::__private::serving::{Follower, Sight, Standing};
use agentml_runtime::{Chart, Update};
use axum::extract::State as Shared;
use axum::http::StatusCode;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::caller::{Caller, InConversation};
use crate::problem::Problem;
use crate::site::Site;
use crate::stream::{self, with_json};
use crate::view::{State, Viewer};

/// An event's id is its conversation's mark, which is a multiple of this, and its number in the history.
const NUMBERS: u64 = 1_000_000_000;

pub(crate) async fn open<C: Chart>(
    Shared(site): Shared<Arc<Site<C>>>,
    InConversation(caller): InConversation,
) -> Result<Response, Problem> {
    let seat = site.seat(&caller).await?;
    let (last_id, slot) = (last_event_id(&caller)?, site.streams.take_slot(&seat)?);
    let (mark, after) = (last_id - last_id % NUMBERS, last_id % NUMBERS);
    let mut follower = site.follow(&seat.id, after).await?;
    let own_mark = mark_of(follower.standing());
    match (after.saturating_sub(follower.standing().entries), follower.standing().is_done) {
        _ if last_id != 0 && mark != own_mark => return Err(unknown_id()),
        (0, _) => {}
        // It has had the last state. Only this status keeps a browser from asking again.
        (1, true) => return Ok(StatusCode::NO_CONTENT.into_response()),
        _ => return Err(unknown_id()),
    }
    let mut reader =
        Reader { viewer: site.viewer(&seat.role), mark: own_mark, last_number: after, state: None };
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

fn unknown_id() -> Problem {
    Problem::new(StatusCode::CONFLICT, "this conversation has had no event with that id")
}

/// Tells this conversation's event ids from those of a deleted one that had its name. All fit in a JavaScript number.
pub(crate) fn mark_of(standing: &Standing) -> u64 {
    let random = standing.incarnation.as_ref().and_then(|hex| u64::from_str_radix(hex, 16).ok());
    (1 + random.unwrap_or(0) % 8_000_000) * NUMBERS
}

/// A browser cannot set the header at first. When it comes back it does, with the same query as before.
fn last_event_id(caller: &Caller) -> Result<u64, Problem> {
    let header = caller.headers().get("last-event-id").filter(|id| !id.is_empty());
    let header = header.map(|id| String::from_utf8_lossy(id.as_bytes()));
    let Some(id) = header.or_else(|| caller.query("after")) else { return Ok(0) };
    id.parse().map_err(|_| {
        Problem::malformed("`Last-Event-ID` or `after` must be an event's id, which is a number")
    })
}

/// What one reader has been sent.
struct Reader {
    viewer: Viewer,
    mark: u64,
    last_number: u64,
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
    fn with_id(&mut self, event: Event, number: u64) -> Event {
        let is_new = number > self.last_number;
        self.last_number = self.last_number.max(number);
        if is_new { event.id((self.mark + number).to_string()) } else { event }
    }
}
