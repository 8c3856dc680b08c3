//! Which values can be one and the same array or object, which is all that `===` asks of them.

use crate::analysis::Analysis;
use crate::parse::syntax::{ROOT, Site, Written};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term, VariableId};

/// Stands for every variable.
const ANY: VariableId = VariableId::MAX;

pub(super) struct Sharing<'a> {
    chart: &'a Chart,
    /// Variables that are filled from each other have the same leader. The last place is that of `_event` and its like.
    leaders: Vec<Option<VariableId>>,
    /// A script can put a value anywhere.
    has_script: bool,
    /// Whether a payload can come from a variable.
    has_sent_data: bool,
}

impl<'a> Sharing<'a> {
    pub(super) fn of(chart: &'a Chart, analysis: &Analysis<'_>) -> Self {
        let (document, system) = (&chart.document, chart.variables.len());
        let count = system + 1;
        let mut neighbours = vec![Vec::new(); count];
        for write in &document.writes {
            let (Written::Expr(value) | Written::Item(value)) = write.value else { continue };
            let Some(target) = chart.code[write.location].term.root_variable() else { continue };
            for source in
                held(&chart.code[value].term, system).into_iter().filter(|&own| own != ANY)
            {
                neighbours[target].push(source);
                neighbours[source].push(target);
            }
        }
        let mut leaders = vec![None; count];
        for first in 0..count {
            let mut pending = vec![first];
            while let Some(variable) = pending.pop() {
                if leaders[variable].is_none() {
                    leaders[variable] = Some(first);
                    pending.extend(&neighbours[variable]);
                }
            }
        }
        let has_sent_data = analysis.charts.len() > 1
            || document.sends.iter().any(|send| send.payload.is_some())
            || document
                .states
                .iter()
                .any(|state| state.done_data.is_some() && state.parent != ROOT);
        Self {
            chart,
            leaders,
            has_script: chart.code.iter().any(|code| code.mutates),
            has_sent_data,
        }
    }

    /// Whether the document may mean to ask if two terms are the very same value.
    pub(super) fn may_share(&self, terms: [&Term; 2]) -> bool {
        let [left, right] = terms.map(|term| held(term, self.chart.variables.len()));
        let are_linked = |one: usize, other: usize| {
            self.has_script
                || one == ANY
                || other == ANY
                || self.leaders[one] == self.leaders[other]
        };
        !terms.into_iter().any(is_literal)
            && left.iter().any(|&one| right.iter().any(|&other| are_linked(one, other)))
    }

    /// Whether one of two terms in a guard is sure to be new: a literal, or the payload of an event from outside.
    pub(super) fn are_apart(&self, terms: [&Term; 2], site: Site) -> bool {
        let events = &self.chart.events;
        let Site::Transition(transition) = site else { return false };
        let is_from_outside = !self.has_sent_data
            || events.matched(transition).all(|event| events.all[event].role.is_some());
        let [left, right] =
            terms.map(|term| term.descendants().any(|inner| matches!(inner.kind, Kind::Payload)));
        terms.into_iter().any(is_literal)
            || (is_from_outside && left != right && terms.iter().all(|term| term.path().is_some()))
    }
}

fn is_literal(term: &Term) -> bool {
    matches!(term.kind, Kind::Array(_) | Kind::Object(_))
}

/// The variables whose arrays and objects can be in the value of `term`.
fn held(term: &Term, system: VariableId) -> Vec<VariableId> {
    let held = |inner| held(inner, system);
    match &term.kind {
        Kind::Event | Kind::Processors => vec![system],
        // Its array is out of sight from here, so it may be any.
        Kind::Parameter { .. } => vec![ANY],
        Kind::Variable(variable) => vec![*variable],
        Kind::Member { object, .. } => held(object),
        Kind::Conditional(_, then, otherwise) => [held(then), held(otherwise)].concat(),
        Kind::Binary("&&" | "||" | "??", left, right) => [held(left), held(right)].concat(),
        Kind::Binary(..) | Kind::Unary(..) | Kind::Template(_) => Vec::new(),
        Kind::Function(builtin, _) if builtin.name.starts_with("JSON.") => Vec::new(),
        _ => term.children().into_iter().flat_map(held).collect(),
    }
}
