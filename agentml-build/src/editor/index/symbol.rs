//! The things that have names.

use std::path::PathBuf;

use crate::parse::syntax::{DocumentId, ROOT};
use crate::resolve::Chart;
use crate::resolve::code::term::VariableId;
use crate::source::{Sources, Span};

/// A thing with a name. It is the same in every program that has its file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Symbol {
    pub(crate) sort: Sort,
    pub(crate) name: String,
    /// The place of the chart or the tool that it belongs to. Events, functions and roles have none.
    scope: Option<(PathBuf, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Sort {
    State,
    Variable,
    Event,
    /// A tool or a host function.
    Function,
    Invocation,
    Timer,
    Chat,
    Role,
}

impl Symbol {
    pub(super) fn in_chart(sort: Sort, name: &str, chart: &Chart, sources: &Sources) -> Self {
        let is_shared = matches!(sort, Sort::Event | Sort::Function | Sort::Role);
        let scope = (!is_shared).then_some(chart.document.states[ROOT].span);
        Self::within(sort, name, scope, sources)
    }

    pub(super) fn variable(id: VariableId, chart: &Chart, sources: &Sources) -> Self {
        let (variable, document) = (&chart.variables[id], &chart.document);
        let tool = variable.local.map(|local| document.tools[local.tool].callee.invoke.span);
        let scope = tool.unwrap_or(document.states[ROOT].span);
        Self::within(Sort::Variable, &variable.name, Some(scope), sources)
    }

    fn within(sort: Sort, name: &str, scope: Option<Span>, sources: &Sources) -> Self {
        let scope = scope.map(|span| (sources[span.file].canonical.clone(), span.start));
        Self { sort, name: name.to_owned(), scope }
    }

    /// The chart that has this variable, and its position there.
    pub(crate) fn as_variable(
        &self,
        charts: &[Chart],
        sources: &Sources,
    ) -> Option<(DocumentId, VariableId)> {
        charts.iter().enumerate().find_map(|(id, chart)| {
            let is_this =
                |&variable: &VariableId| Self::variable(variable, chart, sources) == *self;
            Some((id, (0..chart.variables.len()).find(is_this)?))
        })
    }
}

impl Sort {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Variable => "variable",
            Self::Event => "event",
            Self::Function => "tool or function",
            Self::Invocation => "invocation",
            Self::Timer => "timer",
            Self::Chat => "chat",
            Self::Role => "role",
        }
    }
}
