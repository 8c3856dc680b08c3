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
/// The agent `script`.
///
/// # States
///
/// - `done` (final)
#[allow(rustdoc::all, clippy::all, clippy::pedantic, clippy::nursery)]
#[allow(clippy::disallowed_script_idents, clippy::partial_pub_fields, clippy::pub_use)]
pub mod script {
    __agentml_runtime!();
    __agentml::__private::require_script! {
        "[needs-script]: <script> needs the `script` feature\n --> tests/golden/script.aml:3:11\n  |\n3 |   <script>function sum(numbers) { return numbers.reduce((a, b) => a + b, 0); }</script>\n  |           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  |\n  = help: turn it on in Cargo.toml: agentml-runtime = { version = \"0.1\", features = [\"script\"] }";
        #[doc = r" One conversation with this chart. It does no I/O."] pub type Machine =
        __agentml::Machine < Chart >; __agentml::__private::if_session! { #[doc =
        r" One running conversation with this chart."] pub type Session =
        __agentml::Session < Chart >; } pub use self::tables::TRANSITIONS; #[doc =
        r" This chart, as the runtime's generic types take it."] #[derive(Debug, Clone,
        Copy)] pub enum Chart {} #[doc = r" The chart's states, in document order."]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)] pub enum
        State { #[doc = " `done`"] Done, } impl State { #[doc = r" The state's `id`."]
        pub fn id(self) -> & 'static str { __agentml::__private::state_id:: < Chart >
        (self as usize) } #[doc = r" The state that this one is directly inside."] pub fn
        parent(self) -> ::std::option::Option < State > {
        __agentml::__private::state_parent:: < Chart > (self as usize) } } impl
        ::std::fmt::Display for State { fn fmt(& self, f : & mut ::std::fmt::Formatter <
        '_ >) -> ::std::fmt::Result { f.pad(self.id()) } } #[doc =
        r" The events that the chart names."] #[derive(Clone, PartialEq)] pub enum Event
        {} impl Event { #[doc = r" The event's dotted name."] pub fn name(& self) -> &
        str { match * self {} } } impl ::std::fmt::Debug for Event { fn fmt(& self, f : &
        mut ::std::fmt::Formatter < '_ >) -> ::std::fmt::Result { match * self {} } }
        #[doc =
        r" The datamodel. Each `<data>` that has a schema is a field here; serialising it gives them all."]
        #[non_exhaustive] pub struct Data { #[doc = " `total`"] pub total : i64,
        total_value : __agentml::__private::Value, __script :
        __agentml::__private::Script, } impl __agentml::__private::serde::Serialize for
        Data { fn serialize < __S > (& self, serializer : __S) -> ::std::result::Result <
        __S::Ok, __S::Error > where __S : __agentml::__private::serde::Serializer, {
        __agentml::__private::serialize_data:: < Chart, __S > (self, serializer) } } impl
        ::std::fmt::Debug for Data { fn fmt(& self, f : & mut ::std::fmt::Formatter < '_
        >) -> ::std::fmt::Result { __agentml::__private::debug_data:: < Chart > (self, f)
        } } mod tables { use super::__agentml:: { self, __private:: *, serde_json }; use
        super:: { Chart, Data, Event, State, schemas:: * }; type Cx = Context < Chart >;
        type States = Bits < 1usize >; impl __agentml::Chart for Chart { type State =
        State; type Event = Event; type Data = Data; type Init = super::Init; type Output
        = super::Output; type Set = States; type Slots = [TransitionId; 1usize]; type
        Histories = [States; 0usize]; type HistorySet = Bits < 1usize >; const TABLES : &
        'static Tables = & TABLES; const CODE : & 'static Code < Self > = & CODE; fn
        blank_data() -> Data { Data { total : typed_constant("0"), total_value :
        Value::constant("0"), __script : Script::new(& [("total", Value::constant("0"))],
        & ["sum"]), } } #[inline] fn event_id(event : & Event) -> EventId { match * event
        {} } #[inline] fn is_proved(event : & Event) -> bool { match event { _ => false }
        } fn encode(event : & Event) -> (& str, Option < serde_json::Result <
        serde_json::Value >>) { let data = match event { _ => None }; (event.name(),
        data) } fn decode(id : EventId, alternative : usize, name : & str, data :
        serde_json::Value) -> serde_json::Result < Option < Event >> { Ok(match (id,
        alternative) { _ => None }) } } const TABLES : Tables = Tables { name : "script",
        file : "script.aml", number : 0, states : & STATES, histories : & HISTORIES,
        events : & EVENTS, variables : & VARIABLES, dropped : & [], own_events : & [],
        private_outputs : & [], prefix : PREFIX, providers : & [], fetches : false,
        functions : & [], elements : & [], policies : & POLICIES, guarded_functions : &
        [], call_policies : & CALL_POLICIES, chats : & CHATS, has_chats : false, reasons
        : & [], code : & CODE, }; const CODE : Code < Chart > = Code { states : &
        STATE_CODE, transitions : & TRANSITIONS, histories : & HISTORY_CODE, variables :
        & VARIABLE_CODE, exprs : & EXPRS, tests : & TESTS, actions : & ACTIONS, stores :
        & STORES, leaves : Bits::of(& [1]), script : Some(| data | & data.__script), uses
        : Uses { eventless : false, history : false, guards : false, on_entry : true,
        on_exit : false, default_actions : false, activities : false, policies : false,
        orders : false, chats : false, blocking : false, system_objects : true }, };
        static POLICIES : [Policy; 0usize] = []; pub (super) static CALL_POLICIES :
        [CallPolicy; 0usize] = []; static CHATS : [Chat; 0usize] = []; static PREFIX : &
        str = ""; static HISTORIES : [History; 0usize] = []; static HISTORY_CODE :
        [HistoryCode < Chart >; 0usize] = []; static EVENTS : [EventInfo; 1usize] =
        [EventInfo { name : "", schemas : & [], role : None, dynamic : true, private :
        false, purpose : EventPurpose::Other }]; #[doc =
        r" The chart's transitions, in document order. The engine runs on this table."]
        pub static TRANSITIONS : [__agentml::Transition < Chart >; 0usize] = []; static
        STATES : [StateNode; 2usize] = [StateNode { id : "", kind : Kind::Compound,
        parent : 0, end : 2, line : 1u32, on_entry : & [(3u32, Op::Run(Action(0)))],
        ..StateNode::BLANK }, StateNode { id : "done", kind : Kind::Final, parent : 0,
        end : 2, line : 5u32, on_entry : & [(6u32, Op::Run(Action(1)))],
        ..StateNode::BLANK }]; static STATE_CODE : [StateCode < Chart >; 2usize] =
        [StateCode { state : None, initial : Route { enter : States::of(& [1]), histories
        : & [] } }, StateCode { state : Some(State::Done), initial : Route::NONE }];
        static VARIABLES : [Variable; 1usize] = [Variable { name : "total", was : & [],
        private : false, is_loop : false }]; static VARIABLE_CODE : [VariableCode < Chart
        >; 1usize] = [VariableCode { get : | data | data.__script.get("total"), set :
        set_0 }]; fn set_0(data : & mut Data, value : Value) -> Eval < () > { data.total
        = SCHEMA_0.admit("total", & value) ?; data.total_value = value.clone(); data
        .__script.set("total", & value) } fn synced < T > (result : Eval < T >, data : &
        mut Data) -> Eval < T > { result.and_then(keep_unless(data.__script.sync("total",
        & SCHEMA_0, & mut data.total, & mut data.total_value))) } static EXPRS : [ExprFn
        < Chart >; 0usize] = []; static TESTS : [TestFn < Chart >; 0usize] = []; static
        ACTIONS : [ActionFn < Chart >; 2usize] = [| data : & mut Data, cx : & Cx |
        synced(data.__script.run(cx,
        "function sum(numbers) { return numbers.reduce((a, b) => a + b, 0); }", true),
        data), | data : & mut Data, cx : & Cx | synced(data.__script.assign(cx, "total",
        "sum([1, 2, 3])"), data)]; static STORES : [StoreFn < Chart >; 0usize] = []; }
        #[doc = " The events that `model` may send. Deserialising one validates it."]
        #[derive(Clone, PartialEq)] pub enum ModelEvent {} impl ::std::fmt::Debug for
        ModelEvent { fn fmt(& self, f : & mut ::std::fmt::Formatter < '_ >) ->
        ::std::fmt::Result { match * self {} } } impl ::std::convert::From < ModelEvent >
        for Event { fn from(event : ModelEvent) -> Self { match event {} } } impl < 'de >
        __agentml::__private::serde::Deserialize < 'de > for ModelEvent { fn deserialize
        < __D > (deserializer : __D) -> ::std::result::Result < Self, __D::Error > where
        __D : __agentml::__private::serde::Deserializer < 'de >, {
        __agentml::__private::deserialize_event:: < Chart, _, _ > (deserializer, "model",
        | event | match event { _ => ::std::option::Option::None, }) } } #[doc =
        r" Starting values. Each that is `Some` takes the place of the document's."]
        #[derive(Clone, Default, PartialEq)]
        #[derive(__agentml::__private::serde::Serialize)] #[serde(crate =
        "__agentml::__private::serde")] pub struct Init { #[doc = " `total`"]
        #[serde(rename = "total", skip_serializing_if =
        "::std::option::Option::is_none")] pub total : ::std::option::Option < i64 >, }
        impl ::std::fmt::Debug for Init { fn fmt(& self, f : & mut ::std::fmt::Formatter
        < '_ >) -> ::std::fmt::Result { match self { Self { total : field_0, .. } => f
        .debug_struct("Init").field("total", field_0).finish(), } } } #[doc =
        r" The final answer: a variant for each top-level `<final>`."] #[derive(Clone,
        PartialEq)] #[derive(__agentml::__private::serde::Serialize,
        __agentml::__private::serde::Deserialize)] #[serde(crate =
        "__agentml::__private::serde")] pub enum Output { #[doc =
        " The chart ended in `done`."] #[serde(rename = "done")] Done, } impl
        ::std::fmt::Debug for Output { fn fmt(& self, f : & mut ::std::fmt::Formatter <
        '_ >) -> ::std::fmt::Result { match self { Self::Done => f.write_str("Done"), } }
        } #[doc = r" The functions that the chart and its children call."]
        #[diagnostic::on_unimplemented(message = "`{Self}` is not a host for this agent",
        note =
        "implement the agent's `Host` trait, and pass the value to `.host(..)` before `.start()`")]
        pub trait Host : ::std::marker::Send + ::std::marker::Sync + 'static {} impl <
        __H > __agentml::Dispatch < __H > for Chart { fn extension < 'a > (host : & 'a
        __H, namespace : & str) -> ::std::option::Option < & 'a dyn
        __agentml::extension::Extension > { match namespace { _ =>
        ::std::option::Option::None } } fn dispatch(host : ::std::sync::Arc < __H >, call
        : __agentml::HostCall) -> __agentml::HostFuture { match call.function { _ =>
        __agentml::__private::unknown_function(& call), } } } mod schemas { use
        super::__agentml:: { self, __private::Schema }; pub (super) static SCHEMA_0 :
        Schema = __agentml::__private::Schema::new("{\"type\":\"integer\"}"); }
    }
}
