//! The last pass: a plan to Rust. It writes types, tables and expressions, and no logic.
//!
//! Public items name everything by its full path, since an event may be called `result` or `option`.

mod actions;
mod call_policies;
mod chats;
mod common;
mod data;
mod events;
mod extensions;
mod functions;
mod interface;
pub(crate) mod lints;
mod module;
mod native;
mod overview;
mod policies;
mod schema_types;
mod script;
mod states;
mod tables;
mod writes;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use self::common::{doc, schema_name};
use self::functions::Functions;
pub use self::module::Module;
use crate::diagnostic::{Code, Report};
use crate::lower::{ChartPlan, Plan};
use crate::outline::Outline;
use crate::parse::syntax::{DocumentId, ROOT};
use crate::source::Sources;

/// The module for a plan, with this name and visibility.
pub(crate) fn emit(
    plan: &Plan<'_>,
    Module { visibility, name }: &Module,
    sources: &Sources,
    report: &mut Report,
) -> TokenStream {
    let functions: Vec<_> = plan.charts.iter().map(|_| Functions::default()).collect();
    let emitter = |id: DocumentId| Emitter {
        plan,
        id,
        chart: &plan.charts[id],
        functions: &functions[id],
        sources,
    };
    let root = emitter(0);
    let types = schema_types::emit(&plan.types).unwrap_or_else(|error| {
        report.error(
            Code::Unsupported,
            root.chart.chart.document.states[ROOT].span,
            format!("the types of the schemas could not be laid out: {error}"),
        );
        TokenStream::new()
    });
    let schemas = plan.schemas.iter().enumerate().map(|(id, schema)| {
        let (name, schema) = (schema_name(id), common::runtime_schema(&schema.json));
        quote!(pub(super) static #name: Schema = #schema;)
    });
    let children = (1..plan.charts.len()).map(|id| {
        let (name, items) = (format_ident!("chart_{id}"), emitter(id).chart_items());
        quote! {
            mod #name {
                use super::*;
                #items
            }
        }
    });
    let description = root.chart.chart.document.states[ROOT].description.as_deref();
    let doc = doc(description, &format!("The agent `{}`.", root.chart.chart.name));
    let overview = overview::overview(&Outline::of(root.chart, plan.schemas, sources));
    let (items, senders, init, output, host) =
        (root.chart_items(), root.senders(), root.init(), root.output(), root.host());
    let features = root.feature_checks();
    let mut body = quote! {
            #features
            /// One conversation with this chart. It does no I/O.
            pub type Machine = __agentml::Machine<Chart>;
            __agentml::__private::if_session! {
                /// One running conversation with this chart.
                pub type Session = __agentml::Session<Chart>;
            }
            pub use self::tables::TRANSITIONS;

            #items
            #senders
            #init
            #output
            #host
            #types

            mod schemas {
                use super::__agentml::{self, __private::Schema};
                #(#schemas)*
            }
            #(#children)*
    };
    if let Some(error) = plan.charts.iter().find_map(|chart| chart.script_error(sources)) {
        let error = error.to_string().replacen("error", "", 1);
        body = quote!(__agentml::__private::require_script! { #error; #body });
    }
    let excused = lints::in_any_module();
    quote! {
        #doc
        #overview
        #excused
        #visibility mod #name {
            __agentml_runtime!();
            #body
        }
    }
}

/// Writes one chart. Its methods are spread over this module's files by what they write.
#[derive(Clone, Copy)]
struct Emitter<'a> {
    plan: &'a Plan<'a>,
    id: DocumentId,
    chart: &'a ChartPlan<'a>,
    functions: &'a Functions,
    sources: &'a Sources,
}

impl Emitter<'_> {
    fn chart_items(self) -> TokenStream {
        let (state, event, data, tables) =
            (self.state_enum(), self.event_enum(), self.data_struct(), self.tables());
        quote! {
            /// This chart, as the runtime's generic types take it.
            #[derive(Debug, Clone, Copy)]
            pub enum Chart {}

            #state
            #event
            #data

            mod tables {
                use super::__agentml::{self, __private::*, serde_json};
                use super::{Chart, Data, Event, State, schemas::*};
                type Cx = Context<Chart>;
                #tables
            }
        }
    }
}
