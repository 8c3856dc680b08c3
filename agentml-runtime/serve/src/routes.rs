//! The routes that answer with one piece of JSON.

use std::sync::Arc;

use agentml_runtime::__private::serving::{Follower, Sight};
use agentml_runtime::{Chart, Error};
use axum::Json;
use axum::body::Body;
use axum::extract::State as Shared;
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::caller::{Caller, InConversation};
use crate::limits::Seat;
use crate::problem::Problem;
use crate::site::{MAX_KEY_BYTES, Site};
use crate::updates::mark_of;
use crate::view::{Message, Question, State};
use crate::{body, openapi};

#[derive(Serialize)]
pub(crate) struct Conversation {
    id: String,
    #[serde(flatten)]
    state: State,
    messages: Vec<Message>,
    /// Whether its earliest messages may no longer be kept.
    is_trimmed: bool,
    /// Where its updates go on from here.
    last_event_id: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Event {
    name: String,
    data: Option<Value>,
}

#[derive(Serialize)]
pub(crate) struct Page {
    approvals: Vec<Listed>,
    next: Option<String>,
}

#[derive(Serialize)]
struct Listed {
    conversation: String,
    #[serde(flatten)]
    question: Question,
}

pub(crate) async fn create<C: Chart>(
    Shared(site): Shared<Arc<Site<C>>>,
    InConversation(caller): InConversation,
) -> Result<(StatusCode, Json<Conversation>), Problem> {
    let seat = site.seat(&caller).await?;
    let (follower, is_new) = site.follow_or_create(&caller, &seat.id).await?;
    Ok((
        if is_new { StatusCode::CREATED } else { StatusCode::OK },
        read_all(&site, seat, follower).await?,
    ))
}

pub(crate) async fn show<C: Chart>(
    Shared(site): Shared<Arc<Site<C>>>,
    InConversation(caller): InConversation,
) -> Result<Json<Conversation>, Problem> {
    let seat = site.seat(&caller).await?;
    let follower = site.follow(&seat.id, 0).await?;
    read_all(&site, seat, follower).await
}

async fn read_all<C: Chart>(
    site: &Site<C>,
    Seat { id, role }: Seat,
    mut follower: Follower,
) -> Result<Json<Conversation>, Problem> {
    let (viewer, mut messages, mut is_trimmed) = (site.viewer(&role), Vec::new(), false);
    loop {
        match follower.try_next().await.map_err(|error| site.problem(Some(&id), &error))? {
            Some(Sight::Kept { number, with, update, .. }) => {
                messages.extend(viewer.message(number, with.as_deref(), update))
            }
            Some(Sight::Missed { .. }) => is_trimmed = true,
            Some(Sight::Draft { .. } | Sight::Failure { .. }) => {}
            Some(Sight::CaughtUp) | None => break,
        }
    }
    let standing = follower.standing();
    let (state, last_event_id) = (viewer.state(standing), mark_of(standing) + standing.entries);
    Ok(Json(Conversation { id, state, messages, is_trimmed, last_event_id }))
}

pub(crate) async fn send<C: Chart>(
    Shared(site): Shared<Arc<Site<C>>>,
    InConversation(caller): InConversation,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let seat = site.seat(&caller).await?;
    let bad_key = || {
        Problem::malformed(format!(
            "an `Idempotency-Key` has 1 to {MAX_KEY_BYTES} ASCII characters"
        ))
    };
    let key = caller.headers().get("idempotency-key").map(|key| {
        key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len())).ok_or_else(bad_key)
    });
    let key = key.transpose()?.map(|key| format!("key {key}"));
    let Event { name, data } = body::read(caller.headers(), body, site.body_limit).await?;
    let event = site.admit(&seat, name, data, key.as_deref())?;
    let disposition =
        site.send(&seat.id, event).await.map_err(|error| site.problem(Some(&seat.id), &error))?;
    Ok(Json(json!({"disposition": disposition})))
}

pub(crate) async fn approvals<C: Chart>(
    Shared(site): Shared<Arc<Site<C>>>,
    request: Parts,
) -> Result<Json<Page>, Problem> {
    let caller = Caller::new(request, None);
    let role = site.role(&caller).await?;
    if !site.viewer(&role).grants.approval_list {
        return Err(Problem::forbidden(format!("the list of approvals is not open to `{role}`")));
    }
    let page = match caller.query("after") {
        Some(next) => site.conversations.approvals_after(&role, &next).await,
        None => site.conversations.approvals(&role).await,
    };
    let page = page.map_err(|error| match error {
        Error::Config(why) => Problem::malformed(why),
        other => site.problem(None, &other),
    })?;
    let listed = page
        .waiting
        .into_iter()
        .map(|own| Listed { conversation: own.id, question: own.approval.into() });
    Ok(Json(Page { approvals: listed.collect(), next: page.next }))
}

pub(crate) async fn describe<C: Chart>(
    Shared(site): Shared<Arc<Site<C>>>,
    request: Parts,
) -> Result<Json<Value>, Problem> {
    Ok(Json(openapi::document::<C>(&site.role(&Caller::new(request, None)).await?)))
}
