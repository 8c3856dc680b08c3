//! No timer outlives the wait that it was set for, to cut a later one short.

use std::collections::{HashMap, HashSet, VecDeque};

use super::MAX_STEPS;
use crate::analysis::traffic::{ByState, CallId, Dispatch, Traffic};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Either, Send, Site, StateId, TransitionId};
use crate::resolve::code::term::Kind;
use crate::resolve::{EventId, UNNAMED};
use crate::source::Text;

pub(super) fn check(chart: &Traffic<'_>, report: &mut Report) {
    let (graph, document) = (chart.graph, chart.graph.document);
    let timers = chart.content.dispatches.iter().filter(|dispatch| {
        dispatch.is_delayed()
            && dispatch.target().is_none()
            && chart.layout.reached[document.holder(dispatch.site)]
    });
    let timers: Vec<_> =
        timers.filter_map(|timer| Some((timer, timer.name?, timer.send?))).collect();
    let mut deadlines: HashMap<&str, HashSet<Site>> = HashMap::new();
    for (timer, name, _) in
        timers.iter().filter(|(timer, name, _)| is_deadline(chart, timer, name.as_str()))
    {
        deadlines.entry(name.as_str()).or_default().insert(timer.site);
    }
    let cancelling = cancelling_states(chart);

    for (timer, name, send) in timers {
        let Some(set_again) = deadlines.get(name.as_str()) else { continue };
        // The search follows one region, and cannot tell when another cancels.
        let ids = [send.id.as_ref().map(|id| id.as_str()), None];
        let is_cancelled_beside = (ids.iter().filter_map(|id| cancelling.get(id)))
            .any(|states| states.beside(document, document.holder(timer.site)).next().is_some());
        let search =
            Search { chart, send, event: graph.chart.events.resolve(name.as_str()), set_again };
        let Some(exit) = search.way_back(timer.site).filter(|_| !is_cancelled_beside) else {
            continue;
        };
        let made_up = || format!("{}_timer", graph.id(document.holder(timer.site)));
        let id = send.id.as_ref().map_or_else(made_up, Text::to_string);
        let naming = if send.id.is_some() {
            String::new()
        } else {
            format!(r#"give this <send> id="{id}", and "#)
        };
        let place = match timer.site {
            Site::Entry(state) if graph.exits(exit, state) => {
                format!("in the <onexit> of `{}`", graph.id(state))
            }
            _ => format!("before each <send> of `{name}`"),
        };
        let cancel = match send.id_location {
            Some(location) => {
                format!(r#"put <cancel sendidexpr="{}"/>"#, document.expressions[location].text)
            }
            None => format!(r#"{naming}put <cancel sendid="{id}"/>"#),
        };
        let message = format!(
            "this timer can still be running when `{name}` is set again, and then ends that later wait too soon"
        );
        report
            .warning(Code::StaleTimer, name.span(), message)
            .related(document.transitions[exit].span, "this goes on without cancelling it")
            .help(format!("{cancel} {place}"));
    }
}

/// Whether a timer is always set, and ends a wait without asking which timer it is.
fn is_deadline(chart: &Traffic<'_>, timer: &Dispatch<'_>, name: &str) -> bool {
    let graph = chart.graph;
    let mut takers = Vec::new();
    for event in chart.matching(name).into_iter().filter(|&event| event != UNNAMED) {
        for state in chart.landing(timer.site) {
            takers.extend(chart.takers(event).alongside(graph.document, state).take(MAX_STEPS));
        }
    }
    let tells_timers_apart = |&id: &TransitionId| {
        let mut terms = graph.chart.guard(id).into_iter().flat_map(|guard| guard.descendants());
        terms.any(|term| {
            matches!(term.kind, Kind::Event | Kind::Payload | Kind::Now | Kind::Opaque(_))
        })
    };
    !timer.is_conditional
        && takers.iter().any(|&id| !graph.entered[id].is_empty())
        && !takers.iter().any(tells_timers_apart)
}

/// The states that cancel each id. Those that compute it are under `None`.
fn cancelling_states<'a>(chart: &Traffic<'a>) -> HashMap<Option<&'a str>, ByState<()>> {
    let mut states: HashMap<_, Vec<_>> = HashMap::new();
    for (&site, ids) in &chart.content.cancels {
        for &id in ids {
            let id = if let Either::Fixed(id) = id { Some(id.as_str()) } else { None };
            states.entry(id).or_default().push((chart.graph.document.holder(site), ()));
        }
    }
    states.into_iter().map(|(id, states)| (id, states.into_iter().collect())).collect()
}

/// Follows the chart for as long as one timer may be running.
struct Search<'r, 'a> {
    chart: &'r Traffic<'a>,
    send: &'r Send,
    event: EventId,
    /// The sites that set a deadline of the same name.
    set_again: &'r HashSet<Site>,
}

impl Search<'_, '_> {
    /// The first transition on a way from `start` to a site that sets the timer again.
    fn way_back(&self, start: Site) -> Option<TransitionId> {
        let graph = self.chart.graph;
        let leaves = self.chart.landing(start).into_iter().flat_map(|state| graph.leaves(state));
        let ended = self.ended_before(start);
        let mut pending: VecDeque<_> = leaves
            .take(MAX_STEPS)
            .filter(|_| !matches!(start, Site::Exit(_)))
            .map(|leaf| (leaf, &ended[..], None))
            .collect();
        let mut seen: HashSet<(StateId, &[CallId])> =
            pending.iter().map(|&(leaf, ended, _)| (leaf, ended)).collect();
        let mut steps = 0..MAX_STEPS;
        while let Some((leaf, ended, first)) = pending.pop_front() {
            for id in graph.chain(leaf) {
                steps.next()?;
                let (entered, mut sites) = (&graph.entered[id], graph.sites(leaf, id));
                let cancels = |site| self.chart.content.cancels(site, self.send);
                if !self.can_come_first(id, leaf, ended) {
                    continue;
                }
                match sites.find(|&site| cancels(site) || self.set_again.contains(&site)) {
                    Some(site) if cancels(site) => {}
                    Some(_) => return first.or(Some(id)),
                    None => {
                        let restarts =
                            |&call: &CallId| entered.contains(&self.chart.calls[call].state);
                        let ended = if ended.iter().any(restarts) { &[] } else { ended };
                        let next = (entered.iter().copied())
                            .filter(|&state| graph.is_leaf(state) && seen.insert((state, ended)));
                        pending.extend(next.map(|leaf| (leaf, ended, first.or(Some(id)))));
                    }
                }
            }
        }
        None
    }

    /// The calls that are over whenever the content at `site` runs, as a failed one is before its retry.
    fn ended_before(&self, site: Site) -> Vec<CallId> {
        let graph = self.chart.graph;
        match site {
            Site::Transition(id) => self.chart.ended_calls(id),
            Site::Entry(state) if !graph.initial.contains(&state) => {
                let mut ways = graph.entering[state].iter().map(|&id| self.chart.ended_calls(id));
                let first = ways.next().unwrap_or_default();
                if ways.all(|ended| ended == first) { first } else { Vec::new() }
            }
            _ => Vec::new(),
        }
    }

    /// Whether a transition can be taken while the timer runs: not only on the timer's own event, or on
    /// the end of a call that has `ended` already.
    fn can_come_first(&self, id: TransitionId, leaf: StateId, ended: &[CallId]) -> bool {
        let descriptors = &self.chart.graph.chart.events.descriptors[id];
        descriptors.is_empty()
            || descriptors.iter().any(|descriptor| {
                !descriptor.events.contains(&self.event)
                    && (self.chart.calls_behind(descriptor.events.start, leaf))
                        .is_none_or(|calls| calls.iter().any(|call| !ended.contains(call)))
            })
    }
}
