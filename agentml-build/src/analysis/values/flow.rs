//! The words in which the rules on private and untrusted values show a flow.

use crate::analysis::Analysis;
use crate::analysis::values::{PathId, Place, Record, Spread};
use crate::source::Span;

/// Of a longer flow, only the start and the end are shown.
const MAX_LINES: usize = 20;

/// How a message refers to what an expression reads.
pub(crate) fn name(place: Place, analysis: &Analysis<'_>) -> String {
    match place {
        Place::Variable(id, variable) | Place::Inside(id, variable, _) => {
            format!("`{}`", analysis.charts[id].variables[variable].name)
        }
        Place::Read(_, path) | Place::Written(_, path) => field(path, analysis),
        Place::Globals(_) | Place::Stash(_) | Place::Spelling(_) => "the value".to_owned(),
        _ => "`_event`".to_owned(),
    }
}

fn field(path: PathId, analysis: &Analysis<'_>) -> String {
    let keys: String = analysis.values.keys(path).iter().flat_map(|key| [".", key]).collect();
    format!("`_event.data{keys}`")
}

/// The lines by which a value gets to `place`, starting with `origin`. There are none if it starts there.
pub(crate) fn lines(
    place: Place,
    spread: &Spread,
    origin: String,
    analysis: &Analysis<'_>,
) -> Vec<(Span, String)> {
    let copies = spread.copies(place);
    let Some((_, start)) = spread.origin(place).filter(|_| copies > 0) else { return Vec::new() };
    let mut steps = spread.steps_back(place).take(copies);
    let last = steps.by_ref().take(MAX_LINES);
    let mut lines: Vec<_> = last.map(|(to, at)| (at, arrival(to, analysis))).collect();
    let gap = |(_, at)| (at, format!("{} steps are left out here", copies - MAX_LINES));
    lines.extend(steps.next().map(gap));
    lines.push((start, origin));
    lines.reverse();
    lines
}

fn arrival(place: Place, analysis: &Analysis<'_>) -> String {
    match place {
        Place::Inside(..) => format!("it can get into what {} holds", name(place, analysis)),
        Place::Written(Record::Event(id, event), _) => {
            format!("it is sent in {}", event_name(&analysis.charts[id].events.all[event].name))
        }
        Place::Written(Record::Environment | Record::Memory, _) => "it is stored".to_owned(),
        Place::Written(..) => "it is sent in an event".to_owned(),
        Place::Script(..) => "code reads it that can change whatever it mentions".to_owned(),
        Place::Globals(_) => "code that names the global object can put it anywhere".to_owned(),
        Place::Stash(_) => "it can be left in a built-in object or the global one".to_owned(),
        _ => format!("it goes into {}", name(place, analysis)),
    }
}

pub(crate) fn event_name(name: &str) -> String {
    if name.is_empty() { "an event".to_owned() } else { format!("`{name}`") }
}
