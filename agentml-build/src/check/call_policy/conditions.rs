//! `holds`, and `by` with its `unless`: a condition is true as the call is made.
//!
//! A tool's checks show it on the spot. Otherwise it must have been shown on the way, which is for `known`.

use super::Prover;
use super::goals::{GoalId, MET, throughout};
use crate::analysis::call_routes::{Route, Via};
use crate::analysis::certain::Candidate;
use crate::analysis::hazards::Point;
use crate::analysis::premises::Premises;
use crate::parse::syntax::{Condition, DocumentId, ExprId, LetValue, Site};
use crate::resolve::Chart;
use crate::resolve::code::builtins::iterating_method;
use crate::resolve::code::term::{Kind, Term};
use crate::source::Text;

/// A let is not put in place of its name if that makes more terms than this, since each can double the last.
const MAX_TERMS_OF_A_LET: usize = 500;

/// One call, with what is known as it is made.
pub(super) struct Situation<'a, 'r> {
    route: &'r Route<'a>,
    premises: Vec<(&'a Term, bool)>,
    /// The same, with each let and each param as what it is computed from.
    unfolded: Vec<(&'a Term, bool)>,
    /// Each let and each `_args.PARAM`, with that.
    definitions: Vec<(Term, Term)>,
    points: Vec<Point>,
}

impl<'a> Prover<'a> {
    pub(super) fn approval(
        &mut self,
        owner: DocumentId,
        by: &[Text],
        unless: Option<ExprId>,
        route: &'a Route<'a>,
    ) -> GoalId {
        let tools = &self.analysis.charts[route.chart].document.tools;
        let approvals =
            if let Via::Tool(tool) = route.via { &tools[tool].approvals[..] } else { &[] };
        let is_named = |role: &Text| by.iter().any(|own| own.as_str() == role.as_str());
        let theirs = approvals.iter().filter(|approve| approve.by.iter().all(is_named));
        // The call is made without any of these only if each one's `unless` is true.
        match (theirs.map(|approve| approve.unless).collect(), unless) {
            (None, _) => MET,
            (Some(waived), Some(unless)) => self.condition((owner, unless), route, waived),
            (Some(_), None) => self.goals.unmet(route, self.analysis),
        }
    }

    pub(super) fn condition(
        &mut self,
        (owner, condition): (DocumentId, ExprId),
        route: &'a Route<'a>,
        waived: Vec<ExprId>,
    ) -> GoalId {
        let (situation, chart) = (self.situation(route, waived), &self.analysis.charts[owner]);
        let condition = &chart.code[condition].term;
        if owner == route.chart {
            return self.shown(self.terms.alloc(applied(condition, route)), &situation, 0);
        }
        let with_constants = condition.replaced(|part| {
            let (Kind::Variable(variable), certain) = (&part.kind, &self.certain[owner]) else {
                return None;
            };
            let is_fixed = certain.is_constant(*variable)
                && matches!(certain.variable(*variable)[..], [Candidate::Constant(_)]);
            Some(
                chart.code[chart.document.data.get(*variable)?.initial.filter(|_| is_fixed)?]
                    .term
                    .clone(),
            )
        });
        self.shown_elsewhere(owner, self.terms.alloc(with_constants), &situation)
    }

    pub(super) fn situation<'r>(
        &self,
        route: &'r Route<'a>,
        waived: Vec<ExprId>,
    ) -> Situation<'a, 'r> {
        let chart = &self.analysis.charts[route.chart];
        let premises = route.premises(chart, waived.into_iter());
        let definitions = route.tool().map(|tool| definitions(chart, tool)).unwrap_or_default();
        let unfold = |&(term, holds): &(&Term, bool)| {
            (&*self.terms.alloc(unfolded(term, &definitions)), holds)
        };
        let mut unfolded: Vec<_> = premises.iter().map(unfold).collect();
        // Each item of a filtered list has passed its test.
        if let Some(each) = route.call.each()
            && let list @ Term { kind: Kind::Method { builtin, .. }, .. } =
                &chart.code[each.items].term
            && let Some(test) = list.callback().filter(|_| builtin.name == "filter")
        {
            let is_item =
                |part: &Term| matches!(part.kind, Kind::Parameter { level: 0, position: 0 });
            let test =
                test.replaced(|part| is_item(part).then(|| chart.code[each.item].term.clone()));
            unfolded.push((self.terms.alloc(test), true));
        }
        Situation { route, points: route.points(chart, &premises), premises, unfolded, definitions }
    }

    /// That `wanted`, which is in the terms of the call's own chart, is true.
    pub(super) fn shown(
        &mut self,
        wanted: &'a Term,
        situation: &Situation<'a, '_>,
        lifts: usize,
    ) -> GoalId {
        let (route, certain) = (situation.route, &self.certain[situation.route.chart]);
        if let Kind::Binary("&&", left, right) = &wanted.kind {
            let both = [left, right].map(|part| self.shown(part, situation, lifts));
            return self.goals.all(both.into());
        }
        let plain: &Term =
            self.terms.alloc(self.with_states(&unfolded(wanted, &situation.definitions), route));
        let by_guard = || match route.call.site {
            Site::Transition(id) if plain.variables().next().is_none() => {
                self.transition_premises(route.chart)[id].imply(plain)
            }
            _ => false,
        };
        if Premises::given(certain, situation.premises.clone()).imply(wanted)
            || Premises::given(certain, situation.unfolded.clone()).imply(plain)
            || by_guard()
        {
            return MET;
        }
        let of_list =
            self.terms.alloc(for_every_item(plain, route, &self.analysis.charts[route.chart]));
        let mut ways = Vec::from_iter(self.known(route.chart, of_list, &situation.points, lifts));
        ways.push(self.goals.unmet(route, self.analysis));
        if let Kind::Binary("||", left, right) = &wanted.kind {
            ways.push(self.shown(left, situation, lifts));
            if certain.value(left, &Default::default()).is_some() {
                ways.push(self.shown(right, situation, lifts));
            }
        }
        self.goals.any(ways)
    }

    /// `term`, with each `In()` that the place of the call decides as its answer.
    fn with_states(&self, term: &Term, route: &Route<'_>) -> Term {
        let graph = &self.analysis.graphs[route.chart];
        term.replaced(|part| match part.kind {
            Kind::In(state) if route.via != Via::Element => {
                let is_active = graph.document.contains(state, route.state);
                let is_decided = is_active || !graph.are_coactive(state, route.state);
                is_decided.then_some(Term { span: part.span, kind: Kind::Bool(is_active) })
            }
            _ => None,
        })
    }

    /// That `wanted`, which can read the chart `owner`, is true of a call in another.
    fn shown_elsewhere(
        &mut self,
        owner: DocumentId,
        wanted: &'a Term,
        situation: &Situation<'a, '_>,
    ) -> GoalId {
        let route = situation.route;
        let reads_call =
            wanted.descendants().any(|it| matches!(it.kind, Kind::Args | Kind::Untainted));
        match &wanted.kind {
            _ if !wanted.reads_its_chart() => {
                self.shown(self.terms.alloc(applied(wanted, route)), situation, 0)
            }
            Kind::Binary(operator @ ("&&" | "||"), left, right)
                if reads_call || *operator == "&&" =>
            {
                let both = [left, right].map(|part| self.shown_elsewhere(owner, part, situation));
                if *operator == "&&" {
                    self.goals.all(both.into())
                } else {
                    self.goals.any(both.into())
                }
            }
            _ if reads_call => self.goals.unmet(route, self.analysis),
            _ => self.shown_above(owner, wanted, route),
        }
    }

    /// That `wanted` is true in the chart `owner` for as long as any child of it can make the call.
    fn shown_above(&mut self, owner: DocumentId, wanted: &'a Term, route: &Route<'a>) -> GoalId {
        let (analysis, on_exit) = (self.analysis, matches!(route.call.site, Site::Exit(_)));
        let (mut charts, mut goals, mut next) = (vec![route.chart], Vec::new(), 0);
        while let Some(&id) = charts.get(next) {
            if id == 0 {
                return self.goals.unmet(route, analysis);
            }
            for start in analysis.calls.starting(id) {
                if start.chart != owner {
                    charts.extend((!charts.contains(&start.chart)).then_some(start.chart));
                    continue;
                }
                let (own, points) = (
                    Route::starting(&analysis.charts[owner], start),
                    throughout(start, on_exit, &analysis.graphs[owner]),
                );
                let wanted = if points.len() == 1 {
                    self.terms.alloc(self.with_states(wanted, &own))
                } else {
                    wanted
                };
                if !Premises::given(&self.certain[owner], Vec::new()).imply(wanted) {
                    let goal = self
                        .known(owner, wanted, &points, 0)
                        .unwrap_or_else(|| self.goals.unmet(&own, analysis));
                    goals.push(self.goals.hand_down(goal, start));
                }
            }
            next += 1;
        }
        self.goals.all(goals)
    }
}

/// The part of `args` that `part` is, if it is a run of fixed keys from a policy's `_args`.
pub(super) fn argument(part: &Term, args: &Term) -> Option<Term> {
    match part.as_member() {
        Some((object, key)) => Some(argument(object, args)?.member(key)),
        None => matches!(part.kind, Kind::Args).then(|| args.clone()),
    }
}

/// A policy's condition, with a call's arguments for its `_args`.
fn applied(condition: &Term, route: &Route<'_>) -> Term {
    condition.replaced(|part| match &part.kind {
        Kind::Untainted if route.tool().is_none() => {
            Some(Term { span: part.span, kind: Kind::Bool(false) })
        }
        _ if part
            .descendants()
            .any(|it| matches!(it.kind, Kind::Member { optional: true, .. })) =>
        {
            None
        }
        _ => argument(part, &route.args),
    })
}

fn unfolded(term: &Term, definitions: &[(Term, Term)]) -> Term {
    let is_its = |part: &Term, name: &Term| crate::analysis::logic::is_same(part, name);
    term.replaced(|part| Some(definitions.iter().rfind(|(name, _)| is_its(part, name))?.1.clone()))
}

/// The params and computed lets of a tool that would give the same again, each with its name.
fn definitions(chart: &Chart, position: usize) -> Vec<(Term, Term)> {
    let (tool, mut all) = (&chart.document.tools[position], Vec::new());
    if chart.may_alter_before_call(position) {
        return all;
    }
    let is_steady =
        |term: &Term| term.descendants().all(|it| !matches!(it.kind, Kind::Now | Kind::Opaque(_)));
    for (name, value) in &tool.callee.invoke.params {
        let (name, value) =
            (chart.code[tool.args].term.member(name.as_str()), &chart.code[*value].term);
        all.extend(is_steady(value).then(|| (name, value.clone())));
    }
    for condition in &tool.conditions {
        if let Condition::Let { location, value: LetValue::Computed(value) } = condition {
            let value = unfolded(&chart.code[*value].term, &all);
            if is_steady(&value) && value.descendants().nth(MAX_TERMS_OF_A_LET).is_none() {
                all.push((chart.code[*location].term.clone(), value));
            }
        }
    }
    all
}

/// `LIST.every(ITEM => wanted)`, if `wanted` is about the item of an `rs:each`.
fn for_every_item(wanted: &Term, route: &Route<'_>, chart: &Chart) -> Term {
    let item = route
        .call
        .each()
        .and_then(|each| Some((each, chart.code[each.item].term.root_variable()?)));
    let (Some((each, item)), Some(builtin)) = (
        item.filter(|(_, item)| wanted.variables().any(|own| own == *item)),
        iterating_method("every", 1),
    ) else {
        return wanted.clone();
    };
    let at = |kind| Term { span: wanted.span, kind };
    let body = wanted.replaced(|part| match part.kind {
        Kind::Variable(own) if own == item => Some(at(Kind::Parameter { level: 0, position: 0 })),
        Kind::Parameter { level, position } => {
            Some(at(Kind::Parameter { level: level + 1, position }))
        }
        _ => None,
    });
    let (this, arguments) =
        (Box::new(chart.code[each.items].term.clone()), vec![at(Kind::Arrow(Box::new(body)))]);
    at(Kind::Method { builtin, this, arguments, optional: false })
}
