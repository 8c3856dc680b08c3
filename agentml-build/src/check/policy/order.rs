//! Warnings that depend on the order of events: what comes before the guarded state, and what is repeated.

use std::collections::{BTreeSet, HashMap};

use super::Proof;
use super::cautions::has_word;
use crate::analysis::calls::CallSite;
use crate::analysis::paths::{Moment, Paths, Possible, Tracker};
use crate::analysis::{Trigger, Usage};
use crate::diagnostic::Report;
use crate::parse::event_names::is_error;
use crate::parse::syntax::{Site, StateId, TransitionId};
use crate::resolve::code::term::VariableId;
use crate::source::{Span, Text};

/// Words in the name of a function that seems to move money.
const PAYMENTS: &[&str] = &["charge", "pay", "payout", "transfer", "wire"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Unentered,
    Waited,
    /// This uncovered variable has been written since.
    Changed(VariableId),
    /// A guarded call has failed, and nobody has asked for another since.
    Failed,
}

#[derive(Clone, Copy)]
enum Effect {
    Enter,
    Wait,
    Write(VariableId, Span),
}

struct Order<'a> {
    proof: Proof<'a>,
    /// The writes to variables that are covered, or that the guarded state gives out.
    writes: HashMap<Site, Vec<Effect>>,
    /// The events that tell of a guarded call's failure.
    failures: Vec<usize>,
}

impl Tracker for Order<'_> {
    type Fact = Fact;
    type Effect = Effect;
    /// The code that causes a fact.
    type Note = Span;

    fn start(&self, possible: &mut Possible<Fact, Span>) {
        possible.assume(Fact::Unentered);
    }

    fn choose(&self, transition: TransitionId, possible: &mut Possible<Fact, Span>) {
        let Proof { analysis, id, rule, .. } = self.proof;
        let graph = self.proof.graph();
        let takes_failure = graph.chart.events.descriptors[transition].iter().any(|descriptor| {
            is_error(descriptor.text.as_str())
                && self.failures.iter().any(|own| descriptor.events.contains(own))
        });
        if takes_failure && graph.are_coactive(graph.source(transition), rule.guarded) {
            possible.cause(Fact::Failed, graph.document.transitions[transition].span);
        } else if analysis.facts[id].triggers[transition] == Trigger::Host {
            possible.end(|fact| fact == Fact::Failed);
        }
    }

    fn on_leaving(&self, transition: TransitionId) -> Vec<Effect> {
        let graph = self.proof.graph();
        let left =
            graph.lineage(graph.source(transition)).filter(|&state| graph.exits(transition, state));
        let sites = left.map(Site::Exit).chain([Site::Transition(transition)]);
        sites.filter_map(|site| self.writes.get(&site)).flatten().copied().collect()
    }

    fn on_entry(&self, state: StateId) -> Vec<Effect> {
        let rule = self.proof.rule;
        let writes = self.writes.get(&Site::Entry(state)).into_iter().flatten().copied();
        let enter = (state == rule.guarded).then_some(Effect::Enter);
        enter
            .into_iter()
            .chain(writes)
            .chain(rule.waits_in(state).then_some(Effect::Wait))
            .collect()
    }

    fn apply(&self, effect: Effect, _: Moment, possible: &mut Possible<Fact, Span>) {
        match effect {
            Effect::Enter => possible.end(|fact| fact == Fact::Unentered),
            Effect::Wait => possible.assume(Fact::Waited),
            Effect::Write(variable, _) if self.proof.rule.covered.contains(&variable) => {
                possible.end(|fact| fact == Fact::Failed);
            }
            Effect::Write(variable, span) => {
                possible.derive(Fact::Changed(variable), Fact::Waited, span)
            }
        }
    }
}

impl<'a> Proof<'a> {
    pub(super) fn check_order(self, report: &mut Report) {
        let chart = self.graph().chart;
        let given = self.given_out().flat_map(|term| term.variables());
        let uncovered: BTreeSet<_> = given.filter(|own| !self.rule.covered.contains(own)).collect();
        let mut writes: HashMap<_, Vec<_>> = HashMap::new();
        for write in &chart.document.writes {
            let (location, site) =
                (&chart.code[write.location].term, chart.document.expressions[write.location].site);
            // The approver's own notes and the results of guarded calls need no approval.
            let is_permitted = self.rule.guards(chart.document.holder(site))
                || matches!(site, Site::Transition(id) if self.grants[id].approval.is_some());
            let is_followed = |own: &VariableId| {
                self.rule.covered.contains(own) || (uncovered.contains(own) && !is_permitted)
            };
            if let Some(variable) = location.root_variable().filter(is_followed) {
                writes.entry(site).or_default().push(Effect::Write(variable, location.span));
            }
        }
        let guarded_calls = self.guarded_calls.iter().flat_map(|group| &group.calls);
        let failures = guarded_calls.flat_map(|call| {
            let id = call.id.map_or(self.graph().id(call.state), Text::as_str);
            ["invoke", "platform"].map(|kind| chart.events.resolve(&format!("error.{kind}.{id}")))
        });
        let order = Order { proof: self, writes, failures: failures.collect() };
        let paths = Paths::solve(&self.analysis.graphs, self.id, order);
        let cause = |state, fact| {
            paths.on_entering(state, fact).find_map(|(_, trail)| trail.notes().next())
        };

        for variable in uncovered {
            if let Some(write) = cause(self.rule.guarded, Fact::Changed(variable)) {
                let (name, state) = (self.name(variable), self.guarded_id());
                let message = format!(
                    "`{state}` gives out `{name}`, which this can change once the approval has been asked for"
                );
                self.caution(write, message, report)
                    .help(format!("add `{name}` to the policy's `covers`"));
            }
        }
        for group in self.guarded_calls {
            if let Some(retry) = group.calls.iter().find_map(|call| cause(call.state, Fact::Failed))
            {
                let message = format!(
                    "after this, `{}` is called again under a new key, though the failed call may have taken effect",
                    group.function
                );
                self.caution(retry, message, report)
                    .help("go to a state in which a person decides what to do");
            }
        }
        for call in self.unguarded_effects() {
            if let (Some(function), Some(_)) =
                (call.function(), paths.on_entering(call.state, Fact::Unentered).next())
            {
                let (guarded, state) = (self.guarded_id(), self.graph().id(call.state));
                let message = format!(
                    "`{function}` runs without a permit, and the guarded state `{guarded}` calls and outputs nothing"
                );
                self.caution(call.span, message, report)
                    .help(format!("if that is the call to guard, write `enter=\"{state}\"`"));
            }
        }
    }

    /// Where the guarded state does nothing, the host calls that seem to be what the policy was meant for.
    fn unguarded_effects(self) -> impl Iterator<Item = &'a CallSite<'a>> {
        let (chart, calls) = (self.graph().chart, self.analysis.calls.in_chart(self.id));
        let is_idle = self.given_out().next().is_none()
            && !calls.iter().any(|call| self.rule.guards(call.state));
        calls.iter().filter(move |call| {
            let Some(function) = call.function().filter(|_| is_idle) else { return false };
            let mut read = call.params().flat_map(|(_, value)| chart.code[value].term.variables());
            let id = call.id.map_or(self.graph().id(call.state), Text::as_str);
            let result = chart.events.resolve(&format!("done.invoke.{id}"));
            let is_look_up = self.analysis.facts[self.id].usage[result] != Usage::Unread;
            let is_notice = self.graph().lineage(call.state).any(|state| self.rule.waits_in(state));
            has_word(function.as_str(), PAYMENTS)
                || (read.any(|own| self.rule.covered.contains(&own)) && !is_look_up && !is_notice)
        })
    }
}
