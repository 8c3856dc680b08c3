//! Tests of a field of the payload, such as `_event.data.cents !== undefined`.

use serde_json::Value as Json;

use super::candidates::{Candidate, overlap, passing};
use crate::resolve::code::term::{Kind, Term};

#[derive(Clone)]
pub(crate) struct Presence<'a> {
    /// The keys from the payload down to the field.
    pub(crate) path: Vec<&'a str>,
    test: Test<'a>,
}

#[derive(Clone, Copy)]
enum Test<'a> {
    Defined,
    NotNull,
    NotNullish,
    Truthy,
    Whole,
    /// `typeof` gives this.
    Is(&'a str),
    /// It is on the left of this operator, and this number on the right.
    Bound(&'static str, f64),
}

/// The keys of a term that is nothing but a part of the payload.
pub(crate) fn payload_keys(term: &Term) -> Option<Vec<&str>> {
    match &term.kind {
        Kind::Chain(inner) => payload_keys(inner),
        _ => Some(term.payload_path()?.into_iter().map(|step| step.key).collect()),
    }
}

/// The operator that says the same with its operands swapped.
pub(crate) fn mirrored(operator: &'static str) -> &'static str {
    match operator {
        "<" => ">",
        "<=" => ">=",
        ">" => "<",
        ">=" => "<=",
        other => other,
    }
}

impl<'a> Presence<'a> {
    /// The test that `condition` makes, if it is one.
    pub(crate) fn of(condition: &'a Term) -> Option<Self> {
        let with_key = |object: &'a Term, key: &'a Term| {
            let Kind::Text(key) = &key.kind else { return None };
            Some(Self { path: [payload_keys(object)?, vec![key]].concat(), test: Test::Defined })
        };
        match &condition.kind {
            Kind::Binary("in", key, object) => with_key(object, key),
            Kind::Method { builtin, this, arguments, .. } if builtin.name == "hasOwnProperty" => {
                with_key(this, arguments.first()?)
            }
            Kind::Function(builtin, arguments) if builtin.name == "Number.isInteger" => {
                Some(Self { path: payload_keys(arguments.first()?)?, test: Test::Whole })
            }
            Kind::Binary(operator, left, right) => Self::of_comparison(operator, left, right)
                .or_else(|| Self::of_comparison(mirrored(operator), right, left)),
            _ => Some(Self { path: payload_keys(condition)?, test: Test::Truthy }),
        }
    }

    /// The test that has been passed where `condition` is false.
    pub(crate) fn of_failed(condition: &'a Term) -> Option<Self> {
        let (opposite, left, right) = match &condition.kind {
            Kind::Unary("!", inner) => return Self::of(inner),
            Kind::Binary("===", left, right) => ("!==", left, right),
            Kind::Binary("==", left, right) => ("!=", left, right),
            _ => return None,
        };
        Self::of_comparison(opposite, left, right)
            .or_else(|| Self::of_comparison(opposite, right, left))
    }

    /// The test by which `field ?? other` or `field || other` chooses the field.
    pub(crate) fn of_fallback(operator: &str, field: &'a Term) -> Option<Self> {
        let test = if operator == "??" { Test::NotNullish } else { Test::Truthy };
        Some(Self { path: payload_keys(field)?, test })
    }

    fn of_comparison(operator: &'static str, left: &'a Term, right: &'a Term) -> Option<Self> {
        let (field, test) = match (operator, &left.kind, &right.kind) {
            ("!==" | "!=", Kind::Unary("typeof", field), Kind::Text(name))
                if name == "undefined" =>
            {
                (&**field, Test::Defined)
            }
            ("===" | "==", Kind::Unary("typeof", field), Kind::Text(name)) => {
                (&**field, Test::Is(name))
            }
            ("!==", _, Kind::Undefined) => (left, Test::Defined),
            ("!==", _, Kind::Null) => (left, Test::NotNull),
            ("!=", _, Kind::Undefined | Kind::Null) => (left, Test::NotNullish),
            ("<" | "<=" | ">" | ">=", _, Kind::Number(limit)) => {
                (left, Test::Bound(operator, *limit))
            }
            _ => return None,
        };
        Some(Self { path: payload_keys(field)?, test })
    }

    pub(super) fn is_of(&self, term: &Term) -> bool {
        payload_keys(term).is_some_and(|keys| keys == self.path)
    }

    /// What is left of `value` once it has passed.
    pub(super) fn narrow(&self, mut value: Candidate<'a>) -> Option<Candidate<'a>> {
        let is_whole = value.kind() == Some("integer");
        let passes = match (&mut value, self.test) {
            (Candidate::Undefined, test) => matches!(test, Test::NotNull | Test::Is("undefined")),
            (Candidate::Constant(Json::Null), _) => !self.refuses_null(),
            (Candidate::Typed(typed), Test::Bound(operator, limit)) => {
                typed.range = overlap(&typed.range, &passing(operator, limit), is_whole);
                true
            }
            (Candidate::Typed(typed), Test::Whole) => {
                let is_number = matches!(typed.kind, "integer" | "number");
                typed.kind = "integer";
                is_number
            }
            _ => true,
        };
        passes.then_some(value)
    }

    pub(crate) fn refuses_null(&self) -> bool {
        match self.test {
            Test::Defined => false,
            Test::Is(name) => name != "object",
            Test::Bound(operator, limit) => !passing(operator, limit).contains(&0.0),
            Test::NotNull | Test::NotNullish | Test::Truthy | Test::Whole => true,
        }
    }

    /// Whether `value` passes, unless it is missing or `null`.
    pub(crate) fn lets_pass(&self, value: &Candidate<'_>) -> bool {
        value.is_nullish()
            || match self.test {
                Test::Defined | Test::NotNull | Test::NotNullish => true,
                Test::Truthy => !value.may_be_blank(),
                Test::Whole => value.kind() == Some("integer"),
                Test::Is("number") => value.is_number(),
                Test::Is(name) => value.kind() == Some(name),
                Test::Bound(operator, limit) => value.range().is_some_and(|range| {
                    let allowed = passing(operator, limit);
                    allowed.contains(range.start()) && allowed.contains(range.end())
                }),
            }
    }
}
