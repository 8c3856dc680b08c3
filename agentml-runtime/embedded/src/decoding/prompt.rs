//! What a small model is told, beyond what any model is.

use agentml_runtime::model::{Expects, Request, Role, StrictSchema};
use serde_json::Value as Json;

use super::outline::outline;

const RULE_FOR_NULL: &str = "\nCopy names and numbers exactly. Write null for one that is not given, \
    and never make one up. Use your judgement for the other fields.";
/// Nothing else shows the model that `null` is an answer, and the rule alone hardly moves it.
const TURNS_FOR_NULL: [(Role, &str); 4] = [
    (
        Role::User,
        "Read a book's title, author, price, genre and the reader's feeling from this text: \
         I just finished Salt Roads and could not put it down, such a clever murder",
    ),
    (
        Role::Assistant,
        r#"{"title": "Salt Roads", "author": null, "price": null, "genre": "crime", "feeling": "delighted"}"#,
    ),
    (Role::User, "Read the same from this text: Anything by K. Oyelaran for nine dollars?"),
    (
        Role::Assistant,
        r#"{"title": null, "author": "K. Oyelaran", "price": 9, "genre": null, "feeling": "curious"}"#,
    ),
];
/// These are not turns, which the model would take for part of the conversation.
const EXAMPLES_FOR_CHAT: &str = r#"

For example, answer a greeting with: Hello! How can I help?
If there were a tool find_music, answer a wish for jazz with: {"event": "find_music", "data": {"style": "jazz", "year": null}}
If an argument is missing, ask for it: Which style would you like?
Answer thanks or a goodbye with: You are welcome, goodbye!"#;

pub(super) type Messages = Vec<(Role, String)>;

/// All that is added is the same in each of a chart's like requests and comes first, so it is read only once.
pub(super) fn messages(request: &Request, schema: Option<&StrictSchema>) -> Messages {
    let own = request.messages().into_iter();
    let mut messages: Messages =
        own.map(|message| (message.role, message.content.into_owned())).collect();
    let system = &mut messages[0].1;
    if let Expects::Value(value) = &request.expects
        && let Some(outline) = outline(value.json())
    {
        *system = system.replace(&value.json().to_string(), &outline);
    }
    if request.tools().is_some_and(|tools| !tools.all().is_empty()) {
        *system += EXAMPLES_FOR_CHAT;
    }
    if schema.is_some_and(|schema| allows_null(schema.json())) {
        *system += RULE_FOR_NULL;
        messages.splice(1..1, TURNS_FOR_NULL.map(|(role, text)| (role, text.to_owned())));
    }
    messages
}

/// The text from which a reply's values can have been taken. The model's own words are not part of it.
pub(super) fn sources(request: &Request) -> String {
    if request.tools().is_none() {
        return format!("{}\n{}", request.snapshot, request.prompt);
    }
    let heard = request.messages().into_iter().filter(|message| message.role == Role::User);
    heard.fold(request.prefix.to_owned(), |text, message| text + "\n" + &message.content)
}

/// What follows the start of a call that was dropped at `key`. A small model heeds a tool's error, and not a note.
pub(super) fn dropped_call(start: &str, key: &str) -> [(Role, String); 2] {
    let tool = start.split_once(", ").map_or(start, |(tool, _)| tool);
    let error =
        format!("<tool-result error>The {key} is missing. Ask the user for it.</tool-result>");
    [(Role::Assistant, format!("{tool}}}")), (Role::User, error)]
}

fn allows_null(schema: &Json) -> bool {
    match schema {
        Json::Object(keywords) => keywords.values().any(allows_null),
        Json::Array(items) => items.iter().any(allows_null),
        _ => schema == "null",
    }
}
