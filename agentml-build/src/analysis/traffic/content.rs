//! What the executable content at each site sends, cancels and writes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use crate::parse::syntax::{ActionKind, Block, Either, Form, Send, Site, Written};
use crate::resolve::Chart;
use crate::resolve::code::term::VariableId;
use crate::source::{Span, Text};

/// A position in [`Content::dispatches`].
pub(crate) type DispatchId = usize;

/// A `<raise>` or a `<send>`.
pub(crate) struct Dispatch<'a> {
    pub(crate) site: Site,
    /// Its event, unless that is computed.
    pub(crate) name: Option<&'a Text>,
    pub(crate) send: Option<&'a Send>,
    /// Whether it stands in an `<if>` or a `<foreach>`.
    pub(crate) is_conditional: bool,
}

impl Dispatch<'_> {
    pub(crate) fn target(&self) -> Option<&Either> {
        self.send?.target.as_ref()
    }

    pub(crate) fn is_delayed(&self) -> bool {
        self.send.is_some_and(Send::is_delayed)
    }

    /// Whether it goes to the internal queue, from which nothing is forwarded.
    pub(crate) fn is_internal(&self) -> bool {
        self.send.is_none()
            || matches!(self.target(), Some(Either::Fixed(target)) if target.as_str() == "#_internal")
    }
}

#[derive(Default)]
pub(crate) struct Content<'a> {
    pub(crate) dispatches: Vec<Dispatch<'a>>,
    /// For each call in a block, by its place, the dispatches that its failure skips.
    pub(crate) after_call: BTreeMap<Span, Range<DispatchId>>,
    /// The `sendid` of each `<cancel>`.
    pub(crate) cancels: HashMap<Site, Vec<&'a Either>>,
    /// What each variable is given after it has been initialised.
    pub(crate) values: HashMap<VariableId, Vec<Written>>,
    pub(crate) pushed_to: HashSet<VariableId>,
    /// The `<finalize>` of each invocation that has one, by the invocation's place.
    pub(crate) finalized: BTreeMap<Span, Site>,
    dispatched: HashMap<Site, Vec<DispatchId>>,
    written: HashMap<Site, Vec<VariableId>>,
    /// The sites that have code which may write anything.
    scripted: HashSet<Site>,
    sending: HashSet<Site>,
}

impl<'a> Content<'a> {
    pub(crate) fn of(chart: &'a Chart) -> Self {
        let (document, mut content) = (&chart.document, Self::default());
        let mut blocks = Vec::new();
        for (id, state) in document.states.iter().enumerate() {
            let on_entry = state.on_entry.iter().chain([&state.initial.actions]);
            blocks.extend(on_entry.map(|block| (Site::Entry(id), block)));
            blocks.extend(state.on_exit.iter().map(|block| (Site::Exit(id), block)));
        }
        for history in &document.histories {
            blocks.push((Site::Entry(history.parent), &history.default.actions));
        }
        for (id, transition) in document.transitions.iter().enumerate() {
            blocks.push((Site::Transition(id), &transition.actions));
        }
        for (id, invoke) in document.invokes.iter().enumerate() {
            blocks.push((Site::Finalize(id), &invoke.finalize));
            if !invoke.finalize.is_empty() {
                content.finalized.insert(invoke.span, Site::Finalize(id));
            }
        }
        for (site, block) in blocks {
            let mut calls = Vec::new();
            content.walk(chart, block, site, false, &mut calls);
            let end = content.dispatches.len();
            content.after_call.extend(calls.into_iter().map(|(span, next)| (span, next..end)));
        }

        let declarations: HashSet<_> = document.data.iter().map(|data| data.location).collect();
        for write in document.writes.iter().filter(|write| !declarations.contains(&write.location))
        {
            let location = &chart.code[write.location].term;
            let Some(variable) = location.root_variable() else { continue };
            let site = document.expressions[write.location].site;
            content.written.entry(site).or_default().push(variable);
            content.values.entry(variable).or_default().push(write.value);
            content.pushed_to.extend(location.pushed_to().map(|_| variable));
        }
        for (expression, code) in document.expressions.iter().zip(&chart.code) {
            if matches!(expression.form, Form::Script) || code.needs_script.is_some() {
                content.scripted.insert(expression.site);
            }
        }
        let elements = document.element_calls.iter().filter(|element| !element.events.is_empty());
        content.sending.extend(elements.map(|element| element.site));
        content
    }

    pub(crate) fn sends(&self, site: Site) -> bool {
        self.sending.contains(&site)
    }

    pub(crate) fn dispatches_at(&self, site: Site) -> impl Iterator<Item = &Dispatch<'a>> {
        self.dispatched.get(&site).into_iter().flatten().map(|&id| &self.dispatches[id])
    }

    pub(crate) fn has_script(&self) -> bool {
        !self.scripted.is_empty()
    }

    /// Whether `site` may write a variable that `is_wanted` picks.
    pub(crate) fn writes(&self, site: Site, is_wanted: impl Fn(VariableId) -> bool) -> bool {
        self.scripted.contains(&site)
            || self.written.get(&site).is_some_and(|written| written.iter().copied().any(is_wanted))
    }

    /// Whether `site` may cancel `send`.
    pub(crate) fn cancels(&self, site: Site, send: &Send) -> bool {
        self.cancels.get(&site).into_iter().flatten().any(|id| match id {
            Either::Fixed(id) => send.id.as_ref().is_some_and(|own| own.as_str() == id.as_str()),
            Either::Computed(_) => send.id.is_some() || send.id_location.is_some(),
        })
    }

    fn walk(
        &mut self,
        chart: &'a Chart,
        block: &'a Block,
        site: Site,
        is_conditional: bool,
        calls: &mut Vec<(Span, DispatchId)>,
    ) {
        for action in block {
            match &action.kind {
                ActionKind::Raise(name) => {
                    self.add(Dispatch { site, name: Some(name), send: None, is_conditional });
                }
                ActionKind::Send(id) => {
                    let send = &chart.document.sends[*id];
                    let name = send.fixed_event();
                    self.add(Dispatch { site, name, send: Some(send), is_conditional });
                }
                ActionKind::Cancel(id) => self.cancels.entry(site).or_default().push(id),
                ActionKind::Generate(_) | ActionKind::Call(_) => {
                    calls.push((action.span, self.dispatches.len()));
                }
                ActionKind::If(branches) => {
                    for (_, branch) in branches {
                        self.walk(chart, branch, site, true, calls);
                    }
                }
                ActionKind::Foreach { body, .. } => self.walk(chart, body, site, true, calls),
                ActionKind::Assign { .. }
                | ActionKind::Script(_)
                | ActionKind::Log { .. }
                | ActionKind::Utter(_)
                | ActionKind::EnterChat(_) => {}
            }
        }
    }

    fn add(&mut self, dispatch: Dispatch<'a>) {
        self.sending.insert(dispatch.site);
        self.dispatched.entry(dispatch.site).or_default().push(self.dispatches.len());
        self.dispatches.push(dispatch);
    }
}
