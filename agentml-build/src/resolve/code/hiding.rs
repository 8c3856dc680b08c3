//! The functions and classes that hide changing state from a checkpoint, in a closure or a `#private` member.
//!
//! No script can read such state from outside, so the runtime knows them by their source, and refuses to
//! save a conversation that holds one.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use oxc_ast::ast::{self, Expression as E};
use oxc_ast_visit::{Visit, walk};
use oxc_span::Span;
use oxc_syntax::scope::ScopeFlags;

use super::Tree;
use super::bindings::Bindings;
use super::builtins::CALLBACK_METHODS;

/// The built-in methods that change their object, besides the setters of a `Date`.
const CHANGING_METHODS: &[&str] = &[
    "add",
    "clear",
    "copyWithin",
    "delete",
    "fill",
    "next",
    "pop",
    "push",
    "reverse",
    "set",
    "shift",
    "sort",
    "splice",
    "unshift",
];
/// Those that are known not to, besides the ones that take a callback.
const READING_METHODS: &[&str] = &[
    "at",
    "concat",
    "entries",
    "get",
    "getTime",
    "has",
    "hasOwnProperty",
    "includes",
    "indexOf",
    "join",
    "keys",
    "lastIndexOf",
    "slice",
    "toISOString",
    "toString",
    "values",
];

pub(crate) struct Hiding {
    /// Text that ends in what the function's or the class's `toString` gives.
    pub(crate) source: String,
    /// The variable or the member that it hides.
    pub(crate) state: String,
}

pub(super) fn find(source: &str, tree: &Tree<'_>) -> Vec<Hiding> {
    let mut finder = Finder { scopes: vec![Scope::default()], ..Finder::default() };
    tree.accept(&mut finder);
    // What the top level declares outside any block is a global, which is saved.
    let globals = Bindings::of(tree);
    let is_global =
        |name: &String| globals.hoisted.contains(name) || globals.lexical.contains(name);
    finder.scope().declared.retain(|name| !is_global(name));
    finder.close_scope();
    let hiding =
        |(span, state): (Span, String)| Hiding { source: span.source_text(source).into(), state };
    finder.found.into_iter().map(hiding).collect()
}

/// How code uses a name, from the most harmless way up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Reads,
    /// It hands the value on, or calls a method that may do anything.
    Exposes,
    Assigns,
    /// It changes the object.
    Changes,
}

type Uses = BTreeMap<String, Use>;

/// A function's body, or the top level. Its blocks are not told apart.
#[derive(Default)]
struct Scope {
    declared: BTreeSet<String>,
    /// The names that are given a new object here, which no variable of the chart need hold.
    objects: BTreeSet<String>,
    /// The names that are given a part of another's value, each with that other.
    parts: Vec<(String, String)>,
    /// What its code does while it runs.
    now: Uses,
    /// What the functions in it may do after it has returned.
    later: Uses,
    /// Each function in it, at any depth, with the names that it takes from outside.
    functions: Vec<(Span, BTreeSet<String>)>,
}

#[derive(Default)]
struct Finder {
    scopes: Vec<Scope>,
    /// The functions that a built-in method runs at once and does not keep.
    callbacks: HashSet<Span>,
    /// The identifiers whose use has been noted already.
    noted: HashSet<Span>,
    /// The whole text of each method, by the span of its function, which leaves out the name.
    methods: BTreeMap<Span, Span>,
    found: BTreeMap<Span, String>,
}

fn merge(into: &mut Uses, uses: impl IntoIterator<Item = (String, Use)>) {
    for (name, how) in uses {
        let worst = into.entry(name).or_insert(how);
        *worst = how.max(*worst);
    }
}

fn is_new_object(value: &E<'_>) -> bool {
    const CONVERSIONS: &[&str] =
        &["BigInt", "Boolean", "Number", "String", "parseFloat", "parseInt"];
    match value.without_parentheses() {
        E::ObjectExpression(_) | E::ArrayExpression(_) | E::NewExpression(_) => true,
        E::CallExpression(call) => call
            .callee
            .get_identifier_reference()
            .is_some_and(|callee| !CONVERSIONS.contains(&callee.name.as_str())),
        _ => false,
    }
}

/// The name that `expression` is, or gives a part of.
fn root<'e, 'a>(expression: &'e E<'a>) -> Option<&'e ast::IdentifierReference<'a>> {
    let mut inner = expression;
    loop {
        let call = match inner.without_parentheses() {
            E::CallExpression(call) => Some(&**call),
            E::ChainExpression(chain) => match &chain.expression {
                ast::ChainElement::CallExpression(call) => Some(&**call),
                _ => None,
            },
            _ => None,
        };
        let Some(member) =
            call.map_or(inner, |call| &call.callee).without_parentheses().get_member_expr()
        else {
            return inner.get_identifier_reference();
        };
        if call.is_some() && !matches!(member.static_property_name(), Some("at" | "find" | "get")) {
            return None;
        }
        inner = member.object();
    }
}

impl Finder {
    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the top level is closed last")
    }

    /// Notes a use of the name that `expression` is, or is a member of.
    fn note(&mut self, expression: &E<'_>, how: Use) {
        if let Some(identifier) = root(expression) {
            self.note_name(identifier, how);
        }
    }

    /// Notes that the names in `pattern` are given parts of `whole`.
    fn note_parts(&mut self, pattern: &ast::BindingPattern<'_>, whole: &E<'_>) {
        let Some(whole) = root(whole) else { return };
        let parts = pattern.get_binding_identifiers().into_iter();
        self.scope()
            .parts
            .extend(parts.map(|part| (part.name.to_string(), whole.name.to_string())));
    }

    fn note_name(&mut self, identifier: &ast::IdentifierReference<'_>, how: Use) {
        if self.noted.insert(identifier.span) {
            merge(&mut self.scope().now, [(identifier.name.to_string(), how)]);
        }
    }

    /// Finds what the innermost scope hides, and gives it back without its own names.
    fn close_scope(&mut self) -> Scope {
        let mut scope = self.scopes.pop().expect("each scope is closed once");
        let Scope { declared, objects, parts, now, later, functions } = &mut scope;
        for (part, whole) in parts.drain(..).rev() {
            for uses in [&mut *now, &mut *later]
                .into_iter()
                .filter(|uses| uses.get(&part) == Some(&Use::Changes))
            {
                uses.insert(whole.clone(), Use::Changes);
            }
        }
        let is_hidden = |name: &&String| match later.get(*name) {
            Some(Use::Assigns | Use::Changes) => true,
            Some(Use::Exposes) => objects.contains(*name),
            Some(Use::Reads) | None => false,
        };
        let hidden = declared.iter().find(is_hidden);
        for (span, names) in functions {
            // One that takes any name from here may reach the state through another function.
            if let Some(state) = hidden.filter(|_| !names.is_disjoint(declared)) {
                self.found.entry(*span).or_insert_with(|| state.clone());
            }
            names.retain(|name| !declared.contains(name));
        }
        for uses in [now, later] {
            uses.retain(|name, _| !declared.contains(name));
        }
        scope
    }

    fn in_function(&mut self, span: Span, visit: impl FnOnce(&mut Self)) {
        self.scopes.push(Scope::default());
        visit(self);
        let own = self.scope();
        let changed = own
            .now
            .iter()
            .filter(|(name, how)| **how == Use::Changes && own.declared.contains(*name));
        let changed: Vec<_> = changed.map(|(name, _)| name.clone()).collect();
        let Scope { now, later, functions, .. } = self.close_scope();
        let (is_callback, text) =
            (self.callbacks.contains(&span), self.methods.get(&span).copied());
        let outer = self.scope();
        // A callback's params are parts of the object whose method runs it.
        let wholes = outer.parts.iter().filter(|(part, _)| is_callback && changed.contains(part));
        merge(&mut outer.now, wholes.map(|(_, whole)| (whole.clone(), Use::Changes)));
        outer.functions.extend(functions);
        if !is_callback {
            outer
                .functions
                .push((text.unwrap_or(span), now.keys().chain(later.keys()).cloned().collect()));
        }
        merge(if is_callback { &mut outer.now } else { &mut outer.later }, now);
        merge(&mut outer.later, later);
    }
}

impl<'a> Visit<'a> for Finder {
    fn visit_function(&mut self, function: &ast::Function<'a>, flags: ScopeFlags) {
        let name = function.name().filter(|_| function.is_declaration());
        self.scope().declared.extend(name.map(|name| name.to_string()));
        self.in_function(function.span, |this| {
            walk::walk_function(this, function, flags);
            // A declaration's name belongs to the scope around it.
            if let Some(name) = name {
                this.scope().declared.remove(name.as_str());
            }
        });
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ast::ArrowFunctionExpression<'a>) {
        self.in_function(arrow.span, |this| walk::walk_arrow_function_expression(this, arrow));
    }

    fn visit_class(&mut self, class: &ast::Class<'a>) {
        let mut keys = class.body.body.iter().filter_map(ast::ClassElement::property_key);
        if let Some(name) = keys.find_map(ast::PropertyKey::private_name) {
            self.found.insert(class.span, format!("#{name}"));
        }
        let name = class.name().filter(|_| class.is_declaration());
        self.scope().declared.extend(name.map(|name| name.to_string()));
        self.in_function(class.span, |this| this.visit_class_body(&class.body));
    }

    fn visit_object_property(&mut self, property: &ast::ObjectProperty<'a>) {
        if let E::FunctionExpression(function) = &property.value {
            self.methods.insert(function.span, property.span);
        }
        walk::walk_object_property(self, property);
    }

    fn visit_binding_identifier(&mut self, identifier: &ast::BindingIdentifier<'a>) {
        self.scope().declared.insert(identifier.name.to_string());
    }

    fn visit_variable_declarator(&mut self, declarator: &ast::VariableDeclarator<'a>) {
        let name = declarator.id.get_identifier_name();
        let name = name.filter(|_| declarator.init.as_ref().is_some_and(is_new_object));
        self.scope().objects.extend(name.map(|name| name.to_string()));
        declarator.init.iter().for_each(|whole| self.note_parts(&declarator.id, whole));
        walk::walk_variable_declarator(self, declarator);
    }

    fn visit_simple_assignment_target(&mut self, target: &ast::SimpleAssignmentTarget<'a>) {
        if let ast::SimpleAssignmentTarget::AssignmentTargetIdentifier(identifier) = target {
            self.note_name(identifier, Use::Assigns);
        } else if let Some(member) = target.as_member_expression() {
            self.note(member.object(), Use::Changes);
        }
        walk::walk_simple_assignment_target(self, target);
    }

    fn visit_assignment_target_property_identifier(
        &mut self,
        property: &ast::AssignmentTargetPropertyIdentifier<'a>,
    ) {
        self.note_name(&property.binding, Use::Assigns);
        walk::walk_assignment_target_property_identifier(self, property);
    }

    fn visit_unary_expression(&mut self, unary: &ast::UnaryExpression<'a>) {
        self.note(
            &unary.argument,
            if unary.operator.is_delete() { Use::Changes } else { Use::Reads },
        );
        walk::walk_unary_expression(self, unary);
    }

    fn visit_call_expression(&mut self, call: &ast::CallExpression<'a>) {
        if let Some(member) = call.callee.without_parentheses().get_member_expr() {
            let method = member.static_property_name().unwrap_or_default();
            let mut arguments = call.arguments.iter().filter_map(ast::Argument::as_expression);
            let how = if CHANGING_METHODS.contains(&method) || method.starts_with("set") {
                Use::Changes
            } else if CALLBACK_METHODS.contains(&method) {
                for argument in arguments.clone() {
                    if let E::ArrowFunctionExpression(callback) = argument {
                        callback
                            .params
                            .items
                            .iter()
                            .for_each(|item| self.note_parts(&item.pattern, member.object()));
                    }
                }
                self.callbacks.extend(arguments.clone().map(oxc_span::GetSpan::span));
                Use::Reads
            } else if READING_METHODS.contains(&method) {
                Use::Reads
            } else {
                Use::Exposes
            };
            self.note(member.object(), how);
            if ["Object", "JSON"].iter().any(|name| member.object().is_specific_id(name))
                && let Some(first) = arguments.next()
            {
                let changes = method == "assign" || method.starts_with("define");
                self.note(first, if changes { Use::Changes } else { Use::Reads });
            }
        }
        walk::walk_call_expression(self, call);
    }

    fn visit_member_expression(&mut self, member: &ast::MemberExpression<'a>) {
        self.note(member.object(), Use::Reads);
        walk::walk_member_expression(self, member);
    }

    fn visit_spread_element(&mut self, spread: &ast::SpreadElement<'a>) {
        self.note(&spread.argument, Use::Reads);
        walk::walk_spread_element(self, spread);
    }

    fn visit_for_of_statement(&mut self, each: &ast::ForOfStatement<'a>) {
        self.note(&each.right, Use::Reads);
        if let ast::ForStatementLeft::VariableDeclaration(item) = &each.left {
            item.declarations.iter().for_each(|item| self.note_parts(&item.id, &each.right));
        }
        walk::walk_for_of_statement(self, each);
    }

    fn visit_binary_expression(&mut self, binary: &ast::BinaryExpression<'a>) {
        self.note(&binary.right, Use::Reads);
        walk::walk_binary_expression(self, binary);
    }

    fn visit_identifier_reference(&mut self, identifier: &ast::IdentifierReference<'a>) {
        self.note_name(identifier, Use::Exposes);
    }
}
