//! The assignments by which an approver changes covered values, and whether each is sure to take effect.
//!
//! An approval of 500 that leaves 90,000 in the variable has approved nothing.

use std::collections::BTreeSet;

use crate::analysis::Graph;
use crate::analysis::certain::{
    Candidate, Cause, Certain, Failure, Presence, Setting, payload_keys,
};
use crate::analysis::logic::{conjuncts, is_same};
use crate::parse::syntax::{Action, ActionKind, Block, ExprId, TransitionId};
use crate::resolve::code::term::{Base, Kind, Term, VariableId};
use crate::source::Span;

/// An assignment of a field of the approval's payload to a covered variable.
#[derive(Clone)]
pub(crate) struct Edit {
    pub(crate) location: ExprId,
    pub(crate) value: ExprId,
    pub(crate) variable: VariableId,
    /// The way to the member that it changes.
    pub(crate) keys: Vec<String>,
    /// The way to the field that it copies.
    pub(super) field: Vec<String>,
    /// Whether it leaves the value alone where the field is `null`.
    pub(crate) skips_null: bool,
    /// Whether every approval has the field.
    pub(super) is_required: bool,
    pub(super) doubt: Option<Doubt>,
}

/// Why the variable may not come to hold what was approved.
#[derive(Clone, Copy)]
pub(super) enum Doubt {
    Fails(Cause),
    /// An earlier element of its block may fail.
    CutOff(Span),
    /// This condition or loop may pass it by.
    PassedBy(Span),
}

/// The edits in the content that is sure to run when `transition` is taken, in the order that it runs.
pub(super) fn find<'a>(
    graph: &Graph<'a>,
    certain: &Certain<'a>,
    covered: &BTreeSet<VariableId>,
    transition: TransitionId,
) -> Vec<Edit> {
    let outermost = certain.taking(transition);
    let nest =
        Nest { setting: outermost.clone(), tests: Vec::new(), passed: Vec::new(), bypass: None };
    let mut finder =
        Finder { graph, certain, covered, outermost, edits: Vec::new(), failure: None };
    for block in graph.sure_blocks(transition) {
        finder.failure = None;
        finder.search(block, &nest);
    }
    finder.edits
}

struct Finder<'a, 'b> {
    graph: &'b Graph<'a>,
    certain: &'b Certain<'a>,
    covered: &'b BTreeSet<VariableId>,
    /// What the transition's own guard has shown.
    outermost: Setting<'a>,
    edits: Vec<Edit>,
    /// The first element of this block so far that may fail.
    failure: Option<Failure>,
}

/// What stands around an element.
#[derive(Clone)]
struct Nest<'a> {
    setting: Setting<'a>,
    /// The conjuncts of the conditions under which it runs.
    tests: Vec<&'a Term>,
    /// The tests of the payload that it has passed by being in an `<else>`, each with its place.
    passed: Vec<(Presence<'a>, Span)>,
    /// A loop, or a branch that depends on other conditions having failed.
    bypass: Option<Span>,
}

impl<'a> Nest<'a> {
    fn given(&self, condition: &'a Term) -> Self {
        let tests = [&self.tests[..], &conjuncts(condition)].concat();
        Self { setting: self.setting.given(condition), tests, ..self.clone() }
    }

    /// Inside the `<else>` of `condition`, if that is only a test for a missing field.
    fn otherwise(&self, condition: &'a Term) -> Option<Self> {
        let mut inner = Self { setting: self.setting.given_not(condition), ..self.clone() };
        inner.passed.push((Presence::of_failed(condition)?, condition.span));
        Some(inner)
    }

    /// Each test around it that is one of the payload, with its place.
    fn presences(&self) -> impl Iterator<Item = (Presence<'a>, Span)> {
        let own = self.tests.iter().filter_map(|test| Some((Presence::of(test)?, test.span)));
        own.chain(self.passed.iter().cloned())
    }
}

impl<'a> Finder<'a, '_> {
    fn term(&self, id: ExprId) -> &'a Term {
        &self.graph.chart.code[id].term
    }

    fn search(&mut self, block: &'a Block, nest: &Nest<'a>) {
        for action in block {
            let bypassed = || Nest { bypass: nest.bypass.or(Some(action.span)), ..nest.clone() };
            match &action.kind {
                ActionKind::Assign { location, value } => {
                    let edit = self.edit(action, *location, *value, nest);
                    self.edits.extend(edit);
                }
                ActionKind::If(branches) => {
                    for (position, (cond, branch)) in branches.iter().enumerate() {
                        let inner = match (position, cond, branches[0].0) {
                            (0, Some(cond), _) => Some(nest.given(self.term(*cond))),
                            (1, None, Some(first)) => nest.otherwise(self.term(first)),
                            _ => None,
                        };
                        self.search(branch, &inner.unwrap_or_else(bypassed));
                    }
                }
                ActionKind::Foreach { body, .. } => self.search(body, &bypassed()),
                _ => {}
            }
            self.failure = self.failure.or_else(|| self.certain.failure(action, &nest.setting));
        }
    }

    fn edit(
        &self,
        action: &'a Action,
        location: ExprId,
        value: ExprId,
        nest: &Nest<'a>,
    ) -> Option<Edit> {
        let target = self.term(location);
        let (Base::Variable(variable), steps) = target.path()? else { return None };
        let keys: Vec<_> = steps.iter().map(|step| step.key.to_owned()).collect();
        let overlaps = |other: &Edit| {
            other.variable == variable
                && other.keys.iter().zip(&keys).all(|(one, other)| one == other)
        };
        if !self.covered.contains(&variable) || self.edits.iter().any(overlaps) {
            return None;
        }
        // The value may fall back on the variable itself, which is the same as an `<if>` around the assignment.
        let (field, inner, fallback) = match &self.term(value).kind {
            Kind::Binary(operator @ ("??" | "||"), field, kept) if is_same(kept, target) => {
                (&**field, nest.clone(), Some(Presence::of_fallback(operator, field)?))
            }
            Kind::Conditional(test, field, kept) if is_same(kept, target) => {
                (&**field, nest.given(test), None)
            }
            _ => (self.term(value), nest.clone(), None),
        };
        let path = payload_keys(field)?;
        let is_harmless = |test: &Presence<'a>| self.asks_only_for_presence(test, &path);
        let is_other =
            |test: &&&Term| Presence::of(test).is_none() && !is_difference(test, field, target);
        let mut presences =
            inner.presences().chain(fallback.clone().map(|test| (test, field.span)));
        let passed_by = (inner.bypass)
            .or(inner.tests.iter().find(is_other).map(|test| test.span))
            .or(presences.find(|(test, _)| !is_harmless(test)).map(|(_, span)| span));

        let is_missing = |own: &Candidate<'_>| matches!(own, Candidate::Undefined);
        let given = self.certain.value(field, &inner.setting);
        let own_failure = match &given {
            None => Some(Cause::Missing),
            Some(values) if fallback.is_none() && values.iter().any(is_missing) => {
                Some(Cause::Missing)
            }
            Some(_) => self.certain.failure(action, &nest.setting).map(|failure| failure.cause),
        };
        let doubt = (passed_by.map(Doubt::PassedBy))
            .or(own_failure.map(Doubt::Fails))
            .or(self.failure.map(|failure| Doubt::CutOff(failure.span)));

        let always = self.certain.value(field, &self.outermost);
        Some(Edit {
            location,
            value,
            variable,
            keys,
            skips_null: inner.presences().any(|(test, _)| test.path == path && test.refuses_null()),
            is_required: always.is_some_and(|values| !values.iter().any(Candidate::is_nullish)),
            field: path.into_iter().map(str::to_owned).collect(),
            doubt,
        })
    }

    /// Whether `test` is passed by every approval that has a value for the field at `path`.
    fn asks_only_for_presence(&self, test: &Presence<'a>, path: &[&str]) -> bool {
        let values = self.outermost.payload_at(&test.path);
        path.starts_with(&test.path) && values.iter().all(|value| test.lets_pass(value))
    }
}

/// Whether `test` is `field !== target`, which fails only where the copy would change nothing.
fn is_difference(test: &Term, field: &Term, target: &Term) -> bool {
    let Kind::Binary("!==", left, right) = &test.kind else { return false };
    [(left, right), (right, left)]
        .iter()
        .any(|(one, other)| is_same(one, field) && is_same(other, target))
}
