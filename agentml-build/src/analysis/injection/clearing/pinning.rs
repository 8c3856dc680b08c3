//! The tests that pin a value down: once one has passed, the value is one of some trusted ones.

use super::super::path::{Path, Subject};
use super::{Clearing, MAX_VISITS};
use crate::analysis::call_routes::Route;
use crate::analysis::certain::{Candidate, Setting};
use crate::parse::syntax::{ExprId, Site, Written};
use crate::resolve::code::term::{Kind, Term};

impl<'a> Clearing<'a, '_> {
    /// Whether the premises pin `path` down to a trusted value.
    pub(crate) fn pins(&self, path: &Path) -> bool {
        let mut premises = self.premises.iter();
        premises.any(|&(term, holds)| self.is_pinned_by(term, holds, Subject::Path(path), 0))
    }

    /// Whether the premises pin down the part of the event's payload that `path` is, once it has been given `value`.
    pub(crate) fn pins_copy(&self, value: &Term, path: &Path) -> bool {
        let Some(steps) = value.payload_path() else { return false };
        let keys = steps.iter().map(|step| step.key.to_owned()).chain(path.keys.clone());
        let keys: Vec<_> = keys.collect();
        // A script could change the payload after the guard.
        let (chart, subject) = (self.chart(), Subject::Field(&keys, path.item.as_deref()));
        let mut code = chart.document.expressions.iter().zip(&chart.code);
        !code.any(|(own, code)| {
            code.may_alter()
                && code.needs_script.is_some()
                && matches!(own.site, Site::Transition(_) | Site::Exit(_))
        }) && (self.premises.iter())
            .any(|&(term, holds)| self.is_pinned_by(term, holds, subject, 0))
    }

    /// Whether `value` is a part of the item of an `rs:each`, whose list has been filtered by a test that pins it down.
    pub(super) fn is_filtered(&self, route: &Route<'_>, value: &Term) -> bool {
        let (Some(each), Some(path)) = (route.call.each(), Path::of(value)) else { return false };
        let (item, list) =
            (&self.chart().code[each.item].term, &self.chart().code[each.items].term);
        item.root_variable() == Some(path.variable)
            && matches!(&list.kind, Kind::Method { builtin, .. } if builtin.name == "filter")
            && (list.callback())
                .is_some_and(|test| self.is_pinned_by(test, true, Subject::Item(0, &path.keys), 1))
    }

    /// `term`, or what it stands for if it is the name of a let.
    fn meaning(&self, term: &'a Term) -> &'a Term {
        let Kind::Variable(variable) = term.kind else { return term };
        self.let_value(variable).map_or(term, |own| self.meaning(&self.chart().code[own].term))
    }

    /// `level` is that of the next arrow function in `term`.
    fn is_pinned_by(
        &self,
        term: &'a Term,
        holds: bool,
        subject: Subject<'_>,
        level: usize,
    ) -> bool {
        forces(term, holds, &mut |term, holds| self.is_pinned_by_test(term, holds, subject, level))
    }

    fn is_pinned_by_test(
        &self,
        test: &'a Term,
        holds: bool,
        subject: Subject<'_>,
        level: usize,
    ) -> bool {
        let is_trusted = |term: &Term| self.is_trusted(term, subject);
        let is_subject = |term| subject.is(term) || subject.is(self.meaning(term));
        let is_pair = |one, other| {
            (is_subject(one) && is_trusted(other)) || (is_subject(other) && is_trusted(one))
        };
        let is_among =
            |list: &'a Term, item| is_subject(item) && self.is_array(list) && is_trusted(list);
        match (&test.kind, holds, subject) {
            (Kind::Untainted, true, Subject::Path(path)) if !self.is_untainted.replace(true) => {
                let is_clean = self.doubt_path(path).is_none();
                self.is_untainted.set(false);
                is_clean
            }
            // No gate enforces `trusted`, so a comparison counts only if no script can have changed its meaning.
            _ if self.is_tampered_with => false,
            (Kind::Binary("===", left, right), true, _)
            | (Kind::Binary("!==", left, right), false, _)
                if is_pair(left, right) =>
            {
                true
            }
            (Kind::Binary(operator @ ("!==" | "!="), found, missing), true, _)
            | (Kind::Binary(operator @ ("===" | "=="), found, missing), false, _)
                if (matches!(missing.kind, Kind::Undefined)
                    || (matches!(*operator, "!=" | "==")
                        && missing.constant().is_some_and(|own| own.is_null())))
                    && matches!(&self.meaning(found).kind, Kind::Method { builtin, .. } if builtin.name == "find") =>
            {
                self.is_pinned_by(found, true, subject, level)
            }
            (Kind::Binary("in", key, object), true, _) => is_subject(key) && is_trusted(object),
            // Each let can name the last one twice.
            (&Kind::Variable(own), ..) if level == 0 && self.visits.get() < MAX_VISITS => {
                self.visits.update(|visits| visits + 1);
                let value = self.let_value(own).map(|it| &self.chart().code[it].term);
                value.is_some_and(|value| self.is_pinned_by(value, holds, subject, level))
            }
            (Kind::Binary(..), ..) => {
                found_item(test, holds).is_some_and(|(list, item)| is_among(list, item))
            }
            (Kind::Function(builtin, arguments), true, _) => {
                builtin.name == "Same"
                    && matches!(&arguments[..], [one, other] if is_pair(one, other))
            }
            (Kind::Method { builtin, this, arguments, .. }, true, _) => {
                match (builtin.name, test.callback(), &arguments[..]) {
                    ("includes", _, [item]) => is_among(this, item),
                    ("hasOwnProperty", _, [key]) => is_subject(key) && is_trusted(this),
                    ("some" | "find", Some(body), _) => {
                        is_trusted(this) && self.is_pinned_by(body, true, subject, level + 1)
                    }
                    ("every", Some(body), _) => subject
                        .item_of(this, level)
                        .or_else(|| subject.item_of(self.meaning(this), level))
                        .is_some_and(|item| self.is_pinned_by(body, true, item, level + 1)),
                    _ => false,
                }
            }
            _ => false,
        }
    }

    /// The parameters of arrow functions are items of trusted arrays, but for the one that is the subject.
    fn is_trusted(&self, term: &Term, subject: Subject<'_>) -> bool {
        let is_known = |part: &Term| match (&part.kind, subject) {
            (Kind::Parameter { level, .. }, Subject::Item(own, _)) => *level > own,
            _ => part.is_plain(),
        };
        term.descendants().all(is_known) && self.doubt_of(term).is_none()
    }

    /// A string also `includes` things, which need not be whole values of it.
    pub(crate) fn is_array(&self, term: &'a Term) -> bool {
        let fits = |values: Vec<Candidate<'_>>| {
            values.iter().all(|own| own.is_nullish() || own.kind() == Some("array"))
        };
        let chart = self.chart();
        match &term.kind {
            Kind::Function(builtin, _) => matches!(builtin.name, "Object.keys" | "Object.values"),
            Kind::Method { builtin, .. } if matches!(builtin.name, "map" | "filter" | "split") => true,
            Kind::Method { builtin, this, .. } => matches!(builtin.name, "concat" | "slice") && self.is_array(this),
            _ if self.certain.value(term, &Setting::default()).is_some_and(fits) => true,
            // To push to an array, or to assign an item, leaves it one.
            &Kind::Variable(variable) if !self.certain.is_set_elsewhere(variable) => {
                chart.document.writes.iter().all(|write| {
                    let is_whole = matches!(chart.code[write.location].term.kind, Kind::Variable(own) if own == variable);
                    let is_longer = |value: ExprId| {
                        matches!(&chart.code[value].term.kind, Kind::Method { builtin, this, .. }
                            if matches!(builtin.name, "concat" | "slice" | "filter") && matches!(this.kind, Kind::Variable(own) if own == variable))
                    };
                    !is_whole
                        || fits(self.certain.written(write))
                        || matches!(write.value, Written::Expr(value) if is_longer(value))
                })
            }
            _ => false,
        }
    }
}

/// Whether `term` cannot have the truth `holds` without some test in it that `is_enough` picks.
pub(super) fn forces<'t>(
    term: &'t Term,
    holds: bool,
    is_enough: &mut dyn FnMut(&'t Term, bool) -> bool,
) -> bool {
    match (&term.kind, holds) {
        (Kind::Unary("!", inner), _) => forces(inner, !holds, is_enough),
        (Kind::Chain(inner), true) => forces(inner, holds, is_enough),
        (Kind::Binary("&&", left, right), true) | (Kind::Binary("||", left, right), false) => {
            forces(left, holds, is_enough) || forces(right, holds, is_enough)
        }
        (Kind::Binary("&&" | "||", left, right), _) => {
            forces(left, holds, is_enough) && forces(right, holds, is_enough)
        }
        _ => is_enough(term, holds),
    }
}

/// The list and the item, if `test` having this truth shows that `list.indexOf(item)` has found it.
fn found_item(test: &Term, holds: bool) -> Option<(&Term, &Term)> {
    let Kind::Binary(operator, left, right) = &test.kind else { return None };
    let Kind::Method { builtin, this, arguments, .. } = &left.kind else { return None };
    let is_found = matches!(
        (*operator, right.constant()?.as_i64()?, holds),
        ("!==" | "!=" | ">", -1, true)
            | (">=", 0, true)
            | ("===" | "==", -1, false)
            | ("<", 0, false)
    );
    (is_found && builtin.name == "indexOf").then_some((&**this, arguments.first()?))
}
