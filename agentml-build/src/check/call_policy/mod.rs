//! The proof of `<rs:require call>`, over every route to a call. `docs/policies.md` has the rules.
//!
//! Each policy and route gives a goal, which comes down to questions about hazards. Those are all answered
//! together, and then each goal that is not met is an error.

mod conditions;
mod form;
mod goals;
mod help;
mod known;
mod order;
mod steering;
mod trust;

use std::cell::OnceCell;
use std::collections::HashMap;

use typed_arena::Arena;

pub(crate) use self::goals::Relied;
use self::goals::{GoalId, Goals};
pub(crate) use self::known::HOLDS;
use crate::analysis::Analysis;
use crate::analysis::call_routes::{Route, Routes};
use crate::analysis::certain::Certain;
use crate::analysis::hazards::Run;
use crate::analysis::injection::Injection;
use crate::analysis::premises::Premises;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{CallPolicy, Clause, DocumentId};
use crate::resolve::code::term::Term;

/// How many charts up a child's variable is traced to the params that fill it.
const MAX_LIFTS: usize = 4;

struct Prover<'a> {
    analysis: &'a Analysis<'a>,
    injection: Option<&'a Injection>,
    /// The terms that are made by putting a call's arguments into a policy.
    terms: &'a Arena<Term>,
    certain: &'a [Certain<'a>],
    /// For each chart and each of its transitions, what its being chosen shows.
    premises: &'a [OnceCell<Vec<Premises<'a, 'a>>>],
    goals: Goals,
    orders: HashMap<order::Question, GoalId>,
}

/// What a route must meet.
#[derive(Clone, Copy)]
enum Demand<'a> {
    Since,
    Until,
    Holds,
    Approval,
    /// This argument is trusted.
    Trusted(&'a str),
    /// Nothing untrusted has chosen to make the call.
    Unsteered,
}

/// A policy, with the chart that it stands in.
type Owned<'a> = (DocumentId, &'a CallPolicy);

/// Reports each breach, and returns what the proofs rely on in each chart's states.
pub(super) fn check<'a>(
    analysis: &'a Analysis<'a>,
    injection: Option<&Injection>,
    report: &mut Report,
) -> Vec<Vec<Relied>> {
    form::check_untainted(analysis, report);
    let nothing = || analysis.charts.iter().map(|_| Vec::new()).collect();
    // A chart with gaps has an error already, and a path through it would mislead.
    if analysis.call_policies().next().is_none() || report.is_doubtful() {
        return nothing();
    }
    let (routes, terms) = (Routes::of(analysis), Arena::new());
    let certain = Certain::of_each(analysis);
    let premises = Arena::new();
    let mut prover = Prover {
        analysis,
        injection,
        terms: &terms,
        certain: &certain,
        premises: premises.alloc_extend(analysis.charts.iter().map(|_| OnceCell::new())),
        goals: Goals::new(analysis.charts.len()),
        orders: HashMap::new(),
    };
    let policies = analysis.call_policies();
    let policies: Vec<_> =
        policies.filter(|&own| form::check(own, &routes, &prover, report)).collect();
    let mut claims = Vec::new();
    for &owned in &policies {
        prover.goals.policy = Some(owned.1.span);
        for route in routes.named_by(owned.1) {
            claims.push((owned, route, prover.demands(owned, route)));
        }
    }
    let (faults, relied) = prover.goals.solve(&analysis.graphs);
    for (owned, route, demands) in claims {
        // One mending is likely to serve all that a route lacks under one clause.
        let mut broken =
            demands.iter().filter_map(|(own, goal)| Some((*own, faults[*goal].as_ref()?)));
        if let Some((demand, run)) = broken.next() {
            prover.report(owned, route, demand, run, report);
        }
    }
    relied
}

impl<'a> Prover<'a> {
    fn demands(&mut self, owned: Owned<'a>, route: &'a Route<'a>) -> Vec<(Demand<'a>, GoalId)> {
        match &owned.1.clause {
            Clause::Order { since, until } => self.order(since, until, route),
            Clause::Holds(condition) => {
                vec![(Demand::Holds, self.condition((owned.0, *condition), route, Vec::new()))]
            }
            Clause::Approved { by, unless } => {
                vec![(Demand::Approval, self.approval(owned.0, by, *unless, route))]
            }
            Clause::Trusted(names) => self.trust(names, route),
            Clause::Times(_) | Clause::Sum { .. } => Vec::new(),
        }
    }

    fn transition_premises(&self, id: DocumentId) -> &'a [Premises<'a, 'a>] {
        let (analysis, certain) = (self.analysis, &self.certain[id]);
        let chart = &analysis.charts[id];
        let of = |transition| Premises::of(chart, analysis.schemas, certain, transition);
        self.premises[id].get_or_init(|| (0..chart.document.transitions.len()).map(of).collect())
    }

    fn report(
        &self,
        owned: Owned<'a>,
        route: &Route<'a>,
        demand: Demand<'_>,
        run: &Run,
        report: &mut Report,
    ) {
        let last = [(route.span, route.describe(&self.analysis.charts[route.chart]))];
        report
            .error(Code::PolicyViolation, route.span, self.message(owned, route, demand))
            .related(owned.1.span, "the policy")
            .path(run.lines.iter().cloned().chain(last).collect())
            .help(self.help(owned, route, demand, run));
    }
}
