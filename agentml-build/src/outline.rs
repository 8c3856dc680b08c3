//! A chart as plain data, for rustdoc, diagrams and showing prompts.

use serde_json::Value as Json;

use crate::analysis::Trigger;
use crate::analysis::calls::{CallSite, Callee};
use crate::lower::ChartPlan;
use crate::parse::syntax::{Condition, Kind, Piece, ROOT, Site, Tool};
use crate::resolve::Target;
use crate::resolve::code::term::{self, Term};
use crate::resolve::schema::Schemas;
use crate::source::{Sources, one_line};

/// The root chart of a document.
#[derive(Debug)]
pub struct Outline {
    /// Its states in document order. The first is the root element.
    pub states: Vec<OutlineState>,
    /// Its transitions in document order.
    pub transitions: Vec<OutlineTransition>,
    /// The text that starts every request.
    pub prefix: String,
    /// The variables that a model sees, each with its initial value if that is a constant.
    pub variables: Vec<(String, Option<Json>)>,
    /// One for each `generate`.
    pub requests: Vec<OutlineRequest>,
    /// Its chats.
    pub chats: Vec<OutlineChat>,
}

/// What is known of a chat's first request before it runs.
#[derive(Debug)]
pub struct OutlineChat {
    /// Its id.
    pub id: String,
    /// The state that holds it.
    pub state: usize,
    /// The role of the person in it.
    pub person: Option<String>,
    /// Its system text.
    pub system: String,
    /// Each tool's name and description, and the schema of the arguments that the model sees.
    pub tools: Vec<(String, String, Json)>,
    /// The instructions that stand in states, each with its state.
    pub instructions: Vec<(usize, String)>,
    /// The prompt, with what is filled in at run time left as a template.
    pub prompt: String,
}

/// A state. Other states are given by their positions.
#[derive(Debug)]
pub struct OutlineState {
    /// Its id.
    pub id: String,
    /// The state that it is directly inside.
    pub parent: usize,
    /// Whether its children are regions.
    pub is_parallel: bool,
    /// Whether it is a `<final>`.
    pub is_final: bool,
    /// Where a compound state starts.
    pub initial: Vec<usize>,
}

/// A transition.
#[derive(Debug)]
pub struct OutlineTransition {
    /// The state that holds it.
    pub source: usize,
    /// Each target, and whether it is the state's history that is meant.
    pub targets: Vec<(usize, bool)>,
    /// Its `event` attribute.
    pub events: String,
    /// Its `cond` attribute.
    pub cond: Option<String>,
    /// What sets it off.
    pub trigger: Trigger,
    /// If it is a tool's, the tool's name, and then what it takes to call it.
    pub tool: Option<String>,
}

/// What is known of a `generate`'s request before it runs.
#[derive(Debug)]
pub struct OutlineRequest {
    /// The state that holds it.
    pub state: usize,
    /// Its line.
    pub line: u32,
    /// The states that are active on entering that state by default.
    pub active: Vec<usize>,
    /// The events that are offered then. Content has none.
    pub offered: Vec<String>,
    /// For content that must fit a schema, its notation.
    pub notation: Option<String>,
    /// The prompt, with what is filled in at run time left as a template.
    pub prompt: String,
}

impl Outline {
    pub(crate) fn of(plan: &ChartPlan<'_>, schemas: &Schemas, sources: &Sources) -> Self {
        let (chart, document) = (plan.chart, &plan.chart.document);
        let states = document.states.iter().enumerate().map(|(id, state)| OutlineState {
            id: chart.states.ids[id].clone(),
            parent: state.parent,
            is_parallel: state.kind == Kind::Parallel,
            is_final: state.kind == Kind::Final,
            initial: chart.states.initial[id]
                .iter()
                .filter(|_| state.kind == Kind::Compound)
                .map(|target| target.state(document))
                .collect(),
        });
        let transitions =
            document.transitions.iter().enumerate().map(|(id, transition)| OutlineTransition {
                source: transition.source,
                targets: chart.states.targets[id]
                    .iter()
                    .map(|target| (target.state(document), matches!(target, Target::History(_))))
                    .collect(),
                events: transition
                    .events
                    .iter()
                    .map(|event| event.as_str())
                    .collect::<Vec<_>>()
                    .join(" "),
                cond: transition
                    .cond
                    .map(|cond| one_line(document.expressions[cond].text.as_str())),
                trigger: plan.facts.triggers[id],
                tool: transition.tool.map(|tool| tool_label(&document.tools[tool])),
            });
        let shown =
            chart.variables.iter().enumerate().filter(|(id, variable)| {
                !variable.is_script_global && !plan.privacy.variables[*id]
            });
        let variables = shown.map(|(id, variable)| {
            let is_unset = document.data.get(id).is_none_or(|data| data.initial.is_none());
            (
                variable.name.clone(),
                plan.variables[id].constant.clone().or(is_unset.then_some(Json::Null)),
            )
        });
        Self {
            states: states.collect(),
            transitions: transitions.collect(),
            prefix: plan.prefix.clone(),
            variables: variables.collect(),
            requests: plan
                .calls
                .iter()
                .filter_map(|call| request(plan, call, schemas, sources))
                .collect(),
            chats: (0..document.chats.len())
                .map(|position| chat(plan, position, sources))
                .collect(),
        }
    }
}

fn tool_label(tool: &Tool) -> String {
    let checks =
        tool.conditions.iter().filter(|own| matches!(own, Condition::Check { .. })).count();
    let checks =
        (checks > 0).then(|| format!("{checks} check{}", if checks == 1 { "" } else { "s" }));
    let approvals = tool.approvals.iter().map(|approve| {
        let roles: Vec<_> = approve.by.iter().map(|role| role.as_str()).collect();
        format!("{} approves", roles.join(" or "))
    });
    match checks.into_iter().chain(approvals).collect::<Vec<_>>().join(", ") {
        needs if needs.is_empty() => tool.name.to_string(),
        needs => format!("{} [{needs}]", tool.name),
    }
}

fn chat(plan: &ChartPlan<'_>, position: usize, sources: &Sources) -> OutlineChat {
    let (document, own) = (&plan.chart.document, &plan.chats[position]);
    let chat = &document.chats[position];
    let instructions = document.instructions.iter().zip(&plan.chart.chats.instructions);
    let tools = own
        .definitions
        .iter()
        .map(|(name, (description, schema))| (name.clone(), description.clone(), schema.clone()));
    OutlineChat {
        id: chat.id.clone(),
        state: chat.state,
        person: chat.person.as_ref().map(ToString::to_string),
        system: own.system.clone(),
        tools: tools.collect(),
        instructions: (instructions.filter(|(_, chat)| **chat == Some(position)))
            .map(|(own, _)| (own.state, own.text.clone()))
            .collect(),
        prompt: template(plan, &document.generates[chat.generate].prompt, sources),
    }
}

/// The request that `call` makes, if it calls a model.
fn request(
    plan: &ChartPlan<'_>,
    call: &CallSite<'_>,
    schemas: &Schemas,
    sources: &Sources,
) -> Option<OutlineRequest> {
    let Callee::Model { generate, position, .. } = call.callee else { return None };
    let (chart, document) = (plan.chart, &plan.chart.document);
    let (state, decision) = (call.state, &plan.facts.decisions[position]);
    let mut active = chart.states.may_enter(document, ROOT, &[Target::State(state)]);
    // Content is asked for in the middle of the entry, before any later state is active.
    active.retain(|&other| {
        decision.is_some() || generate.site != Site::Entry(state) || other <= state
    });
    let mut offered: Vec<String> = Vec::new();
    for candidate in decision
        .iter()
        .flatten()
        .filter(|candidate| active.contains(&document.transitions[candidate.transition].source))
    {
        let name = &chart.events.all[candidate.event].name;
        if !offered.contains(name) {
            offered.push(name.clone());
        }
    }
    Some(OutlineRequest {
        state,
        line: sources.line(generate.span),
        active: active.into_iter().collect(),
        offered,
        notation: generate
            .location
            .filter(|_| decision.is_none())
            .and_then(|location| plan.content_schema(location, schemas))
            .map(|(_, notation)| notation),
        prompt: template(plan, &generate.prompt, sources),
    })
}

/// Joined text as that text, with `${...}` for each part that is computed.
fn interpolation(term: &Term, sources: &Sources) -> String {
    fn is_text(term: &Term) -> bool {
        matches!(&term.kind, term::Kind::Text(_) | term::Kind::Template(_))
            || matches!(&term.kind, term::Kind::Binary("+", left, right) if is_text(left) || is_text(right))
    }
    match &term.kind {
        term::Kind::Text(text) => text.clone(),
        _ if is_text(term) => {
            term.children().into_iter().map(|part| interpolation(part, sources)).collect()
        }
        _ => format!(
            "${{{}}}",
            sources[term.span.file].text.get(term.span.start..term.span.end).unwrap_or_default()
        ),
    }
}

fn template(plan: &ChartPlan<'_>, pieces: &[Piece], sources: &Sources) -> String {
    let subject = |piece: &Piece| match piece {
        Piece::Value(value) => format!(".{}", plan.chart.document.expressions[*value].text),
        Piece::Item(path) => format!(".{}", path.join(".")),
        _ => String::new(),
    };
    let block = |keyword: &str, head: &Piece, first: &[Piece], otherwise: &[Piece]| {
        let otherwise = if otherwise.is_empty() {
            String::new()
        } else {
            format!("{{{{else}}}}{}", template(plan, otherwise, sources))
        };
        format!(
            "{{{{{keyword} {}}}}}{}{otherwise}{{{{end}}}}",
            subject(head),
            template(plan, first, sources)
        )
    };
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Value(value) => interpolation(&plan.chart.code[*value].term, sources),
        Piece::Item(_) => format!("{{{{{}}}}}", subject(piece)),
        Piece::Fetch(url) => format!("{{{{fetch {url:?}}}}}"),
        Piece::If { test, then, otherwise } => block("if", test, then, otherwise),
        Piece::Range { over, each, otherwise } => block("range", over, each, otherwise),
    };
    pieces.iter().map(text).collect()
}
