//! No transition sends the event that sets it off again, for ever.

use std::collections::HashSet;

use crate::analysis::traffic::{Sender, Traffic};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Site, TransitionId};
use crate::resolve::UNNAMED;
use crate::resolve::code::term::Term;
use crate::source::Text;

pub(super) fn check(chart: &Traffic<'_>, report: &mut Report) {
    let graph = chart.graph;
    let blocking: HashSet<_> =
        chart.calls.iter().filter(|call| call.blocks()).map(|call| call.site).collect();
    for (id, transition) in graph.document.transitions.iter().enumerate() {
        let Some(name) = echo(chart, id, &blocking) else { continue };
        let message = format!(
            "once this is taken, it is taken for ever: it stays in `{}`, and sends the `{name}` that sets it off again",
            graph.id(transition.source)
        );
        report
            .warning(Code::EventlessCycle, transition.span, message)
            .related(name.span(), "sent here")
            .help("send an event that it does not take, or count the rounds in a `cond`");
    }
}

/// The event by which a transition sets itself off, if nothing else can come between.
fn echo<'a>(chart: &Traffic<'a>, id: TransitionId, blocking: &HashSet<Site>) -> Option<&'a Text> {
    let (graph, document, state) = (chart.graph, chart.graph.document, chart.graph.source(id));
    let stays = graph.entered[id].iter().all(|&entered| entered == state);
    if !stays || !chart.layout.reached[state] || graph.chart.transition_schemas[id].is_some() {
        return None;
    }
    let sites: Vec<_> = graph.sites(state, id).collect();
    let dispatches = sites.iter().flat_map(|&site| chart.content.dispatches_at(site));
    let mut immediate = dispatches.filter(|dispatch| !dispatch.is_delayed());
    let (Some(only), None) = (immediate.next(), immediate.next()) else { return None };
    let is_own = only.is_internal() || only.target().is_none();
    let name = only.name.filter(|_| is_own && !only.is_conditional)?;

    // A transition that is tried first, or in another region, may end the loop.
    let (mut is_taken, mut has_rival) = (false, false);
    for event in chart.matching(name.as_str()) {
        let takers = chart.takers(event);
        has_rival |= takers.beside(document, state).next().is_some();
        for other in takers.around(document, state) {
            is_taken |= other == id;
            has_rival |=
                graph.source(other) > state || (graph.source(other) == state && other < id);
        }
    }
    let is_frozen = |guard: &Term| {
        let is_read = |written| guard.variables().any(|read| read == written);
        guard.descendants().all(Term::is_plain)
            && guard.constant() != Some(false.into())
            && !sites.iter().any(|&site| chart.content.writes(site, is_read))
    };
    // So may another event that is in the queue already.
    let is_other = |sender| match sender {
        Sender::Content(sent) => sent
            .and_then(|sent| chart.content.dispatches[sent].name)
            .is_none_or(|other| other.as_str() != name.as_str()),
        _ => false,
    };
    let is_endless = is_taken
        && !has_rival
        && !chart.senders.named[UNNAMED].alongside(document, state).any(is_other)
        && graph.chart.guard(id).is_none_or(is_frozen)
        && chart.eventless.alongside(document, state).next().is_none()
        && !sites.iter().any(|site| blocking.contains(site));
    is_endless.then_some(name)
}
