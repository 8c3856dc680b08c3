//! Which transitions can have set `_event` by the time that an expression runs.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::parse::syntax::{Document, Kind, ROOT, Site, StateId, TransitionId};
use crate::resolve::code::term;
use crate::resolve::{Chart, EventId};

pub(crate) struct Reach {
    /// Transitions that have an `event`.
    pub(crate) transitions: BTreeSet<TransitionId>,
    /// Whether `_event` is always one that they match. If not, it is so in all but odd runs.
    pub(crate) exact: bool,
}

impl Reach {
    pub(crate) fn events(&self, chart: &Chart) -> BTreeSet<EventId> {
        self.transitions.iter().flat_map(|&transition| chart.events.matched(transition)).collect()
    }
}

pub(super) fn analyze(chart: &Chart) -> HashMap<Site, Reach> {
    let graph = LazyCell::new(|| Graph::new(chart));
    let mut reach = HashMap::new();
    for (expression, code) in chart.document.expressions.iter().zip(&chart.code) {
        if code
            .term
            .descendants()
            .any(|it| matches!(it.kind, term::Kind::Payload | term::Kind::Event))
        {
            reach.entry(expression.site).or_insert_with(|| graph.reach(expression.site));
        }
    }
    reach
}

struct Graph<'a> {
    document: &'a Document,
    domains: Vec<Option<StateId>>,
    /// For each state, the transitions that can enter it.
    entering: Vec<Vec<TransitionId>>,
}

impl<'a> Graph<'a> {
    fn new(chart: &'a Chart) -> Self {
        let document = &chart.document;
        let domains: Vec<_> =
            (0..document.transitions.len()).map(|id| chart.states.domain(document, id)).collect();
        let mut entering = vec![Vec::new(); document.states.len()];
        for (id, domain) in domains.iter().enumerate() {
            let entered = domain
                .map(|domain| chart.states.may_enter(document, domain, &chart.states.targets[id]));
            entered.into_iter().flatten().for_each(|state| entering[state].push(id));
        }
        Self { document, domains, entering }
    }

    fn reach(&self, site: Site) -> Reach {
        let mut pending = match site {
            Site::Transition(id) => vec![id],
            Site::Entry(state) | Site::Invoke(state) => self.entering[state].clone(),
            Site::Exit(state) if self.is_top_level_final(state) => self.entering[state].clone(),
            Site::Exit(state) => {
                self.alongside(state).filter(|&id| self.exits(id, state)).collect()
            }
            Site::Finalize(_) => Vec::new(),
        };
        let mut reach = Reach {
            transitions: BTreeSet::new(),
            exact: !matches!(site, Site::Invoke(_) | Site::Finalize(_)),
        };
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            let transition = &self.document.transitions[id];
            if !transition.events.is_empty() {
                reach.transitions.insert(id);
            } else if seen.insert(id) {
                reach.exact = false;
                pending.extend(&self.entering[transition.source]);
                // A guarded transition can become enabled long after its state was entered.
                let later = self
                    .alongside(transition.source)
                    .filter(|&other| !self.exits(other, transition.source));
                pending.extend(later.filter(|_| transition.cond.is_some()));
            }
        }
        reach
    }

    fn is_top_level_final(&self, state: StateId) -> bool {
        self.document.states[state].kind == Kind::Final
            && self.document.states[state].parent == ROOT
    }

    fn exits(&self, transition: TransitionId, state: StateId) -> bool {
        self.domains[transition]
            .is_some_and(|domain| domain != state && self.document.contains(domain, state))
    }

    /// The transitions that can be taken while `state` is active.
    fn alongside(&self, state: StateId) -> impl Iterator<Item = TransitionId> {
        let document = self.document;
        (0..document.transitions.len()).filter(move |&id| {
            let source = document.transitions[id].source;
            let common = std::iter::once(state)
                .chain(document.ancestors(state))
                .find(|&it| document.contains(it, source));
            common.is_some_and(|common| {
                common == state
                    || common == source
                    || document.states[common].kind == Kind::Parallel
            })
        })
    }
}
