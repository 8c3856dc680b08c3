//! A plain, slow reading of the algorithm in appendix D of SCXML 1.0. It shares nothing with the engine.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::chart::{Chart, FUEL, Kind, ROOT, Transition};

/// Iterates in document order.
type States = BTreeSet<usize>;

#[derive(Clone, Copy)]
struct Enabled<'a> {
    source: usize,
    transition: &'a Transition,
}

#[derive(Default)]
struct Entry {
    states: States,
    by_default: States,
    /// For a state, its history state that had nothing to remember.
    default_history: HashMap<usize, usize>,
}

/// Something that a run does.
#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// All of a microstep's transitions are chosen before anything is left.
    Choose(&'a Transition),
    Exit(usize),
    Take(&'a Transition),
    Enter(usize),
    /// The content of the `<initial>` of this state, or the default of this history state.
    Default(usize),
}

struct Interpreter<'a> {
    chart: &'a Chart,
    configuration: States,
    history: HashMap<usize, Vec<usize>>,
    internal: VecDeque<String>,
    running: bool,
    fuel: i64,
    log: Vec<Action<'a>>,
}

/// What `chart` does when it is sent `events`.
pub fn run<'a>(chart: &'a Chart, events: &[&str]) -> Vec<Action<'a>> {
    let mut it = Interpreter {
        chart,
        configuration: States::new(),
        history: HashMap::new(),
        internal: VecDeque::new(),
        running: true,
        fuel: FUEL.into(),
        log: Vec::new(),
    };
    let mut entry = Entry::default();
    it.add_with_descendants(chart.nodes[ROOT].children[0], &mut entry);
    it.enter(entry);
    let mut external = events.iter().map(ToString::to_string);
    while it.running {
        let mut enabled = it.select(None);
        if enabled.is_empty() {
            let Some(event) = it.internal.pop_front().or_else(|| external.next()) else {
                return it.log;
            };
            enabled = it.select(Some(&event));
        }
        it.microstep(&enabled);
    }
    it.log.extend(it.configuration.iter().rev().map(|&state| Action::Exit(state)));
    it.log
}

impl<'a> Interpreter<'a> {
    fn child_states(&self, state: usize) -> Vec<usize> {
        self.chart.nodes[state]
            .children
            .iter()
            .copied()
            .filter(|&child| !self.chart.is_history(child))
            .collect()
    }

    fn is_compound(&self, state: usize) -> bool {
        self.chart.nodes[state].kind == Kind::State && !self.child_states(state).is_empty()
    }

    fn is_enabled(&self, transition: &Transition, event: Option<&str>) -> bool {
        let matches = match (transition.event.as_deref(), event) {
            (Some(descriptor), Some(event)) => {
                descriptor == "*" || format!("{event}.").starts_with(&format!("{descriptor}."))
            }
            (descriptor, event) => descriptor == event,
        };
        matches
            && self.fuel > 0
            && transition.only_in.is_none_or(|state| self.configuration.contains(&state))
    }

    fn select(&self, event: Option<&str>) -> Vec<Enabled<'a>> {
        let mut enabled: Vec<Enabled<'a>> = Vec::new();
        for &atomic in
            self.configuration.iter().filter(|&&state| self.child_states(state).is_empty())
        {
            let sources = std::iter::once(atomic).chain(self.chart.ancestors(atomic));
            let mut candidates = sources.flat_map(|source| {
                self.chart.nodes[source]
                    .transitions
                    .iter()
                    .map(move |transition| Enabled { source, transition })
            });
            let first = candidates.find(|it| self.is_enabled(it.transition, event));
            enabled.extend(first.filter(|first| {
                enabled.iter().all(|it| !std::ptr::eq(it.transition, first.transition))
            }));
        }

        let mut kept: Vec<Enabled<'a>> = Vec::new();
        for new in enabled {
            let conflicts =
                |old: &Enabled<'_>| !self.exit_set(&[new]).is_disjoint(&self.exit_set(&[*old]));
            if kept
                .iter()
                .filter(|old| conflicts(old))
                .all(|old| self.chart.is_descendant(new.source, old.source))
            {
                kept.retain(|old| !conflicts(old));
                kept.push(new);
            }
        }
        kept
    }

    fn effective_targets(&self, targets: &[usize]) -> Vec<usize> {
        let effective = |target: &usize| match self.history.get(target) {
            Some(remembered) => remembered.clone(),
            None if self.chart.is_history(*target) => {
                self.effective_targets(self.chart.nodes[*target].initial.as_slice())
            }
            None => vec![*target],
        };
        targets.iter().flat_map(effective).collect()
    }

    fn domain(&self, Enabled { source, transition }: Enabled<'_>) -> Option<usize> {
        let targets = self.effective_targets(&transition.targets);
        let holds_all = |state: &usize| {
            self.is_compound(*state)
                && targets.iter().all(|&target| self.chart.is_descendant(target, *state))
        };
        match () {
            () if targets.is_empty() => None,
            () if transition.internal && holds_all(&source) => Some(source),
            () => self.chart.ancestors(source).find(holds_all),
        }
    }

    fn exit_set(&self, enabled: &[Enabled<'_>]) -> States {
        let domains: Vec<_> = enabled.iter().filter_map(|it| self.domain(*it)).collect();
        self.configuration
            .iter()
            .copied()
            .filter(|&state| domains.iter().any(|&domain| self.chart.is_descendant(state, domain)))
            .collect()
    }

    fn microstep(&mut self, enabled: &[Enabled<'a>]) {
        self.log.extend(enabled.iter().map(|it| Action::Choose(it.transition)));
        let exit = self.exit_set(enabled);
        for &state in &exit {
            for &history in &self.chart.nodes[state].children {
                let Kind::History { deep } = self.chart.nodes[history].kind else { continue };
                let is_remembered = |&it: &usize| match deep {
                    true => self.child_states(it).is_empty() && self.chart.is_descendant(it, state),
                    false => self.chart.nodes[it].parent == state,
                };
                let remembered = self.configuration.iter().copied().filter(is_remembered).collect();
                self.history.insert(history, remembered);
            }
        }
        for state in exit.iter().rev() {
            self.log.push(Action::Exit(*state));
            self.configuration.remove(state);
        }
        for it in enabled {
            self.log.push(Action::Take(it.transition));
            self.fuel -= 1;
        }

        let mut entry = Entry::default();
        for &it in enabled {
            it.transition
                .targets
                .iter()
                .for_each(|&target| self.add_with_descendants(target, &mut entry));
            for target in self.effective_targets(&it.transition.targets) {
                self.add_ancestors(target, self.domain(it).unwrap(), &mut entry);
            }
        }
        self.enter(entry);
    }

    fn add_with_descendants(&self, state: usize, entry: &mut Entry) {
        let node = &self.chart.nodes[state];
        let (targets, below) = if self.chart.is_history(state) {
            if !self.history.contains_key(&state) {
                entry.default_history.insert(node.parent, state);
            }
            (
                self.history.get(&state).cloned().unwrap_or(node.initial.into_iter().collect()),
                node.parent,
            )
        } else {
            entry.states.insert(state);
            if !self.is_compound(state) {
                return self.add_regions(state, entry);
            }
            entry.by_default.insert(state);
            (vec![node.initial.unwrap_or(node.children[0])], state)
        };
        targets.iter().for_each(|&target| self.add_with_descendants(target, entry));
        targets.iter().for_each(|&target| self.add_ancestors(target, below, entry));
    }

    fn add_ancestors(&self, state: usize, below: usize, entry: &mut Entry) {
        for ancestor in self.chart.ancestors(state).take_while(|&ancestor| ancestor != below) {
            entry.states.insert(ancestor);
            self.add_regions(ancestor, entry);
        }
    }

    fn add_regions(&self, state: usize, entry: &mut Entry) {
        for region in self
            .child_states(state)
            .into_iter()
            .filter(|_| self.chart.nodes[state].kind == Kind::Parallel)
        {
            if !entry.states.iter().any(|&it| self.chart.is_descendant(it, region)) {
                self.add_with_descendants(region, entry);
            }
        }
    }

    fn enter(&mut self, entry: Entry) {
        for &state in &entry.states {
            let node = &self.chart.nodes[state];
            self.configuration.insert(state);
            self.log.push(Action::Enter(state));
            self.internal.extend(node.raises_on_entry.map(str::to_owned));
            if entry.by_default.contains(&state) && node.initial.is_some() {
                self.log.push(Action::Default(state));
            }
            self.log
                .extend(entry.default_history.get(&state).map(|&history| Action::Default(history)));
            if node.kind == Kind::Final && node.parent == ROOT {
                self.running = false;
            } else if node.kind == Kind::Final {
                self.internal.push_back(format!("done.state.s{}", node.parent));
                // The appendix stops at the grandparent. Section 3.4 has every <parallel> that is complete say so.
                let is_complete_parallel = |&it: &usize| {
                    self.chart.nodes[it].kind == Kind::Parallel && self.is_in_final_state(it)
                };
                let complete: Vec<_> =
                    self.chart.ancestors(node.parent).take_while(is_complete_parallel).collect();
                self.internal
                    .extend(complete.iter().map(|parallel| format!("done.state.s{parallel}")));
            }
        }
    }

    fn is_in_final_state(&self, state: usize) -> bool {
        let mut children = self.child_states(state).into_iter();
        match self.chart.nodes[state].kind {
            Kind::Parallel => children.all(|child| self.is_in_final_state(child)),
            _ => children.any(|child| {
                self.chart.nodes[child].kind == Kind::Final && self.configuration.contains(&child)
            }),
        }
    }
}
