//! Which chat each tool, note and say belongs to, the schemas of tools, and the events that chats bring.

use serde_json::{Value as Json, json};

use super::events::Purpose;
use super::schema::{SchemaId, Schemas};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Document, StateId, Tool, ToolCallee};
use crate::source::{Sources, Span, Text};

/// Each list has an item for each of the document's. A chat is `None` where that has been reported.
pub(crate) struct Chats {
    pub(crate) tools: Vec<ResolvedTool>,
    pub(crate) utterances: Vec<Option<usize>>,
    /// Those of the root are every chat's, and have none.
    pub(crate) instructions: Vec<Option<usize>>,
}

pub(crate) struct ResolvedTool {
    pub(crate) chat: Option<usize>,
    /// What the model sees: the arguments without the params.
    pub(crate) visible: SchemaId,
    /// The names of those arguments.
    pub(crate) written: Vec<String>,
    /// Whether a model can give others too.
    pub(crate) takes_other_arguments: bool,
    /// That of `_args`, which also names the params.
    pub(crate) bound: SchemaId,
    /// In the order of [`Tool::callees`].
    pub(crate) callees: Vec<Signature>,
}

#[derive(Clone, Copy)]
pub(crate) struct Signature {
    pub(crate) arguments: Option<SchemaId>,
    pub(crate) result: Option<SchemaId>,
}

/// An event that a chart has whether or not a transition names it.
pub(super) struct Declared {
    pub(super) name: String,
    pub(super) span: Span,
    pub(super) role: Option<Text>,
    pub(super) purpose: Purpose,
    pub(super) schema: Json,
}

fn object(description: &str, required: &[&str], properties: Json) -> Json {
    json!({"type": "object", "description": description, "required": required, "properties": properties, "additionalProperties": false})
}

fn text(description: &str) -> Json {
    json!({"type": "string", "description": description})
}

/// What the people in a document's chats send.
pub(super) fn peoples_events(document: &Document) -> Vec<Declared> {
    let of_role = |role: &Text, name: &str, purpose, schema| Declared {
        name: format!("{role}.{name}"),
        span: role.span(),
        role: Some(role.clone()),
        purpose,
        schema,
    };
    let mut events = Vec::new();
    for role in document.chats.iter().filter_map(|chat| chat.person.as_ref()) {
        let fields = json!({"media_type": text("Such as `image/png`"), "data": text("Its bytes in base64"), "url": text("Where it is, in place of `data`")});
        let mut attachment = object("An image or a PDF", &["media_type"], fields);
        (attachment["minProperties"], attachment["maxProperties"]) = (2.into(), 2.into());
        let attachments =
            json!({"type": "array", "description": "Images and PDFs", "items": attachment});
        let schema = object(
            "A message to the chat",
            &["text"],
            json!({"text": text("What the person wrote"), "attachments": attachments}),
        );
        events.push(of_role(role, "message", Purpose::Message, schema));
    }
    let call = || text("The `call` of the approval");
    for role in
        document.tools.iter().flat_map(|tool| &tool.approvals).flat_map(|approve| &approve.by)
    {
        events.push(of_role(
            role,
            "allow",
            Purpose::Allow,
            object("Allows a call that waits", &["call"], json!({"call": call()})),
        ));
        let fields = json!({"call": call(), "reason": text("What the model is told")});
        events.push(of_role(
            role,
            "deny",
            Purpose::Deny,
            object("Denies a call that waits", &["call"], fields),
        ));
    }
    events
}

/// What a document's chats raise.
pub(super) fn own_events(document: &Document, chats: &Chats) -> Vec<Declared> {
    let mut events = Vec::new();
    for (position, chat) in document.chats.iter().enumerate() {
        let mut add = |name: &str, schema| {
            events.push(Declared {
                name: format!("{}.{name}", chat.id),
                span: chat.span,
                role: None,
                purpose: Purpose::Reserved,
                schema,
            });
        };
        add(
            "reply",
            object("The agent has replied", &["text"], json!({"text": text("What it said")})),
        );
        let mut tools = document.tools.iter().zip(&chats.tools);
        if tools
            .any(|(tool, resolved)| resolved.chat == Some(position) && !tool.approvals.is_empty())
        {
            let call = || text("What an answer names it by");
            let args = json!({"description": "Its arguments, without the private ones"});
            let fields = json!({"call": call(), "tool": text("The tool's name"), "args": args, "ask": text("The question")});
            add(
                "approval",
                object("A call waits for a person", &["call", "tool", "args", "ask"], fields),
            );
            add(
                "voided",
                object(
                    "An approval can no longer be given or used",
                    &["call"],
                    json!({"call": call()}),
                ),
            );
        }
    }
    events
}

pub(super) fn resolve(
    document: &Document,
    transition_schemas: &[Option<SchemaId>],
    schemas: &mut Schemas,
    sources: &mut Sources,
    report: &mut Report,
) -> Chats {
    for (position, chat) in document.chats.iter().enumerate() {
        let mut earlier = document.chats[..position].iter();
        if let Some(first) = earlier.find(|other| other.id == chat.id || other.state == chat.state)
        {
            let (code, message, help) = match first.id == chat.id {
                true => (
                    Code::DuplicateId,
                    format!("two chats have the id `{}`", chat.id),
                    "give each an `id` of its own, or have one chat around both states",
                ),
                false => (
                    Code::Chat,
                    "a state has at most one chat".to_owned(),
                    "give each a region of a <parallel>",
                ),
            };
            report.error(code, chat.span, message).related(first.span, "the first one").help(help);
        }
    }
    let mut tools = Vec::new();
    for tool in &document.tools {
        let mut load =
            |text: &Option<Text>| schemas.load(text.as_ref()?, document, sources, report);
        let signature = |(location, callee): (Option<_>, &ToolCallee)| Signature {
            arguments: load(&callee.schema),
            result: if location.is_some() {
                load(&callee.result)
            } else {
                transition_schemas[tool.transition]
            },
        };
        let callees = tool.callees().map(signature).collect();
        tools.push(resolve_tool(document, tool, callees, schemas, report));
    }
    let utterances = (document.utterances.iter())
        .map(|own| {
            addressed(document, own.chat.as_ref(), document.holder(own.site), own.span, report)
        })
        .collect();
    let instructions = (document.instructions.iter())
        .map(|own| {
            (own.state != 0)
                .then(|| addressed(document, own.chat.as_ref(), own.state, own.span, report))
                .flatten()
        })
        .collect();
    Chats { tools, utterances, instructions }
}

/// The nearest chat in `state` or above it.
fn chat_around(document: &Document, state: StateId) -> Option<usize> {
    let around =
        document.chats.iter().enumerate().filter(|(_, chat)| document.contains(chat.state, state));
    around.max_by_key(|(_, chat)| chat.state).map(|(position, _)| position)
}

fn addressed(
    document: &Document,
    id: Option<&Text>,
    state: StateId,
    span: Span,
    report: &mut Report,
) -> Option<usize> {
    let ids = || document.chats.iter().map(|chat| chat.id.as_str());
    let found = match id {
        Some(id) => ids().position(|own| own == id.as_str()),
        None => chat_around(document, state).or((document.chats.len() == 1).then_some(0)),
    };
    match (found, id) {
        (Some(_), _) => {}
        _ if document.chats.is_empty() => {
            report
                .error(Code::Chat, span, "this speaks in a chat, and the chart has none")
                .help("add an <rs:chat> to a state");
        }
        (None, Some(id)) => {
            _ = report
                .error(Code::Chat, id.span(), format!("no chat has the id `{id}`"))
                .suggest(id.as_str(), ids())
        }
        (None, None) => {
            let help =
                format!(r#"add chat="{}""#, ids().collect::<Vec<_>>().join(r#"" or chat=""#));
            report
                .error(
                    Code::Chat,
                    span,
                    "the chart has several chats, and this stands in none of them",
                )
                .help(help);
        }
    }
    found
}

fn resolve_tool(
    document: &Document,
    tool: &Tool,
    callees: Vec<Signature>,
    schemas: &mut Schemas,
    report: &mut Report,
) -> ResolvedTool {
    let chat = chat_around(document, tool.state);
    if chat.is_none() {
        report
            .error(
                Code::Chat,
                tool.name.span(),
                format!("`{}` stands in no chat, so no model can call it", tool.name),
            )
            .help("put an <rs:chat> in this state, or in one above it");
    }
    let whole = callees[0].arguments.and_then(|id| {
        let object = as_arguments(&schemas[id].json);
        if object.is_none() {
            report
                .error(
                    Code::Tool,
                    schemas.place(id, ""),
                    "the arguments of a tool must be an object",
                )
                .help(r#"write {"type": "object", "properties": {...}}"#);
        }
        object
    });
    let mut visible = whole.unwrap_or_else(|| json!({"type": "object", "properties": {}}));
    let mut bound = visible.clone();
    for (name, _) in &tool.callee.invoke.params {
        if bound["properties"].get(name.as_str()).is_none() {
            bound["properties"][name.as_str()] = json!({});
        }
        if let Some(properties) = visible["properties"].as_object_mut() {
            properties.shift_remove(name.as_str());
        }
        if let Some(required) = visible.get_mut("required").and_then(Json::as_array_mut) {
            required.retain(|own| own != name.as_str());
        }
    }
    let written =
        visible["properties"].as_object().into_iter().flat_map(|own| own.keys().cloned()).collect();
    let others = [
        "additionalProperties",
        "patternProperties",
        "allOf",
        "anyOf",
        "oneOf",
        "then",
        "else",
        "$ref",
    ];
    let takes_other_arguments =
        others.iter().any(|keyword| visible.get(keyword).is_some_and(|own| *own != false));
    let [visible, bound] = [visible, bound].map(|json| match callees[0].arguments {
        Some(whole) => schemas.add_derived(json, whole),
        None => schemas.add_inferred(json, tool.name.span()),
    });
    ResolvedTool { chat, visible, written, takes_other_arguments, bound, callees }
}

/// `bundle` with `type` and `properties` at its root, as the APIs want a tool's arguments, if it is of an object.
pub(crate) fn as_arguments(bundle: &Json) -> Option<Json> {
    let mut json = bundle.clone();
    if let Some(reference) = json.as_object_mut()?.shift_remove("$ref") {
        let target = bundle.pointer(reference.as_str()?.strip_prefix('#')?)?.as_object()?;
        for (keyword, value) in target {
            json.as_object_mut()?.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    let keywords = json.as_object_mut()?;
    keywords.shift_remove("$schema");
    if *keywords.entry("type").or_insert_with(|| "object".into()) != "object"
        || keywords.contains_key("enum")
    {
        return None;
    }
    keywords.entry("properties").or_insert_with(|| json!({}));
    Some(json)
}
