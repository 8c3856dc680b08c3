//! What script-tier code may change.

use std::collections::BTreeSet;

use oxc_ast::ast;
use oxc_ast_visit::{Visit, walk};
use oxc_syntax::scope::ScopeFlags;

use super::Tree;

/// Scopes are not told apart, so a local of a variable's name counts as that variable.
#[derive(Default)]
pub(crate) struct Effects {
    /// The names that it assigns or declares as it runs.
    pub(crate) written: BTreeSet<String>,
    /// Those that its functions assign, whenever they are called.
    pub(crate) deferred: BTreeSet<String>,
    pub(crate) has_function: bool,
    /// Whether it can reach the global object, and so any variable.
    pub(crate) reaches_globals: bool,
    pub(crate) reaches_prototypes: bool,
    functions_open: usize,
    classes_open: usize,
}

impl Effects {
    pub(super) fn of(tree: &Tree<'_>) -> Self {
        let mut effects = Self::default();
        match tree {
            Tree::Expression(expression) => effects.visit_expression(expression),
            Tree::Script(program) => effects.visit_program(program),
        }
        effects
    }

    fn assign(&mut self, name: &str) {
        if self.functions_open == 0 { &mut self.written } else { &mut self.deferred }
            .insert(name.to_owned());
    }

    fn in_function(&mut self, walk: impl FnOnce(&mut Self)) {
        self.has_function = true;
        self.functions_open += 1;
        walk(self);
        self.functions_open -= 1;
    }
}

impl<'a> Visit<'a> for Effects {
    fn visit_simple_assignment_target(&mut self, target: &ast::SimpleAssignmentTarget<'a>) {
        if let ast::SimpleAssignmentTarget::AssignmentTargetIdentifier(name) = target {
            self.assign(&name.name);
        }
        walk::walk_simple_assignment_target(self, target);
    }

    fn visit_assignment_target_property_identifier(
        &mut self,
        target: &ast::AssignmentTargetPropertyIdentifier<'a>,
    ) {
        self.assign(&target.binding.name);
        walk::walk_assignment_target_property_identifier(self, target);
    }

    fn visit_binding_identifier(&mut self, name: &ast::BindingIdentifier<'a>) {
        if self.functions_open == 0 {
            self.assign(&name.name);
        }
    }

    fn visit_unary_expression(&mut self, unary: &ast::UnaryExpression<'a>) {
        if let (true, ast::Expression::Identifier(name)) =
            (unary.operator.is_delete(), unary.argument.without_parentheses())
        {
            self.assign(&name.name);
        }
        walk::walk_unary_expression(self, unary);
    }

    fn visit_function(&mut self, function: &ast::Function<'a>, flags: ScopeFlags) {
        if let Some(name) = &function.id {
            self.visit_binding_identifier(name);
        }
        self.in_function(|this| walk::walk_function(this, function, flags));
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ast::ArrowFunctionExpression<'a>) {
        self.in_function(|this| walk::walk_arrow_function_expression(this, arrow));
    }

    fn visit_class_body(&mut self, body: &ast::ClassBody<'a>) {
        self.classes_open += 1;
        self.in_function(|this| walk::walk_class_body(this, body));
        self.classes_open -= 1;
    }

    /// A computed key sees the `this` of the code around its class.
    fn visit_property_key(&mut self, key: &ast::PropertyKey<'a>) {
        let classes_open = std::mem::take(&mut self.classes_open);
        walk::walk_property_key(self, key);
        self.classes_open = classes_open;
    }

    /// Outside a class, which is strict, `this` can be the global object.
    fn visit_this_expression(&mut self, _: &ast::ThisExpression) {
        self.reaches_globals |= self.classes_open == 0;
    }

    fn visit_identifier_reference(&mut self, name: &ast::IdentifierReference<'a>) {
        self.reaches_globals |= name.name == "globalThis";
        self.reaches_prototypes |= name.name == "Reflect";
    }

    fn visit_identifier_name(&mut self, name: &ast::IdentifierName<'a>) {
        self.reaches_prototypes |= matches!(
            name.name.as_str(),
            "prototype" | "__proto__" | "getPrototypeOf" | "prepareStackTrace"
        );
    }
}
