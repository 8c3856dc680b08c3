//! Each name in `rs:was` or `rs:dropped` can mean only one thing in a checkpoint.

use std::collections::HashMap;

use crate::diagnostic::{Code, Report};
use crate::resolve::Chart;
use crate::source::{Span, Text};

pub(super) fn check(chart: &Chart, report: &mut Report) {
    let document = &chart.document;
    let states = document.states.iter().zip(&chart.states.ids);
    let ids = states.map(|(state, id)| (&**id, state.id.as_ref().map_or(state.span, Text::span)));
    check_kind(ids.collect(), document.states.iter().flat_map(|state| &state.was), report);
    let names = chart.variables.iter().map(|variable| (&*variable.name, variable.span));
    let former = document.data.iter().flat_map(|data| &data.was).chain(&document.dropped);
    check_kind(names.collect(), former, report);
}

fn check_kind<'a>(
    mut taken: HashMap<&'a str, Span>,
    former: impl Iterator<Item = &'a Text>,
    report: &mut Report,
) {
    for name in former {
        if let Some(other) = taken.insert(name.as_str(), name.span()) {
            report
                .error(
                    Code::DuplicateId,
                    name.span(),
                    format!("in a checkpoint, `{name}` would mean two things"),
                )
                .related(other, "it also means this");
        }
    }
}
