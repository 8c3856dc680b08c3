//! A state that waits for the chart's own timer or `<raise>` is not entered without one.

use super::outcomes::is_stuck;
use crate::analysis::paths::Entry;
use crate::analysis::traffic::{Traffic, Wait};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Kind, StateId};
use crate::resolve::Descriptor;

pub(super) fn check(chart: &Traffic<'_>, report: &mut Report) {
    let (graph, document) = (chart.graph, chart.graph.document);
    for (state, node) in document.states.iter().enumerate() {
        if node.kind != Kind::Atomic || own_events(chart, state).next().is_none() {
            continue;
        }
        for entry in chart.entries(state) {
            let wait = Wait { state, entry: Some(entry), is_fresh: true, ..Wait::default() };
            if !is_stuck(chart, &wait) {
                continue;
            }
            let is_unsent = |own: &&Descriptor| !chart.may_be_pending(own.events.start, &wait);
            let Some(unsent) = own_events(chart, state).find(is_unsent) else { continue };
            let (span, when) = match entry {
                Entry::Start => (node.span, "at the start"),
                Entry::By(id) => (document.transitions[id].span, "after this transition"),
            };
            let (name, id) = (&unsent.text, graph.id(state));
            let message = format!(
                "{when} no `{name}` is on its way, and nothing else can move the conversation on from `{id}`"
            );
            report
                .warning(Code::SilentHang, span, message)
                .related(name.span(), "this waits for it")
                .help(format!(
                    "send `{name}` in the <onentry> of `{id}`; if the host sends it too, give that an event of its own"
                ));
        }
    }
}

/// The events that the transitions of `state` wait for, and that the chart sends itself.
fn own_events<'a>(chart: &Traffic<'a>, state: StateId) -> impl Iterator<Item = &'a Descriptor> {
    let graph = chart.graph;
    let transitions = graph.document.states[state].transitions.iter();
    let descriptors = transitions.flat_map(|&id| &graph.chart.events.descriptors[id]);
    descriptors.filter(move |descriptor| chart.is_own(descriptor.events.start, state))
}
