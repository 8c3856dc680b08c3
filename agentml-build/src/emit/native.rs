//! Terms to Rust expressions, for the native tier. They read `data` and `cx`, and fail with `?`.

use std::cell::Cell;

use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote};
use serde_json::Value as Json;

use super::Emitter;
use super::common::{ident, number, option};
use crate::lower::shape::Shape;
use crate::lower::typing::{FieldPath, Typing, is_length};
use crate::lower::variables::Public;
use crate::parse::syntax::{ROOT, Site};
use crate::resolve::code::builtins::{Builtin, Type};
use crate::resolve::code::term::{Kind, Term, VariableId};

/// An expression, by its Rust type.
pub(super) enum Rust {
    Bool(TokenStream),
    Number(TokenStream),
    /// A `&str` that borrows from no temporary.
    Str(TokenStream),
    String(TokenStream),
    Value(TokenStream),
}

impl Rust {
    fn of(kind: Type, tokens: TokenStream) -> Self {
        match kind {
            Type::Bool => Self::Bool(tokens),
            Type::Number => Self::Number(tokens),
            Type::Text => Self::String(tokens),
            Type::Dynamic => Self::Value(tokens),
        }
    }

    /// The owned form of a value that is known to have the type `kind`, or can be widened to it.
    pub(super) fn owned(self, kind: Type) -> TokenStream {
        match (kind, self) {
            (Type::Dynamic, any) => any.value(),
            (_, Self::Str(text)) => quote!(String::from(#text)),
            (_, Self::Bool(it) | Self::Number(it) | Self::String(it) | Self::Value(it)) => it,
        }
    }

    pub(super) fn value(self) -> TokenStream {
        match self {
            Self::Value(value) => value,
            Self::Bool(it) | Self::Number(it) | Self::Str(it) | Self::String(it) => {
                quote!(Value::from(#it))
            }
        }
    }

    pub(super) fn boolean(self) -> TokenStream {
        match self {
            Self::Bool(value) => value,
            Self::Number(number) => quote!(operators::truthy(#number)),
            Self::Str(text) | Self::String(text) => quote!((!#text.is_empty())),
            Self::Value(value) => quote!(#value.truthy()),
        }
    }

    fn number(self) -> TokenStream {
        match self {
            Self::Bool(value) => quote!(f64::from(#value)),
            Self::Number(number) => number,
            Self::Str(text) | Self::String(text) => quote!(string_to_number(&#text)),
            Self::Value(value) => quote!(#value.to_number()),
        }
    }

    /// A `&str`, which may borrow from a temporary.
    fn text(self) -> TokenStream {
        match self {
            Self::Bool(value) => quote!(operators::bool_to_str(#value)),
            Self::Number(number) => quote!(number_to_string(#number).as_str()),
            Self::Str(text) => text,
            Self::String(text) => quote!(#text.as_str()),
            Self::Value(value) => quote!((&*#value.to_text())),
        }
    }
}

pub(super) fn number_literal(value: f64) -> TokenStream {
    let magnitude = match value.abs() {
        f64::INFINITY => quote!(f64::INFINITY),
        nan if nan.is_nan() => return quote!(f64::NAN),
        finite => {
            let literal = Literal::f64_suffixed(finite);
            quote!(#literal)
        }
    };
    if value.is_sign_negative() { quote!((-#magnitude)) } else { magnitude }
}

pub(super) fn json_value(json: &Json) -> TokenStream {
    let text = json.to_string();
    quote!(Value::constant(#text))
}

impl<'a> Emitter<'a> {
    pub(super) fn native(self, site: Site) -> Native<'a> {
        Native {
            emitter: self,
            typing: self.chart.typing(&self.plan.types),
            site,
            is_formula: false,
            open_chains: Cell::new(0),
            open_arrows: Cell::new(0),
        }
    }

    /// The runtime's function for the expression of a policy on calls.
    pub(super) fn formula_fn(self, term: &Term) -> TokenStream {
        let (native, variables) =
            (self.native(Site::Entry(ROOT)), vec![Type::Dynamic; self.chart.variables.len()]);
        let typing = Typing { variables: &variables, ..native.typing };
        let value = Native { typing, is_formula: true, ..native }.value(term);
        quote!(|cx: &Operands<'_>| { let value = #value; Ok(value) })
    }

    fn variable(self, id: VariableId) -> Rust {
        let plan = &self.chart.variables[id];
        let field = ident(
            plan.public.as_ref().and_then(|public| public.shadow.as_ref()).unwrap_or(&plan.field),
        );
        match (self.chart.variable_types[id], &plan.public) {
            (Type::Number, Some(Public { shape: Shape::Integer, .. })) => {
                Rust::Number(quote!((data.#field as f64)))
            }
            (Type::Text, _) => Rust::Str(quote!(data.#field.as_str())),
            (Type::Dynamic, _) => Rust::Value(quote!(data.#field.clone())),
            (kind, _) => Rust::of(kind, quote!(data.#field)),
        }
    }

    pub(super) fn variable_value(self, id: VariableId) -> TokenStream {
        self.variable(id).value()
    }
}

/// Every expression that this makes can be followed by `.method()` or be an operand as it is.
pub(super) struct Native<'a> {
    emitter: Emitter<'a>,
    typing: Typing<'a>,
    site: Site,
    /// Whether `cx` is the runtime's `Operands`, and there is no `data`.
    is_formula: bool,
    open_chains: Cell<usize>,
    open_arrows: Cell<usize>,
}

impl Native<'_> {
    pub(super) fn type_of(&self, term: &Term) -> Type {
        self.typing.type_of(term, self.site)
    }

    pub(super) fn value(&self, term: &Term) -> TokenStream {
        self.translate(term).value()
    }

    pub(super) fn boolean(&self, term: &Term) -> TokenStream {
        let Kind::Binary(operator @ ("&&" | "||"), left, right) = &term.kind else {
            return self.translate(term).boolean();
        };
        let (left, right) = (self.boolean(left), self.boolean(right));
        if *operator == "&&" { quote!((#left && #right)) } else { quote!((#left || #right)) }
    }

    fn number(&self, term: &Term) -> TokenStream {
        self.translate(term).number()
    }

    fn text(&self, term: &Term) -> TokenStream {
        self.translate(term).text()
    }

    pub(super) fn translate(&self, term: &Term) -> Rust {
        if let Some(path) = self.typing.typed_read(term, self.site) {
            return self.typed_read(term, &path);
        }
        if let Some(inner) = term.made_public() {
            return self.translate(inner);
        }
        match &term.kind {
            Kind::Undefined => Rust::Value(quote!(Value::Undefined)),
            Kind::Null => Rust::Value(quote!(Value::Null)),
            Kind::Bool(value) => Rust::Bool(quote!(#value)),
            Kind::Number(value) => Rust::Number(number_literal(*value)),
            Kind::Text(text) => Rust::Str(quote!(#text)),
            Kind::Json(json) => Rust::Value(json_value(json)),
            Kind::Template(parts) => self.concat(parts.iter().collect()),
            Kind::Array(items) => self.array(items),
            Kind::Object(properties) => self.object(properties),
            Kind::Variable(id) if self.is_formula => {
                let id = number(*id);
                Rust::Value(quote!(cx.variable(#id)))
            }
            Kind::Args => Rust::Value(quote!(cx.args())),
            Kind::Untainted => Rust::Bool(quote!(cx.is_untainted())),
            Kind::Variable(id) => self.emitter.variable(*id),
            Kind::Event => Rust::Value(quote!(cx.event())),
            Kind::EventName => Rust::Str(quote!(cx.event_name()?)),
            Kind::Payload => Rust::Value(quote!(cx.event_data()?)),
            Kind::SessionId => Rust::Str(quote!(cx.session_id())),
            Kind::ChartName => Rust::Str(quote!(TABLES.name)),
            Kind::Processors => Rust::Value(quote!(cx.processors())),
            Kind::Now => Rust::Number(quote!(cx.now_millis())),
            Kind::In(state) => {
                let state = number(*state);
                Rust::Bool(quote!(cx.is_active(#state)))
            }
            Kind::InComputed(id) => {
                let id = self.text(id);
                Rust::Bool(quote!(cx.is_id_active(#id)))
            }
            Kind::Member { object, key, optional } => self.member(object, key, *optional),
            Kind::Chain(inner) => {
                self.open_chains.update(|open| open + 1);
                let (label, inner) = (self.chain_label(), self.value(inner));
                self.open_chains.update(|open| open - 1);
                Rust::Value(quote!((#label: { #inner })))
            }
            Kind::Function(builtin, arguments) => {
                Rust::of(builtin.returns, self.call(quote!(globals), builtin, None, arguments))
            }
            Kind::Method { builtin, this, arguments, optional } if term.callback().is_some() => {
                self.iteration(builtin, self.receiver(this, *optional), arguments)
            }
            Kind::Parameter { level, position } => {
                let (arguments, position) = (format_ident!("arguments{level}"), number(*position));
                Rust::Value(quote!(Value::clone(#arguments[#position])))
            }
            Kind::Method { builtin, this, arguments, optional } => {
                let call = self.call(
                    quote!(methods),
                    builtin,
                    Some(self.receiver(this, *optional)),
                    arguments,
                );
                match (builtin.returns, self.type_of(term)) {
                    (Type::Dynamic, Type::Text) => Rust::String(quote!(#call.display())),
                    (kind, _) => Rust::of(kind, call),
                }
            }
            Kind::Unary(operator, operand) => self.unary(operator, operand),
            Kind::Binary(operator @ ("&&" | "||" | "??"), left, right) => {
                self.logical(operator, left, right, self.type_of(term))
            }
            Kind::Binary("+", ..) if self.type_of(term) == Type::Text => {
                self.concat(self.summands(term))
            }
            Kind::Binary(operator, left, right) => self.binary(operator, left, right),
            Kind::Conditional(test, then, otherwise) => {
                let kind = self.type_of(term);
                let (test, then, otherwise) = (
                    self.boolean(test),
                    self.translate(then).owned(kind),
                    self.translate(otherwise).owned(kind),
                );
                Rust::of(kind, quote!((if #test { #then } else { #otherwise })))
            }
            Kind::Fail(message) => Rust::Value(quote!(fail::<Value>(#message)?)),
            Kind::Arrow(_) | Kind::End => unreachable!("it is no value, and its holder reads it"),
            Kind::Opaque(_) => unreachable!("a chart with opaque code is in the script tier"),
        }
    }

    /// The block that `?.` leaves. rustc warns of a label that shadows another, whatever is allowed.
    fn chain_label(&self) -> syn::Lifetime {
        syn::Lifetime::new(&format!("'chain{}", self.open_chains.get()), Span::call_site())
    }

    fn typed_read(&self, term: &Term, path: &FieldPath<'_>) -> Rust {
        let variants = path.events.iter().map(|event| self.emitter.variant(*event));
        let mut place = quote!((match cx.typed_event() { Some(#(Event::#variants)|*) => payload, _ => return no_event() }));
        let (steps, chain) = (term.payload_path().unwrap_or_default(), self.chain_label());
        for (position, field) in path.fields.iter().enumerate() {
            let name = ident(&field.name);
            place = match steps.get(position + 1).filter(|_| !field.required) {
                Some(next) if next.optional => {
                    quote!((match Option::as_ref(&#place.#name) { Some(it) => it, None => break #chain Value::Undefined }))
                }
                Some(next) => {
                    let key = next.key;
                    quote!(operators::present(&#place.#name, #key)?)
                }
                None => quote!((&#place.#name)),
            };
        }
        let scalar = |reference: &TokenStream| match path.shape {
            Shape::Bool => Rust::Bool(quote!((*#reference))),
            Shape::Integer => Rust::Number(quote!((*#reference as f64))),
            Shape::Number => Rust::Number(quote!((*#reference))),
            _ => Rust::Str(quote!(#reference.as_str())),
        };
        if !path.is_optional() {
            return scalar(&place);
        }
        let present = scalar(&quote!(it)).value();
        Rust::Value(quote!(Option::as_ref(#place).map_or(Value::Undefined, |it| #present)))
    }

    /// The value that a member is read from, or a method called on.
    fn receiver(&self, object: &Term, optional: bool) -> TokenStream {
        let (object, chain) = (self.value(object), self.chain_label());
        if optional {
            quote!((match #object { it if it.is_nullish() => break #chain Value::Undefined, it => it }))
        } else {
            object
        }
    }

    fn member(&self, object: &Term, key: &Term, optional: bool) -> Rust {
        if is_length(key) && self.type_of(object) == Type::Text {
            let text = self.text(object);
            return Rust::Number(quote!(operators::length(#text)));
        }
        let object = self.receiver(object, optional);
        Rust::Value(match &key.kind {
            Kind::Text(key) => quote!(#object.member(#key)?),
            _ => {
                let key = self.value(key);
                quote!(#object.index(&#key)?)
            }
        })
    }

    fn call(
        &self,
        module: TokenStream,
        builtin: &Builtin,
        this: Option<TokenStream>,
        arguments: &[Term],
    ) -> TokenStream {
        let name = ident(&heck::ToSnakeCase::to_snake_case(&*builtin.name.replace("NaN", "Nan")));
        let (this, arguments) =
            (this.into_iter(), arguments.iter().map(|argument| self.value(argument)));
        quote!(#module::#name(#(&#this,)* &[#(#arguments),*])?)
    }

    /// A call of a method whose first argument is an arrow function.
    fn iteration(&self, builtin: &Builtin, this: TokenStream, arguments: &[Term]) -> Rust {
        let level = self.open_arrows.get();
        let calls = if level == 0 { quote!(&callbacks::Calls::default()) } else { quote!(calls) };
        let arguments = arguments.iter().map(|argument| match &argument.kind {
            Kind::Arrow(body) => {
                self.open_arrows.set(level + 1);
                let (parameters, body) = (format_ident!("arguments{level}"), self.value(body));
                self.open_arrows.set(level);
                quote!(&|calls, #parameters| Ok(#body))
            }
            _ => option(Some(self.value(argument))),
        });
        let mut arguments: Vec<_> = arguments.collect();
        if builtin.name == "reduce" {
            arguments.resize(2, quote!(None));
        }
        let name = ident(&heck::ToSnakeCase::to_snake_case(builtin.name));
        Rust::of(builtin.returns, quote!(callbacks::#name(#calls, &#this, #(#arguments),*)?))
    }

    fn array(&self, items: &[(Term, bool)]) -> Rust {
        let values = items.iter().map(|(item, _)| self.value(item));
        if items.iter().all(|(_, spread)| !spread) {
            return Rust::Value(quote!(Value::array([#(#values),*]).bounded()?));
        }
        let runs = values.zip(items).map(|(value, (_, spread))| {
            if *spread { quote!(operators::spread_items(&#value)?) } else { quote!(vec![#value]) }
        });
        Rust::Value(quote!(Value::array([#(#runs),*].concat()).bounded()?))
    }

    fn object(&self, properties: &[(Option<Term>, Term)]) -> Rust {
        let runs = properties.iter().map(|(key, value)| {
            match (key.as_ref().map(|key| self.text(key)), self.value(value)) {
                (Some(key), value) => quote!(vec![(String::from(#key), #value)]),
                (None, value) => quote!(operators::spread_properties(&#value)),
            }
        });
        Rust::Value(quote!(Value::from_runs([#(#runs),*]).bounded()?))
    }

    /// The operands of a run of string `+`, which are joined in one go.
    fn summands<'t>(&self, term: &'t Term) -> Vec<&'t Term> {
        match &term.kind {
            Kind::Binary("+", left, right) if self.type_of(term) == Type::Text => {
                [self.summands(left), self.summands(right)].concat()
            }
            _ => vec![term],
        }
    }

    fn concat(&self, parts: Vec<&Term>) -> Rust {
        let parts = parts.into_iter().map(|part| self.text(part));
        Rust::String(quote!(operators::concat(&[#(#parts),*])?))
    }

    fn unary(&self, operator: &str, operand: &Term) -> Rust {
        if operator == "!" {
            let operand = self.boolean(operand);
            return Rust::Bool(quote!((!#operand)));
        }
        let operand = self.translate(operand);
        let operand =
            if matches!(operator, "typeof" | "void") { operand.value() } else { operand.number() };
        match operator {
            "typeof" => Rust::Str(quote!(#operand.type_of())),
            "void" => Rust::Value(quote!(({ let _ = #operand; Value::Undefined }))),
            "-" => Rust::Number(quote!((-#operand))),
            "~" => Rust::Number(quote!(f64::from(!operators::int32(#operand)))),
            _ => Rust::Number(operand),
        }
    }

    fn logical(&self, operator: &str, left: &Term, right: &Term, kind: Type) -> Rust {
        let (left, right) = (self.translate(left).owned(kind), self.translate(right).owned(kind));
        let truthy = Rust::of(kind, quote!(left)).boolean();
        let keeps_left = match operator {
            "&&" => quote!(!#truthy),
            "||" => truthy,
            _ if kind == Type::Dynamic => quote!(!left.is_nullish()),
            _ => quote!(true),
        };
        Rust::of(kind, quote!((match #left { left if #keeps_left => left, _ => #right })))
    }

    fn binary(&self, operator: &str, left: &Term, right: &Term) -> Rust {
        let kinds = (self.type_of(left), self.type_of(right));
        let is_numeric = |kind| matches!(kind, Type::Bool | Type::Number);
        let symbol = |text: &str| text.parse::<TokenStream>().unwrap_or_default();
        let operands =
            |each: fn(&Self, &Term) -> TokenStream| (each(self, left), each(self, right));
        match operator {
            "==" | "===" | "!=" | "!==" => {
                let negation = operator.starts_with('!').then(|| quote!(!));
                let (left, right) = operands(match kinds {
                    (Type::Text, Type::Text) => Self::text,
                    (Type::Number, Type::Number) | (Type::Bool, Type::Bool) => Self::number,
                    _ => Self::value,
                });
                Rust::Bool(match operator.len() {
                    _ if kinds.0 == kinds.1 && kinds.0 != Type::Dynamic => {
                        quote!((#negation (#left == #right)))
                    }
                    3 => quote!((#negation operators::strict_equals(&#left, &#right))),
                    _ => quote!((#negation operators::loose_equals(&#left, &#right))),
                })
            }
            "<" | "<=" | ">" | ">=" if is_numeric(kinds.0) || is_numeric(kinds.1) => {
                let ((left, right), symbol) = (operands(Self::number), symbol(operator));
                Rust::Bool(quote!((#left #symbol #right)))
            }
            "<" | "<=" | ">" | ">=" => {
                let ((left, right), symbol) = (operands(Self::value), symbol(operator));
                Rust::Bool(
                    quote!(operators::compare(&#left, &#right).is_some_and(|order| order #symbol std::cmp::Ordering::Equal)),
                )
            }
            "in" => {
                let (key, object) = operands(Self::value);
                Rust::Bool(quote!(operators::has(&#key, &#object)?))
            }
            "+" if !is_numeric(kinds.0) || !is_numeric(kinds.1) => {
                let (left, right) = operands(Self::value);
                Rust::Value(quote!(operators::add(&#left, &#right)?))
            }
            _ => {
                let ((left, right), symbol) = (operands(Self::number), symbol(operator));
                let (bits, count) =
                    (quote!(operators::int32(#left)), quote!(operators::int32(#right)));
                Rust::Number(match operator {
                    "**" => quote!(operators::power(#left, #right)),
                    "&" | "|" | "^" => quote!(f64::from(#bits #symbol #count)),
                    "<<" => quote!(f64::from(#bits.wrapping_shl(#count as u32))),
                    ">>" => quote!(f64::from(#bits.wrapping_shr(#count as u32))),
                    ">>>" => quote!(f64::from((#bits as u32).wrapping_shr(#count as u32))),
                    _ => quote!((#left #symbol #right)),
                })
            }
        }
    }
}
