//! The reads of `_event.data` that take for granted which event it is.

use std::collections::HashSet;

use crate::check::expressions::uses::{Use, Uses, actions};
use crate::parse::syntax::{ActionKind, Either, ExprId, Payload, Piece, ROOT, Site};
use crate::resolve::code::term::{Kind, Step};

/// The reads of `_event.data` that nothing around them tests for, each with its path.
pub(super) fn unguarded_reads<'u, 'a>(uses: &'u Uses<'a>) -> Vec<(&'u Use<'a>, Vec<Step<'a>>)> {
    let document = &uses.chart.document;
    // A state's transitions without an event are tried one after another, so a test in one serves the rest.
    let scope = |expression: ExprId| match uses.site(expression) {
        Site::Transition(id) if document.transitions[id].events.is_empty() => {
            (None, document.transitions[id].source)
        }
        site => (Some(site), ROOT),
    };
    let reads =
        uses.all.iter().filter(|used| used.parent.is_none_or(|parent| parent.path().is_none()));
    let reads: Vec<_> = reads.filter_map(|used| Some((used, used.term.payload_path()?))).collect();
    let first_key = |path: &[Step<'a>]| path.first().map(|step| step.key);

    // `None` stands for a look at the event itself, or at its data as a whole.
    let mut tested = HashSet::new();
    for used in &uses.all {
        let is_searched =
            used.parent.is_some_and(|parent| matches!(parent.kind, Kind::Method { .. }));
        let is_look = match used.term.kind {
            Kind::Event => true,
            Kind::EventName => is_searched || uses.is_test(used),
            _ => false,
        };
        if is_look {
            tested.insert((scope(used.expression), None));
        }
    }
    for (used, path) in reads.iter().filter(|(used, _)| uses.is_test(used)) {
        tested.insert((scope(used.expression), first_key(path)));
    }
    let conditional = conditional_expressions(uses);
    let is_unguarded = |(used, path): &(&Use<'a>, Vec<Step<'a>>)| {
        (used.always_runs || uses.guards.contains(&used.expression))
            && !conditional.contains(&used.expression)
            && [None, first_key(path)]
                .iter()
                .all(|key| !tested.contains(&(scope(used.expression), *key)))
    };
    reads.into_iter().filter(is_unguarded).collect()
}

/// The expressions inside an `<if>` or a prompt's `if`, whose condition may well tell the events apart.
fn conditional_expressions(uses: &Uses<'_>) -> HashSet<ExprId> {
    let document = &uses.chart.document;
    let mut all = HashSet::new();
    for action in &uses.actions {
        let ActionKind::If(branches) = &action.kind else { continue };
        for inner in branches.iter().flat_map(|(_, block)| actions(block)) {
            match &inner.kind {
                ActionKind::Assign { value, .. }
                | ActionKind::Script(value)
                | ActionKind::Foreach { array: value, .. } => all.extend([*value]),
                ActionKind::If(branches) => {
                    all.extend(branches.iter().filter_map(|(cond, _)| *cond))
                }
                ActionKind::Log { value, .. } => all.extend(*value),
                ActionKind::Cancel(id) => all.extend(computed(id)),
                ActionKind::Send(send) => {
                    let send = &document.sends[*send];
                    all.extend(send.payload.iter().flat_map(Payload::expressions));
                    all.extend(
                        [
                            computed(&send.event),
                            computed(&send.delay),
                            send.target.as_ref().and_then(computed),
                        ]
                        .into_iter()
                        .flatten(),
                    );
                }
                ActionKind::Generate(generate) => {
                    all.extend(document.generates[*generate].prompt.iter().flat_map(values))
                }
                ActionKind::Call(call) => {
                    all.extend(document.element_calls[*call].holes.iter().map(|hole| hole.value))
                }
                ActionKind::Utter(own) => {
                    all.extend(document.utterances[*own].text.iter().flat_map(values))
                }
                ActionKind::Raise(_) | ActionKind::EnterChat(_) => {}
            }
        }
        all.extend(branches.iter().skip(1).filter_map(|(cond, _)| *cond));
    }
    for piece in
        document.generates.iter().flat_map(|generate| &generate.prompt).flat_map(Piece::shown)
    {
        if let Piece::If { test, .. } = piece {
            all.extend(values(piece).chain(values(test)));
        }
    }
    all
}

fn computed<T>(attribute: &Either<T>) -> Option<ExprId> {
    if let Either::Computed(value) = attribute { Some(*value) } else { None }
}

fn values(piece: &Piece) -> impl Iterator<Item = ExprId> {
    piece
        .shown()
        .into_iter()
        .filter_map(|piece| if let Piece::Value(value) = piece { Some(*value) } else { None })
}
