//! An expression whose names are resolved.

use serde_json::Value as Json;

use super::builtins::Builtin;
use crate::parse::syntax::StateId;
use crate::source::Span;

pub(crate) type VariableId = usize;

#[derive(Clone)]
pub(crate) struct Term {
    pub(crate) span: Span,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    /// An array or an object that was written as JSON.
    Json(Json),
    Template(Vec<Term>),
    /// Each item, and whether it is spread.
    Array(Vec<(Term, bool)>),
    /// Each key and value. A spread has no key.
    Object(Vec<(Option<Term>, Term)>),
    Variable(VariableId),
    /// `_event`
    Event,
    /// `_event.name`
    EventName,
    /// `_event.data`
    Payload,
    SessionId,
    /// `_name`
    ChartName,
    Processors,
    Now,
    /// `_args` in a policy. In a tool it is a variable.
    Args,
    /// `Untainted()`
    Untainted,
    In(StateId),
    InComputed(Box<Term>),
    Member {
        object: Box<Term>,
        key: Box<Term>,
        optional: bool,
    },
    /// The end of an optional chain.
    Chain(Box<Term>),
    Function(&'static Builtin, Vec<Term>),
    Method {
        builtin: &'static Builtin,
        this: Box<Term>,
        arguments: Vec<Term>,
        optional: bool,
    },
    /// An arrow function, by its body. It is only ever the first argument of a method.
    Arrow(Box<Term>),
    Parameter {
        /// How many arrow functions are around its own.
        level: usize,
        position: usize,
    },
    /// The key of the place that `push` fills.
    End,
    Unary(&'static str, Box<Term>),
    /// Any infix operator, the logical ones included.
    Binary(&'static str, Box<Term>, Box<Term>),
    Conditional(Box<Term>, Box<Term>, Box<Term>),
    /// Code that only the script tier runs, with the terms inside it.
    Opaque(Vec<Term>),
    /// Code that can never work, with the reason.
    Fail(String),
}

/// Where a path starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Base {
    Payload,
    Variable(VariableId),
}

/// One step of a path such as `.details?.from`.
pub(crate) struct Step<'a> {
    pub(crate) key: &'a str,
    pub(crate) span: Span,
    pub(crate) optional: bool,
}

impl Term {
    pub(crate) fn children(&self) -> Vec<&Term> {
        match &self.kind {
            Kind::Template(parts) | Kind::Function(_, parts) | Kind::Opaque(parts) => {
                parts.iter().collect()
            }
            Kind::Array(items) => items.iter().map(|(item, _)| item).collect(),
            Kind::Object(properties) => {
                properties.iter().flat_map(|(key, value)| key.iter().chain([value])).collect()
            }
            Kind::InComputed(inner)
            | Kind::Chain(inner)
            | Kind::Arrow(inner)
            | Kind::Unary(_, inner) => vec![inner],
            Kind::Member { object, key, .. } => vec![object, key],
            Kind::Method { this, arguments, .. } => {
                std::iter::once(&**this).chain(arguments).collect()
            }
            Kind::Binary(_, left, right) => vec![left, right],
            Kind::Conditional(test, then, otherwise) => vec![test, then, otherwise],
            _ => Vec::new(),
        }
    }

    fn children_mut(&mut self) -> Vec<&mut Term> {
        match &mut self.kind {
            Kind::Template(parts) | Kind::Function(_, parts) | Kind::Opaque(parts) => {
                parts.iter_mut().collect()
            }
            Kind::Array(items) => items.iter_mut().map(|(item, _)| item).collect(),
            Kind::Object(properties) => properties
                .iter_mut()
                .flat_map(|(key, value)| key.iter_mut().chain([value]))
                .collect(),
            Kind::InComputed(inner)
            | Kind::Chain(inner)
            | Kind::Arrow(inner)
            | Kind::Unary(_, inner) => vec![inner],
            Kind::Member { object, key, .. } => vec![object, key],
            Kind::Method { this, arguments, .. } => {
                std::iter::once(&mut **this).chain(arguments).collect()
            }
            Kind::Binary(_, left, right) => vec![left, right],
            Kind::Conditional(test, then, otherwise) => vec![test, then, otherwise],
            _ => Vec::new(),
        }
    }

    /// A copy in which each outermost part that `replacement` gives a term for is that term.
    pub(crate) fn replaced(&self, mut replacement: impl FnMut(&Term) -> Option<Term>) -> Term {
        let mut copy = self.clone();
        let mut pending = vec![&mut copy];
        while let Some(term) = pending.pop() {
            match replacement(term) {
                Some(other) => *term = other,
                None => pending.extend(term.children_mut()),
            }
        }
        copy
    }

    pub(crate) fn of_json(span: Span, json: &Json) -> Self {
        let kind = match json {
            Json::Null => Kind::Null,
            Json::Bool(value) => Kind::Bool(*value),
            Json::Number(number) => Kind::Number(number.as_f64().unwrap_or(f64::NAN)),
            Json::String(text) => Kind::Text(text.clone()),
            Json::Array(_) | Json::Object(_) => Kind::Json(json.clone()),
        };
        Self { span, kind }
    }

    /// The keys of an object literal, if none is computed or spread.
    pub(crate) fn keys(&self) -> Option<Vec<&str>> {
        let Kind::Object(properties) = &self.kind else { return None };
        let keys = properties.iter().map(|(key, _)| match &key.as_ref()?.kind {
            Kind::Text(key) => Some(key.as_str()),
            _ => None,
        });
        keys.collect()
    }

    /// `self.key`, or of a literal the value that it has there.
    pub(crate) fn member(&self, key: &str) -> Self {
        let (span, missing) = (self.span, Self { span: self.span, kind: Kind::Undefined });
        match (&self.kind, self.keys()) {
            (Kind::Json(Json::Object(fields)), _) => {
                fields.get(key).map_or(missing, |it| Self::of_json(span, it))
            }
            (Kind::Object(properties), Some(keys)) => keys
                .iter()
                .rposition(|own| *own == key)
                .map_or(missing, |at| properties[at].1.clone()),
            _ => {
                let key = Box::new(Self { span, kind: Kind::Text(key.to_owned()) });
                Self {
                    span,
                    kind: Kind::Member { object: Box::new(self.clone()), key, optional: false },
                }
            }
        }
    }

    /// The object and the key, if this is `object.key`.
    pub(crate) fn as_member(&self) -> Option<(&Term, &str)> {
        let Kind::Member { object, key, .. } = &self.kind else { return None };
        if let Kind::Text(key) = &key.kind { Some((object, key)) } else { None }
    }

    /// This term and all those inside it.
    pub(crate) fn descendants(&self) -> impl Iterator<Item = &Term> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let term = pending.pop()?;
            pending.extend(term.children().into_iter().rev());
            Some(term)
        })
    }

    /// Whether this is `_event` or its payload.
    pub(crate) fn is_event(&self) -> bool {
        matches!(self.kind, Kind::Event | Kind::Payload)
    }

    /// The `x` of `Public(x)`.
    pub(crate) fn made_public(&self) -> Option<&Term> {
        match &self.kind {
            Kind::Function(builtin, arguments) if builtin.name == "Public" => arguments.first(),
            _ => None,
        }
    }

    /// The body of the arrow function that this method is given.
    pub(crate) fn callback(&self) -> Option<&Term> {
        let Kind::Method { arguments, .. } = &self.kind else { return None };
        if let Kind::Arrow(body) = &arguments.first()?.kind { Some(body) } else { None }
    }

    /// The place after the last item of this array.
    pub(super) fn end(self) -> Self {
        let (span, key) = (self.span, Box::new(Self { span: self.span, kind: Kind::End }));
        Self { span, kind: Kind::Member { object: Box::new(self), key, optional: false } }
    }

    /// The array that this location is the end of.
    pub(crate) fn pushed_to(&self) -> Option<&Term> {
        match &self.kind {
            Kind::Member { object, key, .. } if matches!(key.kind, Kind::End) => Some(object),
            _ => None,
        }
    }

    /// The term that a run of member accesses starts from, and their keys.
    pub(crate) fn split_members(&self) -> (&Term, Vec<&Term>) {
        let Kind::Member { object, key, .. } = &self.kind else { return (self, Vec::new()) };
        let (base, mut keys) = object.split_members();
        keys.push(key);
        (base, keys)
    }

    /// The variable that this location is in.
    pub(crate) fn root_variable(&self) -> Option<VariableId> {
        if let Kind::Variable(variable) = self.split_members().0.kind {
            Some(variable)
        } else {
            None
        }
    }

    /// Where this starts and its steps from there, if it is nothing but a path of fixed keys.
    pub(crate) fn path(&self) -> Option<(Base, Vec<Step<'_>>)> {
        match &self.kind {
            Kind::Payload => Some((Base::Payload, Vec::new())),
            Kind::Variable(variable) => Some((Base::Variable(*variable), Vec::new())),
            Kind::Member { object, key, optional } => {
                let Kind::Text(text) = &key.kind else { return None };
                let (base, mut steps) = object.path()?;
                steps.push(Step { key: text, span: key.span, optional: *optional });
                Some((base, steps))
            }
            _ => None,
        }
    }

    pub(crate) fn payload_path(&self) -> Option<Vec<Step<'_>>> {
        self.path().filter(|(base, _)| *base == Base::Payload).map(|(_, steps)| steps)
    }

    /// Each longest path in this term, with the term that uses it.
    pub(crate) fn reads(&self) -> Vec<(&Term, Option<&Term>)> {
        let (mut reads, mut pending) = (Vec::new(), vec![(self, None)]);
        while let Some((term, user)) = pending.pop() {
            match term.path() {
                Some(_) => reads.push((term, user)),
                None => pending
                    .extend(term.children().into_iter().rev().map(|child| (child, Some(term)))),
            }
        }
        reads
    }

    pub(crate) fn payload_reads(&self) -> impl Iterator<Item = (&Term, Option<&Term>)> {
        self.reads().into_iter().filter(|(read, _)| read.payload_path().is_some())
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.descendants()
            .filter_map(|term| if let Kind::Variable(id) = term.kind { Some(id) } else { None })
    }

    /// Whether it reads a variable or a state, which are those of the chart that it stands in.
    pub(crate) fn reads_its_chart(&self) -> bool {
        self.descendants().any(|term| matches!(term.kind, Kind::Variable(_) | Kind::In(_)))
    }

    /// Whether this is a literal, a variable, or an operation that depends on its operands alone.
    pub(crate) fn is_plain(&self) -> bool {
        use Kind::*;
        !matches!(
            self.kind,
            Event
                | EventName
                | Payload
                | SessionId
                | Processors
                | Now
                | Untainted
                | In(_)
                | InComputed(_)
                | Opaque(_)
                | Fail(_)
        )
    }

    /// The value of a term that is made only of literals that JSON can hold.
    pub(crate) fn constant(&self) -> Option<Json> {
        Some(match &self.kind {
            Kind::Null => Json::Null,
            Kind::Bool(value) => (*value).into(),
            Kind::Number(number)
                if number.fract() == 0.0 && (1.0..9e15).contains(&number.abs())
                    || number.to_bits() == 0 =>
            {
                (*number as i64).into()
            }
            Kind::Number(number) => serde_json::Number::from_f64(*number)?.into(),
            Kind::Text(text) => text.as_str().into(),
            Kind::Json(json) => json.clone(),
            Kind::Array(items) => items
                .iter()
                .map(|(item, spread)| item.constant().filter(|_| !spread))
                .collect::<Option<_>>()?,
            Kind::Object(properties) => {
                let property = |(key, value): &(Option<Term>, Term)| {
                    Some((key.as_ref()?.constant()?.as_str()?.to_owned(), value.constant()?))
                };
                properties.iter().map(property).collect::<Option<_>>()?
            }
            _ => return None,
        })
    }
}
