//! Whether the present charts can carry on all that a lock file lists. The runtime asks the same of each checkpoint.

use super::widening::is_widening;
use super::{Entry, Locked, Policy, describe};
use crate::analysis::calls::CallSite;
use crate::analysis::logic::Condition;
use crate::check::{FRESH, Proved, UNWAITED};
use crate::diagnostic::{Code, Report};
use crate::lower::{ChartPlan, Plan};
use crate::parse::syntax::{ROOT, StateId};
use crate::resolve::Chart;
use crate::resolve::code::term::VariableId;
use crate::source::{Span, Text};

/// A place in the document, what is wrong there, and how to keep the conversations.
struct Fault(Span, String, String);

pub(super) fn check(plan: &Plan<'_>, locked: &[Locked], report: &mut Report) {
    let mut report = |line: &Locked, Fault(span, message, help)| {
        let help = format!(
            "{help}; once no such conversation is stored, `agentml lock --force` accepts the edit"
        );
        report
            .error(Code::Stranded, span, message)
            .related(line.span, "what was released")
            .help(help);
    };
    let root = plan.charts[0].chart;
    if let Some(first) = locked.first().filter(|first| first.chart != root.name) {
        let message =
            format!("stored conversations are of the chart `{}`, not `{}`", first.chart, root.name);
        return report(
            first,
            Fault(
                root.document.states[ROOT].span,
                message,
                format!("give the root `name=\"{}\"`", first.chart),
            ),
        );
    }
    // Each chart's lines follow its heading. Inline children can share a name, and are told apart by order.
    let sections: Vec<_> =
        locked.chunk_by(|_, next| !matches!(next.entry, Entry::Chart(_))).collect();
    for (position, lines) in sections.iter().enumerate() {
        let earlier = sections[..position]
            .iter()
            .filter(|section| section[0].chart == lines[0].chart)
            .count();
        // A child that is gone is reported at the call of it.
        let Some(own) =
            plan.charts.iter().filter(|own| own.chart.name == lines[0].chart).nth(earlier)
        else {
            continue;
        };
        let comparison = Comparison { plan, own, chart: own.chart, lines };
        for line in *lines {
            if let Some(fault) = comparison.fault(&line.entry) {
                report(line, fault);
            }
        }
        for (line, fault) in own.policies.iter().filter_map(|policy| comparison.unmet(policy)) {
            report(line, fault);
        }
    }
}

/// Whether a line of the old lock file, which has passed the check, must go into the new one.
pub(super) fn is_still_needed(entry: &Entry, own: &ChartPlan<'_>, present: &[Entry]) -> bool {
    match entry {
        // Its timer may still be set, though the chart no longer sends it.
        Entry::Awaited { event, .. } => !present
            .iter()
            .any(|other| matches!(other, Entry::Awaited { event: own, .. } if own == event)),
        // It has been renamed, or new conversations no longer rest in it.
        Entry::State { id, .. } => {
            !present.iter().any(|other| matches!(other, Entry::State { id: own, .. } if own == id))
        }
        // The old name of a renamed variable stays, so that its `rs:was` cannot be removed.
        Entry::Data { id, .. } => {
            variable(own.chart, id).is_some_and(|found| own.chart.variables[found].name != *id)
        }
        // The present lines ask at least as much as any other old one.
        _ => false,
    }
}

fn was(names: &[Text], name: &str) -> bool {
    names.iter().any(|former| former.as_str() == name)
}

fn state(chart: &Chart, name: &str) -> Option<StateId> {
    chart
        .states
        .ids
        .iter()
        .zip(&chart.document.states)
        .position(|(id, node)| id == name || was(&node.was, name))
}

fn variable(chart: &Chart, name: &str) -> Option<VariableId> {
    let renamed = || chart.document.data.iter().position(|data| was(&data.was, name));
    chart.variables.iter().position(|variable| variable.name == name).or_else(renamed)
}

struct Comparison<'a> {
    plan: &'a Plan<'a>,
    own: &'a ChartPlan<'a>,
    chart: &'a Chart,
    lines: &'a [Locked],
}

impl<'a> Comparison<'a> {
    fn span(&self, state: StateId) -> Span {
        let node = &self.chart.document.states[state];
        node.id.as_ref().map_or(node.span, Text::span)
    }

    fn fault(&self, entry: &Entry) -> Option<Fault> {
        match entry {
            Entry::State { id, kind, parent, regions } => {
                self.state_fault(id, kind, parent, regions)
            }
            Entry::Data { id, schema } => self.data_fault(id, schema),
            Entry::Awaited { event, taken_in } => {
                let document = &self.chart.document;
                let takes = |state: StateId| {
                    document.states[state]
                        .transitions
                        .iter()
                        .any(|&id| describe::takes(self.chart, id, event))
                };
                let mut states = taken_in.iter().filter_map(|name| state(self.chart, name));
                let deaf =
                    states.find(|&state| !takes(state) && !document.ancestors(state).any(takes))?;
                let message = format!(
                    "`{event}` may be on its way to a conversation in `{}`, where nothing takes it any more",
                    self.chart.states.ids[deaf]
                );
                Some(Fault(self.span(deaf), message, format!("keep a transition on `{event}`")))
            }
            Entry::Call { state: name, call } => {
                let holder = state(self.chart, name)?;
                let filled =
                    call.strip_prefix("content for ").and_then(|old| variable(self.chart, old));
                let call = filled.map_or(call.clone(), |variable| {
                    format!("content for {}", self.chart.variables[variable].name)
                });
                let message =
                    format!("a conversation in `{name}` may be waiting for {call}, which is gone");
                let is_kept = describe::calls(self.own, self.plan).contains(&(holder, call));
                (!is_kept).then(|| {
                    Fault(
                        self.span(holder),
                        message,
                        "keep it, and put what replaces it in a new state".into(),
                    )
                })
            }
            Entry::Params { function, names } => {
                let is_known = |new: &String| {
                    names.iter().any(|old| {
                        old == new
                            || variable(self.chart, old)
                                .is_some_and(|renamed| self.chart.variables[renamed].name == *new)
                    })
                };
                let now: Vec<_> = describe::params(self.own)
                    .into_iter()
                    .filter(|(own, _)| own == function)
                    .collect();
                let new = now
                    .iter()
                    .map(|(_, params)| params.iter().find(|param| !is_known(param)))
                    .collect::<Option<Vec<_>>>()?
                    .pop()?;
                let mut params = self.own.calls.iter().flat_map(CallSite::params);
                let (param, _) = params.find(|(name, _)| name.as_str() == new)?;
                let message = format!("a pending call of `{function}` has no param `{new}`");
                Some(Fault(param.span(), message, "call a new function from a new state".into()))
            }
            Entry::Chart(_) | Entry::Policy(_) => None,
        }
    }

    fn state_fault(&self, id: &str, kind: &str, parent: &str, regions: &[String]) -> Option<Fault> {
        let (chart, holder) = (self.chart, state(self.chart, parent));
        let Some(own) = state(chart, id) else {
            let help = format!("if it was renamed, give the new state `rs:was=\"{id}\"`");
            return Some(Fault(
                self.span(holder.unwrap_or(ROOT)),
                format!("a stored conversation may be in `{id}`, which is gone"),
                help,
            ));
        };
        let Entry::State { kind: now, regions: present, .. } = describe::state(chart, own) else {
            return None;
        };
        let is_new =
            |region: &&String| !regions.iter().any(|old| state(chart, old) == state(chart, region));
        let change = match present.iter().find(is_new) {
            _ if now != kind => format!("was {kind} and is now {now}"),
            _ if holder.is_some_and(|holder| holder != chart.document.states[own].parent) => {
                "has moved into another state".into()
            }
            Some(region) => format!("has the new region `{region}`"),
            None => return None,
        };
        let help = "leave it as it was, and give the new form a new id".into();
        Some(Fault(
            self.span(own),
            format!("a stored conversation may be in `{id}`, which {change}"),
            help,
        ))
    }

    fn data_fault(&self, id: &str, schema: &serde_json::Value) -> Option<Fault> {
        let chart = self.chart;
        let Some(own) = variable(chart, id) else {
            // A variable may be dropped, but beside a new one that is more likely a rename.
            let is_locked = |new| {
                self.lines.iter().any(|line| matches!(&line.entry, Entry::Data { id, .. } if variable(chart, id) == Some(new)))
            };
            let new =
                &chart.variables[(0..chart.document.data.len()).find(|&new| !is_locked(new))?];
            let message = format!(
                "`{id}` is gone and `{}` is new, so stored values of `{id}` would be lost",
                new.name
            );
            return Some(Fault(
                new.span,
                message,
                format!("if it was renamed, add `rs:was=\"{id}\"`"),
            ));
        };
        let now = describe::schema(self.own, own, self.plan);
        let message = format!("a stored value of `{id}` may not fit its new type, {now}");
        (!is_widening(schema, &now)).then(|| {
            Fault(
                chart.variables[own].span,
                message,
                "keep it, and add a variable of the new type".into(),
            )
        })
    }

    /// The first locked state in which the proof of `policy` assumes a fact that no locked policy proved.
    fn unmet(&self, policy: &Proved) -> Option<(&'a Locked, Fault)> {
        let chart = self.chart;
        let released = || {
            self.lines.iter().filter_map(|line| {
                if let Entry::Policy(old) = &line.entry { Some(old) } else { None }
            })
        };
        let variables = |names: &[String]| {
            names.iter().filter_map(|name| variable(chart, name)).collect::<Vec<_>>()
        };
        let agrees = |old: &Policy, fact: &str| {
            let has_same_terms = state(chart, &old.enter) == Some(policy.enter)
                && Condition::stored(&old.unless).implies(&Condition::stored(&policy.unless))
                && variables(&old.reads) == policy.reads;
            old.approval == policy.approval
                && policy.covers.iter().all(|covered| variables(&old.covers).contains(covered))
                && (matches!(fact, UNWAITED | FRESH) || has_same_terms)
        };
        self.lines.iter().find_map(|line| {
            let Entry::State { id, .. } = &line.entry else { return None };
            let leaf = state(chart, id)?;
            let held = |old: &Policy, fact: &str| {
                let mut states = old.holds.get(fact).into_iter().flatten();
                states.any(|name| state(chart, name) == Some(leaf))
            };
            let assumed = policy.assumptions.iter().filter(|(_, states)| states.contains(&leaf));
            let facts: Vec<_> = assumed.map(|(fact, _)| &**fact).collect();
            // A conversation that has not waited yet can still be held to an approval that is new.
            let is_early = facts.contains(&UNWAITED)
                && released().all(|old| old.approval != policy.approval || held(old, UNWAITED));
            let is_met = |fact: &&str| {
                released().any(|old| agrees(old, fact) && held(old, fact))
                    || (is_early && matches!(*fact, UNWAITED | FRESH))
            };
            if facts.iter().all(is_met) {
                return None;
            }
            let message = format!(
                "a stored conversation may have come to `{id}` without having to meet this policy"
            );
            let help = match chart.document.contains(policy.enter, leaf) {
                true => format!("wait until no conversation is in `{id}`"),
                false => format!(
                    "leave `{id}` with no way to the guarded state, and give its place to a state with a new id"
                ),
            };
            Some((line, Fault(policy.span, message, help)))
        })
    }
}
