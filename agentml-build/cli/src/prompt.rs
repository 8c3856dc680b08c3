//! `agentml prompt`

use agentml_build::__private::{Outline, OutlineChat, OutlineRequest};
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
    let is_wanted =
        |chat: &&OutlineChat| state.is_none_or(|state| state == outline.states[chat.state].id);
    let chats: Vec<_> = outline.chats.iter().filter(is_wanted).collect();
    if let (Some(state), [], []) = (state, &requests[..], &chats[..]) {
        let holders = outline
            .requests
            .iter()
            .map(|own| own.state)
            .chain(outline.chats.iter().map(|own| own.state));
        let mut asking: Vec<_> =
            holders.map(|state| format!("`{}`", outline.states[state].id)).collect();
        asking.dedup();
        let others = if asking.is_empty() {
            "none does".to_owned()
        } else {
            format!("these do: {}", asking.join(", "))
        };
        return Err(format!("no state `{state}` asks a model; {others}"));
    }
    if requests.is_empty() && chats.is_empty() {
        return Ok("This document asks no model.\n".to_owned());
    }

    let tokenizer = tiktoken_rs::o200k_base_singleton();
    let count = |text: &str| tokenizer.encode_ordinary(text).len();
    let prefix = count(&outline.prefix);
    let mut text = chats
        .into_iter()
        .map(|chat| show_chat(outline, chat, &count))
        .collect::<Vec<_>>()
        .join("\n");
    if !requests.is_empty() {
        let gap = if text.is_empty() { "" } else { "\n" };
        text += &format!(
            "{gap}=== system, the same in every request: {prefix} tokens\n{}\n",
            outline.prefix
        );
    }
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

fn show_chat(outline: &Outline, chat: &OutlineChat, count: &dyn Fn(&str) -> usize) -> String {
    let tools = chat
        .tools
        .iter()
        .map(|(name, description, schema)| format!("{name}: {description}\n  {schema}"));
    let fixed = [
        (
            format!("system of the chat `{}`, the same in every request", chat.id),
            chat.system.clone(),
        ),
        ("tools, the same in every request".to_owned(), tools.collect::<Vec<_>>().join("\n")),
        (format!("user, on entering `{}`", outline.states[chat.state].id), chat.prompt.clone()),
    ];
    let notes = chat.instructions.iter().map(|(state, text)| {
        (format!("note, on entering `{}`", outline.states[*state].id), text.clone())
    });
    let parts = fixed
        .into_iter()
        .chain(notes)
        .enumerate()
        .filter(|(position, (_, text))| *position == 0 || !text.is_empty());
    let parts = parts.map(|(_, (title, text))| {
        format!("=== {title}: {} tokens\n{}\n", count(&text), text.trim_end())
    });
    parts.collect::<Vec<_>>().join("\n")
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
