//! The names that a piece of code declares.

use std::collections::BTreeSet;

use oxc_ast::ast;
use oxc_ast_visit::{Visit, walk};
use oxc_syntax::scope::ScopeFlags;

use super::Tree;

#[derive(Default)]
pub(super) struct Bindings {
    /// Every name that is bound anywhere in it. Scopes are not told apart.
    pub(super) all: BTreeSet<String>,
    /// Those that `var` and `function` declare outside any function.
    pub(super) hoisted: BTreeSet<String>,
    /// Those that `let`, `const` and `class` declare at its top level.
    pub(super) lexical: BTreeSet<String>,
    /// Those that it assigns with `=`.
    pub(super) assigned: BTreeSet<String>,
    functions_open: usize,
}

impl Bindings {
    pub(super) fn of(tree: &Tree<'_>) -> Self {
        let mut bindings = Self::default();
        match tree {
            Tree::Expression(expression) => bindings.visit_expression(expression),
            Tree::Script(program) => {
                bindings.visit_program(program);
                for statement in &program.body {
                    match statement {
                        ast::Statement::VariableDeclaration(declaration) => {
                            bindings.lexical.extend(declared(declaration))
                        }
                        ast::Statement::ClassDeclaration(class) => {
                            bindings.lexical.extend(class.name().map(|name| name.to_string()))
                        }
                        _ => {}
                    }
                }
            }
        }
        bindings
    }
}

fn declared(declaration: &ast::VariableDeclaration<'_>) -> Vec<String> {
    let identifiers = declaration
        .declarations
        .iter()
        .flat_map(|declarator| declarator.id.get_binding_identifiers());
    identifiers.map(|identifier| identifier.name.to_string()).collect()
}

impl<'a> Visit<'a> for Bindings {
    fn visit_binding_identifier(&mut self, identifier: &ast::BindingIdentifier<'a>) {
        self.all.insert(identifier.name.to_string());
    }

    fn visit_variable_declaration(&mut self, declaration: &ast::VariableDeclaration<'a>) {
        if self.functions_open == 0 && declaration.kind.is_var() {
            self.hoisted.extend(declared(declaration));
        }
        walk::walk_variable_declaration(self, declaration);
    }

    fn visit_assignment_expression(&mut self, assignment: &ast::AssignmentExpression<'a>) {
        if let ast::AssignmentTarget::AssignmentTargetIdentifier(target) = &assignment.left
            && assignment.operator.is_assign()
        {
            self.assigned.insert(target.name.to_string());
        }
        walk::walk_assignment_expression(self, assignment);
    }

    fn visit_function(&mut self, function: &ast::Function<'a>, flags: ScopeFlags) {
        if self.functions_open == 0 && function.is_declaration() {
            self.hoisted.extend(function.name().map(|name| name.to_string()));
        }
        self.functions_open += 1;
        walk::walk_function(self, function, flags);
        self.functions_open -= 1;
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ast::ArrowFunctionExpression<'a>) {
        self.functions_open += 1;
        walk::walk_arrow_function_expression(self, arrow);
        self.functions_open -= 1;
    }
}
