//! Where script-tier code can put one value into another, by itself or through a function that it calls.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use oxc_ast::ast::{self, Expression as E};
use oxc_ast_visit::{Visit, walk};
use oxc_span::GetSpan;
use oxc_syntax::scope::ScopeFlags;

use super::builtins::{CALLBACK_METHODS, GLOBALS, STORING_METHODS, keeps_no_argument};
use super::callback::Callback;
use super::spelling::Alphabets;
use super::{Parsed, Tree};
use crate::parse::syntax::{Document, Form};

#[derive(Default)]
pub(crate) struct Changes {
    /// The assignments, and the calls that may keep their arguments, as offsets in the code.
    pub(super) ranges: Vec<Range<usize>>,
    /// The names that it assigns, or whose objects it changes, now or in a function.
    pub(crate) targets: BTreeSet<String>,
    /// Whether it can take items out of a collection or reorder them, which puts no value anywhere new.
    pub(super) rearranges: bool,
    /// Whether it changes a member of a built-in, such as `Math.kept`, which any code can read.
    pub(crate) changes_builtin: bool,
    /// The `x` of each `globalThis.x`, and of each `this.x` outside a method or a constructor.
    pub(crate) global_members: BTreeSet<String>,
    /// Whether it uses the global object in any other way.
    pub(crate) names_global_object: bool,
    /// Whether it can give an object a member that the check of a schema does not see.
    pub(crate) hides_members: bool,
    /// Whether it can turn numbers into letters.
    pub(crate) spells: bool,
    /// Whether a function that outlives it reads `_event`, which can be any event by then.
    pub(crate) reads_event_later: bool,
    /// Whether it catches exceptions, which can quote a value that was only tested.
    pub(crate) catches: bool,
}

/// What a document's code, taken together, can have made of a method call.
#[derive(Default)]
pub(super) struct OwnCode {
    has_functions: bool,
    /// The keys under which it may have put a function.
    keys: HashSet<String>,
    /// The names that follow `new`.
    constructors: HashSet<String>,
    pub(super) alphabets: Alphabets,
}

impl OwnCode {
    pub(super) fn of(document: &Document, trees: &[Parsed<'_>]) -> Self {
        let mut own = Self::default();
        for (expression, tree) in document.expressions.iter().zip(trees) {
            let Ok((_, tree)) = tree else { continue };
            tree.accept(&mut own);
            own.alphabets.add_declared(tree);
            if matches!(expression.form, Form::Location) {
                own.add_location(tree);
            }
        }
        own
    }

    /// Whether a method of this name may be one of the document's functions.
    pub(super) fn may_define(&self, method: &str) -> bool {
        self.has_functions && self.keys.contains(method)
    }

    /// Notes the last key of a location that an element writes.
    fn add_location(&mut self, tree: &Tree<'_>) {
        if let Tree::Expression(location) = tree {
            self.add_member(location.as_member_expression());
        }
    }

    fn add_member(&mut self, member: Option<&ast::MemberExpression<'_>>) {
        self.keys.extend(member.and_then(|member| member.static_property_name()).map(Into::into));
    }
}

impl<'a> Visit<'a> for OwnCode {
    /// Only a function of the document's could keep a callback, so a callback alone does not count as one.
    fn visit_call_expression(&mut self, call: &ast::CallExpression<'a>) {
        let Some(callback) = Callback::of(call) else {
            return walk::walk_call_expression(self, call);
        };
        self.visit_expression(&call.callee);
        self.visit_expression(callback.body);
        call.arguments.iter().skip(1).for_each(|argument| self.visit_argument(argument));
    }

    fn visit_function_body(&mut self, body: &ast::FunctionBody<'a>) {
        self.has_functions = true;
        walk::walk_function_body(self, body);
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ast::ArrowFunctionExpression<'a>) {
        self.has_functions = true;
        walk::walk_arrow_function_expression(self, arrow);
    }

    fn visit_object_property(&mut self, property: &ast::ObjectProperty<'a>) {
        if !property.value.is_literal() {
            self.keys.extend(property.key.static_name().map(Into::into));
        }
        walk::walk_object_property(self, property);
    }

    fn visit_new_expression(&mut self, new: &ast::NewExpression<'a>) {
        self.constructors
            .extend(new.callee.get_identifier_reference().map(|own| own.name.to_string()));
        walk::walk_new_expression(self, new);
    }

    fn visit_class_element(&mut self, element: &ast::ClassElement<'a>) {
        self.keys.extend(element.static_name().map(Into::into));
        walk::walk_class_element(self, element);
    }

    fn visit_simple_assignment_target(&mut self, target: &ast::SimpleAssignmentTarget<'a>) {
        self.add_member(target.as_member_expression());
        walk::walk_simple_assignment_target(self, target);
    }
}

impl Changes {
    /// `is_declared` says whether a name is the document's own, and so no built-in.
    pub(super) fn of(tree: &Tree<'_>, own: &OwnCode, is_declared: &dyn Fn(&str) -> bool) -> Self {
        let mut finder = Finder {
            own,
            is_declared,
            changes: Self { spells: own.alphabets.is_spelling(tree), ..Self::default() },
            callbacks: HashSet::new(),
            lasting_functions_open: 0,
            methods: HashSet::new(),
            this_is_global: true,
        };
        tree.accept(&mut finder);
        finder.changes
    }
}

struct Finder<'a> {
    own: &'a OwnCode,
    is_declared: &'a dyn Fn(&str) -> bool,
    changes: Changes,
    /// The functions that a built-in method runs at once and does not keep.
    callbacks: HashSet<oxc_span::Span>,
    lasting_functions_open: usize,
    /// The functions that are written to be called on an object, or with `new`.
    methods: HashSet<oxc_span::Span>,
    this_is_global: bool,
}

impl Finder<'_> {
    /// Whether nothing else can hold this array, as in `text.split('.').pop()`.
    fn is_fresh_array(&self, array: &E<'_>) -> bool {
        let E::CallExpression(call) = array.without_parentheses() else {
            return matches!(array.without_parentheses(), E::ArrayExpression(_));
        };
        let name = call.callee.as_member_expression().and_then(|own| own.static_property_name());
        name.is_some_and(|name| {
            matches!(name, "concat" | "filter" | "map" | "slice" | "split")
                && !self.own.may_define(name)
        })
    }

    fn builtin<'e>(&self, expression: &'e E<'_>) -> Option<&'e str> {
        let E::Identifier(name) = expression.without_parentheses() else { return None };
        Some(name.name.as_str()).filter(|name| GLOBALS.contains(name) && !(self.is_declared)(name))
    }

    fn is_global_object(&self, expression: &E<'_>) -> bool {
        match expression.without_parentheses() {
            E::ThisExpression(_) => self.this_is_global,
            other => other.is_specific_id("globalThis"),
        }
    }

    fn note_change(&mut self, span: oxc_span::Span) {
        self.changes.ranges.push(span.start as usize..span.end as usize);
    }

    /// Notes that the object which `expression` gives is changed.
    fn note_target(&mut self, mut expression: &E<'_>) {
        while let Some(member) = expression.without_parentheses().as_member_expression() {
            expression = member.object();
        }
        if let E::Identifier(name) = expression.without_parentheses() {
            self.changes.targets.insert(name.name.to_string());
        }
        self.changes.changes_builtin |= self
            .builtin(expression)
            .is_some_and(|name| !matches!(name, "arguments" | "globalThis"));
    }

    /// Whether a call of the method `name` may keep an argument, or hand one to the document's own code.
    fn may_keep_arguments(&self, name: &str, call: &ast::CallExpression<'_>) -> bool {
        if STORING_METHODS.contains(&name) {
            return true;
        }
        let passes_function = || {
            let position = usize::from(matches!(
                name,
                "replace" | "replaceAll" | "from" | "groupBy" | "parse" | "stringify"
            ));
            let callback =
                call.arguments.get(position).filter(|_| CALLBACK_METHODS.contains(&name));
            call.arguments.iter().take(position).any(ast::Argument::is_spread)
                || callback.is_some_and(|callback| !self.is_in_plain_sight(callback))
        };
        self.own.has_functions
            && (self.own.keys.contains(name) || !keeps_no_argument(name) || passes_function())
    }

    /// Whether an argument is no function, or one whose code stands right there.
    fn is_in_plain_sight(&self, argument: &ast::Argument<'_>) -> bool {
        argument.as_expression().is_some_and(|value| {
            value.is_literal()
                || value.is_function()
                || value.is_undefined()
                || matches!(value, E::TemplateLiteral(_) | E::BinaryExpression(_))
                || self.builtin(value).is_some()
        })
    }

    fn in_function(&mut self, span: oxc_span::Span, walk: impl FnOnce(&mut Self)) {
        let lasts = usize::from(!self.callbacks.contains(&span));
        self.lasting_functions_open += lasts;
        walk(self);
        self.lasting_functions_open -= lasts;
    }
}

impl<'a> Visit<'a> for Finder<'_> {
    fn visit_assignment_target(&mut self, target: &ast::AssignmentTarget<'a>) {
        self.note_change(target.span());
        walk::walk_assignment_target(self, target);
    }

    fn visit_update_expression(&mut self, update: &ast::UpdateExpression<'a>) {
        self.note_change(update.span);
        walk::walk_update_expression(self, update);
    }

    fn visit_simple_assignment_target(&mut self, target: &ast::SimpleAssignmentTarget<'a>) {
        if let ast::SimpleAssignmentTarget::AssignmentTargetIdentifier(name) = target {
            self.changes.targets.insert(name.name.to_string());
        } else if let Some(member) = target.as_member_expression() {
            self.note_target(member.object());
        }
        walk::walk_simple_assignment_target(self, target);
    }

    fn visit_assignment_target_property_identifier(
        &mut self,
        target: &ast::AssignmentTargetPropertyIdentifier<'a>,
    ) {
        self.changes.targets.insert(target.binding.name.to_string());
        walk::walk_assignment_target_property_identifier(self, target);
    }

    fn visit_call_expression(&mut self, call: &ast::CallExpression<'a>) {
        match call.callee.without_parentheses() {
            E::StaticMemberExpression(member) => {
                let name = member.property.name.as_str();
                self.changes.rearranges |=
                    matches!(name, "clear" | "delete" | "pop" | "reverse" | "shift" | "sort")
                        && !self.is_fresh_array(&member.object);
                if self.may_keep_arguments(name, call) {
                    self.note_change(call.span);
                    // `Object.assign(target, ..)` and the like change their first argument.
                    let changed = match self.builtin(&member.object) {
                        Some(_) => call.arguments.first().and_then(ast::Argument::as_expression),
                        None => Some(&member.object),
                    };
                    if let Some(changed) = changed.filter(|_| STORING_METHODS.contains(&name)) {
                        self.note_target(changed);
                    }
                } else if CALLBACK_METHODS.contains(&name) {
                    self.callbacks.extend(call.arguments.iter().take(2).map(GetSpan::span));
                }
            }
            callee if self.builtin(callee).is_some() => {}
            _ => self.note_change(call.span),
        }
        walk::walk_call_expression(self, call);
    }

    fn visit_new_expression(&mut self, new: &ast::NewExpression<'a>) {
        if self.builtin(&new.callee).is_none_or(|name| name == "Proxy") {
            self.note_change(new.span);
        }
        walk::walk_new_expression(self, new);
    }

    fn visit_tagged_template_expression(&mut self, tagged: &ast::TaggedTemplateExpression<'a>) {
        self.note_change(tagged.span);
        walk::walk_tagged_template_expression(self, tagged);
    }

    fn visit_member_expression(&mut self, member: &ast::MemberExpression<'a>) {
        let name = member.static_property_name();
        self.changes.hides_members |= matches!(
            name,
            Some("defineProperty" | "defineProperties" | "setPrototypeOf" | "__proto__" | "create")
        );
        match name.filter(|name| *name != "globalThis" && self.is_global_object(member.object())) {
            Some(name) => self.changes.global_members.extend([name.to_owned()]),
            None => walk::walk_member_expression(self, member),
        }
    }

    fn visit_object_property(&mut self, property: &ast::ObjectProperty<'a>) {
        self.methods.insert(property.value.span());
        walk::walk_object_property(self, property);
    }

    fn visit_method_definition(&mut self, method: &ast::MethodDefinition<'a>) {
        self.methods.insert(method.value.span);
        walk::walk_method_definition(self, method);
    }

    fn visit_assignment_expression(&mut self, assignment: &ast::AssignmentExpression<'a>) {
        if assignment
            .left
            .as_member_expression()
            .is_some_and(|own| !self.is_global_object(own.object()))
        {
            self.methods.insert(assignment.right.span());
        }
        walk::walk_assignment_expression(self, assignment);
    }

    fn visit_variable_declarator(&mut self, declarator: &ast::VariableDeclarator<'a>) {
        let name = declarator.id.get_identifier_name();
        if name.is_some_and(|name| self.own.constructors.contains(name.as_str())) {
            self.methods.extend(declarator.init.as_ref().map(GetSpan::span));
        }
        walk::walk_variable_declarator(self, declarator);
    }

    fn visit_function(&mut self, function: &ast::Function<'a>, flags: ScopeFlags) {
        let has_own_this = self.methods.contains(&function.span)
            || function.name().is_some_and(|name| self.own.constructors.contains(name.as_str()));
        let outer = std::mem::replace(&mut self.this_is_global, !has_own_this);
        self.in_function(function.span, |this| walk::walk_function(this, function, flags));
        self.this_is_global = outer;
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ast::ArrowFunctionExpression<'a>) {
        self.in_function(arrow.span, |this| walk::walk_arrow_function_expression(this, arrow));
    }

    fn visit_class_body(&mut self, body: &ast::ClassBody<'a>) {
        let outer = std::mem::replace(&mut self.this_is_global, false);
        self.in_function(body.span, |this| walk::walk_class_body(this, body));
        self.this_is_global = outer;
    }

    fn visit_catch_parameter(&mut self, parameter: &ast::CatchParameter<'a>) {
        self.changes.catches = true;
        walk::walk_catch_parameter(self, parameter);
    }

    fn visit_this_expression(&mut self, _: &ast::ThisExpression) {
        self.changes.names_global_object |= self.this_is_global;
    }

    fn visit_identifier_reference(&mut self, name: &ast::IdentifierReference<'a>) {
        self.changes.names_global_object |= name.name == "globalThis";
        self.changes.reads_event_later |= name.name == "_event" && self.lasting_functions_open > 0;
    }
}
