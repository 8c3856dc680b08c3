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
/// The agent `policy`.
///
/// # States
///
/// - `waiting`
/// - `paying`
/// - `paid` (final)
/// - `failed` (final)
///
/// # Transitions
///
/// | From | Event | Condition | To |
/// |---|---|---|---|
/// | `waiting` |  | <code>cents &#60;= 100</code> | `paying` |
/// | `waiting` | `staff.approved` |  | `paying` |
/// | `paying` | `done.invoke.payment` |  | `paid` |
/// | `paying` | `error.invoke.payment` |  | `failed` |
#[allow(rustdoc::all, clippy::all, clippy::pedantic, clippy::nursery)]
#[allow(clippy::disallowed_script_idents, clippy::partial_pub_fields, clippy::pub_use)]
pub mod policy {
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
        /// `waiting`
        Waiting,
        /// `paying`
        Paying,
        /// `paid`
        Paid,
        /// `failed`
        Failed,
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
        /// `done.invoke.payment`
        DoneInvokePayment,
        /// `error.invoke.payment`
        ErrorInvokePayment(__agentml::ErrorPayload),
        /// `staff.approved`
        StaffApproved,
    }
    impl Event {
        /// The event's dotted name.
        pub fn name(&self) -> &str {
            match self {
                Self::DoneInvokePayment => "done.invoke.payment",
                Self::ErrorInvokePayment(payload) => "error.invoke.payment",
                Self::StaffApproved => "staff.approved",
            }
        }
    }
    impl ::std::fmt::Debug for Event {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self::DoneInvokePayment => f.write_str("DoneInvokePayment"),
                Self::ErrorInvokePayment(payload) => {
                    f.debug_tuple("ErrorInvokePayment").field(payload).finish()
                }
                Self::StaffApproved => f.write_str("StaffApproved"),
            }
        }
    }
    /// The datamodel. Each `<data>` that has a schema is a field here; serialising it gives them all.
    #[non_exhaustive]
    pub struct Data {
        /// `card`
        pub card: ::std::string::String,
        /// `cents`
        pub cents: i64,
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
                    card: typed_constant("\"\""),
                    cents: typed_constant("0"),
                }
            }
            #[inline]
            fn event_id(event: &Event) -> EventId {
                match event {
                    Event::DoneInvokePayment => 1,
                    Event::ErrorInvokePayment(payload) => 2,
                    Event::StaffApproved => 3,
                }
            }
            #[inline]
            fn is_proved(event: &Event) -> bool {
                match event {
                    Event::StaffApproved => true,
                    _ => false,
                }
            }
            fn encode(
                event: &Event,
            ) -> (&str, Option<serde_json::Result<serde_json::Value>>) {
                let data = match event {
                    Event::ErrorInvokePayment(payload) => {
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
                        (1, _) => Some(Event::DoneInvokePayment),
                        (2, _) => Some(Event::ErrorInvokePayment(error_payload(data))),
                        (3, _) => Some(Event::StaffApproved),
                        _ => None,
                    },
                )
            }
        }
        const TABLES: Tables = Tables {
            name: "policy",
            file: "policy.aml",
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
            functions: &["pay"],
            elements: &[],
            policies: &POLICIES,
            guarded_functions: &["pay"],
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
            leaves: Bits::of(&[1, 2, 3, 4]),
            script: None,
            uses: Uses {
                eventless: true,
                history: false,
                guards: true,
                on_entry: false,
                on_exit: false,
                default_actions: false,
                activities: true,
                policies: true,
                orders: false,
                chats: false,
                blocking: false,
                system_objects: false,
            },
        };
        static POLICIES: [Policy; 1usize] = [
            Policy {
                enter: 2,
                functions: &["pay"],
                covers: &[0, 1],
                approval: "staff.approved by staff",
                waiting: &[1],
                approvals: &[
                    Approval {
                        transition: 1,
                        event: 3,
                        unbound: &[0, 1],
                        edits: &[],
                        is_useful: true,
                    },
                ],
                exemption: Some(Test(0)),
                unless: "(<= $0 100)",
                implied_by: Some(("(<= $0 ", (-f64::INFINITY)..=100f64)),
                reads: &[1],
                facts: &[
                    ProvedFact {
                        name: "fresh",
                        holds_in: &[1, 2],
                        needed_in: &[1, 2],
                    },
                    ProvedFact {
                        name: "inside",
                        holds_in: &[2],
                        needed_in: &[2],
                    },
                ],
            },
        ];
        pub(super) static CALL_POLICIES: [CallPolicy; 0usize] = [];
        static CHATS: [Chat; 0usize] = [];
        static PREFIX: &str = "";
        static HISTORIES: [History; 0usize] = [];
        static HISTORY_CODE: [HistoryCode<Chart>; 0usize] = [];
        static EVENTS: [EventInfo; 4usize] = [
            EventInfo {
                name: "",
                schemas: &[],
                role: None,
                dynamic: false,
                private: false,
                purpose: EventPurpose::Other,
            },
            EventInfo {
                name: "done.invoke.payment",
                schemas: &[],
                role: None,
                dynamic: false,
                private: false,
                purpose: EventPurpose::Other,
            },
            EventInfo {
                name: "error.invoke.payment",
                schemas: &[],
                role: None,
                dynamic: false,
                private: false,
                purpose: EventPurpose::Other,
            },
            EventInfo {
                name: "staff.approved",
                schemas: &[],
                role: Some("staff"),
                dynamic: false,
                private: false,
                purpose: EventPurpose::Other,
            },
        ];
        /// The chart's transitions, in document order. The engine runs on this table.
        pub static TRANSITIONS: [__agentml::Transition<Chart>; 4usize] = [
            __agentml::Transition {
                node: TransitionNode {
                    source: 1,
                    descriptors: &[],
                    cond: Some("cents <= 100"),
                    actions: &[],
                    takes_input: false,
                    line: 9u32,
                },
                next: None,
                must_fit: None,
                guard: Some(|data: &mut Data, cx: &Cx| Ok(
                    ((data.cents as f64) <= 100f64),
                )),
                targets: &[State::Paying],
                exits: 1..5,
                route: Route {
                    enter: States::of(&[2]),
                    histories: &[],
                },
                is_direct: true,
            },
            __agentml::Transition {
                node: TransitionNode {
                    source: 1,
                    descriptors: &[
                        Descriptor {
                            text: "staff.approved",
                            first: 3,
                            end: 4,
                        },
                    ],
                    cond: None,
                    actions: &[],
                    takes_input: true,
                    line: 10u32,
                },
                next: None,
                must_fit: None,
                guard: None,
                targets: &[State::Paying],
                exits: 1..5,
                route: Route {
                    enter: States::of(&[2]),
                    histories: &[],
                },
                is_direct: true,
            },
            __agentml::Transition {
                node: TransitionNode {
                    source: 2,
                    descriptors: &[
                        Descriptor {
                            text: "done.invoke.payment",
                            first: 1,
                            end: 2,
                        },
                    ],
                    cond: None,
                    actions: &[],
                    takes_input: false,
                    line: 15u32,
                },
                next: Some(3),
                must_fit: None,
                guard: None,
                targets: &[State::Paid],
                exits: 1..5,
                route: Route {
                    enter: States::of(&[3]),
                    histories: &[],
                },
                is_direct: false,
            },
            __agentml::Transition {
                node: TransitionNode {
                    source: 2,
                    descriptors: &[
                        Descriptor {
                            text: "error.invoke.payment",
                            first: 2,
                            end: 3,
                        },
                    ],
                    cond: None,
                    actions: &[],
                    takes_input: false,
                    line: 16u32,
                },
                next: None,
                must_fit: None,
                guard: None,
                targets: &[State::Failed],
                exits: 1..5,
                route: Route {
                    enter: States::of(&[4]),
                    histories: &[],
                },
                is_direct: false,
            },
        ];
        static STATES: [StateNode; 5usize] = [
            StateNode {
                id: "",
                kind: Kind::Compound,
                parent: 0,
                end: 5,
                line: 1u32,
                ..StateNode::BLANK
            },
            StateNode {
                id: "waiting",
                kind: Kind::Atomic,
                parent: 0,
                end: 2,
                line: 8u32,
                evented: Some(1),
                eventless: Some(0),
                ..StateNode::BLANK
            },
            StateNode {
                id: "paying",
                kind: Kind::Atomic,
                parent: 0,
                end: 3,
                line: 13u32,
                evented: Some(2),
                invokes: &[
                    Invoke {
                        service: Service::Host("pay"),
                        kind: None,
                        id: Some("payment"),
                        id_location: None,
                        params: Payload::Params(
                            &[("card", Expr(0)), ("cents", Expr(1))],
                        ),
                        autoforward: false,
                        finalize: &[],
                        attempts: 1u32,
                        timeout: None,
                        each: None,
                        line: 14u32,
                    },
                ],
                ..StateNode::BLANK
            },
            StateNode {
                id: "paid",
                kind: Kind::Final,
                parent: 0,
                end: 4,
                line: 19u32,
                ..StateNode::BLANK
            },
            StateNode {
                id: "failed",
                kind: Kind::Final,
                parent: 0,
                end: 5,
                line: 20u32,
                ..StateNode::BLANK
            },
        ];
        static STATE_CODE: [StateCode<Chart>; 5usize] = [
            StateCode {
                state: None,
                initial: Route {
                    enter: States::of(&[1]),
                    histories: &[],
                },
            },
            StateCode {
                state: Some(State::Waiting),
                initial: Route::NONE,
            },
            StateCode {
                state: Some(State::Paying),
                initial: Route::NONE,
            },
            StateCode {
                state: Some(State::Paid),
                initial: Route::NONE,
            },
            StateCode {
                state: Some(State::Failed),
                initial: Route::NONE,
            },
        ];
        static VARIABLES: [Variable; 2usize] = [
            Variable {
                name: "card",
                was: &[],
                private: true,
                is_loop: false,
            },
            Variable {
                name: "cents",
                was: &[],
                private: false,
                is_loop: false,
            },
        ];
        static VARIABLE_CODE: [VariableCode<Chart>; 2usize] = [
            VariableCode {
                get: |data| Value::from(data.card.as_str()),
                set: set_0,
            },
            VariableCode {
                get: |data| Value::from((data.cents as f64)),
                set: set_1,
            },
        ];
        fn set_0(data: &mut Data, value: Value) -> Eval<()> {
            data.card = SCHEMA_0.admit("card", &value)?;
            Ok(())
        }
        fn set_1(data: &mut Data, value: Value) -> Eval<()> {
            data.cents = SCHEMA_1.admit("cents", &value)?;
            Ok(())
        }
        static EXPRS: [ExprFn<Chart>; 2usize] = [
            |data: &mut Data, cx: &Cx| {
                let value = Value::from(data.card.as_str());
                Ok(value)
            },
            |data: &mut Data, cx: &Cx| {
                let value = Value::from((data.cents as f64));
                Ok(value)
            },
        ];
        static TESTS: [TestFn<Chart>; 1usize] = [
            |data: &mut Data, cx: &Cx| Ok(((data.cents as f64) <= 100f64)),
        ];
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
    /// The events that `staff` may send. Deserialising one validates it.
    #[derive(Clone, PartialEq)]
    pub enum StaffEvent {
        /// `staff.approved`
        StaffApproved,
    }
    impl ::std::fmt::Debug for StaffEvent {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self::StaffApproved => f.write_str("StaffApproved"),
            }
        }
    }
    impl ::std::convert::From<StaffEvent> for Event {
        fn from(event: StaffEvent) -> Self {
            match event {
                StaffEvent::StaffApproved => Self::StaffApproved,
            }
        }
    }
    impl<'de> __agentml::__private::serde::Deserialize<'de> for StaffEvent {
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
                "staff",
                |event| match event {
                    Event::StaffApproved => {
                        ::std::option::Option::Some(Self::StaffApproved)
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
        /// `card`
        #[serde(rename = "card", skip_serializing_if = "::std::option::Option::is_none")]
        pub card: ::std::option::Option<::std::string::String>,
        /// `cents`
        #[serde(
            rename = "cents",
            skip_serializing_if = "::std::option::Option::is_none"
        )]
        pub cents: ::std::option::Option<i64>,
    }
    impl ::std::fmt::Debug for Init {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self { card: field_0, cents: field_1, .. } => {
                    f.debug_struct("Init")
                        .field("card", &__agentml::__private::Private)
                        .field("cents", field_1)
                        .finish()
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
        /// The chart ended in `paid`.
        #[serde(rename = "paid")]
        Paid,
        /// The chart ended in `failed`.
        #[serde(rename = "failed")]
        Failed,
    }
    impl ::std::fmt::Debug for Output {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self::Paid => f.write_str("Paid"),
                Self::Failed => f.write_str("Failed"),
            }
        }
    }
    /// The params of `pay`.
    #[derive(Clone, PartialEq)]
    #[derive(
        __agentml::__private::serde::Serialize,
        __agentml::__private::serde::Deserialize
    )]
    #[serde(crate = "__agentml::__private::serde")]
    pub struct PayArgs {
        /// `card`
        #[serde(rename = "card")]
        pub card: ::std::string::String,
        /// `cents`
        #[serde(rename = "cents")]
        pub cents: i64,
    }
    impl ::std::fmt::Debug for PayArgs {
        fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
            match self {
                Self { card: field_0, cents: field_1, .. } => {
                    f.debug_struct("PayArgs")
                        .field("card", &__agentml::__private::Private)
                        .field("cents", field_1)
                        .finish()
                }
            }
        }
    }
    /// The result of `pay`.
    pub type PayResult = ();
    /// The functions that the chart and its children call.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a host for this agent",
        note = "implement the agent's `Host` trait, and pass the value to `.host(..)` before `.start()`"
    )]
    pub trait Host: ::std::marker::Send + ::std::marker::Sync + 'static {
        /// Called by the chart as `pay`. Write it as an `async fn`.
        fn pay(
            &self,
            args: PayArgs,
            call: __agentml::Call,
        ) -> impl ::std::future::Future<
            Output = ::std::result::Result<PayResult, __agentml::HostError>,
        > + ::std::marker::Send;
    }
    impl<__H: Host> __agentml::Dispatch<__H> for Chart {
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
                "pay" => {
                    ::std::boxed::Box::pin(async move {
                        __agentml::__private::call_typed(
                                call,
                                |args, call| <__H as Host>::pay(&host, args, call),
                            )
                            .await
                    })
                }
                _ => __agentml::__private::unknown_function(&call),
            }
        }
    }
    mod schemas {
        use super::__agentml::{self, __private::Schema};
        pub(super) static SCHEMA_0: Schema = __agentml::__private::Schema::new(
            "{\"type\":\"string\"}",
        );
        pub(super) static SCHEMA_1: Schema = __agentml::__private::Schema::new(
            "{\"type\":\"integer\"}",
        );
    }
}
