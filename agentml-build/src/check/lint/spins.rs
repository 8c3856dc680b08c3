//! No loop of eventless transitions relies on a guard that nothing in the loop can change.

use super::cycles::{Edge, cycles, names};
use crate::analysis::Graph;
use crate::analysis::traffic::{ByState, Content};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ROOT, Site, TransitionId};
use crate::resolve::code::term::{Kind, Term};

/// `waits` says whether taking a transition waits for a call.
pub(super) fn check(graph: &Graph<'_>, waits: impl Fn(TransitionId) -> bool, report: &mut Report) {
    let transitions = &graph.document.transitions;
    let ids = (0..transitions.len()).filter(|&id| transitions[id].events.is_empty());
    let spins = Spins {
        graph,
        content: Content::of(graph.chart),
        eventless: ids.map(|id| (graph.source(id), id)).collect(),
    };
    for id in spins.eventless.all().filter(|&id| spins.stays_for_ever(id) && !waits(id)) {
        let message = format!(
            "once this is taken, it is taken for ever: it needs no event, stays in `{}`, and changes nothing that a `cond` reads",
            graph.id(graph.source(id))
        );
        report
            .warning(Code::EventlessCycle, transitions[id].span, message)
            .help("give it an `event` or another `target`, or move its content to an <if> in the <onentry>");
    }
    let edges = spins.first_moves().filter(|&(_, id, _)| !waits(id));
    for cycle in cycles(edges.collect()).into_iter().filter(|cycle| cycle.len() > 1) {
        if let Some(id) = spins.frozen_guard(&cycle) {
            let message = format!(
                "once this `cond` holds, the chart goes round for ever, since nothing on the way changes it: {}",
                names(graph, &cycle)
            );
            report.warning(Code::EventlessCycle, transitions[id].span, message).help(
                "change what it reads on the way round, or give one of the transitions an `event`",
            );
        }
    }
}

struct Spins<'a> {
    graph: &'a Graph<'a>,
    content: Content<'a>,
    eventless: ByState<TransitionId>,
}

impl Spins<'_> {
    /// Whether a transition stays in its state, and is then chosen again.
    fn stays_for_ever(&self, id: TransitionId) -> bool {
        let (graph, state) = (self.graph, self.graph.source(id));
        let transition = &graph.document.transitions[id];
        let mut sites = vec![Site::Transition(id)];
        if transition.cond.is_some() && graph.entered[id].iter().eq([&state]) {
            sites.extend([Site::Exit(state), Site::Entry(state)]);
        } else if !transition.targets.is_empty() {
            return false;
        }
        let is_tried_first = |&other: &TransitionId| {
            graph.source(other) > state || (graph.source(other) == state && other <= id)
        };
        let tried = self.eventless.around(graph.document, state).filter(is_tried_first);
        self.eventless.beside(graph.document, state).next().is_none()
            && !tried
                .filter_map(|other| graph.chart.guard(other))
                .any(|guard| self.can_change(guard, &sites))
            && graph.chart.guard(id).is_none_or(|guard| guard.constant() != Some(false.into()))
    }

    /// From each leaf, the eventless transition that is tried first, if it leads to just one leaf.
    fn first_moves(&self) -> impl Iterator<Item = Edge> {
        let graph = self.graph;
        let alone = graph
            .leaves(ROOT)
            .filter(|&leaf| self.eventless.beside(graph.document, leaf).next().is_none());
        alone.filter_map(move |leaf| {
            let id = self.eventless.around(graph.document, leaf).next()?;
            let mut entered = graph.entered[id].iter().filter(|&&state| graph.is_leaf(state));
            if let (Some(&only), None) = (entered.next(), entered.next()) {
                Some((leaf, id, only))
            } else {
                None
            }
        })
    }

    /// The one guarded transition of a cycle, if nothing in the cycle changes its guard.
    fn frozen_guard(&self, cycle: &[Edge]) -> Option<TransitionId> {
        let graph = self.graph;
        let mut guarded = cycle.iter().filter_map(|&(_, id, _)| Some((id, graph.chart.guard(id)?)));
        let (Some((id, guard)), None) = (guarded.next(), guarded.next()) else { return None };
        let sites: Vec<_> =
            cycle.iter().flat_map(|&(leaf, taken, _)| graph.sites(leaf, taken)).collect();
        (!self.can_change(guard, &sites) && guard.constant() != Some(false.into())).then_some(id)
    }

    fn can_change(&self, guard: &Term, sites: &[Site]) -> bool {
        guard.descendants().any(|term| match term.kind {
            Kind::Variable(read) => {
                sites.iter().any(|&site| self.content.writes(site, |written| written == read))
            }
            Kind::Opaque(_) | Kind::Fail(_) | Kind::Now => true,
            _ => false,
        })
    }
}
