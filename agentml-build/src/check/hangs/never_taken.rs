//! Each event that a chart or an extension sends has a transition to take it.

use crate::analysis::Trigger;
use crate::analysis::traffic::{ByState, Dispatch, Family, Route, Traffic};
use crate::diagnostic::{Code, Report, closest};
use crate::parse::event_names::is_error;
use crate::parse::syntax::{DocumentId, Either, ROOT, Site, StateId, TransitionId};
use crate::resolve::UNNAMED;
use crate::resolve::code::term::Kind;
use crate::source::Text;

/// How many names an event that only `*` takes is compared with.
const MAX_LOOKALIKES: usize = 200;

pub(super) fn check(family: &Family<'_>, chart: &Traffic<'_>, report: &mut Report) {
    let (document, events) = (chart.graph.document, &chart.graph.chart.events);
    let unprompted = unprompted(chart);
    for dispatch in &chart.content.dispatches {
        // An error that nothing takes is reported to the host, which may be what it is raised for.
        let Some(name) = dispatch.name.filter(|name| !is_error(name.as_str())) else { continue };
        if chart.layout.reached[document.holder(dispatch.site)] {
            check_dispatch(family, chart, dispatch, name, &unprompted, report);
        }
    }
    for call in chart.calls {
        let Some(element) = call.element() else { continue };
        for name in &element.events {
            if let Some(role) = &events.all[events.resolve(name)].role {
                let message = format!(
                    "<{}> speaks in no role, so its `{name}` is never taken",
                    element.function()
                );
                report
                    .warning(Code::NeverTaken, call.span, message)
                    .related(role.span(), "only this role's is")
                    .help("leave out `rs:from`, or have the host send the event");
            }
        }
        // One that stands in a state does nothing but send.
        if let [name] = &element.events[..]
            && call.is_invocation()
            && !is_taken_in(chart, name, &[call.state])
            && !is_taken_below(family, chart, name)
        {
            let message = format!(
                "no transition takes `{name}` while `{}` is active",
                chart.graph.id(call.state)
            );
            report
                .warning(Code::NeverTaken, call.span, message)
                .help(format!("add a transition on `{name}`"))
                .suggest(name, awaited(chart, name));
        }
    }
}

fn check_dispatch(
    family: &Family<'_>,
    chart: &Traffic<'_>,
    dispatch: &Dispatch<'_>,
    name: &Text,
    unprompted: &ByState<TransitionId>,
    report: &mut Report,
) {
    let routes = chart.routes(dispatch);
    let Some(&(first, route)) = routes.first() else { return };
    if let (Route::ToChild(call), Some(Either::Fixed(target))) = (route, dispatch.target())
        && let call = &chart.calls[call]
        && !target.as_str().starts_with("#_scxml_")
        && !is_running(chart, call.state, dispatch.site)
    {
        let message = format!(
            "`{name}` is never taken: `{}` is not running when this is sent",
            chart.invoke_id(call)
        );
        let mend = "send it from a transition of that state, or give the child a <param>";
        let help = match dispatch.is_delayed() {
            true => {
                format!("a `delay` does not help, since the target is looked up at once: {mend}")
            }
            false => mend.to_owned(),
        };
        report
            .warning(Code::NeverTaken, name.span(), message)
            .related(
                call.span,
                "this starts after its state has been entered, and ends when that is left",
            )
            .help(help);
        return;
    }

    let states = |receiver: &Traffic<'_>, route| match route {
        Route::Own => arrival(chart, dispatch, unprompted),
        Route::ToParent(call) if is_only_message(chart, dispatch) => {
            vec![receiver.calls[call].state]
        }
        Route::ToParent(_) | Route::ToChild(_) => vec![ROOT],
    };
    let is_taken = |&(receiver, route): &(DocumentId, Route)| {
        let receiver = &family.charts[receiver];
        matches!(route, Route::ToParent(call) if receiver.content.finalized.contains_key(&receiver.calls[call].span))
            || is_taken_in(receiver, name.as_str(), &states(receiver, route))
            || (!dispatch.is_internal() && is_taken_below(family, receiver, name.as_str()))
    };
    if routes.iter().any(is_taken) {
        return;
    }
    let receiver = &family.charts[first];
    let mut named = receiver.matching(name.as_str()).into_iter().filter(|&event| event != UNNAMED);
    if let Some(taker) = named.find_map(|event| receiver.takers(event).all().next()) {
        let state = states(receiver, route).first().map_or("", |&state| receiver.graph.id(state));
        let message = match dispatch.is_delayed() && matches!(route, Route::Own) {
            true => format!(
                "`{name}` is never taken: `{state}` has no transition for it, and leaving `{state}` cancels it"
            ),
            false => format!(
                "`{name}` is never taken: it arrives in `{state}`, which has no transition for it"
            ),
        };
        report
            .warning(Code::NeverTaken, name.span(), message)
            .related(receiver.graph.document.transitions[taker].span, "this is not active then")
            .help(format!("take it in `{state}`, or in a state above that"));
        return;
    }
    let place = match route {
        Route::ToParent(_)
            if routes.iter().all(|(_, route)| matches!(route, Route::ToParent(_))) =>
        {
            " of the parent"
        }
        Route::ToChild(_) if routes.iter().all(|(_, route)| matches!(route, Route::ToChild(_))) => {
            " of that child"
        }
        _ => "",
    };
    report
        .warning(Code::NeverTaken, name.span(), format!("no transition{place} takes `{name}`"))
        .help("add a transition on it, or do not send it")
        .suggest(name.as_str(), awaited(receiver, name.as_str()));
}

/// The transitions that can move the chart on before it gets to an event that it has just sent itself.
fn unprompted(chart: &Traffic<'_>) -> ByState<TransitionId> {
    let (graph, transitions) = (chart.graph, &chart.graph.document.transitions);
    let is_unprompted = |&id: &TransitionId| {
        let events = &transitions[id].events;
        chart.facts.triggers[id] == Trigger::Internal
            && (events.is_empty() || !events.iter().all(|event| is_error(event.as_str())))
    };
    (0..transitions.len()).filter(is_unprompted).map(|id| (graph.source(id), id)).collect()
}

/// The states in which a chart gets an event of its own. The root stands for any.
fn arrival(
    chart: &Traffic<'_>,
    dispatch: &Dispatch<'_>,
    unprompted: &ByState<TransitionId>,
) -> Vec<StateId> {
    if dispatch.is_delayed() {
        return vec![chart.timer_scope(dispatch).unwrap_or(ROOT)];
    }
    let landing = chart.landing(dispatch.site);
    let moves_on =
        |&state: &StateId| unprompted.alongside(chart.graph.document, state).next().is_some();
    if matches!(dispatch.site, Site::Finalize(_)) || landing.iter().any(moves_on) {
        vec![ROOT]
    } else {
        landing
    }
}

/// Whether a child's event finds its parent still in the state that invoked it. It may not if an earlier
/// one has moved the parent on, or if it is sent while the child is being cancelled.
fn is_only_message(child: &Traffic<'_>, dispatch: &Dispatch<'_>) -> bool {
    let mut messages =
        child.graph.document.sends.iter().filter(|send| send.may_reach_other_charts());
    messages.nth(1).is_none() && !matches!(dispatch.site, Site::Exit(_))
}

/// Whether an invocation of `state` can be running when the content at `site` is.
fn is_running(chart: &Traffic<'_>, state: StateId, site: Site) -> bool {
    let document = chart.graph.document;
    chart.graph.are_coactive(state, document.holder(site))
        && !matches!(site, Site::Entry(entered) if document.contains(entered, state))
}

fn is_taken_in(chart: &Traffic<'_>, name: &str, states: &[StateId]) -> bool {
    let graph = chart.graph;
    let (matching, events) = (chart.matching(name), &graph.chart.events);
    // A `*` that only watches, as a log does, is no home for a misspelt name.
    let is_misspelt = || {
        let is_unsent = |other: &&str| {
            events
                .find(other)
                .is_some_and(|event| chart.senders.named[event].all().next().is_none())
        };
        closest(name, awaited(chart, name).take(MAX_LOOKALIKES).filter(is_unsent)).is_some()
    };
    // Any event has the eventless transitions tried again.
    let notices = |id| {
        let mut terms = graph.chart.guard(id).into_iter().flat_map(|guard| guard.descendants());
        terms.any(|term| {
            matches!(
                term.kind,
                Kind::Event | Kind::EventName | Kind::Payload | Kind::Now | Kind::Opaque(_)
            )
        })
    };
    states.iter().any(|&state| {
        let takers = |event| chart.takers(event).alongside(graph.document, state);
        matching.iter().any(|&event| event != UNNAMED && takers(event).next().is_some())
            || takers(UNNAMED).any(|id| chart.moves(id))
            || (takers(UNNAMED).next().is_some() && !is_misspelt())
            || chart.eventless.alongside(graph.document, state).any(notices)
    })
}

/// Whether a child that `chart` forwards its events to takes `name`.
fn is_taken_below(family: &Family<'_>, chart: &Traffic<'_>, name: &str) -> bool {
    let mut below = chart.forwards_to.iter().flat_map(|&child| family.downstream(child));
    below.any(|child| is_taken_in(&family.charts[child], name, &[ROOT]))
}

/// The names that a chart waits for, besides `name`.
fn awaited<'a>(chart: &Traffic<'a>, name: &str) -> impl Iterator<Item = &'a str> {
    let events = chart.graph.chart.events.all.iter().skip(1);
    events.map(|event| event.name.as_str()).filter(move |other| *other != name)
}
