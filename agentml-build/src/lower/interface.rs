//! The typed ends of a chart: the `Host` trait and `Output`.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::ChartPlan;
use super::events::PayloadType;
use super::names::{Namer, field_name, type_name};
use super::shape::{Field, Shape, Variant};
use super::types::Types;
use super::typing::Typing;
use crate::analysis::calls::{CallSite, Calls};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ExprId, Kind as StateKind, Payload, ROOT, Site};
use crate::resolve::chats::as_arguments;
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::schema::{Schema, SchemaId, Schemas};
use crate::resolve::{Chart, EventId, UNNAMED};
use crate::source::Span;

pub(crate) struct HostFunction {
    /// As the document names it.
    pub(crate) src: String,
    pub(crate) method: String,
    pub(crate) args_name: String,
    pub(crate) args: Vec<Field>,
    /// The arguments that a tool's schema allows and does not name.
    pub(crate) other_args: Option<Shape>,
    /// Whether a type from a tool's schema is all of its arguments, so that it needs no struct.
    pub(crate) has_args_type: bool,
    pub(crate) result_name: String,
    /// Without one it returns `()`.
    pub(crate) result: Option<Returned>,
    argument_schema: Option<SchemaId>,
    result_schemas: Vec<SchemaId>,
    span: Span,
}

pub(crate) enum Returned {
    /// The payload type of the event that carries it.
    Payload(String),
    Shape(Shape),
    /// That of a let's or an item's schema, which has yet to be given a type.
    Untyped(SchemaId),
}

pub(crate) enum OutputData {
    None,
    Fields(Vec<Field>),
    /// One value, and whether it is private.
    Value(Shape, bool),
}

/// The names of a host function's types, claimed before the events' so that they are always these.
pub(super) fn claim_names<'a>(
    calls: &Calls<'a>,
    types: &mut Types,
) -> IndexMap<&'a str, [String; 2]> {
    let mut names = IndexMap::new();
    for src in calls.all().iter().filter_map(CallSite::function) {
        names.entry(src.as_str()).or_insert_with(|| {
            ["args", "result"].map(|part| types.claim(&type_name(&format!("{src} {part}"))))
        });
    }
    names
}

pub(super) fn host(
    charts: &[ChartPlan<'_>],
    names: &IndexMap<&str, [String; 2]>,
    schemas: &Schemas,
    types: &mut Types,
    report: &mut Report,
) -> Vec<HostFunction> {
    let mut functions: IndexMap<&str, HostFunction> = IndexMap::new();
    let mut namer = Namer::default();
    for plan in charts {
        // Where one transition takes the results of a child too, it may be their data that it reads.
        let others =
            plan.calls.iter().filter(|call| call.is_invocation() && call.function().is_none());
        let of_others: HashSet<_> = others.map(|call| result_event(plan.chart, call)).collect();
        for call in plan.calls {
            let Some(src) = call.function() else { continue };
            let params = call
                .params()
                .map(|(name, value)| (name.as_str(), &plan.chart.code[value].term, value));
            let args = plan.fields(params, types);
            let event = result_event(plan.chart, call);
            let result_schemas: Vec<_> = match call.own_result(plan.chart) {
                Some(schema) => schema.into_iter().collect(),
                None => {
                    plan.chart.events.all[event].schemas.iter().map(|(schema, _)| *schema).collect()
                }
            };
            let result = match &plan.events[event].payload {
                payload if let Some(each) = call.each() => {
                    let typed = item_shape(payload, each.keeps_going, types).map(Returned::Shape);
                    typed
                        .or(result_schemas.first().copied().map(Returned::Untyped))
                        .or(Some(Returned::Shape(Shape::Any)))
                }
                _ if call.signature.is_some()
                    && (call.tool.is_none() || result_schemas.is_empty()) =>
                {
                    Some(
                        result_schemas
                            .first()
                            .map_or(Returned::Shape(Shape::Any), |&own| Returned::Untyped(own)),
                    )
                }
                PayloadType::Typed { name, .. } | PayloadType::Alternatives { name, .. } => {
                    Some(Returned::Payload(name.clone()))
                }
                PayloadType::Untyped if event != UNNAMED && !of_others.contains(&event) => {
                    report
                        .warning(Code::HostFunction, plan.chart.events.all[event].span, format!("this event's data is read, but without a schema `{src}` returns nothing"))
                        .help("add a `schema` to this transition");
                    None
                }
                _ => None,
            };
            let [args_name, result_name] = names[src.as_str()].clone();
            let function = HostFunction {
                src: src.to_string(),
                method: String::new(),
                args_name,
                args,
                result_name,
                other_args: None,
                has_args_type: false,
                result,
                argument_schema: call.signature.and_then(|signature| signature.arguments),
                result_schemas,
                span: src.span(),
            };
            match functions.get_mut(src.as_str()) {
                Some(known) => merge(known, function, schemas, report),
                None => drop(functions.insert(
                    src.as_str(),
                    HostFunction { method: namer.unique(field_name(src.as_str())), ..function },
                )),
            }
        }
    }
    for function in functions.values_mut() {
        if let Some(Returned::Untyped(schema)) = function.result {
            let name = types.claim(&type_name(&format!("{} value", function.src)));
            function.result = Some(Returned::Shape(types.of(&schemas[schema], &name, report)));
        }
        if let Some(schema) = function.argument_schema {
            add_schema_arguments(function, &schemas[schema], types, report);
        }
    }
    functions.into_values().collect()
}

/// The shape of one item's result, within the payload that has all of them.
fn item_shape(payload: &PayloadType, keeps_going: bool, types: &Types) -> Option<Shape> {
    let PayloadType::Typed { shape: Shape::Array(item), .. } = payload else { return None };
    if keeps_going {
        types.field(item, "value").map(|field| field.shape.clone())
    } else {
        Some((**item).clone())
    }
}

/// Puts the arguments that a tool's schema names before the function's params, with the schema's types.
fn add_schema_arguments(
    function: &mut HostFunction,
    schema: &Schema,
    types: &mut Types,
    report: &mut Report,
) {
    let shape = types.of(schema, &function.args_name, report);
    let (mut fields, others) = match (&shape, types.as_struct(&shape)) {
        (_, Some(own)) => (own.fields.clone(), own.others.clone()),
        (Shape::Map(value), _) if schema.json.get("additionalProperties").is_some() => {
            (Vec::new(), Some((**value).clone()))
        }
        (Shape::Map(_) | Shape::Any, _) => (Vec::new(), None),
        _ => {
            let named = as_arguments(&schema.json).unwrap_or_default();
            for param in
                function.args.iter().filter(|own| named["properties"].get(&own.key).is_none())
            {
                let message = format!(
                    "the type of this tool's arguments has no place for the param `{}`",
                    param.key
                );
                report
                    .error(Code::Tool, function.span, message)
                    .help("add it to the schema's `properties`, and to your type");
            }
            if types.named.iter().all(|own| own.name != function.args_name) {
                types.aliases.push((
                    function.args_name.clone(),
                    format!("The arguments of `{}`.", function.src),
                    shape,
                ));
            }
            return function.has_args_type = true;
        }
    };
    types.hosted.extend(types.named.iter().position(|own| own.name == function.args_name));
    let mut namer = Namer::reserving(&fields.iter().map(|field| &*field.name).collect::<Vec<_>>());
    for param in std::mem::take(&mut function.args) {
        match fields.iter_mut().find(|field| field.key == param.key) {
            Some(field) => field.private = param.private,
            None => fields.push(Field { name: namer.unique(param.name.clone()), ..param }),
        }
    }
    (function.args, function.other_args) = (fields, others);
}

/// The event whose schema an invocation's result must fit: the longest name that matches and has one.
fn result_event(chart: &Chart, call: &CallSite<'_>) -> EventId {
    let name = call.result_name(chart);
    let mut named = chart.events.matching(&name).filter(|&event| event != UNNAMED);
    named
        .find(|&event| !chart.events.all[event].schemas.is_empty())
        .unwrap_or_else(|| chart.events.resolve(&name))
}

/// One method serves every call of a function. A param that only some calls give is optional.
fn merge(known: &mut HostFunction, call: HostFunction, schemas: &Schemas, report: &mut Report) {
    for field in &mut known.args {
        field.required &= call.args.iter().any(|other| other.key == field.key && other.required);
    }
    let mut namer =
        Namer::reserving(&known.args.iter().map(|field| &*field.name).collect::<Vec<_>>());
    for field in call.args {
        match known.args.iter_mut().find(|own| own.key == field.key) {
            Some(same) => {
                same.private |= field.private;
                same.shape = match (&same.shape, field.shape) {
                    (one, other) if *one == other => other,
                    (Shape::Integer | Shape::Number, Shape::Integer | Shape::Number) => {
                        Shape::Number
                    }
                    _ => Shape::Any,
                };
            }
            None => known.args.push(Field {
                name: namer.unique(field.name.clone()),
                required: false,
                ..field
            }),
        }
    }
    let (one, other) = (&known.result_schemas, &call.result_schemas);
    known.argument_schema = known.argument_schema.or(call.argument_schema);
    if one.is_empty() {
        (known.result, known.result_schemas) =
            (call.result.or(known.result.take()), call.result_schemas);
    } else if !other.is_empty()
        && (one.len() != other.len()
            || one.iter().zip(other).any(|(one, other)| !schemas.are_alike(*one, *other)))
    {
        report
            .error(
                Code::HostFunction,
                call.span,
                format!(
                    "`{}` is invoked twice, with different schemas on its `done.invoke` events",
                    call.src
                ),
            )
            .related(known.span, "also invoked here");
    } else if matches!(
        (&known.result, &call.result),
        (Some(Returned::Untyped(_)), Some(Returned::Payload(_)))
    ) {
        known.result = call.result;
    }
}

impl ChartPlan<'_> {
    /// A variant for each top-level `<final>`, with the state's id.
    pub(super) fn outputs(&self, types: &Types) -> Vec<Variant<(String, OutputData)>> {
        let (document, code) = (&self.chart.document, &self.chart.code);
        let finals = document
            .children(ROOT)
            .filter(|state| document.states[*state].kind == StateKind::Final);
        let variant = |state: usize| {
            let data = match &document.states[state].done_data {
                None => OutputData::None,
                Some(Payload::Params(params)) => OutputData::Fields(self.fields(
                    params.iter().map(|(name, value)| (name.as_str(), &code[*value].term, *value)),
                    types,
                )),
                Some(Payload::Content(content)) => match fixed_properties(&code[*content].term) {
                    Some(properties) => OutputData::Fields(self.fields(
                        properties.into_iter().map(|(key, term)| (key, term, *content)),
                        types,
                    )),
                    None => OutputData::Value(
                        self.shape_of(&code[*content].term, *content, types).0,
                        self.privacy.expressions[*content],
                    ),
                },
            };
            Variant {
                name: self.state_variants[state].clone(),
                doc: document.states[state].description.clone(),
                value: (self.chart.states.ids[state].clone(), data),
            }
        };
        finals.map(variant).collect()
    }

    /// A field for each key, with its term and the expression that the term is in. Of two equal keys the later counts.
    fn fields<'t>(
        &self,
        values: impl Iterator<Item = (&'t str, &'t Term, ExprId)>,
        types: &Types,
    ) -> Vec<Field> {
        let values: IndexMap<_, _> =
            values.map(|(key, term, expression)| (key, (term, expression))).collect();
        let mut namer = Namer::default();
        let field = |(key, (term, expression)): (&str, (&Term, ExprId))| {
            let (shape, required) = self.shape_of(term, expression, types);
            Field {
                key: key.to_owned(),
                name: namer.unique(field_name(key)),
                doc: None,
                shape,
                required,
                private: self.privacy.expressions[expression],
            }
        };
        values.into_iter().map(field).collect()
    }

    /// The shape of a term's value, and whether it is always there.
    fn shape_of(&self, term: &Term, expression: ExprId, types: &Types) -> (Shape, bool) {
        let (typing, site) = (self.typing(types), self.chart.document.expressions[expression].site);
        if let Some((shape, required)) = self.described(term, site, typing) {
            return (shape.clone(), required);
        }
        match typing.type_of(term, site) {
            Type::Bool => (Shape::Bool, true),
            Type::Number => (Shape::Number, true),
            Type::Text => (Shape::String, true),
            Type::Dynamic => (Shape::Any, true),
        }
    }

    /// The same, for a term that reads a part of a payload or of a variable that has a schema.
    fn described<'t>(
        &'t self,
        term: &Term,
        site: Site,
        typing: Typing<'t>,
    ) -> Option<(&'t Shape, bool)> {
        if let Some(path) = typing.field_path(term, site) {
            return Some((path.shape, !path.is_optional()));
        }
        let (object, key) = match &term.kind {
            Kind::Variable(variable) => {
                let plan = &self.variables[*variable];
                let public = plan.public.as_ref().map(|public| (&public.shape, !public.optional));
                return public.or_else(|| plan.local_scalar(None));
            }
            Kind::Member { object, key, .. } => (object, key),
            _ => return None,
        };
        if let (Kind::Variable(variable), Kind::Text(key)) = (&object.kind, &key.kind)
            && let Some(scalar) = self.variables[*variable].local_scalar(Some(key))
        {
            return Some(scalar);
        }
        // Reading an item of `null` throws, so no value comes of it.
        let holder = match self.described(object, site, typing)?.0 {
            Shape::Nullable(list) if matches!(**list, Shape::Array(_) | Shape::Tuple(_)) => list,
            holder => holder,
        };
        match (holder, &key.kind) {
            (Shape::Tuple(items), Kind::Number(index)) if index.fract() == 0.0 && *index >= 0.0 => {
                Some((items.get(*index as usize)?, true))
            }
            // An index may be past the end.
            (Shape::Array(item), _) if typing.type_of(key, site) == Type::Number => {
                Some((item, false))
            }
            (shape, Kind::Text(key)) => {
                typing.types.field(shape, key).map(|it| (&it.shape, it.required))
            }
            _ => None,
        }
    }
}

/// The properties of an object literal whose keys are all known.
fn fixed_properties(term: &Term) -> Option<Vec<(&str, &Term)>> {
    let Kind::Object(properties) = &term.kind else { return None };
    let fixed = properties.iter().map(|(key, value)| {
        if let Kind::Text(key) = &key.as_ref()?.kind { Some((key.as_str(), value)) } else { None }
    });
    fixed.collect()
}
