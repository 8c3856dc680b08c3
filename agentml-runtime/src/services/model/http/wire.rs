//! What each API's format must provide.

use serde_json::Value as Json;

use super::Offering;
use super::answer::Answer;
use super::call::ApiCall;
use super::cloud::Method;
use super::json::text;
use crate::protocol::{ApiTurn, Attachment, AttachmentContent, ToolCall};
use crate::services::model::strict::Subset;

/// One API's format.
pub(super) trait Wire: Sync {
    /// Its `gen_ai.provider.name`.
    fn provider(&self) -> &'static str;
    fn default_base(&self) -> &'static str;
    fn default_offering(&self) -> Offering;
    fn subset(&self) -> Subset;
    /// The segments after the base URL.
    fn path(&self, model: &str, method: Method) -> Vec<String>;
    /// The body's fields, other than its list of turns. They are kept in the call's plan, so they may read
    /// only what that depends on.
    fn settings(&self, call: &ApiCall<'_>) -> Json;
    /// The name of the body's list of turns.
    fn turns_field(&self) -> &'static str;
    /// The system text as the first item of that list, or `None` if the settings hold it. It is not empty,
    /// and is kept in the plan as they are.
    fn system_message(&self, call: &ApiCall<'_>) -> Option<Json>;
    /// Appends a turn to that list.
    fn encode(&self, turn: &ApiTurn<'_>, list: &mut Vec<Json>);
    /// The tool calls in an [`Answer::turn`].
    fn calls(&self, turn: &Json) -> Vec<ToolCall>;
    /// Puts `calls` in place of those in such a turn.
    fn rewrite_calls(&self, turn: &mut Json, calls: &[ToolCall]);
    /// Whether it matches a result to its call by an id, and by nothing else.
    fn needs_ids(&self) -> bool {
        true
    }
    fn takes(&self, attachment: &Attachment) -> bool {
        attachment.is_image() || attachment.is_pdf()
    }
    /// Adds a whole response or one event of a stream to `answer`, and says whether it is of this API.
    fn read(&self, json: &Json, answer: &mut Answer) -> bool;
}

/// Reads a call whose arguments are an object, or the text of one.
pub(super) fn tool_call(id: &Json, name: &Json, arguments: &Json) -> ToolCall {
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    ToolCall {
        id: id.as_str().map(str::to_owned),
        name: text(name).to_owned(),
        arguments: parsed.map_or_else(|| arguments.clone(), Json::Object),
    }
}

/// A call's arguments, for an API that takes nothing but an object.
pub(super) fn arguments_object(call: &ToolCall) -> Json {
    Json::Object(call.arguments.as_object().cloned().unwrap_or_default())
}

/// A call's arguments, for an API that takes them as text.
pub(super) fn arguments_text(call: &ToolCall) -> String {
    call.arguments.as_str().map_or_else(|| call.arguments.to_string(), str::to_owned)
}

/// The objects in a list that `is_call` picks, each with the call that is to stand there.
pub(super) fn call_places<'a>(
    list: Option<&'a mut Json>,
    is_call: fn(&Json) -> bool,
    calls: &'a [ToolCall],
) -> impl Iterator<Item = (&'a mut Json, &'a ToolCall)> {
    let items = list.and_then(Json::as_array_mut).into_iter().flatten();
    items.filter(move |item| item.is_object() && is_call(item)).zip(calls)
}

/// Its own URL, or else one that holds its bytes.
pub(super) fn url_of(attachment: &Attachment) -> String {
    match &attachment.content {
        AttachmentContent::Url(url) => url.clone(),
        AttachmentContent::Data(data) => format!("data:{};base64,{data}", attachment.media_type),
    }
}

/// A user's content: its text alone, or else a part for each attachment and then one for any text.
pub(super) fn user_content(
    text: &str,
    attachments: &[&Attachment],
    text_type: &str,
    part: fn(&Attachment) -> Json,
) -> Json {
    if attachments.is_empty() {
        return text.into();
    }
    let text =
        (!text.trim().is_empty()).then(|| serde_json::json!({"type": text_type, "text": text}));
    attachments.iter().map(|attachment| part(attachment)).chain(text).collect()
}
