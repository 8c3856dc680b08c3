//! The limit on how often a chart may go round by itself, asking a model or trying what has failed.

use super::generate::Goal;
use super::raise::{BUDGET, Failure};
use super::world::Ledger;
use super::{Worker, World};
use crate::chart::envelope::{EventView, Source};
use crate::chart::program::Content;
use crate::chart::table::StateId;

/// How often one decision may be asked, or one call fail, with no event from the host and no timer between,
/// unless [`MachineBuilder::repeat_limit`](crate::MachineBuilder::repeat_limit) says otherwise.
pub const DEFAULT_REPEAT_LIMIT: u32 = 300;

/// A place in a chart whose repeats are counted.
#[derive(Clone, Copy)]
pub(super) enum Site<'a> {
    /// Each time that it is asked counts. For the others, only failures do.
    Decision(StateId),
    /// Each message or prompt that it answers counts.
    Chat(&'a str),
    Content(&'a Content, u32),
    /// A host function or an element, and its line.
    Call(&'a str, u32),
}

impl From<Goal> for Site<'static> {
    fn from(goal: Goal) -> Self {
        match goal {
            Goal::Decision(decision) => Self::Decision(decision.state),
            Goal::Content(content, line) => Self::Content(content, line),
        }
    }
}

impl Ledger {
    fn repeat_limit(&self) -> u32 {
        self.repeat_limit.unwrap_or(DEFAULT_REPEAT_LIMIT)
    }
}

impl World {
    /// Whether `event` is an `error.budget` that no transition may take. The chart has answered one by going
    /// round again, and would do so for ever.
    pub(crate) fn withholds(&self, event: EventView<'_>) -> bool {
        event.source == Source::Platform && event.name() == BUDGET && self.refused_repeats() > 1
    }

    /// How often the limit has refused the decision or the call that it has refused most.
    pub(super) fn refused_repeats(&self) -> u32 {
        let Some(ledger) = &self.ledger else { return 0 };
        ledger.repeats.values().max().map_or(0, |count| count.saturating_sub(ledger.repeat_limit()))
    }
}

impl Worker<'_> {
    /// The same in every run of a child, so that starting it again does not start the count again.
    fn name_site(&self, site: Site<'_>) -> String {
        let tables = self.work.tables;
        let (what, place) = match site {
            Site::Decision(state) => ("", tables.state(state).id.to_owned()),
            Site::Chat(id) => (id, "chat".to_owned()),
            Site::Content(content, line) => (content.location, line.to_string()),
            Site::Call(function, line) => (function, line.to_string()),
        };
        format!("{}/{place}/{what}", tables.name)
    }

    pub(super) fn check_repeats(&mut self, site: Site<'_>) -> Result<(), Failure> {
        if self.world.ledger().repeats.is_empty() {
            return Ok(());
        }
        let name = self.name_site(site);
        let ledger = self.world.ledger();
        let limit = ledger.repeat_limit();
        let Some(count) = ledger.repeats.get_mut(&name).filter(|count| **count >= limit) else {
            return Ok(());
        };
        *count = count.saturating_add(1);
        let what = match site {
            Site::Decision(state) => {
                format!("the decision in `{}` has been asked", self.work.tables.state(state).id)
            }
            Site::Chat(id) => format!("the chat `{id}` has been prompted"),
            Site::Content(content, _) => format!("generating `{}` has failed", content.location),
            Site::Call(function, _) => format!("`{function}` has failed"),
        };
        let message = format!("{what} {limit} times with no event or timer between");
        Err(Failure { event: BUDGET, message })
    }

    /// Whether it has been counted since the last event from the host, or timer.
    pub(super) fn has_repeated(&mut self, site: Site<'_>) -> bool {
        let name = self.name_site(site);
        self.world.ledger().repeats.contains_key(&name)
    }

    pub(super) fn count_repeat(&mut self, site: Site<'_>) {
        let name = self.name_site(site);
        let count = self.world.ledger().repeats.entry(name).or_default();
        *count = count.saturating_add(1);
    }

    /// Counts a failure. A success starts the count again.
    pub(super) fn count_result(&mut self, site: Site<'_>, is_failure: bool) {
        if is_failure {
            self.count_repeat(site);
        } else if !self.world.ledger().repeats.is_empty() {
            let name = self.name_site(site);
            self.world.ledger().repeats.remove(&name);
        }
    }
}
