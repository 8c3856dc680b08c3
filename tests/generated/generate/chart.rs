//! Random statecharts.
//!
//! Each document holds several under its first state, which makes for more shapes than rustc could
//! compile one by one, and for state sets of more than one word.

use fastrand::Rng;

const DOCUMENTS: u64 = 16;
/// The first state goes to the `N`th of them on the event `startN`.
pub const PARTS: usize = 12;
pub const EVENTS: [&str; 4] = ["a", "a.x", "b", "c"];
/// How many transitions a run may take. Each uses up one, so that every macrostep ends.
pub const FUEL: u32 = 60;
pub const ROOT: usize = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    State,
    Parallel,
    Final,
    History { deep: bool },
}

/// A state's id is `sN`, where `N` is its place in document order.
pub struct Node {
    pub kind: Kind,
    pub parent: usize,
    /// History states are among them.
    pub children: Vec<usize>,
    /// The target of its `<initial>`, or a history state's default.
    pub initial: Option<usize>,
    pub raises_on_entry: Option<&'static str>,
    pub transitions: Vec<Transition>,
}

#[derive(Default)]
pub struct Transition {
    pub label: String,
    pub event: Option<String>,
    pub only_in: Option<usize>,
    pub targets: Vec<usize>,
    pub internal: bool,
}

pub struct Chart {
    pub nodes: Vec<Node>,
}

pub fn charts() -> Vec<Chart> {
    (0..DOCUMENTS).map(|number| Chart::generate(PARTS, 3, &mut Rng::with_seed(number))).collect()
}

impl Chart {
    pub fn ancestors(&self, state: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(state), |&state| {
            (state != ROOT).then(|| self.nodes[state].parent)
        })
        .skip(1)
    }

    pub fn is_descendant(&self, state: usize, of: usize) -> bool {
        self.ancestors(state).any(|ancestor| ancestor == of)
    }

    pub fn is_history(&self, state: usize) -> bool {
        matches!(self.nodes[state].kind, Kind::History { .. })
    }

    pub fn generate(parts: usize, levels: usize, rng: &mut Rng) -> Self {
        let mut chart = Self { nodes: Vec::new() };
        chart.add(Kind::State, ROOT);
        let first = chart.add(Kind::State, ROOT);
        let end = chart.add(Kind::Final, ROOT);
        for part in 0..parts {
            let top = chart.grow(ROOT, levels, rng);
            let start = Transition {
                label: "start".into(),
                event: Some(format!("start{part}")),
                targets: vec![top],
                ..Default::default()
            };
            chart.nodes[first].transitions.push(start);
            let states: Vec<_> = (top..chart.nodes.len()).collect();
            for &source in &states {
                let count = if matches!(chart.nodes[source].kind, Kind::State | Kind::Parallel) {
                    rng.usize(0..4)
                } else {
                    0
                };
                for number in 0..count {
                    let transition = chart.transition(source, &states, end, rng);
                    chart.nodes[source]
                        .transitions
                        .push(Transition { label: format!("s{source}/{number}"), ..transition });
                }
            }
        }
        chart
    }

    fn add(&mut self, kind: Kind, parent: usize) -> usize {
        let id = self.nodes.len();
        self.nodes.push(Node {
            kind,
            parent,
            children: Vec::new(),
            initial: None,
            raises_on_entry: None,
            transitions: Vec::new(),
        });
        if id != ROOT {
            self.nodes[parent].children.push(id);
        }
        id
    }

    fn grow(&mut self, parent: usize, levels: usize, rng: &mut Rng) -> usize {
        let is_leaf = levels == 0 || (parent != ROOT && rng.u8(..3) == 0);
        let kind = match rng.u8(..3) {
            0 if !is_leaf => Kind::Parallel,
            0 if self.nodes[parent].kind == Kind::State => Kind::Final,
            _ => Kind::State,
        };
        let id = self.add(kind, parent);
        self.nodes[id].raises_on_entry = rng.choice(EVENTS).filter(|_| rng.u8(..12) == 0);
        if is_leaf {
            return id;
        }
        for _ in 0..rng.usize(2..4) {
            self.grow(id, levels - 1, rng);
        }
        let inside: Vec<_> = (id + 1..self.nodes.len()).collect();
        let mut initial = rng.choice(&inside).copied();
        if rng.bool() {
            let deep = rng.bool();
            let allowed = inside
                .iter()
                .filter(|&&it| !self.is_history(it) && (deep || self.nodes[it].parent == id));
            let default = rng.choice(allowed.copied().collect::<Vec<_>>());
            let history = self.add(Kind::History { deep }, id);
            self.nodes[history].initial = default;
            initial = if rng.u8(..4) == 0 { Some(history) } else { initial };
        }
        self.nodes[id].initial = initial.filter(|_| kind == Kind::State && rng.bool());
        id
    }

    fn transition(&self, source: usize, states: &[usize], end: usize, rng: &mut Rng) -> Transition {
        let internal = rng.u8(..3) == 0;
        // From further inside a history's parent, the standard's algorithm enters states that it has not left.
        let is_defined = |&target: &usize| {
            let parent = self.nodes[target].parent;
            !self.is_history(target)
                || !self.is_descendant(source, parent)
                || (self.nodes[source].parent == parent && !internal)
        };
        let mut targets: Vec<_> = match rng.u8(..40) {
            0 => vec![end],
            1..6 => Vec::new(),
            _ => rng.choice(states).copied().into_iter().filter(is_defined).collect(),
        };
        let second = rng.choice(states).copied().filter(|&it| !self.is_history(it));
        targets.extend(second.filter(|&second| {
            targets
                .first()
                .is_some_and(|&first| !self.is_history(first) && self.are_orthogonal(first, second))
        }));

        let event = match rng.u8(..16) {
            0 => None,
            1 => Some("*".to_owned()),
            2 => Some("done.state".to_owned()),
            3 => Some(format!("done.state.s{source}")),
            _ => rng.choice(EVENTS).map(str::to_owned),
        };
        let only_in = rng
            .choice(states)
            .copied()
            .filter(|&it| !self.is_history(it) && (event.is_none() || rng.u8(..5) == 0));
        Transition { label: String::new(), event, only_in, targets, internal }
    }

    fn are_orthogonal(&self, one: usize, other: usize) -> bool {
        let common = self.ancestors(one).find(|&ancestor| self.is_descendant(other, ancestor));
        one != other
            && !self.is_descendant(one, other)
            && !self.is_descendant(other, one)
            && common.is_some_and(|common| self.nodes[common].kind == Kind::Parallel)
    }
}
