//! The fourth pass: the rules that a well-formed chart can still break.

mod chats;
mod decisions;
mod each;
mod expressions;
mod hangs;
mod lint;
mod messages;
mod policy;
mod privacy;
mod renames;
mod roles;
mod sends;
mod standard;
mod trust;

pub(crate) use self::policy::{Approval, Edit, FRESH, Proved, UNREACHABLE, UNWAITED};
use crate::analysis::Analysis;
use crate::diagnostic::Report;

/// Reports each broken rule, and returns what was proved of each chart's policies.
pub(crate) fn check(analysis: &Analysis<'_>, report: &mut Report) -> Vec<Vec<Proved>> {
    lint::check_schemas(analysis.schemas, report);
    for (id, chart) in analysis.charts.iter().enumerate() {
        standard::check(chart, report);
        renames::check(chart, report);
        roles::check(id, analysis, report);
        sends::check(id, analysis, report);
        expressions::check(id, analysis, report);
        chats::check(id, analysis, report);
        messages::check(id, analysis, report);
        each::check(&analysis.graphs[id], report);
        decisions::check(id, analysis, report);
        lint::check_chart(id, analysis, report);
        privacy::check(id, analysis, report);
    }
    hangs::check(analysis, report);
    trust::check(analysis, report);
    (0..analysis.charts.len()).map(|id| policy::check(id, analysis, report)).collect()
}
