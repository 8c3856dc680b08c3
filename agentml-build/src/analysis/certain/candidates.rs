//! One of the things that a value may be.

use std::ops::RangeInclusive;

use serde_json::Value as Json;

use crate::resolve::schema::walk::{self, each};

/// A schema with more `anyOf` and `oneOf` around one another than this is not taken apart further.
const MAX_BRANCHINGS: usize = 2;

#[derive(Clone)]
pub(crate) enum Candidate<'a> {
    Undefined,
    Constant(Json),
    Typed(Typed<'a>),
    /// Any number, `NaN` and the infinities too.
    Double,
    Unknown,
}

/// JSON of one type that fits some schemas.
#[derive(Clone)]
pub(crate) struct Typed<'a> {
    /// As `type` names it.
    pub(super) kind: &'a str,
    /// It fits each of these. They are in the bundle `root`.
    pub(super) parts: Vec<&'a Json>,
    pub(super) root: &'a Json,
    pub(super) range: RangeInclusive<f64>,
}

impl<'a> Candidate<'a> {
    /// Any JSON of this type.
    pub(super) fn typed(kind: &'a str) -> Self {
        let range = f64::NEG_INFINITY..=f64::INFINITY;
        Self::Typed(Typed { kind, parts: Vec::new(), root: &Json::Null, range })
    }

    /// What fits `schema`, which is part of the bundle `root`.
    pub(super) fn of(schema: &'a Json, root: &'a Json) -> Vec<Self> {
        Self::fitting(walk::conjoined(schema, root), root, MAX_BRANCHINGS)
    }

    fn fitting(parts: Vec<&'a Json>, root: &'a Json, branchings: usize) -> Vec<Self> {
        let find = |keyword| parts.iter().find_map(|part| part.get(keyword));
        if let Some(values) = find("const").map(std::slice::from_ref).or(find("enum").map(list)) {
            return values.iter().cloned().map(Self::Constant).collect();
        }
        if let Some(kinds) = find("type") {
            let of_kind = |kind| match kind {
                "null" => vec![Self::Constant(Json::Null)],
                "boolean" => vec![Self::Constant(false.into()), Self::Constant(true.into())],
                _ => {
                    let range = range_of(&parts, kind);
                    vec![Self::Typed(Typed { kind, parts: parts.clone(), root, range })]
                }
            };
            return list(kinds).iter().filter_map(Json::as_str).flat_map(of_kind).collect();
        }
        let has_branches = |part: &&&Json| part.get("anyOf").or(part.get("oneOf")).is_some();
        match parts.iter().rev().find(has_branches).filter(|_| branchings > 0) {
            Some(part) => {
                let with_branch = |branch| {
                    let parts = parts.iter().copied().chain(walk::conjoined(branch, root));
                    Self::fitting(parts.collect(), root, branchings - 1)
                };
                each(part.get("anyOf").or(part.get("oneOf"))).iter().flat_map(with_branch).collect()
            }
            None => vec![Self::Unknown],
        }
    }

    /// Its JSON type, with whole numbers as `integer`.
    pub(crate) fn kind(&self) -> Option<&'a str> {
        match self {
            Self::Constant(value) if value.is_i64() => Some("integer"),
            Self::Constant(value) => Some(walk::type_of(value)),
            Self::Typed(typed) => Some(typed.kind),
            Self::Undefined | Self::Double | Self::Unknown => None,
        }
    }

    /// Whether it is a number other than `NaN`.
    pub(crate) fn is_number(&self) -> bool {
        matches!(self.kind(), Some("integer" | "number"))
    }

    /// Whether it is a number, which may be `NaN`.
    pub(crate) fn is_numeric(&self) -> bool {
        self.is_number() || matches!(self, Self::Double)
    }

    pub(crate) fn is_nullish(&self) -> bool {
        matches!(self, Self::Undefined | Self::Constant(Json::Null))
    }

    pub(crate) fn is_primitive(&self) -> bool {
        !matches!(self, Self::Unknown) && !matches!(self.kind(), Some("array" | "object"))
    }

    /// The numbers that it can be, if it is one.
    pub(crate) fn range(&self) -> Option<RangeInclusive<f64>> {
        match self {
            Self::Constant(value) => value.as_f64().map(|number| number..=number),
            Self::Typed(typed) if self.is_number() => Some(typed.range.clone()),
            _ => None,
        }
    }

    /// Whether it can be `0`, `''` or `false`.
    pub(super) fn may_be_blank(&self) -> bool {
        match self {
            Self::Undefined => false,
            Self::Constant(value) => *value == false || *value == "" || value.as_f64() == Some(0.0),
            Self::Typed(typed) if typed.kind == "string" => typed.least("minLength") < 1.0,
            Self::Typed(_) => self.range().is_some_and(|range| range.contains(&0.0)),
            Self::Double | Self::Unknown => true,
        }
    }

    /// Whether it is an object that can have only the fields which its schema names.
    pub(crate) fn is_closed(&self) -> bool {
        matches!(self, Self::Typed(typed) if closed_fields(typed).is_some())
    }

    /// The fields that an object's schema names, if it allows no others by pattern or by schema.
    pub(crate) fn fields(&self) -> Option<Vec<&'a str>> {
        let Self::Typed(Typed { kind: "object", parts, .. }) = self else { return None };
        let is_plain = |part: &&Json| {
            part.get("additionalProperties").is_none_or(|others| *others == false)
                && ["patternProperties", "anyOf", "oneOf"].iter().all(|key| part.get(key).is_none())
        };
        let named = parts.iter().filter_map(|part| part.get("properties")?.as_object());
        let fields: Vec<_> = named.flat_map(|fields| fields.keys().map(String::as_str)).collect();
        (parts.iter().all(is_plain) && !fields.is_empty()).then_some(fields)
    }

    /// Its member `key`, or one of any key. There is none if reading that may fail.
    pub(crate) fn member(&self, key: Option<&str>) -> Option<Vec<Self>> {
        Some(match (self, key) {
            (Self::Undefined | Self::Constant(Json::Null) | Self::Unknown, _) => return None,
            (_, Some("length")) if matches!(self.kind(), Some("string" | "array")) => {
                vec![Self::typed("integer")]
            }
            (Self::Constant(Json::Object(object)), Some(key)) => {
                vec![object.get(key).cloned().map_or(Self::Undefined, Self::Constant)]
            }
            (Self::Typed(typed @ Typed { kind: "object", .. }), Some(key)) => {
                let mut member = typed.field(key);
                member.extend((!typed.requires(key)).then_some(Self::Undefined));
                member
            }
            _ => vec![Self::Unknown],
        })
    }
}

impl<'a> Typed<'a> {
    /// What an object's field `key` is, where it has one.
    pub(super) fn field(&self, key: &str) -> Vec<Candidate<'a>> {
        self.inside(|part| part.get("properties")?.get(key))
    }

    pub(super) fn items(&self) -> Vec<Candidate<'a>> {
        self.inside(|part| {
            part.get("items").filter(|items| items.is_object() && part.get("prefixItems").is_none())
        })
    }

    fn inside(&self, schema_in: impl Fn(&'a Json) -> Option<&'a Json>) -> Vec<Candidate<'a>> {
        let schemas = self.parts.iter().filter_map(|part| schema_in(part));
        let parts = schemas.flat_map(|schema| walk::conjoined(schema, self.root));
        Candidate::fitting(parts.collect(), self.root, MAX_BRANCHINGS)
    }

    pub(super) fn requires(&self, key: &str) -> bool {
        self.parts.iter().any(|part| each(part.get("required")).iter().any(|name| name == key))
    }

    /// The greatest value that its schemas give a keyword such as `minLength`.
    pub(super) fn least(&self, keyword: &str) -> f64 {
        self.parts.iter().filter_map(|part| part.get(keyword)?.as_f64()).fold(0.0, f64::max)
    }

    pub(super) fn most(&self, keyword: &str) -> f64 {
        let limits = self.parts.iter().filter_map(|part| part.get(keyword)?.as_f64());
        limits.fold(f64::INFINITY, f64::min)
    }
}

fn list(value: &Json) -> &[Json] {
    each(Some(value))
}

/// The numbers that `operator` lets pass with `limit` on its right.
pub(crate) fn passing(operator: &str, limit: f64) -> RangeInclusive<f64> {
    match operator {
        "<" => f64::NEG_INFINITY..=limit.next_down(),
        "<=" => f64::NEG_INFINITY..=limit,
        ">" => limit.next_up()..=f64::INFINITY,
        _ => limit..=f64::INFINITY,
    }
}

/// The numbers that are in both ranges, or the whole numbers that are.
pub(crate) fn overlap(
    one: &RangeInclusive<f64>,
    other: &RangeInclusive<f64>,
    are_whole: bool,
) -> RangeInclusive<f64> {
    let (start, end) = (one.start().max(*other.start()), one.end().min(*other.end()));
    if are_whole { start.ceil()..=end.floor() } else { start..=end }
}

/// The comparison that a keyword of a schema makes.
pub(super) fn operator_of(keyword: &str) -> Option<&'static str> {
    Some(match keyword {
        "minimum" => ">=",
        "exclusiveMinimum" => ">",
        "maximum" => "<=",
        "exclusiveMaximum" => "<",
        _ => return None,
    })
}

fn range_of(parts: &[&Json], kind: &str) -> RangeInclusive<f64> {
    let keywords = parts.iter().filter_map(|part| part.as_object()).flatten();
    let limits = keywords
        .filter_map(|(keyword, limit)| Some(passing(operator_of(keyword)?, limit.as_f64()?)));
    limits
        .fold(f64::NEG_INFINITY..=f64::INFINITY, |all, own| overlap(&all, &own, kind == "integer"))
}

/// The only keys that an object can have, if its schema closes it.
pub(super) fn closed_fields<'a>(value: &Typed<'a>) -> Option<Vec<&'a String>> {
    let closing = value.parts.iter().find(|part| {
        part.get("additionalProperties") == Some(&Json::Bool(false))
            && part.get("patternProperties").is_none()
    })?;
    Some(closing["properties"].as_object().into_iter().flat_map(|named| named.keys()).collect())
}
