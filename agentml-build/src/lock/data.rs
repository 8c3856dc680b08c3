//! Each stored value of a variable still has a variable that takes it.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::format::{Data, Entry};
use super::present::Present;
use super::release::{Faults, Release};
use super::widening::is_widening;
use crate::analysis::calls::CallSite;
use crate::analysis::certain::{Candidate, Certain};
use crate::lower::{ChartPlan, Plan};
use crate::parse::syntax::Written;
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::resolve::schema::walk::{self, Members, each, without_annotations};

pub(super) fn describe(release: &Release<'_>) -> Vec<Entry> {
    let present = release.present;
    let mut open = open_variables(present);
    let (mut earlier, mut non_finite) = (Vec::new(), non_finite_variables(present));
    for (old, _) in release.all::<Data>() {
        let Some(variable) = present.variable(&old.id) else {
            earlier.push(Data { dropped: true, ..old.clone() });
            continue;
        };
        if !old.named_only && !release.is_brief() {
            open.insert(variable);
        }
        if old.non_finite {
            non_finite.insert(variable);
        }
        // The old name of a renamed variable stays, so that its `rs:was` cannot be removed.
        let has_other_blank = !old.blank.is_empty() && old.blank != blank(present, variable);
        if present.chart.variables[variable].name != old.id || has_other_blank {
            earlier.push(old.clone());
        }
    }
    let variables = present.chart.variables.iter().enumerate();
    let own = variables.filter(|(_, variable)| !variable.is_script_global).map(|(id, variable)| {
        let schema = schema(present.own, id, present.plan);
        Data {
            id: variable.name.clone(),
            named_only: variable.schema.is_some() && !open.contains(&id) && !is_scalar(&schema),
            schema,
            blank: blank(present, id),
            dropped: false,
            non_finite: non_finite.contains(&id),
        }
    });
    own.chain(earlier).map(Entry::Data).collect()
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let (present, variables) = (release.present, &release.present.chart.variables);
    let locked: HashSet<_> =
        release.all::<Data>().filter_map(|(old, _)| present.variable(&old.id)).collect();
    let new = (0..present.document.data.len()).find(|variable| !locked.contains(variable));
    for (old @ Data { id, .. }, line) in release.all::<Data>() {
        let Some(variable) = present.variable(id) else {
            // A variable may be dropped, but beside a new one that is more likely a rename.
            let is_meant =
                old.dropped || present.document.dropped.iter().any(|name| name.as_str() == id);
            if let Some(new) = new.filter(|_| !is_meant).map(|new| &variables[new]) {
                let message = format!(
                    "`{id}` is gone and `{}` is new, so stored values of `{id}` would be lost",
                    new.name
                );
                let help = format!(
                    "if it was renamed, add `rs:was=\"{id}\"`; if not, give the <datamodel> `rs:dropped=\"{id}\"`"
                );
                faults.strand(line, new.span, message, help);
            }
            continue;
        };
        let (now, span) = (schema(present.own, variable, present.plan), variables[variable].span);
        if !is_widening(&old.schema, &now, old.named_only) {
            let mut message = format!("a stored value of `{id}` may not fit its new type, {now}");
            if is_widening(&old.schema, &now, true) {
                message += ", since the old one let it have other properties of any type";
            }
            faults.strand(line, span, message, "keep it, and add a variable of the new type");
        } else if let Some(kind) = new_collection(present, variable, old) {
            let message =
                format!("`{id}` now starts as an {kind}, which a stored value of it may not be");
            faults.strand(line, span, message, "keep it, and add a variable of the new type");
        } else if old.non_finite && variables[variable].schema.is_some() && now != json!({}) {
            let message =
                format!("a stored value of `{id}` may be `NaN` or infinite, which fits no schema");
            faults.strand(
                line,
                span,
                message,
                "keep it without a schema, and add a variable that has one",
            );
        } else if let [value] = &old.blank[..]
            && present.own.variables[variable].constant.as_ref() != Some(value)
            && !(value.is_null() && starts_unset(present, variable))
            && !is_widening(&json!({"const": value}), &now, true)
        {
            let message = format!(
                "a stored `{id}` may still have its old initial value, {value}, which does not fit its type"
            );
            faults.strand(line, span, message, "keep that initial value");
        }
    }
}

/// The kind of array or object that a variable starts as, if it has no schema and the old type had no such value.
/// It would take the stored value, but the code that is written for it would not.
fn new_collection(present: &Present<'_>, variable: VariableId, old: &Data) -> Option<&'static str> {
    let initial = present.document.data.get(variable)?.initial?;
    let kind = match present.chart.code[initial].term.constant()? {
        Json::Array(_) => "array",
        Json::Object(_) => "object",
        _ => return None,
    };
    let types = each(old.schema.get("type"));
    let is_new = !types.is_empty() && types.iter().all(|name| name != kind);
    (is_new && present.chart.variables[variable].schema.is_none()).then_some(kind)
}

pub(super) fn schema(own: &ChartPlan<'_>, variable: VariableId, plan: &Plan<'_>) -> Json {
    match own.chart.variables[variable].schema {
        Some(schema) => without_annotations(&plan.schemas[schema].json),
        None if own.facts.script.is_some() => json!({}),
        None => schema_of_type(own.variable_types[variable]),
    }
}

pub(super) fn schema_of_type(kind: Type) -> Json {
    match kind {
        Type::Bool => json!({"type": "boolean"}),
        Type::Number => json!({"type": "number"}),
        Type::Text => json!({"type": "string"}),
        Type::Dynamic => json!({}),
    }
}

/// The numbers without a schema that may be given `NaN` or an infinity.
fn non_finite_variables(present: &Present<'_>) -> HashSet<VariableId> {
    let certain = Certain::of(present.plan.analysis, present.id);
    let is_doubtful =
        |value: &Candidate<'_>| matches!(value, Candidate::Double | Candidate::Unknown);
    let variables = (0..present.chart.variables.len()).filter(|&variable| {
        present.chart.variables[variable].schema.is_none()
            && present.own.facts.script.is_none()
            && present.own.variable_types[variable] == Type::Number
            && certain.variable(variable).iter().any(is_doubtful)
    });
    variables.collect()
}

fn blank(present: &Present<'_>, variable: VariableId) -> Vec<Json> {
    let plan = &present.own.variables[variable];
    let is_misfit = plan.public.as_ref().is_some_and(|public| public.optional);
    plan.constant.iter().filter(|_| is_misfit).cloned().collect()
}

fn starts_unset(present: &Present<'_>, variable: VariableId) -> bool {
    let plan = &present.own.variables[variable];
    plan.constant.is_none() && plan.public.as_ref().is_some_and(|public| public.optional)
}

/// The variables that may be given a property that their schema does not name.
fn open_variables(present: &Present<'_>) -> HashSet<VariableId> {
    let (chart, document) = (present.chart, present.document);
    if present.own.facts.script.is_some() {
        return (0..chart.variables.len()).collect();
    }
    let params = present.plan.calls.starting(present.id).flat_map(CallSite::params);
    let mut open: HashSet<_> =
        params.filter_map(|(name, _)| present.variable(name.as_str())).collect();
    let initial =
        document.data.iter().filter_map(|data| Some((data.location, Some(data.initial?))));
    let writes = document.writes.iter().map(|write| match write.value {
        Written::Expr(value) => (write.location, Some(value)),
        _ => (write.location, None),
    });
    for (location, value) in initial.chain(writes) {
        let location = &chart.code[location].term;
        let Some(variable) = location.root_variable() else { continue };
        let Some(schema) = chart.variables[variable].schema else { continue };
        let root = &present.plan.schemas[schema].json;
        let place = location.path().and_then(|(_, steps)| {
            steps.iter().try_fold(root, |schema, step| property(schema, step.key, root))
        });
        let is_named = |place| {
            is_scalar(place)
                || value.is_some_and(|value| names_all(place, &chart.code[value].term, root))
        };
        if !place.is_some_and(is_named) {
            open.insert(variable);
        }
    }
    open
}

fn property<'j>(schema: &'j Json, key: &str, root: &'j Json) -> Option<&'j Json> {
    let Members::Named(named) = walk::members(&[schema], root) else { return None };
    named.get(key)?.first().copied()
}

fn is_scalar(schema: &Json) -> bool {
    let types = each(schema.get("type"));
    schema.get("enum").is_some()
        || (!types.is_empty() && types.iter().all(|name| name != "object" && name != "array"))
}

/// Whether `value` is a literal, every property of which `schema` names.
pub(super) fn names_all(schema: &Json, value: &Term, root: &Json) -> bool {
    match (&value.kind, value.constant()) {
        _ if is_scalar(schema) => true,
        (_, Some(constant)) => names_all_of_constant(schema, &constant, root),
        (Kind::Object(properties), None) => properties.iter().all(|(key, value)| {
            let Some(Term { kind: Kind::Text(key), .. }) = key else { return false };
            property(schema, key, root).is_some_and(|inner| names_all(inner, value, root))
        }),
        _ => false,
    }
}

fn names_all_of_constant(schema: &Json, value: &Json, root: &Json) -> bool {
    match value {
        Json::Object(properties) => properties.iter().all(|(key, value)| {
            property(schema, key, root)
                .is_some_and(|inner| names_all_of_constant(inner, value, root))
        }),
        Json::Array(items) => {
            items.iter().all(|item| names_all_of_constant(&schema["items"], item, root))
        }
        _ => true,
    }
}
