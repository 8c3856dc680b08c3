//! A run that leads to some fact, for an error to show.

use std::rc::Rc;

use crate::analysis::Graph;
use crate::parse::syntax::{ROOT, TransitionId};
use crate::source::{Span, Text, one_line};

#[derive(Clone, Copy)]
pub(super) enum Step<N> {
    Start,
    Take(TransitionId),
    /// Another region takes it.
    Meanwhile(TransitionId),
    Note(N),
}

/// The transitions of a run, with a rule's notes between them. Trails share their beginnings.
#[derive(Clone)]
pub(crate) struct Trail<N>(Rc<Link<N>>);

struct Link<N> {
    before: Option<Trail<N>>,
    step: Step<N>,
    length: usize,
}

impl<N: Copy> Trail<N> {
    pub(super) fn start() -> Self {
        Self(Rc::new(Link { before: None, step: Step::Start, length: 0 }))
    }

    pub(super) fn step(&self, step: Step<N>) -> Self {
        let length =
            self.length() + usize::from(matches!(step, Step::Take(_) | Step::Meanwhile(_)));
        Self(Rc::new(Link { before: Some(self.clone()), step, length }))
    }

    pub(crate) fn then(&self, note: N) -> Self {
        self.step(Step::Note(note))
    }

    /// How many transitions it takes.
    pub(crate) fn length(&self) -> usize {
        self.0.length
    }

    /// Its notes, the latest first.
    pub(crate) fn notes(&self) -> impl Iterator<Item = N> {
        self.backwards()
            .filter_map(|step| if let Step::Note(note) = step { Some(note) } else { None })
    }

    /// A line for each step, from the start.
    pub(crate) fn describe(
        &self,
        graph: &Graph<'_>,
        describe_note: impl Fn(N) -> (Span, String),
    ) -> Vec<(Span, String)> {
        let (states, transitions) = (&graph.document.states, &graph.document.transitions);
        let line = |step| match step {
            Step::Start => {
                let first = graph.chart.states.initial[ROOT]
                    .first()
                    .map_or(ROOT, |target| target.state(graph.document));
                (states[first].span, format!("start in `{}`", graph.id(first)))
            }
            Step::Take(id) => (transitions[id].span, describe_transition(graph, id)),
            Step::Meanwhile(id) => {
                (transitions[id].span, format!("meanwhile, {}", describe_transition(graph, id)))
            }
            Step::Note(note) => describe_note(note),
        };
        let mut lines: Vec<_> = self.backwards().map(line).collect();
        lines.reverse();
        lines
    }

    fn backwards(&self) -> impl Iterator<Item = Step<N>> {
        std::iter::successors(Some(self), |trail| trail.0.before.as_ref()).map(|trail| trail.0.step)
    }
}

fn describe_transition(graph: &Graph<'_>, id: TransitionId) -> String {
    let transition = &graph.document.transitions[id];
    let list = |names: &[Text]| names.iter().map(Text::as_str).collect::<Vec<_>>().join(" ");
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
