//! Whether a value of one type can fit a schema.

use std::collections::HashSet;

use super::schema::Parts;
use super::{Case, Detail, Field, Sort, Type};

/// Schemas can be recursive, so only so many pairs of cases are compared.
const MAX_COMPARISONS: usize = 2000;
const MAX_DEPTH: usize = 8;

/// Why a value does not fit.
pub(crate) struct Misfit {
    pub(crate) why: String,
    /// If not, it fits only by being absent or empty, or by having fields that its own schema does not name.
    pub(crate) is_certain: bool,
}

impl<'a> Type<'a> {
    /// Why no value of this type fits `wanted`, which comes from a schema.
    pub(crate) fn misfit(&self, wanted: &Self) -> Option<Misfit> {
        Comparison { left: MAX_COMPARISONS, path: Vec::new() }.types(self, wanted)
    }
}

struct Comparison<'a> {
    left: usize,
    /// The keys that lead to the values being compared.
    path: Vec<&'a str>,
}

impl<'a> Comparison<'a> {
    fn subject(&self) -> String {
        match &self.path[..] {
            [] => "it".to_owned(),
            path => format!("`{}`", path.join(".").replace(".[]", "[]")),
        }
    }

    fn types(&mut self, found: &Type<'a>, wanted: &Type<'a>) -> Option<Misfit> {
        let Type::OneOf(cases) = found else { return None };
        let passes_as_absent =
            cases.iter().any(|case| case.sort.is_nullish() && wanted.may_be(case.sort));
        // Nothing is made of a value that is only ever `null` or `undefined`.
        found.present().next()?;
        wanted.present().next()?;
        let (mut why, mut is_certain) = (None, !passes_as_absent);
        for case in found.present() {
            for target in wanted.present().filter(|target| target.sort == case.sort) {
                let misfit = self.cases(case, target)?;
                is_certain &= misfit.is_certain;
                why.get_or_insert(misfit.why);
            }
        }
        let sorts = || format!("{} is {}, not {}", self.subject(), found.noun(), wanted.noun());
        Some(Misfit { why: why.unwrap_or_else(sorts), is_certain })
    }

    fn inside(&mut self, key: &'a str, found: &Type<'a>, wanted: &Type<'a>) -> Option<Misfit> {
        self.path.push(key);
        let misfit = if self.path.len() > MAX_DEPTH { None } else { self.types(found, wanted) };
        self.path.pop();
        misfit
    }

    fn cases(&mut self, found: &Case<'a>, wanted: &Case<'a>) -> Option<Misfit> {
        self.left = self.left.checked_sub(1)?;
        match (wanted.sort, &wanted.detail) {
            _ if found == wanted => None,
            _ if !found.overlaps(wanted) => {
                let values: Vec<_> = wanted.values()?.iter().map(ToString::to_string).collect();
                let why = format!("{} is not one of {}", self.subject(), values.join(", "));
                Some(Misfit { why, is_certain: true })
            }
            (Sort::Array, _) => {
                let misfit = self.inside("[]", &found.contents(), &wanted.contents())?;
                Some(Misfit { is_certain: false, ..misfit })
            }
            (Sort::Object, Detail::Schema(schema)) => self.objects(found, schema),
            _ => None,
        }
    }

    fn objects(&mut self, found: &Case<'a>, wanted: &Parts<'a>) -> Option<Misfit> {
        let mut misfits = Vec::new();
        for key in wanted.required() {
            if let Field::Absent { known, is_closed } = found.field(key) {
                let has = match Vec::from_iter(known).join("`, `") {
                    list if list.is_empty() => String::new(),
                    list => format!(", only `{list}`"),
                };
                let why = format!("{} has no `{key}`{has}", self.subject());
                misfits.push(Misfit { why, is_certain: is_closed });
                break;
            }
        }
        let keys: Vec<_> = match &found.detail {
            Detail::Fields(fields) => fields.iter().map(|(key, _)| *key).collect(),
            Detail::Schema(schema) => schema.keys().collect(),
            _ => Vec::new(),
        };
        let mut seen = HashSet::new();
        for key in keys.into_iter().filter(|key| seen.insert(*key)) {
            let Field::Found(value) = found.field(key) else { continue };
            if wanted.forbids(key) {
                let is_optional =
                    matches!(found.detail, Detail::Schema(_)) && value.may_be(Sort::Undefined);
                let why =
                    format!("{} has `{key}`, which the schema does not allow", self.subject());
                let is_certain = !value.may_be(Sort::Undefined);
                misfits.extend((!is_optional).then_some(Misfit { why, is_certain }));
            } else if let Field::Found(target) = wanted.field(key) {
                misfits.extend(self.inside(key, &value, &target));
            }
        }
        misfits.into_iter().min_by_key(|misfit| !misfit.is_certain)
    }
}
