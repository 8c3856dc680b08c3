//! The names that an agent has, so that a mistake in a file of cases is found before anything runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::calls::any_of;
use crate::chart::chat::{Chat, Tool};
use crate::chart::program::{EventName, Generate, Invoke, Op, Payload, SendOp, Service};
use crate::chart::table::{EventInfo, EventPurpose, Kind, ROOT, Tables};
use crate::chart::{Chart, Spawn};
use crate::durable::remote::is_for_people;
use crate::protocol::{ModelError, ModelErrorKind};
use crate::work::ERRORS;

/// The role of an event that has none.
pub(super) const HOST: &str = "host";

/// What an agent has.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    /// Whether it is a Rust type to extract, and no chart.
    pub is_extraction: bool,
    /// Whether the user's own `Host` is there.
    pub has_host: bool,
    /// Whether any of its charts has a chat.
    pub has_chats: bool,
    /// The ids of the root chart's states, in document order.
    pub states: Vec<String>,
    /// The root chart's events.
    pub events: BTreeMap<String, KnownEvent>,
    /// The events that the runtime and the charts themselves send, which a shorter name may take.
    pub own_events: BTreeSet<String>,
    /// Its variables, each with whether it is private.
    pub variables: BTreeMap<String, bool>,
    /// The roles that can be asked for an approval.
    pub approvers: BTreeSet<String>,
    /// The role of the person in each of its chats.
    pub people: BTreeMap<String, String>,
    /// What any of its charts can call.
    pub calls: BTreeMap<String, Callable>,
    /// Schemas of which its output fits one. They may say less than is so.
    pub outputs: Vec<Json>,
    /// The schemas of the content that its charts have models write.
    pub contents: Vec<Json>,
    /// Each model that a chart names, as `provider/name`. One that is computed or left out is `None`.
    pub models: BTreeSet<Option<String>>,
}

/// An event of the root chart's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KnownEvent {
    /// The schema of its payload, if it has one.
    pub schema: Option<Json>,
    /// The role that can send it, if a person can.
    pub sender: Option<String>,
    /// Whether its payload may be private.
    pub is_private: bool,
}

/// Something that a chart calls.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Callable {
    /// What it is, in the most prominent of its places.
    pub kind: CallableKind,
    /// Schemas of which its arguments fit one. They may say less than is so.
    pub arguments: Vec<Json>,
    /// The schema of its result, if that is known before a call.
    pub result: Option<Json>,
    /// Whether it is a child chart in all of its places, so that no result can be given for it.
    pub is_chart: bool,
}

/// The kinds of [`Callable`], from the least prominent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CallableKind {
    /// A host function that only a tool's lets call.
    Lookup,
    /// An extension's element.
    Element,
    /// A host function that is invoked.
    Function,
    /// A chat's tool.
    Tool,
}

/// Whether a person can send this event, other than as the answer to an approval.
pub(super) fn is_sendable(tables: &Tables, event: &EventInfo) -> bool {
    let is_answer = matches!(event.purpose, EventPurpose::Allow | EventPurpose::Deny);
    let is_charts = event.role.is_none() && tables.is_own_event(event.name);
    is_for_people(tables, event.name) && !is_answer && !is_charts
}

/// A chart's tables, and the way to those of its children.
struct Family {
    tables: &'static Tables,
    child: fn(u32) -> Self,
}

impl Spawn for Family {
    fn spawn<C: Chart>() -> Self {
        Self { tables: C::TABLES, child: C::child }
    }
}

impl Catalog {
    pub(super) fn of_extraction(schema: Json) -> Self {
        Self {
            is_extraction: true,
            outputs: vec![schema],
            models: [None].into(),
            ..Self::default()
        }
    }

    pub(super) fn of_chart<C: Chart>() -> Self {
        Self::of_family(Family::spawn::<C>())
    }

    fn of_family(root: Family) -> Self {
        let mut catalog = Self::of_root(root.tables);
        let (mut seen, mut charts) = (BTreeSet::new(), vec![root]);
        while let Some(Family { tables, child }) = charts.pop() {
            if !seen.insert(tables.number) {
                continue;
            }
            catalog.add_calls(tables);
            let tools = tables.chats.iter().flat_map(|chat| chat.tools);
            let invokes = tables.states.iter().flat_map(|state| state.invokes);
            for invoke in invokes.chain(tools.map(|tool| &tool.callee.invoke)) {
                match invoke.service {
                    Service::Chart(own) => charts.push(child(own.number)),
                    Service::Chosen(_, known) => {
                        charts.extend(known.iter().map(|(_, own)| child(own.number)));
                    }
                    Service::Host(_) | Service::Extension(_) => {}
                }
            }
        }
        catalog
    }

    fn of_root(tables: &Tables) -> Self {
        let events = tables.events.iter().filter(|event| !event.name.is_empty()).map(|event| {
            let sender = is_sendable(tables, event).then(|| event.role.unwrap_or(HOST).to_owned());
            let known =
                KnownEvent { schema: any_of(event.schemas), sender, is_private: event.private };
            (event.name.to_owned(), known)
        });
        let allows = tables.events.iter().filter(|event| event.purpose == EventPurpose::Allow);
        let finals =
            tables.children(ROOT).map(|id| tables.state(id)).filter(|own| own.kind == Kind::Final);
        Self {
            has_chats: tables.has_chats,
            states: tables.states[1..].iter().map(|state| state.id.to_owned()).collect(),
            events: events.collect(),
            own_events: own_events(tables),
            variables: tables.variables.iter().map(|own| (own.name.into(), own.private)).collect(),
            approvers: allows.filter_map(|event| event.role.map(Into::into)).collect(),
            people: (tables.chats.iter())
                .filter_map(|chat| Some((chat.id.into(), chat.with()?.into())))
                .collect(),
            outputs: finals.filter_map(|state| state.done_data).map(schema_of).collect(),
            ..Self::default()
        }
    }

    fn add_calls(&mut self, tables: &Tables) {
        for name in tables.elements {
            self.add(name, CallableKind::Element, json!({}), None).is_chart = false;
        }
        for invoke in tables.states.iter().flat_map(|state| state.invokes) {
            self.add_function(invoke, CallableKind::Function);
        }
        for chat in tables.chats {
            self.add_model(&chat.generate);
            for tool in chat.tools {
                let result = tool.callee.result.map(|schema| schema.json().clone());
                let known =
                    self.add(tool.name, CallableKind::Tool, arguments_of(chat, tool), result);
                known.is_chart &= matches!(tool.callee.invoke.service, Service::Chart(_));
                for (_, callee) in tool.callees().skip(1) {
                    self.add_function(&callee.invoke, CallableKind::Lookup);
                }
            }
        }
        let states = tables.states.iter();
        let blocks = states.flat_map(|own| [own.on_entry, own.on_exit, own.initial_actions]);
        for (_, op) in blocks.chain(tables.transitions().map(|own| own.actions)).flatten() {
            match op {
                Op::Raise(name) | Op::Send(SendOp { event: EventName::Fixed(name), .. }) => {
                    self.own_events.insert(name.text.to_owned());
                }
                Op::Decide(decision) => self.add_model(&decision.generate),
                Op::Generate(content) => {
                    self.add_model(&content.generate);
                    self.contents.extend(content.schema.map(|(schema, _)| schema.json().clone()));
                }
                _ => {}
            }
        }
    }

    fn add_function(&mut self, invoke: &Invoke, kind: CallableKind) {
        if let Service::Host(name) = invoke.service {
            self.add(name, kind, schema_of(&invoke.params), None).is_chart = false;
        }
    }

    fn add(
        &mut self,
        name: &str,
        kind: CallableKind,
        arguments: Json,
        result: Option<Json>,
    ) -> &mut Callable {
        let new = || Callable { kind, arguments: Vec::new(), result: None, is_chart: true };
        let known = self.calls.entry(name.to_owned()).or_insert_with(new);
        // A tool's own schema says more than the names of a let's params.
        if kind > known.kind && known.kind == CallableKind::Lookup {
            known.arguments.clear();
        }
        if kind > CallableKind::Lookup || known.kind == CallableKind::Lookup {
            known.arguments.push(arguments);
        }
        known.kind = known.kind.max(kind);
        known.result = known.result.take().or(result);
        known
    }

    fn add_model(&mut self, generate: &Generate) {
        let fixed = generate.provider.zip(generate.model).filter(|_| generate.model_expr.is_none());
        self.models.insert(fixed.map(|(provider, model)| format!("{provider}/{model}")));
    }
}

fn own_events(tables: &Tables) -> BTreeSet<String> {
    use ModelErrorKind::{Empty, Refused, Stream, Transport, Truncated};

    let of_models = [Empty, Refused, Stream, Transport, Truncated]
        .map(|kind| ModelError::new(kind, "").event_name());
    let done = tables.states.iter().filter_map(|state| Some(state.done.as_ref()?.text));
    let mut names: BTreeSet<_> =
        ERRORS.into_iter().chain(of_models).chain(done).map(str::to_owned).collect();
    for state in tables.states {
        // One with no id is named after its state.
        for id in state.invokes.iter().map(|invoke| invoke.id.unwrap_or(state.id)) {
            let kinds = ["done.invoke", "error.invoke", "error.platform", "error.execution"];
            names.extend(kinds.map(|kind| format!("{kind}.{id}")));
        }
    }
    for tool in tables.chats.iter().flat_map(|chat| chat.tools) {
        names.extend(["done", "error"].map(|kind| format!("{kind}.tool.{}", tool.name)));
    }
    names
}

fn schema_of(payload: &Payload) -> Json {
    match payload {
        Payload::Params(params) => {
            json!({"properties": params.iter().map(|(name, _)| (*name, json!({}))).collect::<Json>()})
        }
        Payload::Content(_) => json!({}),
    }
}

/// The schema that the model sees, with a place for each of the tool's params.
fn arguments_of(chat: &Chat, tool: &Tool) -> Json {
    let definition = chat.definitions.iter().find(|own| own.name == tool.name);
    let mut schema =
        definition.map(|own| own.schema().clone()).filter(Json::is_object).unwrap_or(json!({}));
    for (name, _) in tool.callee.invoke.params.params() {
        schema["properties"][name] = json!({});
    }
    schema
}
