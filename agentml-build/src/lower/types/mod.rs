//! Schemas to shapes. Keywords that only constrain are left to the validator.

mod alternatives;
mod convert;
mod foreign;
mod labels;
mod objects;
mod proof;
mod unions;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use self::convert::Converter;
pub(super) use self::proof::type_proves;
use super::names::{Namer, type_name};
use super::shape::{Body, Field, ForeignType, NamedType, Shape, Struct, TypeId};
use crate::diagnostic::Report;
use crate::resolve::schema::{Origin, Schema};

/// The module's own items, and names that derived code relies on.
const RESERVED: &[&str] = &[
    "State",
    "Event",
    "ModelEvent",
    "Data",
    "Init",
    "Output",
    "Host",
    "Machine",
    "Session",
    "Chart",
    "TRANSITIONS",
    "Default",
    "Self_",
];

pub(crate) struct Types {
    pub(crate) named: Vec<NamedType>,
    pub(crate) foreign: Vec<ForeignType>,
    /// Other names for shapes, each with its documentation.
    pub(crate) aliases: Vec<(String, String, Shape)>,
    /// The structs that are written out as the arguments of a host function, and not with the others.
    pub(crate) hosted: HashSet<TypeId>,
    namer: Namer,
    by_origin: HashMap<Origin, Shape>,
    /// The name and the description of each definition that an attribute refers to.
    referred: IndexMap<Origin, (String, Option<String>)>,
}

impl Types {
    pub(super) fn new() -> Self {
        Self {
            named: Vec::new(),
            foreign: Vec::new(),
            aliases: Vec::new(),
            hosted: HashSet::new(),
            namer: Namer::reserving(RESERVED),
            by_origin: HashMap::new(),
            referred: IndexMap::new(),
        }
    }

    /// A name for an item of the generated module.
    pub(super) fn claim(&mut self, name: &str) -> String {
        let name = if self.namer.is_free(name) {
            name.to_owned()
        } else {
            format!("{}Payload", name.trim_end_matches('_'))
        };
        self.namer.unique(name)
    }

    /// The shape of `schema`. If it needs a type of its own, that is called `name`, which is claimed already.
    pub(super) fn of(&mut self, schema: &Schema, name: &str, report: &mut Report) -> Shape {
        for (origin, name) in schema.named_definitions() {
            let description = schema.description().map(str::to_owned);
            self.referred.entry(origin.clone()).or_insert((type_name(&name), description));
        }
        Converter::run(self, schema, name, report)
    }

    /// A definition that is a whole payload or variable has that one's name, and here gets its own too. This
    /// comes last, so that it takes no name that something else has a claim to.
    pub(super) fn name_definitions(&mut self) {
        for (origin, (name, description)) in std::mem::take(&mut self.referred) {
            if let Some(shape) = self.by_origin.get(&origin).filter(|_| self.namer.is_free(&name)) {
                let (doc, shape) = (description.unwrap_or_else(|| name.clone()), shape.clone());
                self.aliases.push((self.namer.unique(name), doc, shape));
            }
        }
    }

    /// As [`Self::of`], and makes sure that `name` is a name of the type.
    pub(super) fn named(&mut self, schema: &Schema, name: &str, report: &mut Report) -> Shape {
        let earlier = self.named.len();
        let shape = self.of(schema, name, report);
        if self.named[earlier..].iter().all(|named| named.name != name) {
            self.aliases.push((
                name.to_owned(),
                schema.description().unwrap_or(name).to_owned(),
                shape.clone(),
            ));
        }
        shape
    }

    pub(crate) fn as_struct(&self, shape: &Shape) -> Option<&Struct> {
        let Shape::Named(id) = shape else { return None };
        if let Body::Struct(fields) = &self.named[*id].body { Some(fields) } else { None }
    }

    /// The field `key` of a struct or a foreign type, or of a union whose alternatives all have it alike.
    pub(super) fn field(&self, shape: &Shape, key: &str) -> Option<&Field> {
        if let Shape::Foreign(id) = shape {
            return self.foreign[*id].fields.iter().find(|field| field.key == key);
        }
        let Shape::Named(id) = shape else { return None };
        match &self.named[*id].body {
            Body::Struct(body) => body.fields.iter().find(|field| field.key == key),
            Body::Union(variants) => {
                let mut fields =
                    variants.iter().map(|variant| self.field(&variant.value.shape, key));
                let first = fields.next()??;
                let is_alike =
                    |it: &Field| it.shape == first.shape && it.required == first.required;
                fields.all(|field| field.is_some_and(is_alike)).then_some(first)
            }
            Body::Enum(_) => None,
        }
    }

    /// Gives every open struct in these shapes a place for the keys that its schema does not name.
    pub(super) fn keep_unnamed_keys(&mut self, mut pending: Vec<Shape>) {
        let mut seen = HashSet::new();
        while let Some(shape) = pending.pop() {
            match shape {
                Shape::Array(inner) | Shape::Map(inner) | Shape::Nullable(inner) => {
                    pending.push(*inner)
                }
                Shape::Tuple(items) => pending.extend(items),
                Shape::Foreign(id) => pending.extend(self.foreign[id].parameters.clone()),
                Shape::Named(id) if seen.insert(id) => match &mut self.named[id].body {
                    Body::Struct(Struct { fields, others, closed }) => {
                        *others = others.take().or((!*closed).then_some(Shape::Any));
                        pending.extend(
                            fields.iter().map(|field| field.shape.clone()).chain(others.clone()),
                        );
                    }
                    Body::Union(variants) => {
                        pending.extend(variants.iter().map(|variant| variant.value.shape.clone()))
                    }
                    Body::Enum(_) => {}
                },
                _ => {}
            }
        }
    }
}
