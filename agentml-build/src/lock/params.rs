//! A pending call of a host function has each param that is now asked for, in a form that its Rust type can read.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};
use syn::ext::IdentExt;

use super::format::Params;
use super::present::Present;
use super::release::Faults;
use super::widening::is_widening;
use crate::analysis::calls::CallSite;
use crate::lower::shape::{Body, Field, ForeignType, Shape};
use crate::lower::types::Types;
use crate::resolve::schema::walk;
use crate::source::{Span, Text};

/// The pending call is as one of `candidates` says, so there is a fault if it fits none of them.
pub(super) fn check(
    present: &Present<'_>,
    call: &CallSite<'_>,
    candidates: &[(&Params, Span)],
    faults: &mut Faults<'_>,
) {
    let Some(now) = line(present, call) else { return };
    let misfit = |&(old, line): &(&Params, Span)| {
        call.params().find_map(|(param, _)| {
            let name = param.as_str();
            let same = old.names.iter().find(|old| *old == name);
            // A param in a `namelist` is renamed with its variable.
            let former = same.or_else(|| old.names.iter().find(|old| present.renamed(old) == name));
            let fault = match former.map(|former| (former, old.types.get(former))) {
                None => format!("has no param `{name}`"),
                Some((_, None)) => return None,
                Some((former, _))
                    if old.optional.contains(former)
                        && !now.optional.iter().any(|own| own == name) =>
                {
                    format!("may have no value for `{name}`, which is no longer optional")
                }
                Some((_, Some(stored))) if is_widening(stored, now.types.get(name)?, true) => {
                    return None;
                }
                Some(_) => format!("may have a value for `{name}` that does not fit its new type"),
            };
            Some((line, param.span(), fault))
        })
    };
    let misfits: Option<Vec<_>> = candidates.iter().map(misfit).collect();
    if let Some((line, at, fault)) = misfits.into_iter().flatten().next() {
        let message = format!("a pending call of `{}` {fault}", now.function);
        faults.strand(
            line,
            at,
            message,
            "keep this call, and call a new function from a new state",
        );
    }
}

pub(super) fn line(present: &Present<'_>, call: &CallSite<'_>) -> Option<Params> {
    let function = call.function()?.as_str();
    let names: Vec<_> = call.params().map(|(name, _)| name.to_string()).collect();
    let host = present.plan.host.iter().find(|host| host.src == function)?;
    let fields = || host.args.iter().filter(|field| names.contains(&field.key));
    let types: BTreeMap<_, _> = fields()
        .map(|field| (field.key.clone(), schema(&field.shape, &present.plan.types)))
        .collect();
    Some(Params {
        function: function.to_owned(),
        state: Some(present.name(call.state)),
        id: call.id.map(Text::to_string),
        types,
        optional: fields().filter(|field| !field.required).map(|field| field.key.clone()).collect(),
        names,
    })
}

/// What a Rust type can be read from.
fn schema(shape: &Shape, types: &Types) -> Json {
    let mut writer = SchemaWriter { types, definitions: Map::new() };
    let mut schema = writer.write(shape);
    if !writer.definitions.is_empty() {
        schema["$defs"] = writer.definitions.into();
    }
    schema
}

struct SchemaWriter<'a> {
    types: &'a Types,
    definitions: Map<String, Json>,
}

impl SchemaWriter<'_> {
    fn write(&mut self, shape: &Shape) -> Json {
        match shape {
            Shape::Any => json!({}),
            Shape::Null => json!({"type": "null"}),
            Shape::Bool => json!({"type": "boolean"}),
            Shape::Integer => json!({"type": "integer"}),
            Shape::Number => json!({"type": "number"}),
            Shape::String => json!({"type": "string"}),
            Shape::DateTime => json!({"type": "string", "format": "date-time"}),
            Shape::Date => json!({"type": "string", "format": "date"}),
            Shape::Array(item) => json!({"type": "array", "items": self.write(item)}),
            Shape::Tuple(items) => {
                let items: Vec<_> = items.iter().map(|item| self.write(item)).collect();
                json!({"type": "array", "minItems": items.len(), "maxItems": items.len(), "prefixItems": items})
            }
            Shape::Map(value) => {
                json!({"type": "object", "additionalProperties": self.write(value)})
            }
            Shape::Nullable(inner) => json!({"anyOf": [self.write(inner), {"type": "null"}]}),
            Shape::Foreign(id) => self.foreign(&self.types.foreign[*id]),
            Shape::Named(id) => {
                let named = &self.types.named[*id];
                if !self.definitions.contains_key(&named.name) {
                    // A type can hold itself, so its name is taken first.
                    self.definitions.insert(named.name.clone(), Json::Null);
                    let definition = self.define(&named.body);
                    self.definitions.insert(named.name.clone(), definition);
                }
                json!({"$ref": format!("#/$defs/{}", named.name)})
            }
        }
    }

    /// Its definitions join the others, under names that start with its path.
    fn foreign(&mut self, foreign: &ForeignType) -> Json {
        let prefix: String =
            foreign.path.rest.iter().map(|name| format!("{}.", name.unraw())).collect();
        let mut schema = foreign.schema.clone();
        walk::change_each(&mut schema, &mut |part| {
            if let Some(Json::String(reference)) = part.get_mut("$ref") {
                *reference = reference.replacen("#/$defs/", &format!("#/$defs/{prefix}"), 1);
            }
        });
        if let Some(Json::Object(own)) =
            schema.as_object_mut().and_then(|it| it.shift_remove("$defs"))
        {
            self.definitions
                .extend(own.into_iter().map(|(name, it)| (format!("{prefix}{name}"), it)));
        }
        schema
    }

    fn define(&mut self, body: &Body) -> Json {
        match body {
            Body::Struct(fields) => {
                let required = fields.fields.iter().filter(|field| field.required);
                let required: Vec<_> = required.map(|field| &field.key).collect();
                let property = |field: &Field| (field.key.clone(), self.write(&field.shape));
                let properties: Map<_, _> = fields.fields.iter().map(property).collect();
                json!({"type": "object", "required": required, "properties": properties})
            }
            Body::Enum(variants) => {
                json!({"enum": Vec::from_iter(variants.iter().map(|variant| &variant.value))})
            }
            Body::Union(variants) => {
                json!({"anyOf": Vec::from_iter(variants.iter().map(|variant| self.write(&variant.value.shape)))})
            }
        }
    }
}
