//! What has happened in a conversation that its policies on calls depend on, and how a child comes to know
//! its parent's variables.

use super::Worker;
use super::queue::Queued;
use crate::chart::call_policy::{CallPolicy, Formula, Outlook};
use crate::chart::envelope::Source;
use crate::chart::table::{Tables, TransitionId, has_prefix};
use crate::checkpoint::format::{Name, Precedents};

impl Precedents {
    /// A number after that of every event so far.
    fn next(&self) -> u64 {
        self.taken.values().chain(self.arrived.values()).max().map_or(1, |last| last + 1)
    }

    /// Notes each `until` that `event` is, or is a longer name for.
    fn note_arrival(&mut self, tables: &Tables, event: &str) {
        let names = tables.call_policies.iter().flat_map(CallPolicy::until).copied();
        for name in names.filter(|name| has_prefix(event, name)) {
            self.arrived.insert(name.into(), self.next());
        }
    }

    /// With an entry for each `since`, so that a later chart can tell one that was not taken from one that
    /// was not watched.
    pub(super) fn to_save(&self, tables: &Tables) -> Self {
        let mut saved = self.clone();
        for &name in tables.call_policies.iter().flat_map(CallPolicy::since) {
            saved.taken.entry(name.into()).or_insert(0);
        }
        saved
    }

    /// A `since` that the saved conversation did not watch counts as taken.
    pub(super) fn restored(mut self, tables: &Tables) -> Self {
        let (next, saved) = (self.next(), std::mem::take(&mut self.taken));
        let names = tables.call_policies.iter().flat_map(CallPolicy::since);
        self.taken =
            names.map(|&name| (Name::from(name), saved.get(name).map_or(next, |at| *at))).collect();
        self
    }
}

impl Worker<'_> {
    /// Notes the current event, before the transitions that it has `enabled` do anything.
    #[inline(never)]
    pub(crate) fn note_event(&mut self, enabled: &[TransitionId]) {
        let (tables, Some(event)) = (self.work.tables, self.scope.event()) else { return };
        let precedents = &mut self.world.ledger().precedents;
        // A child gets a copy of the host's event, perhaps much later.
        if event.source != Source::Host || self.work.parent.is_none() {
            precedents.note_arrival(tables, event.name());
        }
        let name = tables.event(event.id).name;
        let mut descriptors = enabled.iter().flat_map(|&id| tables.transition(id).descriptors);
        if tables.call_policies.iter().any(|policy| policy.since().contains(&name))
            && descriptors.any(|descriptor| descriptor.first == event.id)
        {
            precedents.taken.insert(name.into(), precedents.next());
            self.note_held_events();
        }
    }

    /// An event of the host's has arrived although it still waits in the queue, and after all that is taken meanwhile.
    fn note_held_events(&mut self) {
        let tables = self.work.tables;
        for queued in self.work.external.iter() {
            if let Queued::Event(envelope) = queued
                && envelope.source == Source::Host
            {
                self.world.ledger().precedents.note_arrival(tables, envelope.view(tables).name());
            }
        }
    }

    /// Notes an event that the chart is not taking now.
    pub(crate) fn note_arrival(&mut self, event: &str) {
        if !self.work.tables.call_policies.is_empty() {
            self.world.ledger().precedents.note_arrival(self.work.tables, event);
        }
    }

    /// What `formulas` read of this chart.
    pub(super) fn outlook<'f>(&self, formulas: impl Iterator<Item = &'f Formula>) -> Outlook {
        let reads = formulas.flat_map(|formula| formula.reads);
        Outlook {
            chart: self.work.tables.number,
            variables: reads.map(|&id| (id, self.scope.variable(id))).collect(),
            active: self.scope.active(),
        }
    }

    /// Gives the children, at any depth, what their calls are judged by. A child cannot reach its parent, so this
    /// must come before anything that lets one run.
    pub(super) fn brief_children(&mut self) {
        let tables = self.work.tables;
        let formulas = || tables.call_policies.iter().filter_map(CallPolicy::formula);
        if self.work.children().next().is_none() || formulas().all(|own| own.chart.is_none()) {
            return;
        }
        let mut outlooks =
            self.work.parent.as_ref().map(|parent| parent.outlooks.clone()).unwrap_or_default();
        outlooks.push(self.outlook(formulas().filter(|own| own.chart == Some(tables.number))));
        for child in self.work.children_mut() {
            if let Some(link) = &mut child.work_mut().parent {
                link.outlooks.clone_from(&outlooks);
            }
            child.worker(self.world).brief_children();
        }
    }
}
