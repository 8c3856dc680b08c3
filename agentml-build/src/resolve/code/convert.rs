//! oxc's syntax tree to a term. What the native tier lacks becomes opaque, but its names are still checked.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use oxc_ast::ast::{self, Expression as E};
use oxc_ast_visit::{Visit, walk};
use oxc_span::GetSpan;

use super::bindings::Bindings;
use super::builtins::{self, GLOBALS};
use super::callback::Callback;
use super::captures::{self, MAX_NESTED_FUNCTIONS};
use super::changes::{Changes, OwnCode};
use super::effects::Effects;
use super::term::{Kind, Term};
use super::{Code, SYSTEM_VARIABLES, Tree, Variable};
use crate::diagnostic::{Code as Fault, Report, Suggestion};
use crate::resolve::{States, Target};
use crate::source::{Span, Text};

/// Later passes and rustc recurse over a term.
const MAX_DEPTH: usize = 128;
pub(crate) const EVENT_FIELDS: [&str; 8] =
    ["name", "type", "sendid", "origin", "origintype", "invokeid", "data", "raw"];

pub(super) struct Converter<'a> {
    text: &'a Text,
    variables: &'a IndexMap<String, Variable>,
    states: &'a States,
    report: &'a mut Report,
    /// Every name that the code binds. Outside opaque code, only `parameters` are in scope.
    locals: BTreeSet<String>,
    opaque_open: usize,
    /// Those of each callback that is open, from the outermost.
    parameters: Vec<Vec<String>>,
    /// The terms found so far inside the opaque code that is being walked.
    found: Vec<Term>,
    depth: usize,
    is_too_deep: bool,
    needs_script: Option<(Span, String)>,
    /// The code is `x.reverse()`, and is assigned to `x`.
    pub(super) reverses_in_place: bool,
    pub(super) is_formula: bool,
}

impl<'a> Converter<'a> {
    pub(super) fn new(
        text: &'a Text,
        variables: &'a IndexMap<String, Variable>,
        states: &'a States,
        report: &'a mut Report,
    ) -> Self {
        Self {
            text,
            variables,
            states,
            report,
            locals: BTreeSet::new(),
            opaque_open: 0,
            parameters: Vec::new(),
            found: Vec::new(),
            depth: 0,
            is_too_deep: false,
            needs_script: None,
            reverses_in_place: false,
            is_formula: false,
        }
    }

    pub(super) fn convert(mut self, source: &str, tree: &Tree<'_>, own: &OwnCode) -> Code {
        let bindings = Bindings::of(tree);
        self.locals = bindings.all;
        let term = match tree {
            Tree::Expression(expression) => self.term(expression),
            Tree::Script(program) => {
                let declared = bindings
                    .hoisted
                    .iter()
                    .chain(&bindings.lexical)
                    .filter_map(|name| self.variables.get_index_of(name));
                let span = self.text.span();
                let declared: Vec<_> = declared
                    .map(|variable| Term { span, kind: Kind::Variable(variable) })
                    .collect();
                let kind = self.opaque(program.span, "<script>", |this| {
                    this.found.extend(declared);
                    this.visit_program(program);
                });
                Term { span, kind }
            }
        };
        let is_declared = |name: &str| self.is_declared(name) || self.locals.contains(name);
        let changes = Changes::of(tree, own, &is_declared);
        let mut change_spans: Vec<_> =
            changes.ranges.iter().map(|range| self.text.span_of(range.clone())).collect();
        change_spans.sort_by_key(|span| span.start);
        let script = captures::expose(source, tree).unwrap_or_else(|function| {
            if !self.is_too_deep {
                let message = format!("functions are nested more than {MAX_NESTED_FUNCTIONS} deep");
                self.report.error(Fault::Limit, self.span(function), message);
            }
            String::new()
        });
        Code {
            term,
            source: source.to_owned(),
            script,
            needs_script: self.needs_script,
            mutates: matches!(tree, Tree::Script(_)) || !change_spans.is_empty(),
            change_spans,
            changes,
            effects: Effects::of(tree),
        }
    }

    fn span(&self, span: oxc_span::Span) -> Span {
        self.text.span_of(span.start as usize..span.end as usize)
    }

    fn term(&mut self, expression: &E<'_>) -> Term {
        let span = self.span(expression.span());
        if self.depth == MAX_DEPTH {
            self.is_too_deep = true;
            self.report.error(
                Fault::Limit,
                self.text.span(),
                format!("this expression is more than {MAX_DEPTH} operations deep"),
            );
            return Term { span, kind: Kind::Undefined };
        }
        self.depth += 1;
        let kind = self.native(expression).unwrap_or_else(|what| {
            self.opaque(expression.span(), &what, |this| walk::walk_expression(this, expression))
        });
        self.depth -= 1;
        Term { span, kind }
    }

    fn boxed(&mut self, expression: &E<'_>) -> Box<Term> {
        Box::new(self.term(expression))
    }

    fn opaque(&mut self, span: oxc_span::Span, what: &str, walk: impl FnOnce(&mut Self)) -> Kind {
        let span = self.span(span);
        self.needs_script.get_or_insert_with(|| (span, what.to_owned()));
        let outer = std::mem::take(&mut self.found);
        self.opaque_open += 1;
        walk(self);
        self.opaque_open -= 1;
        Kind::Opaque(std::mem::replace(&mut self.found, outer))
    }

    /// The term for `expression`, or the name of what keeps it from the native tier. Nothing inside it
    /// is converted before that is known.
    fn native(&mut self, expression: &E<'_>) -> Result<Kind, String> {
        Ok(match expression {
            E::NullLiteral(_) => Kind::Null,
            E::BooleanLiteral(literal) => Kind::Bool(literal.value),
            E::NumericLiteral(literal) => Kind::Number(literal.value),
            E::StringLiteral(literal) if !literal.lone_surrogates => {
                Kind::Text(literal.value.to_string())
            }
            E::TemplateLiteral(template)
                if template.quasis.iter().all(|it| !it.lone_surrogates) =>
            {
                self.template(template)
            }
            E::Identifier(identifier) => self.name(identifier),
            E::ParenthesizedExpression(inner) => self.term(&inner.expression).kind,
            E::ArrayExpression(array) => self.array(array)?,
            E::ObjectExpression(object) => self.object(object)?,
            E::StaticMemberExpression(_) | E::ComputedMemberExpression(_) => {
                self.member(expression.to_member_expression())?
            }
            E::CallExpression(call) => self.call(call)?,
            E::ChainExpression(chain) => {
                let kind = match &chain.expression {
                    ast::ChainElement::CallExpression(call) => self.call(call)?,
                    other => self.member(other.as_member_expression().ok_or("this chain")?)?,
                };
                Kind::Chain(Box::new(Term { span: self.span(chain.span), kind }))
            }
            E::UnaryExpression(unary) => {
                match (unary.operator.as_str(), unary.argument.without_parentheses()) {
                    ("delete", _) => return Err("`delete`".into()),
                    ("typeof", E::Identifier(name)) if !self.is_known(&name.name) => {
                        Kind::Text("undefined".into())
                    }
                    ("-", E::NumericLiteral(literal)) => Kind::Number(-literal.value),
                    (operator, argument) => Kind::Unary(operator, self.boxed(argument)),
                }
            }
            E::BinaryExpression(binary) => match binary.operator.as_str() {
                "instanceof" if self.is_global(&binary.right, "Array") => Kind::Function(
                    builtins::function("Array.isArray", 1).ok_or("`instanceof`")?,
                    vec![self.term(&binary.left)],
                ),
                "instanceof" => return Err("`instanceof`".into()),
                operator => {
                    Kind::Binary(operator, self.boxed(&binary.left), self.boxed(&binary.right))
                }
            },
            E::LogicalExpression(logical) => Kind::Binary(
                logical.operator.as_str(),
                self.boxed(&logical.left),
                self.boxed(&logical.right),
            ),
            E::ConditionalExpression(it) => Kind::Conditional(
                self.boxed(&it.test),
                self.boxed(&it.consequent),
                self.boxed(&it.alternate),
            ),
            E::AssignmentExpression(_) | E::UpdateExpression(_) => {
                return Err("an assignment inside an expression".into());
            }
            E::FunctionExpression(_) | E::ArrowFunctionExpression(_) => {
                return Err("a function".into());
            }
            E::RegExpLiteral(_) => return Err("a regular expression".into()),
            E::NewExpression(_) => return Err("`new`".into()),
            _ => return Err("this kind of expression".into()),
        })
    }

    fn template(&mut self, template: &ast::TemplateLiteral<'_>) -> Kind {
        let cooked = |quasi: &ast::TemplateElement<'_>| {
            Kind::Text(quasi.value.cooked.map(|text| text.to_string()).unwrap_or_default())
        };
        if let [only] = &template.quasis[..] {
            return cooked(only);
        }
        let mut parts = Vec::new();
        for (position, quasi) in template.quasis.iter().enumerate() {
            parts.push(Term { span: self.span(quasi.span), kind: cooked(quasi) });
            parts
                .extend(template.expressions.get(position).map(|expression| self.term(expression)));
        }
        Kind::Template(parts)
    }

    fn array(&mut self, array: &ast::ArrayExpression<'_>) -> Result<Kind, String> {
        let items = array.elements.iter().map(|element| match element {
            ast::ArrayExpressionElement::SpreadElement(spread) => Some((&spread.argument, true)),
            other => Some((other.as_expression()?, false)),
        });
        let items: Vec<_> = items.collect::<Option<_>>().ok_or("an array with a hole")?;
        Ok(Kind::Array(items.into_iter().map(|(item, spread)| (self.term(item), spread)).collect()))
    }

    fn object(&mut self, object: &ast::ObjectExpression<'_>) -> Result<Kind, String> {
        let is_special = |it: &ast::ObjectProperty<'_>| {
            it.method
                || it.kind != ast::PropertyKind::Init
                || it.key.is_specific_static_name("__proto__")
        };
        if object
            .properties
            .iter()
            .any(|it| matches!(it, ast::ObjectPropertyKind::ObjectProperty(it) if is_special(it)))
        {
            return Err("an object with a method or a prototype".into());
        }
        let properties = object.properties.iter().map(|property| match property {
            ast::ObjectPropertyKind::SpreadProperty(spread) => (None, self.term(&spread.argument)),
            ast::ObjectPropertyKind::ObjectProperty(property) => {
                let key = match property.key.as_expression() {
                    Some(computed) => self.term(computed),
                    None => Term {
                        span: self.span(property.key.span()),
                        kind: Kind::Text(property.key.name().unwrap_or_default().into_owned()),
                    },
                };
                (Some(key), self.term(&property.value))
            }
        });
        Ok(Kind::Object(properties.collect()))
    }

    fn is_known(&self, name: &str) -> bool {
        self.is_declared(name)
            || GLOBALS.contains(&name)
            || SYSTEM_VARIABLES.contains(&name)
            || matches!(name, "NaN" | "Infinity")
    }

    fn is_declared(&self, name: &str) -> bool {
        self.variables.contains_key(name) || self.is_local(name) || self.parameter(name).is_some()
    }

    fn is_local(&self, name: &str) -> bool {
        self.opaque_open > 0 && self.locals.contains(name)
    }

    fn parameter(&self, name: &str) -> Option<Kind> {
        self.parameters.iter().enumerate().rev().find_map(|(level, names)| {
            Some(Kind::Parameter { level, position: names.iter().position(|own| own == name)? })
        })
    }

    /// The name of the built-in that `expression` is, unless the document has declared its own.
    fn global<'e>(&self, expression: &'e E<'_>) -> Option<&'e str> {
        let E::Identifier(identifier) = expression else { return None };
        Some(identifier.name.as_str())
            .filter(|name| GLOBALS.contains(name) && !self.is_declared(name))
    }

    fn is_global(&self, expression: &E<'_>, name: &str) -> bool {
        self.global(expression) == Some(name)
    }

    fn name(&mut self, identifier: &ast::IdentifierReference<'_>) -> Kind {
        match identifier.name.as_str() {
            name if let Some(parameter) = self.parameter(name) => parameter,
            "_args" if self.is_formula => Kind::Args,
            name if let Some(variable) = self.variables.get_index_of(name) => {
                Kind::Variable(variable)
            }
            name if self.is_local(name) => Kind::Opaque(Vec::new()),
            "undefined" => Kind::Undefined,
            "NaN" => Kind::Number(f64::NAN),
            "Infinity" => Kind::Number(f64::INFINITY),
            "_event" => Kind::Event,
            "_sessionid" => Kind::SessionId,
            "_name" => Kind::ChartName,
            "_ioprocessors" => Kind::Processors,
            name if GLOBALS.contains(&name) => {
                self.opaque(identifier.span, &format!("this use of `{name}`"), |_| {})
            }
            name if self.report.lost_ids.contains(name) => Kind::Fail(String::new()),
            name @ ("eval" | "Function") => {
                let message =
                    format!("`{name}` is not supported, since text cannot be checked as code");
                self.report
                    .doomed(Fault::Undeclared, self.span(identifier.span), &message)
                    .help("write the code itself, or read data with `JSON.parse`");
                Kind::Fail(message)
            }
            name if name == "_args"
                || self.variables.values().any(|own| own.local.is_some() && own.name == name) =>
            {
                let message = format!("`{name}` cannot be read here");
                self.report
                    .doomed(Fault::Undeclared, self.span(identifier.span), &message)
                    .help("`_args` and a let belong to their <rs:tool>. A let is seen by the parts after it, and not by the tool's params");
                Kind::Fail(message)
            }
            name => {
                let message = format!("`{name}` is not declared");
                self.report
                    .doomed(Fault::Undeclared, self.span(identifier.span), &message)
                    .help(format!(r#"add <data id="{name}"/> to a <datamodel>"#))
                    .offer(Suggestion::DeclareVariable(name.to_owned()))
                    .suggest(
                        name,
                        (self.variables.iter())
                            .filter_map(|(key, own)| (*key == own.name).then_some(key.as_str()))
                            .chain(SYSTEM_VARIABLES),
                    );
                Kind::Fail(message)
            }
        }
    }

    fn member(&mut self, member: &ast::MemberExpression<'_>) -> Result<Kind, String> {
        let name = member.static_property_name();
        if let Some(number) = self
            .global(member.object())
            .zip(name)
            .and_then(|(object, name)| builtins::constant(object, name))
        {
            return Ok(Kind::Number(number));
        }
        if matches!(name, Some("__proto__" | "prototype" | "constructor")) {
            return Err("a prototype".into());
        }
        let (mut object, key) = match member {
            ast::MemberExpression::ComputedMemberExpression(it) => {
                (self.boxed(&it.object), self.boxed(&it.expression))
            }
            ast::MemberExpression::StaticMemberExpression(it) => {
                let key = Term {
                    span: self.span(it.property.span),
                    kind: Kind::Text(it.property.name.to_string()),
                };
                (self.boxed(&it.object), Box::new(key))
            }
            ast::MemberExpression::PrivateFieldExpression(_) => {
                return Err("a private field".into());
            }
        };
        let optional = member.optional();
        Ok(match (&mut object.kind, &key.kind) {
            (Kind::Event, Kind::Text(field)) if field == "data" && !optional => Kind::Payload,
            (Kind::Event, Kind::Text(field)) if field == "name" && !optional => Kind::EventName,
            // Documents write `[{..}][0]` for an object, since some interpreters read `{` as a block.
            (Kind::Array(items), Kind::Number(0.0)) if matches!(items[..], [(_, false)]) => {
                items.remove(0).0.kind
            }
            (kind, key_kind) => {
                if let (Kind::Event, Kind::Text(field)) = (kind, key_kind)
                    && !EVENT_FIELDS.contains(&field.as_str())
                {
                    self.report
                        .doomed(
                            Fault::UnknownField,
                            key.span,
                            format!("`_event` has no field `{field}`"),
                        )
                        .help("an event's payload is in `_event.data`")
                        .suggest(field, EVENT_FIELDS);
                }
                Kind::Member { object, key, optional }
            }
        })
    }

    fn call(&mut self, call: &ast::CallExpression<'_>) -> Result<Kind, String> {
        let method =
            if let E::StaticMemberExpression(member) = &call.callee { Some(member) } else { None };
        let global = match method {
            Some(member) => self
                .global(&member.object)
                .map(|object| format!("{object}.{}", member.property.name)),
            None => self.global(&call.callee).map(str::to_owned),
        };
        let arguments: Option<Vec<_>> =
            call.arguments.iter().map(ast::Argument::as_expression).collect();
        let arguments = arguments.filter(|_| !call.optional).ok_or("this kind of call")?;
        let convert =
            |this: &mut Self| arguments.iter().map(|argument| this.term(argument)).collect();

        match (global.as_deref(), &arguments[..], method) {
            (Some("Date.now"), [], _) => Ok(Kind::Now),
            (Some("Untainted"), [], _) => Ok(Kind::Untainted),
            (Some("Untainted"), ..) => Ok(self.wrong_arguments(
                call,
                "`Untainted` takes no value: it is about all that the chat has seen",
            )),
            (Some("In"), [E::StringLiteral(id)], _) => Ok(self.in_state(id)),
            (Some("In"), [id], _) => Ok(Kind::InComputed(self.boxed(id))),
            (Some("Same"), [] | [_] | [_, _, _, ..], _) => {
                Ok(self.wrong_arguments(call, "`Same` takes the two values to compare"))
            }
            (Some("Public"), [] | [_, _, ..], _) => {
                Ok(self.wrong_arguments(call, "`Public` takes one value"))
            }
            (Some("JSON.stringify"), [_, replacer, ..], _) if !replacer.is_null_or_undefined() => {
                Err("a replacer".into())
            }
            (Some(name), ..) => {
                let builtin = builtins::function(name, arguments.len())
                    .ok_or_else(|| format!("this call of `{name}`"))?;
                Ok(Kind::Function(builtin, convert(self)))
            }
            (None, [_, rest @ ..], Some(member)) if let Some(callback) = Callback::of(call) => {
                let this = self.boxed(&member.object);
                let mut arguments = vec![self.arrow(&callback)];
                arguments.extend(rest.iter().map(|argument| self.term(argument)));
                let (builtin, optional) = (callback.method, member.optional);
                Ok(Kind::Method { builtin, this, arguments, optional })
            }
            (None, _, Some(member)) => {
                let name = member.property.name.as_str();
                if let Some(meant) = builtins::miscased_method(name) {
                    let (span, message) = (
                        self.span(member.property.span),
                        format!("there is no built-in method `{name}`"),
                    );
                    self.report
                        .warning(Fault::UnknownField, span, message)
                        .did_you_mean(name, meant);
                }
                let builtin = builtins::method(name, arguments.len()).filter(|_| {
                    name != "reverse" || self.reverses_in_place || is_fresh_array(&member.object)
                });
                let builtin = builtin.ok_or_else(|| format!("this call of `{name}`"))?;
                Ok(Kind::Method {
                    builtin,
                    this: self.boxed(&member.object),
                    arguments: convert(self),
                    optional: member.optional,
                })
            }
            (None, _, None) => Err("a call of a function".into()),
        }
    }

    fn arrow(&mut self, callback: &Callback<'_, '_>) -> Term {
        self.parameters.push(callback.parameters.iter().map(|&name| name.to_owned()).collect());
        let body = self.boxed(callback.body);
        self.parameters.pop();
        Term { span: self.span(callback.span), kind: Kind::Arrow(body) }
    }

    fn wrong_arguments(&mut self, call: &ast::CallExpression<'_>, message: &str) -> Kind {
        self.report.error(Fault::Syntax, self.span(call.span), message);
        Kind::Fail(message.to_owned())
    }

    fn in_state(&mut self, id: &ast::StringLiteral<'_>) -> Kind {
        if let Some((Target::State(state), _)) = self.states.by_id.get(id.value.as_str()) {
            return Kind::In(*state);
        }
        if !self.states.by_id.contains_key(id.value.as_str())
            && !self.report.lost_ids.contains(id.value.as_str())
        {
            self.report
                .doomed(
                    Fault::UnknownTarget,
                    self.span(id.span),
                    format!("there is no state `{}`", id.value),
                )
                .suggest(&id.value, self.states.ids.iter().map(String::as_str));
        }
        Kind::Bool(false)
    }
}

/// Whether `expression` makes a new array, which can be changed without anyone seeing.
fn is_fresh_array(expression: &E<'_>) -> bool {
    match expression.without_parentheses() {
        E::ArrayExpression(_) => true,
        E::CallExpression(call) => matches!(
            call.callee_name(),
            Some("slice" | "split" | "concat" | "filter" | "map" | "keys" | "values" | "entries")
        ),
        _ => false,
    }
}

impl<'a> Visit<'a> for Converter<'_> {
    fn visit_expression(&mut self, expression: &E<'a>) {
        let term = self.term(expression);
        self.found.push(term);
    }

    fn visit_identifier_reference(&mut self, identifier: &ast::IdentifierReference<'a>) {
        let term = Term { span: self.span(identifier.span), kind: self.name(identifier) };
        self.found.push(term);
    }

    /// The name of a method is no field of the object that it is called on.
    fn visit_call_expression(&mut self, call: &ast::CallExpression<'a>) {
        match &call.callee {
            E::StaticMemberExpression(member) => self.visit_expression(&member.object),
            callee => self.visit_expression(callee),
        }
        self.visit_arguments(&call.arguments);
    }
}
