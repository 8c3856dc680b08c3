//! The names that a document has given to things, for the attributes that refer to those.

use super::{Completion, CompletionKind};
use crate::analysis::traffic::MACHINE_ERRORS;
use crate::analysis::types::Type;
use crate::editor::fields::Field;
use crate::editor::index::{Index, Sort, Usage};
use crate::editor::markup::{self, Nest};
use crate::editor::reading::Reading;
use crate::editor::vocabulary::Value;
use crate::parse::event_names::is_platform;
use crate::parse::is_chart;
use crate::parse::syntax::{Kind, ROOT};
use crate::resolve::{Chart, Event, MODEL_ROLE, Purpose, Target};
use crate::source::Text;

pub(super) fn offer(value: Value, nest: &Nest<'_>, reading: &Reading) -> Option<Vec<Completion>> {
    let (root, charts) =
        (nest.outwards().find(|element| is_chart(element))?, &reading.program.charts);
    let chart = charts.iter().find(|chart| chart.document.states[ROOT].span == root.name.span())?;
    let document = &chart.document;
    let choices = |words: Vec<String>| Completion::all(CompletionKind::Choice, words);
    let of_sort = |sort, kind| {
        let all = Index::of(reading).occurrences.into_iter();
        let named = all.filter(|own| own.symbol.sort == sort && own.usage != Usage::Describes);
        Completion::all(kind, named.map(|own| own.symbol.name))
    };
    let described = || {
        let described = document.described.iter();
        described.map(|(name, about)| {
            Completion::new(CompletionKind::Function, name.as_str()).about(about.as_deref())
        })
    };
    let tag = markup::usual_name(&nest.element.name);
    Some(match value {
        Value::States => states(chart),
        Value::Events if matches!(tag.as_str(), "raise" | "send") => sendable_events(charts),
        Value::Events => events(chart, charts),
        Value::Variables => Completion::all(
            CompletionKind::Variable,
            document.data.iter().map(|data| data.id.as_str()),
        ),
        Value::Described => described().collect(),
        Value::Functions => {
            let mut functions = of_sort(Sort::Function, CompletionKind::Function);
            // A policy can only be about what is called somewhere.
            functions.extend(described().filter(|_| tag == "rs:let"));
            functions
        }
        Value::Arguments => {
            arguments(markup::attribute(nest.element, "call")?.value.as_str(), reading)
        }
        Value::Roles => {
            let mut roles = of_sort(Sort::Role, CompletionKind::Choice);
            roles.retain(|role| role.label != MODEL_ROLE);
            roles.extend(
                (tag == "transition").then(|| Completion::new(CompletionKind::Choice, MODEL_ROLE)),
            );
            roles
        }
        Value::Chat => choices(document.chats.iter().map(|chat| chat.id.clone()).collect()),
        Value::Timer => {
            choices(document.sends.iter().flat_map(|send| &send.id).map(Text::to_string).collect())
        }
        Value::Recipient => {
            let ids = document.invokes.iter().flat_map(|invoke| &invoke.id).map(Text::as_str);
            choices(ids.chain(["parent", "internal"]).map(|id| format!("#_{id}")).collect())
        }
        Value::Free | Value::OneOf(_) | Value::Code | Value::Codes => return None,
    })
}

pub(super) fn states(chart: &Chart) -> Vec<Completion> {
    let of_state = |(id, (target, _)): (&String, &(Target, _))| {
        let about = match target {
            Target::State(state) => chart.document.states[*state].description.as_deref(),
            Target::History(_) => None,
        };
        Completion::new(CompletionKind::State, id).about(about)
    };
    chart.states.by_id.iter().map(of_state).collect()
}

/// Those that can come to `chart`.
pub(super) fn events(chart: &Chart, charts: &[Chart]) -> Vec<Completion> {
    let document = &chart.document;
    let mut items = named_events(chart).map(Completion::from).collect::<Vec<_>>();
    let sent = charts
        .iter()
        .flat_map(|sender| &sender.document.sends)
        .filter_map(|send| send.fixed_event());
    let mut names: Vec<_> = document.raises.iter().chain(sent).map(Text::to_string).collect();
    names.extend(document.element_calls.iter().flat_map(|call| &call.events).cloned());
    for invoke in &document.invokes {
        let id = invoke.id.as_ref().map_or(chart.states.ids[invoke.state].as_str(), Text::as_str);
        names.extend(["done", "error"].map(|outcome| format!("{outcome}.invoke.{id}")));
    }
    for tool in &document.tools {
        names.extend(["done", "error"].map(|outcome| format!("{outcome}.tool.{}", tool.name)));
    }
    let ending = document
        .states
        .iter()
        .filter(|state| matches!(state.kind, Kind::Compound | Kind::Parallel));
    names.extend(ending.flat_map(|state| &state.id).map(|id| format!("done.state.{id}")));
    names.extend(MACHINE_ERRORS.into_iter().map(str::to_owned));
    items.extend(Completion::all(CompletionKind::Event, names));
    items
}

/// Those that some transition takes, and that are not the machine's or a role's to send.
fn sendable_events(charts: &[Chart]) -> Vec<Completion> {
    let is_sendable = |event: &&Event| {
        let is_anyones = event.role.as_ref().is_none_or(|role| role.as_str() == MODEL_ROLE);
        is_anyones && event.purpose == Purpose::Other && !is_platform(&event.name)
    };
    charts.iter().flat_map(named_events).filter(is_sendable).map(Completion::from).collect()
}

fn named_events(chart: &Chart) -> impl Iterator<Item = &Event> {
    chart.events.all.iter().filter(|event| !event.name.is_empty())
}

fn arguments(calls: &str, reading: &Reading) -> Vec<Completion> {
    let (charts, schemas) = (&reading.program.charts, &reading.program.schemas);
    let tools = charts.iter().flat_map(|chart| chart.document.tools.iter().zip(&chart.chats.tools));
    let named =
        tools.filter(|(tool, _)| calls.split_whitespace().any(|call| call == tool.name.as_str()));
    let fields = named.flat_map(|(_, tool)| Field::all(&Type::fitting(&schemas[tool.bound].json)));
    fields.map(|field| Completion::from(&field)).collect()
}

impl From<&Event> for Completion {
    fn from(event: &Event) -> Self {
        let sender = event.role.as_ref().map(|role| format!("from {role}"));
        let item = Self::new(CompletionKind::Event, &event.name);
        item.detail(sender.unwrap_or_default()).about(event.description.as_deref())
    }
}
