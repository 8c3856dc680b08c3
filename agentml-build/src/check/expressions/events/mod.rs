//! Wherever `_event.data` is read, `_event` is an event that has that data.

mod reads;
mod ways;

use std::collections::{HashMap, HashSet};

use self::reads::unguarded_reads;
use self::ways::Ways;
use super::uses::{Use, Uses, actions};
use crate::analysis::types::{Field, Type};
use crate::analysis::{Analysis, Graph};
use crate::diagnostic::{Code, Report};
use crate::parse::event_names::{is_error, is_platform};
use crate::parse::syntax::{
    Action, ActionKind, DocumentId, Either, Kind as StateKind, Payload, Site, StateId, TransitionId,
};
use crate::resolve::code::term::{Kind, Step, Term};
use crate::resolve::{EventId, UNNAMED};
use crate::source::{Span, Text};

pub(super) fn check<'a>(
    id: DocumentId,
    uses: &Uses<'a>,
    analysis: &'a Analysis<'a>,
    report: &mut Report,
) {
    let reads = unguarded_reads(uses);
    if reads.is_empty() {
        return;
    }
    let graph = &analysis.graphs[id];
    let offered = analysis.facts[id].decisions.iter().flatten().flatten();
    let transitions = graph.document.transitions.iter().enumerate();
    let rule = Rule {
        uses,
        graph,
        bare: bare_events(id, analysis),
        offered: offered.map(|candidate| candidate.event).collect(),
        raising: transitions
            .filter(|(_, transition)| !raised(graph, &transition.actions).is_empty())
            .map(|(id, _)| id)
            .collect(),
    };
    let mut ways = HashMap::new();
    for (used, path) in reads {
        let site = uses.site(used.expression);
        let is_guard = uses.guards.contains(&used.expression);
        let ways = ways.entry((site, is_guard)).or_insert_with(|| Ways::to(site, is_guard, graph));
        rule.check(used, &path, ways, report);
    }
}

/// The events that the chart `id` makes itself, and never with data.
fn bare_events(id: DocumentId, analysis: &Analysis<'_>) -> HashSet<EventId> {
    let chart = &analysis.charts[id];
    let (mut bare, mut filled) = (HashSet::new(), HashSet::new());
    let mut note = |name: &str, has_data: bool| {
        if has_data { &mut filled } else { &mut bare }.extend(chart.events.find(name));
        filled.extend(has_data.then(|| chart.events.resolve(name)));
    };
    chart.document.raises.iter().for_each(|name| note(name.as_str(), false));
    for (sender, other) in analysis.charts.iter().enumerate() {
        for send in &other.document.sends {
            let is_own = sender == id && send.may_reach_own_chart();
            if let Either::Fixed(name) = &send.event
                && (is_own || send.payload.is_some())
            {
                note(name.as_str(), send.payload.is_some());
            }
        }
    }
    for state in chart.document.states.iter().filter(|state| state.kind == StateKind::Final) {
        note(&format!("done.state.{}", chart.states.ids[state.parent]), state.done_data.is_some());
    }
    &bare - &filled
}

/// The internal events that a block can raise, each with its data.
fn raised<'a>(graph: &Graph<'a>, block: &'a [Action]) -> Vec<(&'a Text, Option<&'a Payload>)> {
    let each = actions(block).into_iter().filter_map(|action| match &action.kind {
        ActionKind::Raise(name) => Some((name, None)),
        ActionKind::Send(send) => {
            let send = &graph.document.sends[*send];
            match (&send.event, &send.target, &send.delay) {
                (Either::Fixed(name), Some(Either::Fixed(target)), Either::Fixed(delay))
                    if target.as_str() == "#_internal" && delay.is_zero() =>
                {
                    Some((name, send.payload.as_ref()))
                }
                _ => None,
            }
        }
        _ => None,
    });
    each.collect()
}

struct Rule<'u, 'a> {
    uses: &'u Uses<'a>,
    graph: &'a Graph<'a>,
    bare: HashSet<EventId>,
    /// A model fills in whatever is read of these.
    offered: HashSet<EventId>,
    /// The transitions whose own content raises an event.
    raising: Vec<TransitionId>,
}

impl<'a> Rule<'_, 'a> {
    fn check(&self, used: &Use<'a>, path: &[Step<'_>], ways: &Ways, report: &mut Report) {
        let (source, site) =
            (self.uses.quote(used.term, used.expression), self.uses.site(used.expression));
        let keep = format!(
            "assign `{source}` to a variable in the transition whose event has it, and read the variable here"
        );
        if let Site::Invoke(state) = site
            && let Some(name) = self.raised_before(state, path, ways)
        {
            let message = format!(
                "`_event` is `{name}` here, since an <invoke> starts only after the raised events"
            );
            report
                .warning(Code::WrongEvent, used.term.span, message)
                .related(name.span(), "raised here")
                .help(keep);
        } else if let Some((event, span, why)) = self.lacking(path, site, ways) {
            let message = format!("`_event` can be `{event}` here, {why}");
            let help = match site {
                Site::Transition(id) if !self.graph.document.transitions[id].events.is_empty() => {
                    format!("give `{event}` a transition of its own, or the data that is read")
                }
                _ => keep,
            };
            report
                .warning(Code::WrongEvent, used.term.span, message)
                .related(span, "by this transition")
                .help(help);
        } else if ways.is_initial {
            report
                .warning(Code::WrongEvent, used.term.span, "this runs as the chart starts, when there is no `_event`")
                .help("keep the value in a variable that has a starting value, and read the variable here");
        }
    }

    /// An event that is raised on the way into `state`, does not lead out of it again, and lacks the data.
    fn raised_before(&self, state: StateId, path: &[Step<'_>], ways: &Ways) -> Option<&'a Text> {
        let (graph, document) = (self.graph, self.graph.document);
        let blocks = ways.transitions.iter().flat_map(|&id| {
            let left =
                graph.lineage(graph.source(id)).take_while(move |&left| graph.exits(id, left));
            let entered = graph.entered[id].iter().map(|&entered| &document.states[entered]);
            let beside = self.raising.iter().filter(move |&&other| graph.can_coincide(id, other));
            left.flat_map(|left| &document.states[left].on_exit)
                .chain(beside.copied().chain([id]).map(|id| &document.transitions[id].actions))
                .chain(
                    entered.flat_map(|entered| {
                        entered.on_entry.iter().chain([&entered.initial.actions])
                    }),
                )
        });
        let leaves = |name: &Text| {
            let event = graph.chart.events.resolve(name.as_str());
            graph.leaving(state).any(|id| graph.chart.events.is_matched(id, event))
        };
        let has_data = |payload: &Payload| match (payload, path.first()) {
            (Payload::Params(params), Some(first)) => {
                params.iter().any(|(name, _)| name.as_str() == first.key)
            }
            _ => true,
        };
        let all: Vec<_> = blocks
            .flat_map(|block| raised(graph, block))
            .filter(|(name, _)| !leaves(name))
            .collect();
        let is_meant = all.iter().any(|(_, payload)| payload.is_some_and(has_data));
        all.last().filter(|_| !is_meant).map(|(name, _)| *name)
    }

    /// An event that leads to the site without the data, the place of its transition, and what it lacks.
    fn lacking(
        &self,
        path: &[Step<'_>],
        site: Site,
        ways: &Ways,
    ) -> Option<(&'a str, Span, String)> {
        let chart = self.graph.chart;
        let (mut lacks, mut undeclared, mut is_had) = (None, None, false);
        for (transition, event, span) in ways.transitions.iter().flat_map(|&id| self.taken(id)) {
            let named = &chart.events.all[event];
            let value = self.uses.types.payloads.taken(transition, event);
            let has_schema = value.present().next().is_some();
            let missing = first_absent(value, path);
            let fault = |why: String| Some((named.name.as_str(), span, why));
            match (missing, path.first()) {
                (Some(step), _) => lacks = lacks.or(fault(format!("which has no `{}`", step.key))),
                _ if has_schema => is_had |= !is_error(&named.name),
                _ if !named.schemas.is_empty()
                    || chart.transition_schemas[transition].is_some() => {}
                _ if self.bare.contains(&event) => {
                    return fault("which the chart sends without data".to_owned());
                }
                (_, Some(first))
                    if !self.offered.contains(&event)
                        && !is_platform(&named.name)
                        && chart.events.family(event).len() == 1 =>
                {
                    undeclared = undeclared
                        .or(fault(format!("which has no schema that gives it `{}`", first.key)));
                }
                _ => {}
            }
        }
        // If no event has the field, it is reported as unknown.
        let is_unknown = first_absent(self.uses.types.payloads.at(site), path).is_some();
        lacks.filter(|_| !is_unknown).or(undeclared.filter(|_| is_had))
    }

    /// The events that a transition is sure to be able to take, each with the place of its descriptor.
    fn taken(&self, id: TransitionId) -> Vec<(TransitionId, EventId, Span)> {
        let (chart, document) = (self.graph.chart, self.graph.document);
        let reads_event = |guard: &Term| {
            guard
                .descendants()
                .any(|term| matches!(term.kind, Kind::Event | Kind::EventName | Kind::Payload))
        };
        let is_choosy =
            chart.guard(id).is_some_and(reads_event) && chart.events.matched(id).nth(1).is_some();
        let earlier = || {
            document.states[self.graph.source(id)]
                .transitions
                .iter()
                .take_while(|&&other| other != id)
        };
        let is_shadowed = |event| {
            earlier().any(|&other| {
                document.transitions[other].cond.is_none() && chart.events.is_matched(other, event)
            })
        };
        let descriptors = chart.events.descriptors[id]
            .iter()
            .filter(|own| !is_choosy && own.events.start != UNNAMED);
        let each = descriptors
            .flat_map(|own| own.events.clone().map(|event| (id, event, own.text.span())));
        each.filter(|(_, event, _)| !is_shadowed(*event)).collect()
    }
}

/// The first step of `path` that `value` has no field for.
fn first_absent<'p>(mut value: Type<'_>, path: &'p [Step<'p>]) -> Option<&'p Step<'p>> {
    path.iter().find(|step| match value.field(step.key) {
        Field::Found(field) => {
            value = field;
            false
        }
        Field::Absent { .. } => true,
    })
}
