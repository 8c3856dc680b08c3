//! Exactly where a piece of code spells each name and string. A term's span may be wider, as in `(name)`.

use oxc_allocator::Allocator;
use oxc_ast::ast;
use oxc_ast_visit::{Visit, walk};

use super::{MAX_CODE_BYTES, STACK_PER_BYTE, parse};
use crate::parse::syntax::Expression;
use crate::source::{Span, Text};

/// Code that does not parse mentions nothing.
#[derive(Default)]
pub(crate) struct Mentions {
    /// The names that it reads or writes, in the order of their places.
    pub(crate) references: Vec<Mention>,
    /// The names that it declares, in any scope.
    pub(crate) bindings: Vec<Mention>,
    /// The places of the names that are also keys, as in `{name}`.
    pub(crate) shorthands: Vec<Span>,
    /// Without their quotes, in the order of their places.
    pub(crate) strings: Vec<Mention>,
}

pub(crate) struct Mention {
    pub(crate) text: String,
    pub(crate) span: Span,
}

impl Mentions {
    pub(crate) fn of(expression: &Expression) -> Self {
        let mut collector = Collector { text: &expression.text, found: Self::default() };
        let stack = (expression.text.as_str().len().min(MAX_CODE_BYTES) + 512) * STACK_PER_BYTE;
        stacker::maybe_grow(stack, stack, || {
            if let Ok((_, tree)) = parse(expression, &Allocator::default()) {
                tree.accept(&mut collector);
            }
        });
        let mut found = collector.found;
        found.references.sort_by_key(|mention| mention.span);
        found.strings.sort_by_key(|mention| mention.span);
        found
    }
}

struct Collector<'a> {
    text: &'a Text,
    found: Mentions,
}

impl Collector<'_> {
    fn place(&self, span: oxc_span::Span) -> Span {
        self.text.span_of(span.start as usize..span.end as usize)
    }

    fn mention(&self, text: &str, span: oxc_span::Span) -> Mention {
        Mention { text: text.to_owned(), span: self.place(span) }
    }
}

impl<'a> Visit<'a> for Collector<'_> {
    fn visit_identifier_reference(&mut self, name: &ast::IdentifierReference<'a>) {
        self.found.references.push(self.mention(&name.name, name.span));
    }

    fn visit_binding_identifier(&mut self, name: &ast::BindingIdentifier<'a>) {
        self.found.bindings.push(self.mention(&name.name, name.span));
    }

    fn visit_string_literal(&mut self, string: &ast::StringLiteral<'a>) {
        self.found.strings.push(self.mention(&string.value, string.span.shrink(1)));
    }

    fn visit_template_element(&mut self, part: &ast::TemplateElement<'a>) {
        self.found.strings.push(self.mention(&part.value.raw, part.span));
    }

    fn visit_object_property(&mut self, property: &ast::ObjectProperty<'a>) {
        if property.shorthand {
            self.found.shorthands.push(self.place(property.span));
        }
        walk::walk_object_property(self, property);
    }

    fn visit_assignment_target_property_identifier(
        &mut self,
        property: &ast::AssignmentTargetPropertyIdentifier<'a>,
    ) {
        self.found.shorthands.push(self.place(property.binding.span));
        walk::walk_assignment_target_property_identifier(self, property);
    }
}
