//! State ids, and the states that transitions lead to.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Document, History, Kind, ROOT, StateId, TransitionId};
use crate::source::{Span, Text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    State(StateId),
    History(usize),
}

pub(crate) struct States {
    /// Each state's id, made up where the document gives none.
    pub(crate) ids: Vec<String>,
    pub(crate) by_id: IndexMap<String, (Target, Span)>,
    /// Where each compound state starts, and each parallel state's regions.
    pub(crate) initial: Vec<Vec<Target>>,
    pub(crate) history_defaults: Vec<Vec<Target>>,
    /// Each transition's targets.
    pub(crate) targets: Vec<Vec<Target>>,
}

pub(super) fn resolve(document: &Document, report: &mut Report) -> States {
    let states =
        document.states.iter().enumerate().map(|(index, state)| (&state.id, Target::State(index)));
    let histories =
        document.histories.iter().enumerate().map(|(index, it)| (&it.id, Target::History(index)));
    let mut named: Vec<_> =
        states.chain(histories).filter_map(|(id, target)| Some((id.as_ref()?, target))).collect();
    named.sort_by_key(|(id, _)| id.span());
    let mut by_id = IndexMap::new();
    for (id, target) in named {
        let (_, first) = *by_id.entry(id.to_string()).or_insert((target, id.span()));
        if first != id.span() {
            report
                .error(Code::DuplicateId, id.span(), format!("the id `{id}` is used twice"))
                .related(first, "first used here");
        }
    }
    let mut seen: HashMap<&str, Span> = HashMap::new();
    for id in document.invokes.iter().filter_map(|invoke| invoke.id.as_ref()) {
        if let Some(first) = seen.insert(id.as_str(), id.span()) {
            report
                .error(Code::DuplicateId, id.span(), format!("two invocations have the id `{id}`"))
                .related(first, "first used here");
        }
    }

    let mut unused =
        (1..).map(|number| format!("state_{number}")).filter(|id| !by_id.contains_key(id));
    let ids = document.states.iter().enumerate().map(|(index, state)| match &state.id {
        Some(id) => id.to_string(),
        None if index == ROOT => String::new(),
        None => unused.next().unwrap_or_default(),
    });
    let ids = ids.collect();
    let mut resolver = Resolver { document, by_id: &by_id, report };
    let initial: Vec<_> = (0..document.states.len()).map(|state| resolver.initial(state)).collect();
    let defaults = document.histories.iter().map(|it| resolver.default(it, &initial[it.parent]));
    States {
        ids,
        history_defaults: defaults.collect(),
        initial,
        targets: document
            .transitions
            .iter()
            .map(|it| resolver.targets(&it.targets).into_iter().map(|it| it.0).collect())
            .collect(),
        by_id,
    }
}

struct Resolver<'a> {
    document: &'a Document,
    by_id: &'a IndexMap<String, (Target, Span)>,
    report: &'a mut Report,
}

impl Resolver<'_> {
    fn initial(&mut self, state: StateId) -> Vec<Target> {
        let node = &self.document.states[state];
        let children = self.document.children(state).map(Target::State);
        match node.kind {
            Kind::Parallel => children.collect(),
            _ if node.initial.targets.is_empty() => children.take(1).collect(),
            _ => self.inside(state, &node.initial.targets, false),
        }
    }

    /// A history that names no default stands for its parent's `initial` until it has something to remember.
    fn default(&mut self, history: &History, initial: &[Target]) -> Vec<Target> {
        if !history.default.targets.is_empty() {
            return self.inside(history.parent, &history.default.targets, true);
        }
        let (document, parent) = (self.document, &self.document.states[history.parent]);
        let is_own_history =
            |it: &Target| matches!(it, Target::History(_)) && it.holder(document) == history.parent;
        let default = match initial.iter().any(is_own_history) {
            true => document.children(history.parent).map(Target::State).take(1).collect(),
            false => initial.to_vec(),
        };
        let is_child = |it: &Target| matches!(it, Target::State(state) if document.states[*state].parent == history.parent);
        let why = match () {
            () if default.is_empty() => "has no states inside",
            () if !parent.initial.actions.is_empty() => "has actions in its <initial>",
            // The standard forbids it, and what is proved of a chart rests on that.
            () if !history.deep && !default.iter().all(is_child) => {
                "starts deeper than a shallow history can"
            }
            () => return default,
        };
        let span = history.id.as_ref().map_or(parent.span, Text::span);
        self.report.error(
            Code::Structure,
            span,
            format!("this <history> needs a <transition>, since its parent {why}"),
        );
        default
    }

    /// Targets that must lie inside `parent`.
    fn inside(&mut self, parent: StateId, names: &[Text], of_history: bool) -> Vec<Target> {
        let mut targets = self.targets(names);
        targets.retain(|(target, name)| {
            let holder = target.holder(self.document);
            let is_sibling_history =
                of_history && holder == parent && matches!(target, Target::History(_));
            let valid = *target != Target::State(ROOT)
                && self.document.contains(parent, holder)
                && !is_sibling_history;
            if !valid {
                self.report.error(
                    Code::InvalidTarget,
                    name.span(),
                    format!("`{name}` is not a state inside the one that is being entered"),
                );
            }
            valid
        });
        targets.into_iter().map(|(target, _)| target).collect()
    }

    fn targets<'t>(&mut self, names: &'t [Text]) -> Vec<(Target, &'t Text)> {
        let mut targets: Vec<(Target, &Text)> = Vec::new();
        for name in names {
            if self.report.lost_ids.contains(name.as_str())
                && !self.by_id.contains_key(name.as_str())
            {
                continue;
            }
            let Some(&(target, _)) = self.by_id.get(name.as_str()) else {
                let ids = self.by_id.keys().map(String::as_str);
                self.report
                    .error(Code::UnknownTarget, name.span(), format!("there is no state `{name}`"))
                    .suggest(name.as_str(), ids);
                continue;
            };
            match targets.iter().find(|(other, _)| !self.can_enter_both(*other, target)) {
                Some((_, other)) => {
                    let message = format!(
                        "`{other}` and `{name}` cannot both be targets: they are not in different regions of a <parallel>"
                    );
                    self.report.error(Code::InvalidTarget, name.span(), message);
                }
                None => targets.push((target, name)),
            }
        }
        targets
    }

    fn can_enter_both(&self, one: Target, other: Target) -> bool {
        let document = self.document;
        let (one, other) = (one.state(document), other.state(document));
        let common = document.ancestors(one).find(|&ancestor| document.contains(ancestor, other));
        !document.contains(one, other)
            && !document.contains(other, one)
            && common.is_some_and(|it| document.states[it].kind == Kind::Parallel)
    }
}

impl Target {
    /// The state itself, or the one whose history this is.
    pub(crate) fn state(self, document: &Document) -> StateId {
        match self {
            Self::State(state) => state,
            Self::History(history) => document.histories[history].parent,
        }
    }

    /// The state that it is a child of.
    pub(crate) fn holder(self, document: &Document) -> StateId {
        match self {
            Self::State(state) => document.states[state].parent,
            Self::History(history) => document.histories[history].parent,
        }
    }
}

impl States {
    /// The state whose active descendants a transition leaves, if it has targets.
    ///
    /// A history state counts as a child of its parent, whatever it remembers. The standard's
    /// algorithm differs only where it would enter a state that it has not left.
    pub(crate) fn domain(&self, document: &Document, id: TransitionId) -> Option<StateId> {
        let (transition, targets) = (&document.transitions[id], &self.targets[id]);
        let own = transition.internal.then_some(transition.source);
        let holds_all = |&state: &StateId| {
            document.states[state].kind == Kind::Compound
                && targets.iter().all(|it| document.contains(state, it.holder(document)))
        };
        own.into_iter()
            .chain(document.ancestors(transition.source))
            .find(holds_all)
            .filter(|_| !targets.is_empty())
    }

    /// `targets`, and the states on the way down to them from `domain`.
    pub(crate) fn path(
        document: &Document,
        domain: StateId,
        targets: &[Target],
    ) -> BTreeSet<StateId> {
        let lineage = |target: &Target| {
            let state = target.state(document);
            std::iter::once(state)
                .chain(document.ancestors(state))
                .take_while(move |&state| state != domain)
        };
        targets.iter().flat_map(lineage).collect()
    }

    /// Every state that going from `domain` to `targets` can enter, whatever the history states hold.
    pub(crate) fn may_enter(
        &self,
        document: &Document,
        domain: StateId,
        targets: &[Target],
    ) -> BTreeSet<StateId> {
        let mut entered = BTreeSet::new();
        let follow = |from: StateId, targets: &[Target], entered: &mut BTreeSet<StateId>| {
            entered.extend(Self::path(document, from, targets));
            for target in targets {
                let Target::History(history) = *target else { continue };
                let History { parent, deep, .. } = document.histories[history];
                entered.extend(
                    (parent + 1..document.states[parent].end)
                        .filter(|&it| deep || document.states[it].parent == parent),
                );
            }
        };
        follow(domain, targets, &mut entered);
        let mut state = domain;
        while let Some(&next) = entered.range(state + 1..).next() {
            state = next;
            let node = &document.states[state];
            if node.kind == Kind::Parallel || entered.range(state + 1..node.end).next().is_none() {
                follow(state, &self.initial[state], &mut entered);
            }
        }
        entered
    }
}
