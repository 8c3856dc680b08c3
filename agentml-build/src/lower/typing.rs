//! What is known of an expression's value before it runs.

use super::events::{EventPlan, PayloadType};
use super::shape::{Body, Field, Shape};
use super::types::Types;
use crate::analysis::Facts;
use crate::parse::syntax::{ExprId, Site};
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::{Chart, EventId};

#[derive(Clone, Copy)]
pub(crate) struct Typing<'a> {
    pub(crate) chart: &'a Chart,
    pub(crate) facts: &'a Facts,
    pub(crate) types: &'a Types,
    pub(crate) events: &'a [EventPlan],
    /// The type of each variable.
    pub(crate) variables: &'a [Type],
}

/// A path through a payload's struct fields.
pub(crate) struct FieldPath<'a> {
    /// The events that can be current, which all have the same payload type.
    pub(crate) events: Vec<EventId>,
    pub(crate) fields: Vec<&'a Field>,
    pub(crate) shape: &'a Shape,
}

impl FieldPath<'_> {
    pub(crate) fn is_optional(&self) -> bool {
        self.fields.last().is_some_and(|field| !field.required)
    }
}

impl<'a> Typing<'a> {
    pub(crate) fn type_of_expression(&self, id: ExprId) -> Type {
        self.type_of(&self.chart.code[id].term, self.chart.document.expressions[id].site)
    }

    pub(crate) fn type_of(&self, term: &Term, site: Site) -> Type {
        if let Some(path) = self.typed_read(term, site) {
            return if path.is_optional() { Type::Dynamic } else { self.scalar(path.shape) };
        }
        if let Some(inner) = term.made_public() {
            return self.type_of(inner, site);
        }
        let common = |one: &Term, other: &Term| {
            Some(self.type_of(one, site)).filter(|it| *it == self.type_of(other, site))
        };
        match &term.kind {
            Kind::Bool(_)
            | Kind::Untainted
            | Kind::In(_)
            | Kind::InComputed(_)
            | Kind::Unary("!", _) => Type::Bool,
            Kind::Binary("==" | "!=" | "===" | "!==" | "<" | "<=" | ">" | ">=" | "in", ..) => {
                Type::Bool
            }
            Kind::Text(_)
            | Kind::Template(_)
            | Kind::EventName
            | Kind::SessionId
            | Kind::ChartName
            | Kind::Unary("typeof", _) => Type::Text,
            Kind::Unary("void", _) => Type::Dynamic,
            Kind::Binary("&&" | "||" | "??", one, other) | Kind::Conditional(_, one, other) => {
                common(one, other).unwrap_or(Type::Dynamic)
            }
            Kind::Binary("+", left, right) => {
                match (self.type_of(left, site), self.type_of(right, site)) {
                    (Type::Text, _) | (_, Type::Text) => Type::Text,
                    (Type::Dynamic, _) | (_, Type::Dynamic) => Type::Dynamic,
                    _ => Type::Number,
                }
            }
            Kind::Number(_) | Kind::Now | Kind::Unary(..) | Kind::Binary(..) => Type::Number,
            Kind::Variable(variable) => self.variables[*variable],
            Kind::Member { object, key, .. }
                if is_length(key) && self.type_of(object, site) == Type::Text =>
            {
                Type::Number
            }
            Kind::Method { builtin, this, .. }
                if matches!(builtin.name, "slice" | "concat")
                    && self.type_of(this, site) == Type::Text =>
            {
                Type::Text
            }
            Kind::Function(builtin, _) | Kind::Method { builtin, .. } => builtin.returns,
            _ => Type::Dynamic,
        }
    }

    pub(crate) fn scalar(&self, shape: &Shape) -> Type {
        match shape {
            Shape::Bool => Type::Bool,
            Shape::Integer | Shape::Number => Type::Number,
            Shape::String => Type::Text,
            Shape::Named(id) if matches!(self.types.named[*id].body, Body::Enum(_)) => Type::Text,
            _ => Type::Dynamic,
        }
    }

    /// The path of a term that reads a scalar straight from the typed event.
    pub(crate) fn typed_read(&self, term: &Term, site: Site) -> Option<FieldPath<'a>> {
        let path = self.field_path(term, site)?;
        (self.facts.reach[&site].exact
            && self.facts.script.is_none()
            && self.scalar(path.shape) != Type::Dynamic)
            .then_some(path)
    }

    pub(crate) fn field_path(&self, term: &Term, site: Site) -> Option<FieldPath<'a>> {
        let steps = term.payload_path()?;
        let events: Vec<_> = self.facts.reach.get(&site)?.events(self.chart).into_iter().collect();
        let payload = |event: &EventId| {
            if let PayloadType::Typed { shape, .. } = &self.events[*event].payload {
                Some(shape)
            } else {
                None
            }
        };
        let mut shape = payload(events.first()?)
            .filter(|first| events.iter().all(|event| payload(event) == Some(first)))?;
        let mut fields = Vec::new();
        for step in steps {
            let field =
                self.types.as_struct(shape)?.fields.iter().find(|field| field.key == step.key)?;
            fields.push(field);
            shape = &field.shape;
        }
        Some(FieldPath { events, fields, shape })
    }

    /// Whether `term` needs the payload as a dynamic value.
    pub(crate) fn reads_dynamically(&self, term: &Term, site: Site) -> bool {
        self.typed_read(term, site).is_none()
            && (matches!(term.kind, Kind::Payload | Kind::Event)
                || term.children().into_iter().any(|child| self.reads_dynamically(child, site)))
    }
}

pub(crate) fn is_length(key: &Term) -> bool {
    matches!(&key.kind, Kind::Text(key) if key == "length")
}
