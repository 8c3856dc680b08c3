//! What the engine would otherwise work out on every event: search order, domains and routes.

use std::collections::BTreeSet;
use std::ops::Range;

use super::blocks::{Flattener, Instructions, Op};
use super::variables::VariablePlan;
use crate::check::Proved;
use crate::parse::event_names::is_error;
use crate::parse::syntax::{Document, Kind, ROOT, StateId, TransitionId};
use crate::resolve::schema::{SchemaId, Schemas};
use crate::resolve::{Chart, States, Target};

/// A route is completed with this many default entries at most, so that tables grow no faster than charts.
const MAX_DEFAULT_ENTRIES: usize = 16;

pub(crate) struct Tables<'a> {
    pub(crate) states: Vec<StateRow<'a>>,
    pub(crate) transitions: Vec<TransitionRow<'a>>,
    pub(crate) histories: Vec<HistoryRow<'a>>,
    /// How many transitions one microstep can take: one for each active atomic state, and a tool's.
    pub(crate) width: usize,
    /// How many states of any kind can.
    pub(crate) most_active: usize,
    pub(crate) flattener: Flattener<'a>,
}

pub(crate) struct StateRow<'a> {
    pub(crate) evented: Option<TransitionId>,
    pub(crate) eventless: Option<TransitionId>,
    pub(crate) on_entry: Instructions<'a>,
    pub(crate) on_exit: Instructions<'a>,
    pub(crate) initial: Route,
    pub(crate) initial_actions: Instructions<'a>,
    pub(crate) can_complete: bool,
}

pub(crate) struct TransitionRow<'a> {
    pub(crate) next: Option<TransitionId>,
    pub(crate) must_fit: Option<SchemaId>,
    pub(crate) exits: Range<StateId>,
    pub(crate) route: Route,
    /// Whether `route` is complete, as [`completed`] makes it.
    pub(crate) is_direct: bool,
    pub(crate) actions: Instructions<'a>,
}

pub(crate) struct HistoryRow<'a> {
    pub(crate) covers: BTreeSet<StateId>,
    pub(crate) default: Route,
    pub(crate) default_actions: Instructions<'a>,
}

#[derive(Default)]
pub(crate) struct Route {
    pub(crate) enter: BTreeSet<StateId>,
    pub(crate) histories: Vec<usize>,
}

impl Tables<'_> {
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Instructions<'_>> {
        let of_states =
            self.states.iter().flat_map(|row| [&row.on_entry, &row.on_exit, &row.initial_actions]);
        of_states
            .chain(self.transitions.iter().map(|row| &row.actions))
            .chain(self.histories.iter().map(|row| &row.default_actions))
    }
}

pub(super) fn plan<'a>(
    chart: &'a Chart,
    variables: &[VariablePlan],
    policies: &[Proved],
    schemas: &Schemas,
    can_block: bool,
) -> Tables<'a> {
    let Chart { document, states, .. } = chart;
    let flattener = Flattener::new(chart, policies);
    let mut next = vec![None; document.transitions.len()];
    let mut rows: Vec<StateRow<'a>> = Vec::new();
    for (id, state) in document.states.iter().enumerate() {
        // Parents come first, so each state's transitions go in front of its parent's chain.
        let (mut evented, mut eventless) = rows
            .get(state.parent)
            .map_or((None, None), |parent| (parent.evented, parent.eventless));
        // The engine is handed a tool's transition with its result, so that none can pre-empt it.
        for &transition in
            state.transitions.iter().rev().filter(|&&id| document.transitions[id].tool.is_none())
        {
            let head = if document.transitions[transition].events.is_empty() {
                &mut eventless
            } else {
                &mut evented
            };
            next[transition] = head.replace(transition);
        }
        rows.push(StateRow {
            evented,
            eventless,
            on_entry: flattener.flatten(bindings(document, id, variables), &state.on_entry),
            on_exit: flattener.flatten(Vec::new(), &state.on_exit),
            initial: route(document, id, &states.initial[id]),
            initial_actions: flattener.block(&state.initial.actions),
            can_complete: id != ROOT
                && (state.kind == Kind::Parallel
                    || document.children(id).any(|it| document.states[it].kind == Kind::Final)),
        });
    }

    let transitions = document.transitions.iter().enumerate().map(|(id, transition)| {
        let domain = states.domain(document, id);
        let route =
            domain.map(|domain| route(document, domain, &states.targets[id])).unwrap_or_default();
        // A checkpoint can hold a blocked microstep, and with it the states of the plain route.
        let complete = if can_block { None } else { completed(document, &rows, &route) };
        TransitionRow {
            is_direct: complete.is_some(),
            next: next[id],
            must_fit: must_fit(chart, id, schemas),
            exits: domain.map_or(0..0, |domain| domain + 1..document.states[domain].end),
            route: complete.unwrap_or(route),
            actions: flattener.block(&transition.actions),
        }
    });
    let histories =
        document.histories.iter().zip(&states.history_defaults).map(|(history, default)| {
            HistoryRow {
                covers: if history.deep {
                    (history.parent + 1..document.states[history.parent].end).collect()
                } else {
                    document.children(history.parent).collect()
                },
                default: route(document, history.parent, default),
                default_actions: flattener.block(&history.default.actions),
            }
        });
    Tables {
        transitions: transitions.collect(),
        states: rows,
        histories: histories.collect(),
        width: width(document, ROOT) + usize::from(!document.tools.is_empty()),
        most_active: most_active_inside(document, ROOT),
        flattener,
    }
}

/// The initial values that are computed when `state` is entered.
fn bindings<'a>(
    document: &Document,
    state: StateId,
    variables: &[VariablePlan],
) -> Instructions<'a> {
    let due = document
        .data
        .iter()
        .enumerate()
        .filter(|(_, data)| state == if document.late_binding { data.state } else { ROOT });
    let computed = due.filter(|(variable, _)| variables[*variable].constant.is_none());
    let bind = |(variable, data): (usize, &crate::parse::syntax::Data)| {
        Some((
            data.id.span(),
            Op::Bind {
                variable,
                location: data.location,
                value: data.initial?,
                late: state != ROOT,
            },
        ))
    };
    computed.filter_map(bind).collect()
}

fn route(document: &Document, domain: StateId, targets: &[Target]) -> Route {
    let histories = targets.iter().filter_map(|target| {
        if let Target::History(history) = target { Some(*history) } else { None }
    });
    Route { enter: States::path(document, domain, targets), histories: histories.collect() }
}

/// `route` with the states that are entered by default on and below it. There is none if those depend on a
/// history state, or if there is more to do on the way than to enter each state.
fn completed(document: &Document, rows: &[StateRow<'_>], route: &Route) -> Option<Route> {
    if !route.histories.is_empty() {
        return None;
    }
    let (mut pending, mut enter) = (route.enter.clone(), BTreeSet::new());
    while let Some(state) = pending.pop_first() {
        let (node, row) = (&document.states[state], &rows[state]);
        let is_default = match node.kind {
            Kind::Final => return None,
            Kind::Atomic => false,
            Kind::Compound => pending.first().is_none_or(|&next| next >= node.end),
            Kind::Parallel => true,
        };
        if is_default {
            if !row.initial.histories.is_empty() || !row.initial_actions.is_empty() {
                return None;
            }
            pending.extend(&row.initial.enter);
        }
        enter.insert(state);
        if enter.len() + pending.len() > route.enter.len() + MAX_DEFAULT_ENTRIES {
            return None;
        }
    }
    Some(Route { enter, histories: Vec::new() })
}

/// A transition's schema, unless every event that it matches was validated against that one already.
fn must_fit(chart: &Chart, transition: TransitionId, schemas: &Schemas) -> Option<SchemaId> {
    let own = chart.transition_schemas[transition]?;
    let matched = || {
        chart
            .events
            .matched(transition)
            .map(|event| &chart.events.all[event])
            .filter(|event| !is_error(&event.name))
    };
    if matched()
        .all(|event| matches!(event.schemas[..], [(only, _)] if schemas.are_alike(only, own)))
    {
        return None;
    }
    // The runtime tells an event's alternatives apart by identity, so prefer the event's own copy.
    let known = matched()
        .flat_map(|event| &event.schemas)
        .map(|(schema, _)| *schema)
        .find(|it| schemas.are_alike(*it, own));
    known.or(Some(own))
}

fn width(document: &Document, state: StateId) -> usize {
    let widths = document.children(state).map(|child| width(document, child));
    if document.states[state].kind == Kind::Parallel {
        widths.sum()
    } else {
        widths.max().unwrap_or(1)
    }
}

fn most_active_inside(document: &Document, state: StateId) -> usize {
    let counts = document.children(state).map(|child| 1 + most_active_inside(document, child));
    if document.states[state].kind == Kind::Parallel {
        counts.sum()
    } else {
        counts.max().unwrap_or(0)
    }
}
