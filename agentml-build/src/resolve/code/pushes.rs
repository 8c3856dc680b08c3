//! `<script>list.push(x)</script>` becomes an assignment to the end of `list`, so that every later
//! pass sees a write like any other.

use std::collections::HashMap;

use oxc_allocator::Allocator;
use oxc_ast::ast::{self, Expression as E};
use oxc_span::{GetSpan, Span};

use super::changes::OwnCode;
use super::effects::Effects;
use super::{Tree, parse};
use crate::parse::syntax::{ActionKind, Block, Document, ExprId, Expression, Form, Write, Written};

pub(super) fn rewrite(document: &mut Document) {
    let mut locations = HashMap::new();
    for (value, [array, item]) in find(document) {
        let Expression { text, site, tool, .. } = &document.expressions[value];
        let part = |span: Span, form| {
            let text = text.part(span.source_text(text.as_str()));
            Expression { text, form, site: *site, tool: *tool }
        };
        let (array, item) = (part(array, Form::End), part(item, Form::Value));
        let location = document.expressions.len();
        document.expressions.push(array);
        document.expressions[value] = item;
        document.writes.push(Write { location, value: Written::Expr(value) });
        locations.insert(value, location);
    }
    let mut pending = blocks(document);
    while let Some(block) = pending.pop() {
        for action in block {
            if let ActionKind::Script(value) = action.kind
                && let Some(&location) = locations.get(&value)
            {
                action.kind = ActionKind::Assign { location, value };
            }
            match &mut action.kind {
                ActionKind::If(branches) => {
                    pending.extend(branches.iter_mut().map(|(_, branch)| branch));
                }
                ActionKind::Foreach { body, .. } => pending.push(body),
                _ => {}
            }
        }
    }
}

/// Each script that is one `push`, with where its array and its item are.
fn find(document: &Document) -> Vec<(ExprId, [Span; 2])> {
    let expressions = &document.expressions;
    if !expressions.iter().any(|expression| matches!(expression.form, Form::Script)) {
        return Vec::new();
    }
    let allocator = Allocator::default();
    let trees: Vec<_> = expressions.iter().map(|own| parse(own, &allocator)).collect();
    if OwnCode::of(document, &trees).may_define("push") {
        return Vec::new();
    }
    let is_variable = |name: &str| {
        let is_item =
            |own: &Expression| matches!(own.form, Form::LoopVariable) && own.text.as_str() == name;
        document.data.iter().any(|data| data.id.as_str() == name) || expressions.iter().any(is_item)
    };
    let pushes = trees.iter().enumerate().filter_map(|(id, tree)| {
        let (_, tree) = tree.as_ref().ok()?;
        let (array, item) = operands(tree)?;
        // Only in a script does an assignment declare its variable.
        let Effects { written, deferred, .. } = Effects::of(tree);
        (is_variable(root(array)?) && written.is_empty() && deferred.is_empty())
            .then(|| (id, [array.span(), item.span()]))
    });
    pushes.collect()
}

fn operands<'t, 'a>(tree: &'t Tree<'a>) -> Option<(&'t E<'a>, &'t E<'a>)> {
    if let Tree::Script(program) = tree
        && let [ast::Statement::ExpressionStatement(statement)] = &program.body[..]
        && let E::CallExpression(call) = &statement.expression
        && let E::StaticMemberExpression(method) = &call.callee
        && let ("push", [item]) = (method.property.name.as_str(), &call.arguments[..])
    {
        return Some((&method.object, item.as_expression()?));
    }
    None
}

/// The name that a run of members starts from.
fn root<'e>(mut expression: &'e E<'_>) -> Option<&'e str> {
    while let Some(member) = expression.as_member_expression() {
        let key = member.static_property_name();
        if matches!(key, Some("__proto__" | "prototype" | "constructor")) {
            return None;
        }
        expression = member.object();
    }
    if let E::Identifier(name) = expression { Some(name.name.as_str()) } else { None }
}

fn blocks(document: &mut Document) -> Vec<&mut Block> {
    let of_states = document.states.iter_mut().flat_map(|state| {
        state.on_entry.iter_mut().chain(&mut state.on_exit).chain([&mut state.initial.actions])
    });
    of_states
        .chain(document.transitions.iter_mut().map(|transition| &mut transition.actions))
        .chain(document.histories.iter_mut().map(|history| &mut history.default.actions))
        .chain(document.invokes.iter_mut().map(|invoke| &mut invoke.finalize))
        .collect()
}
