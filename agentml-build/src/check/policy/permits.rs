//! The facts that the proof of a policy follows along every run, and what changes them.

use std::collections::{HashMap, HashSet};

use super::calls::Group;
use super::edits::{Doubt, Edit};
use super::grants::Grant;
use super::rule::Rule;
use super::writes::CoveredWrite;
use crate::analysis::Graph;
use crate::analysis::calls::CallSite;
use crate::analysis::paths::{Entry, Moment, Possible, Tracker};
use crate::parse::syntax::{Site, StateId, TransitionId};
use crate::resolve::code::term::VariableId;
use crate::source::Span;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fact {
    /// Some state has waited for the approval.
    Waited,
    /// This variable was written after that, so an approval may be for its old value.
    Stale(VariableId),
    Unpermitted,
    /// The function of the group at this position has been called on the present permit.
    Called(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Effect<'a> {
    Write(&'a CoveredWrite),
    /// This state starts to wait for the approval.
    Wait(StateId),
    /// Entering the guarded state uses the permit up.
    Spend,
    Call {
        group: usize,
        span: Span,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Note<'a> {
    /// The chart is a child that this `<invoke>` can start more than once.
    Restart(Span),
    Grant(TransitionId),
    Stale(TransitionId),
    /// This transition would grant a permit, if it could tell the approval from a longer name.
    Impostor(TransitionId),
    Wait(StateId),
    Write(Span, VariableId),
    /// This edit may not take effect.
    Doubt(&'a Edit, Doubt),
    Spend(StateId),
    Call(Span),
}

/// A child that can start more than once.
#[derive(Clone)]
pub(super) struct Restart {
    pub(super) invoke: Span,
    /// The covered variables that may have had other values in an earlier run.
    pub(super) variables: Vec<VariableId>,
}

pub(super) struct Permits<'a> {
    graph: &'a Graph<'a>,
    rule: &'a Rule<'a>,
    grants: &'a [Grant<'a>],
    guarded_calls: &'a [Group<'a>],
    restart: Option<Restart>,
    writes: HashMap<Site, Vec<&'a CoveredWrite>>,
    /// The writes of `<finalize>` and `idlocation`, which can come at any time while their state is active.
    resting_writes: Vec<&'a CoveredWrite>,
    /// The writes of tools whose state can be left while they run. These can come in any state.
    late_writes: Vec<&'a CoveredWrite>,
    /// The states whose entry may wait for a model or an extension.
    pausing: HashSet<Site>,
}

impl<'a> Permits<'a> {
    /// `calls` are all of the chart's.
    pub(super) fn new(
        graph: &'a Graph<'a>,
        rule: &'a Rule<'a>,
        grants: &'a [Grant<'a>],
        writes: &'a [CoveredWrite],
        (calls, guarded_calls): (&[CallSite<'_>], &'a [Group<'a>]),
        restart: Option<Restart>,
    ) -> Self {
        let mut by_site: HashMap<_, Vec<_>> = HashMap::new();
        for write in writes {
            by_site.entry(write.site).or_default().push(write);
        }
        let is_resting =
            |write: &&CoveredWrite| matches!(write.site, Site::Invoke(_) | Site::Finalize(_));
        let pausing = calls.iter().filter(|call| call.blocks() || call.location.is_some());
        Self {
            graph,
            rule,
            grants,
            guarded_calls,
            restart,
            writes: by_site,
            resting_writes: writes.iter().filter(is_resting).collect(),
            late_writes: writes.iter().filter(|write| can_come_late(graph, write.site)).collect(),
            pausing: pausing.map(|call| call.site).collect(),
        }
    }

    fn writes_at(&self, site: Site) -> impl Iterator<Item = Effect<'a>> {
        self.writes.get(&site).into_iter().flatten().copied().map(Effect::Write)
    }

    /// The edit that `write` is, if the transition that is being taken is an approval.
    fn edit(&self, write: &CoveredWrite, moment: Moment) -> Option<&'a Edit> {
        let (Moment::Leaving(id) | Moment::Entering { entry: Entry::By(id), .. }) = moment else {
            return None;
        };
        let mut edits = self.grants[id].approval.iter().flat_map(|approval| &approval.edits);
        edits.find(|edit| edit.location == write.expression && edit.variable == write.variable)
    }
}

/// Whether `site` is a tool's content, and the tool's state can be left while its call runs.
fn can_come_late(graph: &Graph<'_>, site: Site) -> bool {
    let Site::Transition(own) = site else { return false };
    graph.document.transitions[own]
        .tool
        .is_some_and(|tool| graph.interruptions(tool).next().is_some())
}

impl<'a> Tracker for Permits<'a> {
    type Fact = Fact;
    type Effect = Effect<'a>;
    type Note = Note<'a>;

    fn start(&self, possible: &mut Possible<Fact, Note<'a>>) {
        possible.assume(Fact::Unpermitted);
        let Some(Restart { invoke, variables }) = &self.restart else { return };
        for &variable in variables {
            possible.cause(Fact::Stale(variable), Note::Restart(*invoke));
        }
    }

    fn choose(&self, transition: TransitionId, possible: &mut Possible<Fact, Note<'a>>) {
        let grant = &self.grants[transition];
        if !grant.is_some() {
            if grant.impostor.is_some() {
                possible.annotate(Fact::Unpermitted, Note::Impostor(transition));
            }
            return;
        }
        possible.end(|fact| fact == Fact::Unpermitted);
        let approval = grant.approval.iter().filter(|_| !grant.is_exempt);
        for &variable in approval.flat_map(|approval| &approval.unbound) {
            possible.derive(Fact::Unpermitted, Fact::Stale(variable), Note::Stale(transition));
        }
        possible.remark(Note::Grant(transition));
    }

    fn on_leaving(&self, transition: TransitionId) -> Vec<Effect<'a>> {
        let graph = self.graph;
        let left = graph.coactive(graph.source(transition)).filter(|&state| {
            self.writes.contains_key(&Site::Exit(state)) && graph.exits(transition, state)
        });
        let sites = left.map(Site::Exit).chain([Site::Transition(transition)]);
        sites.flat_map(|site| self.writes_at(site)).collect()
    }

    fn on_entry(&self, state: StateId) -> Vec<Effect<'a>> {
        let mut effects = Vec::new();
        if state == self.rule.guarded {
            effects.push(Effect::Spend);
        }
        let wait = self.rule.waits_in(state).then_some(Effect::Wait(state));
        // While its entry waits for a model or an extension, a state is active and an approval can be queued.
        if self.pausing.contains(&Site::Entry(state)) {
            effects.extend(wait);
        }
        effects.extend(self.writes_at(Site::Entry(state)));
        effects.extend(wait);
        for (group, Group { calls, .. }) in self.guarded_calls.iter().enumerate() {
            let own = calls.iter().filter(|call| call.state == state);
            effects.extend(own.map(|call| Effect::Call { group, span: call.span }));
        }
        effects
    }

    fn while_in(&self, leaf: StateId) -> Vec<Effect<'a>> {
        let is_beside = |write: &&CoveredWrite| {
            self.graph.are_coactive(self.graph.document.holder(write.site), leaf)
        };
        let resting = self.resting_writes.iter().copied().filter(is_beside);
        resting.chain(self.late_writes.iter().copied()).map(Effect::Write).collect()
    }

    fn apply(&self, effect: Effect<'a>, moment: Moment, possible: &mut Possible<Fact, Note<'a>>) {
        match effect {
            Effect::Write(write) => {
                let note = Note::Write(write.span, write.variable);
                possible.derive(Fact::Stale(write.variable), Fact::Waited, note);
                match self.edit(write, moment).map(|edit| (edit, edit.doubt)) {
                    Some((_, None)) => {}
                    Some((edit, Some(doubt))) => {
                        possible.cause(Fact::Unpermitted, Note::Doubt(edit, doubt))
                    }
                    None => possible.cause(Fact::Unpermitted, note),
                }
            }
            Effect::Wait(state) => possible.cause(Fact::Waited, Note::Wait(state)),
            Effect::Spend => {
                let guarded = self.rule.guarded;
                // The count of calls starts afresh only where the guarded state is sure to be entered.
                if let Moment::Entering { focus, .. } = moment
                    && self.graph.document.contains(guarded, focus)
                {
                    possible.end(|fact| matches!(fact, Fact::Called(_)));
                }
                possible.cause(Fact::Unpermitted, Note::Spend(guarded));
            }
            Effect::Call { group, span } => possible.cause(Fact::Called(group), Note::Call(span)),
        }
    }
}

impl Note<'_> {
    pub(super) fn describe(self, graph: &Graph<'_>) -> (Span, String) {
        let (states, transitions) = (&graph.document.states, &graph.document.transitions);
        let name = |variable: VariableId| &graph.chart.variables[variable].name;
        match self {
            Self::Restart(invoke) => {
                (invoke, "an earlier run of this child may have waited with other values".into())
            }
            Self::Grant(id) => (transitions[id].span, "  this grants a permit".into()),
            Self::Stale(id) => (
                transitions[id].span,
                "  this approval may be for the values before the write, so it grants nothing"
                    .into(),
            ),
            Self::Impostor(id) => (
                transitions[id].span,
                "  this also takes a longer name, so it grants nothing".into(),
            ),
            Self::Wait(state) => {
                (states[state].span, format!("  `{}` waits for the approval", graph.id(state)))
            }
            Self::Write(span, variable) => (span, format!("  `{}` is written", name(variable))),
            Self::Doubt(edit, doubt) => {
                let (span, what) = match doubt {
                    Doubt::Fails(_) => {
                        (graph.chart.code[edit.location].term.span, "this copy can fail")
                    }
                    Doubt::CutOff(span) => (span, "this can fail and end its block"),
                    Doubt::PassedBy(span) => (span, "this can pass the copy by"),
                };
                (
                    span,
                    format!(
                        "  {what}, and `{}` is then not what was approved",
                        name(edit.variable)
                    ),
                )
            }
            Self::Spend(state) => {
                (states[state].span, format!("  entering `{}` uses the permit up", graph.id(state)))
            }
            Self::Call(span) => (span, "  this <invoke> runs".into()),
        }
    }
}
