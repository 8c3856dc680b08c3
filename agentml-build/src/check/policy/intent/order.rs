//! Warnings that depend on the order of events: what comes before the guarded state, what changes, and what is repeated.

use std::collections::{BTreeSet, HashMap};

use super::words::has_word;
use crate::analysis::calls::CallSite;
use crate::analysis::paths::{Moment, Paths, Possible, Tracker};
use crate::analysis::{Trigger, Usage};
use crate::check::policy::Proof;
use crate::diagnostic::Report;
use crate::parse::event_names::is_error;
use crate::parse::syntax::{ElementCall, ROOT, Site, StateId, TransitionId, Written};
use crate::resolve::EventId;
use crate::resolve::code::term::VariableId;
use crate::source::{Span, Text};

/// Words in the name of a function that seems to move money.
const PAYMENTS: &str = "charge pay payout transfer wire";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Unentered,
    /// The approval has been asked for, or the guarded state entered without one.
    Asked,
    /// This uncovered variable has been written since.
    Changed(VariableId),
    /// It has been given out after that.
    GivenOut(VariableId),
    /// A guarded call has failed or timed out, and nobody has asked for another since.
    Failed,
    /// The action at this position has run on the present permit.
    Done(usize),
    /// It has run again, on that permit or after a failure.
    Repeated(usize),
}

#[derive(Clone, Copy)]
enum Effect {
    Enter,
    Wait,
    Write(VariableId, Span),
    GiveOut(VariableId),
    Act(usize),
}

struct Order<'a, 'b> {
    proof: Proof<'a>,
    effects: HashMap<Site, Vec<Effect>>,
    /// The guarded calls that may move money.
    actions: &'b [&'a CallSite<'a>],
    /// The events that tell of their failure.
    failures: BTreeSet<EventId>,
}

impl Tracker for Order<'_, '_> {
    type Fact = Fact;
    type Effect = Effect;
    /// The code that causes a fact.
    type Note = Span;

    fn start(&self, possible: &mut Possible<Fact, Span>) {
        possible.assume(Fact::Unentered);
    }

    fn choose(&self, transition: TransitionId, possible: &mut Possible<Fact, Span>) {
        let Proof { analysis, id, rule, .. } = self.proof;
        let (graph, trigger) = (self.proof.graph(), analysis.facts[id].triggers[transition]);
        let takes_failure = graph.chart.events.descriptors[transition].iter().any(|descriptor| {
            is_error(descriptor.text.as_str())
                && self.failures.range(descriptor.events.clone()).next().is_some()
        });
        let times_out = trigger == Trigger::Timer
            && self
                .actions
                .iter()
                .any(|call| call.is_invocation() && graph.exits(transition, call.state));
        if times_out
            || (takes_failure && graph.are_coactive(graph.source(transition), rule.guarded))
        {
            possible.cause(Fact::Failed, graph.document.transitions[transition].span);
        } else if trigger == Trigger::Host {
            possible.end(|fact| fact == Fact::Failed);
        }
    }

    fn on_leaving(&self, transition: TransitionId) -> Vec<Effect> {
        let graph = self.proof.graph();
        let left =
            graph.lineage(graph.source(transition)).filter(|&state| graph.exits(transition, state));
        let sites = left.map(Site::Exit).chain([Site::Transition(transition)]);
        sites.filter_map(|site| self.effects.get(&site)).flatten().copied().collect()
    }

    fn on_entry(&self, state: StateId) -> Vec<Effect> {
        let rule = self.proof.rule;
        let own = [Site::Entry(state), Site::Invoke(state)].map(|site| self.effects.get(&site));
        ((state == rule.guarded).then_some(Effect::Enter).into_iter())
            .chain(own.into_iter().flatten().flatten().copied())
            .chain(rule.waits_in(state).then_some(Effect::Wait))
            .collect()
    }

    fn apply(&self, effect: Effect, _: Moment, possible: &mut Possible<Fact, Span>) {
        match effect {
            Effect::Enter => {
                possible.end(|fact| matches!(fact, Fact::Unentered | Fact::Done(_)));
                possible.assume(Fact::Asked);
            }
            Effect::Wait => possible.assume(Fact::Asked),
            Effect::Write(variable, _) if self.proof.rule.covered.contains(&variable) => {
                possible.end(|fact| fact == Fact::Failed);
            }
            Effect::Write(variable, span) => {
                possible.derive(Fact::Changed(variable), Fact::Asked, span)
            }
            Effect::GiveOut(variable) => {
                possible.carry(Fact::GivenOut(variable), Fact::Changed(variable))
            }
            Effect::Act(position) => {
                let call = self.actions[position];
                possible.carry(Fact::Repeated(position), Fact::Failed);
                // That a host function runs once on a permit is proved.
                if call.element().is_some() {
                    possible.derive(Fact::Repeated(position), Fact::Done(position), call.span);
                    possible.assume(Fact::Done(position));
                }
            }
        }
    }
}

/// Whether an element may do something in the world that should not be done twice.
fn acts(element: &ElementCall) -> bool {
    !matches!(&*element.namespace, "env" | "memory" | "stdin")
        && !matches!(
            &*element.function(),
            "mcp:connect" | "mcp:disconnect" | "mcp:get" | "mcp:list"
        )
}

fn name_of(call: &CallSite<'_>) -> String {
    let element = || call.element().map(ElementCall::function);
    call.function().map(Text::to_string).or_else(element).unwrap_or_default()
}

impl<'a> Proof<'a> {
    pub(super) fn check_order(self, report: &mut Report) {
        let calls = self.analysis.calls.in_chart(self.id).iter();
        let is_action = |call: &&CallSite<'_>| {
            call.function().is_some()
                || (call.element().is_some_and(acts) && self.reads_covered(call))
        };
        let actions: Vec<_> =
            calls.filter(|call| self.is_guarded(call)).filter(is_action).collect();
        let given = self.given_out().flat_map(|(_, term)| term.variables());
        let uncovered: BTreeSet<_> = given.filter(|own| !self.rule.covered.contains(own)).collect();
        let (effects, failures) = (self.effects(&actions, &uncovered), self.failures(&actions));
        let order = Order { proof: self, effects, actions: &actions, failures };
        let paths = Paths::solve(&self.analysis.graphs, self.id, order);
        let cause = |fact| {
            self.graph().leaves(ROOT).find_map(|leaf| paths.trail(leaf, fact)?.notes().next())
        };

        for variable in uncovered {
            if let Some(write) = cause(Fact::GivenOut(variable)) {
                let (name, state) = (self.name(variable), self.guarded_id());
                let message = format!(
                    "`{state}` gives out `{name}`, which this can change once the approval has been asked for"
                );
                self.caution(write, message, report)
                    .help(format!("set `{name}` before that, and add it to the policy's `covers`"));
            }
        }
        for (position, call) in actions.iter().enumerate() {
            let (Some(cause), name) = (cause(Fact::Repeated(position)), name_of(call)) else {
                continue;
            };
            if cause == call.span {
                self.caution(cause, format!("`{name}` can run twice on one permit"), report).help(
                    format!(
                        "put it in the <onentry> of `{}`, which runs once for each permit",
                        self.guarded_id()
                    ),
                );
            } else {
                let message = format!(
                    "after this, `{name}` is called again under a new key, though the first call may have taken effect"
                );
                self.caution(cause, message, report)
                    .help("go to a state in which a person decides what to do");
            }
        }
        for call in self.unguarded_actions() {
            if paths.on_entering(call.state, Fact::Unentered).next().is_some() {
                let (name, guarded) = (name_of(call), self.guarded_id());
                let message = format!(
                    "`{name}` runs without a permit, and the guarded state `{guarded}` calls and outputs nothing"
                );
                self.caution(call.span, message, report).help("if that is the call to guard, give it a state that comes after the approval, and name that in `enter`");
            }
        }
    }

    /// At each site its writes come first, then what it gives out, then its actions.
    fn effects(
        self,
        actions: &[&CallSite<'_>],
        uncovered: &BTreeSet<VariableId>,
    ) -> HashMap<Site, Vec<Effect>> {
        let chart = self.graph().chart;
        let mut effects: HashMap<_, Vec<_>> = HashMap::new();
        for write in &chart.document.writes {
            let (location, site) =
                (&chart.code[write.location].term, chart.document.expressions[write.location].site);
            // The approver's own notes, and what the guarded state works out itself, need no approval.
            let is_permitted = match site {
                Site::Transition(id) if self.grants[id].approval.is_some() => true,
                _ if !self.rule.guards(chart.document.holder(site)) => false,
                _ => match write.value {
                    Written::Expr(value) => {
                        !self.reads_outside_event(site, &chart.code[value].term)
                    }
                    _ => true,
                },
            };
            let is_followed = |own: &VariableId| {
                self.rule.covered.contains(own) || (uncovered.contains(own) && !is_permitted)
            };
            if let Some(variable) = location.root_variable().filter(is_followed) {
                effects.entry(site).or_default().push(Effect::Write(variable, location.span));
            }
        }
        for (site, term) in self.given_out() {
            let given = term.variables().filter(|own| uncovered.contains(own));
            effects.entry(site).or_default().extend(given.map(Effect::GiveOut));
        }
        for (position, call) in actions.iter().enumerate() {
            effects.entry(call.site).or_default().push(Effect::Act(position));
        }
        effects
    }

    fn failures(self, actions: &[&CallSite<'a>]) -> BTreeSet<EventId> {
        let names = actions.iter().flat_map(|call| match call.function() {
            Some(_) => ["invoke", "platform"]
                .map(|kind| format!("error.{kind}.{}", call.invoke_id(self.graph().chart))),
            None => ["error.execution", "error.communication"].map(str::to_owned),
        });
        names.map(|name| self.graph().chart.events.resolve(&name)).collect()
    }

    /// Where the guarded state does nothing, the calls that seem to be what the policy was meant for.
    fn unguarded_actions(self) -> impl Iterator<Item = &'a CallSite<'a>> {
        let calls = self.analysis.calls.in_chart(self.id);
        let is_idle = self.given_out().next().is_none()
            && !calls.iter().any(|call| self.rule.guards(call.state));
        let may_act = move |call: &&CallSite<'_>| {
            is_idle && (call.function().is_some() || call.element().is_some_and(acts))
        };
        calls.iter().filter(may_act).filter(move |call| {
            let result = self
                .graph()
                .chart
                .events
                .resolve(&format!("done.invoke.{}", call.invoke_id(self.graph().chart)));
            let is_look_up = match call.function() {
                Some(_) => self.analysis.facts[self.id].usage[result] != Usage::Unread,
                None => call.location.is_some(),
            };
            let is_notice = self.graph().lineage(call.state).any(|state| self.rule.waits_in(state));
            has_word(&name_of(call), PAYMENTS)
                || (self.reads_covered(call) && !is_look_up && !is_notice)
        })
    }
}
