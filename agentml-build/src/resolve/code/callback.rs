//! The form of an arrow function that the native tier can run.

use oxc_ast::ast::{self, Expression as E};

use super::builtins::{self, Builtin};

/// The `(x, i) => body` of `list.map((x, i) => body)`.
pub(super) struct Callback<'t, 'a> {
    pub(super) method: &'static Builtin,
    pub(super) span: oxc_span::Span,
    pub(super) parameters: Vec<&'a str>,
    pub(super) body: &'t E<'a>,
}

impl<'t, 'a> Callback<'t, 'a> {
    pub(super) fn of(call: &'t ast::CallExpression<'a>) -> Option<Self> {
        let E::StaticMemberExpression(member) = &call.callee else { return None };
        let method = builtins::iterating_method(&member.property.name, call.arguments.len())?;
        let first = call.arguments.first()?.as_expression()?.without_parentheses();
        let E::ArrowFunctionExpression(arrow) = first else { return None };
        let most = if method.name == "reduce" { 4 } else { 3 };
        if arrow.r#async || arrow.params.rest.is_some() || arrow.params.items.len() > most {
            return None;
        }
        let mut parameters = Vec::new();
        for parameter in &arrow.params.items {
            let name = parameter.pattern.get_binding_identifier()?.name.as_str();
            if parameter.initializer.is_some() || parameters.contains(&name) {
                return None;
            }
            parameters.push(name);
        }
        Some(Self { method, span: arrow.span, parameters, body: arrow.get_expression()? })
    }
}
