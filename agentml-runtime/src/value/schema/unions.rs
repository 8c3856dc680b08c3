//! The faults of a value that fits none of a union's alternatives: those against the one that was meant.

use std::collections::HashSet;

use indexmap::IndexSet;
use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value as Json;

pub(super) enum Fault<'e> {
    Plain(&'e ValidationError<'e>),
    /// The part that this error is about must be one of these values or types, each given as text.
    NoneOf(&'e ValidationError<'e>, Vec<String>),
    /// The value is as near to one alternative as to another. These are the faults against each.
    Either(Vec<Vec<Fault<'e>>>),
}

/// A model is told of this many alternatives at most.
const MAX_TIED: usize = 3;

pub(super) fn faults<'e>(errors: &'e [ValidationError<'e>]) -> Vec<Fault<'e>> {
    let mut faults = Vec::new();
    for error in errors {
        match error.kind() {
            Kind::AnyOf { .. } | Kind::OneOfNotValid { .. } => faults.extend(union_faults(error)),
            _ => faults.push(Fault::Plain(error)),
        }
    }
    faults
}

fn union_faults<'e>(error: &'e ValidationError<'e>) -> Vec<Fault<'e>> {
    let alternatives = alternatives(error);
    let tags = tags(error, &alternatives);
    let ranked: Vec<_> =
        alternatives.into_iter().map(|it| (distance(error, it, &tags), it)).collect();
    let Some(least) = ranked.iter().map(|(distance, _)| *distance).min() else {
        return vec![Fault::Plain(error)];
    };
    // Those that are as near as any, by the first so many measures.
    let nearest = |measures: usize| {
        let tied = ranked.iter().filter(|(distance, _)| distance[..measures] == least[..measures]);
        tied.map(|(_, errors)| *errors).collect::<Vec<_>>()
    };
    if let Some(fault) = common_mismatch(error, &nearest(2)) {
        return vec![fault];
    }
    let nearest = nearest(least.len());
    let mut each: Vec<Vec<_>> =
        nearest.iter().take(MAX_TIED).map(|errors| faults(errors)).collect();
    if each.len() == 1 { each.remove(0) } else { vec![Fault::Either(each)] }
}

/// The errors against each alternative, with those of a nested union in its place.
fn alternatives<'e>(union: &'e ValidationError<'e>) -> Vec<&'e [ValidationError<'e>]> {
    let (Kind::AnyOf { context } | Kind::OneOfNotValid { context }) = union.kind() else {
        return Vec::new();
    };
    let spread = |errors: &'e Vec<ValidationError<'static>>| match &errors[..] {
        [only]
            if depth_below(union, only) == 0
                && let inner @ [_, ..] = &alternatives(only)[..] =>
        {
            inner.to_vec()
        }
        [only]
            if matches!(only.kind(), Kind::FalseSchema | Kind::Not { .. })
                && depth_below(union, only) == 0 =>
        {
            Vec::new()
        }
        errors => vec![errors],
    };
    context.iter().flat_map(spread).collect()
}

fn depth_below(union: &ValidationError<'_>, error: &ValidationError<'_>) -> usize {
    let depth = |error: &ValidationError<'_>| error.instance_path().as_str().matches('/').count();
    depth(error).saturating_sub(depth(union))
}

/// The fields whose value is not among those that several alternatives list.
fn tags<'e>(
    union: &ValidationError<'_>,
    alternatives: &[&'e [ValidationError<'e>]],
) -> HashSet<&'e str> {
    let unlisted = alternatives.iter().copied().flatten().filter(|error| {
        matches!(error.kind(), Kind::Constant { .. } | Kind::Enum { .. })
            && depth_below(union, error) == 1
    });
    let mut seen = HashSet::new();
    unlisted
        .map(|error| error.instance_path().as_str())
        .filter(|place| !seen.insert(*place))
        .collect()
}

/// Whether the value is of another type, and then how many of its tags are wrong, how many other fields
/// have a value that is not listed, how many keys are out of place, and how many are missing.
fn distance(
    union: &ValidationError<'_>,
    errors: &[ValidationError<'_>],
    tags: &HashSet<&str>,
) -> [usize; 5] {
    let mut distance = [0; 5];
    for error in errors {
        let is_tag = |options: &Json| {
            options.get(1).is_none() || tags.contains(error.instance_path().as_str())
        };
        match (error.kind(), depth_below(union, error)) {
            (Kind::Type { .. }, 0) => return [1, 0, 0, 0, 0],
            (Kind::Constant { .. }, 0 | 1) | (Kind::Enum { .. }, 0) => distance[1] += 1,
            (Kind::Enum { options }, 1) => distance[if is_tag(options) { 1 } else { 2 }] += 1,
            (Kind::AdditionalProperties { unexpected }, 0) => distance[3] += unexpected.len(),
            (Kind::Required { .. }, 0 | 1) => distance[4] += 1,
            _ => {}
        }
    }
    distance
}

/// Where every alternative wants another type, or another value in the same place, all that they want.
fn common_mismatch<'e>(
    union: &ValidationError<'_>,
    nearest: &[&'e [ValidationError<'e>]],
) -> Option<Fault<'e>> {
    let wanted = |error: &ValidationError<'_>| match (error.kind(), depth_below(union, error)) {
        (Kind::Constant { expected_value }, 0 | 1) => Some(vec![expected_value.to_string()]),
        (Kind::Enum { options }, 0 | 1) => {
            Some(options.as_array()?.iter().map(Json::to_string).collect())
        }
        (Kind::Type { kind: TypeKind::Single(name) }, 0) => Some(vec![format!("of type {name}")]),
        (Kind::Type { kind: TypeKind::Multiple(names) }, 0) => {
            Some(names.iter().map(|name| format!("of type {name}")).collect())
        }
        _ => None,
    };
    let [first, _, ..] = nearest else { return None };
    first.iter().find_map(|place| {
        let there = |errors: &&[ValidationError<'_>]| {
            errors.iter().filter(|it| it.instance_path() == place.instance_path()).find_map(wanted)
        };
        let all: Vec<_> = nearest.iter().map(there).collect::<Option<_>>()?;
        let distinct: IndexSet<_> = all.into_iter().flatten().collect();
        Some(Fault::NoneOf(place, distinct.into_iter().collect()))
    })
}
