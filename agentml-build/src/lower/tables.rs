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
        TransitionRow {
            next: next[id],
            must_fit: must_fit(chart, id, schemas),
            exits: domain.map_or(0..0, |domain| domain + 1..document.states[domain].end),
            route,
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
        states: rows,
        transitions: transitions.collect(),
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
