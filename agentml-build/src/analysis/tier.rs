//! Whether a chart needs the script tier.
//!
//! Native objects are copied on write. That is the same as ECMAScript unless an object is changed in
//! place while two places hold it.

use std::collections::HashMap;

use crate::parse::syntax::{Write, Written};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Span;

pub(super) fn needs_script(chart: &Chart) -> Option<(Span, String)> {
    let beyond_native = chart.code.iter().filter_map(|code| code.needs_script.clone()).min();
    beyond_native.or_else(|| mutation_through_alias(chart))
}

/// An object that a value shares with a variable. In `[order.items]` it is `order.items`.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub(super) variable: VariableId,
    /// How many members down in the variable the object is.
    pub(super) depth: usize,
    /// How many members down in the value it is.
    pub(super) nesting: usize,
}

fn mutation_through_alias(chart: &Chart) -> Option<(Span, String)> {
    let locations = || {
        chart.document.writes.iter().filter_map(|write| {
            let location = &chart.code[write.location].term;
            Some((
                write,
                location.root_variable()?,
                location.split_members().1.len(),
                location.span,
            ))
        })
    };
    let mut deepest_change: HashMap<VariableId, (usize, Span)> = HashMap::new();
    for (write, variable, keys, span) in locations() {
        let reversed = chart.document.reversal(write).map(|_| keys);
        let Some(depth) = reversed.or(keys.checked_sub(1)) else { continue };
        let known = deepest_change.entry(variable).or_insert((depth, span));
        *known = (depth, span).max(*known);
    }
    let changed = |variable, depth| {
        deepest_change
            .get(&variable)
            .filter(|(deepest, _)| *deepest >= depth)
            .map(|(_, span)| *span)
    };
    locations().find_map(|(write, target, keys, _)| {
        let mut aliases = written(chart, write)
            .into_iter()
            .filter(|alias| (alias.variable, alias.depth) != (target, keys + alias.nesting));
        let span = aliases.find_map(|alias| {
            changed(alias.variable, alias.depth).or(changed(target, keys + alias.nesting))
        })?;
        Some((span, "changing an object that two places may hold".to_owned()))
    })
}

/// The objects of variables that a write may store.
pub(super) fn written(chart: &Chart, write: &Write) -> Vec<Held> {
    match write.value {
        Written::Expr(value) => held(&chart.code[value].term),
        Written::Item(array) => member(held(&chart.code[array].term)),
        Written::Index | Written::Id | Written::Returned | Written::Generated(_) => Vec::new(),
    }
}

fn held(term: &Term) -> Vec<Held> {
    let copied = |term: &Term| nested(member(held(term)));
    match &term.kind {
        Kind::Variable(variable) => vec![Held { variable: *variable, depth: 0, nesting: 0 }],
        Kind::Member { object, .. } => member(held(object)),
        Kind::Chain(inner) => held(inner),
        _ if let Some(inner) = term.made_public() => held(inner),
        Kind::Binary("&&" | "||" | "??", one, other) | Kind::Conditional(_, one, other) => {
            [held(one), held(other)].concat()
        }
        Kind::Array(items) => items
            .iter()
            .flat_map(|(item, spread)| if *spread { copied(item) } else { nested(held(item)) })
            .collect(),
        Kind::Object(properties) => properties
            .iter()
            .flat_map(
                |(key, value)| if key.is_none() { copied(value) } else { nested(held(value)) },
            )
            .collect(),
        Kind::Function(builtin, arguments)
            if matches!(builtin.name, "Object.values" | "Object.entries") =>
        {
            arguments.iter().flat_map(copied).collect()
        }
        Kind::Method { builtin, this, arguments, .. } => match builtin.name {
            "at" => member(held(this)),
            "slice" | "reverse" => copied(this),
            "concat" => arguments
                .iter()
                .flat_map(|argument| nested(held(argument)))
                .chain(arguments.iter().chain([&**this]).flat_map(copied))
                .collect(),
            _ => Vec::new(),
        },
        Kind::Opaque(inner) => inner.iter().flat_map(held).collect(),
        _ => Vec::new(),
    }
}

fn member(held: Vec<Held>) -> Vec<Held> {
    let step = |object: Held| match object.nesting {
        0 => Held { depth: object.depth + 1, ..object },
        nesting => Held { nesting: nesting - 1, ..object },
    };
    held.into_iter().map(step).collect()
}

fn nested(held: Vec<Held>) -> Vec<Held> {
    held.into_iter().map(|object| Held { nesting: object.nesting + 1, ..object }).collect()
}
