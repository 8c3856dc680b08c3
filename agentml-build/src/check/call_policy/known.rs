//! That a condition on a chart's variables has been shown on the way to a call, and nothing has changed them since.

use std::collections::BTreeSet;

use super::goals::{GoalId, Key};
use super::{MAX_LIFTS, Prover};
use crate::analysis::call_routes::Route;
use crate::analysis::certain::Setting;
use crate::analysis::hazards::{Hazard, Point};
use crate::analysis::logic::stored_form;
use crate::analysis::premises::Premises;
use crate::check::policy::writes::{self, CoveredWrite};
use crate::parse::syntax::{ActionKind, DocumentId, ExprId, ROOT, Site, Written};
use crate::resolve::code::term::{Kind, Term, VariableId};

/// What the name of such a fact starts with. Its condition follows, in its stored form.
pub(crate) const HOLDS: &str = "holds ";

impl<'a> Prover<'a> {
    /// There is no such goal for a condition that reads anything else.
    pub(super) fn known(
        &mut self,
        id: DocumentId,
        wanted: &'a Term,
        points: &[Point],
        lifts: usize,
    ) -> Option<GoalId> {
        let (analysis, chart, mut reads) = (self.analysis, &self.analysis.charts[id], Vec::new());
        let name = format!("{HOLDS}{}", stored_form(wanted, &mut reads));
        let is_own = |variable: &VariableId| chart.variables[*variable].local.is_none();
        if reads.is_empty()
            || !reads.iter().all(is_own)
            || !wanted.descendants().all(Term::is_plain)
        {
            return None;
        }
        let key = Key { name, reads, is_inherited: false };
        let own = self.ask_known(id, wanted, &key, points);
        if id == 0
            || lifts == MAX_LIFTS
            || !key.reads.iter().any(|&it| self.certain[id].is_set_elsewhere(it))
        {
            return Some(own);
        }
        // A child's variable that a param fills is as good as that param was.
        let mut inherited =
            vec![self.ask_known(id, wanted, &Key { is_inherited: true, ..key }, points)];
        for start in analysis.calls.starting(id) {
            let route = Route::starting(&analysis.charts[start.chart], start);
            let mut is_traced = true;
            let lifted = wanted.replaced(|part| {
                let Kind::Variable(variable) = part.kind else { return None };
                let name = &chart.variables[variable].name;
                let value = match start.given_names().any(|given| given == name) {
                    true => Some(route.args.member(name)),
                    false => self.first_value(id, variable),
                };
                is_traced &= value.is_some();
                value
            });
            let goal = match is_traced {
                true => self.shown(
                    self.terms.alloc(lifted),
                    &self.situation(&route, Vec::new()),
                    lifts + 1,
                ),
                false => self.goals.unmet(&route, analysis),
            };
            inherited.push(self.goals.hand_down(goal, start));
        }
        let inherited = self.goals.all(inherited);
        Some(self.goals.any(vec![inherited, own]))
    }

    fn ask_known(
        &mut self,
        id: DocumentId,
        wanted: &'a Term,
        key: &Key,
        points: &[Point],
    ) -> GoalId {
        if !self.goals.knows(id, key) {
            let certain = &self.certain[id];
            let first = wanted.replaced(|part| match part.kind {
                // The host can give a variable that has a schema another first value.
                Kind::Variable(own)
                    if certain.is_set_elsewhere(own)
                        || (id == 0
                            && self.analysis.charts[id].variables[own].schema.is_some()) =>
                {
                    None
                }
                Kind::Variable(own) => self.first_value(id, own),
                _ => None,
            });
            let mut hazard = Hazard::default();
            hazard.at_start = !key.is_inherited
                && !Premises::given(certain, Vec::new()).imply(self.terms.alloc(first));
            let shows = |premises: &Premises<'a, 'a>| {
                let mut tested = premises.claims().flat_map(|(claim, _)| claim.variables());
                tested.any(|own| key.reads.contains(&own)) && premises.imply(wanted)
            };
            let transitions = self.transition_premises(id).iter().enumerate();
            hazard.ended_by =
                transitions.filter(|(_, own)| shows(own)).map(|(position, _)| position).collect();
            self.add_writes(id, &key.reads, &mut hazard, |write, value| {
                let is_written =
                    |part: &Term| matches!(part.kind, Kind::Variable(own) if own == write.variable);
                let value = &self.analysis.charts[id].code[value].term;
                let after = self
                    .terms
                    .alloc(wanted.replaced(|part| is_written(part).then(|| value.clone())));
                match write.site {
                    // Its first value has been judged above.
                    Site::Entry(ROOT) => true,
                    Site::Transition(own) if after.variables().next().is_none() => {
                        self.transition_premises(id)[own].imply(after)
                    }
                    _ => Premises::given(certain, Vec::new()).imply(after),
                }
            });
            self.goals.define(id, key.clone(), hazard);
        }
        self.goals.ask(id, key, points)
    }

    /// The constant that a variable starts with, unless it is given another.
    fn first_value(&self, id: DocumentId, variable: VariableId) -> Option<Term> {
        let chart = &self.analysis.charts[id];
        let data = chart
            .document
            .data
            .get(variable)
            .filter(|_| self.certain[id].is_bound_at_start(variable))?;
        let Some(initial) = data.initial else {
            return Some(Term { span: data.id.span(), kind: Kind::Undefined });
        };
        chart.code[initial].term.constant().map(|_| chart.code[initial].term.clone())
    }

    /// Has each write to the `variables` cause the hazard, but for an assignment of a value that `is_good`.
    /// That ends it, if it is sure to take effect.
    pub(super) fn add_writes(
        &self,
        id: DocumentId,
        variables: &[VariableId],
        hazard: &mut Hazard,
        is_good: impl Fn(&CoveredWrite, ExprId) -> bool,
    ) {
        let (chart, graph) = (&self.analysis.charts[id], &self.analysis.graphs[id]);
        let writes = match writes::find(
            id,
            self.analysis,
            &BTreeSet::from_iter(variables.iter().copied()),
        ) {
            Ok(writes) => writes,
            Err(obstacle) => {
                (hazard.at_start, hazard.ended_by) = (true, Vec::new());
                return hazard.cause_in(graph.leaves(ROOT), &vec![obstacle]);
            }
        };
        for write in &writes {
            let is_whole = matches!(chart.code[write.expression].term.kind, Kind::Variable(own) if own == write.variable);
            let own = chart
                .document
                .writes
                .iter()
                .find(|own| is_whole && own.location == write.expression);
            let is_binding = chart
                .document
                .data
                .get(write.variable)
                .is_some_and(|data| data.location == write.expression);
            match own.map(|own| own.value) {
                Some(Written::Expr(value))
                    if (is_binding || write.site != Site::Entry(ROOT)) && is_good(write, value) =>
                {
                    let is_alone =
                        writes.iter().filter(|other| other.site == write.site).count() == 1;
                    if is_alone && self.is_sure(id, write) {
                        hazard.end_at(write.site, write.span.start);
                    }
                }
                _ => {
                    let why = format!("  `{}` is written", chart.variables[write.variable].name);
                    let offset = if is_binding { 0 } else { write.span.start };
                    hazard.cause_at(graph, write.site, offset, vec![(write.span, why)]);
                }
            }
        }
    }

    /// Whether `write` is an `<assign>` that is in no branch, and that no failure can cut off.
    fn is_sure(&self, id: DocumentId, write: &CoveredWrite) -> bool {
        let certain = &self.certain[id];
        let setting = match write.site {
            Site::Transition(transition) => certain.taking(transition),
            Site::Entry(_) => Setting::default(),
            _ => return false,
        };
        self.analysis.charts[id].document.blocks(write.site).iter().any(|block| {
            let mut sure = block.iter().take_while(|action| certain.failure(action, &setting).is_none());
            sure.any(|action| matches!(action.kind, ActionKind::Assign { location, .. } if location == write.expression))
        })
    }
}
