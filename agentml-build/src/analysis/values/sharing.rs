//! The flows that only the script tier has: through shared objects, and through code that changes things.

use std::collections::HashSet;

use super::contents::Content;
use super::reads::{Reads, Root, is_heading, path_of};
use super::{Flow, MAX_DEPTH, Place, Values};
use crate::analysis::calls::Calls;
use crate::analysis::tier;
use crate::parse::syntax::{DocumentId, ExprId, Write, Written};
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::{Kind, Term, VariableId};

pub(super) fn add(id: DocumentId, calls: &Calls<'_>, reads: &mut Reads<'_>, values: &mut Values) {
    let chart = &reads.charts[id];
    for expression in (0..chart.code.len()).filter(|&expression| chart.code[expression].mutates) {
        add_script(id, expression, reads, values);
    }
    add_global_object(id, reads, values);
    let holders = object_holders(id, calls, reads);
    for write in &chart.document.writes {
        add_aliases(id, write, &holders, reads, values);
    }
}

/// Code is not followed in detail: all that it reads can end up in all that it mentions. A function is
/// among the things that its defining code mentions, so a call ties the caller's values to that code too.
fn add_script(id: DocumentId, expression: ExprId, reads: &mut Reads<'_>, values: &mut Values) {
    let script = Place::Script(id, expression);
    let mut mentioned = HashSet::new();
    for read in reads.of_effects(id, expression, values) {
        values.add(read.place, Flow::of_read(&read, script));
        if let Place::Variable(_, variable) = read.place
            && !read.only_chooses
            && mentioned.insert(variable)
        {
            for depth in 0..=MAX_DEPTH {
                values.add(script, Flow::new(Place::Inside(id, variable, depth), Some(read.span)));
            }
        }
    }
}

/// Code can read and write variables through the global object, and leave values there or in a built-in. That is an
/// error in a chart with private data unless the author has vouched for it, so private values are not followed here.
fn add_global_object(id: DocumentId, reads: &Reads<'_>, values: &mut Values) {
    let (chart, globals) = (&reads.charts[id], Place::Globals(id));
    let mut has_writer = false;
    for (expression, code) in chart.code.iter().enumerate().filter(|(_, code)| code.mutates) {
        let (script, at, changes) =
            (Place::Script(id, expression), Some(code.term.span), &code.changes);
        for place in reads.unnamed(id, expression, &code.term) {
            values.add(place, Flow::public(script, at));
            let written = match place {
                Place::Variable(_, own) => {
                    (0..=MAX_DEPTH).map(|depth| Place::Inside(id, own, depth)).collect()
                }
                Place::Stash(_)
                    if changes.changes_builtin || !changes.global_members.is_empty() =>
                {
                    vec![place]
                }
                Place::Globals(_) => vec![place],
                _ => Vec::new(),
            };
            written.into_iter().for_each(|to| values.add(script, Flow::public(to, at)));
        }
        has_writer |= changes.names_global_object;
    }
    if chart.code.iter().any(|code| code.changes.names_global_object) {
        let variables = (0..chart.variables.len()).map(|variable| Place::Variable(id, variable));
        for member in variables.chain([Place::Stash(id)]) {
            values.add(member, Flow::public(globals, None));
            if has_writer {
                values.add(globals, Flow::public(member, None));
            }
        }
    }
}

/// After this write two variables may hold one object, so what is put into it through either shows in both.
fn add_aliases(
    id: DocumentId,
    write: &Write,
    holders: &HashSet<VariableId>,
    reads: &mut Reads<'_>,
    values: &mut Values,
) {
    let chart = &reads.charts[id];
    let (Written::Expr(value) | Written::Item(value)) = write.value else { return };
    let (location, code) = (&chart.code[write.location].term, &chart.code[value]);
    let Some(target) = location.root_variable().filter(|target| holders.contains(target)) else {
        return;
    };
    if makers_of_objects(id, value, &code.term, reads).is_some_and(|makers| makers.is_empty()) {
        return;
    }
    let keys = location.split_members().1.len();
    let (mut sources, mut plainly_read) = (Vec::new(), HashSet::new());
    for read in values.reads[id][value].iter().filter(|read| !read.only_chooses) {
        if let Place::Variable(_, variable) = read.place {
            sources.push(variable);
            plainly_read.extend((!read.is_public).then_some(variable));
        }
    }
    // Each variable, with a depth in it and the depth in the target that may be the same object.
    let mut links = Vec::new();
    if code.mutates || code.needs_script.is_some() || code.effects.has_function {
        // A closure shares the variables themselves, whatever they hold.
        for source in sources.into_iter().filter(|source| code.mutates || holders.contains(source))
        {
            for depth in keys.min(MAX_DEPTH)..=MAX_DEPTH {
                links.extend((0..=MAX_DEPTH).map(|own| (source, own, depth)));
            }
        }
    } else {
        for held in tier::written(chart, write) {
            let Some(source) = held.variable.filter(|own| holders.contains(own)) else { continue };
            let deeper = |by| (source, held.depth + by, keys + held.nesting + by);
            links.extend((0..=MAX_DEPTH).map(deeper));
        }
    }
    for (source, source_depth, target_depth) in links {
        let keeps_private = plainly_read.contains(&source);
        let source = Place::Inside(id, source, source_depth.min(MAX_DEPTH));
        let target = Place::Inside(id, target, target_depth.min(MAX_DEPTH));
        values.add(target, Flow::new(source, Some(location.span)));
        values.add(source, Flow { keeps_private, ..Flow::new(target, Some(location.span)) });
    }
}

/// The variables that can hold an object or a function. Any other is copied, and so shares nothing.
fn object_holders(id: DocumentId, calls: &Calls<'_>, reads: &mut Reads<'_>) -> HashSet<VariableId> {
    let chart = &reads.charts[id];
    let set_elsewhere = calls.set_elsewhere(id, chart);
    let is_open = chart.code.iter().any(|code| code.effects.reaches_globals);
    let mut pending: Vec<_> = (0..chart.variables.len())
        .filter(|&variable| {
            let own = &chart.variables[variable];
            is_open || own.schema.is_some() || set_elsewhere.contains(own.name.as_str())
        })
        .collect();
    let mut copies = vec![Vec::new(); chart.variables.len()];
    for write in &chart.document.writes {
        let Some(target) = chart.code[write.location].term.root_variable() else { continue };
        let makers = match write.value {
            Written::Expr(value) => makers_of_objects(id, value, &chart.code[value].term, reads),
            Written::Index | Written::Id => continue,
            Written::Item(_) | Written::Returned | Written::Generated(_) => None,
        };
        match makers {
            Some(makers) => makers.into_iter().for_each(|maker| copies[maker].push(target)),
            None => pending.push(target),
        }
    }
    let mut holders = HashSet::new();
    while let Some(variable) = pending.pop() {
        let is_scalar = chart.document.data.get(variable).is_some_and(|data| {
            reads.rules_out(id, data.location, Root::Variable(variable), &[], Content::Object)
        });
        if !is_scalar && holders.insert(variable) {
            pending.extend(&copies[variable]);
        }
    }
    holders
}

/// The variables of which one must hold an object for `term` to give one, unless it can in any case.
fn makers_of_objects(
    id: DocumentId,
    expression: ExprId,
    term: &Term,
    reads: &mut Reads<'_>,
) -> Option<Vec<VariableId>> {
    if let Some((root, keys)) = path_of(term) {
        return match root {
            _ if reads.rules_out(id, expression, root, &keys, Content::Object) => Some(Vec::new()),
            Root::Variable(variable) => Some(vec![variable]),
            Root::Payload => None,
        };
    }
    let is_own_code = reads.charts[id].code[expression].mutates;
    let mut of = |part| makers_of_objects(id, expression, part, reads);
    match &term.kind {
        _ if let Some(inner) = term.made_public() => of(inner),
        Kind::Binary("&&" | "||" | "??", one, other) | Kind::Conditional(_, one, other) => {
            Some([of(one)?, of(other)?].concat())
        }
        Kind::Method { .. } if is_own_code => None,
        Kind::Method { builtin, this, .. } if matches!(builtin.name, "slice" | "at" | "concat") => {
            of(this)
        }
        Kind::Function(builtin, _) | Kind::Method { builtin, .. } => {
            (builtin.returns != Type::Dynamic || builtin.name == "JSON.stringify").then(Vec::new)
        }
        _ if is_heading(term) => Some(Vec::new()),
        Kind::Json(_)
        | Kind::Array(_)
        | Kind::Object(_)
        | Kind::Event
        | Kind::Processors
        | Kind::Member { .. }
        | Kind::Chain(_)
        | Kind::Opaque(_) => None,
        _ => Some(Vec::new()),
    }
}
