//! What follows from a transition's having been chosen: its guard held, and those before it did not.
//!
//! To show that a condition follows, this assumes that it is false, splits each `&&`, `||` and `!` into cases,
//! and looks for a contradiction in every one. It never says yes wrongly, and says no wherever it cannot tell.

use std::ops::RangeInclusive;

use serde_json::Value as Json;

use super::certain::{Candidate, Certain, Setting, mirrored, overlap, passing};
use super::logic::{Condition, conjuncts, is_same};
use crate::parse::syntax::TransitionId;
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::schema::Schemas;

/// How many of the guards before a transition's own are looked at.
const MAX_FAILED_GUARDS: usize = 32;
/// How many cases are tried for one conjunct.
const MAX_CASES: usize = 256;

/// A term, and whether its value is true.
type Claim<'a> = (&'a Term, bool);

pub(crate) struct Premises<'a, 'c> {
    certain: &'c Certain<'a>,
    setting: Setting<'a>,
    claims: Vec<Claim<'a>>,
}

/// A claim that has no `&&`, `||` or `!` around it.
#[derive(Clone)]
struct Literal<'a> {
    subject: &'a Term,
    test: Test<'a>,
    holds: bool,
}

#[derive(Clone)]
enum Test<'a> {
    Truthy,
    /// It is `===` to this constant.
    Is(Json),
    /// As a number, it is in this range.
    Within(RangeInclusive<f64>),
    /// It is on the left of this operator, and a term that is not constant on the right.
    Relation(&'static str, &'a Term),
}

impl<'a, 'c> Premises<'a, 'c> {
    pub(crate) fn of(
        chart: &'a Chart,
        schemas: &Schemas,
        certain: &'c Certain<'a>,
        transition: TransitionId,
    ) -> Self {
        let setting = certain.choosing(transition);
        let own = chart.guard(transition).map(|guard| (guard, true));
        // A guard that fails with an error says nothing.
        let failed = tried_before(chart, schemas, transition)
            .filter_map(|earlier| chart.guard(earlier))
            .filter(|guard| certain.value(guard, &setting).is_some());
        let claims = own.into_iter().chain(failed.map(|guard| (guard, false))).collect();
        Self { certain, setting, claims }
    }

    /// What follows from `claims` alone, where there is no event.
    pub(crate) fn given(certain: &'c Certain<'a>, claims: Vec<Claim<'a>>) -> Self {
        Self { certain, setting: Setting::default(), claims }
    }

    /// Whether the `claims` cannot all be right while `subject` has this `value`.
    pub(crate) fn rule_out(
        certain: &'c Certain<'a>,
        (subject, value): (&'a Term, Json),
        claims: Vec<Claim<'a>>,
    ) -> bool {
        let premises = Self::given(certain, Vec::new());
        let known = Literal { subject, test: Test::Is(value), holds: true };
        premises.is_absurd(claims, vec![known], &mut { MAX_CASES })
    }

    /// The guards that have been evaluated, each with its answer.
    pub(crate) fn claims(&self) -> impl Iterator<Item = (&'a Term, bool)> {
        self.claims.iter().copied()
    }

    /// Whether `wanted` is sure to give a true value.
    pub(crate) fn imply(&self, wanted: &'a Term) -> bool {
        conjuncts(wanted).into_iter().all(|conjunct| {
            let is_stated = |&(claim, holds): &Claim<'_>| {
                holds && Condition::of(claim).implies(&Condition::of(conjunct))
            };
            // If it is one test, a contradiction shows that its subject has been evaluated.
            let cannot_fail = self.certain.value(conjunct, &self.setting).is_some()
                || !conjunct
                    .descendants()
                    .any(|term| matches!(term.kind, Kind::Binary("&&" | "||", ..)));
            let doubt = self.claims.iter().copied().chain([(conjunct, false)]).collect();
            self.claims.iter().any(is_stated)
                || (cannot_fail && self.is_absurd(doubt, Vec::new(), &mut { MAX_CASES }))
                || self.imply_of_each_item(conjunct)
        })
    }

    /// Whether `wanted` is `LIST.every(..)`, and each item of that list has passed a test that implies its own.
    fn imply_of_each_item(&self, wanted: &'a Term) -> bool {
        let every = |term: &'a Term| match &term.kind {
            Kind::Method { builtin, this, .. } if builtin.name == "every" => {
                Some((&**this, term.callback()?))
            }
            _ => None,
        };
        let Some((list, wanted)) = every(wanted) else { return false };
        let passed = taken_apart(self.claims.clone()).filter(|(_, holds)| *holds);
        let passed =
            passed.filter_map(|(claim, _)| every(claim)).filter(|(own, _)| is_same(own, list));
        Self::given(self.certain, passed.map(|(_, test)| (test, true)).collect()).imply(wanted)
    }

    /// The pairs of terms that are sure to be equal, by `===`, `==` or `Same`.
    pub(crate) fn equalities(&self) -> Vec<(&'a Term, &'a Term)> {
        let mut pairs = Vec::new();
        for (term, holds) in taken_apart(self.claims.clone()) {
            match (&term.kind, holds) {
                (Kind::Binary("===" | "==", left, right), true)
                | (Kind::Binary("!==" | "!=", left, right), false) => {
                    pairs.push((&**left, &**right))
                }
                (Kind::Function(builtin, arguments), true) if builtin.name == "Same" => {
                    pairs.extend(arguments.first().zip(arguments.get(1)));
                }
                _ => {}
            }
        }
        pairs
    }

    /// Whether the `pending` claims and the `literals` cannot all be right.
    fn is_absurd(
        &self,
        pending: Vec<Claim<'a>>,
        mut literals: Vec<Literal<'a>>,
        cases_left: &mut usize,
    ) -> bool {
        let mut choices = Vec::new();
        for (term, holds) in taken_apart(pending) {
            match term.kind {
                Kind::Binary("&&" | "||", ..) => choices.push((term, holds)),
                _ => {
                    for literal in
                        [self.literal(term, holds)].into_iter().chain(exclusions(term, holds))
                    {
                        literals.push(literal);
                        if self.contradicts_last(&literals) {
                            return true;
                        }
                    }
                }
            }
        }
        let Some((choice, holds)) = choices.pop() else { return false };
        choice.children().into_iter().all(|case| {
            let Some(left) = cases_left.checked_sub(1) else { return false };
            *cases_left = left;
            self.is_absurd([&choices[..], &[(case, holds)]].concat(), literals.clone(), cases_left)
        })
    }

    fn literal(&self, term: &'a Term, holds: bool) -> Literal<'a> {
        let Kind::Binary(
            operator @ ("<" | "<=" | ">" | ">=" | "===" | "!==" | "==" | "!="),
            left,
            right,
        ) = &term.kind
        else {
            return Literal { subject: term, test: Test::Truthy, holds };
        };
        let (operator, holds) = match *operator {
            "!==" => ("===", !holds),
            "!=" => ("==", !holds),
            other => (other, holds),
        };
        let against_constant = |subject: &'a Term, operator, other: &'a Term| {
            let [Candidate::Constant(constant)] = &self.values(other)[..] else { return None };
            let is_alike = |own: &Candidate<'_>| {
                (own.is_number() && constant.is_number())
                    || (own.kind() == Some("string") && constant.is_string())
            };
            let test = match operator {
                _ if constant.is_array() || constant.is_object() => return None,
                "==" if !self.values(subject).iter().all(is_alike) => return None,
                "===" | "==" => Test::Is(constant.clone()),
                _ => Test::Within(passing(operator, constant.as_f64()?)),
            };
            Some(Literal { subject, test, holds })
        };
        against_constant(left, operator, right)
            .or_else(|| against_constant(right, mirrored(operator), left))
            .unwrap_or(Literal { subject: left, test: Test::Relation(operator, right), holds })
    }

    fn values(&self, term: &'a Term) -> Vec<Candidate<'a>> {
        self.certain.value(term, &self.setting).unwrap_or_else(|| vec![Candidate::Unknown])
    }

    /// Whether the last literal cannot be right together with the others on its subject.
    fn contradicts_last(&self, literals: &[Literal<'a>]) -> bool {
        let Some(last) = literals.last() else { return false };
        if let Test::Relation(_, other) = last.test {
            return self.has_no_order(last.subject, other, literals);
        }
        let own: Vec<_> =
            literals.iter().filter(|own| is_same(own.subject, last.subject)).collect();
        let stated = own.iter().find_map(|literal| match &literal.test {
            Test::Is(constant) if literal.holds => {
                Some(vec![Candidate::Constant(constant.clone())])
            }
            _ => None,
        });
        let (values, none_meets) = (self.values(last.subject), |values: &[Candidate<'_>]| {
            !values.iter().any(|value| may_meet(value, &own))
        });
        let is_listed = values.iter().all(|value| matches!(value, Candidate::Constant(_)));
        stated.map_or_else(
            || none_meets(&values),
            |it| none_meets(&it) || (is_listed && none_meets(&values)),
        )
    }

    /// Whether the literals that compare these two terms leave no way for them to stand to each other.
    fn has_no_order(&self, one: &'a Term, other: &'a Term, literals: &[Literal<'a>]) -> bool {
        let relations = literals.iter().filter_map(|literal| match literal.test {
            Test::Relation(operator, right)
                if is_same(literal.subject, one) && is_same(right, other) =>
            {
                Some((operator, literal.holds))
            }
            Test::Relation(operator, right)
                if is_same(literal.subject, other) && is_same(right, one) =>
            {
                Some((mirrored(operator), literal.holds))
            }
            _ => None,
        });
        let relations: Vec<_> = relations.collect();
        let are_numbers =
            [one, other].iter().flat_map(|own| self.values(own)).all(|own| own.is_number());
        let is_possible = |order: &str| {
            relations.iter().all(|&(operator, holds)| match operator {
                "===" | "==" if !are_numbers => !relations.contains(&(operator, !holds)),
                _ => operator.contains(order) == holds,
            })
        };
        // With `NaN` on one side, every comparison is false.
        !["<", "=", ">"].into_iter().chain((!are_numbers).then_some("NaN")).any(is_possible)
    }
}

/// If `['a', 'b'].includes(x)` is false, so are `x === 'a'` and `x === 'b'`.
fn exclusions(term: &Term, holds: bool) -> Vec<Literal<'_>> {
    let Kind::Method { builtin, this, arguments, .. } = &term.kind else { return Vec::new() };
    let (false, "includes", [subject], Some(Json::Array(items))) =
        (holds, builtin.name, &arguments[..], this.constant())
    else {
        return Vec::new();
    };
    let plain = items.into_iter().filter(|item| item.is_string() || item.is_number());
    plain.take(MAX_CASES).map(|item| Literal { subject, test: Test::Is(item), holds }).collect()
}

/// The claims that are all right if `pending` are, without any `!`, true `&&` or false `||` around them.
fn taken_apart(mut pending: Vec<Claim<'_>>) -> impl Iterator<Item = Claim<'_>> {
    std::iter::from_fn(move || {
        loop {
            let (term, holds) = pending.pop()?;
            match (&term.kind, holds) {
                (Kind::Unary("!", inner), _) => pending.push((inner, !holds)),
                (Kind::Binary("&&", left, right), true)
                | (Kind::Binary("||", left, right), false) => {
                    pending.extend([(&**left, holds), (right, holds)]);
                }
                _ => return Some((term, holds)),
            }
        }
    })
}

/// The transitions of the same state that were tried for the same event, and so found false by their guards.
fn tried_before<'a>(
    chart: &'a Chart,
    schemas: &'a Schemas,
    transition: TransitionId,
) -> impl Iterator<Item = TransitionId> {
    let Chart { document, events, transition_schemas, .. } = chart;
    let siblings = &document.states[document.transitions[transition].source].transitions;
    let earlier = siblings[..siblings.partition_point(|&id| id < transition)].iter().copied().rev();
    // A script's guard could change what one before it has tested.
    let is_native = move |id: &TransitionId| {
        document.transitions[*id].cond.is_none_or(|cond| chart.code[cond].needs_script.is_none())
    };
    let is_tried = move |&id: &TransitionId| {
        let takes = |event: usize| {
            let mut possible = events.all[event].schemas.iter().map(|(schema, _)| *schema);
            let fits = |wanted| match transition_schemas[transition] {
                Some(own) => schemas.are_alike(own, wanted),
                None => possible.len() > 0 && possible.all(|own| schemas.are_alike(own, wanted)),
            };
            events.is_matched(id, event) && transition_schemas[id].is_none_or(fits)
        };
        events.descriptors[id].is_empty() == events.descriptors[transition].is_empty()
            && events.matched(transition).all(takes)
    };
    let count = if is_native(&transition) { MAX_FAILED_GUARDS } else { 0 };
    // A tool's transition is taken whatever any other's guard says.
    let count = if document.transitions[transition].tool.is_some() { 0 } else { count };
    earlier.take(count).take_while(is_native).filter(is_tried)
}

/// Whether some value that `value` stands for meets all the `literals`.
fn may_meet(value: &Candidate<'_>, literals: &[&Literal<'_>]) -> bool {
    let exact = match value {
        Candidate::Undefined => Some((None, f64::NAN, false)),
        Candidate::Constant(json @ Json::Null) => Some((Some(json), 0.0, false)),
        Candidate::Constant(json @ Json::Bool(truth)) => {
            Some((Some(json), f64::from(*truth), *truth))
        }
        Candidate::Constant(json) => {
            json.as_f64().map(|number| (Some(json), number, number != 0.0))
        }
        _ => None,
    };
    let text = if let Candidate::Constant(Json::String(text)) = value { Some(text) } else { None };
    let mut range = value.range().unwrap_or(f64::NEG_INFINITY..=f64::INFINITY);
    let mut may_be_nan = !value.is_number();
    for Literal { test, holds, .. } in literals {
        let found = match (test, exact, text) {
            (Test::Truthy, Some((_, _, truth)), _) => truth,
            (Test::Truthy, _, Some(text)) => !text.is_empty(),
            (Test::Is(wanted), Some((json, number, _)), _) => json.is_some_and(|own| {
                own == wanted || (own.is_number() && wanted.as_f64() == Some(number))
            }),
            (Test::Is(wanted), _, Some(text)) => wanted.as_str() == Some(text),
            (Test::Within(allowed), Some((_, number, _)), _) => allowed.contains(&number),
            (Test::Within(allowed), ..) => {
                may_be_nan &= !holds;
                let allowed = if *holds { allowed.clone() } else { outside(allowed) };
                range = overlap(&range, &allowed, value.kind() == Some("integer"));
                continue;
            }
            (Test::Truthy, ..) => {
                let is_opposite = |other: &&Literal<'_>| {
                    matches!(other.test, Test::Truthy) && other.holds != *holds
                };
                if literals.iter().any(is_opposite) { !holds } else { continue }
            }
            (Test::Is(_) | Test::Relation(..), ..) => continue,
        };
        if found != *holds {
            return false;
        }
    }
    let rules_out = |literal: &&Literal<'_>| match &literal.test {
        Test::Is(constant) => {
            let is_all = constant.as_f64().is_some_and(|number| range == (number..=number));
            !literal.holds && is_all && !may_be_nan && value.is_number()
        }
        _ => false,
    };
    (may_be_nan || !range.is_empty()) && !literals.iter().any(rules_out)
}

/// The numbers that are not in a range which is open at one end.
fn outside(range: &RangeInclusive<f64>) -> RangeInclusive<f64> {
    if *range.start() == f64::NEG_INFINITY {
        passing(">", *range.end())
    } else {
        passing("<", *range.start())
    }
}
