//! The types of terms, and the fields that those have.

use std::ptr;

use super::place::text_at;
use crate::analysis::Analysis;
use crate::analysis::types::{Inference, Property, Type};
use crate::parse::syntax::{DocumentId, ExprId};
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::schema::{Schemas, walk};
use crate::resolve::{Chart, Purpose};
use crate::source::{Sources, Span};

/// More values than this are not listed.
const MAX_VALUES: usize = 8;

/// One expression of a chart.
#[derive(Clone, Copy)]
pub(super) struct Code {
    pub(super) chart: DocumentId,
    pub(super) expression: ExprId,
}

impl Code {
    pub(super) fn at(cursor: Span, charts: &[Chart]) -> Option<Self> {
        charts.iter().enumerate().find_map(|(chart, Chart { document, .. })| {
            let mut spans = document.expressions.iter().map(|expression| expression.text.span());
            Some(Self { chart, expression: spans.position(|span| span.contains(cursor))? })
        })
    }

    pub(super) fn term<'a>(self, analysis: &Analysis<'a>) -> &'a Term {
        &analysis.charts[self.chart].code[self.expression].term
    }

    /// The type of a part of it.
    pub(super) fn type_of<'a>(self, term: &'a Term, analysis: &'a Analysis<'_>) -> Type<'a> {
        let (base, keys) = term.split_members();
        // The checks have no use for the types of these two, so inference does not give them.
        let base = match base.kind {
            Kind::Args => self.policy_arguments(analysis),
            Kind::Payload if let Some(message) = self.approving_message(analysis) => message,
            _ => return Inference::of(self.chart, analysis).of_term(term, self.expression),
        };
        keys.into_iter().fold(base, |object, key| match &key.kind {
            Kind::Text(key) => object.member(key),
            _ => object.contents(),
        })
    }

    /// In the `on` of an approval, `_event.data` is the person's next message.
    fn approving_message<'a>(self, analysis: &'a Analysis<'_>) -> Option<Type<'a>> {
        let Chart { document, events, .. } = &analysis.charts[self.chart];
        let tool = &document.tools[document.expressions[self.expression].tool?];
        tool.approvals.iter().find(|approval| approval.on == Some(self.expression))?;
        let message = events.all.iter().find(|event| event.purpose == Purpose::Message)?;
        Some(Type::fitting(&analysis.schemas[message.schemas.first()?.0].json))
    }

    /// In a policy, `_args` is the arguments of any of the tools that it names.
    fn policy_arguments<'a>(self, analysis: &'a Analysis<'_>) -> Type<'a> {
        let mut policies = analysis.charts[self.chart].document.call_policies.iter();
        let Some(policy) = policies.find(|policy| policy.expression() == Some(self.expression))
        else {
            return Type::Unknown;
        };
        let tools = analysis
            .charts
            .iter()
            .flat_map(|chart| chart.document.tools.iter().zip(&chart.chats.tools));
        let named = tools.filter(|(tool, _)| policy.names(tool.name.as_str()));
        Type::union(named.map(|(_, tool)| Type::fitting(&analysis.schemas[tool.bound].json)))
    }
}

pub(super) struct Field<'a> {
    pub(super) key: &'a str,
    pub(super) value: Type<'a>,
    property: Option<Property<'a>>,
}

impl<'a> Field<'a> {
    pub(super) fn all(object: &Type<'a>) -> Vec<Self> {
        let named = object.named_fields().into_iter();
        named.map(|(key, property)| Self { key, value: object.member(key), property }).collect()
    }

    /// The field whose key the cursor is on, and the place of that key.
    pub(super) fn at(
        cursor: Span,
        analysis: &'a Analysis<'_>,
        sources: &Sources,
    ) -> Option<(Span, Self)> {
        let code = Code::at(cursor, analysis.charts)?;
        let (object, key) =
            code.term(analysis).descendants().find_map(|term| match &term.kind {
                Kind::Member { object, key, .. }
                    if matches!(key.kind, Kind::Text(_)) && key.span.contains(cursor) =>
                {
                    Some((object, key.span))
                }
                _ => None,
            })?;
        let name = text_at(key, sources).trim_matches(['\'', '"']);
        let fields = Self::all(&code.type_of(object, analysis));
        Some((key, fields.into_iter().find(|field| field.key == name)?))
    }

    pub(super) fn description(&self) -> Option<&'a str> {
        self.property.and_then(|property| walk::description(property.schema, property.root))
    }

    /// Where a schema names it.
    pub(super) fn declaration(&self, schemas: &Schemas) -> Option<Span> {
        let Property { schema, root } = self.property?;
        let own = schemas.iter().find(|bundle| ptr::eq(&bundle.json, root))?;
        let ending = walk::child_pointer("/properties", self.key);
        // The schema of `_args` is an altered copy. Only the original knows its places.
        let written = schemas.iter().enumerate();
        let mut written = written
            .filter(|(_, bundle)| bundle.span == own.span && bundle.origins.contains_key("#"));
        written.find_map(|(id, bundle)| {
            let mut parts = walk::subschemas(&bundle.json);
            parts.retain(|(pointer, part)| pointer.ends_with(&ending) && *part == schema);
            let (pointer, _) =
                parts.iter().find(|(_, part)| ptr::eq(*part, schema)).or(parts.first())?;
            Some(schemas.place_of_key(id, pointer))
        })
    }
}

/// Such as `a string, if present`, or `"open" | "closed"`. It is empty for a type that is not known.
pub(super) fn summary(value: &Type<'_>) -> String {
    if value.present().next().is_none() {
        return String::new();
    }
    let listed = value
        .values()
        .filter(|values| values.len() <= MAX_VALUES)
        .map(|values| values.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | "));
    let presence = if value.may_be_nullish() { ", if present" } else { "" };
    listed.unwrap_or_else(|| value.noun()) + presence
}
