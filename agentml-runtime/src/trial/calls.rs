//! Calls as the command line sees them, and the results that it gives in their place.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::wire::{Callee, Pending, Setup, Ticket};
use crate::chart::chat::{self, Tool};
use crate::chart::table::Tables;
use crate::error::Error;
use crate::protocol::{
    Answer, Call, EffectId, EffectKind, Element, HostCall, HostError, Outcome, namespace_of,
};
use crate::services::extension::{Extension, ExtensionFuture, Http, Stdin};
use crate::services::host::AnyHost;
use crate::services::model::Model;
use crate::services::{HostFuture, Services, Supplied, unknown_function};
use crate::value::schema::Schema;
use crate::work::Conversation;

const BUILT_IN: [&str; 4] = ["env", "http", "mcp", "memory"];
/// What the compiler adds to an HTTP `<send>`, and no document has.
const HTTP_INTERNALS: [&str; 2] = ["basic", "is_fixed"];
/// The elements of `memory` that change no row. Any other is taken for a write.
const MEMORY_READS: [&str; 17] = [
    "begin",
    "close",
    "commit",
    "get",
    "getedge",
    "getneighbors",
    "getnode",
    "graphpath",
    "graphquery",
    "init",
    "neighbors",
    "recall",
    "release",
    "rollback",
    "savepoint",
    "search",
    "vectorindex",
];

/// Stands where the user's own Rust would. The command line answers those calls itself.
struct Absent;

impl AnyHost for Absent {
    fn call(&self, call: HostCall) -> HostFuture {
        unknown_function(&call)
    }

    fn extension(&self, namespace: &str) -> Option<&dyn Extension> {
        (!BUILT_IN.contains(&namespace)).then_some(self)
    }
}

impl Extension for Absent {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(async move { Err(format!("nothing carries out `{}`", element.name()).into()) })
    }
}

pub(super) fn services(
    tables: &Tables,
    setup: &Setup,
    model: Arc<dyn Model>,
    host: Option<Arc<dyn AnyHost>>,
) -> Result<Arc<Services>, Error> {
    let mut supplied = Supplied {
        model: Some(model),
        fetch: Some(Box::new(|url| {
            Box::pin(async move { Err(format!("nothing fetches {url}").into()) })
        })),
        ..Supplied::default()
    };
    let uses = |namespace: &str| tables.elements.iter().any(|own| namespace_of(own) == namespace);
    if uses("http") {
        let http = setup.allowed_urls.iter().try_fold(Http::new(), |http, url| http.allow(url))?;
        supplied.extensions.insert("http".into(), Arc::new(http));
    }
    #[cfg(feature = "mcp")]
    if uses("mcp") {
        let set =
            setup.mcp_variables.iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let mcp = set.fold(crate::services::extension::Mcp::new(), |mcp, (name, value)| {
            mcp.env(name, value)
        });
        supplied.extensions.insert("mcp".into(), Arc::new(mcp));
    }
    #[cfg(feature = "memory")]
    if let Some(folder) = setup.memory.as_ref().filter(|_| uses("memory")) {
        let memory = crate::services::extension::Memory::new().in_folder(folder);
        supplied.extensions.insert("memory".into(), Arc::new(memory));
    }
    Services::new(tables, host.unwrap_or_else(|| Arc::new(Absent)), supplied)
}

/// There is none for a call that nothing waits for any more.
pub(super) fn describe(
    conversation: &mut Conversation,
    ticket: Ticket,
    id: EffectId,
    kind: &EffectKind,
) -> Option<Pending> {
    let plain = |callee, name: &str, schema| Pending {
        ticket,
        callee,
        name: name.to_owned(),
        args: json!({}),
        hidden: Vec::new(),
        schema,
    };
    let text = || Some(json!({"type": "string"}));
    let call = match kind {
        EffectKind::Host(call) => call,
        EffectKind::Fetch(url) => return Some(plain(Callee::Fetcher, url, text())),
        _ => return Some(plain(Callee::Model, "model", None)),
    };
    let caller = conversation.caller(id)?;
    let mut pending = plain(Callee::Host, call.function, any_of(caller.result_schemas));
    let (element, attributes) = (call.element(), &call.args["attributes"]);
    match (caller.tool, &element) {
        (Some((tool, _, _)), Some(_)) => {
            pending.callee = if tool.is_readonly { Callee::Reader } else { Callee::Writer };
            (pending.name, pending.args) = (tool.name.to_owned(), attributes["params"].clone());
        }
        (None, Some(element)) => {
            (pending.callee, pending.args) =
                (callee_of(call.function, element), attributes.clone());
            if let ("http:send", Json::Object(args)) = (call.function, &mut pending.args) {
                args.retain(|name, _| !HTTP_INTERNALS.contains(&&**name));
            }
        }
        (_, None) => pending.args = call.args.clone(),
    }
    pending.hidden = match (caller.tool, caller.element) {
        (Some((tool, _, callee)), _) => private_arguments(tool, callee, &pending.args),
        // The tables do not say which of an element's computed attributes are private.
        (None, Some(element)) if caller.has_private_data => (element.holes.iter())
            .filter_map(|(pointer, _)| pointer.strip_prefix("/attributes/")?.split('/').next())
            .map(Into::into)
            .collect(),
        (None, _) => Vec::new(),
    };
    Some(pending)
}

/// The names of those arguments of a tool's call, or of one of its lets', that may be private.
pub(super) fn private_arguments(tool: &Tool, callee: &chat::Callee, args: &Json) -> Vec<String> {
    match tool.has_private_args {
        true => args.as_object().into_iter().flat_map(|args| args.keys().cloned()).collect(),
        false => callee.private_params.iter().map(|&name| name.into()).collect(),
    }
}

pub(super) fn any_of(schemas: &[&Schema]) -> Option<Json> {
    match schemas {
        [] => None,
        [only] => Some(only.json().clone()),
        // An `$id` keeps each one's references its own.
        several => {
            let apart =
                several.iter().enumerate().map(|(position, schema)| match schema.json().clone() {
                    Json::Object(mut keywords) => {
                        keywords.insert("$id".into(), format!("urn:agentml:{position}").into());
                        keywords.into()
                    }
                    other => other,
                });
            Some(json!({"anyOf": apart.collect::<Json>()}))
        }
    }
}

fn callee_of(function: &str, element: &Element) -> Callee {
    match (namespace_of(function), element.name()) {
        ("stdin", _) => Callee::Keyboard,
        ("http", _) | ("mcp", "call") => Callee::Writer,
        ("memory", _) if may_write_to_a_file(element) => Callee::Writer,
        (namespace, _) if BUILT_IN.contains(&namespace) => Callee::Reader,
        _ => Callee::Host,
    }
}

/// Whether an element of `memory` may change a database that is not the conversation's own.
fn may_write_to_a_file(element: &Element) -> bool {
    let text =
        |element: &Element, name| element.get::<String>(name).ok().flatten().unwrap_or_default();
    let names_file = |declared: &Element| {
        let dsn = text(declared, "dsn");
        !dsn.is_empty() && !dsn.contains(":memory:")
    };
    let only_reads = match element.name() {
        "query" | "sql" | "exec" => text(element, "sql")
            .trim_start()
            .get(..6)
            .is_some_and(|word| word.eq_ignore_ascii_case("select")),
        "embed" => element.attribute("key").is_none(),
        name => MEMORY_READS.contains(&name),
    };
    !only_reads
        && (element.declared().iter().any(names_file) || element.remembered("init").is_some())
}

/// The outcome that stands for `result`, unless the call is a model's.
pub(super) fn outcome(kind: &EffectKind, result: Result<Json, String>) -> Option<Outcome> {
    let result = result.map_err(HostError::new);
    Some(match kind {
        EffectKind::Fetch(_) => {
            Outcome::Fetch(result.and_then(|text| Ok(serde_json::from_value(text)?)))
        }
        EffectKind::Host(call) => Outcome::Host(result.and_then(|value| match call.element() {
            Some(element) if namespace_of(call.function) == "stdin" => {
                Stdin::answer(&element, serde_json::from_value(value)?).map(Json::from)
            }
            Some(_) => Ok(Answer::value(value).into()),
            None => Ok(value),
        })),
        _ => return None,
    })
}

/// After going back, a different call can get an earlier one's key, and a server would take it for a repeat.
pub(super) fn with_own_key(mut kind: EffectKind) -> EffectKind {
    if let EffectKind::Host(HostCall { call, args, .. }) = &mut kind {
        let key = format!(
            "{}-{:08x}",
            call.idempotency_key(),
            crc32fast::hash(args.to_string().as_bytes())
        );
        *call = Call::new(key).in_conversation(call.conversation());
    }
    kind
}
