//! Holding the names in a file of cases to those that the agent has. A misspelt one could make a check that never fails.

use std::collections::BTreeSet;

use agentml_runtime::__private::has_prefix;
use agentml_runtime::__private::trial::{CallableKind, Catalog};
use anyhow::{Error, Result, bail, ensure};

use super::{Action, Case, Expectations, Scene, Sought, Step, Suite};
use crate::expression::{CALLS, Expression, OUTPUT, REPLY};
use crate::pattern::{Shape, collect_fields};
use crate::trial::check;
use crate::yaml::{Node, Word};

/// An error lists no more mistakes than this.
const MAX_MISTAKES: usize = 50;

struct Admission<'a> {
    catalog: &'a Catalog,
    /// The fields that any of the agent's schemas has.
    vocabulary: BTreeSet<String>,
    mistakes: Vec<Error>,
}

/// The error has a line for each mistake.
pub(crate) fn admit(suite: &Suite, catalog: &Catalog) -> Result<()> {
    let mut vocabulary = BTreeSet::new();
    let events = catalog.events.values().filter_map(|event| event.schema.as_ref());
    let calls = catalog.calls.values().flat_map(|call| call.arguments.iter().chain(&call.result));
    for schema in events.chain(calls).chain(&catalog.contents).chain(&catalog.outputs) {
        collect_fields(schema, &mut vocabulary);
    }
    let mut admission = Admission { catalog, vocabulary, mistakes: Vec::new() };
    admission.scene(&suite.shared);
    suite.cases.iter().for_each(|case| admission.case(case));

    let mut seen = BTreeSet::new();
    let mistakes = admission.mistakes.iter().map(ToString::to_string);
    // Cases that share an anchor or a file share its mistakes.
    let mistakes: Vec<_> =
        mistakes.filter(|own| seen.insert(own.clone())).take(MAX_MISTAKES).collect();
    ensure!(mistakes.is_empty(), mistakes.join("\n"));
    Ok(())
}

impl Admission<'_> {
    fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        admit: impl Fn(&Self, T) -> Result<()>,
    ) {
        for item in items {
            self.mistakes.extend(admit(self, item).err());
        }
    }

    fn case(&mut self, case: &Case) {
        self.each(self.catalog.is_extraction.then_some(case), |_, case| extraction(case));
        self.scene(&case.scene);
        self.each(&case.steps, Self::step);
        self.each(case.persona.iter().flat_map(|persona| &persona.role), Self::role);

        let Expectations { events, never_events, calls, never_calls, .. } = &case.expect;
        self.each(events.iter().chain(never_events), Self::event);
        self.each(calls.iter().chain(never_calls), Self::call);
        self.each(&case.expect.states, |this, state| among(state, "a state", &this.catalog.states));
        self.each(&case.expect.output, Self::output);
        self.each(&case.expect.conditions, Self::condition);
    }

    fn scene(&mut self, scene: &Scene) {
        self.each([&scene.tools], |this, tools| tools.admit(&this.catalog.calls));
        self.each(&scene.data, |this, (name, _)| {
            among(name, "a variable", this.catalog.variables.keys())
        });
        self.each(&scene.approvals, |this, (role, _)| this.approver(role));
    }

    fn step(&self, step: &Step) -> Result<()> {
        match &step.action {
            Action::Say { role, .. } => role.iter().try_for_each(|role| self.role(role)),
            Action::Send { event, data } => self.sending(event, data.as_ref()),
            Action::Judge { role, .. } => self.approver(role),
            Action::Wait(_) => Ok(()),
        }
    }

    fn role(&self, role: &Word) -> Result<()> {
        let senders = self.catalog.events.values().filter_map(|event| event.sender.as_ref());
        among(role, "a role", senders.chain(&self.catalog.approvers).collect::<BTreeSet<_>>())
    }

    fn approver(&self, role: &Word) -> Result<()> {
        among(role, "a role that is asked for approvals", &self.catalog.approvers)
    }

    fn sending(&self, name: &Word, data: Option<&Node>) -> Result<()> {
        let sendable = self.catalog.events.iter().filter(|(_, event)| event.sender.is_some());
        // The longest name that fits is the last.
        let Some((_, event)) = sendable.clone().rfind(|(own, _)| has_prefix(&name.text, own))
        else {
            return Err(
                name.unknown("an event that a person can send", sendable.map(|(own, _)| own))
            );
        };
        check(&data.map(Node::to_json).unwrap_or_default(), event.schema.as_ref()).map_err(
            |reason| {
                name.place.error(format_args!("the `data` does not fit `{}`: {reason}", name.text))
            },
        )
    }

    fn event(&self, Sought { name, data }: &Sought) -> Result<()> {
        // These can have longer names than a chart takes them by.
        let Catalog { events, own_events, .. } = self.catalog;
        let is_own = own_events.iter().any(|own| has_prefix(own, &name.text));
        let meant = events.iter().filter(|(own, _)| {
            has_prefix(own, &name.text) || (is_own && has_prefix(&name.text, own))
        });
        if meant.clone().next().is_none() {
            let is_taken = |name: &&String| events.keys().any(|own| has_prefix(name, own));
            let known: BTreeSet<_> =
                own_events.iter().filter(is_taken).chain(events.keys()).collect();
            return Err(name.unknown("an event of the agent's", known));
        }
        let schemas: Vec<_> = meant.filter_map(|(_, event)| event.schema.clone()).collect();
        data.iter().try_for_each(|data| self.pattern(data, &format!("`{}`", name.text), &schemas))
    }

    fn call(&self, Sought { name, data }: &Sought) -> Result<()> {
        let calls = &self.catalog.calls;
        match calls.get(&name.text) {
            None => Err(name.unknown("a tool or a function of the agent's", calls.keys())),
            Some(call) if call.kind == CallableKind::Lookup => {
                bail!(name.place.error(format_args!(
                    "only an `<rs:let>` calls `{}`, and such a look-up does not count as a call",
                    name.text
                )))
            }
            Some(call) => data.iter().try_for_each(|data| {
                self.pattern(data, &format!("`{}`", name.text), &call.arguments)
            }),
        }
    }

    fn output(&self, output: &Node) -> Result<()> {
        let has_output = !self.catalog.outputs.is_empty();
        ensure!(
            has_output,
            output.place.error("the agent has no output, since no final state has `<donedata>`")
        );
        self.pattern(output, "the output", &self.catalog.outputs)
    }

    /// What the agent never has is no name either, since it would always be empty.
    fn condition(&self, condition: &Expression) -> Result<()> {
        let Catalog { variables, outputs, has_chats, calls, .. } = self.catalog;
        let own = [(OUTPUT, !outputs.is_empty()), (REPLY, *has_chats), (CALLS, !calls.is_empty())];
        let own = own.into_iter().filter_map(|(name, is_there)| is_there.then_some(name));
        condition.admit(&variables.keys().map(String::as_str).chain(own).collect::<Vec<_>>())
    }

    fn pattern(&self, pattern: &Node, owner: &str, schemas: &[serde_json::Value]) -> Result<()> {
        Shape { owner, schemas, vocabulary: Some(&self.vocabulary) }.admit(pattern)
    }
}

fn among<'a>(
    name: &Word,
    what: &str,
    known: impl IntoIterator<Item = &'a String> + Clone,
) -> Result<()> {
    match known.clone().into_iter().any(|own| *own == name.text) {
        true => Ok(()),
        false => Err(name.unknown(what, known)),
    }
}

fn extraction(case: &Case) -> Result<()> {
    let is_one_text = matches!(case.steps[..], [Step { action: Action::Say { .. }, .. }]);
    let place = &case.name.place;
    ensure!(
        is_one_text && case.persona.is_none(),
        place.error("an extraction takes one text as its `steps`, and no `persona`")
    );
    ensure!(
        case.expect.max_stops.is_none(),
        place.error("nothing stops an extraction, so `max_stops` checks nothing")
    );
    Ok(())
}
