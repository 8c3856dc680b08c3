//! A variable's type: that of its schema, or else of all that is written to it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use super::{Case, Detail, Inference, Sort, Type};
use crate::analysis::Analysis;
use crate::parse::syntax::{DocumentId, ExprId, Site, Write, Written};
use crate::resolve::code::term::{Kind, VariableId};

/// A variable whose type has grown this often, as that of `x = [x]` does for ever, is given up.
const MAX_GROWTH: u8 = 16;
/// How many cases, nested ones included, one written value may add to a variable's type.
pub(super) const MAX_SIZE: usize = 256;

pub(super) struct Variables<'a> {
    types: Vec<Type<'a>>,
    /// Whether an array or an object in the variable can be changed in place, and so hold anything.
    is_changed: Vec<bool>,
    /// The `item` of each `<foreach>`, in order, for the variables that nothing else writes.
    loops: HashMap<(Site, VariableId), Vec<(ExprId, Type<'a>)>>,
}

impl<'a> Variables<'a> {
    /// What is known before any write has been followed.
    pub(super) fn declared(id: DocumentId, analysis: &'a Analysis<'_>) -> Self {
        let (chart, is_script) = (&analysis.charts[id], analysis.facts[id].script.is_some());
        let mut foreign = analysis.calls.set_elsewhere(id, chart);
        // A decision's answer is an event, and no text.
        for call in analysis.calls.in_chart(id).iter().filter(|call| call.is_decision()) {
            let variable =
                call.location.and_then(|location| chart.code[location].term.root_variable());
            foreign.extend(variable.map(|variable| &*chart.variables[variable].name));
        }
        let is_exposed = chart.code.iter().any(|code| code.effects.reaches_globals);

        let types = chart.variables.iter().enumerate().map(|(position, variable)| {
            let initial = chart.document.data.get(position).and_then(|data| data.initial);
            let first = initial.and_then(|initial| chart.code[initial].term.constant());
            let written = match variable.schema {
                Some(schema) => Type::fitting(&analysis.schemas[schema].json),
                None if is_exposed
                    || (variable.is_script_global && variable.local.is_none())
                    || foreign.contains(&*variable.name) =>
                {
                    Type::Unknown
                }
                None => Type::NEVER,
            };
            match first.filter(|_| !chart.document.late_binding) {
                Some(first) if first.is_null() => written.or(Sort::Null),
                Some(_) => written,
                None if variable.local.is_some() => written,
                None => written.or(Sort::Undefined),
            }
        });

        let mut is_changed = vec![false; chart.variables.len()];
        for write in &chart.document.writes {
            let location = &chart.code[write.location].term;
            if let (Kind::Member { .. }, Some(variable)) =
                (&location.kind, location.root_variable())
            {
                is_changed[variable] = true;
            }
        }
        // A script shares objects between variables, and its functions can change them.
        if is_script && (is_changed.contains(&true) || chart.code.iter().any(|code| code.mutates)) {
            is_changed.fill(true);
        }
        Self { types: types.collect(), is_changed, loops: HashMap::new() }
    }
}

impl<'a> Inference<'a> {
    /// All that a variable can hold, wherever it is read.
    pub(crate) fn of_variable(&self, variable: VariableId) -> Type<'a> {
        self.variables.types[variable].clone()
    }

    /// A loop's variable holds an item of the last loop before the expression, though other loops use it too.
    pub(super) fn variable(&self, variable: VariableId, within: ExprId) -> Type<'a> {
        let site = self.reader.chart.document.expressions[within].site;
        let loops = self.variables.loops.get(&(site, variable)).map_or(&[][..], Vec::as_slice);
        let last = loops[..loops.partition_point(|(location, _)| *location < within)].last();
        last.map_or(&self.variables.types[variable], |(_, item)| item).clone()
    }

    pub(super) fn follow_writes(&mut self) {
        let chart = self.reader.chart;
        let writes: Vec<_> = (chart.document.writes.iter())
            .filter_map(|write| match chart.code[write.location].term.kind {
                Kind::Variable(variable) if chart.variables[variable].schema.is_none() => {
                    Some((write, variable))
                }
                _ => None,
            })
            .collect();
        let mut readers = vec![Vec::new(); chart.variables.len()];
        for (position, (write, _)) in writes.iter().enumerate() {
            if let Written::Expr(value) | Written::Item(value) = write.value {
                chart.code[value].term.variables().for_each(|read| readers[read].push(position));
            }
        }

        let (mut pending, mut is_pending) =
            (VecDeque::from_iter(0..writes.len()), vec![true; writes.len()]);
        let mut growth = vec![0; chart.variables.len()];
        while let Some(position) = pending.pop_front() {
            is_pending[position] = false;
            let (write, variable) = writes[position];
            let known = &self.variables.types[variable];
            let grown = Type::union([known.clone(), self.stored(write, variable)]);
            if grown != *known {
                growth[variable] += 1;
                self.variables.types[variable] =
                    if growth[variable] < MAX_GROWTH { grown } else { Type::Unknown };
                for &reader in &readers[variable] {
                    if !std::mem::replace(&mut is_pending[reader], true) {
                        pending.push_back(reader);
                    }
                }
            }
        }

        let is_initial = |write: &Write, variable: VariableId| {
            chart.document.data.get(variable).is_some_and(|data| data.location == write.location)
        };
        let mut is_assigned = vec![false; chart.variables.len()];
        for &(write, variable) in &writes {
            is_assigned[variable] |=
                !matches!(write.value, Written::Item(_)) && !is_initial(write, variable);
        }
        let scripted: HashSet<_> = chart.scripted_names().collect();
        for (write, variable) in writes {
            if matches!(write.value, Written::Item(_))
                && !is_assigned[variable]
                && !scripted.contains(&*chart.variables[variable].name)
            {
                let (site, item) =
                    (chart.document.expressions[write.location].site, self.stored(write, variable));
                self.variables
                    .loops
                    .entry((site, variable))
                    .or_default()
                    .push((write.location, item));
            }
        }
    }

    fn stored(&self, write: &Write, variable: VariableId) -> Type<'a> {
        let value = match write.value {
            Written::Expr(value) => self.of_expression(value),
            Written::Item(array) => self.of_expression(array).items(),
            Written::Index => Type::of(Sort::Number),
            Written::Id | Written::Generated(_) => Type::of(Sort::String),
            Written::Returned => Type::Unknown,
        };
        value.widened(&mut if self.variables.is_changed[variable] { 0 } else { MAX_SIZE })
    }
}

impl Type<'_> {
    /// Without the values of literals, since a variable that holds one is often a setting that is edited by hand.
    /// Arrays and objects are described only as far as `room` lasts.
    pub(super) fn widened(&self, room: &mut usize) -> Self {
        let Self::OneOf(cases) = self else { return Self::Unknown };
        Self::union(cases.iter().map(|Case { sort, detail }| {
            *room = room.saturating_sub(1);
            let detail = match detail {
                Detail::Listed(_) => detail.clone(),
                _ if *room == 0 => Detail::Nothing,
                Detail::Schema(_) => detail.clone(),
                Detail::Items(items) => Detail::Items(Rc::new(items.widened(room))),
                Detail::Fields(fields) if fields.len() < *room => Detail::Fields(
                    fields.iter().map(|(key, field)| (*key, field.widened(room))).collect(),
                ),
                Detail::Fields(_) | Detail::Literal(_) | Detail::Nothing => Detail::Nothing,
            };
            Self::with(*sort, detail)
        }))
    }
}
