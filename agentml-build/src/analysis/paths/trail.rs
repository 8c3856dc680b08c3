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

    /// The transitions that it takes, in order.
    pub(crate) fn transitions(&self) -> Vec<TransitionId> {
        let taken = self.backwards().filter_map(|step| match step {
            Step::Take(id) | Step::Meanwhile(id) => Some(id),
            Step::Start | Step::Note(_) => None,
        });
        taken.collect::<Vec<_>>().into_iter().rev().collect()
    }

    /// Its beginning, as far as the last note that `is_end` picks.
    pub(crate) fn up_to(&self, is_end: impl Fn(N) -> bool) -> Self {
        let mut trails = std::iter::successors(Some(self), |trail| trail.0.before.as_ref());
        trails
            .find(|own| matches!(own.0.step, Step::Note(note) if is_end(note)))
            .unwrap_or(self)
            .clone()
    }

    /// A line for each step, from the start.
    pub(crate) fn describe(
        &self,
        graph: &Graph<'_>,
        describe_note: impl Fn(N) -> (Span, String),
    ) -> Vec<(Span, String)> {
        self.describe_all(graph, |note| vec![describe_note(note)])
    }

    /// As [`Self::describe`], with any number of lines for a note.
    pub(crate) fn describe_all(
        &self,
        graph: &Graph<'_>,
        describe_note: impl Fn(N) -> Vec<(Span, String)>,
    ) -> Vec<(Span, String)> {
        let (states, transitions) = (&graph.document.states, &graph.document.transitions);
        let line = |step| match step {
            Step::Start => {
                let first = graph.chart.states.initial[ROOT]
                    .first()
                    .map_or(ROOT, |target| target.state(graph.document));
                vec![(states[first].span, format!("start in `{}`", graph.id(first)))]
            }
            Step::Take(id) => vec![(transitions[id].span, describe_transition(graph, id))],
            Step::Meanwhile(id) => {
                vec![(
                    transitions[id].span,
                    format!("meanwhile, {}", describe_transition(graph, id)),
                )]
            }
            Step::Note(note) => describe_note(note),
        };
        self.backwards().collect::<Vec<_>>().into_iter().rev().flat_map(line).collect()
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
