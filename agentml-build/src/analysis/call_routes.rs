//! Every way in which a function, a tool or an element comes to be called, with what a policy's `_args` is there.

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::Analysis;
use super::calls::CallSite;
use super::hazards::Point;
use crate::parse::syntax::{
    Action, ActionKind, CallPolicy, Condition, DocumentId, ElementCall, ExprId, LetValue, Site,
    StateId,
};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term};
use crate::source::Span;

const MCP_CALL: &str = "mcp:call";

#[derive(Clone)]
pub(crate) struct Route<'a> {
    /// What a policy knows it by. A tool of an MCP server that is chosen at run time has none.
    pub(crate) name: Option<String>,
    pub(crate) call: &'a CallSite<'a>,
    pub(crate) chart: DocumentId,
    pub(crate) state: StateId,
    pub(crate) span: Span,
    pub(crate) via: Via,
    pub(crate) args: Term,
    /// Whether it can have arguments besides the [named ones](Self::argument_names).
    pub(crate) is_open: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    /// A model calls the tool at this position.
    Tool(usize),
    /// The let of that tool, which is at this position among its conditions.
    Let(usize, usize),
    /// An `<invoke>`, or an element that stands in a state.
    Invoke,
    /// An element in a block.
    Element,
}

/// The routes of all the charts.
pub(crate) struct Routes<'a> {
    pub(crate) all: Vec<Route<'a>>,
    by_name: IndexMap<String, Vec<usize>>,
}

impl<'a> Routes<'a> {
    pub(crate) fn of(analysis: &'a Analysis<'a>) -> Self {
        let (all, mut by_name) = (routes(analysis), IndexMap::<_, Vec<_>>::new());
        for (position, route) in all.iter().enumerate() {
            route
                .name
                .iter()
                .for_each(|name| by_name.entry(name.clone()).or_default().push(position));
        }
        // The gate knows a server's tool by its name alone, so one whose name is computed can be any of them.
        let unnamed: Vec<_> = (0..all.len()).filter(|&own| all[own].name.is_none()).collect();
        for named in
            by_name.values_mut().filter(|named| named.iter().any(|&own| all[own].is_of_server()))
        {
            named.extend(&unnamed);
        }
        Self { all, by_name }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = &Route<'a>> {
        self.by_name.get(name).into_iter().flatten().map(|&own| &self.all[own])
    }

    pub(crate) fn named_by(&self, policy: &CallPolicy) -> impl Iterator<Item = &Route<'a>> {
        policy.calls.iter().flat_map(|name| self.named(name.as_str()))
    }
}

fn routes<'a>(analysis: &'a Analysis<'a>) -> Vec<Route<'a>> {
    let mut routes = Vec::new();
    for call in analysis.calls.all() {
        let chart = &analysis.charts[call.chart];
        let mut add = |name: Option<&str>, args| routes.push(Route::new(chart, call, name, args));
        match (call.element(), call.tool, call.function()) {
            (Some(element), ..) => {
                let attributes = attributes(chart, element);
                if element.function() == MCP_CALL {
                    add(element.skeleton["attributes"]["name"].as_str(), mcp_params(&attributes));
                }
                add(Some(&element.function()), attributes);
            }
            (_, Some((tool, _)), _) => {
                add(Some(tool.name.as_str()), chart.code[tool.args].term.clone())
            }
            (_, _, Some(function)) => add(Some(function.as_str()), params(chart, call)),
            _ => {}
        }
    }
    routes
}

pub(crate) fn object<'k>(span: Span, entries: impl Iterator<Item = (&'k str, Term)>) -> Term {
    let key = |key: &str| Some(Term { span, kind: Kind::Text(key.to_owned()) });
    Term { span, kind: Kind::Object(entries.map(|(name, value)| (key(name), value)).collect()) }
}

/// The params of an invocation or a let, as an object.
fn params(chart: &Chart, call: &CallSite<'_>) -> Term {
    let params = call.params().map(|(name, value)| (name.as_str(), chart.code[value].term.clone()));
    object(call.span, params)
}

/// As the runtime's gate gives them to a policy.
fn attributes(chart: &Chart, element: &ElementCall) -> Term {
    let value = |pointer: &str, fixed: &Json| {
        let hole = element.holes.iter().find(|hole| hole.pointer == pointer);
        hole.map_or_else(
            || Term::of_json(element.span, fixed),
            |it| chart.code[it.value].term.clone(),
        )
    };
    let attributes = element.skeleton["attributes"].as_object().into_iter().flatten();
    let attributes = attributes.map(|(name, fixed)| match fixed.as_array() {
        Some(pairs) => {
            let params = pairs.iter().enumerate().map(|(position, pair)| {
                let pointer = format!("/attributes/{name}/{position}/1");
                (pair[0].as_str().unwrap_or_default(), value(&pointer, &pair[1]))
            });
            (name.as_str(), object(element.span, params))
        }
        None => {
            let pointer = format!("/attributes/{}", name.replace('~', "~0").replace('/', "~1"));
            (name.as_str(), value(&pointer, fixed))
        }
    });
    object(element.span, attributes)
}

fn mcp_params(attributes: &Term) -> Term {
    let params = attributes.member("params");
    match &params.kind {
        Kind::Text(text) => {
            Term::of_json(params.span, &serde_json::from_str(text).unwrap_or_default())
        }
        _ => params,
    }
}

impl<'a> Route<'a> {
    fn new(chart: &Chart, call: &'a CallSite<'a>, name: Option<&str>, args: Term) -> Self {
        let via = match call.site {
            Site::Tool(position) => {
                let is_its = |condition: &Condition| matches!(condition, Condition::Let { value: LetValue::Fetched(own), .. } if own.invoke.span == call.span);
                let own = chart.document.tools[position].conditions.iter().position(is_its);
                own.map_or(Via::Tool(position), |own| Via::Let(position, own))
            }
            Site::Invoke(_) => Via::Invoke,
            _ => Via::Element,
        };
        let (span, is_open) = match via {
            _ if matches!(args.kind, Kind::Object(_)) => (call.span, args.keys().is_none()),
            Via::Tool(tool) => (call.span, chart.chats.tools[tool].takes_other_arguments),
            _ => (call.span, true),
        };
        let name = name.map(str::to_owned);
        Self { name, call, chart: call.chart, state: call.state, span, via, args, is_open }
    }

    /// The start of a child, whose arguments fill its variables.
    pub(crate) fn starting(chart: &Chart, call: &'a CallSite<'a>) -> Self {
        let args = call
            .tool
            .map_or_else(|| params(chart, call), |(tool, _)| chart.code[tool.args].term.clone());
        Self::new(chart, call, None, args)
    }

    /// Whether it is a tool of an MCP server, under that tool's own name.
    pub(crate) fn is_of_server(&self) -> bool {
        self.name.as_deref() != Some(MCP_CALL)
            && self.call.element().is_some_and(|element| element.function() == MCP_CALL)
    }

    /// The position of the tool that it is or belongs to.
    pub(crate) fn tool(&self) -> Option<usize> {
        if let Via::Tool(tool) | Via::Let(tool, _) = self.via { Some(tool) } else { None }
    }

    pub(crate) fn argument_names<'s>(&'s self, chart: &'s Chart) -> Vec<&'s str> {
        match (self.args.keys(), self.via) {
            (Some(keys), _) => keys,
            (None, Via::Tool(tool)) => {
                let params = chart.document.tools[tool].callee.invoke.params.iter();
                let written = chart.chats.tools[tool].written.iter().map(String::as_str);
                written.chain(params.map(|(name, _)| name.as_str())).collect()
            }
            (None, _) => Vec::new(),
        }
    }

    /// The conditions that are sure to be true or false as the call is made, since they stand around it or have
    /// just been checked. For a tool's own call, that takes it that none of the `waived` approvals was needed.
    pub(crate) fn premises(
        &self,
        chart: &'a Chart,
        waived: impl Iterator<Item = ExprId>,
    ) -> Vec<(&'a Term, bool)> {
        let tests = match self.via {
            Via::Tool(tool) => return tool_premises(chart, tool, usize::MAX, waived),
            Via::Let(tool, position) => return tool_premises(chart, tool, position, waived),
            Via::Invoke => Vec::new(),
            Via::Element => self.surroundings(chart).map(|own| own.0).unwrap_or_default(),
        };
        let is_here = |&id: &ExprId| chart.document.expressions[id].site == self.call.site;
        let written = chart.document.writes.iter().map(|write| write.location).filter(is_here);
        let written =
            written.filter(|&own| Some(own) != self.call.location || self.is_in_loop(chart));
        let written: Vec<_> =
            written.filter_map(|own| chart.code[own].term.root_variable()).collect();
        let has_script = (0..chart.code.len()).filter(is_here).any(|id| chart.code[id].may_alter());
        let is_still =
            |term: &&Term| !has_script && !term.variables().any(|it| written.contains(&it));
        tests
            .into_iter()
            .map(|id| &chart.code[id].term)
            .filter(is_still)
            .map(|it| (it, true))
            .collect()
    }

    /// When the call is made. `premises` can show that other states are active too.
    pub(crate) fn points(&self, chart: &Chart, premises: &[(&Term, bool)]) -> Vec<Point> {
        let Via::Element = self.via else {
            let claims = premises.iter().flat_map(|(term, _)| super::logic::conjuncts(term));
            let shown = claims
                .filter_map(|it| if let Kind::In(state) = it.kind { Some(state) } else { None });
            return vec![Point::During([self.state].into_iter().chain(shown).collect())];
        };
        let offset = if self.is_in_loop(chart) { usize::MAX } else { self.span.start };
        // A chart that ends or is cancelled leaves its states by no transition.
        let ending = matches!(self.call.site, Site::Exit(state) if self.chart != 0 || chart.document.states[state].transitions.is_empty());
        let ending = ending.then(|| Point::During(vec![self.state]));
        [Point::At(self.call.site, offset)].into_iter().chain(ending).collect()
    }

    /// Whether code that stands after it in its site can run before it.
    fn is_in_loop(&self, chart: &Chart) -> bool {
        self.surroundings(chart).is_none_or(|(_, is_in_loop)| is_in_loop)
    }

    /// The conditions of the branches that an element is in, and whether it is in a `<foreach>`.
    fn surroundings(&self, chart: &Chart) -> Option<(Vec<ExprId>, bool)> {
        fn find(block: &[Action], span: Span) -> Option<(Vec<ExprId>, bool)> {
            block.iter().find_map(|action| match &action.kind {
                ActionKind::If(branches) => branches.iter().find_map(|(cond, branch)| {
                    let (mut tests, is_in_loop) = find(branch, span)?;
                    tests.extend(*cond);
                    Some((tests, is_in_loop))
                }),
                ActionKind::Foreach { body, .. } => Some((find(body, span)?.0, true)),
                _ => (action.span == span).then(Default::default),
            })
        }
        chart.document.blocks(self.call.site).iter().find_map(|block| find(block, self.span))
    }

    /// What it is, for a message.
    pub(crate) fn describe(&self, chart: &Chart) -> String {
        let (state, tools) = (&chart.states.ids[self.state], &chart.document.tools);
        match self.via {
            Via::Tool(tool) => format!("the model calls `{}` in `{state}`", tools[tool].name),
            Via::Let(tool, _) => {
                format!("this let of `{}` calls it in `{state}`", tools[tool].name)
            }
            Via::Invoke => format!("`{state}` invokes it"),
            Via::Element => format!("`{state}` runs this element"),
        }
    }
}

/// The checks of a tool that come before its condition at `end`, and then the `waived` conditions.
pub(crate) fn tool_premises(
    chart: &Chart,
    tool: usize,
    end: usize,
    waived: impl Iterator<Item = ExprId>,
) -> Vec<(&Term, bool)> {
    let conditions = &chart.document.tools[tool].conditions;
    // A script could change what an earlier check has tested.
    let last_script = chart.before_call(tool).filter(|&id| chart.code[id].may_alter()).last();
    let checks = conditions.iter().take(end).filter_map(|condition| match condition {
        Condition::Check { test, .. } => Some(*test),
        Condition::Let { .. } => None,
    });
    let settled = checks.chain(waived).filter(|&id| Some(id) > last_script);
    settled.map(|id| (&chart.code[id].term, true)).collect()
}
