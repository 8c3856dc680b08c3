//! Rules of SCXML that span several elements.

use std::collections::HashMap;
use std::time::Duration;

use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ActionKind, Block, Document, Either};
use crate::resolve::{Chart, Target};
use crate::source::Span;

pub(super) fn check(chart: &Chart, report: &mut Report) {
    let document = &chart.document;
    check_ids(chart, report);
    document.invokes.iter().for_each(|invoke| check_finalize(&invoke.finalize, report));
    for send in &document.sends {
        if let Some(Either::Fixed(target)) = &send.target
            && target.as_str() == "#_internal"
            && !matches!(send.delay, Either::Fixed(Duration::ZERO))
        {
            report
                .error(
                    Code::Structure,
                    target.span(),
                    "an event for the internal queue cannot be delayed",
                )
                .help("leave `target` out");
        }
    }
    for history in document.histories.iter().filter(|history| !history.deep) {
        for name in &history.default.targets {
            if let Some((Target::State(state), _)) = chart.states.by_id.get(name.as_str())
                && document.ancestors(*state).skip(1).any(|ancestor| ancestor == history.parent)
            {
                let message = format!(
                    "`{name}` is not a direct child, so a shallow history cannot default to it"
                );
                report
                    .error(Code::InvalidTarget, name.span(), message)
                    .help(r#"name a child, or add type="deep""#);
            }
        }
    }
}

/// States, variables, invocations and sends share one space of ids. The engine keeps them apart.
fn check_ids(chart: &Chart, report: &mut Report) {
    let Document { data, invokes, sends, .. } = &chart.document;
    let mut taken: HashMap<&str, Span> =
        chart.states.by_id.iter().map(|(id, (_, span))| (id.as_str(), *span)).collect();
    for id in data.iter().map(|data| &data.id) {
        if let Some((_, state)) = chart.states.by_id.get(id.as_str()) {
            let message = format!("`{id}` is the id of both a variable and a state");
            report
                .error(Code::DuplicateId, id.span(), message)
                .related(*state, "the state")
                .allowed_at(id.span());
        }
        taken.insert(id.as_str(), id.span());
    }
    for id in
        invokes.iter().map(|invoke| &invoke.id).chain(sends.iter().map(|send| &send.id)).flatten()
    {
        if let Some(first) = taken.insert(id.as_str(), id.span()) {
            let message = format!("SCXML wants every id to be unique, and `{id}` is used twice");
            report.warning(Code::Nonstandard, id.span(), message).related(first, "also used here");
        }
    }
}

fn check_finalize(block: &Block, report: &mut Report) {
    for action in block {
        match &action.kind {
            ActionKind::Raise(_) | ActionKind::Send(_) => {
                report
                    .error(Code::Structure, action.span, "<finalize> cannot raise or send events")
                    .help("do that in the transition that takes the event");
            }
            ActionKind::If(branches) => {
                branches.iter().for_each(|(_, branch)| check_finalize(branch, report))
            }
            ActionKind::Foreach { body, .. } => check_finalize(body, report),
            _ => {}
        }
    }
}
