//! A person's messages reach their chat, and none that another chart keeps private does.

use std::collections::BTreeSet;

use crate::analysis::{Analysis, Privacy};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{DocumentId, Site, TransitionId};
use crate::source::Text;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    for role in analysis.charts[id].document.chats.iter().filter_map(|chat| chat.person.as_ref()) {
        check_forwarded(id, role, analysis, report);
        check_kept_elsewhere(id, role, analysis, report);
    }
}

/// A person's messages go to the root chart, so a child's chat hears them only if they are forwarded.
fn check_forwarded(id: DocumentId, role: &Text, analysis: &Analysis<'_>, report: &mut Report) {
    let Some(call) = analysis.calls.starting(id).find(|call| !call.forwards()) else { return };
    let help = match call.site {
        Site::Tool(_) => {
            "a chart that is a tool has no person to talk to: give its chat a prompt in place of `with`"
        }
        _ => r#"add autoforward="true" to the <invoke>"#,
    };
    report
        .warning(
            Code::NeverSent,
            role.span(),
            format!("nothing forwards `{role}.message` to this child"),
        )
        .related(call.span, "started here")
        .help(help);
}

/// Only a chat's own chart can keep a message out of its transcript.
fn check_kept_elsewhere(id: DocumentId, role: &Text, analysis: &Analysis<'_>, report: &mut Report) {
    let name = format!("{role}.message");
    for (other, chart) in analysis.charts.iter().enumerate().filter(|(other, _)| *other != id) {
        let reaches_chat = |transition: TransitionId| {
            let graph = &analysis.graphs[other];
            let mut calls = analysis.calls.in_chart(other).iter().filter(|call| call.forwards());
            calls.any(|call| {
                graph.are_coactive(call.state, graph.source(transition))
                    && hearing(call.children(), analysis).contains(&id)
            })
        };
        let is_below = hearing(&[id], analysis).contains(&other);
        let keeping = Privacy::of(other, analysis).transitions_keeping(
            other,
            chart.events.resolve(&name),
            analysis,
        );
        if let Some(transition) = keeping.into_iter().find(|&own| is_below || reaches_chat(own)) {
            report
                .error(
                    Code::PrivateData,
                    role.span(),
                    format!(
                        "this chat would show its model a `{name}` that another chart keeps private"
                    ),
                )
                .related(
                    chart.document.transitions[transition].span,
                    "it fills a private variable here",
                )
                .help("take the secret in the chat's own chart, or send it as another event");
        }
    }
}

/// These charts, and all that they forward events to.
fn hearing(charts: &[DocumentId], analysis: &Analysis<'_>) -> BTreeSet<DocumentId> {
    let (mut all, mut pending) = (BTreeSet::new(), charts.to_vec());
    while let Some(chart) = pending.pop() {
        if all.insert(chart) {
            let calls = analysis.calls.in_chart(chart).iter().filter(|call| call.forwards());
            pending.extend(calls.flat_map(|call| call.children()));
        }
    }
    all
}
