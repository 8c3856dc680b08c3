//! What a rule tells the path solver.

use std::convert::Infallible;

use super::Possible;
use crate::parse::syntax::{StateId, TransitionId};

/// How a run comes to enter states.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Start,
    By(TransitionId),
}

/// When an effect is applied.
#[derive(Clone, Copy)]
pub(crate) enum Moment {
    /// This transition is chosen, and has entered no state yet. The effect may be that of another
    /// transition of the same microstep.
    Leaving(TransitionId),
    /// States are being entered, and the facts are wanted for `focus`. An effect of `focus` or of an
    /// ancestor is sure to happen. That of any other state only may.
    Entering { entry: Entry, focus: StateId },
    /// At any time between transitions.
    Resting,
}

/// A rule's facts, and what a chart does to them.
///
/// The solver finds where each fact *may* hold, so a fact should be the unsafe case, such as "there
/// is no permit". An effect that only may happen must end no fact.
pub(crate) trait Tracker {
    type Fact: Copy + Ord;
    /// Something that the chart does, and that bears on the facts.
    type Effect: Copy;
    /// A line of a trail, which says why a fact holds.
    type Note: Copy;

    /// Adds the facts that hold before the first state is entered.
    fn start(&self, _: &mut Possible<Self::Fact, Self::Note>) {}

    /// Changes the facts by what is known once a transition is chosen, such as its guard.
    fn choose(&self, _: TransitionId, _: &mut Possible<Self::Fact, Self::Note>) {}

    /// The effects of a transition's exits and of its own content.
    fn on_leaving(&self, _: TransitionId) -> Vec<Self::Effect> {
        Vec::new()
    }

    fn on_entry(&self, _: StateId) -> Vec<Self::Effect> {
        Vec::new()
    }

    /// The effects that can happen at any time while an atomic state is active.
    fn while_in(&self, _: StateId) -> Vec<Self::Effect> {
        Vec::new()
    }

    fn apply(
        &self,
        effect: Self::Effect,
        moment: Moment,
        possible: &mut Possible<Self::Fact, Self::Note>,
    );
}

/// Tracks no facts, and so finds only the shortest run to each state.
pub(crate) struct Reachability;

impl Tracker for Reachability {
    type Fact = Infallible;
    type Effect = Infallible;
    type Note = Infallible;

    fn apply(&self, effect: Infallible, _: Moment, _: &mut Possible<Infallible, Infallible>) {
        match effect {}
    }
}
