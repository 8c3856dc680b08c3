//! The static tables, and the implementation of the runtime's `Chart` that points to them.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::actions::provider;
use super::common::{former_names, ident, number, option, schema_name};
use crate::analysis::Trigger;
use crate::analysis::calls::CallSite;
use crate::lower::blocks::Instructions;
use crate::lower::interface::OutputData;
use crate::lower::tables::Route;
use crate::parse::syntax::{Kind, Piece, ROOT, StateId, TransitionId};
use crate::resolve::code::term;
use crate::source::one_line;

fn state_list(states: impl IntoIterator<Item = StateId>) -> TokenStream {
    let states = states.into_iter().map(number);
    quote!(&[#(#states),*])
}

fn bits(states: impl IntoIterator<Item = StateId>) -> TokenStream {
    let states = state_list(states);
    quote!(Bits::of(#states))
}

fn route(Route { enter, histories }: &Route) -> TokenStream {
    let (enter, histories) =
        (enter.iter().copied().map(number), histories.iter().copied().map(number));
    quote!(Route { enter: States::of(&[#(#enter),*]), histories: &[#(#histories),*] })
}

impl Emitter<'_> {
    pub(super) fn tables(self) -> TokenStream {
        let document = &self.chart.chart.document;
        let (state_count, transition_count) = (document.states.len(), document.transitions.len());
        let states: Vec<_> = (0..state_count).map(|state| self.state_row(state)).collect();
        let state_code = (0..state_count).map(|state| self.state_code(state));
        let transitions: Vec<_> =
            (0..transition_count).map(|transition| self.transition_row(transition)).collect();
        let (set, width, histories) =
            (self.set_type(), self.chart.tables.width, document.histories.len());
        let history_words = histories.div_ceil(64).max(1);
        let (init, output) = if self.id == 0 {
            (quote!(super::Init), quote!(super::Output))
        } else {
            (quote!(()), quote!(()))
        };
        let (root, variables, blank_data, conversions) =
            (self.root_table(), self.variable_table(), self.blank_data(), self.event_conversions());
        // Only now has every row been written, and with it every function.
        let (functions, child) = (self.functions.statics(), self.functions.child_method());
        let assign_methods = self.functions.assign_methods();
        quote! {
            type States = #set;

            impl __agentml::Chart for Chart {
                type State = State;
                type Event = Event;
                type Data = Data;
                type Init = #init;
                type Output = #output;
                type Set = States;
                type Slots = [TransitionId; #width];
                type Histories = [States; #histories];
                type HistorySet = Bits<#history_words>;
                const TABLES: &'static Tables = &TABLES;
                const CODE: &'static Code<Self> = &CODE;

                fn blank_data() -> Data { #blank_data }
                #conversions
                #assign_methods
                #child
            }

            #root

            /// The chart's transitions, in document order. The engine runs on this table.
            pub static TRANSITIONS: [__agentml::Transition<Chart>; #transition_count] = [#(#transitions),*];
            static STATES: [StateNode; #state_count] = [#(#states),*];
            static STATE_CODE: [StateCode<Chart>; #state_count] = [#(#state_code),*];
            #variables
            #(#functions)*
        }
    }

    /// A bit for every state, unless a list of the active ones is smaller.
    fn set_type(self) -> TokenStream {
        let words = self.chart.chart.document.states.len().div_ceil(64);
        let most = self.chart.tables.most_active;
        if words > 1 && most < 4 * words {
            quote!(List<#most, #words>)
        } else {
            quote!(Bits<#words>)
        }
    }

    fn root_table(self) -> TokenStream {
        let chart = self.chart.chart;
        let document = &chart.document;
        let (name, file, prefix) =
            (&chart.name, self.sources[document.file].name(), &self.chart.prefix);
        let histories = document.histories.iter().zip(&self.chart.tables.histories).map(|(history, row)| {
            let (parent, covers, default, actions) = (number(history.parent), bits(row.covers.iter().copied()), route(&row.default), self.block(&row.default_actions));
            let is_deep = history.deep;
            (quote!(History { parent: #parent, is_deep: #is_deep, default_actions: #actions }), quote!(HistoryCode { covers: #covers, default: #default }))
        });
        let (histories, history_code): (Vec<_>, Vec<_>) = histories.unzip();
        let events = chart.events.all.iter().zip(&self.chart.events).zip(&self.chart.privacy.events).map(|((event, plan), private)| {
            let (name, role, dynamic) = (&event.name, option(event.role.as_ref().map(|role| role.as_str())), plan.dynamic);
            let purpose = ident(&format!("{:?}", event.purpose));
            let schemas = event.schemas.iter().map(|(schema, _)| schema_name(*schema));
            quote!(EventInfo { name: #name, schemas: &[#(&#schemas),*], role: #role, dynamic: #dynamic, private: #private, purpose: EventPurpose::#purpose })
        });
        let (history_count, event_count) = (document.histories.len(), chart.events.all.len());
        let leaves =
            bits((0..document.states.len()).filter(|state| {
                matches!(document.states[*state].kind, Kind::Atomic | Kind::Final)
            }));
        let generates = || self.plan.calls.all().iter().filter_map(CallSite::generate);
        let providers = generates()
            .map(|generate| generate.provider)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(provider);
        let fetches = generates()
            .flat_map(|generate| &generate.prompt)
            .flat_map(Piece::shown)
            .any(|piece| matches!(piece, Piece::Fetch(_)));
        let (uses, functions) = (self.uses(), self.plan.host.iter().map(|function| &function.src));
        let elements = self.called_elements();
        let policies: Vec<_> =
            self.chart.policies.iter().map(|policy| self.policy(policy)).collect();
        let guarded_functions = self.guarded_functions();
        let (chats, has_chats) = (self.chats(), self.has_chats());
        let reasons = document.transitions.iter().enumerate().filter_map(|(id, transition)| {
            let (id, reason) = (number(id), self.pieces(transition.reason.as_ref()?));
            Some(quote!((#id, #reason)))
        });
        let (position, call_policies) = (number(self.id), self.call_policies());
        let (chat_count, private_outputs) = (chats.len(), self.private_outputs());
        let (dropped, own_events) = (former_names(&document.dropped), self.own_events());
        let (policy_count, script) =
            (policies.len(), option(self.is_script().then(|| quote!(|data| &data.__script))));
        quote! {
            const TABLES: Tables = Tables {
                name: #name, file: #file, number: #position, states: &STATES, histories: &HISTORIES, events: &EVENTS, variables: &VARIABLES,
                dropped: #dropped, own_events: &[#(#own_events),*], private_outputs: &[#(#private_outputs),*],
                prefix: PREFIX, providers: &[#(#providers),*], fetches: #fetches, functions: &[#(#functions),*],
                elements: &[#(#elements),*], policies: &POLICIES, guarded_functions: &[#(#guarded_functions),*],
                call_policies: &CALL_POLICIES, chats: &CHATS, has_chats: #has_chats, reasons: &[#(#reasons),*], code: &CODE,
            };
            const CODE: Code<Chart> = Code {
                states: &STATE_CODE, transitions: &TRANSITIONS, histories: &HISTORY_CODE, variables: &VARIABLE_CODE,
                exprs: &EXPRS, tests: &TESTS, actions: &ACTIONS, stores: &STORES, leaves: #leaves, script: #script, uses: #uses,
            };
            static POLICIES: [Policy; #policy_count] = [#(#policies),*];
            #call_policies
            static CHATS: [Chat; #chat_count] = [#(#chats),*];
            static PREFIX: &str = #prefix;
            static HISTORIES: [History; #history_count] = [#(#histories),*];
            static HISTORY_CODE: [HistoryCode<Chart>; #history_count] = [#(#history_code),*];
            static EVENTS: [EventInfo; #event_count] = [#(#events),*];
        }
    }

    /// The events that this chart raises or sends itself, and that a child sends to its parent. A computed one is `*`.
    fn own_events(self) -> BTreeSet<String> {
        let own = &self.chart.chart.document;
        let to_itself = own.sends.iter().filter(|send| send.may_reach_own_chart());
        let children = self.plan.charts.iter().skip(1).map(|child| &child.chart.document);
        let to_parent = children.flat_map(|child| &child.sends);
        let sends =
            to_itself.chain(to_parent.filter(|send| self.id == 0 && send.may_reach_other_charts()));
        let sent = sends.map(|send| send.fixed_event().map_or("*", |name| name.as_str()));
        own.raises.iter().map(|name| name.as_str()).chain(sent).map(str::to_owned).collect()
    }

    fn private_outputs(self) -> Vec<TokenStream> {
        let mut rows = Vec::new();
        for (state, data) in self.plan.outputs.iter().map(|own| &own.value).filter(|_| self.id == 0)
        {
            match data {
                OutputData::Fields(fields) => {
                    let keys = fields.iter().filter(|field| field.private).map(|field| &field.key);
                    rows.extend(keys.map(|key| quote!((#state, Some(#key)))));
                }
                OutputData::Value(_, true) => rows.push(quote!((#state, None))),
                OutputData::Value(_, false) | OutputData::None => {}
            }
        }
        rows
    }

    fn has_chats(self) -> bool {
        self.plan.charts.iter().any(|chart| !chart.chats.is_empty())
    }

    fn uses(self) -> TokenStream {
        let (chart, calls) = (self.chart.chart, self.chart.calls);
        let eventless =
            chart.document.transitions.iter().any(|transition| transition.events.is_empty());
        let history = !chart.document.histories.is_empty();
        let tables = &self.chart.tables;
        let guards = chart.document.transitions.iter().any(|transition| transition.cond.is_some())
            || tables.transitions.iter().any(|row| row.must_fit.is_some());
        // The root's block is the top level, which no transition enters.
        let on_entry = tables.states.iter().skip(1).any(|row| !row.on_entry.is_empty());
        let on_exit = tables.states.iter().any(|row| !row.on_exit.is_empty());
        let default_actions = tables.states.iter().any(|row| !row.initial_actions.is_empty())
            || tables.histories.iter().any(|row| !row.default_actions.is_empty());
        let (policies, orders) = (!self.chart.policies.is_empty(), self.has_orders());
        let chats = !self.chart.chats.is_empty() || (self.id == 0 && self.has_chats());
        let activities = policies || !calls.iter().all(CallSite::blocks);
        let blocking = calls.iter().any(CallSite::blocks);
        let mut terms = chart.code.iter().flat_map(|code| code.term.descendants());
        let system_objects = self.is_script()
            || terms.any(|term| matches!(term.kind, term::Kind::Event | term::Kind::Processors));
        quote!(Uses { eventless: #eventless, history: #history, guards: #guards, on_entry: #on_entry, on_exit: #on_exit, default_actions: #default_actions,
            activities: #activities, policies: #policies, orders: #orders, chats: #chats, blocking: #blocking, system_objects: #system_objects })
    }

    /// Fields that have their default are left out, which keeps the expansion readable.
    fn state_row(self, state: StateId) -> TokenStream {
        let (chart, row) = (self.chart.chart, &self.chart.tables.states[state]);
        let (node, id) = (&chart.document.states[state], &chart.states.ids[state]);
        let kind = ident(match node.kind {
            Kind::Atomic => "Atomic",
            Kind::Compound => "Compound",
            Kind::Parallel => "Parallel",
            Kind::Final => "Final",
        });
        let handler = |instructions: &Instructions<'_>, arms| {
            (!instructions.is_empty()).then(|| self.handler(state, instructions, arms))
        };
        let some = |tokens: TokenStream| quote!(Some(#tokens));
        let invokes: Vec<_> = chart
            .document
            .invokes
            .iter()
            .zip(&chart.item_results)
            .filter(|(invoke, _)| invoke.state == state)
            .map(|(invoke, item_result)| self.invoke(invoke, *item_result))
            .collect();
        let optional = [
            ("was", (!node.was.is_empty()).then(|| former_names(&node.was))),
            ("evented", row.evented.map(|first| option(Some(number(first))))),
            ("eventless", row.eventless.map(|first| option(Some(number(first))))),
            ("on_entry", handler(&row.on_entry, &self.functions.entry_arms)),
            ("on_exit", handler(&row.on_exit, &self.functions.exit_arms)),
            (
                "initial_actions",
                (!row.initial_actions.is_empty()).then(|| self.block(&row.initial_actions)),
            ),
            ("invokes", (!invokes.is_empty()).then(|| quote!(&[#(#invokes),*]))),
            ("done", row.can_complete.then(|| some(self.name(&format!("done.state.{id}"))))),
            (
                "done_data",
                node.done_data
                    .as_ref()
                    .map(|data| self.payload(data))
                    .map(|data| quote!(Some(&#data))),
            ),
        ];
        let (names, values): (Vec<_>, Vec<_>) =
            optional.into_iter().filter_map(|(name, value)| Some((ident(name), value?))).unzip();
        let (parent, end, line) =
            (number(node.parent), number(node.end), self.sources.line(node.span));
        quote!(StateNode { id: #id, kind: Kind::#kind, parent: #parent, end: #end, line: #line, #(#names: #values,)* ..StateNode::BLANK })
    }

    fn state_code(self, state: StateId) -> TokenStream {
        let variant = option((state != ROOT).then(|| self.state(state)));
        let initial = match self.chart.chart.document.states[state].kind {
            Kind::Compound | Kind::Parallel => route(&self.chart.tables.states[state].initial),
            Kind::Atomic | Kind::Final => quote!(Route::NONE),
        };
        quote!(StateCode { state: #variant, initial: #initial })
    }

    fn transition_row(self, id: TransitionId) -> TokenStream {
        let (chart, row) = (self.chart.chart, &self.chart.tables.transitions[id]);
        let transition = &chart.document.transitions[id];
        let descriptors = chart.events.descriptors[id].iter().map(|descriptor| {
            let (text, first, end) = (
                descriptor.text.as_str(),
                number(descriptor.events.start),
                number(descriptor.events.end),
            );
            quote!(Descriptor { text: #text, first: #first, end: #end })
        });
        let guard = option(transition.cond.map(|cond| self.test_fn(cond)));
        let cond = option(
            transition.cond.map(|cond| one_line(chart.document.expressions[cond].text.as_str())),
        );
        let targets =
            chart.states.targets[id].iter().map(|target| self.state(target.state(&chart.document)));
        let (source, next) = (number(transition.source), option(row.next.map(number)));
        let [first_exit, end_exit] = [row.exits.start, row.exits.end].map(number);
        let must_fit = option(row.must_fit.map(schema_name).map(|schema| quote!(&#schema)));
        let (route, actions, line) =
            (route(&row.route), self.block(&row.actions), self.sources.line(transition.span));
        let takes_input = self.chart.facts.triggers[id] == Trigger::Host;
        let is_direct = row.is_direct;
        quote! {
            __agentml::Transition {
                node: TransitionNode {
                    source: #source, descriptors: &[#(#descriptors),*], cond: #cond, actions: #actions, takes_input: #takes_input, line: #line,
                },
                next: #next, must_fit: #must_fit, guard: #guard, targets: &[#(#targets),*], exits: #first_exit..#end_exit, route: #route,
                is_direct: #is_direct,
            }
        }
    }
}
