#[allow(
    warnings,
    dead_code,
    missing_copy_implementations,
    non_camel_case_types,
    non_snake_case,
    unreachable_patterns,
    unreachable_pub,
    unused_braces,
    unused_imports,
    unused_mut,
    unused_parens,
    unused_qualifications,
    unused_variables,
    variant_size_differences
)]
#[allow(
    clippy::absolute_paths,
    clippy::arbitrary_source_item_ordering,
    clippy::as_conversions,
    clippy::doc_paragraphs_missing_punctuation,
    clippy::empty_structs_with_brackets,
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    clippy::implicit_return,
    clippy::min_ident_chars,
    clippy::missing_docs_in_private_items,
    clippy::missing_inline_in_public_items,
    clippy::missing_trait_methods,
    clippy::module_name_repetitions,
    clippy::needless_raw_strings,
    clippy::non_ascii_literal,
    clippy::pattern_type_mismatch,
    clippy::pub_with_shorthand,
    clippy::question_mark_used,
    clippy::shadow_reuse,
    clippy::single_call_fn,
    clippy::single_char_lifetime_names,
    clippy::std_instead_of_alloc,
    clippy::std_instead_of_core,
    clippy::unreachable,
    clippy::unseparated_literal_suffix,
    clippy::wildcard_enum_match_arm
)]
/// Sorts a support ticket.
///
/// # States
///
/// - `sorting`
/// - `filed` (final)
/// - `unsorted` (final)
///
/// # Transitions
///
/// | From | Event | Condition | To |
/// |---|---|---|---|
/// | `sorting` | `ticket.bug` |  | `filed` |
/// | `sorting` | `error` |  | `unsorted` |
#[allow(rustdoc::all, clippy::all, clippy::pedantic, clippy::nursery)]
#[allow(clippy::disallowed_script_idents, clippy::partial_pub_fields, clippy::pub_use)]
pub mod decision {
    __agentml_runtime!();
    /// One conversation with this chart. It does no I/O.
    pub type Machine = __agentml::Machine<Chart>;
    __agentml::__private::if_session! {
        #[doc = r" One running conversation with this chart."] pub type Session =
        __agentml::Session < Chart >;
    }
    pub use self::tables::TRANSITIONS;
    /// This chart, as the runtime's generic types take it.
    #[derive(Debug, Clone, Copy)]
    pub enum Chart {}
    /// The chart's states, in document order.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum State {
        /// `sorting`
        Sorting,
        /// `filed`
        Filed,
        /// `unsorted`
        Unsorted,
    }
    impl State {
        /// The state's `id`.
        pub fn id(self) -> &'static str {
            __agentml::__private::state_id::<Chart>(self as usize)
        }
        /// The state that this one is directly inside.
        pub fn parent(self) -> ::std::option::Option<State> {
            __agentml::__private::state_parent::<Chart>(self as usize)
        }
    }
    impl ::std::fmt::Display for State {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            f.pad(self.id())
        }
    }
    /// The events that the chart names.
    #[derive(Clone, PartialEq)]
    pub enum Event {
        /// `error`
        Error(__agentml::ErrorPayload),
        /// Something is broken
        TicketBug(TicketBug),
    }
    impl Event {
        /// The event's dotted name.
        pub fn name(&self) -> &str {
            match self {
                Self::Error(payload) => "error",
                Self::TicketBug(payload) => "ticket.bug",
            }
        }
    }
    impl ::std::fmt::Debug for Event {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self::Error(payload) => f.debug_tuple("Error").field(payload).finish(),
                Self::TicketBug(payload) => {
                    f.debug_tuple("TicketBug").field(payload).finish()
                }
            }
        }
    }
    /// The datamodel. Each `<data>` that has a schema is a field here; serialising it gives them all.
    #[non_exhaustive]
    pub struct Data {
        /// `ticket`
        pub ticket: ::std::string::String,
        summary: ::std::string::String,
    }
    impl __agentml::__private::serde::Serialize for Data {
        fn serialize<__S>(
            &self,
            serializer: __S,
        ) -> ::std::result::Result<__S::Ok, __S::Error>
        where
            __S: __agentml::__private::serde::Serializer,
        {
            __agentml::__private::serialize_data::<Chart, __S>(self, serializer)
        }
    }
    impl ::std::fmt::Debug for Data {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            __agentml::__private::debug_data::<Chart>(self, f)
        }
    }
    mod tables {
        use super::__agentml::{self, __private::*, serde_json};
        use super::{Chart, Data, Event, State, schemas::*};
        type Cx = Context<Chart>;
        type States = Bits<1usize>;
        impl __agentml::Chart for Chart {
            type State = State;
            type Event = Event;
            type Data = Data;
            type Init = super::Init;
            type Output = super::Output;
            type Set = States;
            type Slots = [TransitionId; 1usize];
            type Histories = [States; 0usize];
            type HistorySet = Bits<1usize>;
            const TABLES: &'static Tables = &TABLES;
            const CODE: &'static Code<Self> = &CODE;
            fn blank_data() -> Data {
                Data {
                    ticket: typed_constant("\"\""),
                    summary: String::from(""),
                }
            }
            #[inline]
            fn event_id(event: &Event) -> EventId {
                match event {
                    Event::Error(payload) => 1,
                    Event::TicketBug(payload) => 2,
                }
            }
            #[inline]
            fn is_proved(event: &Event) -> bool {
                match event {
                    Event::TicketBug(payload) => {
                        true
                            && {
                                let value = &payload.severity;
                                true
                            }
                    }
                    _ => false,
                }
            }
            fn encode(
                event: &Event,
            ) -> (&str, Option<serde_json::Result<serde_json::Value>>) {
                let data = match event {
                    Event::Error(payload) => Some(serde_json::to_value(payload)),
                    Event::TicketBug(payload) => Some(serde_json::to_value(payload)),
                    _ => None,
                };
                (event.name(), data)
            }
            fn decode(
                id: EventId,
                alternative: usize,
                name: &str,
                data: serde_json::Value,
            ) -> serde_json::Result<Option<Event>> {
                Ok(
                    match (id, alternative) {
                        (1, _) => Some(Event::Error(error_payload(data))),
                        (2, _) => Some(Event::TicketBug(serde_json::from_value(data)?)),
                        _ => None,
                    },
                )
            }
        }
        const TABLES: Tables = Tables {
            name: "decision",
            file: "decision.aml",
            number: 0,
            states: &STATES,
            histories: &HISTORIES,
            events: &EVENTS,
            variables: &VARIABLES,
            dropped: &[],
            own_events: &[],
            private_outputs: &[],
            prefix: PREFIX,
            providers: &[Some(Provider::OpenAi)],
            fetches: false,
            functions: &[],
            elements: &[],
            policies: &POLICIES,
            guarded_functions: &[],
            call_policies: &CALL_POLICIES,
            chats: &CHATS,
            has_chats: false,
            reasons: &[],
            code: &CODE,
        };
        const CODE: Code<Chart> = Code {
            states: &STATE_CODE,
            transitions: &TRANSITIONS,
            histories: &HISTORY_CODE,
            variables: &VARIABLE_CODE,
            exprs: &EXPRS,
            tests: &TESTS,
            actions: &ACTIONS,
            stores: &STORES,
            leaves: Bits::of(&[1, 2, 3]),
            script: None,
            uses: Uses {
                eventless: false,
                history: false,
                guards: false,
                on_entry: true,
                on_exit: false,
                default_actions: false,
                activities: true,
                policies: false,
                orders: false,
                chats: false,
                blocking: true,
                system_objects: false,
            },
        };
        static POLICIES: [Policy; 0usize] = [];
        pub(super) static CALL_POLICIES: [CallPolicy; 0usize] = [];
        static CHATS: [Chat; 0usize] = [];
        static PREFIX: &str = "Sorts a support ticket.\n\nStates:\nsorting: ticket.bug -> filed; error -> unsorted\nfiled (final)\nunsorted (final)\n\nEvents:\nSomething is broken:\n{\"event\": \"ticket.bug\", \"data\": {severity: \"low\"|\"high\" /* How bad it is */}}\n\nReply with one of the offered events, as JSON: {\"event\": NAME, \"data\": {...}}";
        static HISTORIES: [History; 0usize] = [];
        static HISTORY_CODE: [HistoryCode<Chart>; 0usize] = [];
        static EVENTS: [EventInfo; 3usize] = [
            EventInfo {
                name: "",
                schemas: &[],
                role: None,
                dynamic: false,
                private: false,
                purpose: EventPurpose::Other,
            },
            EventInfo {
                name: "error",
                schemas: &[],
                role: None,
                dynamic: false,
                private: false,
                purpose: EventPurpose::Other,
            },
            EventInfo {
                name: "ticket.bug",
                schemas: &[&SCHEMA_0],
                role: None,
                dynamic: false,
                private: false,
                purpose: EventPurpose::Other,
            },
        ];
        /// The chart's transitions, in document order. The engine runs on this table.
        pub static TRANSITIONS: [__agentml::Transition<Chart>; 2usize] = [
            __agentml::Transition {
                node: TransitionNode {
                    source: 1,
                    descriptors: &[
                        Descriptor {
                            text: "ticket.bug",
                            first: 2,
                            end: 3,
                        },
                    ],
                    cond: None,
                    actions: &[
                        (
                            13u32,
                            Op::Generate(
                                &Content {
                                    generate: Generate {
                                        provider: Some(Provider::OpenAi),
                                        model: Some("gpt-5-mini"),
                                        model_expr: None,
                                        prompt: &[Piece::Text("Summarise the ticket.")],
                                        attempts: 3u32,
                                        max_output_tokens: None,
                                        temperature: None,
                                        reasoning: None,
                                        shows: None,
                                        attach: None,
                                    },
                                    schema: None,
                                    location: "summary",
                                    private: false,
                                    store: Store(0),
                                },
                            ),
                        ),
                    ],
                    takes_input: false,
                    line: 10u32,
                },
                next: Some(1),
                must_fit: None,
                guard: None,
                targets: &[State::Filed],
                exits: 1..4,
                route: Route {
                    enter: States::of(&[2]),
                    histories: &[],
                },
                is_direct: false,
            },
            __agentml::Transition {
                node: TransitionNode {
                    source: 1,
                    descriptors: &[
                        Descriptor {
                            text: "error",
                            first: 1,
                            end: 2,
                        },
                    ],
                    cond: None,
                    actions: &[],
                    takes_input: false,
                    line: 15u32,
                },
                next: None,
                must_fit: None,
                guard: None,
                targets: &[State::Unsorted],
                exits: 1..4,
                route: Route {
                    enter: States::of(&[3]),
                    histories: &[],
                },
                is_direct: false,
            },
        ];
        static STATES: [StateNode; 4usize] = [
            StateNode {
                id: "",
                kind: Kind::Compound,
                parent: 0,
                end: 4,
                line: 1u32,
                ..StateNode::BLANK
            },
            StateNode {
                id: "sorting",
                kind: Kind::Atomic,
                parent: 0,
                end: 2,
                line: 8u32,
                evented: Some(0),
                on_entry: &[
                    (
                        9u32,
                        Op::Decide(
                            &Decision {
                                generate: Generate {
                                    provider: Some(Provider::OpenAi),
                                    model: Some("gpt-5-mini"),
                                    model_expr: None,
                                    prompt: &[Piece::Value(Expr(0))],
                                    attempts: 3u32,
                                    max_output_tokens: None,
                                    temperature: None,
                                    reasoning: None,
                                    shows: None,
                                    attach: None,
                                },
                                state: 1,
                                candidates: &[
                                    Candidate {
                                        source: 1,
                                        event: 2,
                                        schemas: &[&SCHEMA_0],
                                    },
                                ],
                            },
                        ),
                    ),
                ],
                ..StateNode::BLANK
            },
            StateNode {
                id: "filed",
                kind: Kind::Final,
                parent: 0,
                end: 3,
                line: 18u32,
                done_data: Some(&Payload::Params(&[("summary", Expr(1))])),
                ..StateNode::BLANK
            },
            StateNode {
                id: "unsorted",
                kind: Kind::Final,
                parent: 0,
                end: 4,
                line: 19u32,
                ..StateNode::BLANK
            },
        ];
        static STATE_CODE: [StateCode<Chart>; 4usize] = [
            StateCode {
                state: None,
                initial: Route {
                    enter: States::of(&[1]),
                    histories: &[],
                },
            },
            StateCode {
                state: Some(State::Sorting),
                initial: Route::NONE,
            },
            StateCode {
                state: Some(State::Filed),
                initial: Route::NONE,
            },
            StateCode {
                state: Some(State::Unsorted),
                initial: Route::NONE,
            },
        ];
        static VARIABLES: [Variable; 2usize] = [
            Variable {
                name: "ticket",
                was: &[],
                private: false,
                is_loop: false,
            },
            Variable {
                name: "summary",
                was: &[],
                private: false,
                is_loop: false,
            },
        ];
        static VARIABLE_CODE: [VariableCode<Chart>; 2usize] = [
            VariableCode {
                get: |data| Value::from(data.ticket.as_str()),
                set: set_0,
            },
            VariableCode {
                get: |data| Value::from(data.summary.as_str()),
                set: set_1,
            },
        ];
        fn set_0(data: &mut Data, value: Value) -> Eval<()> {
            data.ticket = SCHEMA_1.admit("ticket", &value)?;
            Ok(())
        }
        fn set_1(data: &mut Data, value: Value) -> Eval<()> {
            set_string(&mut data.summary, &value.to_text());
            Ok(())
        }
        static EXPRS: [ExprFn<Chart>; 2usize] = [
            |data: &mut Data, cx: &Cx| {
                let value = Value::from(
                    operators::concat(&["The ticket: ", data.ticket.as_str()])?,
                );
                Ok(value)
            },
            |data: &mut Data, cx: &Cx| {
                let value = Value::from(data.summary.as_str());
                Ok(value)
            },
        ];
        static TESTS: [TestFn<Chart>; 0usize] = [];
        static ACTIONS: [ActionFn<Chart>; 0usize] = [];
        static STORES: [StoreFn<Chart>; 1usize] = [
            |data: &mut Data, cx: &Cx, value: Value| { set_1(data, value) },
        ];
    }
    /// The events that `model` may send. Deserialising one validates it.
    #[derive(Clone, PartialEq)]
    pub enum ModelEvent {
        /// Something is broken
        TicketBug(TicketBug),
    }
    impl ::std::fmt::Debug for ModelEvent {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self::TicketBug(payload) => {
                    f.debug_tuple("TicketBug").field(payload).finish()
                }
            }
        }
    }
    impl ::std::convert::From<ModelEvent> for Event {
        fn from(event: ModelEvent) -> Self {
            match event {
                ModelEvent::TicketBug(payload) => Self::TicketBug(payload),
            }
        }
    }
    impl<'de> __agentml::__private::serde::Deserialize<'de> for ModelEvent {
        fn deserialize<__D>(deserializer: __D) -> ::std::result::Result<Self, __D::Error>
        where
            __D: __agentml::__private::serde::Deserializer<'de>,
        {
            __agentml::__private::deserialize_event::<
                Chart,
                _,
                _,
            >(
                deserializer,
                "model",
                |event| match event {
                    Event::TicketBug(payload) => {
                        ::std::option::Option::Some(Self::TicketBug(payload))
                    }
                    _ => ::std::option::Option::None,
                },
            )
        }
    }
    /// Starting values. Each that is `Some` takes the place of the document's.
    #[derive(Clone, Default, PartialEq)]
    #[derive(__agentml::__private::serde::Serialize)]
    #[serde(crate = "__agentml::__private::serde")]
    pub struct Init {
        /// `ticket`
        #[serde(
            rename = "ticket",
            skip_serializing_if = "::std::option::Option::is_none"
        )]
        pub ticket: ::std::option::Option<::std::string::String>,
    }
    impl ::std::fmt::Debug for Init {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self { ticket: field_0, .. } => {
                    f.debug_struct("Init").field("ticket", field_0).finish()
                }
            }
        }
    }
    /// The final answer: a variant for each top-level `<final>`.
    #[derive(Clone, PartialEq)]
    #[derive(
        __agentml::__private::serde::Serialize,
        __agentml::__private::serde::Deserialize
    )]
    #[serde(crate = "__agentml::__private::serde")]
    pub enum Output {
        /// The chart ended in `filed`.
        #[serde(rename = "filed")]
        Filed {
            /// `summary`
            #[serde(rename = "summary")]
            summary: ::std::string::String,
        },
        /// The chart ended in `unsorted`.
        #[serde(rename = "unsorted")]
        Unsorted,
    }
    impl ::std::fmt::Debug for Output {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self::Filed { summary: field_0, .. } => {
                    f.debug_struct("Filed").field("summary", field_0).finish()
                }
                Self::Unsorted => f.write_str("Unsorted"),
            }
        }
    }
    /// The functions that the chart and its children call.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a host for this agent",
        note = "implement the agent's `Host` trait, and pass the value to `.host(..)` before `.start()`"
    )]
    pub trait Host: ::std::marker::Send + ::std::marker::Sync + 'static {}
    impl<__H> __agentml::Dispatch<__H> for Chart {
        fn extension<'a>(
            host: &'a __H,
            namespace: &str,
        ) -> ::std::option::Option<&'a dyn __agentml::extension::Extension> {
            match namespace {
                _ => ::std::option::Option::None,
            }
        }
        fn dispatch(
            host: ::std::sync::Arc<__H>,
            call: __agentml::HostCall,
        ) -> __agentml::HostFuture {
            match call.function {
                _ => __agentml::__private::unknown_function(&call),
            }
        }
    }
    /// Something is broken
    #[derive(Debug, Clone, PartialEq)]
    #[derive(
        __agentml::__private::serde::Serialize,
        __agentml::__private::serde::Deserialize
    )]
    #[serde(crate = "__agentml::__private::serde")]
    pub struct TicketBug {
        /// How bad it is
        #[serde(rename = "severity")]
        pub severity: TicketBugSeverity,
    }
    /// How bad it is
    #[derive(Debug, Clone, PartialEq)]
    #[derive(
        __agentml::__private::serde::Serialize,
        __agentml::__private::serde::Deserialize
    )]
    #[serde(crate = "__agentml::__private::serde")]
    #[derive(Copy, Eq, PartialOrd, Ord, Hash)]
    pub enum TicketBugSeverity {
        /// \`"low"\`
        #[serde(rename = "low")]
        Low,
        /// \`"high"\`
        #[serde(rename = "high")]
        High,
    }
    impl TicketBugSeverity {
        /// The string that stands for this value in JSON.
        pub const fn as_str(&self) -> &'static str {
            match self {
                Self::Low => "low",
                Self::High => "high",
            }
        }
    }
    impl ::std::fmt::Display for TicketBugSeverity {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            f.pad(self.as_str())
        }
    }
    mod schemas {
        use super::__agentml::{self, __private::Schema};
        pub(super) static SCHEMA_0: Schema = __agentml::__private::Schema::new(
            "{\"type\":\"object\",\"description\":\"Something is broken\",\"required\":[\"severity\"],\"properties\":{\"severity\":{\"enum\":[\"low\",\"high\"],\"description\":\"How bad it is\"}}}",
        );
        pub(super) static SCHEMA_1: Schema = __agentml::__private::Schema::new(
            "{\"type\":\"string\"}",
        );
    }
}
