//! Every place where a program spells the name of something, and which thing that is.

mod code;
mod family;
mod symbol;

pub(super) use self::family::{Member, family};
pub(super) use self::symbol::{Sort, Symbol};
use super::place::text_at;
use super::reading::Reading;
use crate::parse::syntax::{Clause, DocumentId, Either, Invoke, Service};
use crate::resolve::{Chart, named};
use crate::source::{Sources, Span, Text};

/// The beginnings of the events that go on with the name of something else.
pub(super) const COMPOUNDS: [(&str, Sort); 7] = [
    ("done.state.", Sort::State),
    ("done.invoke.", Sort::Invocation),
    ("error.invoke.", Sort::Invocation),
    ("error.platform.", Sort::Invocation),
    ("error.execution.", Sort::Invocation),
    ("done.tool.", Sort::Function),
    ("error.tool.", Sort::Function),
];

pub(super) struct Occurrence {
    pub(super) symbol: Symbol,
    pub(super) span: Span,
    pub(super) chart: DocumentId,
    pub(super) usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Declares,
    /// In a file of `<rs:tools>`.
    Describes,
    Uses,
    /// `{name}`, where it is a key too.
    Shorthand,
    /// The name of a param, which sets a child's variable.
    Argument,
}

pub(super) struct Index {
    pub(super) occurrences: Vec<Occurrence>,
    /// Each place that names an event, with that event's whole name.
    pub(super) events: Vec<(DocumentId, Span, String)>,
}

impl Index {
    pub(super) fn of(reading: &Reading) -> Self {
        let mut index = Self { occurrences: Vec::new(), events: Vec::new() };
        let (charts, sources) = (&reading.program.charts[..], &reading.sources);
        for (id, chart) in charts.iter().enumerate() {
            let mut indexer = Indexer { index: &mut index, charts, sources, id, chart };
            indexer.states();
            // Before the params, so that a name in a `namelist` is first of all this chart's variable.
            indexer.code();
            indexer.calls();
            indexer.events();
            indexer.policies();
            indexer.chats();
        }
        index
    }

    pub(super) fn at(&self, cursor: Span) -> Option<&Occurrence> {
        self.occurrences.iter().find(|occurrence| occurrence.span.contains(cursor))
    }

    pub(super) fn all<'i>(&'i self, symbol: &'i Symbol) -> impl Iterator<Item = &'i Occurrence> {
        self.occurrences.iter().filter(move |occurrence| occurrence.symbol == *symbol)
    }
}

/// Every call of a chart: its invocations, its tools, and those tools' lets.
pub(super) fn calls(chart: &Chart) -> impl Iterator<Item = &Invoke> {
    let of_tools = chart.document.tools.iter().flat_map(|tool| tool.callees());
    chart.document.invokes.iter().chain(of_tools.map(|(_, callee)| &callee.invoke))
}

struct Indexer<'a> {
    index: &'a mut Index,
    charts: &'a [Chart],
    sources: &'a Sources,
    id: DocumentId,
    chart: &'a Chart,
}

impl<'a> Indexer<'a> {
    fn push(&mut self, symbol: Symbol, span: Span, usage: Usage) {
        // The compiler implies some names, such as a tool's `_args`, at the place of another.
        if text_at(span, self.sources) == symbol.name {
            self.index.occurrences.push(Occurrence { symbol, span, chart: self.id, usage });
        }
    }

    fn add(&mut self, sort: Sort, usage: Usage, names: impl IntoIterator<Item = &'a Text>) {
        names.into_iter().for_each(|name| self.add_part(sort, usage, name, name.as_str()));
    }

    fn add_part(&mut self, sort: Sort, usage: Usage, text: &Text, part: &str) {
        let symbol = Symbol::in_chart(sort, part, self.chart, self.sources);
        self.push(symbol, text.part(part).span(), usage);
    }

    fn states(&mut self) {
        let document = &self.chart.document;
        let (states, histories) = (&document.states, &document.histories);
        self.add(Sort::State, Usage::Declares, states.iter().flat_map(|state| &state.id));
        self.add(Sort::State, Usage::Declares, histories.iter().flat_map(|history| &history.id));
        let targets = (states.iter().flat_map(|state| &state.initial.targets))
            .chain(histories.iter().flat_map(|history| &history.default.targets))
            .chain(document.transitions.iter().flat_map(|transition| &transition.targets));
        self.add(Sort::State, Usage::Uses, targets);
    }

    fn calls(&mut self) {
        let document = &self.chart.document;
        self.add(Sort::Function, Usage::Declares, document.tools.iter().map(|tool| &tool.name));
        self.add(Sort::Function, Usage::Describes, document.described.iter().map(|(name, _)| name));
        for call in calls(self.chart) {
            self.add(Sort::Invocation, Usage::Declares, &call.id);
            let children = match &call.service {
                Service::Host(name) => {
                    let is_tool = document.tools.iter().any(|tool| tool.name.span() == name.span());
                    self.add(Sort::Function, Usage::Uses, (!is_tool).then_some(name));
                    continue;
                }
                Service::Chart(child) => vec![*child],
                Service::Chosen(_) => document.choices.iter().map(|(_, child)| *child).collect(),
                Service::Extension(_) => continue,
            };
            for child in children {
                let child = &self.charts[child];
                for (name, _) in &call.params {
                    let symbol =
                        Symbol::in_chart(Sort::Variable, name.as_str(), child, self.sources);
                    self.push(symbol, name.span(), Usage::Argument);
                }
            }
        }
    }

    fn events(&mut self) {
        let document = &self.chart.document;
        for transition in document.transitions.iter().filter(|transition| transition.tool.is_none())
        {
            transition.events.iter().for_each(|name| self.event(name, Usage::Declares));
            self.add(Sort::Role, Usage::Declares, &transition.role);
        }
        let sent = document.sends.iter().filter_map(|send| send.fixed_event());
        document.raises.iter().chain(sent).for_each(|name| self.event(name, Usage::Uses));
        for send in &document.sends {
            self.add(Sort::Timer, Usage::Declares, &send.id);
            if let Some(Either::Fixed(target)) = &send.target
                && let Some(id) = target.as_str().strip_prefix("#_")
                && self.has_invocation(id)
            {
                self.add_part(Sort::Invocation, Usage::Uses, target, id);
            }
        }
        self.add(Sort::Timer, Usage::Uses, &document.cancels);
    }

    fn has_invocation(&self, id: &str) -> bool {
        let mut ids = self.chart.document.invokes.iter().flat_map(|invoke| &invoke.id);
        ids.any(|own| own.as_str() == id)
    }

    fn event(&mut self, descriptor: &Text, usage: Usage) {
        let name = named(descriptor.as_str());
        if name.is_empty() {
            return;
        }
        self.index.events.push((self.id, descriptor.part(name).span(), name.to_owned()));
        let compound =
            COMPOUNDS.iter().find_map(|(start, sort)| Some((*sort, name.strip_prefix(start)?)));
        let (sort, part, usage) = match compound {
            Some((Sort::Invocation, id)) if !self.has_invocation(id) => {
                match self.invoking_state(id) {
                    Some(state) => (Sort::State, state, Usage::Uses),
                    None => (Sort::Event, name, usage),
                }
            }
            Some((sort, rest)) => (sort, rest, Usage::Uses),
            None => (Sort::Event, name, usage),
        };
        self.add_part(sort, usage, descriptor, part);
    }

    /// An `<invoke>` with no id goes by that of its state, and a number.
    fn invoking_state<'n>(&self, id: &'n str) -> Option<&'n str> {
        let unnamed = || self.chart.document.invokes.iter().filter(|invoke| invoke.id.is_none());
        let is_invoking =
            |name: &&str| unnamed().any(|invoke| self.chart.states.ids[invoke.state] == *name);
        [Some(id), id.rsplit_once('.').map(|(state, _)| state)]
            .into_iter()
            .flatten()
            .find(is_invoking)
    }

    fn policies(&mut self) {
        let document = &self.chart.document;
        for policy in &document.policies {
            self.add(Sort::State, Usage::Uses, [&policy.enter]);
            self.add(Sort::Variable, Usage::Uses, &policy.covers);
            if let Some(approvers) = &policy.approval {
                approvers.events.iter().for_each(|name| self.event(name, Usage::Uses));
                self.add(Sort::Role, Usage::Uses, &approvers.roles);
            }
        }
        for policy in &document.call_policies {
            self.add(Sort::Function, Usage::Uses, &policy.calls);
            match &policy.clause {
                Clause::Order { since, until } => {
                    since.iter().chain(until).for_each(|name| self.event(name, Usage::Uses));
                }
                Clause::Approved { by, .. } => self.add(Sort::Role, Usage::Uses, by),
                _ => {}
            }
        }
    }

    fn chats(&mut self) {
        let document = &self.chart.document;
        self.add(Sort::Role, Usage::Declares, document.chats.iter().flat_map(|chat| &chat.person));
        let approvals = document.tools.iter().flat_map(|tool| &tool.approvals);
        self.add(Sort::Role, Usage::Declares, approvals.flat_map(|approval| &approval.by));
        let addressed = (document.utterances.iter().flat_map(|utterance| &utterance.chat))
            .chain(document.instructions.iter().flat_map(|instructions| &instructions.chat));
        self.add(Sort::Chat, Usage::Uses, addressed);
    }
}
