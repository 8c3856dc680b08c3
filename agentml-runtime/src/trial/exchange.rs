//! A model's call, as a developer is shown it.

use serde_json::json;

use super::wire::Details;
use crate::protocol::api_turn::{ApiTurn, TextOnly};
use crate::protocol::{ModelError, Offer, Reply, Request, ToolCall, usage_of};
use crate::testing::recording::Exchange;

/// A call that was given up has no result.
pub(super) fn details(
    request: &Request,
    result: Option<&Result<Reply, ModelError>>,
    body: Option<&[u8]>,
) -> Details {
    let offered = match request.tools() {
        Some(tools) => tools.offered().to_vec(),
        None => request.offered().iter().map(Offer::name).collect(),
    };
    let is_private = matches!(result, Some(Ok(reply)) if request.has_private_reply(&reply.text));
    Details {
        messages: if body.is_some() { as_an_api_has_them(request) } else { as_text(request) },
        offered: offered.into_iter().map(Into::into).collect(),
        body: body.map(|body| String::from_utf8_lossy(body).into_owned()),
        reply: match result {
            Some(Ok(_)) if is_private => Ok(String::new()),
            Some(Ok(reply)) => {
                // In a decision, the text already stands for the call.
                let calls = if request.tools().is_some() { &reply.calls[..] } else { &[] };
                Ok(with_calls(&reply.text, calls))
            }
            Some(Err(error)) => Err(error.to_string()),
            None => Err("the call was given up".into()),
        },
        is_private,
        usage: result.map(usage_of).unwrap_or_default(),
        recorded: json!(Exchange::of(request, result)).to_string(),
    }
}

fn as_text(request: &Request) -> Vec<(String, String)> {
    let name = |role| json!(role).as_str().unwrap_or_default().to_owned();
    request.messages().into_iter().map(|own| (name(own.role), own.content.into_owned())).collect()
}

/// An API is given the tools apart from the system text, and has turns of its own for calls and results.
fn as_an_api_has_them(request: &Request) -> Vec<(String, String)> {
    let mut messages = vec![("system".to_owned(), request.prefix.to_owned())];
    for turn in request.turns(&TextOnly) {
        match turn {
            ApiTurn::User(text, _) => messages.push(("user".into(), text.into_owned())),
            ApiTurn::Assistant(turn) => {
                messages.push(("assistant".into(), with_calls(&turn.text, &turn.calls)))
            }
            ApiTurn::Results(results) => {
                messages.extend(
                    results
                        .iter()
                        .map(|own| (format!("result of {}", own.tool), own.content.clone())),
                );
            }
        }
    }
    messages
}

fn with_calls(text: &str, calls: &[ToolCall]) -> String {
    let calls = calls.iter().map(|call| format!("\n{}({})", call.name, call.arguments));
    (text.to_owned() + &calls.collect::<String>()).trim_start().to_owned()
}

/// Why the last reply was sent back, if this request is for a repair.
pub(super) fn refusal(request: &Request) -> Option<String> {
    let repair = request.repairs.last()?;
    Some(match request.has_private_reply(&repair.reply) {
        true => repair.discreet_reason(request.offered()),
        false => repair.reason.clone(),
    })
}
