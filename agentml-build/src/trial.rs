//! What `agentml run` and `agentml dev` need of a document.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use quote::{format_ident, quote};

use crate::analysis::calls::CallSite;
use crate::diagnostic::{PathStep, Report};
use crate::emit::{self, Module};
use crate::lower::Plan;
use crate::outline::Outline;
use crate::parse::is_built_in;
use crate::parse::syntax::{Provider, Site};
use crate::source::{Sources, Span};

/// A document, ready to be drawn, and to be run unless it has errors.
#[derive(Debug)]
pub struct Trial {
    /// Its root chart.
    pub outline: Outline,
    /// What can be built.
    pub program: Option<TrialProgram>,
    places: HashMap<Span, Place>,
}

/// A document's module, and what that needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrialProgram {
    /// The module, which is called `agent`.
    pub code: String,
    /// The features of the runtime that it needs, besides the default ones.
    pub features: BTreeSet<&'static str>,
    /// The provider of each call to a model, where the document names one.
    pub providers: BTreeSet<Option<&'static str>>,
    /// Whether a session of it needs a host.
    pub has_host: bool,
    /// The names of the tools, host functions and elements that it calls.
    pub calls: BTreeMap<String, TrialArguments>,
}

/// The names of a call's arguments.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TrialArguments {
    /// All of them, if that is known.
    pub all: Option<Vec<String>>,
    /// Those of a host function's that are private.
    pub private: Vec<String>,
    /// Whether they go to a child chart, which makes calls of its own.
    pub is_chart: bool,
}

/// A part of an [`Outline`], by its position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// A state.
    State(usize),
    /// A transition, which may be a tool's.
    Transition(usize),
}

impl Trial {
    pub(crate) fn of(plan: &Plan<'_>, sources: &Sources, report: &mut Report) -> Self {
        let is_sound = |report: &Report| report.errors().next().is_none();
        Self {
            outline: Outline::of(&plan.charts[0], plan.schemas, sources),
            program: is_sound(report)
                .then(|| program(plan, sources, report))
                .filter(|_| is_sound(report)),
            places: places(plan),
        }
    }

    /// Where in the root chart a step of a policy's path is, if it is there.
    pub fn place(&self, step: &PathStep) -> Option<Place> {
        self.places.get(&step.span).copied()
    }
}

fn places(plan: &Plan<'_>) -> HashMap<Span, Place> {
    let (root, mut places) = (&plan.charts[0], HashMap::new());
    let document = &root.chart.document;
    let transitions = || document.transitions.iter().enumerate();
    let of_tools: HashMap<_, _> =
        transitions().filter_map(|(id, own)| Some((own.tool?, id))).collect();
    for call in root.calls {
        let place = match call.site {
            Site::Tool(tool) => of_tools.get(&tool).copied().map(Place::Transition),
            Site::Transition(transition) => Some(Place::Transition(transition)),
            _ => None,
        };
        places.insert(call.span, place.unwrap_or(Place::State(call.state)));
    }
    places.extend(
        document.states.iter().enumerate().map(|(id, state)| (state.span, Place::State(id))),
    );
    places.extend(transitions().map(|(id, transition)| (transition.span, Place::Transition(id))));
    places
}

fn program(plan: &Plan<'_>, sources: &Sources, report: &mut Report) -> TrialProgram {
    let module = Module { visibility: quote!(pub), name: format_ident!("agent") };
    let sites = || plan.calls.all().iter();
    let elements = || sites().filter_map(CallSite::element);

    let namespaces = ["mcp", "memory"].into_iter();
    let namespaces =
        namespaces.filter(|&namespace| elements().any(|call| call.namespace == namespace));
    let script = plan.charts.iter().any(|chart| chart.facts.script.is_some()).then_some("script");

    let tools = sites()
        .filter_map(|call| Some((call.tool?.0.name.to_string(), call.fixed_child().is_some())));
    let mut calls = BTreeMap::new();
    for (name, is_chart) in tools.chain(elements().map(|call| (call.function(), false))) {
        let new = TrialArguments { is_chart, ..TrialArguments::default() };
        calls.entry(name).or_insert(new).is_chart &= is_chart;
    }
    calls.extend(plan.host.iter().map(|function| {
        let private = function.args.iter().filter(|field| field.private);
        let is_whole = function.other_args.is_none() && !function.has_args_type;
        let all = is_whole.then(|| function.args.iter().map(|field| field.key.clone()).collect());
        (
            function.src.clone(),
            TrialArguments {
                all,
                private: private.map(|field| field.key.clone()).collect(),
                is_chart: false,
            },
        )
    }));
    TrialProgram {
        code: emit::emit(plan, &module, sources, report).to_string(),
        features: namespaces.chain(script).collect(),
        providers: sites()
            .filter_map(CallSite::generate)
            .map(|own| own.provider.map(Provider::name))
            .collect(),
        has_host: !plan.host.is_empty() || elements().any(|call| !is_built_in(&call.namespace)),
        calls,
    }
}
