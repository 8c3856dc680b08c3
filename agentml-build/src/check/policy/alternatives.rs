//! Help for a chart that may be right, and whose policy says more than its author meant.

use super::Proof;
use super::calls::Group;
use super::permits::Note;
use crate::analysis::MODEL_ROLE;
use crate::analysis::calls::CallSite;
use crate::analysis::paths::{Entry, Trail};
use crate::parse::syntax::{Site, Written};
use crate::resolve::Target;
use crate::resolve::code::term::Kind;
use crate::source::{Text, as_attribute};

impl Proof<'_> {
    /// For a way into the guarded state that has no permit.
    pub(super) fn other_way_in(self, entry: Entry, trail: &Trail<Note<'_>>) -> Option<String> {
        let (graph, Entry::By(id)) = (self.graph(), entry) else { return None };
        let (chart, guarded) = (graph.chart, self.guarded_id());
        if let Some(&Target::History(history)) = chart.states.targets[id].first() {
            let parent = graph.id(graph.document.histories[history].parent);
            return Some(format!(
                "this history state may restore `{guarded}`: move `{guarded}` out of `{parent}`, or target a state in place of it"
            ));
        }
        let counter = self.writes.iter().find(|write| {
            let mut own = graph.document.writes.iter().filter(|own| own.location == write.expression);
            let counts = |value: Written| matches!(value, Written::Expr(value) if chart.code[value].term.variables().eq([write.variable]));
            write.site == Site::Transition(id) && self.grants[id].is_exempt && own.any(|own| counts(own.value))
        });
        if let Some(write) = counter {
            return Some(format!(
                r#"write `{}` after all that `{guarded}` calls; to count calls, <rs:limit call="{}" times="…"/> needs no variable"#,
                self.name(write.variable),
                self.functions()?
            ));
        }
        if matches!(trail.notes().next(), Some(Note::Spend(_))) && self.rule.covered.is_empty() {
            return Some(format!(
                "a permit serves one entry; {}",
                self.for_any_number(&self.functions()?)
            ));
        }
        let (approvers, [descriptor]) =
            (self.policy.approval.as_ref()?, &chart.events.descriptors[id][..])
        else {
            return None;
        };
        let event = &chart.events.all[descriptor.events.start];
        let role = event
            .role
            .as_ref()
            .filter(|role| role.as_str() != MODEL_ROLE && !approvers.has_role(role.as_str()))?;
        // Only what stands beside an approval is likely to be one.
        let siblings = &graph.document.states[graph.source(id)].transitions;
        siblings.iter().any(|&own| self.grants[own].approval.is_some()).then(|| {
            format!(
                r#"remove this way in, or if `{role}` may approve too, write after="{} {}" by="{} {role}""#,
                Text::join(&approvers.events, " "),
                event.name,
                Text::join(&approvers.roles, " ")
            )
        })
    }

    /// For a second call on one permit, which `trail` leads to.
    pub(super) fn other_way_to_repeat(
        self,
        call: &CallSite<'_>,
        function: &str,
        trail: &Trail<Note<'_>>,
    ) -> String {
        let graph = self.graph();
        let mut read =
            call.params().flat_map(|(_, value)| graph.chart.code[value].term.descendants());
        let list = read.find_map(|term| match &term.kind {
            Kind::Member { object, key, .. } if key.constant().is_none() => object.root_variable(),
            _ => None,
        });
        match list {
            Some(list) => format!(
                r#"to make it for each item on one permit, write rs:each="{}" rs:item="item" on the <invoke>"#,
                self.name(list)
            ),
            None if trail.transitions().last().is_some_and(|&last| {
                graph.takes_errors(last) && graph.entered[last].contains(&call.state)
            }) =>
            {
                format!(
                    r#"to try again under the same key, write rs:retry="3" on the <invoke>; any other call needs a new permit for `{}`"#,
                    self.guarded_id()
                )
            }
            None => format!(
                "leave `{}` and get a new permit; {}",
                self.guarded_id(),
                self.for_any_number(function)
            ),
        }
    }

    fn functions(self) -> Option<String> {
        let functions: Vec<_> =
            self.guarded_calls.iter().map(|Group { function, .. }| *function).collect();
        (!functions.is_empty()).then(|| functions.join(" "))
    }

    fn for_any_number(self, functions: &str) -> String {
        let clause = match (&self.policy.approval, self.policy.unless) {
            (Some(approvers), _) => format!(r#"since="{}""#, Text::join(&approvers.events, " ")),
            (None, unless) => {
                let text = unless.map(|own| self.graph().document.expressions[own].text.as_str());
                format!("holds={}", as_attribute(text.unwrap_or_default()))
            }
        };
        format!(
            r#"if any number of calls may follow, write <rs:require call="{functions}" {clause}/> in place of this policy"#
        )
    }
}
