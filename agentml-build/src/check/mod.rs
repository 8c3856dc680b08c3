//! The fourth pass: the rules that a well-formed chart can still break.

mod call_policy;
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

pub(crate) use self::call_policy::{HOLDS, Relied};
pub(crate) use self::policy::{Approval, Edit, FRESH, Proved, UNREACHABLE, UNWAITED};
use crate::analysis::Analysis;
use crate::analysis::injection::Injection;
use crate::diagnostic::Report;

/// What has been proved of the policies. Each list has an item for each chart.
pub(crate) struct Proofs {
    pub(crate) of_states: Vec<Vec<Proved>>,
    pub(crate) of_calls: Vec<Vec<Relied>>,
    /// There is none unless a policy or an expression asks what is trusted.
    pub(crate) injection: Option<Injection>,
}

/// Reports each broken rule.
pub(crate) fn check(analysis: &Analysis<'_>, report: &mut Report) -> Proofs {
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
    let of_states =
        (0..analysis.charts.len()).map(|id| policy::check(id, analysis, report)).collect();
    let asks_for_trust = analysis.has_trusted_policy() || analysis.calls_untainted();
    let injection = (asks_for_trust && !report.is_doubtful()).then(|| Injection::of(analysis));
    Proofs {
        of_states,
        of_calls: call_policy::check(analysis, injection.as_ref(), report),
        injection,
    }
}
