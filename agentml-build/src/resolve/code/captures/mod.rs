//! Lets the runtime see what each closure holds, which no script can read from outside.
//!
//! Wherever the code makes a function that uses a local variable from around it, this adds a call of
//! `__agentml.captures` with a reader for that variable. `watch.js` then refuses to save a conversation in
//! which such a variable has changed. Code without closures stays as it is, and no line moves.

mod insertions;

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use oxc_ast::ast::{self, Expression as E};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::{ScopeFlags, ScopeId};

use self::insertions::{Block, Form, Insertions, Site};
use super::Tree;

/// A variable is listed at each function between its declaration and its use, so depth multiplies the text.
pub(super) const MAX_NESTED_FUNCTIONS: usize = 128;

/// Gives the code to run in place of `source`, or the function that is nested too deeply.
pub(super) fn expose(source: &str, tree: &Tree<'_>) -> Result<String, Span> {
    // The outermost scope is never closed, since its names are globals, and those are saved.
    let globals = Scope { takes_vars: true, ..Scope::default() };
    let mut finder = Finder { scopes: vec![globals], ..Finder::default() };
    tree.accept(&mut finder);
    if let Some(span) = finder.too_deep {
        return Err(span);
    }
    let mut insertions = Insertions::default();
    for site in finder.sites.iter().filter(|site| !site.captured.is_empty()) {
        insertions.add(site, &mut finder.statement_ends);
    }
    Ok(insertions.apply(source))
}

#[derive(Default)]
struct Scope<'a> {
    takes_vars: bool,
    /// Any name in a `with` may be a property of its object.
    declares_all: bool,
    declared: HashSet<&'a str>,
    /// Each name that is used in it, with the sites that would capture it from here.
    used: BTreeMap<&'a str, Vec<usize>>,
}

#[derive(Default)]
struct Finder<'a> {
    scopes: Vec<Scope<'a>>,
    sites: Vec<Site<'a>>,
    open_sites: usize,
    too_deep: Option<Span>,
    block: Option<Block>,
    /// Where each statement and each field of a class ends.
    statement_ends: HashSet<u32>,
    /// The name that each value is assigned to.
    names: HashMap<Span, Cow<'a, str>>,
    /// The bindings that belong to a scope further out than the one in which they stand.
    hoisted: HashSet<Span>,
}

impl<'a> Finder<'a> {
    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the outermost scope is never closed")
    }

    fn hoist(&mut self, binding: &ast::BindingIdentifier<'a>) {
        self.hoisted.insert(binding.span);
        if let Some(scope) = self.scopes.iter_mut().rfind(|scope| scope.takes_vars) {
            scope.declared.insert(binding.name.as_str());
        }
    }

    fn close_scope(&mut self) {
        let scope = self.scopes.pop().expect("each scope is closed once");
        for (name, sites) in scope.used {
            if scope.declared.contains(name) || scope.declares_all {
                for site in sites {
                    self.sites[site].captured.insert(name.to_owned());
                }
            } else {
                self.scope().used.entry(name).or_default().extend(sites);
            }
        }
    }

    fn add_site(&mut self, form: Form<'a>) -> usize {
        self.sites.push(Site { form, captured: BTreeSet::new() });
        self.sites.len() - 1
    }

    /// Visits the function at `span`, whose free names are `site`'s to capture.
    fn in_site(&mut self, site: usize, span: Span, visit: impl FnOnce(&mut Self)) {
        if self.open_sites == MAX_NESTED_FUNCTIONS {
            self.too_deep.get_or_insert(span);
            return;
        }
        self.open_sites += 1;
        self.scopes.push(Scope::default());
        visit(self);
        self.scope().used.values_mut().for_each(|sites| sites.push(site));
        self.close_scope();
        self.open_sites -= 1;
    }

    fn in_block(&mut self, block: Block, visit: impl FnOnce(&mut Self)) {
        let outer = self.block.replace(block);
        visit(self);
        self.block = outer;
    }

    fn name_value(&mut self, name: Option<impl Into<Cow<'a, str>>>, value: Option<&E<'a>>) {
        let span = value.map(|value| value.without_parentheses().span());
        self.names.extend(span.zip(name.map(Into::into)));
    }
}

fn bound_name<'a>(pattern: &ast::BindingPattern<'a>) -> Option<&'a str> {
    pattern.get_binding_identifier().map(|binding| binding.name.as_str())
}

impl<'a> Visit<'a> for Finder<'a> {
    fn enter_scope(&mut self, flags: ScopeFlags, _: &Cell<Option<ScopeId>>) {
        if flags.is_top() {
            return;
        }
        let mut scope = Scope {
            takes_vars: flags.is_var(),
            declares_all: flags.contains(ScopeFlags::With),
            ..Scope::default()
        };
        if flags.is_function() && !flags.is_arrow() {
            scope.declared.extend(["this", "arguments"]);
        }
        self.scopes.push(scope);
    }

    fn leave_scope(&mut self) {
        if self.scopes.len() > 1 {
            self.close_scope();
        }
    }

    fn visit_statements(&mut self, statements: &oxc_allocator::Vec<'a, ast::Statement<'a>>) {
        let Some(first) = statements.first() else { return };
        let block = Block::Statements(first.span().start);
        self.in_block(block, |this| walk::walk_statements(this, statements));
    }

    fn visit_switch_cases(&mut self, cases: &oxc_allocator::Vec<'a, ast::SwitchCase<'a>>) {
        let Some(first) = cases.first() else { return };
        self.in_block(Block::Cases(first.span.start), |this| {
            for case in cases {
                case.test.iter().for_each(|test| this.visit_expression(test));
                walk::walk_statements(this, &case.consequent);
            }
        });
    }

    fn visit_if_statement(&mut self, choice: &ast::IfStatement<'a>) {
        self.visit_expression(&choice.test);
        for branch in std::iter::once(&choice.consequent).chain(&choice.alternate) {
            self.scopes.push(Scope::default());
            self.in_block(Block::Branch(branch.span()), |this| this.visit_statement(branch));
            self.close_scope();
        }
    }

    fn visit_statement(&mut self, statement: &ast::Statement<'a>) {
        self.statement_ends.insert(statement.span().end);
        walk::walk_statement(self, statement);
    }

    fn visit_expression(&mut self, expression: &E<'a>) {
        if !expression.is_function() {
            return walk::walk_expression(self, expression);
        }
        let span = expression.span();
        let name = self.names.remove(&span).unwrap_or_default();
        let is_arrow = matches!(expression, E::ArrowFunctionExpression(_));
        let site = self.add_site(Form::Function { span, name, is_arrow });
        self.in_site(site, span, |this| walk::walk_expression(this, expression));
    }

    fn visit_object_expression(&mut self, object: &ast::ObjectExpression<'a>) {
        let site = self.add_site(Form::Object(object.span));
        for property in &object.properties {
            let is_method = |property: &&ast::ObjectProperty<'a>| {
                property.value.without_parentheses().is_function()
            };
            match property.as_property().filter(is_method) {
                Some(method) => {
                    self.visit_property_key(&method.key);
                    self.in_site(site, method.span, |this| {
                        walk::walk_expression(this, method.value.without_parentheses())
                    });
                }
                None => self.visit_object_property_kind(property),
            }
        }
    }

    fn visit_function(&mut self, function: &ast::Function<'a>, flags: ScopeFlags) {
        let binding = function.id.as_ref().filter(|_| function.is_declaration());
        let Some((binding, block)) = binding.zip(self.block) else {
            return walk::walk_function(self, function, flags);
        };
        // Outside strict mode, one that a block declares is a `var` as well.
        let name = binding.name.as_str();
        self.scope().declared.insert(name);
        self.hoist(binding);
        let has_twin = !self.scope().takes_vars;
        let site = self.add_site(Form::Declaration { name, block, has_twin });
        self.in_site(site, function.span, |this| walk::walk_function(this, function, flags));
    }

    fn visit_class(&mut self, class: &ast::Class<'a>) {
        if let Some(binding) = class.id.as_ref().filter(|_| class.is_declaration()) {
            self.scope().declared.insert(binding.name.as_str());
        }
        let site = self.add_site(Form::Class { body_start: class.body.span.start + 1 });
        let mut keys = class.body.body.iter().filter_map(ast::ClassElement::property_key);
        let private = keys.find_map(ast::PropertyKey::private_name);
        self.sites[site].captured.extend(private.map(|name| format!("#{name}")));
        self.in_site(site, class.span, |this| {
            // A field's value has a `this` of its own.
            let declared = ["this", "arguments"].into();
            this.scopes.push(Scope { declared, ..Scope::default() });
            walk::walk_class(this, class);
            this.close_scope();
        });
    }

    fn visit_variable_declaration(&mut self, declaration: &ast::VariableDeclaration<'a>) {
        for declarator in &declaration.declarations {
            self.name_value(bound_name(&declarator.id), declarator.init.as_ref());
            if declaration.kind.is_var() {
                for binding in declarator.id.get_binding_identifiers() {
                    self.hoist(binding);
                }
            }
        }
        walk::walk_variable_declaration(self, declaration);
    }

    fn visit_assignment_expression(&mut self, assignment: &ast::AssignmentExpression<'a>) {
        if let ast::AssignmentTarget::AssignmentTargetIdentifier(target) = &assignment.left {
            self.name_value(Some(target.name.as_str()), Some(&assignment.right));
        }
        walk::walk_assignment_expression(self, assignment);
    }

    fn visit_assignment_target_with_default(
        &mut self,
        target: &ast::AssignmentTargetWithDefault<'a>,
    ) {
        if let ast::AssignmentTarget::AssignmentTargetIdentifier(binding) = &target.binding {
            self.name_value(Some(binding.name.as_str()), Some(&target.init));
        }
        walk::walk_assignment_target_with_default(self, target);
    }

    fn visit_assignment_target_property_identifier(
        &mut self,
        target: &ast::AssignmentTargetPropertyIdentifier<'a>,
    ) {
        self.name_value(Some(target.binding.name.as_str()), target.init.as_ref());
        walk::walk_assignment_target_property_identifier(self, target);
    }

    fn visit_assignment_pattern(&mut self, pattern: &ast::AssignmentPattern<'a>) {
        self.name_value(bound_name(&pattern.left), Some(&pattern.right));
        walk::walk_assignment_pattern(self, pattern);
    }

    fn visit_formal_parameter(&mut self, parameter: &ast::FormalParameter<'a>) {
        self.name_value(bound_name(&parameter.pattern), parameter.initializer.as_deref());
        walk::walk_formal_parameter(self, parameter);
    }

    fn visit_property_definition(&mut self, field: &ast::PropertyDefinition<'a>) {
        self.statement_ends.insert(field.span.end);
        self.name_value(field.key.static_name(), field.value.as_ref());
        walk::walk_property_definition(self, field);
    }

    fn visit_binding_identifier(&mut self, binding: &ast::BindingIdentifier<'a>) {
        if !self.hoisted.contains(&binding.span) {
            self.scope().declared.insert(binding.name.as_str());
        }
    }

    fn visit_identifier_reference(&mut self, identifier: &ast::IdentifierReference<'a>) {
        self.scope().used.entry(identifier.name.as_str()).or_default();
    }

    fn visit_super(&mut self, _: &ast::Super) {
        self.scope().used.entry("this").or_default();
    }

    fn visit_this_expression(&mut self, _: &ast::ThisExpression) {
        self.scope().used.entry("this").or_default();
    }
}
