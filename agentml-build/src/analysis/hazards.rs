//! Where in a chart something unsafe may be the case, such as "nobody has signed in".
//!
//! All of a chart's hazards are followed in one search, so that its cost is not paid again for each policy.

use std::collections::{BTreeMap, HashMap};

use super::Graph;
use super::paths::{Entry, Moment, Paths, Possible, Tracker, Trail};
use crate::parse::syntax::{DocumentId, ROOT, Site, StateId, TransitionId};
use crate::source::Span;

/// The lines of a path or a flow, as an error shows them.
pub(crate) type Lines = Vec<(Span, String)>;

/// What brings a hazard about, and what ends it.
#[derive(Default)]
pub(crate) struct Hazard {
    /// Whether it holds before any state is entered.
    pub(crate) at_start: bool,
    /// The transitions whose being chosen ends it.
    pub(crate) ended_by: Vec<TransitionId>,
    /// Those whose being chosen causes it, for the states that they enter.
    pub(crate) caused_by: Vec<(TransitionId, Lines)>,
    changes: Vec<(Site, usize, Option<Lines>)>,
    /// The atomic states in which it can come about at any time.
    resting: BTreeMap<StateId, Lines>,
    /// The transitions after which it can come about at any time.
    pending: Vec<(TransitionId, Lines)>,
}

impl Hazard {
    pub(crate) fn from_start() -> Self {
        Self { at_start: true, ..Self::default() }
    }

    /// The code at this offset of `site` causes it.
    pub(crate) fn cause_at(&mut self, graph: &Graph<'_>, site: Site, offset: usize, why: Lines) {
        match site {
            Site::Entry(ROOT) => self.at_start = true,
            Site::Invoke(_) | Site::Finalize(_) | Site::Tool(_) => {
                self.cause_in(graph.leaves_beside(graph.document.holder(site)), &why);
            }
            Site::Transition(id) if let Some(tool) = graph.document.transitions[id].tool => {
                self.cause_after(graph.interruptions(tool), &why);
                self.changes.push((site, offset, Some(why)));
            }
            _ => self.changes.push((site, offset, Some(why))),
        }
    }

    /// The code at this offset of `site`, which is sure to take effect, ends it.
    pub(crate) fn end_at(&mut self, site: Site, offset: usize) {
        self.changes.push((site, offset, None));
    }

    pub(crate) fn cause_in(&mut self, leaves: impl Iterator<Item = StateId>, why: &Lines) {
        leaves.for_each(|leaf| _ = self.resting.entry(leaf).or_insert_with(|| why.clone()));
    }

    /// A call that these transitions leave running causes it when it ends.
    pub(crate) fn cause_after(&mut self, exits: impl Iterator<Item = TransitionId>, why: &Lines) {
        self.pending.extend(exits.map(|exit| (exit, why.clone())));
    }
}

/// When a hazard matters.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Point {
    /// At any time while all of these states are active.
    During(Vec<StateId>),
    /// When the code at this offset of a site runs.
    At(Site, usize),
}

/// A shortest run on which a hazard holds at a point.
#[derive(Clone, Default)]
pub(crate) struct Run {
    pub(crate) lines: Lines,
    /// The chart in which it ends, and the transitions that it takes there.
    pub(crate) chart: DocumentId,
    pub(crate) transitions: Vec<TransitionId>,
    /// Where the hazard has last come about, unless it has held from the start.
    pub(crate) cause: Option<Span>,
}

pub(crate) struct Answers {
    /// One for each question. There is none where the hazard cannot hold.
    pub(crate) runs: Vec<Option<Run>>,
    /// For each hazard, the atomic states in which it cannot hold.
    pub(crate) free: Vec<Vec<StateId>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Holds(usize),
    Pending(usize),
    /// The hazard of this question has held at its point.
    Hit(usize),
}

#[derive(Clone, Copy)]
enum Effect<'a> {
    Cause(Fact, &'a Lines),
    Ripen(usize),
    End(usize, Site),
    Probe { question: usize, hazard: usize, site: Site },
}

/// The hazards that a transition ends, in their order, and those that it causes.
type Choice<'a> = (Vec<usize>, Vec<(usize, &'a Lines)>);

struct Watch<'a> {
    graph: &'a Graph<'a>,
    hazards: &'a [Hazard],
    chosen: Vec<Choice<'a>>,
    /// In the order in which they happen.
    effects: HashMap<Site, Vec<(usize, Effect<'a>)>>,
    resting: HashMap<StateId, Vec<Effect<'a>>>,
    /// Whether each transition has its microstep to itself, where some content ends a hazard.
    is_alone: Vec<bool>,
}

/// Says of each question, which is a hazard's position and a point, whether it can hold there.
pub(crate) fn solve(
    graphs: &[Graph<'_>],
    id: DocumentId,
    hazards: &[Hazard],
    questions: &[(usize, Point)],
) -> Answers {
    let graph = &graphs[id];
    let paths = Paths::solve(graphs, id, Watch::new(graph, hazards, questions));
    let mut during = HashMap::new();
    let answer = |(question, (hazard, point)): (usize, &(usize, Point))| match point {
        Point::During(states) => {
            let possible = during.entry(states.clone()).or_insert_with(|| paths.while_all(states));
            possible.as_ref()?.trail(Fact::Holds(*hazard)).map(|trail| run(id, graph, trail))
        }
        Point::At(..) => (graph.leaves(ROOT))
            .filter_map(|leaf| paths.trail(leaf, Fact::Hit(question)))
            .min_by_key(|trail| trail.length())
            .map(|trail| run(id, graph, &trail.up_to(|lines| lines.is_empty()))),
    };
    let free = |hazard| {
        graph.leaves(ROOT).filter(|&leaf| !paths.may_hold(leaf, Fact::Holds(hazard))).collect()
    };
    Answers {
        runs: questions.iter().enumerate().map(answer).collect(),
        free: (0..hazards.len()).map(free).collect(),
    }
}

fn run(chart: DocumentId, graph: &Graph<'_>, trail: &Trail<&Lines>) -> Run {
    let cause = trail.notes().find_map(|lines| Some(lines.last()?.0));
    Run {
        lines: trail.describe_all(graph, Clone::clone),
        chart,
        transitions: trail.transitions(),
        cause,
    }
}

/// Marks the place on a trail where a probe was hit.
static HIT: Lines = Vec::new();

impl<'a> Watch<'a> {
    fn new(graph: &'a Graph<'a>, hazards: &'a [Hazard], questions: &[(usize, Point)]) -> Self {
        let count = graph.document.transitions.len();
        let (effects, resting, is_alone) = Default::default();
        let chosen = vec![Default::default(); count];
        let mut watch = Self { graph, hazards, chosen, effects, resting, is_alone };
        // A probe comes first, so that an element's own result counts as written after its call.
        for (question, (hazard, point)) in questions.iter().enumerate() {
            if let &Point::At(site, offset) = point {
                watch.add(site, offset, Effect::Probe { question, hazard: *hazard, site });
            }
        }
        hazards.iter().enumerate().for_each(|(position, own)| watch.add_hazard(position, own));
        watch.effects.values_mut().for_each(|own| own.sort_by_key(|(offset, _)| *offset));
        if hazards.iter().flat_map(|own| &own.changes).any(|(.., why)| why.is_none()) {
            let is_alone =
                |id| !graph.alongside(graph.source(id)).any(|other| graph.can_coincide(id, other));
            watch.is_alone = (0..count).map(is_alone).collect();
        }
        watch
    }

    fn add(&mut self, site: Site, offset: usize, effect: Effect<'a>) {
        self.effects.entry(site).or_default().push((offset, effect));
    }

    fn add_hazard(&mut self, position: usize, hazard: &'a Hazard) {
        let cause = |why| Effect::Cause(Fact::Holds(position), why);
        hazard.ended_by.iter().for_each(|&id| self.chosen[id].0.push(position));
        hazard.caused_by.iter().for_each(|(id, why)| self.chosen[*id].1.push((position, why)));
        for (site, offset, why) in &hazard.changes {
            self.add(*site, *offset, why.as_ref().map_or(Effect::End(position, *site), cause));
        }
        for (leaf, why) in &hazard.resting {
            self.resting.entry(*leaf).or_default().push(cause(why));
        }
        for (id, why) in &hazard.pending {
            self.add(Site::Transition(*id), 0, Effect::Cause(Fact::Pending(position), why));
        }
        for leaf in self.graph.leaves(ROOT).filter(|_| !hazard.pending.is_empty()) {
            self.resting.entry(leaf).or_default().push(Effect::Ripen(position));
        }
    }

    fn at(&self, site: Site) -> impl Iterator<Item = Effect<'a>> {
        self.effects.get(&site).into_iter().flatten().map(|(_, effect)| *effect)
    }

    /// The transition, if any, by which the code of `site` is sure to be running at `moment`.
    fn running(&self, site: Site, moment: Moment) -> Option<Entry> {
        match (site, moment) {
            (Site::Transition(own), Moment::Leaving(id)) if own == id => Some(Entry::By(id)),
            (Site::Exit(state), Moment::Leaving(id)) if self.graph.exits(id, state) => {
                Some(Entry::By(id))
            }
            (Site::Entry(state), Moment::Entering { entry, focus }) => {
                self.graph.document.contains(state, focus).then_some(entry)
            }
            _ => None,
        }
    }
}

impl<'a> Tracker for Watch<'a> {
    type Fact = Fact;
    type Effect = Effect<'a>;
    type Note = &'a Lines;

    fn start(&self, possible: &mut Possible<Fact, &'a Lines>) {
        let initial = self.hazards.iter().enumerate().filter(|(_, hazard)| hazard.at_start);
        initial.for_each(|(position, _)| possible.assume(Fact::Holds(position)));
    }

    fn choose(&self, transition: TransitionId, possible: &mut Possible<Fact, &'a Lines>) {
        let (ended, caused) = &self.chosen[transition];
        if !ended.is_empty() {
            possible
                .end(|fact| matches!(fact, Fact::Holds(own) if ended.binary_search(&own).is_ok()));
        }
        caused.iter().for_each(|&(hazard, why)| possible.cause(Fact::Holds(hazard), why));
    }

    fn on_leaving(&self, transition: TransitionId) -> Vec<Effect<'a>> {
        let exits = self.effects.keys().filter_map(|site| match *site {
            Site::Exit(state) if self.graph.exits(transition, state) => Some(state),
            _ => None,
        });
        let mut exits: Vec<_> = exits.collect();
        exits.sort_unstable();
        let sites = exits.into_iter().rev().map(Site::Exit).chain([Site::Transition(transition)]);
        sites.flat_map(|site| self.at(site)).collect()
    }

    fn on_entry(&self, state: StateId) -> Vec<Effect<'a>> {
        self.at(Site::Entry(state)).collect()
    }

    fn while_in(&self, leaf: StateId) -> Vec<Effect<'a>> {
        self.resting.get(&leaf).cloned().unwrap_or_default()
    }

    fn apply(&self, effect: Effect<'a>, moment: Moment, possible: &mut Possible<Fact, &'a Lines>) {
        match effect {
            Effect::Cause(fact, why) => possible.cause(fact, why),
            Effect::Ripen(hazard) => possible.carry(Fact::Holds(hazard), Fact::Pending(hazard)),
            // The solver does not keep the order of the transitions of one microstep.
            Effect::End(hazard, site) => match self.running(site, moment) {
                Some(Entry::By(id)) if !self.is_alone[id] => {}
                Some(_) => possible.end(|fact| fact == Fact::Holds(hazard)),
                None => {}
            },
            Effect::Probe { question, hazard, site } => {
                if self.running(site, moment).is_some() {
                    possible.derive(Fact::Hit(question), Fact::Holds(hazard), &HIT);
                }
            }
        }
    }
}
