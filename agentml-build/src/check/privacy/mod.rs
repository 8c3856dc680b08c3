//! No private value reaches a prompt or a log, by any chain of variables, events and charts.

use std::collections::HashMap;

use crate::analysis::Analysis;
use crate::analysis::calls::Slot;
use crate::analysis::values::{Incoming, Place, flow};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Condition, DocumentId, Either, ExprId, Piece};
use crate::resolve::code::term::{Kind, Term};
use crate::source::{Span, one_line};

const PROMPT: &str = "a prompt";
const REASON: &str = "the reason that a model is told";
/// A longer expression is not quoted in the help.
const MAX_QUOTED_BYTES: usize = 60;
/// The help offers to show no more characters of a private value than this.
const MAX_SHOWN: f64 = 4.0;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    check_sinks(id, analysis, report);
    check_hiding_places(id, analysis, report);
}

fn check_sinks(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let private = &analysis.private;
    let incoming = analysis.values.incoming.iter();
    let incoming: HashMap<_, _> = incoming.map(|own| ((own.place, own.at), own)).collect();
    for (expression, what) in sinks(id, analysis) {
        let Some((place, span)) = analysis.first_read(id, expression, private) else { continue };
        let Some((origin, start)) = private.origin(place) else { continue };
        let name = flow::name(place, analysis);
        let mut if_no_secret = String::new();
        let (label, cause, reason) = match incoming.get(&(origin, start)) {
            Some(&&Incoming { fills: (owner, variable), .. }) => {
                let filled = flow::name(Place::Variable(owner, variable), analysis);
                let cause = format!("{} fills the private {filled}", flow::name(origin, analysis));
                if_no_secret = format!(
                    "; if it is no secret, wrap it in `Public(..)` only where it fills {filled}"
                );
                ("this fills a private variable, so it is private too", cause.clone(), cause)
            }
            None => {
                let source = flow::name(origin, analysis);
                if matches!(place, Place::Variable(own, it) if analysis.charts[own].variables[it].is_script_global && analysis.charts[own].variables[it].local.is_none())
                {
                    if_no_secret = format!(
                        "; all that one <script> declares counts as one, so if {name} never reads {source}, give it a <script> of its own"
                    );
                }
                let reason = match source == name {
                    true => format!("{name} is private"),
                    false => format!("{name} can hold a part of {source}"),
                };
                ("it comes from this private variable", format!("{source} is private"), reason)
            }
        };
        report
            .error(Code::PrivateData, span, format!("a private value cannot go into {what}"))
            .related(start, label)
            .path(flow::lines(place, private, cause, analysis))
            .help(format!(
                "{reason}: leave {name} out, or {}{if_no_secret}",
                how_to_show(id, expression, what, analysis)
            ));
    }
}

fn how_to_show(id: DocumentId, expression: ExprId, what: &str, analysis: &Analysis<'_>) -> String {
    let code = &analysis.charts[id].code[expression];
    let source = one_line(&code.source);
    let in_templates = match what {
        PROMPT => " (for `{{..}}`, assign that to another variable first)",
        _ => "",
    };
    if takes_a_small_part(&code.term) && source.len() <= MAX_QUOTED_BYTES {
        format!("if this much is safe to show, write `Public({})`{in_templates}", source.trim())
    } else {
        format!("wrap a part that is safe to show in `Public(..)`{in_templates}")
    }
}

/// Whether `term` is like `card.slice(-4)`. Any other may show the whole secret, and is no example to follow.
fn takes_a_small_part(term: &Term) -> bool {
    let Kind::Method { builtin, this, arguments, .. } = &term.kind else { return false };
    let bounds: Vec<_> = arguments.iter().map(|bound| bound.constant()?.as_f64()).collect();
    let length = match (builtin.name, &bounds[..]) {
        ("slice", &[Some(start)]) => -start,
        ("slice" | "substring", &[Some(start), Some(end)]) => end - start,
        _ => return false,
    };
    this.path().is_some() && (1.0..=MAX_SHOWN).contains(&length)
}

/// No code keeps or finds a private value where it cannot be followed.
fn check_hiding_places(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let (chart, private) = (&analysis.charts[id], &analysis.private);
    let origin = |place| private.origin(place).map(|(_, at)| at);
    let mut refuse = |span: Span, message: &str, origin: Span| {
        report
            .error(Code::PrivateData, span, message)
            .related(origin, "such as this one")
            .allowed_at(span);
    };
    let example =
        (0..chart.variables.len()).find_map(|variable| origin(Place::Variable(id, variable)));
    for (expression, code) in chart.code.iter().enumerate() {
        let own = || origin(Place::Script(id, expression));
        if code.effects.reaches_globals
            && let Some(example) = example.or_else(own)
        {
            let message =
                "through `globalThis` or `this`, this code can read private variables unseen";
            refuse(code.term.span, message, example);
        } else if code.changes.changes_builtin
            && let Some(origin) = own()
        {
            let message = "this code changes a built-in object, where it can leave private values for any other";
            refuse(code.term.span, message, origin);
        }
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
    let mut add_text = |pieces: &[Piece], what| {
        let shown = pieces.iter().flat_map(Piece::shown);
        sinks.extend(shown.filter_map(|piece| {
            if let Piece::Value(value) = piece { Some((*value, what)) } else { None }
        }));
    };
    for utterance in &document.utterances {
        add_text(&utterance.text, if utterance.is_say { "what the agent says" } else { "a note" });
    }
    document
        .transitions
        .iter()
        .flat_map(|own| &own.reason)
        .for_each(|reason| add_text(reason, REASON));
    for tool in &document.tools {
        tool.approvals
            .iter()
            .for_each(|approve| add_text(&approve.ask, "the question of an approval"));
        for condition in &tool.conditions {
            if let Condition::Check { reason, .. } = condition {
                add_text(reason, REASON);
            }
        }
    }
    sinks.extend(
        document.tools.iter().filter_map(|tool| Some((tool.tell?, "what a model is told"))),
    );
    for argument in analysis.calls.in_chart(id).iter().flat_map(|call| &call.arguments) {
        let what = match argument.slot {
            Slot::Prompt => PROMPT,
            Slot::Shown => "what a model is shown",
            Slot::ModelName => "a model's name",
            Slot::Attribute(hole) if hole.is_shown => "what an extension shows",
            Slot::Attribute(_) | Slot::Param(_) => continue,
        };
        sinks.push((argument.value, what));
    }
    sinks
}
