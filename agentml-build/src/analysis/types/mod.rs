//! What kinds of value an expression can have, going by schemas, literals, built-ins and assignments.

mod callbacks;
mod fit;
pub(crate) mod methods;
pub(crate) mod opaque;
mod payloads;
mod schema;
mod terms;
mod variables;

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value as Json;

pub(crate) use self::fit::Misfit;
use self::schema::Parts;
pub(crate) use self::schema::Property;
pub(crate) use self::terms::Inference;

/// A type with more cases than this keeps only their sorts.
const MAX_CASES: usize = 64;

/// All the values that an expression can have.
#[derive(Clone, PartialEq)]
pub(crate) enum Type<'a> {
    Unknown,
    /// With no cases, the expression never gives a value.
    OneOf(Vec<Case<'a>>),
}

#[derive(Clone, PartialEq)]
pub(crate) struct Case<'a> {
    pub(crate) sort: Sort,
    detail: Detail<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sort {
    Undefined,
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// What is known of a value besides its sort.
#[derive(Clone, PartialEq)]
enum Detail<'a> {
    Nothing,
    /// A scalar that the document spells out.
    Literal(Json),
    /// An `enum` or a `const`. Only the values of the case's sort count.
    Listed(&'a [Json]),
    Schema(Parts<'a>),
    /// An array that the document builds.
    Items(Rc<Type<'a>>),
    /// An object that the document builds, which has no other fields.
    Fields(Rc<[(&'a str, Type<'a>)]>),
}

/// What reading one field gives.
pub(crate) enum Field<'a> {
    Found(Type<'a>),
    /// The value has only these fields. `is_closed` if it cannot have others that its schema does not name.
    Absent {
        known: BTreeSet<&'a str>,
        is_closed: bool,
    },
}

impl Sort {
    pub(crate) fn of(value: &Json) -> Self {
        match value {
            Json::Null => Self::Null,
            Json::Bool(_) => Self::Boolean,
            Json::Number(_) => Self::Number,
            Json::String(_) => Self::String,
            Json::Array(_) => Self::Array,
            Json::Object(_) => Self::Object,
        }
    }

    /// As it reads in a sentence.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Undefined => "undefined",
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        }
    }

    fn is_nullish(self) -> bool {
        matches!(self, Self::Undefined | Self::Null)
    }

    /// Whether `===` compares such values by identity.
    pub(crate) fn is_container(self) -> bool {
        matches!(self, Self::Array | Self::Object)
    }
}

impl<'a> Type<'a> {
    const NEVER: Self = Self::OneOf(Vec::new());

    pub(crate) fn of(sort: Sort) -> Self {
        Self::with(sort, Detail::Nothing)
    }

    fn with(sort: Sort, detail: Detail<'a>) -> Self {
        Self::OneOf(vec![Case { sort, detail }])
    }

    fn scalar(value: Json) -> Self {
        Self::with(Sort::of(&value), Detail::Literal(value))
    }

    fn array(items: Self) -> Self {
        Self::with(Sort::Array, Detail::Items(Rc::new(items)))
    }

    /// Of two equal keys the later counts.
    pub(crate) fn object(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields: indexmap::IndexMap<_, _> = fields.into_iter().collect();
        Self::with(Sort::Object, Detail::Fields(fields.into_iter().collect()))
    }

    fn json(value: &'a Json) -> Self {
        match value {
            Json::Array(items) => Self::array(Self::union(items.iter().map(Self::json))),
            Json::Object(fields) => {
                Self::object(fields.iter().map(|(key, value)| (key.as_str(), Self::json(value))))
            }
            scalar => Self::scalar(scalar.clone()),
        }
    }

    pub(crate) fn union(types: impl IntoIterator<Item = Self>) -> Self {
        let mut all: Vec<Case<'a>> = Vec::new();
        for one in types {
            let Self::OneOf(cases) = one else { return Self::Unknown };
            for case in cases {
                let covers = |known: &Case<'a>| {
                    *known == case || (known.sort == case.sort && known.detail == Detail::Nothing)
                };
                if !all.iter().any(covers) {
                    all.push(case);
                }
                if all.len() > MAX_CASES {
                    let sorts: BTreeSet<_> = all.iter().map(|case| case.sort).collect();
                    all = sorts.into_iter().map(Case::any).collect();
                }
            }
        }
        Self::OneOf(all)
    }

    fn or(self, sort: Sort) -> Self {
        Self::union([self, Self::of(sort)])
    }

    /// The union of what `each` gives for each case but `null` and `undefined`.
    fn map(&self, each: impl FnMut(&Case<'a>) -> Self) -> Self {
        match self {
            Self::Unknown => Self::Unknown,
            Self::OneOf(_) => Self::union(self.present().map(each)),
        }
    }

    /// The cases other than `null` and `undefined`. An unknown type has none.
    pub(crate) fn present(&self) -> impl Iterator<Item = &Case<'a>> + Clone {
        let cases = if let Self::OneOf(cases) = self { &cases[..] } else { &[] };
        cases.iter().filter(|case| !case.sort.is_nullish())
    }

    /// Whether the value, when it is there, is known to pass `test`.
    pub(crate) fn is_always(&self, test: impl Fn(&Case<'a>) -> bool) -> bool {
        self.present().next().is_some() && self.present().all(test)
    }

    pub(crate) fn is(&self, sort: Sort) -> bool {
        self.is_always(|case| case.sort == sort)
    }

    fn may_be(&self, sort: Sort) -> bool {
        match self {
            Self::Unknown => true,
            Self::OneOf(cases) => cases.iter().any(|case| case.sort == sort),
        }
    }

    pub(crate) fn may_be_nullish(&self) -> bool {
        self.may_be(Sort::Undefined) || self.may_be(Sort::Null)
    }

    /// Such as "a number or a string".
    pub(crate) fn noun(&self) -> String {
        let sorts: BTreeSet<_> = self.present().map(|case| case.sort).collect();
        if sorts.is_empty() {
            return if self.may_be(Sort::Null) { Sort::Null } else { Sort::Undefined }
                .noun()
                .into();
        }
        sorts.into_iter().map(Sort::noun).collect::<Vec<_>>().join(" or ")
    }

    /// Its values other than `null` and `undefined`, if it can have only certain ones.
    pub(crate) fn values(&self) -> Option<Vec<&Json>> {
        let each: Vec<_> = self.present().map(Case::values).collect::<Option<_>>()?;
        Some(each.concat()).filter(|values| !values.is_empty())
    }

    /// The items of the arrays that it can be.
    pub(crate) fn items(&self) -> Self {
        self.map(|case| if case.sort == Sort::Array { case.contents() } else { Self::NEVER })
    }

    /// An array's items, an object's values or a string's characters.
    pub(crate) fn contents(&self) -> Self {
        self.map(Case::contents)
    }

    /// A field is absent only if no case has it.
    pub(crate) fn field(&self, key: &str) -> Field<'a> {
        if *self == Self::Unknown {
            return Field::Found(Self::Unknown);
        }
        let (mut found, mut all_known, mut absences) = (Vec::new(), BTreeSet::new(), Vec::new());
        for case in self.present() {
            match case.field(key) {
                Field::Found(field) => found.push(field),
                Field::Absent { known, is_closed } => {
                    all_known.extend(known);
                    absences.push(is_closed);
                }
            }
        }
        let is_closed = !absences.contains(&false);
        match (found.is_empty(), absences.is_empty()) {
            (_, true) => Field::Found(Self::union(found)),
            (true, false) => Field::Absent { known: all_known, is_closed },
            (false, false) if is_closed => Field::Found(Self::union(found).or(Sort::Undefined)),
            (false, false) => Field::Found(Self::Unknown),
        }
    }

    pub(crate) fn member(&self, key: &str) -> Self {
        match self.field(key) {
            Field::Found(found) => found,
            // It is reported where it is read, and nothing more is made of it.
            Field::Absent { .. } => Self::Unknown,
        }
    }

    /// The fields that it is known to have, each with its schema if it has one.
    pub(crate) fn named_fields(&self) -> Vec<(&'a str, Option<Property<'a>>)> {
        let mut fields = indexmap::IndexMap::new();
        for case in self.present().filter(|case| case.sort == Sort::Object) {
            let own: Vec<_> = match &case.detail {
                Detail::Schema(parts) => {
                    parts.properties().map(|(key, own)| (key, Some(own))).collect()
                }
                Detail::Fields(own) => own.iter().map(|(key, _)| (*key, None)).collect(),
                _ => Vec::new(),
            };
            own.into_iter().for_each(|(key, schema)| _ = fields.entry(key).or_insert(schema));
        }
        fields.into_iter().collect()
    }

    /// Whether its schemas name the field `key`, and each that does lets it be absent or null.
    pub(crate) fn has_optional(&self, key: &str) -> bool {
        let mut declared = self.present().filter_map(|case| match &case.detail {
            Detail::Schema(parts) => parts.declared(key),
            _ => None,
        });
        let is_optional = |field: Self| field != Self::Unknown && field.may_be_nullish();
        declared.next().is_some_and(is_optional) && declared.all(is_optional)
    }
}

impl<'a> Case<'a> {
    fn any(sort: Sort) -> Self {
        Self { sort, detail: Detail::Nothing }
    }

    pub(crate) fn values(&self) -> Option<Vec<&Json>> {
        match &self.detail {
            Detail::Literal(value) => Some(vec![value]),
            Detail::Listed(values) => {
                Some(values.iter().filter(|value| Sort::of(value) == self.sort).collect())
            }
            _ => None,
        }
    }

    /// Whether the two can be the same JSON value, going by their sorts and their listed values.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let are_equal = |one: &Json, other: &Json| {
            one == other || one.as_f64().is_some_and(|number| other.as_f64() == Some(number))
        };
        self.sort == other.sort
            && self.values().zip(other.values()).is_none_or(|(own, others)| {
                own.iter().any(|one| others.iter().any(|other| are_equal(one, other)))
            })
    }

    /// Whether it is an object that comes from JSON or from a literal without `key`, so that `key` is no function.
    pub(crate) fn lacks_function(&self, key: &str) -> bool {
        match &self.detail {
            Detail::Schema(_) => true,
            Detail::Fields(fields) => fields.iter().all(|(own, _)| *own != key),
            _ => false,
        }
    }

    fn contents(&self) -> Type<'a> {
        match (self.sort, &self.detail) {
            (Sort::String, _) => Type::of(Sort::String),
            (_, Detail::Items(items)) => Type::clone(items),
            (_, Detail::Fields(fields)) => {
                Type::union(fields.iter().map(|(_, field)| field.clone()))
            }
            (Sort::Array, Detail::Schema(parts)) => parts.items(),
            (Sort::Object, Detail::Schema(parts)) => parts.map_values(),
            _ => Type::Unknown,
        }
    }

    fn field(&self, key: &str) -> Field<'a> {
        let only = |known| Field::Absent { known, is_closed: true };
        match (self.sort, &self.detail) {
            (Sort::String | Sort::Array, _) if key == "length" => {
                Field::Found(Type::of(Sort::Number))
            }
            (Sort::String | Sort::Array, _) if key.parse::<usize>().is_ok() => {
                Field::Found(self.contents().or(Sort::Undefined))
            }
            (Sort::String | Sort::Array, _) => only(["length"].into()),
            (Sort::Object, Detail::Schema(parts)) => parts.field(key),
            (_, Detail::Fields(fields)) => match fields.iter().find(|(own, _)| *own == key) {
                Some((_, field)) => Field::Found(field.clone()),
                None => only(fields.iter().map(|(own, _)| *own).collect()),
            },
            (Sort::Object, _) => Field::Found(Type::Unknown),
            _ => only(BTreeSet::new()),
        }
    }
}
