//! The facts that the proof of a policy follows along every run, and what changes them.

use super::calls::Group;
use super::rule::{Grant, Rule};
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
    /// A covered variable was written after that, so an approval may be for its old value.
    Stale,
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
pub(super) enum Note {
    /// The chart is a child that this `<invoke>` can start more than once.
    Restart(Span),
    Grant(TransitionId),
    Stale(TransitionId),
    Wait(StateId),
    Write(Span, VariableId),
    Spend(StateId),
    Call(Span),
}

pub(super) struct Permits<'a> {
    pub(super) graph: &'a Graph<'a>,
    pub(super) rule: &'a Rule<'a>,
    pub(super) writes: &'a [CoveredWrite],
    /// All of the chart's calls.
    pub(super) calls: &'a [CallSite<'a>],
    pub(super) guarded_calls: &'a [Group<'a>],
    /// An `<invoke>` that can start this chart more than once.
    pub(super) restarted: Option<Span>,
}

impl<'a> Permits<'a> {
    fn writes_at(&self, runs: impl Fn(Site) -> bool) -> Vec<Effect<'a>> {
        self.writes.iter().filter(|write| runs(write.site)).map(Effect::Write).collect()
    }

    /// Whether the current event is sure to be the approving one.
    fn is_approval(&self, moment: Moment) -> bool {
        match moment {
            Moment::Leaving(id) | Moment::Entering { entry: Entry::By(id), .. } => {
                matches!(self.rule.grants[id], Some(Grant::Approval | Grant::BoundApproval))
            }
            Moment::Entering { entry: Entry::Start, .. } | Moment::Resting => false,
        }
    }
}

impl<'a> Tracker for Permits<'a> {
    type Fact = Fact;
    type Effect = Effect<'a>;
    type Note = Note;

    fn start(&self, possible: &mut Possible<Fact, Note>) {
        possible.assume(Fact::Unpermitted);
        if let Some(invoke) = self.restarted {
            possible.cause(Fact::Stale, Note::Restart(invoke));
        }
    }

    fn choose(&self, transition: TransitionId, possible: &mut Possible<Fact, Note>) {
        let Some(grant) = self.rule.grants[transition] else { return };
        possible.end(|fact| fact == Fact::Unpermitted);
        if grant == Grant::Approval {
            possible.derive(Fact::Unpermitted, Fact::Stale, Note::Stale(transition));
        }
        possible.remark(Note::Grant(transition));
    }

    fn on_leaving(&self, transition: TransitionId) -> Vec<Effect<'a>> {
        self.writes_at(|site| match site {
            Site::Exit(state) => self.graph.exits(transition, state),
            site => site == Site::Transition(transition),
        })
    }

    fn on_entry(&self, state: StateId) -> Vec<Effect<'a>> {
        let mut effects = Vec::new();
        if state == self.rule.guarded {
            effects.push(Effect::Spend);
        }
        let wait = self.rule.waits_in(state).then_some(Effect::Wait(state));
        // While its entry waits for a model or an extension, a state is active and an approval can be queued.
        let may_pause = |call: &CallSite<'_>| call.blocks() || call.location.is_some();
        if self.calls.iter().any(|call| call.site == Site::Entry(state) && may_pause(call)) {
            effects.extend(wait);
        }
        effects.extend(self.writes_at(|site| site == Site::Entry(state)));
        effects.extend(wait);
        for (group, Group { calls, .. }) in self.guarded_calls.iter().enumerate() {
            let own = calls.iter().filter(|call| call.state == state);
            effects.extend(own.map(|call| Effect::Call { group, span: call.span }));
        }
        effects
    }

    /// `<finalize>` and `idlocation` write at any time while their state is active.
    fn while_in(&self, leaf: StateId) -> Vec<Effect<'a>> {
        self.writes_at(|site| {
            matches!(site, Site::Invoke(_) | Site::Finalize(_))
                && self.graph.are_coactive(self.graph.document.holder(site), leaf)
        })
    }

    fn apply(&self, effect: Effect<'a>, moment: Moment, possible: &mut Possible<Fact, Note>) {
        match effect {
            Effect::Write(write) => {
                let note = Note::Write(write.span, write.variable);
                possible.derive(Fact::Stale, Fact::Waited, note);
                if !(write.copies_payload && self.is_approval(moment)) {
                    possible.cause(Fact::Unpermitted, note);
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

impl Note {
    pub(super) fn describe(self, graph: &Graph<'_>) -> (Span, String) {
        let (states, transitions) = (&graph.document.states, &graph.document.transitions);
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
            Self::Wait(state) => {
                (states[state].span, format!("  `{}` waits for the approval", graph.id(state)))
            }
            Self::Write(span, variable) => {
                (span, format!("  `{}` is written", graph.chart.variables[variable].name))
            }
            Self::Spend(state) => {
                (states[state].span, format!("  entering `{}` uses the permit up", graph.id(state)))
            }
            Self::Call(span) => (span, "  this <invoke> runs".into()),
        }
    }
}
