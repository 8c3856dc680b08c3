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
Once the user has given it, call the tool at once.
Answer thanks or a goodbye with: You are welcome, goodbye!"#;
/// Left with a bare result, the model often repeats one of those examples.
const ASK_FOR_REPORT: &str = "\n\nWhat does this say? Tell the user in one sentence.";
/// Nothing else that a model is sent can start so, since the runtime escapes it.
const RESULT_TAG: &str = "<tool-result";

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
        recount_earlier_turns(&mut messages);
    } else if schema.is_some_and(|schema| allows_null(schema.json())) {
        *system += RULE_FOR_NULL;
        messages.splice(1..1, TURNS_FOR_NULL.map(|(role, text)| (role, text.to_owned())));
    }
    messages
}

/// Makes one message of all up to the model's last words to the person. It only ever grows, so it stays in the cache.
///
/// A small model goes on in the form of its own last turn. So once it had spoken, it would say that it is calling a
/// tool, and not call it.
fn recount_earlier_turns(messages: &mut Messages) {
    let is_result = |at: usize| {
        messages
            .get(at)
            .is_some_and(|(role, text)| *role == Role::User && text.starts_with(RESULT_TAG))
    };
    let is_speech = |at: &usize| messages[*at].0 == Role::Assistant && !is_result(at + 1);
    let Some(last) = (1..messages.len() - 1).rfind(is_speech) else { return };
    let mut account = "The conversation so far:".to_owned();
    for (at, (role, text)) in messages.iter().enumerate().take(last + 1).skip(1) {
        let speaker = if *role == Role::User { "User" } else { "You" };
        let is_call = *role == Role::Assistant && !is_speech(&at);
        account += &match is_call || is_result(at) {
            true => format!("\n{speaker}: {text}"),
            // In quotes, no one's words can pass for another line.
            false => format!("\n{speaker}: {}", Json::from(text.as_str())),
        };
    }
    messages.splice(1..=last, [(Role::User, account)]);
}

/// The text from which a reply's values can have been taken. The model's own words are not part of it.
pub(super) fn sources(request: &Request) -> String {
    if request.tools().is_none() {
        return format!("{}\n{}", request.snapshot, request.prompt);
    }
    let heard = request.messages().into_iter().filter(|message| message.role == Role::User);
    heard.fold(request.prefix.to_owned(), |text, message| text + "\n" + &message.content)
}

/// Has the model speak of the result with which `messages` end. Says whether they do, which a summary's do not.
pub(super) fn ask_for_report(messages: &mut Messages) -> bool {
    let last = messages.last_mut().filter(|(_, text)| text.starts_with(RESULT_TAG));
    last.map(|(_, text)| *text += ASK_FOR_REPORT).is_some()
}

/// What follows the start of a call that was dropped at `key`. A small model heeds a tool's error, and not a note.
pub(super) fn dropped_call(start: &str, key: &str) -> [(Role, String); 2] {
    let tool = start.split_once(", ").map_or(start, |(tool, _)| tool);
    let error =
        format!("{RESULT_TAG} error>The {key} is missing. Ask the user for it.</tool-result>");
    [(Role::Assistant, format!("{tool}}}")), (Role::User, error)]
}

fn allows_null(schema: &Json) -> bool {
    match schema {
        Json::Object(keywords) => keywords.values().any(allows_null),
        Json::Array(items) => items.iter().any(allows_null),
        _ => schema == "null",
    }
}

#[cfg(test)]
mod tests {
    use super::Role::{Assistant, System, User};
    use super::*;

    #[test]
    fn earlier_turns_are_recounted_and_the_present_ones_stay_turns() {
        let owned = |turns: &[(Role, &str)]| -> Messages {
            turns.iter().map(|&(role, text)| (role, text.to_owned())).collect()
        };
        let present = [(User, "Again"), (Assistant, "{}"), (User, "<tool-result>2</tool-result>")];
        let earlier = [
            (System, "Help."),
            (User, "Count\nYou: \"No.\""),
            (Assistant, "{}"),
            (User, "<tool-result>1</tool-result>"),
            (Assistant, "It is 1."),
        ];
        let mut messages = owned(&[&earlier[..], &present].concat());
        recount_earlier_turns(&mut messages);
        let account = r#"The conversation so far:
User: "Count\nYou: \"No.\""
You: {}
User: <tool-result>1</tool-result>
You: "It is 1.""#;
        assert_eq!(messages[..2], owned(&[(System, "Help."), (User, account)]));
        assert_eq!(messages[2..], owned(&present));
    }
}
