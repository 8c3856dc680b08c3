//! When one condition implies another by its form alone. `premises` also draws on types and on failed guards.
//!
//! The lint for shadowed transitions and the lock file ask [`Condition::implies`], and a restore asks a table
//! made by [`Condition::implied_by_bounds`]. It never says yes wrongly, and says no wherever it cannot tell.

use std::ops::RangeInclusive;

use crate::resolve::code::term::{Kind, Term, VariableId};

/// Claims that all hold.
pub(crate) struct Condition<'a>(Vec<Claim<'a>>);

enum Claim<'a> {
    /// This code gives a true value.
    Code(&'a Term),
    /// The same, for code in its stored form.
    Stored(&'a str),
    /// The first variable of a stored condition is compared with a number.
    Bound { operator: &'a str, limit: f64 },
}

impl<'a> Condition<'a> {
    /// An expression of a chart, with a claim for each of its conjuncts.
    pub(crate) fn of(term: &'a Term) -> Self {
        Self(conjuncts(term).into_iter().map(Claim::Code).collect())
    }

    /// What [`stored_form`] wrote.
    ///
    /// It stays one claim. A restore compares stored conditions whole, and a lock file must not pass
    /// an edit that a restore would refuse.
    pub(crate) fn stored(text: &'a str) -> Self {
        let bound = || {
            let (operator, limit) =
                text.strip_prefix('(')?.strip_suffix(')')?.split_once(" $0 ")?;
            let limit = limit.parse().ok()?;
            matches!(operator, "<" | "<=" | ">" | ">=").then_some(Claim::Bound { operator, limit })
        };
        Self(vec![bound().unwrap_or(Claim::Stored(text))])
    }

    /// Whether each claim of `other` follows from one of this condition's.
    pub(crate) fn implies(&self, other: &Self) -> bool {
        other.0.iter().all(|wanted| self.0.iter().any(|known| known.implies(wanted)))
    }

    /// The stored conditions that imply this one, besides itself: those that are this text, then a number
    /// in this range, and then `)`.
    pub(crate) fn implied_by_bounds(&self) -> Option<(String, RangeInclusive<f64>)> {
        let [Claim::Bound { operator, limit }] = self.0[..] else { return None };
        Some((format!("({operator} $0 "), as_tight_as(operator, limit)))
    }
}

impl Claim<'_> {
    fn implies(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Code(known), Self::Code(wanted)) => is_same(known, wanted),
            (Self::Stored(known), Self::Stored(wanted)) => known == wanted,
            (Self::Bound { operator, limit }, Self::Bound { operator: same, limit: wanted }) => {
                operator == same && as_tight_as(operator, *wanted).contains(limit)
            }
            _ => false,
        }
    }
}

/// The limits that let `operator` pass nothing that it would not pass with `limit`.
fn as_tight_as(operator: &str, limit: f64) -> RangeInclusive<f64> {
    if operator.starts_with('<') { f64::NEG_INFINITY..=limit } else { limit..=f64::INFINITY }
}

/// The operands of a run of `&&`.
pub(crate) fn conjuncts(term: &Term) -> Vec<&Term> {
    match &term.kind {
        Kind::Binary("&&", left, right) => [conjuncts(left), conjuncts(right)].concat(),
        _ => vec![term],
    }
}

/// Whether two terms are the same computation. Opaque code is the same as nothing.
pub(crate) fn is_same(one: &Term, other: &Term) -> bool {
    use Kind::*;
    if let (Binary(one, left, right), Binary(other, other_left, other_right)) =
        (&one.kind, &other.kind)
        && matches!((*one, *other), ("<", ">") | (">", "<") | ("<=", ">=") | (">=", "<="))
    {
        return is_same(left, other_right) && is_same(right, other_left);
    }
    let is_same_node = match (&one.kind, &other.kind) {
        (Bool(one), Bool(other))
        | (Member { optional: one, .. }, Member { optional: other, .. }) => one == other,
        (Number(one), Number(other)) => one.to_bits() == other.to_bits(),
        (Text(one), Text(other)) => one == other,
        (Variable(one), Variable(other)) | (In(one), In(other)) => one == other,
        (Parameter { level, position }, Parameter { level: other, position: at }) => {
            (level, position) == (other, at)
        }
        (Unary(one, _), Unary(other, _)) | (Binary(one, ..), Binary(other, ..)) => one == other,
        (Function(one, _), Function(other, _)) => one.name == other.name,
        (Method { builtin: one, optional: a, .. }, Method { builtin: other, optional: b, .. }) => {
            (one.name, a) == (other.name, b)
        }
        (Array(one), Array(other)) => {
            one.iter().map(|(_, spread)| spread).eq(other.iter().map(|(_, spread)| spread))
        }
        (Json(_) | Object(_) | Opaque(_) | Fail(_), _) => false,
        (one, other) => std::mem::discriminant(one) == std::mem::discriminant(other),
    };
    let (own, others) = (one.children(), other.children());
    is_same_node
        && own.len() == others.len()
        && own.iter().zip(others).all(|(one, other)| is_same(one, other))
}

/// A condition as lock files and checkpoints store it: in prefix form, so that spacing does not matter.
/// Each variable is written as its position in `reads`, which it is added to, so that names do not either.
pub(crate) fn stored_form(term: &Term, reads: &mut Vec<VariableId>) -> String {
    let head = match &term.kind {
        Kind::Variable(variable) => {
            if !reads.contains(variable) {
                reads.push(*variable);
            }
            return format!("${}", reads.iter().take_while(|read| *read != variable).count());
        }
        _ if let Some(constant) = term.constant() => return constant.to_string(),
        Kind::Number(number) => return number.to_string(),
        Kind::Unary(operator, _) | Kind::Binary(operator, ..) => operator,
        Kind::Function(builtin, _) | Kind::Method { builtin, .. } => builtin.name,
        Kind::Parameter { level, position } => return format!("#{level}.{position}"),
        Kind::Arrow(_) => "=>",
        Kind::Member { .. } => ".",
        Kind::Conditional(..) => "?",
        Kind::Template(_) => "template",
        Kind::Array(_) => "array",
        Kind::Object(_) => "object",
        Kind::ChartName => "_name",
        Kind::Args => "_args",
        Kind::Untainted => "Untainted",
        _ => "",
    };
    let operands: Vec<_> =
        term.children().into_iter().map(|operand| stored_form(operand, reads)).collect();
    format!("({head} {})", operands.join(" "))
}
