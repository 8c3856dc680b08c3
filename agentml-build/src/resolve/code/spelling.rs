//! Code that can turn numbers into letters, so that whoever chooses the numbers chooses a text.

use std::collections::HashSet;

use oxc_ast::ast::{self, Expression as E};
use oxc_ast_visit::{Visit, walk};

use super::Tree;

const DECODERS: [&str; 5] =
    ["fromCharCode", "fromCodePoint", "unescape", "decodeURI", "decodeURIComponent"];

/// The names that a document gives to fixed texts, or to lists of their letters.
#[derive(Default)]
pub(super) struct Alphabets(HashSet<String>);

impl Alphabets {
    pub(super) fn add_declared(&mut self, tree: &Tree<'_>) {
        tree.accept(self);
    }

    pub(super) fn add_assigned(&mut self, location: &Tree<'_>, value: &Tree<'_>) {
        if let (Tree::Expression(E::Identifier(name)), Tree::Expression(value)) = (location, value)
            && self.contains(value)
        {
            self.0.insert(name.name.to_string());
        }
    }

    fn contains(&self, expression: &E<'_>) -> bool {
        match expression.without_parentheses() {
            E::StringLiteral(text) => !text.value.is_empty(),
            E::TemplateLiteral(_) => true,
            E::Identifier(name) => self.0.contains(name.name.as_str()),
            E::CallExpression(call) => matches!(
                (call.callee_name(), call.arguments.first()),
                (Some("split"), Some(ast::Argument::StringLiteral(by))) if by.value.is_empty()
            ),
            E::ArrayExpression(list) => list.elements.iter().any(|item| match item {
                ast::ArrayExpressionElement::StringLiteral(text) => text.value.len() == 1,
                ast::ArrayExpressionElement::SpreadElement(all) => self.contains(&all.argument),
                _ => false,
            }),
            _ => false,
        }
    }

    pub(super) fn is_spelling(&self, tree: &Tree<'_>) -> bool {
        let mut finder = Finder { alphabets: self, spells: false };
        tree.accept(&mut finder);
        finder.spells
    }
}

impl<'a> Visit<'a> for Alphabets {
    fn visit_variable_declarator(&mut self, declarator: &ast::VariableDeclarator<'a>) {
        if declarator.init.as_ref().is_some_and(|value| self.contains(value)) {
            self.0.extend(declarator.id.get_identifier_name().map(|name| name.to_string()));
        }
        walk::walk_variable_declarator(self, declarator);
    }
}

struct Finder<'a> {
    alphabets: &'a Alphabets,
    spells: bool,
}

impl<'a> Visit<'a> for Finder<'_> {
    fn visit_call_expression(&mut self, call: &ast::CallExpression<'a>) {
        if let (Some(member), Some(first)) =
            (call.callee.without_parentheses().as_member_expression(), call.arguments.first())
        {
            let first = first.as_expression();
            let is_computed = !first.is_some_and(E::is_literal);
            self.spells |= match member.static_property_name() {
                Some("toString") => !first.is_some_and(|radix| radix.is_number_value(10.0)),
                Some("charAt" | "substring" | "substr") => is_computed,
                Some("at" | "slice") => is_computed && self.alphabets.contains(member.object()),
                // JSON has escapes that are made of digits.
                Some("parse") => {
                    matches!(first, Some(E::BinaryExpression(_) | E::TemplateLiteral(_)))
                }
                _ => false,
            };
        }
        walk::walk_call_expression(self, call);
    }

    fn visit_computed_member_expression(&mut self, member: &ast::ComputedMemberExpression<'a>) {
        self.spells |= match member.static_property_name() {
            Some(name) => DECODERS.contains(&name.as_str()),
            None => !member.expression.is_literal() && self.alphabets.contains(&member.object),
        };
        walk::walk_computed_member_expression(self, member);
    }

    fn visit_identifier_name(&mut self, name: &ast::IdentifierName<'a>) {
        self.spells |= DECODERS.contains(&name.name.as_str());
    }

    fn visit_identifier_reference(&mut self, name: &ast::IdentifierReference<'a>) {
        self.spells |= DECODERS.contains(&name.name.as_str());
    }
}
