//! What has to be shown, as a tree whose leaves ask whether a hazard can hold at some point.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use crate::analysis::call_routes::Route;
use crate::analysis::calls::CallSite;
use crate::analysis::hazards::{self, Hazard, Lines, Point, Run};
use crate::analysis::{Analysis, Graph};
use crate::parse::syntax::{DocumentId, Site, StateId, TransitionId};
use crate::resolve::code::term::VariableId;
use crate::source::Span;

pub(super) type GoalId = usize;

/// The goal that needs nothing.
pub(super) const MET: GoalId = 0;

/// Each names only earlier ones.
enum Goal {
    /// The hazard of this chart's question cannot hold.
    Ask(DocumentId, usize),
    All(Vec<GoalId>),
    /// If none is met, the first one's run is shown.
    Any(Vec<GoalId>),
    /// Either is met. If not, the run goes through a parent and then its child.
    Joined(GoalId, GoalId),
    /// It is met if that one is, and its run ends in these lines.
    Then(GoalId, Lines),
    /// As that one, with these lines in place of its run.
    Explained(GoalId, Lines),
    /// It is never met. That one gives its run, if there is any.
    Failed(Option<GoalId>),
}

/// What tells a hazard from the others of its chart. The lock file knows it by its name and its variables.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) name: String,
    pub(super) reads: Vec<VariableId>,
    /// Whether the chart's parents are to show that it does not hold at the start.
    pub(super) is_inherited: bool,
}

impl Key {
    pub(super) fn named(name: String) -> Self {
        Self { name, reads: Vec::new(), is_inherited: false }
    }
}

/// A fact that a proof needs of conversations in some states.
pub(crate) struct Relied {
    /// Of the first policy that needs it.
    pub(crate) span: Span,
    pub(crate) name: String,
    pub(crate) reads: Vec<VariableId>,
    /// The atomic states in which it is sure to hold.
    pub(crate) holds_in: Vec<StateId>,
    /// The states whose calls need it.
    pub(crate) needed_by: BTreeSet<StateId>,
    /// The transitions that make it hold, whatever came before.
    pub(crate) made_by: Vec<TransitionId>,
}

#[derive(Default)]
struct OfChart {
    keys: IndexMap<Key, Option<Span>>,
    hazards: Vec<Hazard>,
    questions: IndexSet<(usize, Point)>,
}

pub(super) struct Goals {
    goals: Vec<Goal>,
    charts: Vec<OfChart>,
    /// The policy whose goals are being added.
    pub(super) policy: Option<Span>,
}

impl Goals {
    pub(super) fn new(charts: usize) -> Self {
        let charts = (0..charts).map(|_| OfChart::default()).collect();
        Self { goals: vec![Goal::All(Vec::new())], charts, policy: None }
    }

    fn add(&mut self, goal: Goal) -> GoalId {
        self.goals.push(goal);
        self.goals.len() - 1
    }

    pub(super) fn all(&mut self, goals: Vec<GoalId>) -> GoalId {
        self.add(Goal::All(goals))
    }

    pub(super) fn any(&mut self, goals: Vec<GoalId>) -> GoalId {
        self.add(Goal::Any(goals))
    }

    pub(super) fn joined(&mut self, parent: GoalId, child: GoalId) -> GoalId {
        self.add(Goal::Joined(parent, child))
    }

    pub(super) fn explained(&mut self, goal: GoalId, lines: Lines) -> GoalId {
        self.add(Goal::Explained(goal, lines))
    }

    pub(super) fn failed(&mut self, lines: Lines) -> GoalId {
        let goal = self.add(Goal::Failed(None));
        self.explained(goal, lines)
    }

    /// `goal`, which is about the parent, on a run that goes on into the child that `start` starts.
    pub(super) fn hand_down(&mut self, goal: GoalId, start: &CallSite<'_>) -> GoalId {
        self.add(Goal::Then(goal, vec![(start.span, "this starts a child".to_owned())]))
    }

    /// A goal that is never met, and that shows a shortest run to the call.
    pub(super) fn unmet(&mut self, route: &Route<'_>, analysis: &Analysis<'_>) -> GoalId {
        let (mut id, mut goal, mut seen) = (route.chart, None, Vec::new());
        let (mut points, mut start) = (route.points(&analysis.charts[id], &[]), None);
        while !seen.contains(&id) {
            let key = Key::named(String::new());
            if !self.knows(id, &key) {
                self.define(id, key.clone(), Hazard::from_start());
            }
            let mut own = self.ask(id, &key, &points);
            if let Some(start) = start {
                own = self.hand_down(own, start);
            }
            goal = Some(goal.map_or(own, |below| self.joined(own, below)));
            seen.push(id);
            start = analysis.calls.starting(id).next().filter(|_| id != 0);
            let Some(start) = start else { break };
            (id, points) = (start.chart, vec![Point::During(vec![start.state])]);
        }
        self.add(Goal::Failed(goal))
    }

    pub(super) fn knows(&self, id: DocumentId, key: &Key) -> bool {
        self.charts[id].keys.contains_key(key)
    }

    pub(super) fn define(&mut self, id: DocumentId, key: Key, hazard: Hazard) {
        self.charts[id].keys.insert(key, self.policy);
        self.charts[id].hazards.push(hazard);
    }

    /// That a hazard, which has been defined, can hold at none of the `points`.
    pub(super) fn ask(&mut self, id: DocumentId, key: &Key, points: &[Point]) -> GoalId {
        let hazard = self.charts[id].keys.get_index_of(key).expect("the hazard has been defined");
        let mut ask = |point: &Point| {
            let (question, _) = self.charts[id].questions.insert_full((hazard, point.clone()));
            self.add(Goal::Ask(id, question))
        };
        let goals = points.iter().map(&mut ask).collect();
        self.all(goals)
    }

    /// For each goal a run that breaks it, if there is one, and for each chart the facts that have been relied on.
    pub(super) fn solve(&self, graphs: &[Graph<'_>]) -> (Vec<Option<Run>>, Vec<Vec<Relied>>) {
        let (mut runs, mut relied) = (Vec::new(), Vec::new());
        for (id, own) in self.charts.iter().enumerate() {
            let questions: Vec<_> = own.questions.iter().cloned().collect();
            let answers = hazards::solve(graphs, id, &own.hazards, &questions);
            relied.push(own.relied(&graphs[id], &answers.runs, answers.free));
            runs.push(answers.runs);
        }
        let mut faults: Vec<Option<Run>> = Vec::new();
        for goal in &self.goals {
            let of = |goal: &GoalId| faults[*goal].clone();
            let fault = match goal {
                Goal::Ask(id, question) => runs[*id][*question].clone(),
                Goal::All(goals) => goals.iter().find_map(of),
                Goal::Any(goals) if goals.iter().any(|goal| faults[*goal].is_none()) => None,
                Goal::Any(goals) => Some(goals.iter().find_map(of).unwrap_or_default()),
                Goal::Joined(parent, child) => of(parent).zip(of(child)).map(|(above, below)| {
                    Run { lines: [above.lines, below.lines].concat(), ..below }
                }),
                Goal::Then(goal, lines) => {
                    of(goal).map(|run| Run { lines: [&run.lines[..], lines].concat(), ..run })
                }
                Goal::Explained(goal, lines) => {
                    of(goal).map(|run| Run { lines: lines.clone(), ..run })
                }
                Goal::Failed(run) => Some(run.as_ref().and_then(of).unwrap_or_default()),
            };
            faults.push(fault);
        }
        (faults, relied)
    }
}

impl OfChart {
    fn relied(
        &self,
        graph: &Graph<'_>,
        runs: &[Option<Run>],
        free: Vec<Vec<StateId>>,
    ) -> Vec<Relied> {
        let mut needed_by = vec![BTreeSet::new(); self.hazards.len()];
        for ((hazard, point), _) in self.questions.iter().zip(runs).filter(|(_, run)| run.is_none())
        {
            needed_by[*hazard].insert(match point {
                Point::During(states) => states[0],
                Point::At(site, _) => graph.document.holder(*site),
            });
        }
        let all = self.keys.iter().zip(&self.hazards).zip(free.into_iter().zip(needed_by));
        let relied = all.filter_map(|(((key, span), hazard), (holds_in, needed_by))| {
            let (name, reads, made_by) =
                (key.name.clone(), key.reads.clone(), hazard.ended_by.clone());
            let span = span.filter(|_| !name.is_empty() && !needed_by.is_empty())?;
            Some(Relied { span, name, reads, holds_in, needed_by, made_by })
        });
        relied.collect()
    }
}

/// All the time for which the child that `start` starts can make calls. With `on_exit`, that includes its being cancelled.
pub(super) fn throughout(start: &CallSite<'_>, on_exit: bool, graph: &Graph<'_>) -> Vec<Point> {
    let mut points = vec![Point::During(vec![start.state])];
    match start.site {
        // A tool's call outlives its state.
        Site::Tool(tool) => {
            let later = graph.following(graph.interruptions(tool).collect()).into_iter();
            let later = later.filter(|&leaf| on_exit || !graph.is_top_level_final(leaf));
            points.extend(later.map(|leaf| Point::During(vec![leaf])));
        }
        _ => points.extend(on_exit.then_some(Point::At(Site::Exit(start.state), usize::MAX))),
    }
    points
}
