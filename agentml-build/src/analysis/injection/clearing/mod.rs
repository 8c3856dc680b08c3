//! When a value is trusted again: a check has made it equal to a trusted one, or has shown that its model had
//! seen nothing untrusted.
//!
//! A *doubt* is the flow by which untrusted text can get into a value. A value has none if nothing untrusted
//! reaches it, or if a *premise*, a test that is known to have passed, pins it down.

mod pinning;

use std::cell::{Cell, RefCell};

use self::pinning::forces;
use super::path::Path;
use super::vouching::unseen_params;
use super::{Injection, Tainted, Vouching};
use crate::analysis::Analysis;
use crate::analysis::call_routes::{Route, tool_premises};
use crate::analysis::certain::Certain;
use crate::analysis::hazards::Lines;
use crate::analysis::values::Place;
use crate::parse::syntax::{Condition, DocumentId, Each, ExprId, LetValue};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, Term, VariableId};

/// How many values one question may look at. Checks can compare arguments with one another in any order.
const MAX_VISITS: usize = 2000;

pub(crate) struct Clearing<'a, 'c> {
    analysis: &'a Analysis<'a>,
    injection: &'c Injection,
    certain: &'c Certain<'a>,
    id: DocumentId,
    /// The tool whose call is being judged.
    tool: Option<usize>,
    premises: Vec<(&'a Term, bool)>,
    /// Whether a script can change what a comparison means, or a value between a test and the call.
    pub(crate) is_tampered_with: bool,
    /// Set while a value is judged under a true `Untainted()`, when its own model's words are trusted.
    is_untainted: Cell<bool>,
    open: RefCell<Vec<(Path, bool)>>,
    visits: Cell<usize>,
}

impl<'a, 'c> Clearing<'a, 'c> {
    pub(crate) fn new(
        injection: &'c Injection,
        (id, tool): (DocumentId, Option<usize>),
        premises: Vec<(&'a Term, bool)>,
        analysis: &'a Analysis<'a>,
        certain: &'c Certain<'a>,
    ) -> Self {
        let chart = &analysis.charts[id];
        let is_tampered_with =
            injection.tampered[id] || tool.is_some_and(|own| chart.may_alter_before_call(own));
        let (is_untainted, open, visits) = Default::default();
        Self {
            analysis,
            injection,
            certain,
            id,
            tool,
            premises,
            is_tampered_with,
            is_untainted,
            open,
            visits,
        }
    }

    /// For the case that no approval of the call is needed, as its `waivers` are all true.
    pub(crate) fn of_route(
        injection: &'c Injection,
        route: &Route<'a>,
        waivers: Vec<ExprId>,
        analysis: &'a Analysis<'a>,
        certain: &'c Certain<'a>,
    ) -> Self {
        let premises = route.premises(&analysis.charts[route.chart], waivers.into_iter());
        Self::new(injection, (route.chart, route.tool()), premises, analysis, certain)
    }

    /// How untrusted text can get into `value`, a part of a call's arguments, past the call's own checks and
    /// approvals. The guards on the way to the call are left aside.
    pub(crate) fn doubt_call(
        injection: &'c Injection,
        route: &Route<'a>,
        value: &Term,
        analysis: &'a Analysis<'a>,
        certain: &'c Certain<'a>,
    ) -> Option<Lines> {
        let with = |waivers| Self::of_route(injection, route, waivers, analysis, certain);
        let unseen = || {
            let params = unseen_params(route, value, analysis);
            params.iter().find_map(|param| with(Vec::new()).doubt(param))
        };
        match injection.vouching(route, analysis) {
            Vouching::Always => unseen(),
            Vouching::Unless(waivers) => with(waivers).doubt_argument(route, value).or_else(unseen),
        }
    }

    /// Whether all that the model writes for a tool is trusted by the time that its call is made.
    pub(super) fn clears_all_of(
        tool: usize,
        injection: &'c Injection,
        id: DocumentId,
        analysis: &'a Analysis<'a>,
        certain: &'c Certain<'a>,
    ) -> bool {
        let chart = &analysis.charts[id];
        let (own, resolved) = (&chart.document.tools[tool], &chart.chats.tools[tool]);
        // A script in a check can keep the arguments of a call that is then refused.
        if chart.may_alter_before_call(tool) {
            return false;
        }
        let Vouching::Unless(waivers) = injection.vouching_for_tool(id, own, analysis) else {
            return true;
        };
        let premises = tool_premises(chart, tool, usize::MAX, waivers.into_iter());
        let clearing = Self::new(injection, (id, Some(tool)), premises, analysis, certain);
        let args = &chart.code[own.args].term;
        clearing.is_chosen_freely()
            || (!resolved.takes_other_arguments
                && resolved.written.iter().all(|name| clearing.doubt(&args.member(name)).is_none()))
    }

    fn chart(&self) -> &'a Chart {
        &self.analysis.charts[self.id]
    }

    fn tainted(&self) -> &'c Tainted {
        let chat = self.tool.and_then(|tool| self.chart().chats.tools[tool].chat);
        let by_others = chat.filter(|_| self.is_untainted.get());
        by_others
            .map_or(&self.injection.tainted, |chat| &self.injection.by_others[&(self.id, chat)])
    }

    /// How the tool's model can have seen something untrusted.
    pub(crate) fn exposure(&self) -> Option<&'c Lines> {
        self.injection
            .exposed_tools
            .get(&(self.id, self.tool?))
            .filter(|_| !self.is_untainted.get())
    }

    /// Whether the model is sure to have seen nothing untrusted when the call is made.
    pub(crate) fn is_chosen_freely(&self) -> bool {
        let is_untainted = |term: &Term, holds| holds && matches!(term.kind, Kind::Untainted);
        self.exposure().is_none()
            || self.premises.iter().any(|&(term, holds)| forces(term, holds, &mut { is_untainted }))
    }

    /// How untrusted text can get into the value of `term`, if no premise rules that out.
    pub(crate) fn doubt(&self, term: &Term) -> Option<Lines> {
        self.visits.set(0);
        self.doubt_of(term)
    }

    /// As [`Self::doubt`], for a part of the arguments of `route`.
    pub(crate) fn doubt_argument(&self, route: &Route<'_>, value: &Term) -> Option<Lines> {
        if self.is_filtered(route, value) {
            return None;
        }
        self.doubt(value).or_else(|| self.unnamed_doubt(route, value))
    }

    /// How such a part can get untrusted text other than from the variables that it names. No check clears that.
    pub(crate) fn unnamed_doubt(&self, route: &Route<'_>, value: &Term) -> Option<Lines> {
        let (chart, each) = (self.chart(), route.call.each());
        let uses_item = |each: &&Each| {
            chart.code[each.item]
                .term
                .variables()
                .any(|item| value.variables().any(|it| it == item))
        };
        let list = each.filter(uses_item).map(|each| each.items);
        let has_part = |id: &ExprId| {
            let whole = chart.code[*id].term.span;
            value.descendants().any(|part| whole.contains(part.span))
        };
        let reads_more = |id: &ExprId| {
            let mut parts = chart.code[*id].term.descendants();
            parts.any(|it| {
                matches!(it.kind, Kind::Event | Kind::EventName | Kind::Payload | Kind::Opaque(_))
            }) || self.is_tampered_with
        };
        let expressions =
            route.call.arguments.iter().map(|argument| argument.value).filter(has_part);
        expressions
            .chain(list)
            .filter(reads_more)
            .find_map(|id| self.tainted().flow_into(self.id, id, self.analysis))
    }

    fn doubt_of(&self, term: &Term) -> Option<Lines> {
        term.reads().into_iter().find_map(|(read, _)| self.doubt_path(&Path::of(read)?))
    }

    /// As [`Self::doubt`], for a whole expression, which can also read what it does not name.
    fn doubt_expression(&self, expression: ExprId) -> Option<Lines> {
        let is_unseen = self.is_tampered_with;
        let unseen = || self.tainted().flow_into(self.id, expression, self.analysis);
        self.doubt_of(&self.chart().code[expression].term).or_else(|| is_unseen.then(unseen)?)
    }

    fn doubt_path(&self, path: &Path) -> Option<Lines> {
        let case = (path.clone(), self.is_untainted.get());
        self.visits.update(|visits| visits + 1);
        // A value cannot vouch for itself.
        if self.open.borrow().contains(&case) || self.visits.get() > MAX_VISITS {
            return Some(self.exposure().cloned().unwrap_or_default());
        }
        self.open.borrow_mut().push(case);
        let place = Place::Variable(self.id, path.variable);
        let by_script =
            || self.is_tampered_with.then(|| self.tainted().flow_to(place, self.analysis))?;
        let doubt = self.origin(path).or_else(by_script).filter(|_| !self.pins(path));
        self.open.borrow_mut().pop();
        doubt
    }

    /// How `path` can be untrusted, if no premise is about it.
    fn origin(&self, path: &Path) -> Option<Lines> {
        let (chart, place) = (self.chart(), Place::Variable(self.id, path.variable));
        let Some(local) = chart.variables[path.variable].local else {
            return self.tainted().flow_to(place, self.analysis);
        };
        let tool = &chart.document.tools[local.tool];
        let mut params = tool.callee.invoke.params.iter();
        match (self.let_value(path.variable), path.keys.first()) {
            // In a tool's content, what its checks have cleared is in the flows already.
            _ if self.tool != Some(local.tool) => {
                let own = params.filter(|_| local.location == tool.args);
                let mut own = own
                    .filter(|(name, _)| path.keys.first().is_none_or(|key| key == name.as_str()));
                let by_param = own.find_map(|(_, value)| {
                    self.tainted().flow_into(self.id, *value, self.analysis)
                });
                by_param.or_else(|| self.tainted().flow_to(place, self.analysis))
            }
            (Some(value), _) => self.doubt_expression(value),
            _ if local.location != tool.args => self.tainted().flow_to(place, self.analysis),
            (_, Some(key)) => match params.rfind(|(name, _)| name.as_str() == key) {
                Some((_, value)) => self.doubt_expression(*value),
                None => self.exposure().cloned(),
            },
            (_, None) => {
                let (resolved, args) =
                    (&chart.chats.tools[local.tool], &chart.code[tool.args].term);
                let names = resolved
                    .written
                    .iter()
                    .map(String::as_str)
                    .chain(params.map(|(name, _)| name.as_str()));
                let others = self.exposure().filter(|_| resolved.takes_other_arguments).cloned();
                others.or_else(|| {
                    names.into_iter().find_map(|name| self.doubt_of(&args.member(name)))
                })
            }
        }
    }

    /// What `variable` is computed from, if it is such a let of the tool.
    fn let_value(&self, variable: VariableId) -> Option<ExprId> {
        let local =
            self.chart().variables[variable].local.filter(|own| Some(own.tool) == self.tool)?;
        self.chart().document.tools[local.tool].conditions.iter().find_map(|own| match own {
            Condition::Let { location, value: LetValue::Computed(value) } => {
                (*location == local.location).then_some(*value)
            }
            _ => None,
        })
    }
}
