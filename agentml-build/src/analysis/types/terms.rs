//! The type of a term.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::callbacks::Scope;
use super::payloads::Payloads;
use super::variables::Variables;
use super::{Case, Sort, Type, methods, opaque};
use crate::analysis::{Analysis, Reader};
use crate::parse::syntax::{DocumentId, ExprId};
use crate::resolve::code::builtins::{self, Builtin};
use crate::resolve::code::term::{Kind, Term};

/// The types in one chart.
pub(crate) struct Inference<'a> {
    pub(crate) reader: Reader<'a>,
    /// Whether the chart runs on the script tier.
    pub(crate) is_script: bool,
    pub(super) variables: Variables<'a>,
    pub(crate) payloads: Payloads<'a>,
}

impl<'a> Inference<'a> {
    pub(crate) fn of(id: DocumentId, analysis: &'a Analysis<'_>) -> Self {
        let (reader, is_script) = (analysis.reader(id), analysis.facts[id].script.is_some());
        let variables = Variables::declared(id, analysis);
        let payloads = Payloads::of(id, analysis);
        let mut inference = Self { reader, is_script, variables, payloads };
        inference.follow_writes();
        inference
    }

    pub(crate) fn of_expression(&self, id: ExprId) -> Type<'a> {
        self.of_term(&self.reader.chart.code[id].term, id)
    }

    /// The type of `term`, which is part of the expression `within`.
    pub(crate) fn of_term(&self, term: &'a Term, within: ExprId) -> Type<'a> {
        self.in_scope(term, within, &self.scope(term, within))
    }

    pub(super) fn in_scope(&self, term: &'a Term, within: ExprId, scope: &Scope<'a>) -> Type<'a> {
        let expression = &self.reader.chart.document.expressions[within];
        let of = |term| self.in_scope(term, within, scope);
        match &term.kind {
            Kind::Undefined | Kind::Unary("void", _) => Type::of(Sort::Undefined),
            Kind::Null => Type::of(Sort::Null),
            Kind::Bool(_) | Kind::Number(_) | Kind::Text(_) => {
                term.constant().map_or(Type::of(Sort::Number), Type::scalar)
            }
            Kind::Json(json) => Type::json(json),
            Kind::Array(items) => {
                Type::array(Type::union(items.iter().map(|(item, is_spread)| {
                    if *is_spread { of(item).contents() } else { of(item) }
                })))
            }
            Kind::Object(properties)
                if properties.iter().any(|(key, _)| key.as_ref().is_some_and(is_conversion)) =>
            {
                Type::Unknown
            }
            Kind::Object(properties) => {
                let field = |(key, value): &'a (Option<Term>, Term)| match &key.as_ref()?.kind {
                    Kind::Text(key) => Some((key.as_str(), of(value))),
                    _ => None,
                };
                let fields: Option<Vec<_>> = properties.iter().map(field).collect();
                fields.map_or(Type::of(Sort::Object), Type::object)
            }
            Kind::Variable(variable) => self.variable(*variable, within),
            Kind::Payload => self.payloads.at(expression.site),
            Kind::Event | Kind::Processors => Type::of(Sort::Object),
            Kind::Template(_) | Kind::EventName | Kind::SessionId | Kind::Unary("typeof", _) => {
                Type::of(Sort::String)
            }
            Kind::Untainted | Kind::In(_) | Kind::InComputed(_) | Kind::Unary("!", _) => {
                Type::of(Sort::Boolean)
            }
            Kind::Member { object, key, .. } => match key.constant() {
                Some(Json::String(key)) => of(object).member(&key),
                Some(Json::Number(index)) if index.is_u64() => {
                    of(object).member(&index.to_string())
                }
                _ => self.indexed(&of(object), &of(key)),
            },
            Kind::Chain(inner) => of(inner).or(Sort::Undefined),
            Kind::Function(builtin, arguments) => {
                function(builtin, arguments.first().map_or(Type::Unknown, of))
            }
            Kind::Method { builtin, this, arguments, .. } => {
                let (this, arguments) = (of(this), arguments.iter().map(of).collect::<Vec<_>>());
                match this {
                    Type::Unknown if !self.is_script => returned(builtin),
                    this if let Some(body) = term.callback() => {
                        self.iteration(builtin.name, &this, body, within, scope)
                    }
                    this => this.map(|case| methods::result(case, builtin.name, &arguments)),
                }
            }
            Kind::Opaque(_) => match opaque::method_call(term, &expression.text) {
                Some((this, name)) => {
                    let result = of(this).map(|case| methods::result(case, name, &[Type::Unknown]));
                    result.or(Sort::Undefined)
                }
                None => Type::Unknown,
            },
            Kind::Conditional(_, then, otherwise) => Type::union([of(then), of(otherwise)]),
            Kind::Binary(operator, left, right) => match *operator {
                "==" | "!=" | "===" | "!==" | "<" | "<=" | ">" | ">=" | "in" => {
                    Type::of(Sort::Boolean)
                }
                "||" | "??" => {
                    Type::union([of(left).map(|case| Type::OneOf(vec![case.clone()])), of(right)])
                }
                "&&" => Type::union([falsy(of(left)), of(right)]),
                "+" => sum(&of(left), &of(right)),
                _ => Type::of(Sort::Number),
            },
            Kind::Parameter { level, position } => {
                let known = scope.get(*level).and_then(|parameters| parameters.get(*position));
                known.cloned().unwrap_or(Type::Unknown)
            }
            Kind::Now | Kind::End | Kind::Unary(..) => Type::of(Sort::Number),
            Kind::Args | Kind::ChartName | Kind::Arrow(_) | Kind::Fail(_) => Type::Unknown,
        }
    }

    /// `object[key]`, where the key is computed.
    fn indexed(&self, object: &Type<'a>, key: &Type<'a>) -> Type<'a> {
        let member = object.map(|case| match case.sort {
            Sort::Object => case.contents(),
            // Any other key may be `length`, or the name of a method.
            _ if key.is(Sort::Number) => case.contents(),
            _ if case.sort == Sort::Array && *key == Type::Unknown && !self.is_script => {
                case.contents()
            }
            _ => Type::Unknown,
        });
        member.or(Sort::Undefined)
    }

    /// Whether the type of `term` rests only on literals and on schemas that are sure to apply.
    pub(crate) fn is_certain(&self, term: &Term, within: ExprId) -> bool {
        let Reader { chart, reach, .. } = self.reader;
        term.descendants().all(|inner| match &inner.kind {
            Kind::Variable(variable) => chart.variables[*variable].schema.is_some(),
            Kind::Payload => {
                reach.get(&chart.document.expressions[within].site).is_some_and(|reach| reach.exact)
            }
            Kind::Member { key, .. } => key.constant().is_some(),
            Kind::Opaque(_) | Kind::Parameter { .. } => false,
            _ => true,
        })
    }
}

/// Whether an object with this key can stand in for a value of another sort.
fn is_conversion(key: &Term) -> bool {
    matches!(&key.kind, Kind::Text(key) if matches!(key.as_str(), "toJSON" | "toString" | "valueOf"))
}

fn returned<'a>(builtin: &Builtin) -> Type<'a> {
    match builtin.returns {
        builtins::Type::Bool => Type::of(Sort::Boolean),
        builtins::Type::Number => Type::of(Sort::Number),
        builtins::Type::Text => Type::of(Sort::String),
        builtins::Type::Dynamic if builtin.name == "split" => Type::array(Type::of(Sort::String)),
        builtins::Type::Dynamic => Type::Unknown,
    }
}

fn function<'a>(builtin: &Builtin, argument: Type<'a>) -> Type<'a> {
    match builtin.name {
        "Public" => argument,
        "JSON.stringify" => Type::of(Sort::String).or(Sort::Undefined),
        "Object.keys" => Type::array(Type::of(Sort::String)),
        "Object.values" => Type::array(argument.contents()),
        "Object.entries" => Type::array(Type::of(Sort::Array)),
        _ => returned(builtin),
    }
}

/// The values of `all` that are false in a condition.
fn falsy(all: Type<'_>) -> Type<'_> {
    let Type::OneOf(mut cases) = all else { return all };
    cases.retain(|case| !case.sort.is_container());
    Type::OneOf(cases)
}

fn sum<'a>(left: &Type<'a>, right: &Type<'a>) -> Type<'a> {
    let is_text = |case: &Case<'a>| case.sort == Sort::String || case.sort.is_container();
    let (Type::OneOf(lefts), Type::OneOf(rights)) = (left, right) else {
        let is_always_text = |side: &Type<'a>| side.is_always(is_text) && !side.may_be_nullish();
        return if is_always_text(left) || is_always_text(right) {
            Type::of(Sort::String)
        } else {
            Type::Unknown
        };
    };
    // A value that is not there yet would make a number of every sum of strings, so it counts only if it is all there is.
    let kinds = |side: &Type<'a>, cases: &[Case<'a>]| -> BTreeSet<bool> {
        if side.present().next().is_some() {
            side.present().map(is_text).collect()
        } else {
            cases.iter().map(is_text).collect()
        }
    };
    let (lefts, rights) = (kinds(left, lefts), kinds(right, rights));
    let sorts: BTreeSet<_> = (lefts.iter())
        .flat_map(|left| {
            rights
                .iter()
                .map(move |right| if *left || *right { Sort::String } else { Sort::Number })
        })
        .collect();
    Type::OneOf(sorts.into_iter().map(Case::any).collect())
}
