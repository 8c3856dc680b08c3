//! The approval's payload says nothing, of the values or of the verdict, that the chart ignores.

use std::collections::BTreeSet;

use super::words::{ends_in, words};
use crate::analysis::certain::{Candidate, Presence, Setting, payload_keys};
use crate::analysis::premises::Premises;
use crate::check::policy::Proof;
use crate::check::policy::grants::Approval;
use crate::diagnostic::Report;
use crate::parse::syntax::{Site, Written};
use crate::resolve::code::term::{Kind, Term, VariableId};

/// The last word in the name of a field that says how much.
const AMOUNTS: &str = "amount cents price sum total";
/// The last word in the name of a field, or in one of its values, that gives a verdict.
const VERDICTS: &str = "accept accepted agree agreed allow allowed approval approve approved authorised \
    authorized confirm confirmed decision decline declined denied deny grant granted no ok refuse refused \
    reject rejected verdict yes";

impl<'a> Proof<'a> {
    pub(super) fn check_payload(self, approval: &'a Approval, report: &mut Report) {
        let (chart, transition) = (self.graph().chart, approval.transition);
        let premises = Premises::of(chart, self.analysis.schemas, self.certain, transition);
        let (own, kept) = (self.certain.choosing(transition), self.kept(approval));
        let span = chart.document.transitions[transition].span;

        // A payload that misses another transition's schema falls to this one, if that is open.
        let is_closed = own.payload_at(&[]).iter().all(Candidate::is_closed);
        let siblings = &chart.document.states[self.graph().source(transition)].transitions;
        let others =
            siblings.iter().filter(|&&id| !is_closed && self.grants[id].approval.is_some());
        let mut seen = BTreeSet::new();
        for setting in [own.clone()].into_iter().chain(others.map(|&id| self.certain.choosing(id)))
        {
            for path in field_paths(&setting).into_iter().filter(|path| seen.insert(path.clone())) {
                if kept.iter().any(|term| reads(term, &path)) {
                    continue;
                }
                let mut values = setting.payload_at(&path);
                values.retain(|value| !value.is_nullish());
                let (field, last) = (path.join("."), path[path.len() - 1]);
                let mut claims = premises.claims();
                let subject =
                    approval.unbound.iter().find(|&&own| self.is_about(last, &values, own));
                if let Some(&variable) = subject {
                    if claims.any(|(guard, holds)| self.binds(guard, holds, &path, &own)) {
                        continue;
                    }
                    let name = self.name(variable);
                    let message = format!(
                        "the approval's `{field}` need not equal `{name}`, so it may approve another value"
                    );
                    let help = match field_paths(&own).contains(&path) {
                        true => {
                            let may_be_missing =
                                own.payload_at(&path).iter().any(Candidate::is_nullish);
                            let missing = format!("_event.data.{field} === undefined || ");
                            let missing = if may_be_missing { &*missing } else { "" };
                            format!(
                                "put `{missing}{}` in its `cond`",
                                self.comparison(&field, variable)
                            )
                        }
                        false => r#"give its schema `"additionalProperties": false`"#.to_owned(),
                    };
                    self.caution(span, message, report).help(help);
                } else if is_verdict(last, &values)
                    && !claims.any(|(guard, _)| tests(guard, &path, &values))
                {
                    let message =
                        format!("this grants a permit whatever the approval's `{field}` says");
                    let help = format!(
                        "compare `_event.data.{field}` with the value that means yes, in its `cond`"
                    );
                    self.caution(span, message, report).help(help);
                }
            }
        }
    }

    /// The values that an approval stores where they matter: in covered variables, or in those that a guard reads.
    fn kept(self, approval: &Approval) -> Vec<&'a Term> {
        let (chart, transition) = (self.graph().chart, approval.transition);
        let guards = (0..chart.document.transitions.len()).filter_map(|id| chart.guard(id));
        let tested: BTreeSet<_> = guards.flat_map(Term::variables).collect();
        let kept = chart.document.writes.iter().filter_map(|write| {
            let Written::Expr(value) = write.value else { return None };
            let variable = chart.code[write.location].term.root_variable()?;
            let is_own = chart.document.expressions[value].site == Site::Transition(transition);
            (is_own && tested.contains(&variable)).then(|| &chart.code[value].term)
        });
        let copied = approval.edits.iter().map(|edit| &chart.code[edit.value].term);
        kept.chain(copied).collect()
    }

    /// Whether, if `test` gives this answer, the field at `path` is missing or allows a covered value.
    fn binds(self, test: &'a Term, holds: bool, path: &[&str], setting: &Setting<'a>) -> bool {
        let is_covered = |term: &Term| term.variables().any(|own| self.rule.covered.contains(&own));
        let presence = if holds { Presence::of_failed(test) } else { Presence::of(test) };
        match (&test.kind, holds) {
            (Kind::Unary("!", inner), _) => self.binds(inner, !holds, path, setting),
            (Kind::Binary("&&", one, other), true) | (Kind::Binary("||", one, other), false) => {
                self.binds(one, holds, path, setting) || self.binds(other, holds, path, setting)
            }
            (Kind::Binary("&&" | "||", one, other), _) => {
                self.binds(one, holds, path, setting) && self.binds(other, holds, path, setting)
            }
            _ if let Some(presence) = presence => {
                path.starts_with(&presence.path)
                    && setting
                        .payload_at(&presence.path)
                        .iter()
                        .all(|value| presence.lets_pass(value))
            }
            (Kind::Binary("===" | "==", ..), false) | (Kind::Binary("!==" | "!=", ..), true) => {
                false
            }
            // Paying less than was approved does no harm.
            (
                Kind::Binary("<" | "<=", lesser, greater)
                | Kind::Binary(">" | ">=", greater, lesser),
                _,
            ) => {
                let (paid, approved) = if holds { (lesser, greater) } else { (greater, lesser) };
                is_covered(paid) && reads(approved, path)
            }
            (Kind::Opaque(_), _) => reads(test, path),
            _ => reads(test, path) && is_covered(test),
        }
    }

    /// Whether a field of the approval seems to give the value of `variable`.
    fn is_about(self, field: &str, values: &[Candidate<'_>], variable: VariableId) -> bool {
        let (name, held) = (self.name(variable), self.certain.variable(variable));
        let stem = |name: &str| {
            let mut words = words(name);
            words.retain(|word| !matches!(word.as_str(), "id" | "number" | "no"));
            words
        };
        let are_amounts = ends_in(field, AMOUNTS)
            && values.iter().all(Candidate::is_number)
            && held.iter().any(Candidate::is_number);
        let is_part = held.iter().filter_map(Candidate::fields).flatten().any(|own| own == field);
        let is_named_alike =
            field == name || (stem(field) == stem(&name) && !stem(field).is_empty());
        // An object is judged by its fields.
        values.iter().all(|value| value.fields().is_none())
            && (is_named_alike || are_amounts || is_part)
    }
}

/// The payload's fields, and the fields of those.
fn field_paths<'a>(setting: &Setting<'a>) -> Vec<Vec<&'a str>> {
    let below = |path: &[&'a str]| {
        let values = setting.payload_at(path);
        let fields = values.iter().filter_map(Candidate::fields).flatten();
        fields.map(|field| [path, &[field]].concat()).collect::<Vec<_>>()
    };
    below(&[]).into_iter().flat_map(|path| below(&path).into_iter().chain([path])).collect()
}

/// Whether `term` reads the field at `path`, a part of it, or what holds it.
fn reads(term: &Term, path: &[&str]) -> bool {
    let mut keys = term.payload_reads().filter_map(|(read, _)| payload_keys(read));
    keys.any(|keys| keys.iter().zip(path).all(|(one, other)| one == other))
}

/// Whether `guard` can tell these values of the field apart. Taken for a boolean, "no" is as true as "yes".
fn tests(guard: &Term, path: &[&str], values: &[Candidate<'_>]) -> bool {
    let are_words = values.iter().all(|value| value.kind() == Some("string"));
    guard.payload_reads().any(|(read, user)| {
        let is_bare = user.is_none_or(|user| {
            matches!(user.kind, Kind::Binary("&&" | "||", ..) | Kind::Unary("!", _))
        });
        reads(read, path) && !(are_words && is_bare)
    })
}

/// Whether a field with these values seems to say yes or no.
fn is_verdict(field: &str, values: &[Candidate<'_>]) -> bool {
    let says_so = |value: &Candidate<'_>| match value {
        Candidate::Constant(constant) => ends_in(constant.as_str().unwrap_or(field), VERDICTS),
        _ => false,
    };
    values.len() > 1
        && values.iter().all(|own| matches!(own, Candidate::Constant(_)))
        && values.iter().any(says_so)
}
