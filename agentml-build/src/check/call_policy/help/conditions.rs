//! How to meet `holds` and `by`.

use super::super::conditions::argument;
use super::super::{Owned, Prover};
use super::either;
use crate::analysis::call_routes::{Route, Via};
use crate::analysis::injection::Path;
use crate::parse::syntax::{Clause, DocumentId, ExprId};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term};
use crate::source::{Text, as_attribute};

/// Each `_args.NAME` in a policy's condition, with that name.
fn arguments_in(condition: &Term) -> impl Iterator<Item = (&Term, &str)> {
    condition.descendants().filter_map(|part| match part.as_member()? {
        (Term { kind: Kind::Args, .. }, name) => Some((part, name)),
        _ => None,
    })
}

/// Each longest run of fixed keys from `_args` in a policy's condition, in order, with what it is for a call.
fn parts_in<'t>(term: &'t Term, args: &Term) -> Vec<(&'t Term, Term)> {
    match argument(term, args) {
        Some(value) => vec![(term, value)],
        None => term.children().into_iter().flat_map(|child| parts_in(child, args)).collect(),
    }
}

/// Code for an argument of `route`, which can stand as an operand.
fn source_of(value: &Term, route: &Route<'_>, chart: &Chart) -> String {
    if let Some(path) = Path::of(value) {
        return path.text(chart);
    } else if let Some(constant) = value.constant() {
        return constant.to_string();
    } else if let Some((object, key)) = value.as_member() {
        return format!("{}.{key}", source_of(object, route, chart));
    }
    let mut sources =
        route.call.arguments.iter().map(|own| &chart.document.expressions[own.value].text);
    let source = sources.find(|own| own.span().contains(value.span));
    source.map_or("undefined".to_owned(), |own| {
        format!("({})", own.at(value.span.start..value.span.end))
    })
}

impl<'a> Prover<'a> {
    /// A policy's condition as the chart of `route` would write it there, if it can.
    fn in_own_words(&self, id: DocumentId, condition: ExprId, route: &Route<'_>) -> Option<String> {
        let (owner, chart) = (&self.analysis.charts[id], &self.analysis.charts[route.chart]);
        let (text, term) =
            (&owner.document.expressions[condition].text, &owner.code[condition].term);
        if id != route.chart && term.reads_its_chart() {
            return None;
        }
        let (mut words, mut end) = (String::new(), text.span().start);
        for (part, value) in parts_in(term, &route.args) {
            words = words + text.at(end..part.span.start) + &source_of(&value, route, chart);
            end = part.span.end;
        }
        Some(words + text.at(end..text.span().end))
    }

    pub(super) fn how_to_show(
        &self,
        (id, _): Owned<'_>,
        condition: ExprId,
        blamed: &Route<'a>,
    ) -> String {
        let owner = &self.analysis.charts[id];
        let term = &owner.code[condition].term;
        let names: Vec<_> = arguments_in(term).map(|(_, name)| name).collect();
        let route = if term.reads_its_chart() { blamed } else { &self.handed_on(blamed, &names) };
        let Some(code) = self.in_own_words(id, condition, route) else {
            let code = as_attribute(owner.document.expressions[condition].text.as_str());
            return match names.is_empty() && self.analysis.calls.is_always_under(route.chart, id) {
                true => format!("have the parent enter the state that starts this child only with cond={code}, and leave it to change those variables"),
                false => "a call in one chart cannot be checked against another's variables: give them to it as params, and move the policy there".to_owned(),
            };
        };
        let chart = &self.analysis.charts[route.chart];
        let text = |own: ExprId| chart.document.expressions[own].text.trimmed();
        let each = route
            .call
            .each()
            .map(|each| format!("{}.every({} => {code})", text(each.items), text(each.item)));
        let (code, state) = (as_attribute(&each.unwrap_or(code)), &chart.states.ids[route.state]);
        match route.via {
            Via::Tool(_) => format!(
                r#"add <rs:check cond={code} reason="…"/> to {}, after its lets"#,
                self.the_tool(route, blamed)
            ),
            Via::Let(..) => format!(r#"add <rs:check cond={code} reason="…"/> before this let"#),
            Via::Element => format!("put this element in <if cond={code}>"),
            Via::Invoke => format!(
                "enter `{state}` only by a transition with cond={code}, and change none of its variables from there on"
            ),
        }
    }

    pub(super) fn how_to_approve(
        &self,
        owned: Owned<'_>,
        by: &[Text],
        unless: Option<ExprId>,
        route: &Route<'a>,
    ) -> String {
        let Via::Tool(tool) = route.via else {
            let start = self.analysis.calls.starting(route.chart).find_map(|own| own.tool);
            let or = (unless.map(|unless| self.how_to_show(owned, unless, route))).or(start.map(
                |(tool, _)| {
                    format!(
                        r#"put the policy on the tool that leads to it, with call="{}""#,
                        tool.name
                    )
                },
            ));
            return format!(
                "only a tool's own call can be approved: remove this one{}",
                or.map(|own| format!(", or {own}")).unwrap_or_default()
            );
        };
        let approvals = &self.analysis.charts[route.chart].document.tools[tool].approvals;
        let unless = unless.and_then(|own| self.in_own_words(owned.0, own, route));
        let unless = unless.map(|code| format!("unless={}", as_attribute(&code)));
        let is_named = |role: &Text| by.iter().any(|own| own.as_str() == role.as_str());
        let has_theirs = approvals.iter().any(|own| own.by.iter().all(is_named));
        match (has_theirs, approvals.iter().find(|own| own.by.iter().any(is_named)), unless) {
            (true, _, Some(unless)) => format!(
                "write {unless} on this tool's <rs:approve>, or a condition that implies it"
            ),
            (true, _, None) => "remove `unless` from this tool's <rs:approve>".to_owned(),
            (false, Some(wider), _) => {
                let others: Vec<_> =
                    wider.by.iter().filter(|role| !is_named(role)).cloned().collect();
                let is_needed = |(_, policy): Owned<'_>| {
                    route.name.as_ref().is_some_and(|own| policy.names(own))
                        && matches!(&policy.clause, Clause::Approved { by, .. } if !by.iter().any(is_named))
                };
                match self.analysis.call_policies().any(is_needed) {
                    true => format!(
                        r#"one role's answer meets an <rs:approve>, so have one for each policy: for this, <rs:approve by="{}"/>"#,
                        Text::join(by, " ")
                    ),
                    false => format!(
                        "take {} out of the `by` of this tool's <rs:approve>",
                        either(&others)
                    ),
                }
            }
            (false, None, unless) => {
                let unless = unless.map(|own| format!(" {own}")).unwrap_or_default();
                format!(r#"add <rs:approve by="{}"{unless}/> to this tool"#, Text::join(by, " "))
            }
        }
    }
}
