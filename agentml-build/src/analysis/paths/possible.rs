//! The facts that may hold at some point of a run.

use std::collections::BTreeMap;

use super::trail::{Step, Trail};

/// A point that a run can reach. `F` is a rule's facts, and `N` its notes on a trail.
#[derive(Clone)]
pub(crate) struct Possible<F, N> {
    /// A shortest run to this point.
    pub(super) run: Trail<N>,
    /// Each fact that may hold here, with a shortest run that makes it hold.
    pub(super) facts: BTreeMap<F, Trail<N>>,
}

impl<F: Copy + Ord, N: Copy> Possible<F, N> {
    pub(super) fn start() -> Self {
        Self { run: Trail::start(), facts: BTreeMap::new() }
    }

    /// A shortest run on which `fact` holds here, if it may.
    pub(crate) fn trail(&self, fact: F) -> Option<&Trail<N>> {
        self.facts.get(&fact)
    }

    /// `fact` holds on every run to this point, with no cause to show.
    pub(crate) fn assume(&mut self, fact: F) {
        self.add(fact, self.run.clone());
    }

    /// What `note` tells of makes `fact` hold on every run to this point.
    pub(crate) fn cause(&mut self, fact: F, note: N) {
        self.add(fact, self.run.then(note));
    }

    /// What `note` tells of makes `fact` hold on the runs where `premise` does.
    pub(crate) fn derive(&mut self, fact: F, premise: F, note: N) {
        if let Some(trail) = self.facts.get(&premise) {
            self.add(fact, trail.then(note));
        }
    }

    /// `fact` holds on the runs where `premise` does, for the same cause.
    pub(crate) fn carry(&mut self, fact: F, premise: F) {
        if let Some(trail) = self.facts.get(&premise) {
            self.add(fact, trail.clone());
        }
    }

    /// Puts `note` on the trail of `fact`, if that may hold.
    pub(crate) fn annotate(&mut self, fact: F, note: N) {
        if let Some(trail) = self.facts.get_mut(&fact) {
            *trail = trail.then(note);
        }
    }

    /// The facts that `is_ended` picks hold on no run any more.
    pub(crate) fn end(&mut self, is_ended: impl Fn(F) -> bool) {
        self.facts.retain(|fact, _| !is_ended(*fact));
    }

    /// Puts `note` on the trails of the facts that are caused from here on.
    pub(crate) fn remark(&mut self, note: N) {
        self.run = self.run.then(note);
    }

    /// Makes every run one step longer.
    pub(super) fn advance(&mut self, step: Step<N>) {
        for trail in self.facts.values_mut().chain([&mut self.run]) {
            *trail = trail.step(step);
        }
    }

    /// Adds what `other` allows, and returns whether that gave a new fact or a shorter run.
    pub(super) fn include(&mut self, other: Self) -> bool {
        let mut has_changed = other.run.length() < self.run.length();
        if has_changed {
            self.run = other.run;
        }
        for (fact, trail) in other.facts {
            has_changed |= self.add(fact, trail);
        }
        has_changed
    }

    /// The facts that both allow. Each gets the longer of its two runs, since both must have happened.
    pub(super) fn and(&self, other: &Self) -> Self {
        let longer = |own: &Trail<N>, other: &Trail<N>| {
            if other.length() > own.length() { other.clone() } else { own.clone() }
        };
        let shared = self
            .facts
            .iter()
            .filter_map(|(fact, own)| Some((*fact, longer(own, other.facts.get(fact)?))));
        Self { run: longer(&self.run, &other.run), facts: shared.collect() }
    }

    fn add(&mut self, fact: F, trail: Trail<N>) -> bool {
        let is_better = self.facts.get(&fact).is_none_or(|known| trail.length() < known.length());
        if is_better {
            self.facts.insert(fact, trail);
        }
        is_better
    }
}
