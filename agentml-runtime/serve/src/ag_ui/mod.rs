//! `POST /ag-ui`: one run of the AG-UI protocol, from the client's input until the conversation waits for a person.

mod input;
mod run;
mod thread;

use std::sync::Arc;

use agentml_runtime::{Chart, Disposition, Error};
use axum::body::Body;
use axum::extract::State as Shared;
use axum::http::request::Parts;
use axum::response::Response;
use axum::response::sse::Event;

use self::input::{RunInput, Wish};
use self::run::{Run, run_error};
use crate::body;
use crate::caller::Caller;
use crate::problem::Problem;
use crate::site::Site;
use crate::stream::{self, with_json};

pub(crate) async fn run<C: Chart>(
    Shared(site): Shared<Arc<Site<C>>>,
    request: Parts,
    body: Body,
) -> Result<Response, Problem> {
    let input: RunInput = body::read(&request.headers, body, site.body_limit).await?;
    let caller = Caller::new(request, Some(input.thread_id.clone()));
    let seat = site.seat(&caller).await?;
    let (slot, mut events) = (site.streams.take_slot(&seat)?, Vec::new());
    for Wish { verb, data, key, is_cancellation } in input.wishes()? {
        let name = format!("{}.{verb}", seat.role);
        events.push((site.admit(&seat, name, Some(data), key.as_deref())?, is_cancellation));
    }
    // It follows before it sends, so that the model is asked for a stream.
    let mut follower = match input.is_resuming() {
        true => site.follow(&seat.id, 0).await?,
        false => site.follow_or_create(&caller, &seat.id).await?.0,
    };
    let viewer = site.viewer(&seat.role);
    if input.is_outdated(&viewer.state(follower.standing()).approvals) {
        events.retain(|(_, is_cancellation)| *is_cancellation);
    }
    let mut run = Run::new(input, viewer, follower.standing().entries, !events.is_empty());
    for (event, is_cancellation) in events {
        let refusal = match site.send(&seat.id, event).await {
            Ok(Disposition::Ignored) | Err(Error::NoApproval { .. }) if is_cancellation => continue,
            Ok(Disposition::Ignored) if follower.standing().is_done => Error::Ended,
            Ok(_) => continue,
            Err(error) => error,
        };
        return Err(site.problem(Some(&seat.id), &refusal));
    }
    follower.refresh();

    let as_event = |data| with_json(Event::default(), &data);
    let too_long = run_error("the run has taken too long to watch, and goes on");
    Ok(stream::respond(slot, site.stream_lifetime, Some(as_event(too_long)), |outlet| async move {
        outlet.send(as_event(run.started())).await?;
        while !run.is_over() {
            let events = match follower.next().await {
                Ok(sight) => run.see(sight, follower.standing()),
                Err(error) => {
                    return outlet
                        .send(as_event(run_error(site.problem(Some(&seat.id), &error).detail())))
                        .await;
                }
            };
            for event in events {
                outlet.send(as_event(event)).await?;
            }
        }
        Ok(())
    }))
}
