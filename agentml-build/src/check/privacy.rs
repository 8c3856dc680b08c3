//! No private value reaches a prompt or a log, by any chain of variables, events and charts.

use crate::analysis::Analysis;
use crate::analysis::calls::Slot;
use crate::analysis::values::Place;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{DocumentId, Either, ExprId};

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let (chart, private) = (&analysis.charts[id], &analysis.private);
    let origin = |place| private.path(place).first().copied();
    for (expression, what) in sinks(id, analysis) {
        if let Some((place, span)) = analysis.first_read(id, expression, private)
            && let Some(origin) = origin(place)
        {
            report
                .error(Code::PrivateData, span, format!("a private value cannot go into {what}"))
                .related(origin, "it comes from this private variable");
        }
    }

    let mut variables = (0..chart.variables.len()).map(|variable| Place::Variable(id, variable));
    let Some(example) = variables.find_map(origin) else { return };
    for code in chart.code.iter().filter(|code| code.effects.reaches_globals) {
        let message = "through `globalThis` or `this`, this code can read private variables unseen";
        report
            .error(Code::PrivateData, code.term.span, message)
            .related(example, "such as this one")
            .allowed_at(code.term.span);
    }
}

/// The expressions whose values someone else gets to see, each with what it is part of.
fn sinks(id: DocumentId, analysis: &Analysis<'_>) -> Vec<(ExprId, &'static str)> {
    let document = &analysis.charts[id].document;
    let mut sinks: Vec<_> = document.logs.iter().map(|log| (*log, "a <log>")).collect();
    for send in &document.sends {
        if let Either::Computed(name) = send.event {
            sinks.push((name, "an event's name"));
        }
    }
    for argument in analysis.calls.in_chart(id).iter().flat_map(|call| &call.arguments) {
        let what = match argument.slot {
            Slot::Prompt => "a prompt",
            Slot::ModelName => "a model's name",
            Slot::Attribute(hole) if hole.is_shown => "what an extension shows",
            Slot::Attribute(_) | Slot::Param(_) => continue,
        };
        sinks.push((argument.value, what));
    }
    sinks
}
