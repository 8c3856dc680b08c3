//! A run that leads to some fact, for an error to show.

use std::rc::Rc;

use crate::check::Graph;
use crate::parse::syntax::{ROOT, StateId, TransitionId};
use crate::resolve::Target;
use crate::resolve::code::term::VariableId;
use crate::source::{Span, one_line};

#[derive(Clone, Copy)]
pub(super) enum Note {
    Start,
    /// The chart is a child that this `<invoke>` can start more than once.
    Restart(Span),
    Take(TransitionId),
    /// Another region takes it.
    Meanwhile(TransitionId),
    Grant(TransitionId),
    Stale(TransitionId),
    Wait(StateId),
    Write(Span, VariableId),
    Spend(StateId),
    Call(usize),
}

/// Trails share their beginnings.
#[derive(Clone)]
pub(super) struct Trail(Rc<Link>);

struct Link {
    before: Option<Trail>,
    note: Note,
    length: usize,
}

impl Trail {
    pub(super) fn start() -> Self {
        Self(Rc::new(Link { before: None, note: Note::Start, length: 0 }))
    }

    pub(super) fn then(&self, note: Note) -> Self {
        let length =
            self.length() + usize::from(matches!(note, Note::Take(_) | Note::Meanwhile(_)));
        Self(Rc::new(Link { before: Some(self.clone()), note, length }))
    }

    /// How many transitions it takes.
    pub(super) fn length(&self) -> usize {
        self.0.length
    }

    pub(super) fn notes(&self) -> Vec<Note> {
        let mut notes: Vec<_> = std::iter::successors(Some(self), |trail| trail.0.before.as_ref())
            .map(|trail| trail.0.note)
            .collect();
        notes.reverse();
        notes
    }

    pub(super) fn describe(&self, graph: &Graph<'_>) -> Vec<(Span, String)> {
        let (states, transitions) = (&graph.document.states, &graph.document.transitions);
        let step = |note| match note {
            Note::Start => {
                let first = graph.chart.states.initial[ROOT]
                    .first()
                    .map_or(ROOT, |target: &Target| target.state(graph.document));
                (states[first].span, format!("start in `{}`", graph.id(first)))
            }
            Note::Restart(invoke) => (
                invoke,
                "an earlier run of this child may have waited with other values".to_owned(),
            ),
            Note::Take(id) => (transitions[id].span, describe_transition(graph, id)),
            Note::Meanwhile(id) => {
                (transitions[id].span, format!("meanwhile, {}", describe_transition(graph, id)))
            }
            Note::Grant(id) => (transitions[id].span, "  this grants a permit".to_owned()),
            Note::Stale(id) => (
                transitions[id].span,
                "  this approval may be for the values before the write, so it grants nothing"
                    .to_owned(),
            ),
            Note::Wait(state) => {
                (states[state].span, format!("  `{}` waits for the approval", graph.id(state)))
            }
            Note::Write(span, variable) => {
                (span, format!("  `{}` is written", graph.chart.variables[variable].name))
            }
            Note::Spend(state) => {
                (states[state].span, format!("  entering `{}` uses the permit up", graph.id(state)))
            }
            Note::Call(invoke) => {
                (graph.document.invokes[invoke].span, "  this <invoke> runs".to_owned())
            }
        };
        self.notes().into_iter().map(step).collect()
    }
}

fn describe_transition(graph: &Graph<'_>, id: TransitionId) -> String {
    let transition = &graph.document.transitions[id];
    let list = |names: &[crate::source::Text]| {
        names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" ")
    };
    let cond = transition.cond.map(|cond| one_line(graph.document.expressions[cond].text.as_str()));
    let parts = [
        (" -> ", list(&transition.targets)),
        (" on ", list(&transition.events)),
        (" if ", cond.unwrap_or_default()),
    ];
    let parts = parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(word, text)| format!("{word}`{text}`"));
    format!("`{}`{}", graph.id(transition.source), parts.collect::<String>())
}
