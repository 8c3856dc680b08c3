//! What sets each transition off.

use std::collections::HashSet;

use super::Candidate;
use crate::parse::event_names::is_platform;
use crate::parse::syntax::Either;
use crate::resolve::{Chart, Descriptor, EventId, Purpose};

/// What sets a transition off. If its events are of several kinds, the one listed first here counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    /// A model's decision.
    Model,
    /// Nothing, or an event that the chart or the machine makes at once.
    Internal,
    /// The result of an `<invoke>` or of a tool, or a chat's own event.
    Invocation,
    /// A delayed `<send>`.
    Timer,
    /// Input from the host, or from another chart.
    Host,
}

pub(super) fn classify(chart: &Chart, decisions: &[Option<Vec<Candidate>>]) -> Vec<Trigger> {
    let offered: HashSet<_> =
        decisions.iter().flatten().flatten().map(|candidate| candidate.transition).collect();
    let mut immediate: HashSet<_> =
        chart.document.raises.iter().map(|name| chart.events.resolve(name.as_str())).collect();
    let mut delayed = HashSet::new();
    for send in chart.document.sends.iter().filter(|send| send.may_reach_own_chart()) {
        let Either::Fixed(name) = &send.event else { continue };
        let is_immediate = matches!(send.delay, Either::Fixed(delay) if delay.is_zero());
        if is_immediate { &mut immediate } else { &mut delayed }
            .insert(chart.events.resolve(name.as_str()));
    }
    let of_event = |event: EventId| match chart.events.all[event].name.as_str() {
        name if name.starts_with("done.invoke") || name.starts_with("error.invoke") => {
            Trigger::Invocation
        }
        name if name.starts_with("done.tool") || name.starts_with("error.tool") => {
            Trigger::Invocation
        }
        _ if chart.events.all[event].purpose == Purpose::Reserved => Trigger::Invocation,
        name if is_platform(name) || immediate.contains(&event) => Trigger::Internal,
        _ if delayed.contains(&event) => Trigger::Timer,
        _ => Trigger::Host,
    };
    let of_transition = |(id, descriptors): (usize, &Vec<Descriptor>)| match offered.contains(&id) {
        true => Trigger::Model,
        false => descriptors
            .iter()
            .map(|descriptor| of_event(descriptor.events.start))
            .min()
            .unwrap_or(Trigger::Internal),
    };
    chart.events.descriptors.iter().enumerate().map(of_transition).collect()
}
