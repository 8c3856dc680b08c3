//! When a call that sets a variable of `unless` fails, the condition does not go on to judge an older value.
//!
//! The gate cannot refuse this, since a chart may mean to go on with what the variable holds.

use std::collections::{BTreeSet, HashMap};

use crate::analysis::Trigger;
use crate::analysis::paths::{Moment, Paths, Possible, Tracker};
use crate::analysis::premises::Premises;
use crate::check::policy::Proof;
use crate::diagnostic::Report;
use crate::parse::syntax::{ExprId, Site, StateId, TransitionId, Written};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Span;

/// Where a value that a look-up should replace has come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    /// This constant, which passes one of the tests in `unless`.
    Constant(ExprId),
    /// An earlier result of the call in this state.
    LookUp(StateId),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Holds(VariableId, Origin),
    /// A look-up has failed to replace that value, and nothing since can have noticed.
    Leftover(VariableId, Origin),
}

/// A variable of `unless` gets a value. It has no origin if it is of no concern.
type Write = (VariableId, Option<Origin>);

struct Leftovers<'a> {
    proof: Proof<'a>,
    judged: BTreeSet<VariableId>,
    first: Vec<Write>,
    writes: HashMap<Site, Vec<Write>>,
    /// The values that each transition leaves in place, by giving up on a look-up.
    abandoned: HashMap<TransitionId, Vec<(VariableId, Origin)>>,
}

impl Tracker for Leftovers<'_> {
    type Fact = Fact;
    type Effect = Write;
    /// The transition that gives up.
    type Note = Span;

    fn start(&self, possible: &mut Possible<Fact, Span>) {
        self.first.iter().for_each(|&write| self.apply(write, Moment::Resting, possible));
    }

    fn choose(&self, transition: TransitionId, possible: &mut Possible<Fact, Span>) {
        possible.end(|fact| matches!(fact, Fact::Leftover(variable, origin) if self.stops(transition, variable, origin)));
        let span = self.proof.graph().document.transitions[transition].span;
        for &(variable, origin) in self.abandoned.get(&transition).into_iter().flatten() {
            possible.derive(Fact::Leftover(variable, origin), Fact::Holds(variable, origin), span);
        }
    }

    fn on_leaving(&self, transition: TransitionId) -> Vec<Write> {
        let graph = self.proof.graph();
        let sites = graph.sites(graph.source(transition), transition);
        let sites = sites.filter(|site| !matches!(site, Site::Entry(_)));
        sites.filter_map(|site| self.writes.get(&site)).flatten().copied().collect()
    }

    fn on_entry(&self, state: StateId) -> Vec<Write> {
        self.writes.get(&Site::Entry(state)).cloned().unwrap_or_default()
    }

    /// A write that only may happen also ends facts, so that a doubtful case gets no warning.
    fn apply(&self, (variable, origin): Write, _: Moment, possible: &mut Possible<Fact, Span>) {
        possible.end(|(Fact::Holds(own, _) | Fact::Leftover(own, _))| own == variable);
        origin.inspect(|&origin| possible.assume(Fact::Holds(variable, origin)));
    }
}

impl Leftovers<'_> {
    /// Whether a leftover is approved here, or the guards may keep it from coming this way.
    fn stops(&self, transition: TransitionId, variable: VariableId, origin: Origin) -> bool {
        let Proof { analysis, certain, grants, .. } = self.proof;
        let chart = self.proof.graph().chart;
        let claims =
            || Premises::of(chart, analysis.schemas, certain, transition).claims().collect();
        // Such a guard may be how the chart tells that the look-up has failed.
        let reads_more = |guard: &Term| {
            !guard.descendants().all(Term::is_plain)
                || guard
                    .variables()
                    .any(|own| !self.judged.contains(&own) && !certain.is_constant(own))
        };
        let mut siblings =
            chart.document.states[self.proof.graph().source(transition)].transitions.iter();
        let is_alike =
            |id: TransitionId| chart.events.matched(id).eq(chart.events.matched(transition));
        grants[transition].approval.is_some()
            || siblings.any(|&id| {
                id <= transition && is_alike(id) && chart.guard(id).is_some_and(reads_more)
            })
            || matches!(origin, Origin::Constant(value) if self.proof.rules_out(variable, value, claims()))
    }
}

impl<'a> Proof<'a> {
    pub(super) fn check_leftovers(self, report: &mut Report) {
        let Some(unless) = self.rule.unless else { return };
        let judged = unless.variables().collect();
        let (first, writes) = self.judged_writes(&judged);
        let mut origins = HashMap::<_, BTreeSet<_>>::new();
        for &(variable, origin) in first.iter().chain(writes.values().flatten()) {
            origins.entry(variable).or_default().extend(origin);
        }
        let abandoned = self.abandoned(unless, &origins, &writes);
        if abandoned.is_empty() {
            return;
        }
        let tracker = Leftovers { proof: self, judged: judged.clone(), first, writes, abandoned };
        let paths = Paths::solve(&self.analysis.graphs, self.id, tracker);
        for variable in judged {
            let facts = origins
                .get(&variable)
                .into_iter()
                .flatten()
                .map(|&origin| Fact::Leftover(variable, origin));
            let mut entries = facts.flat_map(|fact| paths.on_entering(self.rule.guarded, fact));
            let Some(cause) = entries.find_map(|(_, trail)| trail.notes().next()) else { continue };
            let (name, guarded) = (self.name(variable), self.guarded_id());
            let message = format!(
                "after this, `{name}` has not been looked up, and its old value can permit `{guarded}` with no approval"
            );
            let is_paid =
                self.given_out().any(|(_, term)| term.variables().any(|own| own == variable));
            self.caution(cause, message, report).help(match is_paid {
                true => {
                    format!("end the request or try again, or go to an approval that sets `{name}`")
                }
                false => "go to the state that waits for the approval, or try again".to_owned(),
            });
        }
    }

    /// The first values of the `judged` variables, and what each site writes to them.
    fn judged_writes(
        self,
        judged: &BTreeSet<VariableId>,
    ) -> (Vec<Write>, HashMap<Site, Vec<Write>>) {
        let document = self.graph().document;
        let values: HashMap<_, _> =
            document.writes.iter().map(|write| (write.location, write.value)).collect();
        let (mut first, mut later) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for write in self.writes.iter().filter(|write| judged.contains(&write.variable)) {
            let (variable, data) = (write.variable, document.data.get(write.variable));
            let constant = match values.get(&write.expression) {
                Some(&Written::Expr(value)) if self.passes_a_test(variable, value) => {
                    Some(Origin::Constant(value))
                }
                _ => None,
            };
            match data.is_some_and(|data| data.location == write.expression) {
                true => first.push((variable, constant)),
                false => later
                    .entry(write.site)
                    .or_default()
                    .push((variable, self.look_up_at(write.site).or(constant))),
            }
        }
        (first, later)
    }

    fn abandoned(
        self,
        unless: &'a Term,
        origins: &HashMap<VariableId, BTreeSet<Origin>>,
        writes: &HashMap<Site, Vec<Write>>,
    ) -> HashMap<TransitionId, Vec<(VariableId, Origin)>> {
        // With `known && cents < 100`, the `known` that a look-up also sets is what tells of its failure.
        let is_flag = |variable: VariableId| {
            let initial = self.graph().document.data.get(variable).and_then(|data| data.initial);
            initial.is_some_and(|value| self.rules_out(variable, value, vec![(unless, true)]))
        };
        let mut abandoned = HashMap::<_, Vec<_>>::new();
        for (&variable, all) in origins {
            let constants = all.iter().take_while(|origin| matches!(origin, Origin::Constant(_)));
            for &own in all {
                let Origin::LookUp(state) = own else { continue };
                if origins
                    .iter()
                    .any(|(&other, all)| other != variable && all.contains(&own) && is_flag(other))
                {
                    continue;
                }
                for id in
                    self.giving_up(state).filter(|&id| !writes.contains_key(&Site::Transition(id)))
                {
                    let stale = constants.clone().copied().chain([own]);
                    abandoned.entry(id).or_default().extend(stale.map(|origin| (variable, origin)));
                }
            }
        }
        abandoned
    }

    /// Whether `site` takes a model's answer or a call's result, outside the guarded state.
    fn look_up_at(self, site: Site) -> Option<Origin> {
        let state = self.graph().document.holder(site);
        let takes_result = match site {
            Site::Finalize(_) | Site::Tool(_) => true,
            Site::Transition(id) => {
                matches!(
                    self.analysis.facts[self.id].triggers[id],
                    Trigger::Model | Trigger::Invocation
                ) && !self.graph().takes_errors(id)
            }
            _ => false,
        };
        (takes_result && !self.rule.guards(state)).then_some(Origin::LookUp(state))
    }

    /// The transitions that are taken when the call of `state` fails, or that leave it when it takes too long.
    fn giving_up(self, state: StateId) -> impl Iterator<Item = TransitionId> {
        let (graph, mut taken_in) = (self.graph(), None);
        graph.inside_and_above(state).filter(move |&id| {
            // The nearest state that takes errors hides those above it.
            let level = graph.source(id).min(state);
            let is_late = self.analysis.facts[self.id].triggers[id] == Trigger::Timer;
            (graph.takes_errors(id) && *taken_in.get_or_insert(level) == level)
                || (is_late && graph.exits(id, state))
        })
    }

    /// Whether `value` is a constant with which `variable` is sure to pass one of the tests in `unless`.
    fn passes_a_test(self, variable: VariableId, value: ExprId) -> bool {
        let mut pending = Vec::from_iter(self.rule.unless.map(|unless| (unless, true)));
        while let Some((term, holds)) = pending.pop() {
            match &term.kind {
                Kind::Unary("!", inner) => pending.push((inner, !holds)),
                Kind::Binary("&&" | "||", left, right) => {
                    pending.extend([(&**left, holds), (right, holds)])
                }
                _ if term.variables().any(|own| own == variable)
                    && self.rules_out(variable, value, vec![(term, !holds)]) =>
                {
                    return true;
                }
                _ => {}
            }
        }
        false
    }

    /// Whether `value` is a constant, and the `claims` cannot all be right while `variable` has it.
    fn rules_out(self, variable: VariableId, value: ExprId, claims: Vec<(&'a Term, bool)>) -> bool {
        let mut reads = claims.iter().flat_map(|(term, _)| term.descendants());
        let subject =
            reads.find(|read| matches!(read.kind, Kind::Variable(own) if own == variable));
        let known = subject.zip(self.graph().chart.code[value].term.constant());
        known.is_some_and(|known| Premises::rule_out(self.certain, known, claims))
    }
}
