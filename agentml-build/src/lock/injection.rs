//! Nothing that may hold untrusted text in a stored conversation has come to count as trusted.

use std::collections::BTreeSet;

use super::format::{Entry, State, Tainted};
use super::present::Present;
use super::release::{Faults, Release};
use crate::analysis::values::Place;
use crate::parse::syntax::Clause;

fn line(present: &Present<'_>) -> Option<Tainted> {
    let (injection, id) = (present.plan.proofs.injection.as_ref()?, present.id);
    let variables = present.chart.variables.iter().enumerate();
    let variables = variables.filter(|(at, own)| {
        own.local.is_none() && injection.tainted.reaches(Place::Variable(id, *at))
    });
    let exposed = |chat| {
        let (leaves, sheltered) = (present.graph.leaves(0), &injection.sheltered[&(id, chat)]);
        present
            .names(leaves.filter(|leaf| present.stored.contains(leaf) && !sheltered.contains(leaf)))
    };
    let chats = present.document.chats.iter().enumerate();
    Some(Tainted {
        variables: variables.map(|(_, own)| own.name.clone()).collect(),
        chats: chats.map(|(position, chat)| (chat.id.clone(), exposed(position))).collect(),
    })
}

pub(super) fn describe(present: &Present<'_>) -> Vec<Entry> {
    Vec::from_iter(line(present).map(Entry::Tainted))
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let present = release.present;
    let mut policies = present.plan.analysis.call_policies();
    let policy = policies.find(|(_, own)| matches!(own.clause, Clause::Trusted(_)));
    let (Some((_, policy)), Some(now)) = (policy, line(present)) else { return };
    let Some((old, at)) = release.all::<Tainted>().next() else {
        if let Some((_, at)) = release.all::<State>().next() {
            faults.bypass(at, policy.span, "what stored conversations hold was not followed for untrusted text, and counts as this document says".to_owned());
        }
        return;
    };
    for name in &old.variables {
        let Some(variable) = present.variable(name).map(|own| &present.chart.variables[own]) else {
            continue;
        };
        if !now.variables.contains(&variable.name) {
            let message = format!(
                "`{name}` may hold untrusted text in a stored conversation, and now counts as trusted"
            );
            faults.strand(
                at,
                variable.span,
                message,
                format!(r#"use a variable of a new name, and write rs:dropped="{name}""#),
            );
        }
    }
    for chat in &present.document.chats {
        let exposed = |line: &Tainted| {
            line.chats.get(&chat.id).map_or(BTreeSet::new(), |own| present.states(own))
        };
        if let Some(&leaf) =
            (&exposed(old) - &exposed(&now)).iter().find(|own| present.stored.contains(own))
        {
            let state = present.name(leaf);
            let message = format!(
                "the chat `{}` may have read untrusted text in a conversation that is stored in `{state}`, and now counts as clean there",
                chat.id
            );
            faults.strand(
                at,
                chat.span,
                message,
                format!("give the place of `{state}` to a state with a new id"),
            );
        }
    }
}
