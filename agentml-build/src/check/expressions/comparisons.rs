//! Each comparison can come out both ways.

use serde_json::Value as Json;

use super::fault;
use super::sharing::Sharing;
use super::uses::{Use, Uses};
use crate::analysis::Analysis;
use crate::analysis::types::{Case, Sort, Type};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Site;
use crate::resolve::UNNAMED;
use crate::resolve::code::term::{Kind, Term};

const TYPE_NAMES: [&str; 8] =
    ["undefined", "boolean", "number", "string", "object", "function", "bigint", "symbol"];

pub(super) fn check(uses: &Uses<'_>, analysis: &Analysis<'_>, report: &mut Report) {
    let sharing = Sharing::of(uses.chart, analysis);
    for used in &uses.all {
        let compare = |operator, left, right| Comparison {
            uses,
            used,
            operator,
            terms: [left, right],
            types: [uses.type_of(left, used), uses.type_of(right, used)],
        };
        match &used.term.kind {
            Kind::Binary(operator @ ("==" | "===" | "!=" | "!=="), left, right) => {
                compare(operator, left, right).check_equality(&sharing, report);
            }
            Kind::Binary(operator @ ("<" | "<=" | ">" | ">="), left, right) => {
                compare(operator, left, right).check_order(report);
            }
            Kind::Function(builtin, arguments)
                if let ("Same", [left, right]) = (builtin.name, &arguments[..]) =>
            {
                compare("Same", left, right).check_equality(&sharing, report);
            }
            Kind::Method { builtin, this, arguments, .. }
                if let ("includes" | "indexOf" | "lastIndexOf", [sought, ..]) =
                    (builtin.name, &arguments[..]) =>
            {
                compare(builtin.name, this, sought).check_search(&sharing, report);
            }
            _ => {}
        }
    }
}

struct Comparison<'a> {
    uses: &'a Uses<'a>,
    used: &'a Use<'a>,
    operator: &'a str,
    terms: [&'a Term; 2],
    types: [Type<'a>; 2],
}

impl Comparison<'_> {
    fn quote(&self, side: usize) -> &str {
        self.uses.quote(self.terms[side], self.used.expression)
    }

    fn is_loose(&self) -> bool {
        matches!(self.operator, "==" | "!=")
    }

    fn rests_on_schemas(&self, report: &Report) -> bool {
        self.uses.is_certain(self.used.term, self.used.expression, report)
    }

    /// Whether a transition can never be taken. Any other comparison may be a harmless precaution.
    fn is_fatal(&self, report: &Report) -> bool {
        self.used.is_required
            && !self.operator.starts_with('!')
            && !self.types.iter().all(Type::may_be_nullish)
            && self.rests_on_schemas(report)
    }

    fn check_equality(&self, sharing: &Sharing<'_>, report: &mut Report) {
        let [left, right] = &self.types;
        let is_idle =
            |term: &Term| term.constant().is_some_and(|value| !Sort::of(&value).is_container());
        // `1 == 2` is written on purpose.
        if self.terms.into_iter().all(is_idle)
            || (0..2).any(|side| self.check_constant(side, report))
        {
            return;
        }
        if left.present().next().is_none() || right.present().next().is_none() {
            return;
        }
        let pairs =
            || left.present().flat_map(|one| right.present().map(move |other| (one, other)));
        let mut equal = pairs().filter(|(one, other)| self.may_be_equal(one, other)).peekable();
        if equal.peek().is_none() {
            self.report_difference(report);
        } else if self.operator != "Same"
            && equal.all(|(one, other)| one.sort.is_container() && other.sort.is_container())
            && !sharing.may_share(self.terms)
        {
            let (one, other) = (self.quote(0), self.quote(1));
            let negation = if self.operator.starts_with('!') { "!" } else { "" };
            let kind =
                if left.is(Sort::Array) || right.is(Sort::Array) { "array" } else { "object" };
            let message = format!(
                "`{}` asks whether `{one}` and `{other}` are the very same {kind}, and does not compare what they hold",
                self.operator
            );
            let is_certain = self.is_fatal(report)
                && sharing.are_apart(self.terms, self.uses.site(self.used.expression));
            fault(report, is_certain, Code::NeverEqual, self.used.term.span, message)
                .help(format!("write `{negation}Same({one}, {other})`"));
        }
    }

    fn may_be_equal(&self, one: &Case<'_>, other: &Case<'_>) -> bool {
        if !self.is_loose() || one.sort == other.sort {
            return one.overlaps(other);
        }
        // `==` turns a string into a number to compare it with a number or a boolean.
        let converts = |case: &Case<'_>, to: Sort| match case.sort {
            Sort::Object => false,
            Sort::String => to == Sort::Array || may_be_numeric(case),
            _ => true,
        };
        converts(one, other.sort) && converts(other, one.sort)
    }

    fn report_difference(&self, report: &mut Report) {
        let ([left, right], one, other) = (&self.types, self.quote(0), self.quote(1));
        let (message, help) = if left.noun() == right.noun() {
            (format!("`{one}` and `{other}` have no value in common"), None)
        } else {
            let message = format!(
                "`{one}` is {} and `{other}` is {}, so they are never equal",
                left.noun(),
                right.noun()
            );
            (message, (0..2).find_map(|side| self.conversion(side)))
        };
        let finding =
            fault(report, self.is_fatal(report), Code::NeverEqual, self.used.term.span, message);
        finding.help(
            help.unwrap_or_else(|| "compare values of one type, or correct the schema".to_owned()),
        );
    }

    /// How to give this side the other's type.
    fn conversion(&self, side: usize) -> Option<String> {
        let (own, other, source) = (&self.types[side], &self.types[1 - side], self.quote(side));
        let unquoted =
            |text: &str| serde_json::from_str(text).ok().filter(|value| other.is(Sort::of(value)));
        match self.terms[side].constant() {
            Some(Json::String(text)) => {
                Some(format!("write `{}`, without quotes", unquoted(&text)?))
            }
            Some(value @ (Json::Number(_) | Json::Bool(_))) if other.is(Sort::String) => {
                Some(format!("write `'{value}'`, in quotes"))
            }
            None if own.is(Sort::Number)
                && other.is(Sort::String)
                && self.terms[1 - side].constant().is_none() =>
            {
                Some(format!("write `String({source})`"))
            }
            _ => None,
        }
    }

    /// Reports a constant on this side that the other side never gives, and says whether it did.
    fn check_constant(&self, side: usize, report: &mut Report) -> bool {
        let (literal, subject) = (self.terms[side], self.terms[1 - side]);
        let site = self.uses.site(self.used.expression);
        let (message, help) = match (&subject.kind, &literal.kind) {
            (_, Kind::Number(number)) if number.is_nan() => (
                "nothing is equal to `NaN`".to_owned(),
                format!("write `Number.isNaN({})`", self.quote(1 - side)),
            ),
            (Kind::Unary("typeof", inner), Kind::Text(name))
                if !TYPE_NAMES.contains(&name.as_str()) =>
            {
                let inner = self.uses.quote(inner, self.used.expression);
                let help = match name.as_str() {
                    "array" => format!("write `Array.isArray({inner})`"),
                    "integer" => format!("write `Number.isInteger({inner})`"),
                    "null" => format!("write `{inner} === null`"),
                    _ => format!("it gives one of `{}`", TYPE_NAMES[..5].join("`, `")),
                };
                (format!("`typeof` never gives `{name}`"), help)
            }
            (Kind::Method { builtin, .. }, Kind::Text(text))
                if let Some(cased) = recased(builtin.name, text).filter(|cased| cased != text) =>
            {
                (format!("`{}` never gives `{text}`", builtin.name), format!("write `'{cased}'`"))
            }
            (Kind::EventName, Kind::Text(name))
                if let Some(names) = self.other_names(name, site) =>
            {
                (
                    format!("`_event` is never `{name}` here"),
                    format!("it is `{}`", names.join("` or `")),
                )
            }
            _ => return self.check_listed(side, report),
        };
        report.warning(Code::NeverEqual, literal.span, message).help(help);
        true
    }

    /// The descriptors of the transition that the code belongs to, if none of them matches `name`.
    fn other_names(&self, name: &str, site: Site) -> Option<Vec<&str>> {
        let Site::Transition(transition) = site else { return None };
        let events = &self.uses.chart.events;
        let (event, descriptors) = (events.resolve(name), &events.descriptors[transition]);
        let is_other = descriptors
            .iter()
            .all(|own| !own.events.contains(&event) && own.events.start != UNNAMED);
        (is_other && !descriptors.is_empty())
            .then(|| descriptors.iter().map(|own| own.text.as_str()).collect())
    }

    fn check_listed(&self, side: usize, report: &mut Report) -> bool {
        let (literal, subject) = (self.terms[side], self.terms[1 - side]);
        let constant = literal.constant().filter(|constant| !constant.is_null());
        let (Some(constant), Some(values)) = (constant, self.types[1 - side].values()) else {
            return false;
        };
        let mut cases = self.types[1 - side].present();
        if cases.any(|one| self.types[side].present().any(|other| self.may_be_equal(one, other))) {
            return false;
        }
        let site = self.uses.site(self.used.expression);
        let is_declared = (self.uses.types.reader.describe(subject, site))
            .and_then(|described| described.values())
            .is_some_and(|declared| !declared.contains(&constant))
            && (!self.is_loose() || self.types[1 - side].is(Sort::of(&constant)));
        let message = if is_declared {
            format!("{constant} is not one of the values that the schema allows here")
        } else {
            format!("{constant} is not one of the values that `{}` can have", self.quote(1 - side))
        };
        let is_certain = (is_declared && self.rests_on_schemas(report)) || self.is_fatal(report);
        let listed: Vec<_> = values.iter().map(ToString::to_string).collect();
        fault(report, is_certain, Code::NeverEqual, literal.span, message)
            .help(format!("it is one of {}", listed.join(", ")))
            .suggest(
                constant.as_str().unwrap_or_default(),
                values.iter().filter_map(|value| value.as_str()).filter(|_| constant.is_string()),
            );
        true
    }

    fn check_order(&self, report: &mut Report) {
        for side in 0..2 {
            let (own, source) = (&self.types[side], self.quote(side));
            let is_against_number = self.types[1 - side].is(Sort::Number);
            let (what, help) = if own.is(Sort::Object) {
                ("an object", "compare one of its fields".to_owned())
            } else if own.is(Sort::Array) && is_against_number {
                ("an array", format!("write `{source}.length`"))
            } else if is_against_number
                && own.is_always(|case| case.sort == Sort::String && !may_be_numeric(case))
            {
                (
                    "text that is no number",
                    "compare values of one type, or correct the schema".to_owned(),
                )
            } else {
                continue;
            };
            let message = format!("`{source}` is {what}, which `{}` cannot compare", self.operator);
            report.warning(Code::NeverEqual, self.terms[side].span, message).help(help);
            return;
        }
    }

    /// `array.includes(sought)` compares as `===` does.
    fn check_search(&self, sharing: &Sharing<'_>, report: &mut Report) {
        let (items, sought) = (self.types[0].items(), &self.types[1]);
        if !self.types[0].is(Sort::Array) || items.present().next().is_none() {
            return;
        }
        let (array, value) = (self.quote(0), self.quote(1));
        let is_stranger = sought.is_always(|one| items.present().all(|item| !item.overlaps(one)));
        let (message, help) = if is_stranger && items.noun() == sought.noun() {
            (
                format!("`{value}` has no value that `{array}` can hold"),
                "correct the value, or the schema".to_owned(),
            )
        } else if is_stranger {
            let message = format!(
                "`{value}` is {} and each item of `{array}` is {}, so it is never found",
                sought.noun(),
                items.noun()
            );
            (message, "look for a value of the items' type, or correct the schema".to_owned())
        } else if sought.is_always(|case| case.sort.is_container())
            && !sharing.may_share(self.terms)
        {
            let message = format!(
                "`{}` looks for the very same value as `{value}`, and does not compare what it holds",
                self.operator
            );
            (
                message,
                format!("go through `{array}` with <foreach>, and test `Same(item, {value})`"),
            )
        } else {
            return;
        };
        report.warning(Code::NeverEqual, self.used.term.span, message).help(help);
    }
}

fn may_be_numeric(case: &Case<'_>) -> bool {
    let is_numeric = |text: &str| {
        let digits = text.trim().trim_start_matches(['+', '-']);
        digits.is_empty()
            || digits == "Infinity"
            || digits.starts_with(|first: char| first.is_ascii_digit() || first == '.')
    };
    case.values()
        .is_none_or(|values| values.iter().filter_map(|value| value.as_str()).any(is_numeric))
}

fn recased(method: &str, text: &str) -> Option<String> {
    match method {
        "toLowerCase" => Some(text.to_lowercase()),
        "toUpperCase" => Some(text.to_uppercase()),
        _ => None,
    }
}
