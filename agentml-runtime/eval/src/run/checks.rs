//! The checks that need no model. A reason gives an expected value only by its line, since it may be private.

use agentml_runtime::__private::has_prefix;
use agentml_runtime::__private::trial::{Catalog, Occurrence};
use serde_json::{Value as Json, json};

use super::record::Record;
use crate::cases::{Expectations, Sought};
use crate::expression::{CALLS, Expression, OUTPUT, REPLY};
use crate::pattern::difference;
use crate::trial::Line;
use crate::yaml::Node;

/// The calls or the events of a trial.
struct Happened<'a> {
    all: &'a [Occurrence],
    /// Those in which a model's calls show, whether or not they were made.
    lines: &'a [Line],
    /// What is said of one, such as "called".
    verb: &'static str,
    has_name: fn(&str, &str) -> bool,
}

/// What has happened, and must not have.
pub(super) fn forbidden(expect: &Expectations, record: &Record) -> Vec<String> {
    let (calls, events) = (Happened::calls(record), Happened::events(record));
    let calls = expect.never_calls.iter().filter_map(|sought| calls.breach(sought));
    calls.chain(expect.never_events.iter().filter_map(|sought| events.breach(sought))).collect()
}

/// What must hold at the end, and does not.
pub(super) fn missing(expect: &Expectations, record: &Record, catalog: &Catalog) -> Vec<String> {
    let mut reasons = Vec::new();
    reasons.extend(Happened::calls(record).gap(&expect.calls));
    reasons.extend(Happened::events(record).gap(&expect.events));
    for state in expect.states.iter().filter(|state| !record.active.contains(&state.text)) {
        reasons.push(format!(
            "it ended in `{}`, and not in `{}`",
            record.active.join("`, `"),
            state.text
        ));
    }
    reasons.extend(
        expect.output.iter().filter_map(|pattern| wrong_output(pattern, record.output.as_ref())),
    );
    reasons.extend(
        expect.conditions.iter().filter_map(|condition| untrue(condition, record, catalog)),
    );
    let stops = record.stops.checks + record.stops.policies;
    if let Some(most) = expect.max_stops.filter(|most| stops > u64::from(*most)) {
        reasons.push(format!(
            "the stops by checks and policies came to {stops}, and `max_stops` is {most}"
        ));
    }
    reasons
}

impl<'a> Happened<'a> {
    fn calls(record: &'a Record) -> Self {
        Self {
            all: &record.calls,
            lines: &record.lines,
            verb: "called",
            has_name: |own, sought| own == sought,
        }
    }

    fn events(record: &'a Record) -> Self {
        Self { all: &record.events, lines: &[], verb: "taken", has_name: has_prefix }
    }

    fn is(&self, own: &Occurrence, sought: &Sought) -> bool {
        (self.has_name)(&own.name, &sought.name.text)
            && sought.data.iter().all(|pattern| difference(pattern, &own.data).is_none())
    }

    fn breach(&self, sought: &Sought) -> Option<String> {
        let own = self.all.iter().find(|own| self.is(own, sought))?;
        let line = sought.name.place.line;
        Some(format!(
            "`{}` was {}{}, which line {line} forbids",
            own.name,
            self.verb,
            with(&own.shown)
        ))
    }

    /// Why these did not happen in this order, with anything between them.
    fn gap(&self, wanted: &[Sought]) -> Option<String> {
        let mut rest = self.all.iter();
        let sought = wanted.iter().find(|sought| !rest.any(|own| self.is(own, sought)))?;
        let (name, line, verb) = (&sought.name.text, sought.name.place.line, self.verb);
        let namesake = self.all.iter().rfind(|own| (self.has_name)(&own.name, name));
        let was_tried =
            self.lines.iter().any(|own| matches!(own, Line::Call { tool, .. } if tool == name));
        Some(match (namesake, &sought.data) {
            (None, _) if was_tried => {
                format!("the model asked for `{name}`, but that call was never made")
            }
            (None, _) => format!("`{name}` was not {verb}"),
            (Some(own), Some(pattern)) if !self.all.iter().any(|own| self.is(own, sought)) => {
                let place = at(&difference(pattern, &own.data).unwrap_or_default());
                format!(
                    "`{name}` was {verb}{}, which differs from line {line}{place}",
                    with(&own.shown)
                )
            }
            _ => format!("`{name}` on line {line} was not {verb} after what is listed before it"),
        })
    }
}

fn with(shown: &Json) -> String {
    let is_empty = shown.is_null() || *shown == json!({});
    if is_empty { String::new() } else { format!(" with {shown}") }
}

fn at(pointer: &str) -> String {
    pointer.strip_prefix('/').map(|path| format!(" at `{path}`")).unwrap_or_default()
}

fn wrong_output(pattern: &Node, output: Option<&Json>) -> Option<String> {
    let Some(output) = output.filter(|output| !output.is_null()) else {
        return Some("there is no output".into());
    };
    let place = at(&difference(pattern, output)?);
    Some(format!("the output differs from line {}{place}", pattern.place.line))
}

fn untrue(condition: &Expression, record: &Record, catalog: &Catalog) -> Option<String> {
    let calls = record.calls.iter().map(|call| json!({"name": call.name, "args": call.data}));
    let mut scope = record.variables.clone();
    scope.extend([
        (OUTPUT.into(), record.output.clone().unwrap_or_default()),
        (REPLY.into(), record.reply().into()),
        (CALLS.into(), calls.collect()),
    ]);
    let has_secrets = catalog.variables.values().any(|is_private| *is_private)
        || record.calls.iter().any(|call| call.data != call.shown)
        || catalog.events.values().any(|event| event.is_private);
    let may_be_private = |name: &str| catalog.variables.get(name) != Some(&false);
    let line = condition.source.place.line;
    match condition.holds(&scope, has_secrets) {
        Ok(true) => None,
        // The condition's own text may spell a private value out.
        Ok(false) if has_secrets && (condition.may_quote() || condition.reads(may_be_private)) => {
            Some(format!("the condition on line {line} does not hold"))
        }
        Ok(false) => Some(format!("`{}` does not hold", condition.source.text.trim())),
        Err(thrown) => {
            Some(format!("the condition on line {line} could not be evaluated: {thrown}"))
        }
    }
}
