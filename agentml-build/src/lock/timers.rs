//! A timer that is set is still cancelled where it was, and nowhere else.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::format::{Awaited, Cancel, Entry, SendId, Timer};
use super::present::{Owner, Present};
use super::release::{Faults, Release};
use crate::diagnostic::Code;
use crate::lower::blocks::Op;
use crate::parse::syntax::{Either, ExprId, StateId};
use crate::source::{Span, Text};

/// A chart's delayed `<send>` elements, and its `<cancel>` elements.
pub(super) struct Timers<'a> {
    /// By their positions among its sends.
    pub(super) sends: BTreeMap<usize, Delayed<'a>>,
    cancels: BTreeMap<SendId, BTreeSet<StateId>>,
}

pub(super) struct Delayed<'a> {
    pub(super) span: Span,
    event: Option<&'a str>,
    id: Option<SendId>,
    /// The states that a conversation is in once it has been set.
    pub(super) set_in: Vec<StateId>,
    pub(super) owner: Owner,
    /// Whether it is set on entering a state, and cancelled on leaving it.
    pub(super) is_scoped: bool,
    /// Whether it may be cancelled while a conversation stays where it was set.
    pub(super) may_be_cancelled: bool,
}

impl<'a> Timers<'a> {
    pub(super) fn of(present: &Present<'a>) -> Self {
        let document = present.document;
        let stored = |location: ExprId| SendId::Stored {
            location: document.expressions[location].text.trimmed().to_string(),
        };
        let (mut cancels, mut on_exit) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        let mut cancellers = BTreeMap::<_, Vec<_>>::new();
        for (owner, _, op) in present.instructions() {
            let id = match op {
                Op::Cancel(Either::Fixed(id)) => SendId::Fixed(id.to_string()),
                Op::Cancel(Either::Computed(id)) => stored(*id),
                _ => continue,
            };
            if let Owner::Exit(state) = owner {
                on_exit.insert((state, id.clone()));
            }
            cancellers.entry((id.clone(), present.holder(owner))).or_default().push(owner);
            cancels.entry(id).or_default().insert(present.holder(owner));
        }
        let sends = present.instructions().filter_map(|(owner, span, op)| {
            let Op::Send(position) = *op else { return None };
            let send = Some(&document.sends[position]).filter(|send| send.is_delayed())?;
            let id = send.id.as_ref().map(|id| SendId::Fixed(id.to_string()));
            let id = id.or(send.id_location.map(stored));
            let set_in = match owner {
                Owner::Transition(id) if !present.chart.states.targets[id].is_empty() => {
                    let targets = present.chart.states.targets[id].iter();
                    targets.map(|target| target.state(document)).collect()
                }
                _ => vec![present.holder(owner)],
            };
            let is_scoped = matches!((owner, &id), (Owner::Entry(state), Some(id)) if on_exit.contains(&(state, id.clone())));
            let event = send.fixed_event().map(Text::as_str);
            let may_be_cancelled = id.as_ref().and_then(|id| cancels.get_key_value(id)).is_some_and(|(id, states)| {
                let beside = present.coactive(states, set_in[0]);
                let mut owners = beside.flat_map(|state| &cancellers[&(id.clone(), state)]);
                owners.any(|&own| runs_while(present, own, set_in[0]))
            });
            Some((position, Delayed { span, event, id, set_in, owner, is_scoped, may_be_cancelled }))
        });
        Self { sends: sends.collect(), cancels }
    }

    /// The states in which the timers of each event and id are set.
    fn grouped(&self) -> BTreeMap<(Option<&'a str>, Option<SendId>), BTreeSet<StateId>> {
        let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
        for timer in self.sends.values() {
            groups.entry((timer.event, timer.id.clone())).or_default().extend(&timer.set_in);
        }
        groups
    }
}

/// Whether a block of a state that is active with `state` can run while a conversation stays in that.
fn runs_while(present: &Present<'_>, owner: Owner, state: StateId) -> bool {
    match owner {
        Owner::Transition(id) => !present.graph.exits(id, state),
        _ => !present.document.contains(present.holder(owner), state),
    }
}

pub(super) fn describe(release: &Release<'_>) -> Vec<Entry> {
    let (present, timers) = (release.present, Timers::of(release.present));
    let (mut groups, mut cancels) = (timers.grouped(), timers.cancels);
    let mut earlier = BTreeSet::new();
    // A timer may still be set, though the chart no longer sets it.
    for (old, _) in release.all::<Timer>() {
        let key = (old.event.as_deref(), old.id.as_ref().map(|id| renamed(present, id)));
        if !groups.contains_key(&key) {
            earlier.extend(key.1.clone());
        }
        groups.entry(key).or_default().extend(present.states(&old.set_in));
    }
    for (old, _) in release.all::<Cancel>() {
        let id = renamed(present, &old.id);
        if earlier.contains(&id) {
            cancels.entry(id).or_default().extend(present.states(&old.states));
        }
    }
    let timers = groups.into_iter().map(|((event, id), states)| {
        Entry::Timer(Timer { event: event.map(str::to_owned), id, set_in: present.names(states) })
    });
    let cancels =
        cancels.into_iter().map(|(id, states)| Cancel { id, states: present.names(states) });
    timers.chain(cancels.map(Entry::Cancel)).collect()
}

fn renamed(present: &Present<'_>, id: &SendId) -> SendId {
    match id {
        SendId::Stored { location } => {
            SendId::Stored { location: present.renamed(location).to_owned() }
        }
        fixed @ SendId::Fixed(_) => fixed.clone(),
    }
}

fn element(id: &SendId) -> String {
    match id {
        SendId::Fixed(id) => format!("<cancel sendid=\"{id}\"/>"),
        SendId::Stored { location } => format!("<cancel sendidexpr=\"{location}\"/>"),
    }
}

pub(super) fn check(release: &Release<'_>, faults: &mut Faults<'_>) {
    let (present, timers) = (release.present, Timers::of(release.present));
    let (groups, none) = (timers.grouped(), BTreeSet::new());
    let key = |old: &Timer| (old.event.clone(), old.id.as_ref().map(|id| renamed(present, id)));
    let locked: BTreeSet<_> = release.all::<Timer>().map(|(old, _)| key(old)).collect();
    let released: BTreeMap<_, _> = (release.all::<Cancel>())
        .map(|(old, _)| (renamed(present, &old.id), present.states(&old.states)))
        .collect();
    let ids: BTreeSet<_> = timers.sends.values().filter_map(|timer| timer.id.as_ref()).collect();
    let cancelled: HashMap<_, _> = (timers.sends.values())
        .filter(|timer| timer.id.as_ref().is_some_and(|id| timers.cancels.contains_key(id)))
        .map(|timer| (timer.event, timer))
        .collect();
    let mut taken_in = HashMap::<&str, BTreeSet<_>>::new();
    for (old, _) in release.all::<Awaited>() {
        taken_in.entry(&old.event).or_default().extend(present.states(&old.taken_in));
    }
    let stored: HashSet<_> = (locked.iter())
        .filter_map(|(_, id)| if let Some(SendId::Fixed(id)) = id { Some(&**id) } else { None })
        .collect();
    for id in present.document.cancels.iter().filter(|id| stored.contains(id.as_str())) {
        faults.excuse(id.span(), Code::NeverSent);
    }
    let recurring = LazyCell::new(|| recurring(present));

    for (old, line) in release.all::<Timer>() {
        let (event, id) = (old.event.as_deref(), key(old).1);
        // The present chart sets the same timer, so stored conversations fare as new ones do.
        if groups.contains_key(&(event, id.clone())) {
            continue;
        }
        let timer = event
            .map_or("a stored timer".to_owned(), |event| format!("a stored timer of `{event}`"));
        let before = id.as_ref().and_then(|id| released.get(id)).unwrap_or(&none);
        let now = id.as_ref().and_then(|id| timers.cancels.get(id)).unwrap_or(&none);
        let outside = |states: &BTreeSet<StateId>, others: &BTreeSet<StateId>| {
            let is_covered = |&state: &StateId| {
                present.graph.lineage(state).any(|above| others.contains(&above))
            };
            states.iter().copied().find(|state| !is_covered(state))
        };
        // Nothing comes of a late timer that only its own state takes, unless that is entered again.
        let can_fire_late = || {
            let (set_in, takers) =
                (present.states(&old.set_in), present.takers(event.unwrap_or_default()));
            let is_recurring =
                |&state| present.graph.lineage(state).any(|above| recurring.contains(&above));
            takers.is_empty()
                || outside(&takers, &set_in).is_some()
                || set_in.iter().any(is_recurring)
        };
        if let (Some(id), Some(state)) = (&id, outside(before, now))
            && can_fire_late()
        {
            let message = format!(
                "`{}` no longer cancels {timer}, which would fire later",
                present.graph.id(state)
            );
            faults.strand(
                line,
                present.span(state),
                message,
                format!("keep `{}` there", element(id)),
            );
        } else if let (Some(id), Some(state)) = (&id, outside(now, before))
            && ids.contains(id)
        {
            let message = format!(
                "`{}` would cancel {timer}, whose id is now that of another timer",
                present.graph.id(state)
            );
            faults.strand(
                line,
                present.span(state),
                message,
                "give the new timer an id of its own",
            );
        } else if let (Some(event), Some(new)) = (event, cancelled.get(&event))
            && before.is_empty()
            && now.is_empty()
        {
            let message = format!("{timer} does not have this id, so it is not cancelled");
            let took = taken_in.get(event).unwrap_or(&none);
            match outside(&present.takers(event), took).filter(|_| !took.is_empty()) {
                Some(state) => faults.strand(
                    line,
                    new.span,
                    format!("{message}, and `{}` would now take it", present.graph.id(state)),
                    "give the new timer an event of its own, and keep the transitions on the old one",
                ),
                None if locked.contains(&(Some(event.to_owned()), new.id.clone())) => {}
                None => faults.bypass(line, new.span, message),
            }
        }
    }
}

/// The states that may be entered again after they have been left.
fn recurring(present: &Present<'_>) -> HashSet<StateId> {
    let mut edges = DiGraphMap::<StateId, ()>::new();
    for (state, node) in present.document.states.iter().enumerate().skip(1) {
        // A state is also left by the transitions of those above it.
        edges.add_edge(state, node.parent, ());
    }
    for (transition, entered) in present.graph.entered.iter().enumerate() {
        edges.extend(entered.iter().map(|&state| (present.graph.source(transition), state)));
    }
    let is_cycle =
        |states: &Vec<StateId>| states.len() > 1 || edges.contains_edge(states[0], states[0]);
    kosaraju_scc(&edges).into_iter().filter(is_cycle).flatten().collect()
}
