//! Whether a chart needs the script tier.
//!
//! Native objects are copied on write. That is the same as ECMAScript unless an object is changed in
//! place while two places hold it.

use std::collections::{HashMap, HashSet};

use crate::parse::syntax::{Write, Written};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Span;

pub(super) fn needs_script(chart: &Chart) -> Option<(Span, String)> {
    let beyond_native = chart.code.iter().filter_map(|code| code.needs_script.clone()).min();
    beyond_native.or_else(|| mutation_through_alias(chart))
}

/// An object that a value shares with a variable. In `[order.items]` it is `order.items`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Held<'a> {
    /// With none, it is a callback's argument, which the value can hold twice wherever it came from.
    pub(super) variable: Option<VariableId>,
    /// The variable's field that it is in, if that is known.
    field: Option<&'a str>,
    /// How many members down in the variable the object is.
    pub(super) depth: usize,
    /// How many members down in the value it is.
    pub(super) nesting: usize,
    /// It has been through a callback, so it may be further down in either, and be there twice.
    is_vague: bool,
}

const ARGUMENT: Held<'_> =
    Held { variable: None, field: None, depth: 0, nesting: 0, is_vague: true };

fn mutation_through_alias(chart: &Chart) -> Option<(Span, String)> {
    let locations = || {
        chart.document.writes.iter().filter_map(|write| {
            let location = &chart.code[write.location].term;
            let keys = location.split_members().1;
            let field = keys.first().and_then(|key| field_name(key));
            Some((write, location.root_variable()?, field, keys.len(), location.span))
        })
    };
    let mut deepest_changes = HashMap::<_, HashMap<_, (usize, Span)>>::new();
    for (write, variable, field, keys, span) in locations() {
        let reversed = chart.document.reversal(write).map(|_| keys);
        let Some(depth) = reversed.or(keys.checked_sub(1)) else { continue };
        let by_field = deepest_changes.entry(variable).or_default();
        let known = by_field.entry(field).or_insert((depth, span));
        *known = (depth, span).max(*known);
    }
    // An object that goes back to its own level is taken to have moved, unless it is pushed.
    let is_moved = |alias: &Held<'_>, write: &Write, target, keys| {
        (alias.variable, alias.depth) == (Some(target), keys + alias.nesting)
            && !alias.is_vague
            && chart.code[write.location].term.pushed_to().is_none()
    };
    let rearranged: HashSet<_> = locations()
        .filter(|&(write, target, _, keys, _)| {
            written(chart, write).iter().any(|alias| is_moved(alias, write, target, keys))
        })
        .map(|(_, target, ..)| target)
        .collect();
    let changed = |variable, field: Option<&str>, depth| {
        let by_field = deepest_changes.get(&variable)?;
        let deepest = match field.filter(|_| !rearranged.contains(&variable)) {
            Some(_) => by_field.get(&field).max(by_field.get(&None)),
            None => by_field.values().max(),
        };
        deepest.filter(|(deepest, _)| *deepest >= depth).map(|(_, span)| *span)
    };
    locations().find_map(|(write, target, field, keys, _)| {
        let mut aliases =
            written(chart, write).into_iter().filter(|alias| !is_moved(alias, write, target, keys));
        let span = aliases.find_map(|alias| {
            let source = alias.variable.and_then(|own| changed(own, alias.field, alias.depth));
            source.or(changed(target, field, keys + alias.nesting))
        })?;
        Some((span, "changing an object that two places may hold".to_owned()))
    })
}

/// The objects of variables that a write may store.
pub(super) fn written<'a>(chart: &'a Chart, write: &Write) -> Vec<Held<'a>> {
    match write.value {
        Written::Expr(value) => held(&chart.code[value].term, &[]),
        Written::Item(array) => member(held(&chart.code[array].term, &[]), None),
        Written::Index | Written::Id | Written::Returned | Written::Generated(_) => Vec::new(),
    }
}

/// What each parameter of an arrow function holds.
type Parameters<'a> = Vec<Vec<Held<'a>>>;

/// `scope` has the arrow functions around `term`, from the outermost.
fn held<'a>(term: &'a Term, scope: &[Parameters<'a>]) -> Vec<Held<'a>> {
    let of = |term| held(term, scope);
    let copied = |term| nested(member(of(term), None));
    match &term.kind {
        &Kind::Variable(own) => vec![Held { variable: Some(own), is_vague: false, ..ARGUMENT }],
        Kind::Parameter { level, position } => scope[*level][*position].clone(),
        Kind::Member { object, key, .. } => member(of(object), field_name(key)),
        Kind::Chain(inner) => of(inner),
        _ if let Some(inner) = term.made_public() => of(inner),
        Kind::Binary("&&" | "||" | "??", one, other) | Kind::Conditional(_, one, other) => {
            [of(one), of(other)].concat()
        }
        Kind::Array(items) => items
            .iter()
            .flat_map(|(item, spread)| if *spread { copied(item) } else { nested(of(item)) })
            .collect(),
        Kind::Object(properties) => properties
            .iter()
            .flat_map(|(key, value)| if key.is_none() { copied(value) } else { nested(of(value)) })
            .collect(),
        Kind::Function(builtin, arguments) => match builtin.name {
            "Object.values" => arguments.iter().flat_map(copied).collect(),
            "Object.entries" => nested(arguments.iter().flat_map(copied).collect()),
            _ => Vec::new(),
        },
        Kind::Method { builtin, this, arguments, .. } => match (builtin.name, term.callback()) {
            ("at" | "find", _) => member(of(this), None),
            ("slice" | "reverse" | "filter", _) => copied(this),
            ("concat", _) => arguments
                .iter()
                .flat_map(|argument| nested(of(argument)))
                .chain(arguments.iter().chain([&**this]).flat_map(copied))
                .collect(),
            ("map", Some(body)) => nested(returned(body, parameters(of(this)), scope)),
            ("reduce", Some(body)) => {
                // The total is made of itself, so what it has held once can be at any level in it.
                let anywhere = |all: Vec<Held<'a>>| {
                    vague(all.into_iter().map(|object| Held { nesting: 0, ..object }))
                };
                let mut parameters = parameters(of(this));
                let first = arguments.get(1).map_or_else(|| parameters[0].clone(), of);
                let first = anywhere([first, vec![ARGUMENT]].concat());
                parameters.insert(0, first.clone());
                anywhere([returned(body, parameters, scope), first].concat())
            }
            _ => Vec::new(),
        },
        Kind::Opaque(inner) => inner.iter().flat_map(of).collect(),
        _ => Vec::new(),
    }
}

/// The item, the index and the array.
fn parameters(array: Vec<Held<'_>>) -> Parameters<'_> {
    let mut all = vec![member(array.clone(), None), Vec::new(), array];
    all[0].push(ARGUMENT);
    all[2].push(ARGUMENT);
    all
}

fn returned<'a>(
    body: &'a Term,
    parameters: Parameters<'a>,
    scope: &[Parameters<'a>],
) -> Vec<Held<'a>> {
    vague(held(body, &[scope, &[parameters]].concat()).into_iter())
}

/// Keeps the least levels for each variable's field, so that a run of callbacks does not multiply the objects.
fn vague<'a>(held: impl Iterator<Item = Held<'a>>) -> Vec<Held<'a>> {
    let mut held: Vec<_> = held.map(|object| Held { is_vague: true, ..object }).collect();
    held.sort_unstable();
    held.dedup_by(|next, kept| {
        let is_same = (next.variable, next.field) == (kept.variable, kept.field);
        if is_same {
            kept.nesting = kept.nesting.min(next.nesting);
        }
        is_same
    });
    held
}

fn field_name(key: &Term) -> Option<&str> {
    if let Kind::Text(name) = &key.kind { Some(name) } else { None }
}

fn member<'a>(held: Vec<Held<'a>>, key: Option<&'a str>) -> Vec<Held<'a>> {
    let step = |object: Held<'a>| match (object.nesting, object.depth) {
        (0, _) if object.is_vague => object,
        (0, 0) => Held { field: key, depth: 1, ..object },
        (0, depth) => Held { depth: depth + 1, ..object },
        (nesting, _) => Held { nesting: nesting - 1, ..object },
    };
    held.into_iter().map(step).collect()
}

fn nested(held: Vec<Held<'_>>) -> Vec<Held<'_>> {
    held.into_iter().map(|object| Held { nesting: object.nesting + 1, ..object }).collect()
}
