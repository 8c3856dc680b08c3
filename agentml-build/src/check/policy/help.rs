//! How to get the permit that a run lacks.

use super::Proof;
use super::edits::{Doubt, Edit};
use super::permits::{Fact, Note};
use super::writes::CoveredWrite;
use crate::analysis::certain::{Candidate, Cause};
use crate::analysis::paths::{Entry, Trail};
use crate::parse::syntax::{Site, TransitionId};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Text;

impl Proof<'_> {
    pub(super) fn name(self, variable: VariableId) -> String {
        self.graph().chart.variables[variable].name.clone()
    }

    /// The help for a run that enters the guarded state without a permit.
    pub(super) fn how_to_mend(self, trail: &Trail<Note<'_>>) -> String {
        let mut notes = trail.notes().peekable();
        while let Some(note) = notes.next() {
            return match note {
                Note::Stale(approval) => self.how_to_bind(approval),
                Note::Doubt(edit, doubt) => self.how_to_copy(edit, doubt),
                Note::Impostor(transition) => self.how_to_tell_apart(transition),
                // Only a write that comes after a grant has revoked anything.
                Note::Write(_, variable) if notes.any(|note| matches!(note, Note::Grant(_))) => {
                    format!(
                        "write `{}` before the permit is granted, or let the approval's own transition copy it \
                     unchanged from the payload",
                        self.name(variable)
                    )
                }
                Note::Write(..) | Note::Spend(_) => break,
                _ => continue,
            };
        }
        self.how_to_get_a_permit()
    }

    /// The help for a transition that tests the payload, and then copies it to a variable of `unless`.
    pub(super) fn how_to_route(self, entry: Entry) -> Option<String> {
        let (graph, Entry::By(id)) = (self.graph(), entry) else { return None };
        let unless = self.rule.unless.filter(|_| self.grants[id].approval.is_none())?;
        graph.chart.guard(id)?.descendants().find(|term| matches!(term.kind, Kind::Payload))?;
        let write = self.writes.iter().find(|write| {
            write.site == Site::Transition(id)
                && unless.variables().any(|own| own == write.variable)
        })?;
        Some(format!(
            "a `cond` on the payload says nothing of `{}`; let this transition lead to a new state, and test \
             the variable there, in a transition with no `event`",
            self.name(write.variable)
        ))
    }

    /// The help for a write while the guarded state is active.
    pub(super) fn how_to_move(self, write: &CoveredWrite) -> String {
        let (name, state) = (self.name(write.variable), self.guarded_id());
        let mut edits =
            self.grants.iter().flat_map(|grant| &grant.approval).flat_map(|own| &own.edits);
        match edits.any(|edit| edit.location == write.expression) {
            true => format!("move the assignment to `{name}` into the approval's transition"),
            false => format!(
                "write `{name}` before the permit is granted, or after all that `{state}` calls"
            ),
        }
    }

    fn how_to_get_a_permit(self) -> String {
        let expressions = &self.graph().document.expressions;
        let approval = self.policy.approval.as_ref();
        let approval = approval
            .map(|own| format!("a transition on `{}` alone", Text::join(&own.events, "` or `")));
        let guard = self.policy.unless.map(|unless| expressions[unless].text.trimmed());
        let guard = guard.map(|unless| format!("a `cond` that implies `{unless}`"));
        let ways: Vec<_> = approval.into_iter().chain(guard).collect();
        let may_be_unset = |&variable: &VariableId| {
            self.certain.variable(variable).iter().any(Candidate::is_nullish)
        };
        let unset = self.rule.unless.into_iter().flat_map(Term::variables).find(may_be_unset);
        let unset = unset.map(|variable| {
            format!("; a guard that fails says nothing of `{}`, unless that has a schema and a first value", self.name(variable))
        });
        let may_be_given = |&variable: &VariableId| {
            self.certain.is_constant(variable)
                && self.graph().chart.variables[variable].schema.is_some()
        };
        let given = self.rule.unless.into_iter().flat_map(Term::variables).find(may_be_given);
        let given = given.map(|variable| {
            format!(
                "; `{}` has a schema, so a conversation may start with another value of it",
                self.name(variable)
            )
        });
        format!(
            "each entry needs {} before it{}",
            ways.join(" or "),
            unset.or(given).unwrap_or_default()
        )
    }

    fn how_to_bind(self, transition: TransitionId) -> String {
        let graph = self.graph();
        let is_stale = |variable: &VariableId| {
            let mut leaves = graph.leaves(graph.source(transition));
            leaves.any(|leaf| self.paths.may_hold(leaf, Fact::Stale(*variable)))
        };
        let unbound = self.grants[transition].approval.iter().flat_map(|own| &own.unbound);
        let stale: Vec<_> = unbound.copied().filter(is_stale).collect();
        let names: Vec<_> = stale.iter().map(|&variable| self.name(variable)).collect();
        format!(
            "`{}` can change once the wait has begun, so the approval must say what it is for: have its \
             schema name {}, required unless the variable can be unset, and put `{}` in its `cond`",
            names.join("` and `"),
            if names.len() == 1 { "a field of that name" } else { "fields of those names" },
            stale
                .iter()
                .map(|&own| self.comparison(&self.name(own), own))
                .collect::<Vec<_>>()
                .join(" && ")
        )
    }

    /// A test that the payload's `field` equals a variable.
    pub(super) fn comparison(self, field: &str, variable: VariableId) -> String {
        let name = self.name(variable);
        match self.certain.variable(variable).iter().all(Candidate::is_primitive) {
            true => format!("_event.data.{field} === {name}"),
            false => format!("Same(_event.data.{field}, {name})"),
        }
    }

    fn how_to_copy(self, edit: &Edit, doubt: Doubt) -> String {
        let location = self.graph().document.expressions[edit.location].text.trimmed();
        let field =
            edit.field.iter().fold("_event.data".to_owned(), |path, key| format!("{path}.{key}"));
        match doubt {
            Doubt::CutOff(_) => format!("put the assignment to `{location}` first in its block"),
            Doubt::PassedBy(_) => format!(
                "always assign `{field}` to `{location}`, or `{field} ?? {location}` if it is optional; \
                 test anything else in the transition's `cond`"
            ),
            Doubt::Fails(Cause::Missing) => format!(
                "give the approval a schema that requires `{field}`, or one that allows it and assign \
                 `{field} ?? {location}`"
            ),
            Doubt::Fails(_) => format!(
                "give `{field}` and `{location}` the same schema, so that the approval is refused where \
                 the variable could not take it"
            ),
        }
    }

    fn how_to_tell_apart(self, transition: TransitionId) -> String {
        let name = self.grants[transition].impostor.map_or("", |event| &event.name);
        let document = self.graph().document;
        let siblings = &document.states[self.graph().source(transition)].transitions;
        let takes_it_later = siblings.iter().any(|&id| {
            id > transition
                && document.transitions[id].events.iter().any(|own| own.as_str() == name)
        });
        let remedy = match takes_it_later {
            true => {
                "move your transition on it before that one, with no `cond` or `schema`".to_owned()
            }
            false => format!(
                "take it first, with `<transition event=\"{name}\"/>` before that transition"
            ),
        };
        format!("`{name}` would count as the approval; {remedy}")
    }
}
