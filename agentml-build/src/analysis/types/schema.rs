//! Schemas as types. A field's or an item's type is made only when it is read, so schemas may be recursive.

use std::ptr;
use std::rc::Rc;

use serde_json::Value as Json;

use super::{Case, Detail, Field, MAX_CASES, Sort, Type};
use crate::resolve::schema::walk::{self, Members, each};

const JSON_SORTS: [(Sort, &str); 6] = [
    (Sort::Null, "null"),
    (Sort::Boolean, "boolean"),
    (Sort::Number, "number"),
    (Sort::String, "string"),
    (Sort::Array, "array"),
    (Sort::Object, "object"),
];

/// Schemas that a value fits all of, with one branch chosen from each `anyOf` and `oneOf`.
#[derive(Clone)]
pub(super) struct Parts<'a> {
    all: Rc<[&'a Json]>,
    root: &'a Json,
}

/// The schema of a field.
#[derive(Clone, Copy)]
pub(crate) struct Property<'a> {
    pub(crate) schema: &'a Json,
    /// The bundle that it is a part of.
    pub(crate) root: &'a Json,
}

impl PartialEq for Parts<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.all.len() == other.all.len()
            && self.all.iter().zip(&*other.all).all(|(one, other)| ptr::eq(*one, *other))
    }
}

impl<'a> Type<'a> {
    /// The values that fit a whole bundle.
    pub(crate) fn fitting(root: &'a Json) -> Self {
        Self::fitting_all([root], root)
    }

    fn fitting_all(schemas: impl IntoIterator<Item = &'a Json>, root: &'a Json) -> Self {
        let parts: Vec<_> =
            schemas.into_iter().flat_map(|one| walk::conjoined(one, root)).collect();
        // Each list of parts, with how many of its `anyOf` and `oneOf` have had a branch chosen.
        let (mut pending, mut types) = (vec![(parts, 0)], Vec::new());
        while let Some((parts, chosen)) = pending.pop() {
            let choices = parts.iter().flat_map(|part| [part.get("anyOf"), part.get("oneOf")]);
            match choices.flatten().nth(chosen) {
                Some(branches) => pending.extend(each(Some(branches)).iter().rev().map(|branch| {
                    ([&parts[..], &walk::conjoined(branch, root)].concat(), chosen + 1)
                })),
                None => types.push(Parts { all: parts.into(), root }.into_type()),
            }
            if pending.len() + types.len() > MAX_CASES {
                return Self::Unknown;
            }
        }
        Self::union(types)
    }
}

impl<'a> Parts<'a> {
    fn keyword(&self, keyword: &'static str) -> impl Iterator<Item = &'a Json> {
        self.all.iter().filter_map(move |part| part.get(keyword))
    }

    fn has(&self, keyword: &'static str) -> bool {
        self.keyword(keyword).next().is_some()
    }

    fn into_type(self) -> Type<'a> {
        if self.all.iter().any(|part| **part == false) {
            return Type::NEVER;
        }
        let values = self.all.iter().find_map(|part| walk::values(part.as_object()?));
        if values.is_none() && !self.has("type") {
            // Generated code reads such a schema as a struct.
            let is_struct = self.has("properties");
            return if is_struct {
                Type::with(Sort::Object, Detail::Schema(self))
            } else {
                Type::Unknown
            };
        }
        let is_allowed = |(sort, name): &(Sort, &str)| {
            let names =
                |types| each(Some(types)).iter().any(|own| walk::type_named(own) == Some(name));
            self.keyword("type").all(names)
                && values.is_none_or(|values| values.iter().any(|value| Sort::of(value) == *sort))
        };
        let case = |(sort, _): (Sort, &str)| match values {
            Some(_) if sort.is_container() => Case::any(sort),
            Some(values) => Case { sort, detail: Detail::Listed(values) },
            None if sort.is_container() => Case { sort, detail: Detail::Schema(self.clone()) },
            None => Case::any(sort),
        };
        Type::OneOf(JSON_SORTS.into_iter().filter(is_allowed).map(case).collect())
    }

    pub(super) fn items(&self) -> Type<'a> {
        if self.has("prefixItems") {
            return Type::Unknown;
        }
        Type::fitting_all(self.keyword("items"), self.root)
    }

    /// The values of an object whose schema names no key.
    pub(super) fn map_values(&self) -> Type<'a> {
        if self.has("properties") || self.has("patternProperties") {
            return Type::Unknown;
        }
        Type::fitting_all(self.keyword("additionalProperties"), self.root)
    }

    pub(super) fn required(&self) -> impl Iterator<Item = &'a str> {
        self.keyword("required").flat_map(|keys| each(Some(keys))).filter_map(Json::as_str)
    }

    /// The keys under `properties`.
    pub(super) fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.properties().map(|(key, _)| key)
    }

    pub(super) fn properties(&self) -> impl Iterator<Item = (&'a str, Property<'a>)> {
        let all = self.keyword("properties").filter_map(Json::as_object).flatten();
        all.map(|(key, schema)| (key.as_str(), Property { schema, root: self.root }))
    }

    /// The type of a field that is under `properties`.
    pub(super) fn declared(&self, key: &str) -> Option<Type<'a>> {
        let mut schemas =
            self.keyword("properties").filter_map(|fields| fields.get(key)).peekable();
        schemas.peek()?;
        let field = Type::fitting_all(schemas, self.root);
        Some(if self.required().any(|own| own == key) { field } else { field.or(Sort::Undefined) })
    }

    /// Whether an object with this key is refused.
    pub(super) fn forbids(&self, key: &str) -> bool {
        self.all.iter().any(|part| {
            part["additionalProperties"] == false
                && part.get("patternProperties").is_none()
                && part["properties"].get(key).is_none()
        })
    }

    pub(super) fn field(&self, key: &str) -> Field<'a> {
        if let Some(declared) = self.declared(key) {
            return Field::Found(declared);
        }
        match walk::members(&self.all, self.root) {
            Members::Named(named) if !named.contains_key(key) => {
                Field::Absent { known: named.into_keys().collect(), is_closed: self.forbids(key) }
            }
            Members::Named(_) => Field::Found(Type::Unknown),
            Members::Open => Field::Found(self.map_values().or(Sort::Undefined)),
        }
    }
}
