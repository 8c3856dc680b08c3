//! Objects as structs and maps. A field that a schema names or describes is never without a place.

use serde_json::{Map, Value as Json, json};

use super::convert::{Converter, Name};
use crate::lower::names::{Namer, field_name};
use crate::lower::shape::{Body, Field, Shape, Struct};
use crate::resolve::schema::Origin;
use crate::resolve::schema::walk::{self, each};

/// With one of these, a schema expects keys that it may not list.
const OPENING: [&str; 6] = [
    "patternProperties",
    "propertyNames",
    "minProperties",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
];

impl Converter<'_> {
    pub(super) fn object(
        &mut self,
        schema: &Map<String, Json>,
        name: &Name,
        origin: Option<&Origin>,
    ) -> Shape {
        let whole = Json::Object(schema.clone());
        // What holds only sometimes, and so has no part in the type.
        let mut conditional = walk::applying(&whole, self.root).split_off(1);
        let dependent = ["dependentSchemas", "dependencies"].map(|it| whole[it].as_object());
        let dependent = dependent.into_iter().flatten().flat_map(Map::values);
        conditional.extend(dependent.flat_map(|it| walk::applying(it, self.root)));

        let declared = whole["properties"].as_object();
        let required: Vec<_> =
            each(whole.get("required")).iter().filter_map(Json::as_str).collect();
        let patterns = whole["patternProperties"].as_object();
        let additional = whole.get("additionalProperties");
        let closed = additional.is_some_and(walk::is_never) && patterns.is_none();
        let others = match (patterns, additional) {
            (Some(patterns), Some(rest)) => {
                json!({"anyOf": Vec::from_iter(patterns.values().chain([rest]))})
            }
            (None, Some(rest)) => rest.clone(),
            (_, None) => true.into(),
        };
        if declared.is_none() && required.is_empty() && !closed {
            let values = self.convert(&others, &name.with("value"), None);
            let is_partial = conditional.iter().any(|it| names_fields(it));
            self.partial.extend(is_partial.then(|| values.clone()));
            return Shape::Map(Box::new(values));
        }

        let id = self.declare(name, schema, Body::Struct(Struct::default()), origin);
        let name = Name::Wanted(self.types.named[id].name.clone());
        let (mut properties, mut namer) = (declared.cloned().unwrap_or_default(), Namer::default());
        let mut others_shape = None;
        let mut fields = Vec::new();
        for key in &required {
            properties.entry(*key).or_insert(Json::Null);
        }
        for (key, property) in &properties {
            let shape = match property {
                Json::Null => others_shape
                    .get_or_insert_with(|| self.convert(&others, &name.with("value"), None))
                    .clone(),
                declared => self.field_shape(key, declared, &name),
            };
            let elsewhere = conditional.iter().filter_map(|it| it["properties"].get(key));
            let mut elsewhere = elsewhere.chain(patterns.into_iter().flat_map(Map::values));
            self.partial.extend(elsewhere.any(names_fields).then(|| shape.clone()));
            fields.push(Field {
                key: key.clone(),
                name: namer.unique(field_name(key)),
                doc: walk::description(property, self.root).map(str::to_owned),
                shape,
                required: required.contains(&key.as_str()),
                private: false,
            });
        }
        let names_more = |part: &&Json| {
            let mut required = each(part.get("required")).iter().filter_map(Json::as_str);
            part.get("properties").is_some()
                || opens(part)
                || required.any(|key| whole["properties"].get(key).is_none())
        };
        // A definition with a `discriminator` and no alternatives stands for those that extend it.
        let is_base =
            origin.is_some_and(|origin| self.written_at(origin).get("discriminator").is_some());
        let is_open = opens(&whole) || is_base || conditional.iter().any(names_more);
        let others = (is_open && !closed).then(|| {
            others_shape.unwrap_or_else(|| self.convert(&others, &name.with("value"), None))
        });
        self.types.named[id].body = Body::Struct(Struct { fields, others, closed });
        Shape::Named(id)
    }

    /// `owner` is the name of the struct.
    fn field_shape(&mut self, key: &str, schema: &Json, owner: &Name) -> Shape {
        let shared = self.shared.iter().rposition(|it| it.key == key && it.schema == *schema);
        let Some(position) = shared else { return self.convert(schema, &owner.with(key), None) };
        if let Some(known) = &self.shared[position].shape {
            return known.clone();
        }
        let shape = self.convert(schema, &self.shared[position].name.clone(), None);
        self.shared[position].shape.insert(shape).clone()
    }
}

/// Whether `schema` itself expects keys that it does not list.
pub(super) fn opens(schema: &Json) -> bool {
    let describes_rest = |keyword| schema.get(keyword).is_some_and(|it| !walk::is_never(it));
    describes_rest("additionalProperties")
        || describes_rest("unevaluatedProperties")
        || OPENING.iter().any(|keyword| schema.get(keyword).is_some())
}

/// Whether `schema` may say anything of the fields of an object, at any depth.
pub(super) fn names_fields(schema: &Json) -> bool {
    walk::subschemas(schema).iter().any(|(_, inner)| {
        ["properties", "patternProperties", "required", "$ref"]
            .iter()
            .any(|it| inner.get(it).is_some())
    })
}
