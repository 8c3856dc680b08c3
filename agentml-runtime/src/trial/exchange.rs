//! A model's call, as a developer is shown it.

use serde_json::json;

use super::wire::Details;
use crate::protocol::{ModelError, Offer, Reply, Request, usage_of};
use crate::testing::recording::Exchange;

/// A call that was given up has no result.
pub(super) fn details(
    request: &Request,
    result: Option<&Result<Reply, ModelError>>,
    body: Option<&[u8]>,
) -> Details {
    let mut messages: Vec<_> = (request.messages().into_iter())
        .map(|message| {
            (
                json!(message.role).as_str().unwrap_or_default().to_owned(),
                message.content.into_owned(),
            )
        })
        .collect();
    if body.is_some() {
        // An API is given the tools apart from the system text.
        messages[0].1 = request.prefix.to_owned();
    }
    let offered = match request.tools() {
        Some(tools) => tools.offered().to_vec(),
        None => request.offered().iter().map(Offer::name).collect(),
    };
    let is_private = matches!(result, Some(Ok(reply)) if request.has_private_reply(&reply.text));
    Details {
        messages,
        offered: offered.into_iter().map(Into::into).collect(),
        body: body.map(|body| String::from_utf8_lossy(body).into_owned()),
        reply: match result {
            Some(Ok(_)) if is_private => Ok(String::new()),
            Some(Ok(reply)) => Ok(as_text(request, reply)),
            Some(Err(error)) => Err(error.to_string()),
            None => Err("the call was given up".into()),
        },
        is_private,
        usage: result.map(usage_of).unwrap_or_default(),
        recorded: json!(Exchange::of(request, result)).to_string(),
    }
}

fn as_text(request: &Request, reply: &Reply) -> String {
    // In a decision, the text already stands for the call.
    let calls = reply.calls.iter().filter(|_| request.tools().is_some());
    let calls = calls.map(|call| format!("\n{}({})", call.name, call.arguments));
    (reply.text.clone() + &calls.collect::<String>()).trim_start().to_owned()
}

/// Why the last reply was sent back, if this request is for a repair.
pub(super) fn refusal(request: &Request) -> Option<String> {
    let repair = request.repairs.last()?;
    Some(match request.has_private_reply(&repair.reply) {
        true => repair.discreet_reason(request.offered()),
        false => repair.reason.clone(),
    })
}
