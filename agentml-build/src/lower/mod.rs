//! The fifth pass: types, names, storage and tables, which is all that the generated code needs.

pub(crate) mod blocks;
pub(crate) mod chats;
pub(crate) mod events;
pub(crate) mod interface;
mod mismatches;
pub(crate) mod names;
pub(crate) mod notation;
mod prefix;
pub(crate) mod shape;
pub(crate) mod tables;
pub(crate) mod types;
pub(crate) mod typing;
pub(crate) mod variables;

use serde_json::Value as Json;

use self::chats::ChatPlan;
use self::events::{EventPlan, Sender};
use self::interface::{HostFunction, OutputData};
use self::names::{Namer, type_name};
use self::shape::Variant;
use self::tables::Tables;
use self::types::Types;
use self::typing::Typing;
use self::variables::VariablePlan;
use crate::analysis::calls::{CallSite, Calls};
use crate::analysis::logic::stored_form;
use crate::analysis::{Analysis, Facts, Graph, Privacy};
use crate::check::{Proofs, Proved};
use crate::diagnostic::{Code, Diagnostic, Finding, Level, Report};
use crate::parse::syntax::{DocumentId, ExprId};
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::Kind;
use crate::resolve::schema::{SchemaId, Schemas, walk};
use crate::resolve::{Chart, MAX_ITEMS};
use crate::source::Sources;

pub(crate) struct Plan<'a> {
    /// The root chart comes first.
    pub(crate) charts: Vec<ChartPlan<'a>>,
    pub(crate) analysis: &'a Analysis<'a>,
    pub(crate) proofs: &'a Proofs,
    pub(crate) schemas: &'a Schemas,
    pub(crate) calls: &'a Calls<'a>,
    pub(crate) types: Types,
    pub(crate) host: Vec<HostFunction>,
    pub(crate) senders: Vec<Sender>,
    pub(crate) outputs: Vec<Variant<(String, OutputData)>>,
}

pub(crate) struct ChartPlan<'a> {
    pub(crate) chart: &'a Chart,
    pub(crate) facts: &'a Facts,
    pub(crate) graph: &'a Graph<'a>,
    pub(crate) calls: &'a [CallSite<'a>],
    pub(crate) policies: &'a [Proved],
    pub(crate) privacy: Privacy,
    pub(crate) state_variants: Vec<String>,
    pub(crate) events: Vec<EventPlan>,
    pub(crate) variables: Vec<VariablePlan>,
    pub(crate) variable_types: Vec<Type>,
    pub(crate) tables: Tables<'a>,
    pub(crate) prefix: String,
    pub(crate) chats: Vec<ChatPlan>,
}

impl ChartPlan<'_> {
    pub(crate) fn typing<'a>(&'a self, types: &'a Types) -> Typing<'a> {
        Typing {
            chart: self.chart,
            facts: self.facts,
            types,
            events: &self.events,
            variables: &self.variable_types,
        }
    }

    /// The schema of a variable that a model fills, and its notation, unless any text will do.
    pub(crate) fn content_schema(
        &self,
        location: ExprId,
        schemas: &Schemas,
    ) -> Option<(SchemaId, String)> {
        let Kind::Variable(variable) = self.chart.code[location].term.kind else { return None };
        let id = self.chart.variables[variable].schema?;
        let json = &schemas[id].json;
        let is_any_text = |(keyword, value): (&String, &Json)| {
            walk::is_annotation(keyword) || (keyword == "type" && value == "string")
        };
        let description =
            json["description"].as_str().map(|text| format!(" /* {text} */")).unwrap_or_default();
        (!json.as_object()?.iter().all(is_any_text))
            .then(|| (id, notation::notation(json) + &description))
    }

    /// What checkpoints and lock files know a limit's `sum` by. Spacing does not change it.
    pub(crate) fn sum_name(&self, sum: ExprId) -> String {
        let mut reads = Vec::new();
        let form = stored_form(&self.chart.code[sum].term, &mut reads);
        reads
            .into_iter()
            .fold(form, |name, own| format!("{name} {}", self.chart.variables[own].name))
    }

    /// The error for a build without the `script` feature, if the chart needs it.
    pub(crate) fn script_error(&self, sources: &Sources) -> Option<Diagnostic> {
        let (span, what) = self.facts.script.as_ref()?;
        let mut finding = Finding::new(
            Level::Error,
            Code::NeedsScript,
            *span,
            format!("{what} needs the `script` feature"),
        );
        finding.help(r#"turn it on in Cargo.toml: agentml-runtime = { version = "0.1", features = ["script"] }"#);
        Some(finding.draw(sources))
    }

    /// Marks the events whose payloads some expression or transition cannot use in their typed form.
    fn mark_dynamic_events(&mut self, types: &Types) {
        let (chart, typing) = (self.chart, self.typing(types));
        let expressions = chart.document.expressions.iter().zip(&chart.code);
        let untyped = expressions
            .filter(|(expression, code)| typing.reads_dynamically(&code.term, expression.site));
        let read =
            untyped.flat_map(|(expression, _)| self.facts.reach[&expression.site].events(chart));
        let checked =
            self.tables.transitions.iter().enumerate().filter(|(_, row)| row.must_fit.is_some());
        let all = self.facts.script.is_some()
            || chart
                .document
                .invokes
                .iter()
                .any(|invoke| invoke.autoforward || !invoke.finalize.is_empty());
        let dynamic: Vec<_> = read
            .chain(checked.flat_map(|(id, _)| chart.events.matched(id)))
            .chain((0..self.events.len()).filter(|_| all))
            .collect();
        for event in dynamic {
            self.events[event].dynamic = true;
        }
    }
}

pub(crate) fn lower<'a>(
    analysis: &'a Analysis<'a>,
    proofs: &'a Proofs,
    report: &mut Report,
) -> Plan<'a> {
    let (schemas, calls) = (analysis.schemas, &analysis.calls);
    let mut types = Types::new();
    let senders = events::senders(&analysis.charts[0], &analysis.facts[0], &mut types);
    let host_names = interface::claim_names(calls, &mut types);
    let charts: Vec<_> = (0..analysis.charts.len())
        .map(|id| lower_chart(id, analysis, &proofs.of_states[id], &mut types, report))
        .collect();
    let host = interface::host(&charts, &host_names, schemas, &mut types, report);
    types.name_definitions();
    let outputs = charts[0].outputs(&types);
    Plan { charts, analysis, proofs, schemas, calls, types, host, senders, outputs }
}

fn lower_chart<'a>(
    id: DocumentId,
    analysis: &'a Analysis<'a>,
    policies: &'a [Proved],
    types: &mut Types,
    report: &mut Report,
) -> ChartPlan<'a> {
    let (chart, facts, schemas) = (&analysis.charts[id], &analysis.facts[id], analysis.schemas);
    let (calls, privacy) = (analysis.calls.in_chart(id), Privacy::of(id, analysis));
    let type_prefix = if id == 0 { String::new() } else { type_name(&chart.name) };
    let events = events::plan(id, analysis, &type_prefix, types, report);
    let variables =
        variables::plan(chart, facts.script.is_some(), &type_prefix, schemas, types, report);
    let variable_types = variables::infer(
        Typing { chart, facts, types, events: &events, variables: &[] },
        id,
        &analysis.calls,
        &variables,
    );

    let can_block = calls.iter().any(CallSite::blocks);
    let tables = tables::plan(chart, &variables, policies, schemas, can_block);
    for (span, _) in tables.blocks().filter_map(|block| block.get(MAX_ITEMS)) {
        report.error(Code::Limit, *span, format!("one handler has at most {MAX_ITEMS} elements"));
    }
    let mut namer = Namer::default();
    let state_variants = chart
        .states
        .ids
        .iter()
        .map(|id| if id.is_empty() { String::new() } else { namer.unique(type_name(id)) })
        .collect();
    let prefix = if calls.iter().any(|call| call.generate().is_some() && !call.is_of_chat()) {
        prefix::prefix(chart, facts, &privacy, schemas)
    } else {
        String::new()
    };
    let mut plan = ChartPlan {
        chart,
        facts,
        graph: &analysis.graphs[id],
        calls,
        policies,
        chats: chats::plan(id, analysis, &privacy),
        privacy,
        state_variants,
        events,
        variables,
        variable_types,
        tables,
        prefix,
    };
    plan.mark_dynamic_events(types);
    mismatches::check(id, plan.typing(types), analysis, report);
    plan
}
