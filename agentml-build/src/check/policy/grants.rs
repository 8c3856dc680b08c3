//! The transitions that grant a policy's permit.

use std::collections::HashMap;

use super::edits::{self, Edit};
use super::rule::Rule;
use crate::analysis::Analysis;
use crate::analysis::certain::{Candidate, Certain, payload_keys};
use crate::analysis::premises::Premises;
use crate::parse::syntax::{DocumentId, TransitionId};
use crate::resolve::code::term::{Base, Term, VariableId};
use crate::resolve::{Chart, Event, EventId, hearers};

/// How far down an object is compared field by field.
const MAX_FIELD_DEPTH: usize = 8;

#[derive(Default)]
pub(super) struct Grant<'a> {
    /// Whether `unless` holds when the transition is chosen.
    pub(super) is_exempt: bool,
    pub(super) approval: Option<Approval>,
    /// An event of a longer name that the transition would take for the approval.
    pub(super) impostor: Option<&'a Event>,
}

/// What a transition that takes only the approving event does with it.
#[derive(Clone)]
pub(crate) struct Approval {
    pub(crate) transition: TransitionId,
    pub(crate) event: EventId,
    /// The covered variables that it neither compares with the payload nor copies from it. It is good only if
    /// none of them has changed during the wait.
    pub(crate) unbound: Vec<VariableId>,
    pub(crate) edits: Vec<Edit>,
    /// Each covered variable that it compares whole, with the way to the payload's field.
    pub(super) compared: Vec<(VariableId, Vec<String>)>,
}

impl Grant<'_> {
    /// Whether taking the transition can give a permit.
    pub(super) fn is_some(&self) -> bool {
        self.is_exempt || self.approval.is_some()
    }
}

/// One for each transition of the chart `id`.
pub(super) fn find<'a>(
    id: DocumentId,
    analysis: &'a Analysis<'a>,
    certain: &Certain<'a>,
    rule: &Rule<'a>,
) -> Vec<Grant<'a>> {
    let (chart, graph) = (&analysis.charts[id], &analysis.graphs[id]);
    let foreign: HashMap<_, _> = rule
        .approvals
        .iter()
        .map(|&event| (event, foreign_impostor(analysis.charts, id, event)))
        .collect();
    let grant = |transition| {
        let premises = || Premises::of(chart, analysis.schemas, certain, transition);
        let mut grant = Grant {
            is_exempt: rule.unless.is_some_and(|unless| premises().imply(unless)),
            ..Grant::default()
        };
        let descriptors = &chart.events.descriptors[transition];
        let event = descriptors.first().map(|own| own.events.start);
        let event = event.filter(|&event| descriptors.iter().all(|own| own.events.start == event));
        let Some(&foreign) = event.and_then(|event| foreign.get(&event)) else { return grant };
        grant.impostor = own_impostor(chart, transition).or(foreign);
        if grant.impostor.is_none() {
            let edits = edits::find(graph, certain, &rule.covered, transition);
            // An edit may undo what the guard has shown.
            grant.is_exempt &= edits.is_empty();
            grant.approval = Some(approval(chart, certain, rule, transition, &premises(), edits));
        }
        grant
    };
    (0..chart.document.transitions.len()).map(grant).collect()
}

/// `staff.approved` also matches `staff.approved.revoked`, unless an earlier transition takes that.
fn own_impostor(chart: &Chart, transition: TransitionId) -> Option<&Event> {
    let Chart { document, events, .. } = chart;
    let is_taken_first = |event: &EventId| {
        let siblings = &document.states[document.transitions[transition].source].transitions;
        siblings.iter().take_while(|&&id| id != transition).any(|&id| {
            let earlier = &document.transitions[id];
            earlier.cond.is_none() && earlier.schema.is_none() && events.is_matched(id, *event)
        })
    };
    let mut longer = events.descriptors[transition][0].events.clone().skip(1);
    longer.find(|event| !is_taken_first(event)).map(|event| &events.all[event])
}

/// A longer name that the chart `id` cannot tell from the approval, in a chart that hears the same events.
pub(in crate::check) fn foreign_impostor(
    charts: &[Chart],
    id: DocumentId,
    approval: EventId,
) -> Option<&Event> {
    let audiences = (0..charts.len()).map(|top| [vec![top], hearers(charts, top)].concat());
    let others = audiences.filter(|audience| audience.contains(&id)).flatten();
    let (chart, mut named) = (&charts[id], others.flat_map(|other| &charts[other].events.all));
    let name = &chart.events.all[approval].name;
    named.find(|event| {
        event.name.strip_prefix(name).is_some_and(|rest| !rest.is_empty())
            && chart.events.resolve(&event.name) == approval
    })
}

fn approval<'a>(
    chart: &Chart,
    certain: &Certain<'a>,
    rule: &Rule<'a>,
    transition: TransitionId,
    premises: &Premises<'a, '_>,
    edits: Vec<Edit>,
) -> Approval {
    let pairs =
        premises.equalities().into_iter().flat_map(|(one, other)| [(one, other), (other, one)]);
    let comparisons: Vec<_> = pairs.filter_map(|(own, field)| comparison(own, field)).collect();
    let copies = edits.iter().filter(|edit| edit.is_required);
    let named: Vec<_> = (comparisons.iter().map(|(variable, keys, _)| (*variable, keys.clone())))
        .chain(copies.map(|edit| (edit.variable, edit.keys.iter().map(String::as_str).collect())))
        .collect();
    let is_bound = |&variable: &VariableId| {
        let paths: Vec<_> =
            named.iter().filter(|(own, _)| *own == variable).map(|(_, keys)| &keys[..]).collect();
        // Without a schema, an object may have fields that nobody has compared, and the host gets them too.
        let values = match chart.variables[variable].schema {
            Some(_) => certain.variable(variable),
            None => vec![Candidate::Unknown],
        };
        is_whole(&paths, &values, MAX_FIELD_DEPTH)
    };
    let unbound = rule.covered.iter().copied().filter(|variable| !is_bound(variable)).collect();
    let whole = comparisons.iter().filter(|(_, keys, _)| keys.is_empty());
    let compared = whole
        .map(|(variable, _, field)| (*variable, field.iter().map(|&key| key.to_owned()).collect()));
    let event = chart.events.descriptors[transition][0].events.start;
    Approval { transition, event, unbound, compared: compared.collect(), edits }
}

/// The variable, its keys and the payload's, if `own` is a part of a variable and `field` one of the payload.
fn comparison<'a>(
    own: &'a Term,
    field: &'a Term,
) -> Option<(VariableId, Vec<&'a str>, Vec<&'a str>)> {
    let (Base::Variable(variable), steps) = own.path()? else { return None };
    Some((variable, steps.iter().map(|step| step.key).collect(), payload_keys(field)?))
}

/// Whether the parts at `paths` make up all of a value.
fn is_whole(paths: &[&[&str]], values: &[Candidate<'_>], depth: usize) -> bool {
    let has_all_fields = |value: &Candidate<'_>| {
        let has = |field: &str| {
            let inner: Vec<_> =
                paths.iter().filter_map(|path| path.strip_prefix(&[field])).collect();
            is_whole(&inner, &value.member(Some(field)).unwrap_or_default(), depth - 1)
        };
        value.is_nullish() || value.fields().is_some_and(|fields| fields.into_iter().all(has))
    };
    paths.iter().any(|path| path.is_empty())
        || (!paths.is_empty() && depth > 0 && values.iter().all(has_all_fields))
}
