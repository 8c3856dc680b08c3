//! A stored value that only a script can make still has its script, and its function or class.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use oxc_allocator::Allocator;
use oxc_ast::ast::{self, Expression};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::Parser;
use oxc_span::SourceType;

use super::format::{Entry, Script};
use super::present::Present;
use super::release::{Faults, Release};
use crate::parse::syntax::{Form, ROOT, Site};
use crate::resolve::code::STACK_PER_BYTE;

/// Methods that call the function that they are given, and do not keep it.
const CALLERS: &[&str] = &[
    "every",
    "filter",
    "find",
    "findIndex",
    "findLast",
    "findLastIndex",
    "flatMap",
    "forEach",
    "map",
    "reduce",
    "reduceRight",
    "replace",
    "replaceAll",
    "some",
    "sort",
    "toSorted",
];

pub(super) fn describe(release: &Release<'_>) -> Vec<Entry> {
    let survey = Survey::of(release.present);
    let (mut functions, mut objects) = (survey.storable(), survey.makes_objects);
    for (old, _) in release.all::<Script>() {
        functions.extend(old.functions.iter().cloned());
        objects |= old.objects;
    }
    let is_plain = functions.is_empty() && !objects;
    let line = Script { functions: functions.into_iter().collect(), objects };
    Vec::from_iter((!is_plain).then_some(Entry::Script(line)))
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let present = release.present;
    for (old, line) in release.all::<Script>() {
        let (survey, at) = (Survey::of(present), present.document.states[ROOT].span);
        for path in old.functions.iter().filter(|path| !survey.declared.contains_key(*path)) {
            let message = format!(
                "a stored value may hold `{path}`, or an object of that class, and it is gone"
            );
            faults.strand(line, at, message, format!("keep `{path}` in the top-level script"));
        }
        if old.objects && old.functions.is_empty() && present.own.facts.script.is_none() {
            let message = "a stored value may be a `Date`, a `Map` or the like, and the chart no longer has a script to hold it";
            faults.strand(
                line,
                at,
                message.into(),
                "keep a `<script>`, such as `<script>var unused;</script>`",
            );
        }
    }
}

/// What a chart's code declares and does with it. Scopes are not told apart.
#[derive(Default)]
struct Survey {
    /// The path of each function and class of the top level, and whether it is stored with what it is part of.
    declared: BTreeMap<String, bool>,
    /// The names that are used in some way other than to be called.
    passed: HashSet<String>,
    /// Whether it makes values that JSON cannot say.
    makes_objects: bool,
}

impl Survey {
    fn of(present: &Present<'_>) -> Self {
        let mut survey = Self::default();
        if present.own.facts.script.is_none() {
            return survey;
        }
        let (document, code) = (present.document, &present.chart.code);
        let variables: BTreeMap<_, _> = document
            .data
            .iter()
            .filter_map(|data| Some((data.initial?, data.id.as_str())))
            .collect();
        for (id, (expression, code)) in document.expressions.iter().zip(code).enumerate() {
            let stack = (code.source.len() + 512) * STACK_PER_BYTE;
            stacker::maybe_grow(stack, stack, || {
                let allocator = Allocator::default();
                let parser = Parser::new(&allocator, &code.source, SourceType::script());
                if matches!(expression.form, Form::Script) {
                    let program = parser.parse().program;
                    if expression.site == Site::Entry(ROOT) {
                        program.body.iter().for_each(|statement| survey.declare(statement));
                    }
                    survey.visit_program(&program);
                } else if let Ok(tree) = parser.parse_expression() {
                    if let Some(name) = variables.get(&id) {
                        survey.bind(name.to_string(), &tree, true);
                    }
                    survey.visit_expression(&tree);
                }
            });
        }
        survey
    }

    fn storable(&self) -> BTreeSet<String> {
        let is_passed = |path: &str| self.passed.contains(path.split('.').next().unwrap_or(path));
        let storable =
            self.declared.iter().filter(|(path, is_stored)| **is_stored || is_passed(path));
        storable.map(|(path, _)| path.clone()).collect()
    }

    fn declare(&mut self, statement: &ast::Statement<'_>) {
        match statement {
            ast::Statement::FunctionDeclaration(function) => {
                self.declared.extend(function.name().map(|name| (name.to_string(), false)));
            }
            ast::Statement::ClassDeclaration(class) => {
                self.declared.extend(class.name().map(|name| (name.to_string(), true)));
            }
            ast::Statement::VariableDeclaration(declaration) => {
                for declarator in &declaration.declarations {
                    if let (Some(name), Some(value)) =
                        (declarator.id.get_identifier_name(), &declarator.init)
                    {
                        self.bind(name.to_string(), value, false);
                    }
                }
            }
            ast::Statement::ExpressionStatement(statement) => {
                if let Expression::AssignmentExpression(assignment) = &statement.expression
                    && let ast::AssignmentTarget::AssignmentTargetIdentifier(target) =
                        &assignment.left
                {
                    self.bind(target.name.to_string(), &assignment.right, false);
                }
            }
            _ => {}
        }
    }

    /// Notes the functions in `value`, which the top level puts at `path`.
    fn bind(&mut self, path: String, value: &Expression<'_>, is_stored: bool) {
        match value.without_parentheses() {
            Expression::ClassExpression(_) => _ = self.declared.insert(path, true),
            function if function.is_function() => _ = self.declared.insert(path, is_stored),
            // A second name for a function also finds it.
            Expression::Identifier(other) if self.declared.contains_key(other.name.as_str()) => {
                self.declared.insert(path, false);
            }
            Expression::ObjectExpression(object) => {
                let properties =
                    || object.properties.iter().filter_map(|property| property.as_property());
                // An object with data in it can change, and is then stored whole.
                let is_stored =
                    is_stored || properties().any(|property| !property.value.is_function());
                for property in properties() {
                    if let Some(key) = property.key.static_name() {
                        self.bind(format!("{path}.{key}"), &property.value, is_stored);
                    }
                }
            }
            Expression::ArrayExpression(array) => {
                for (index, item) in array.elements.iter().enumerate() {
                    if let Some(item) = item.as_expression() {
                        self.bind(format!("{path}.{index}"), item, is_stored);
                    }
                }
            }
            _ => {}
        }
    }
}

impl<'a> Visit<'a> for Survey {
    fn visit_identifier_reference(&mut self, name: &ast::IdentifierReference<'a>) {
        self.makes_objects |= name.name == "BigInt";
        self.passed.insert(name.name.to_string());
    }

    fn visit_call_expression(&mut self, call: &ast::CallExpression<'a>) {
        let method = if let Expression::StaticMemberExpression(member) = &call.callee {
            Some(member)
        } else {
            None
        };
        match method.map_or(&call.callee, |member| &member.object) {
            Expression::Identifier(name) if name.name != "BigInt" => {}
            callee => self.visit_expression(callee),
        }
        let only_calls =
            method.is_some_and(|member| CALLERS.contains(&member.property.name.as_str()));
        for (position, argument) in call.arguments.iter().enumerate() {
            if !(only_calls && position == 0 && matches!(argument, ast::Argument::Identifier(_))) {
                self.visit_argument(argument);
            }
        }
    }

    fn visit_new_expression(&mut self, new: &ast::NewExpression<'a>) {
        self.makes_objects = true;
        walk::walk_new_expression(self, new);
    }

    fn visit_reg_exp_literal(&mut self, _: &ast::RegExpLiteral<'a>) {
        self.makes_objects = true;
    }

    fn visit_big_int_literal(&mut self, _: &ast::BigIntLiteral<'a>) {
        self.makes_objects = true;
    }
}
