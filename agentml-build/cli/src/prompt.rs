//! `agentml prompt`

use agentml_build::__private::{Outline, OutlineRequest};
use agentml_runtime::__private::question;
use agentml_runtime::Snapshot;
use serde_json::Value as Json;

/// The messages of each request, or of those that `state` makes.
pub(crate) fn show(outline: &Outline, state: Option<&str>) -> Result<String, String> {
    let holder = |request: &OutlineRequest| outline.states[request.state].id.as_str();
    let requests: Vec<_> = outline
        .requests
        .iter()
        .filter(|request| state.is_none_or(|state| state == holder(request)))
        .collect();
    if let (Some(state), []) = (state, &requests[..]) {
        let mut asking: Vec<_> =
            outline.requests.iter().map(|request| format!("`{}`", holder(request))).collect();
        asking.dedup();
        let others = if asking.is_empty() {
            "none does".to_owned()
        } else {
            format!("these do: {}", asking.join(", "))
        };
        return Err(format!("no state `{state}` asks a model; {others}"));
    }
    if requests.is_empty() {
        return Ok("This document asks no model.\n".to_owned());
    }

    let tokenizer = tiktoken_rs::o200k_base_singleton();
    let count = |text: &str| tokenizer.encode_ordinary(text).len();
    let prefix = count(&outline.prefix);
    let mut text =
        format!("=== system, the same in every request: {prefix} tokens\n{}\n", outline.prefix);
    for request in requests {
        let message = user_message(outline, request);
        let (state, line, own) = (holder(request), request.line, count(&message));
        text += &format!(
            "\n=== user, in `{state}` (line {line}): {own} tokens, {} in all\n{message}\n",
            prefix + own
        );
    }
    Ok(text)
}

fn user_message(outline: &Outline, request: &OutlineRequest) -> String {
    // A snapshot holds the names of compiled tables, which live as long as the program.
    let name = |text: &String| &*text.clone().leak();
    let value = |(variable, value): &(String, Option<Json>)| {
        (name(variable), value.clone().unwrap_or_else(|| format!("${{{variable}}}").into()))
    };
    let mut snapshot = Snapshot::default();
    snapshot.active = request.active.iter().map(|&state| name(&outline.states[state].id)).collect();
    snapshot.data = outline.variables.iter().map(value).collect();
    snapshot.offered = request.offered.iter().map(name).collect();
    question(
        &snapshot.to_string(),
        request.offered.is_empty(),
        request.notation.as_deref(),
        &request.prompt,
    )
}
