//! The events that a model chooses among are named and described so that it can choose well.

use std::collections::{BTreeSet, HashMap};

use heck::ToSnakeCase;
use serde_json::Value as Json;

use crate::analysis::{Facts, Reader};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ExprId, StateId, Written};
use crate::resolve::EventId;
use crate::resolve::code::term::VariableId;
use crate::resolve::schema::{SchemaId, walk};
use crate::source::Span;

const GENERIC: [&str; 4] = ["event", "data", "result", "action"];
const OPPOSITES: &str = "on/off enable/disable enabled/disabled yes/no open/close open/closed start/stop show/hide \
    approve/reject approved/rejected approve/deny approved/denied approve/decline approved/declined accept/reject \
    accepted/rejected accept/decline accepted/declined allow/deny allowed/denied allow/block confirm/cancel \
    confirmed/cancelled success/failure succeeded/failed pass/fail passed/failed add/remove increase/decrease \
    up/down buy/sell visible/hidden public/private include/exclude online/offline \
    active/inactive valid/invalid complete/incomplete correct/incorrect visible/invisible eligible/ineligible";
const NEGATIONS: [&str; 4] = ["un", "dis", "de", "non"];

pub(super) fn check(reader: Reader<'_>, facts: &Facts, report: &mut Report) {
    let chart = reader.chart;
    let offered: BTreeSet<_> = facts
        .decisions
        .iter()
        .flatten()
        .flatten()
        .map(|candidate| (candidate.event, candidate.transition))
        .collect();
    if offered.is_empty() {
        return;
    }
    let known = known_variables(reader, &offered.iter().map(|(event, _)| *event).collect());
    for (event, transition) in offered {
        let named = &chart.events.all[event];
        if named.name.to_snake_case().split('_').all(|word| GENERIC.contains(&word)) {
            let message = format!("`{}` does not tell a model what choosing it means", named.name);
            report
                .warning(Code::GenericName, named.span, message)
                .help("name the intent, as `intent.flight.search` does");
        }
        let own = chart.transition_schemas[transition].map(|own| (own, Some(transition)));
        for &(schema, holder) in own.as_ref().map_or(&named.schemas[..], std::slice::from_ref) {
            let Some(attribute) =
                holder.and_then(|id| chart.document.transitions[id].schema.as_ref())
            else {
                continue;
            };
            let advisor =
                Advisor { reader, known: &known, event, schema, attribute: attribute.span() };
            advisor.check_descriptions(report);
            advisor.check_fields(report);
        }
    }
}

/// The variables whose values no model has a hand in, by their names in snake case. One that a model fills, by
/// itself or through a call, holds only what the model last asked about, which need not be what it means now.
fn known_variables(reader: Reader<'_>, offered: &BTreeSet<EventId>) -> HashMap<String, VariableId> {
    let (chart, document) = (reader.chart, &reader.chart.document);
    // Values pass between the variables, then the results of each state's invocations, and last the model.
    let result_of = |state: StateId| chart.variables.len() + state;
    let model = result_of(document.states.len());
    let mut targets = vec![Vec::new(); model + 1];
    let mut copy = |value: ExprId, target: usize| {
        let term = &chart.code[value].term;
        term.variables().for_each(|variable| targets[variable].push(target));
        let reach = reader
            .reach
            .get(&document.expressions[value].site)
            .filter(|_| term.payload_reads().next().is_some());
        for &transition in reach.iter().flat_map(|reach| &reach.transitions) {
            for event in chart.events.matched(transition) {
                if offered.contains(&event) {
                    targets[model].push(target);
                } else if chart.events.all[event].name.starts_with("done.invoke") {
                    targets[result_of(document.transitions[transition].source)].push(target);
                }
            }
        }
    };
    for invoke in &document.invokes {
        // The transition that takes the result may belong to a state around the one that invokes.
        for state in document.ancestors(invoke.state).chain([invoke.state]) {
            invoke.params.iter().for_each(|(_, value)| copy(*value, result_of(state)));
        }
    }
    let mut pending = vec![model];
    for write in &document.writes {
        match (write.value, chart.code[write.location].term.root_variable()) {
            (Written::Expr(value), Some(variable)) => copy(value, variable),
            (Written::Generated(_) | Written::Returned | Written::Item(_), Some(variable)) => {
                pending.push(variable)
            }
            _ => {}
        }
    }
    let scripted: BTreeSet<_> = chart.scripted_names().collect();
    pending.extend(
        (0..chart.variables.len()).filter(|&id| scripted.contains(&*chart.variables[id].name)),
    );
    let mut is_chosen = vec![false; model + 1];
    while let Some(place) = pending.pop() {
        if !std::mem::replace(&mut is_chosen[place], true) {
            pending.extend(&targets[place]);
        }
    }
    let known = chart.variables.iter().enumerate().filter(|(id, _)| !is_chosen[*id]);
    known.map(|(id, variable)| (variable.name.to_snake_case(), id)).collect()
}

struct Advisor<'a> {
    reader: Reader<'a>,
    known: &'a HashMap<String, VariableId>,
    event: EventId,
    schema: SchemaId,
    attribute: Span,
}

struct Field<'a> {
    pointer: String,
    key: &'a str,
    schema: &'a Json,
}

impl<'a> Advisor<'a> {
    /// The fields of each object in the schema.
    fn objects(&self) -> Vec<Vec<Field<'a>>> {
        let all = walk::subschemas(&self.reader.schemas[self.schema].json).into_iter();
        let describing = all.filter(|(pointer, _)| {
            !pointer.split('/').any(|key| matches!(key, "if" | "then" | "else" | "not"))
        });
        let fields = |(pointer, object): (String, &'a Json)| {
            let field = |(key, schema): (&'a String, _)| Field {
                pointer: walk::child_pointer(&format!("{pointer}/properties"), key),
                key,
                schema,
            };
            Some(object.get("properties")?.as_object()?.iter().map(field).collect())
        };
        describing.filter_map(fields).collect()
    }

    fn warn(&self, code: Code, pointer: &str, message: String, help: &str, report: &mut Report) {
        report
            .warning(code, self.reader.schemas.place_of_key(self.schema, pointer), message)
            .help(help)
            .allowed_at(self.attribute);
    }

    fn check_descriptions(&self, report: &mut Report) {
        let (root, event) =
            (&self.reader.schemas[self.schema].json, &self.reader.chart.events.all[self.event]);
        let is_bare =
            |schema| walk::description(schema, root).is_none_or(|text| text.trim().is_empty());
        if is_bare(root) && event.description.is_none() {
            let message = format!("the schema of `{}` has no `description`", event.name);
            self.warn(
                Code::MissingDescription,
                "",
                message,
                "say when the model should choose this event",
                report,
            );
        }
        // A constant leaves the model nothing to decide.
        let bare: Vec<_> = self
            .objects()
            .into_iter()
            .flatten()
            .filter(|field| is_bare(field.schema) && field.schema.get("const").is_none())
            .collect();
        if let Some(first) = bare.first() {
            let keys: Vec<_> = bare.iter().map(|field| field.key).collect();
            let message = format!(
                "`{}` has fields without a `description`: `{}`",
                event.name,
                keys.join("`, `")
            );
            self.warn(
                Code::MissingDescription,
                &first.pointer,
                message,
                "say what the model should put in each",
                report,
            );
        }
    }

    fn check_fields(&self, report: &mut Report) {
        let root = &self.reader.schemas[self.schema].json;
        for fields in self.objects() {
            let flags: Vec<_> = fields
                .iter()
                .filter(|field| {
                    walk::flatten(field.schema, root)
                        .get("type")
                        .is_some_and(|kind| kind == "boolean")
                })
                .collect();
            for (position, second) in flags.iter().enumerate() {
                if let Some(first) = flags[..position]
                    .iter()
                    .find(|first| opposes(first.key, second.key) || opposes(second.key, first.key))
                {
                    let message = format!(
                        "`{}` and `{}` are opposites, and a model can set both or neither",
                        first.key, second.key
                    );
                    self.warn(
                        Code::OpposingBooleans,
                        &second.pointer,
                        message,
                        "make them one field with an `enum`",
                        report,
                    );
                }
            }
            for field in &fields {
                if let Some(variable) = self.holder(field.key) {
                    let name = &self.reader.chart.variables[variable].name;
                    let message = format!(
                        "the model is asked for `{}`, which the variable `{name}` already holds",
                        field.key
                    );
                    self.warn(
                        Code::KnownIdentifier,
                        &field.pointer,
                        message,
                        "take the field out, and use the variable",
                        report,
                    );
                }
            }
        }
    }

    /// The variable that holds the identifier `key`.
    fn holder(&self, key: &str) -> Option<VariableId> {
        let name = key.to_snake_case();
        name.rsplit('_').next().filter(|last| matches!(*last, "id" | "uuid" | "guid"))?;
        self.known.get(&name).copied()
    }
}

/// Whether `second` is `first` with one word turned round, as `light_off` is of `light_on`.
fn opposes(first: &str, second: &str) -> bool {
    let (first, second) = (first.to_snake_case(), second.to_snake_case());
    let (first, second): (Vec<_>, Vec<_>) =
        (first.split('_').collect(), second.split('_').collect());
    let affirmed = second.iter().filter(|word| !matches!(**word, "not" | "no"));
    let mut differing = first.iter().zip(&second).filter(|(one, other)| one != other);
    match (differing.next(), differing.next()) {
        _ if first.len() != second.len() => affirmed.eq(&first),
        (Some((one, other)), None) => {
            OPPOSITES.split(' ').any(|pair| pair.split_once('/') == Some((one, other)))
                || other.strip_suffix(one).is_some_and(|prefix| NEGATIONS.contains(&prefix))
        }
        _ => false,
    }
}
