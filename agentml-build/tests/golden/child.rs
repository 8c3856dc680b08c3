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
/// The agent `child`.
///
/// # States
///
/// - `delegating`
/// - `done` (final)
///
/// # Transitions
///
/// | From | Event | Condition | To |
/// |---|---|---|---|
/// | `delegating` | `done.invoke.doubler` |  | `done` |
#[allow(rustdoc::all, clippy::all, clippy::pedantic, clippy::nursery)]
#[allow(clippy::disallowed_script_idents, clippy::partial_pub_fields, clippy::pub_use)]
pub mod child {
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
        /// `delegating`
        Delegating,
        /// `done`
        Done,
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
        /// `done.invoke.doubler`
        DoneInvokeDoubler(__agentml::serde_json::Value),
    }
    impl Event {
        /// The event's dotted name.
        pub fn name(&self) -> &str {
            match self {
                Self::DoneInvokeDoubler(payload) => "done.invoke.doubler",
            }
        }
    }
    impl ::std::fmt::Debug for Event {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self::DoneInvokeDoubler(payload) => {
                    f.debug_tuple("DoneInvokeDoubler").field(payload).finish()
                }
            }
        }
    }
    /// The datamodel. Each `<data>` that has a schema is a field here; serialising it gives them all.
    #[non_exhaustive]
    pub struct Data {}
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
                Data {}
            }
            #[inline]
            fn event_id(event: &Event) -> EventId {
                match event {
                    Event::DoneInvokeDoubler(payload) => 1,
                }
            }
            #[inline]
            fn is_proved(event: &Event) -> bool {
                match event {
                    _ => false,
                }
            }
            fn encode(
                event: &Event,
            ) -> (&str, Option<serde_json::Result<serde_json::Value>>) {
                let data = match event {
                    Event::DoneInvokeDoubler(payload) => {
                        Some(serde_json::to_value(payload))
                    }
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
                        (1, _) => Some(Event::DoneInvokeDoubler(data)),
                        _ => None,
                    },
                )
            }
            fn child<T: Spawn>(number: u32) -> T {
                match number {
                    0 => T::spawn::<super::chart_1::Chart>(),
                    _ => unreachable!(),
                }
            }
        }
        const TABLES: Tables = Tables {
            name: "child",
            file: "child.aml",
            number: 0,
            states: &STATES,
            histories: &HISTORIES,
            events: &EVENTS,
            variables: &VARIABLES,
            dropped: &[],
            own_events: &[],
            private_outputs: &[],
            prefix: PREFIX,
            providers: &[],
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
            leaves: Bits::of(&[1, 2]),
            script: None,
            uses: Uses {
                eventless: false,
                history: false,
                guards: false,
                on_entry: false,
                on_exit: false,
                default_actions: false,
                activities: true,
                policies: false,
                orders: false,
                chats: false,
                blocking: false,
                system_objects: false,
            },
        };
        static POLICIES: [Policy; 0usize] = [];
        pub(super) static CALL_POLICIES: [CallPolicy; 0usize] = [];
        static CHATS: [Chat; 0usize] = [];
        static PREFIX: &str = "";
        static HISTORIES: [History; 0usize] = [];
        static HISTORY_CODE: [HistoryCode<Chart>; 0usize] = [];
        static EVENTS: [EventInfo; 2usize] = [
            EventInfo {
                name: "",
                schemas: &[],
                role: None,
                dynamic: false,
                private: false,
                purpose: EventPurpose::Other,
            },
            EventInfo {
                name: "done.invoke.doubler",
                schemas: &[],
                role: None,
                dynamic: true,
                private: false,
                purpose: EventPurpose::Other,
            },
        ];
        /// The chart's transitions, in document order. The engine runs on this table.
        pub static TRANSITIONS: [__agentml::Transition<Chart>; 1usize] = [
            __agentml::Transition {
                node: TransitionNode {
                    source: 1,
                    descriptors: &[
                        Descriptor {
                            text: "done.invoke.doubler",
                            first: 1,
                            end: 2,
                        },
                    ],
                    cond: None,
                    actions: &[
                        (
                            12u32,
                            Op::Log {
                                label: None,
                                value: Some(Expr(1)),
                            },
                        ),
                    ],
                    takes_input: false,
                    line: 12u32,
                },
                next: None,
                must_fit: None,
                guard: None,
                targets: &[State::Done],
                exits: 1..3,
                route: Route {
                    enter: States::of(&[2]),
                    histories: &[],
                },
                is_direct: false,
            },
        ];
        static STATES: [StateNode; 3usize] = [
            StateNode {
                id: "",
                kind: Kind::Compound,
                parent: 0,
                end: 3,
                line: 1u32,
                ..StateNode::BLANK
            },
            StateNode {
                id: "delegating",
                kind: Kind::Atomic,
                parent: 0,
                end: 2,
                line: 2u32,
                evented: Some(0),
                invokes: &[
                    Invoke {
                        service: Service::Chart(Child {
                            name: "doubler",
                            number: 0,
                        }),
                        kind: None,
                        id: Some("doubler"),
                        id_location: None,
                        params: Payload::Params(&[("number", Expr(0))]),
                        autoforward: false,
                        finalize: &[],
                        attempts: 1u32,
                        timeout: None,
                        each: None,
                        line: 3u32,
                    },
                ],
                ..StateNode::BLANK
            },
            StateNode {
                id: "done",
                kind: Kind::Final,
                parent: 0,
                end: 3,
                line: 15u32,
                ..StateNode::BLANK
            },
        ];
        static STATE_CODE: [StateCode<Chart>; 3usize] = [
            StateCode {
                state: None,
                initial: Route {
                    enter: States::of(&[1]),
                    histories: &[],
                },
            },
            StateCode {
                state: Some(State::Delegating),
                initial: Route::NONE,
            },
            StateCode {
                state: Some(State::Done),
                initial: Route::NONE,
            },
        ];
        static VARIABLES: [Variable; 0usize] = [];
        static VARIABLE_CODE: [VariableCode<Chart>; 0usize] = [];
        static EXPRS: [ExprFn<Chart>; 2usize] = [
            |data: &mut Data, cx: &Cx| {
                let value = Value::from(21f64);
                Ok(value)
            },
            |data: &mut Data, cx: &Cx| {
                let value = cx.event_data()?.member("result")?;
                Ok(value)
            },
        ];
        static TESTS: [TestFn<Chart>; 0usize] = [];
        static ACTIONS: [ActionFn<Chart>; 0usize] = [];
        static STORES: [StoreFn<Chart>; 0usize] = [];
    }
    /// The events that `model` may send. Deserialising one validates it.
    #[derive(Clone, PartialEq)]
    pub enum ModelEvent {}
    impl ::std::fmt::Debug for ModelEvent {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match *self {}
        }
    }
    impl ::std::convert::From<ModelEvent> for Event {
        fn from(event: ModelEvent) -> Self {
            match event {}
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
                    _ => ::std::option::Option::None,
                },
            )
        }
    }
    /// Starting values. Each that is `Some` takes the place of the document's.
    #[derive(Clone, Default, PartialEq)]
    #[derive(__agentml::__private::serde::Serialize)]
    #[serde(crate = "__agentml::__private::serde")]
    pub struct Init {}
    impl ::std::fmt::Debug for Init {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self { .. } => f.debug_struct("Init").finish(),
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
        /// The chart ended in `done`.
        #[serde(rename = "done")]
        Done,
    }
    impl ::std::fmt::Debug for Output {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self::Done => f.write_str("Done"),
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
    mod schemas {
        use super::__agentml::{self, __private::Schema};
    }
    mod chart_1 {
        use super::*;
        /// This chart, as the runtime's generic types take it.
        #[derive(Debug, Clone, Copy)]
        pub enum Chart {}
        /// The chart's states, in document order.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum State {
            /// `doubled`
            Doubled,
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
        pub enum Event {}
        impl Event {
            /// The event's dotted name.
            pub fn name(&self) -> &str {
                match *self {}
            }
        }
        impl ::std::fmt::Debug for Event {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                match *self {}
            }
        }
        /// The datamodel. Each `<data>` that has a schema is a field here; serialising it gives them all.
        #[non_exhaustive]
        pub struct Data {
            number: __agentml::__private::Value,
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
                type Init = ();
                type Output = ();
                type Set = States;
                type Slots = [TransitionId; 1usize];
                type Histories = [States; 0usize];
                type HistorySet = Bits<1usize>;
                const TABLES: &'static Tables = &TABLES;
                const CODE: &'static Code<Self> = &CODE;
                fn blank_data() -> Data {
                    Data {
                        number: Value::constant("0"),
                    }
                }
                #[inline]
                fn event_id(event: &Event) -> EventId {
                    match *event {}
                }
                #[inline]
                fn is_proved(event: &Event) -> bool {
                    match event {
                        _ => false,
                    }
                }
                fn encode(
                    event: &Event,
                ) -> (&str, Option<serde_json::Result<serde_json::Value>>) {
                    let data = match event {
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
                            _ => None,
                        },
                    )
                }
            }
            const TABLES: Tables = Tables {
                name: "doubler",
                file: "child.aml",
                number: 1,
                states: &STATES,
                histories: &HISTORIES,
                events: &EVENTS,
                variables: &VARIABLES,
                dropped: &[],
                own_events: &[],
                private_outputs: &[],
                prefix: PREFIX,
                providers: &[],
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
                leaves: Bits::of(&[1]),
                script: None,
                uses: Uses {
                    eventless: false,
                    history: false,
                    guards: false,
                    on_entry: false,
                    on_exit: false,
                    default_actions: false,
                    activities: false,
                    policies: false,
                    orders: false,
                    chats: false,
                    blocking: false,
                    system_objects: false,
                },
            };
            static POLICIES: [Policy; 0usize] = [];
            use super::super::tables::CALL_POLICIES;
            static CHATS: [Chat; 0usize] = [];
            static PREFIX: &str = "";
            static HISTORIES: [History; 0usize] = [];
            static HISTORY_CODE: [HistoryCode<Chart>; 0usize] = [];
            static EVENTS: [EventInfo; 1usize] = [
                EventInfo {
                    name: "",
                    schemas: &[],
                    role: None,
                    dynamic: false,
                    private: false,
                    purpose: EventPurpose::Other,
                },
            ];
            /// The chart's transitions, in document order. The engine runs on this table.
            pub static TRANSITIONS: [__agentml::Transition<Chart>; 0usize] = [];
            static STATES: [StateNode; 2usize] = [
                StateNode {
                    id: "",
                    kind: Kind::Compound,
                    parent: 0,
                    end: 2,
                    line: 6u32,
                    ..StateNode::BLANK
                },
                StateNode {
                    id: "doubled",
                    kind: Kind::Final,
                    parent: 0,
                    end: 2,
                    line: 8u32,
                    done_data: Some(&Payload::Params(&[("result", Expr(0))])),
                    ..StateNode::BLANK
                },
            ];
            static STATE_CODE: [StateCode<Chart>; 2usize] = [
                StateCode {
                    state: None,
                    initial: Route {
                        enter: States::of(&[1]),
                        histories: &[],
                    },
                },
                StateCode {
                    state: Some(State::Doubled),
                    initial: Route::NONE,
                },
            ];
            static VARIABLES: [Variable; 1usize] = [
                Variable {
                    name: "number",
                    was: &[],
                    private: false,
                    is_loop: false,
                },
            ];
            static VARIABLE_CODE: [VariableCode<Chart>; 1usize] = [
                VariableCode {
                    get: |data| data.number.clone(),
                    set: set_0,
                },
            ];
            fn set_0(data: &mut Data, value: Value) -> Eval<()> {
                data.number = value;
                Ok(())
            }
            static EXPRS: [ExprFn<Chart>; 1usize] = [
                |data: &mut Data, cx: &Cx| {
                    let value = Value::from((data.number.clone().to_number() * 2f64));
                    Ok(value)
                },
            ];
            static TESTS: [TestFn<Chart>; 0usize] = [];
            static ACTIONS: [ActionFn<Chart>; 0usize] = [];
            static STORES: [StoreFn<Chart>; 0usize] = [];
        }
    }
}
