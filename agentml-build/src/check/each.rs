//! An `rs:each` is not started afresh by its own failure.

use crate::analysis::Graph;
use crate::diagnostic::{Code, Report};

pub(super) fn check(graph: &Graph<'_>, report: &mut Report) {
    let (document, events) = (graph.document, &graph.chart.events);
    for invoke in &document.invokes {
        let (Some(each), Some(id)) = (&invoke.each, &invoke.id) else { continue };
        let failure = events.resolve(&format!("error.invoke.{id}"));
        let restarts = graph.entering[invoke.state].iter().filter(|&&transition| {
            graph.exits(transition, invoke.state) && events.is_matched(transition, failure)
        });
        for &transition in restarts.filter(|_| !each.keeps_going) {
            let message = format!(
                "when an item of `{id}` fails, this repeats all that are done, under new keys"
            );
            report
                .warning(Code::RepeatedItems, document.transitions[transition].span, message)
                .related(invoke.span, "started again")
                .help("retry each item with `rs:retry`, or keep only those that `_event.data.items` marks as not done, and add `rs:allow=\"repeated-items\"`");
        }
    }
}
