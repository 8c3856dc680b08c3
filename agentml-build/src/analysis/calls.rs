//! Every place where a chart calls out: to the host, a child chart, an extension or a model.

use std::collections::HashSet;

use super::{Analysis, Facts};
use crate::parse::syntax::{
    Document, DocumentId, Each, Either, ElementCall, ExprId, Generate, Hole, Invoke, Piece, Send,
    Service, Site, StateId, Tool,
};
use crate::resolve::Chart;
use crate::resolve::chats::{ResolvedTool, Signature};
use crate::resolve::schema::SchemaId;
use crate::source::{Span, Text};

/// The call sites of all the charts.
pub(crate) struct Calls<'a> {
    /// By chart. Within one, models come first, then invocations, then elements, then tools. Lock files keep this order.
    sites: Vec<CallSite<'a>>,
}

pub(crate) struct CallSite<'a> {
    pub(crate) chart: DocumentId,
    /// The state that it belongs to.
    pub(crate) state: StateId,
    pub(crate) site: Site,
    pub(crate) span: Span,
    pub(crate) callee: Callee<'a>,
    /// The `ID` in its `done.invoke.ID`, if the document gives one.
    pub(crate) id: Option<&'a Text>,
    pub(crate) arguments: Vec<Argument<'a>>,
    /// The location that the document names for its result.
    pub(crate) location: Option<ExprId>,
    /// The `<invoke>` that it is, or that stands for it in a tool.
    pub(crate) invoke: Option<&'a Invoke>,
    /// The schemas of a tool's or a let's call.
    pub(crate) signature: Option<Signature>,
    /// The tool whose own call it is.
    pub(crate) tool: Option<(&'a Tool, &'a ResolvedTool)>,
}

pub(crate) enum Callee<'a> {
    /// A host function, by its name.
    Host(&'a Text),
    Child {
        /// The chart that it starts, or those that a computed source chooses among.
        charts: Vec<DocumentId>,
        is_computed: bool,
        autoforward: bool,
    },
    Element(&'a ElementCall),
    Model {
        generate: &'a Generate,
        /// Its position among its document's `generate` elements.
        position: usize,
        /// Whether the model chooses an event. If not, it writes content.
        is_decision: bool,
    },
    Chat {
        generate: &'a Generate,
        /// As for a model.
        position: usize,
    },
}

/// A computed value that a call is given.
pub(crate) struct Argument<'a> {
    pub(crate) slot: Slot<'a>,
    pub(crate) value: ExprId,
}

/// What an argument is to the callee.
pub(crate) enum Slot<'a> {
    Param(&'a Text),
    Attribute(&'a Hole),
    Prompt,
    ModelName,
    /// What a model is shown beside its prompt: a variable in `shows`, or an attachment.
    Shown,
}

impl<'a> Calls<'a> {
    pub(super) fn of(charts: &'a [Chart], facts: &[Facts]) -> Self {
        let mut sites = Vec::new();
        for (id, (Chart { document, chats, .. }, facts)) in charts.iter().zip(facts).enumerate() {
            for (position, decision) in facts.decisions.iter().enumerate() {
                sites.push(CallSite::of_generate(id, document, position, decision.is_some()));
            }
            for invoke in &document.invokes {
                sites.extend(CallSite::of_invoke(id, document, invoke));
            }
            for element in &document.element_calls {
                sites.push(CallSite::of_element(id, document, element));
            }
            for (position, (tool, resolved)) in document.tools.iter().zip(&chats.tools).enumerate()
            {
                for ((location, callee), signature) in tool.callees().zip(&resolved.callees) {
                    sites.extend(CallSite::of_invoke(id, document, &callee.invoke).map(|call| {
                        CallSite {
                            site: Site::Tool(position),
                            signature: Some(*signature),
                            tool: location.is_none().then_some((tool, resolved)),
                            ..call
                        }
                    }));
                }
            }
        }
        Self { sites }
    }

    pub(crate) fn all(&self) -> &[CallSite<'a>] {
        &self.sites
    }

    pub(crate) fn in_chart(&self, id: DocumentId) -> &[CallSite<'a>] {
        let start = self.sites.partition_point(|call| call.chart < id);
        let end = self.sites.partition_point(|call| call.chart <= id);
        &self.sites[start..end]
    }

    /// The calls that can start the chart `child`.
    pub(crate) fn starting(&self, child: DocumentId) -> impl Iterator<Item = &CallSite<'a>> {
        self.sites.iter().filter(move |call| call.children().contains(&child))
    }

    /// The names that a script of `chart`, which is the chart `id`, assigns, or that a parent gives a param.
    pub(crate) fn set_elsewhere(&self, id: DocumentId, chart: &'a Chart) -> HashSet<&'a str> {
        self.starting(id).flat_map(CallSite::given_names).chain(chart.scripted_names()).collect()
    }

    /// The calls of every chart that `call` can start, itself or through others, nearest first.
    pub(crate) fn below(&self, call: &CallSite<'_>) -> Vec<&CallSite<'a>> {
        self.charts_below(call).into_iter().flat_map(|id| self.in_chart(id)).collect()
    }

    /// Whether every run of the chart `id` is one of `ancestor`, or has been started under one.
    pub(crate) fn is_always_under(&self, id: DocumentId, ancestor: DocumentId) -> bool {
        let (mut charts, mut pending) = (HashSet::new(), vec![id]);
        while let Some(id) = pending.pop() {
            if id != ancestor && charts.insert(id) {
                pending.extend(self.starting(id).map(|call| call.chart));
            }
        }
        !charts.contains(&0)
    }

    /// The charts that `call` can start, itself or through others, nearest first.
    pub(crate) fn charts_below(&self, call: &CallSite<'_>) -> Vec<DocumentId> {
        let (mut charts, mut next) = (call.children().to_vec(), 0);
        while let Some(&id) = charts.get(next) {
            for child in self.in_chart(id).iter().flat_map(CallSite::children) {
                if !charts.contains(child) {
                    charts.push(*child);
                }
            }
            next += 1;
        }
        charts
    }
}

impl<'a> Analysis<'a> {
    /// The charts that a `<send>` of the chart `id` is known to reach, or with a computed target its own.
    pub(crate) fn receivers(&self, id: DocumentId, send: &Send) -> Vec<&'a Chart> {
        let mut receivers = match &send.target {
            _ if send.may_reach_own_chart() => vec![id],
            Some(Either::Fixed(target)) if target.as_str() == "#_parent" => {
                let starts = self.calls.starting(id).filter(|call| call.fixed_child().is_some());
                starts.map(|call| call.chart).collect()
            }
            Some(Either::Fixed(target)) => (self.calls.in_chart(id).iter())
                .filter(|call| call.id.map(Text::as_str) == target.as_str().strip_prefix("#_"))
                .filter_map(CallSite::fixed_child)
                .collect(),
            _ => Vec::new(),
        };
        receivers.dedup();
        receivers.into_iter().map(|receiver| &self.charts[receiver]).collect()
    }
}

impl<'a> CallSite<'a> {
    /// The `ID` in an invocation's `done.invoke.ID`. One that has no id gets its state's, and a number.
    pub(crate) fn invoke_id(&self, chart: &'a Chart) -> &'a str {
        self.id.map_or(&chart.states.ids[self.state], Text::as_str)
    }

    /// The event that carries its result.
    pub(crate) fn result_name(&self, chart: &'a Chart) -> String {
        match self.tool {
            Some((tool, _)) => format!("done.tool.{}", tool.name),
            None => format!("done.invoke.{}", self.invoke_id(chart)),
        }
    }

    /// Its `rs:each`, if it is made once for each item of an array.
    pub(crate) fn each(&self) -> Option<&'a Each> {
        self.invoke?.each.as_ref()
    }

    /// Whether a chat makes it, or is it. Such a call comes and goes while its state stays active.
    pub(crate) fn is_of_chat(&self) -> bool {
        matches!(self.site, Site::Tool(_)) || matches!(self.callee, Callee::Chat { .. })
    }

    /// The schema, if any, that one result must fit, where its event does not decide that.
    pub(crate) fn own_result(&self, chart: &Chart) -> Option<Option<SchemaId>> {
        let mut invokes = chart.document.invokes.iter().zip(&chart.item_results);
        match self.signature {
            Some(signature) => Some(signature.result),
            None if self.each().is_some() => {
                invokes.find(|(own, _)| own.span == self.span).map(|(_, item)| *item)
            }
            None => None,
        }
    }

    /// Whether its failure is handed on as a result, to a model or in a list, and needs no transition.
    pub(crate) fn outlives_failure(&self) -> bool {
        self.is_of_chat() || self.each().is_some_and(|each| each.keeps_going)
    }

    /// The names of its params, and of the arguments that a model writes.
    pub(crate) fn given_names(&self) -> impl Iterator<Item = &'a str> {
        let written = self.tool.into_iter().flat_map(|(_, resolved)| &resolved.written);
        self.params().map(|(name, _)| name.as_str()).chain(written.map(String::as_str))
    }

    /// Whether it starts a child with `autoforward`.
    pub(crate) fn forwards(&self) -> bool {
        matches!(self.callee, Callee::Child { autoforward: true, .. })
    }

    /// The name of the host function, if it calls one.
    pub(crate) fn function(&self) -> Option<&'a Text> {
        if let Callee::Host(name) = self.callee { Some(name) } else { None }
    }

    pub(crate) fn element(&self) -> Option<&'a ElementCall> {
        if let Callee::Element(element) = self.callee { Some(element) } else { None }
    }

    pub(crate) fn generate(&self) -> Option<&'a Generate> {
        if let Callee::Model { generate, .. } | Callee::Chat { generate, .. } = self.callee {
            Some(generate)
        } else {
            None
        }
    }

    /// The charts that it can start.
    pub(crate) fn children(&self) -> &[DocumentId] {
        if let Callee::Child { charts, .. } = &self.callee { charts } else { &[] }
    }

    /// The chart that it starts, unless that is chosen at run time.
    pub(crate) fn fixed_child(&self) -> Option<DocumentId> {
        match &self.callee {
            Callee::Child { charts, is_computed: false, .. } => charts.first().copied(),
            _ => None,
        }
    }

    pub(crate) fn is_decision(&self) -> bool {
        matches!(self.callee, Callee::Model { is_decision: true, .. })
    }

    /// Whether it starts once its state is entered and ends with a `done.invoke` event.
    pub(crate) fn is_invocation(&self) -> bool {
        matches!(self.site, Site::Invoke(_))
    }

    /// Whether the block that it stands in waits for it. Any other call runs beside the chart.
    pub(crate) fn blocks(&self) -> bool {
        !self.is_invocation() && !self.is_decision() && !self.is_of_chat()
    }

    /// Whether it is marked as giving no text that a third party wrote.
    pub(crate) fn is_trusted(&self) -> bool {
        self.invoke.is_some_and(|own| own.is_trusted)
            || self.element().is_some_and(|own| own.is_trusted)
    }

    /// Whether it reads or sets the environment.
    pub(crate) fn is_environment(&self) -> bool {
        self.element().is_some_and(|element| element.namespace == "env")
    }

    /// Each `<param>` and each name in `namelist`.
    pub(crate) fn params(&self) -> impl Iterator<Item = (&'a Text, ExprId)> {
        self.arguments.iter().filter_map(|argument| match argument.slot {
            Slot::Param(name) => Some((name, argument.value)),
            _ => None,
        })
    }

    fn of_generate(
        chart: DocumentId,
        document: &'a Document,
        position: usize,
        is_decision: bool,
    ) -> Self {
        let generate = &document.generates[position];
        let mut arguments = Vec::new();
        for piece in generate.prompt.iter().flat_map(Piece::shown) {
            if let Piece::Value(value) = *piece {
                arguments.push(Argument { slot: Slot::Prompt, value });
            }
        }
        if let Some(value) = generate.model_expr {
            arguments.push(Argument { slot: Slot::ModelName, value });
        }
        let shown = generate.shows.iter().flatten().chain(&generate.attach);
        arguments.extend(shown.map(|&value| Argument { slot: Slot::Shown, value }));
        let callee = match generate.chat {
            Some(_) => Callee::Chat { generate, position },
            None => Callee::Model { generate, position, is_decision },
        };
        Self {
            chart,
            state: document.holder(generate.site),
            site: generate.site,
            span: generate.span,
            callee,
            id: None,
            arguments,
            location: generate.location,
            invoke: None,
            signature: None,
            tool: None,
        }
    }

    /// An element that stands in a state is an `Invoke` too, but is listed with the other elements.
    fn of_invoke(chart: DocumentId, document: &Document, invoke: &'a Invoke) -> Option<Self> {
        let autoforward = invoke.autoforward;
        let callee = match &invoke.service {
            Service::Host(name) => Callee::Host(name),
            Service::Chart(child) => {
                Callee::Child { charts: vec![*child], is_computed: false, autoforward }
            }
            Service::Chosen(_) => {
                let charts = document.choices.iter().map(|(_, child)| *child).collect();
                Callee::Child { charts, is_computed: true, autoforward }
            }
            Service::Extension(_) => return None,
        };
        let arguments = invoke
            .params
            .iter()
            .map(|(name, value)| Argument { slot: Slot::Param(name), value: *value });
        Some(Self {
            chart,
            state: invoke.state,
            site: Site::Invoke(invoke.state),
            span: invoke.span,
            callee,
            id: invoke.id.as_ref(),
            arguments: arguments.collect(),
            location: None,
            invoke: Some(invoke),
            signature: None,
            tool: None,
        })
    }

    fn of_element(chart: DocumentId, document: &Document, element: &'a ElementCall) -> Self {
        let arguments = element
            .holes
            .iter()
            .map(|hole| Argument { slot: Slot::Attribute(hole), value: hole.value });
        Self {
            chart,
            state: document.holder(element.site),
            site: element.site,
            span: element.span,
            callee: Callee::Element(element),
            id: None,
            arguments: arguments.collect(),
            location: element.location,
            invoke: None,
            signature: None,
            tool: None,
        }
    }
}
