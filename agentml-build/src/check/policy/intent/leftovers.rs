//! When a call that sets a variable of `unless` fails, the condition does not go on to judge an older value.
//!
//! The gate cannot refuse this, since a chart may mean to go on with what the variable holds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::analysis::Trigger;
use crate::analysis::paths::{Moment, Paths, Possible, Tracker};
use crate::analysis::premises::Premises;
use crate::check::policy::Proof;
use crate::diagnostic::Report;
use crate::parse::event_names::is_error;
use crate::parse::syntax::{Site, StateId, TransitionId, Written};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Span;

/// A variable, and the state whose call gives it a value.
type LookUp = (VariableId, StateId);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    /// It has its first value, with which `unless` may hold.
    First(VariableId),
    /// It has what this look-up last gave it.
    Found(LookUp),
    /// A look-up has failed to replace such a value, and nobody has approved since.
    Leftover(VariableId),
}

#[derive(Clone, Copy)]
struct Write {
    variable: VariableId,
    /// The state whose call it takes the result of.
    looked_up_in: Option<StateId>,
}

struct Leftovers<'a> {
    proof: Proof<'a>,
    first: Vec<VariableId>,
    writes: HashMap<Site, Vec<Write>>,
    /// The look-ups that each transition gives up on.
    abandoned: HashMap<TransitionId, Vec<LookUp>>,
}

impl Tracker for Leftovers<'_> {
    type Fact = Fact;
    type Effect = Write;
    /// The transition that gives up.
    type Note = Span;

    fn start(&self, possible: &mut Possible<Fact, Span>) {
        self.first.iter().for_each(|&variable| possible.assume(Fact::First(variable)));
    }

    fn choose(&self, transition: TransitionId, possible: &mut Possible<Fact, Span>) {
        let span = self.proof.graph().document.transitions[transition].span;
        for &(variable, state) in self.abandoned.get(&transition).into_iter().flatten() {
            possible.derive(Fact::Leftover(variable), Fact::First(variable), span);
            possible.derive(Fact::Leftover(variable), Fact::Found((variable, state)), span);
        }
        if self.proof.grants[transition].approval.is_some() {
            possible.end(|fact| matches!(fact, Fact::Leftover(_)));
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
    fn apply(&self, write: Write, _: Moment, possible: &mut Possible<Fact, Span>) {
        possible.end(|(Fact::First(own) | Fact::Found((own, _)) | Fact::Leftover(own))| {
            own == write.variable
        });
        if let Some(state) = write.looked_up_in {
            possible.assume(Fact::Found((write.variable, state)));
        }
    }
}

impl<'a> Proof<'a> {
    pub(super) fn check_leftovers(self, report: &mut Report) {
        let Some(unless) = self.rule.unless else { return };
        let judged: BTreeSet<_> = unless.variables().collect();
        let flags = self.flags();
        let sets_a_flag = |id: TransitionId, variable: VariableId| {
            flags.get(&id).is_some_and(|set| set.iter().any(|&own| own != variable))
        };
        let declarations: BTreeSet<_> =
            self.graph().document.data.iter().map(|data| data.location).collect();
        let (mut writes, mut look_ups) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new());
        for write in self.writes {
            if judged.contains(&write.variable) && !declarations.contains(&write.expression) {
                let variable = write.variable;
                let result = self.result_at(write.site).filter(|&id| !sets_a_flag(id, variable));
                let looked_up_in = result.map(|id| self.graph().source(id));
                writes.entry(write.site).or_default().push(Write { variable, looked_up_in });
                look_ups.extend(looked_up_in.map(|state| (variable, state)));
            }
        }
        let mut abandoned = HashMap::<_, Vec<_>>::new();
        for (variable, state) in look_ups {
            for id in self.giving_up(state).filter(|&id| !sets_a_flag(id, variable)) {
                abandoned.entry(id).or_default().push((variable, state));
            }
        }
        if abandoned.is_empty() {
            return;
        }
        let first =
            judged.iter().copied().filter(|&own| self.may_start_exempt(unless, own)).collect();
        let tracker = Leftovers { proof: self, first, writes, abandoned };
        let paths = Paths::solve(&self.analysis.graphs, self.id, tracker);
        for variable in judged {
            let mut entries = paths.on_entering(self.rule.guarded, Fact::Leftover(variable));
            let Some(cause) = entries.find_map(|(_, trail)| trail.notes().next()) else { continue };
            let (name, guarded) = (self.name(variable), self.guarded_id());
            let message = format!(
                "after this, `{name}` has not been looked up, and its old value can permit `{guarded}` with no approval"
            );
            self.caution(cause, message, report).help(format!(
                "go to a state in which a person decides, or assign `{name}` a value here for which `unless` is false"
            ));
        }
    }

    /// The transition at `site`, if it takes a model's answer or a call's result outside the guarded state.
    fn result_at(self, site: Site) -> Option<TransitionId> {
        let Site::Transition(id) = site else { return None };
        let trigger = self.analysis.facts[self.id].triggers[id];
        let is_result =
            matches!(trigger, Trigger::Model | Trigger::Invocation) && !self.takes_errors(id);
        (is_result && !self.rule.guards(self.graph().source(id))).then_some(id)
    }

    fn takes_errors(self, id: TransitionId) -> bool {
        self.graph().document.transitions[id].events.iter().any(|name| is_error(name.as_str()))
    }

    /// The transitions that leave `state` when its call fails or takes too long.
    fn giving_up(self, state: StateId) -> impl Iterator<Item = TransitionId> {
        let (graph, mut taken_in) = (self.graph(), None);
        graph.chain(state).filter(move |&id| {
            // The nearest state that takes errors hides those above it.
            let fails = self.takes_errors(id)
                && *taken_in.get_or_insert(graph.source(id)) == graph.source(id);
            let is_late = self.analysis.facts[self.id].triggers[id] == Trigger::Timer;
            (fails || is_late) && graph.exits(id, state)
        })
    }

    /// The variables that each transition sets to a constant and that a guard reads. Through these, a chart may
    /// tell that a look-up has failed.
    fn flags(self) -> BTreeMap<TransitionId, Vec<VariableId>> {
        let chart = self.graph().chart;
        let guards = (0..chart.document.transitions.len()).filter_map(|id| chart.guard(id));
        let tested: BTreeSet<_> = guards.flat_map(Term::variables).collect();
        let mut flags = BTreeMap::<_, Vec<_>>::new();
        for write in &chart.document.writes {
            if let Site::Transition(id) = chart.document.expressions[write.location].site
                && let Written::Expr(value) = write.value
                && let Some(constant) = chart.code[value].term.constant()
                // A result that sets a number back is counting retries.
                && !(constant.is_number() && self.result_at(Site::Transition(id)).is_some())
                && let Some(variable) = chart.code[write.location].term.root_variable()
                && tested.contains(&variable)
            {
                flags.entry(id).or_default().push(variable);
            }
        }
        flags
    }

    /// Whether `unless` tests `variable` whole, and may hold while that has the constant that it starts with.
    fn may_start_exempt(self, unless: &'a Term, variable: VariableId) -> bool {
        let chart = self.graph().chart;
        let initial = chart.document.data.get(variable).and_then(|data| data.initial);
        let mut reads = unless.reads().into_iter().map(|(read, _)| read);
        let whole = reads.find(|read| matches!(read.kind, Kind::Variable(own) if own == variable));
        (initial.and_then(|id| chart.code[id].term.constant()).zip(whole)).is_some_and(
            |(value, subject)| !Premises::rules_out(self.certain, (subject, value), unless),
        )
    }
}
