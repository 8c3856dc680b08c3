//! Choices between schemas as enums.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value as Json, json};

use super::alternatives::{Alternative, is_anything};
use super::convert::{Converter, Name, SharedField};
use super::foreign::is_foreign;
use super::labels::{labels, plain_labels, shallow_tests};
use crate::lower::names::{Namer, variant_names};
use crate::lower::shape::{Body, Shape, Tested, Variant};
use crate::resolve::schema::{Origin, standalone, walk};

/// Choices that hold together multiply. A schema's types end after this many alternatives that still hold one.
const MAX_NESTED: usize = 256;
/// More than a schema can have without that.
const MAX_ALTERNATIVES: usize = 20_000;
/// The most schemas in a test that is a whole alternative, each of which has a copy of its definitions.
const MAX_TEST_SIZE: usize = 2000;

impl Converter<'_> {
    pub(super) fn alternatives_of(
        &mut self,
        whole: &Alternative,
        name: &Name,
    ) -> Option<Vec<Alternative>> {
        let alternatives = whole.split(self.root)?;
        let nested = alternatives.iter().filter(|it| it.multiplies).count();
        if (nested > 0 && self.nested > MAX_NESTED) || self.alternatives > MAX_ALTERNATIVES {
            self.warn(name, "is no enum", "its schema's choices have too many combinations");
            return None;
        }
        self.nested += nested;
        self.alternatives += alternatives.len();
        Some(alternatives)
    }

    pub(super) fn union(
        &mut self,
        mut alternatives: Vec<Alternative>,
        schema: &Map<String, Json>,
        name: &Name,
        origin: Option<&Origin>,
    ) -> Shape {
        let mut seen = HashSet::new();
        alternatives.retain(|it| seen.insert((it.schema.clone(), it.path.clone())));
        if alternatives.extract_if(.., |it| it.kind() == Some("null")).count() > 0 {
            return self.union(alternatives, schema, &name.inner(), origin).nullable();
        }
        // A type of the user's is neither taken apart nor merged with another.
        let root = self.root;
        let is_whole = |it: &Alternative| is_foreign(&it.schema, root);
        let constants = constants(&alternatives).filter(|_| !alternatives.iter().any(is_whole));
        match (&alternatives[..], constants) {
            ([only], _) => return self.convert(&only.schema, name, origin),
            (_, Some(constants)) => return self.enumeration(constants, schema, name),
            _ => {}
        }
        if let Some(labels) = plain_labels(&alternatives, self.root) {
            return self.declare_union(alternatives, &labels, schema, name, origin);
        }

        // An alternative that is a choice itself gives way to its own.
        let split = |it| if is_whole(it) { None } else { self.alternatives_of(it, name) };
        let inner: Vec<_> = alternatives.iter().map(split).collect();
        if inner.iter().any(Option::is_some) {
            let spread = |(own, inner): (_, Option<Vec<_>>)| inner.unwrap_or_else(|| vec![own]);
            let all = alternatives.into_iter().zip(inner).flat_map(spread).collect();
            return self.union(all, schema, name, origin);
        }
        if alternatives.iter().any(|it| is_anything(&it.flat) && !is_whole(it)) {
            return Shape::Any;
        }
        if alternatives.iter().any(|it| it.kind().is_none() && !is_whole(it)) {
            return self.untyped(name, "one of its alternatives has no type");
        }
        let count = alternatives.len();
        let alternatives = join_scalars(alternatives, self.root);
        if alternatives.len() < count {
            return self.union(alternatives, schema, name, origin);
        }
        let labels = labels(&alternatives, self.root);
        self.declare_union(alternatives, &labels, schema, name, origin)
    }

    fn declare_union(
        &mut self,
        alternatives: Vec<Alternative>,
        labels: &[String],
        schema: &Map<String, Json>,
        name: &Name,
        origin: Option<&Origin>,
    ) -> Shape {
        let shallow = shallow_tests(&alternatives, self.root);
        let may_overlap = shallow.is_none() && alternatives.iter().any(|it| it.may_overlap);
        let whole_test = |alternative: &Alternative| {
            let test = match alternative.kind() {
                Some(kind) => json!({"type": kind, "allOf": alternative.path}),
                None => json!({"allOf": alternative.path}),
            };
            standalone(&test, self.root, MAX_TEST_SIZE)
        };
        let Some(tests) = shallow.or_else(|| alternatives.iter().map(whole_test).collect()) else {
            return self
                .untyped(name, "its alternatives are large, and no type or tag tells them apart");
        };

        let id = self.declare(name, schema, Body::Union(Vec::new()), origin);
        let (name, outer) = (Name::Wanted(self.types.named[id].name.clone()), self.shared.len());
        let shared = schema.get("properties").and_then(Json::as_object).into_iter().flatten();
        self.shared.extend(shared.map(|(key, field)| SharedField {
            key: key.clone(),
            schema: field.clone(),
            name: name.with(key),
            shape: None,
        }));
        let all = alternatives.iter().zip(names(labels)).zip(tests);
        let variant = |((alternative, label), test): ((&Alternative, String), Json)| {
            let shape = self.convert(&alternative.schema, &name.with(&label), None);
            let doc = walk::description(alternative.branch(), self.root).map(str::to_owned);
            Variant { name: label, doc, value: Tested { shape, test } }
        };
        let variants = all.map(variant).collect();
        self.shared.truncate(outer);
        self.types.named[id].body = Body::Union(variants);
        self.partial.extend(may_overlap.then_some(Shape::Named(id)));
        Shape::Named(id)
    }
}

/// The values that the alternatives list, with their descriptions, if those are all there is and of one type.
fn constants(alternatives: &[Alternative]) -> Option<Vec<(&Json, Option<&str>)>> {
    let mut constants = Vec::new();
    for alternative in alternatives {
        let values = walk::values(&alternative.flat)?;
        let doc = alternative.flat.get("description").and_then(Json::as_str);
        constants.extend(values.iter().map(|value| (value, doc.filter(|_| values.len() == 1))));
    }
    let types = constants.iter().filter(|it| !it.0.is_null()).map(|it| walk::type_of(it.0));
    (types.collect::<HashSet<_>>().len() <= 1).then_some(constants)
}

/// Makes one alternative of all the strings, one of all the numbers and one of the booleans.
fn join_scalars(alternatives: Vec<Alternative>, root: &Json) -> Vec<Alternative> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (position, alternative) in alternatives.into_iter().enumerate() {
        let scalar = alternative.kind().filter(|kind| !matches!(*kind, "object" | "array"));
        let scalar = scalar.filter(|_| !is_foreign(&alternative.schema, root));
        groups.entry(scalar.ok_or(position)).or_default().push(alternative);
    }
    let join = |(kind, mut group): (Result<&str, usize>, Vec<Alternative>)| {
        let (Ok(kind), [_, _, ..]) = (kind, &group[..]) else { return group.swap_remove(0) };
        let schema = match constants(&group) {
            Some(_) => json!({"anyOf": Vec::from_iter(group.iter().map(|it| &it.flat))}),
            None if group.iter().all(|it| it.flat.get("type") == Some(&json!("integer"))) => {
                json!({"type": "integer"})
            }
            None => json!({"type": kind}),
        };
        let branch = json!({"type": kind});
        Alternative {
            schema,
            flat: walk::flatten(&branch, root),
            path: vec![branch],
            may_overlap: false,
            multiplies: false,
        }
    };
    groups.into_iter().map(join).collect()
}

/// Only labels that are the very same get a number.
fn names(labels: &[String]) -> Vec<String> {
    let distinct: IndexSet<_> = labels.iter().map(String::as_str).collect();
    let (names, mut namer) =
        (variant_names(&Vec::from_iter(distinct.iter().copied())), Namer::default());
    let name = |label: &String| Some(namer.unique(names[distinct.get_index_of(&**label)?].clone()));
    labels.iter().filter_map(name).collect()
}
