//! No model is offered an event that has one of the author's roles in another of the charts.

use crate::analysis::{Analysis, MODEL_ROLE};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::DocumentId;
use crate::resolve::hearers;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let (charts, chart) = (analysis.charts, &analysis.charts[id]);
    for candidate in analysis.facts[id].decisions.iter().flatten().flatten() {
        let event = &chart.events.all[candidate.event];
        for (position, other) in charts.iter().enumerate().filter(|(position, _)| *position != id) {
            let role = other.events.all[other.events.resolve(&event.name)].role.as_ref();
            let Some(role) = role.filter(|role| role.as_str() != MODEL_ROLE) else { continue };
            // A file that hears nothing from the other may use the name for an event of its own, if it says so.
            let is_apart = other.document.file != chart.document.file
                && !hearers(charts, position).contains(&id)
                && !hearers(charts, id).contains(&position);
            if is_apart && event.role.is_some() {
                continue;
            }
            let message =
                format!("a model is offered `{}`, which only `{role}` may send", event.name);
            let other_way = if is_apart { r#", or write `rs:from="model"` on it"# } else { "" };
            report
                .error(Code::Role, event.span, message)
                .related(role.span(), "its role")
                .help(format!(
                    "if it is `{role}`'s, write `rs:from=\"{role}\"` here too; if it is the model's, rename it{other_way}"
                ));
        }
    }
}
