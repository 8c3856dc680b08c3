//! Every `<raise>` and `<send>` has somewhere to go, and none speaks in another's role.

use super::MODEL_ROLE;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Either, Service};
use crate::resolve::Chart;
use crate::source::Text;

pub(super) fn check(chart: &Chart, report: &mut Report) {
    let document = &chart.document;
    document.raises.iter().for_each(|name| check_role(chart, name, report));
    for send in &document.sends {
        if let (Either::Fixed(name), true) = (&send.event, send.may_reach_own_chart()) {
            check_role(chart, name, report);
        }
        let Some(Either::Fixed(target)) = &send.target else { continue };
        let children =
            document.invokes.iter().filter(|invoke| !matches!(invoke.service, Service::Host(_)));
        let mut known: Vec<_> =
            children.filter_map(|invoke| Some(format!("#_{}", invoke.id.as_ref()?))).collect();
        known.extend(["#_internal", "#_parent"].map(str::to_owned));
        let is_lost = report.lost_ids.contains(target.as_str().trim_start_matches("#_"));
        if !is_lost
            && !target.as_str().starts_with("#_scxml_")
            && !known.iter().any(|it| it == target.as_str())
        {
            report
                .doomed(Code::InvalidSend, target.span(), format!("`{target}` is not a target that can be sent to"))
                .help("leave `target` out, or use `#_internal`, `#_parent` or `#_` and the id of an invoked chart")
                .suggest(target.as_str(), known.iter().map(String::as_str));
        }
    }
}

fn check_role(chart: &Chart, name: &Text, report: &mut Report) {
    let Some(role) = &chart.events.all[chart.events.resolve(name.as_str())].role else { return };
    let finding = if role.as_str() == MODEL_ROLE {
        report.warning(
            Code::NoEffect,
            name.span(),
            format!("this has no effect: only the model's `{name}` enables a transition"),
        )
    } else {
        report.error(Code::Role, name.span(), format!("only `{role}` may send `{name}`"))
    };
    finding.related(role.span(), "its role");
}
