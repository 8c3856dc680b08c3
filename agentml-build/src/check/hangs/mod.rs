//! No conversation waits for what cannot come.

mod early_results;
mod echoes;
mod never_sent;
mod never_taken;
mod outcomes;
mod preempted;
mod rescues;
mod resting;
mod roles;
mod servers;
mod silent_children;
mod spent_calls;
mod timers;
mod unsent;

use crate::analysis::Analysis;
use crate::analysis::traffic::{Family, MAX_STEPS};
use crate::diagnostic::Report;

pub(super) fn check(analysis: &Analysis<'_>, report: &mut Report) {
    let family = Family::of(analysis);
    let rescues = rescues::find(&family);
    for chart in family.running() {
        never_sent::check(&family, chart, report);
        never_taken::check(&family, chart, report);
        preempted::check(chart, report);
        outcomes::check(&family, chart, rescues[chart.id], report);
        if !rescues[chart.id].always {
            resting::check(chart, report);
            unsent::check(chart, report);
            early_results::check(chart, report);
        }
        echoes::check(chart, report);
        roles::check_beside_decisions(chart, report);
        timers::check(chart, report);
    }
    roles::check(analysis.charts, report);
    servers::check(analysis.calls.all(), report);
}
