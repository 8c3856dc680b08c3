//! How each variable is stored.

use serde_json::Value as Json;

use super::names::{Namer, field_name, type_name};
use super::shape::Shape;
use super::types::{Types, type_proves};
use super::typing::Typing;
use crate::analysis::calls::{CallSite, Calls};
use crate::diagnostic::Report;
use crate::parse::syntax::{DocumentId, Written};
use crate::resolve::Chart;
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::Kind;
use crate::resolve::schema::walk::each;
use crate::resolve::schema::{SchemaId, Schemas};

pub(crate) struct VariablePlan {
    pub(crate) field: String,
    /// The value that it has from the start, with no code run.
    pub(crate) constant: Option<Json>,
    pub(crate) public: Option<Public>,
    /// That of a tool's `_args` or let, which have no Rust type.
    local_schema: Option<Json>,
}

impl VariablePlan {
    /// The shape of a tool's local or of one of its properties, if that is a scalar, and whether it is always there.
    pub(super) fn local_scalar(&self, key: Option<&str>) -> Option<(&'static Shape, bool)> {
        let whole = self.local_schema.as_ref()?;
        let shape = match key.map_or(whole, |key| &whole["properties"][key])["type"].as_str()? {
            "boolean" => &Shape::Bool,
            "integer" => &Shape::Integer,
            "number" => &Shape::Number,
            "string" => &Shape::String,
            _ => return None,
        };
        Some((
            shape,
            key.is_none_or(|key| each(whole.get("required")).iter().any(|own| own == key)),
        ))
    }
}

/// A variable with a schema, which is a typed field of `Data`.
pub(crate) struct Public {
    pub(crate) schema: SchemaId,
    pub(crate) shape: Shape,
    pub(crate) proved: bool,
    /// It is an `Option`, since it starts without a value that fits.
    pub(crate) optional: bool,
    /// The field that expressions use, unless the typed one is a plain scalar that they can use itself.
    pub(crate) shadow: Option<String>,
}

pub(super) fn plan(
    chart: &Chart,
    is_script: bool,
    prefix: &str,
    schemas: &Schemas,
    types: &mut Types,
    report: &mut Report,
) -> Vec<VariablePlan> {
    let mut namer = Namer::default();
    // Public fields are named first, so that a private one never displaces them.
    let mut fields: Vec<_> = chart
        .variables
        .iter()
        .map(|variable| {
            variable
                .schema
                .filter(|_| variable.local.is_none())
                .map(|_| namer.unique(field_name(&variable.name)))
        })
        .collect();
    let plans = chart.variables.iter().enumerate().map(|(id, variable)| {
        let field = fields[id].take().unwrap_or_else(|| namer.unique(field_name(&variable.name)));
        let data = chart.document.data.get(id);
        let initial = data.and_then(|data| data.initial);
        let is_early = !chart.document.late_binding || data.is_some_and(|data| data.state == 0);
        let mut constant =
            initial.and_then(|initial| chart.code[initial].term.constant()).filter(|_| is_early);
        let public = variable.schema.filter(|_| variable.local.is_none()).map(|schema| {
            let name = types.claim(&format!("{prefix}Data{}", type_name(&variable.name)));
            let shape = types.of(&schemas[schema], &name, report);
            let is_scalar =
                matches!(shape, Shape::Bool | Shape::Integer | Shape::Number | Shape::String);
            // It is then assigned like a computed value, which can fail without a panic.
            constant
                .take_if(|value| schemas.accepts(schema, value) && types.may_refuse(&shape, value));
            let optional = match &constant {
                Some(constant) => !schemas.accepts(schema, constant),
                None => {
                    !(is_scalar
                        && is_early
                        && initial.is_some_and(|initial| {
                            !matches!(chart.code[initial].term.kind, Kind::Undefined)
                        }))
                }
            };
            let shadow = (optional || !is_scalar || is_script)
                .then(|| namer.unique(format!("{}_value", field.trim_end_matches('_'))));
            Public { schema, shape, proved: type_proves(&schemas[schema].json), optional, shadow }
        });
        let local_schema = variable.local.and(variable.schema).map(|id| schemas[id].json.clone());
        VariablePlan { field, constant, public, local_schema }
    });
    plans.collect()
}

/// Each variable's type: that of its schema, else of its initial value and every assignment, else dynamic.
pub(super) fn infer(
    typing: Typing<'_>,
    id: DocumentId,
    calls: &Calls<'_>,
    plans: &[VariablePlan],
) -> Vec<Type> {
    let chart = typing.chart;
    let is_param =
        |name: &str| calls.starting(id).flat_map(CallSite::given_names).any(|given| given == name);
    let start = |(plan, variable): (&VariablePlan, &crate::resolve::code::Variable)| match (
        &plan.public,
        &plan.constant,
    ) {
        (Some(Public { shadow: None, shape, .. }), _) => typing.scalar(shape),
        _ if plan.public.is_some() || is_param(&variable.name) => Type::Dynamic,
        (_, Some(Json::Bool(_))) => Type::Bool,
        (_, Some(Json::Number(_))) => Type::Number,
        (_, Some(Json::String(_))) => Type::Text,
        _ => Type::Dynamic,
    };
    let mut types: Vec<_> = plans.iter().zip(&chart.variables).map(start).collect();
    let mut readers = vec![Vec::new(); types.len()];
    for write in &chart.document.writes {
        if let Written::Expr(value) = write.value {
            chart.code[value].term.variables().for_each(|read| readers[read].push(write));
        }
    }
    let mut pending: Vec<_> = chart.document.writes.iter().rev().collect();
    while let Some(write) = pending.pop() {
        let location = &chart.code[write.location].term;
        let is_inferred = |&variable: &usize| {
            types[variable] != Type::Dynamic && plans[variable].public.is_none()
        };
        let Some(variable) = location.root_variable().filter(is_inferred) else { continue };
        let written = match write.value {
            _ if !matches!(location.kind, Kind::Variable(_)) => Type::Dynamic,
            Written::Generated(generate) if typing.facts.decisions[generate].is_some() => continue,
            Written::Expr(value) if matches!(chart.code[value].term.kind, Kind::Fail(_)) => {
                continue;
            }
            Written::Expr(value) => {
                Typing { variables: &types, ..typing }.type_of_expression(value)
            }
            Written::Item(_) | Written::Returned => Type::Dynamic,
            Written::Index => Type::Number,
            Written::Id | Written::Generated(_) => Type::Text,
        };
        if written != types[variable] {
            types[variable] = Type::Dynamic;
            pending.append(&mut readers[variable]);
        }
    }
    types
}
