//! The script tier: a whole datamodel on QuickJS, with limits and without I/O.

mod builtins;
mod persist;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use rquickjs::context::EvalOptions;
use rquickjs::{Array, Coerced, Ctx, Function, IntoJs, Object, Runtime, Type};
use serde::de::DeserializeOwned;

use crate::chart::Chart;
use crate::chart::context::Context;
use crate::chart::set::Set;
use crate::value::js::date::parse_iso_date;
use crate::value::js::{Eval, Fault, MAX_BYTES, MAX_DEPTH, VALUE_BYTES, Value, operators};
use crate::value::schema::Schema;

const MAX_STACK_BYTES: usize = 256 << 10;

/// What one piece of work may use.
#[derive(Clone, Copy)]
struct Allowance {
    memory_bytes: usize,
    /// QuickJS polls once in 10,000 calls or backward jumps. Counting polls needs no clock, so a
    /// conversation replays the same on a slower machine.
    polls: u32,
}

const FOR_SCRIPTS: Allowance = Allowance { memory_bytes: 64 << 20, polls: 1_000 };
/// Saving, loading and copying must cope with whatever a script has built within its own allowance.
const FOR_COPIES: Allowance = Allowance { memory_bytes: 1 << 30, polls: 20_000 };

/// Defines the system variables and `__agentml`, through which this file reaches the script.
const PRELUDE: &str = include_str!("prelude.js");

type Js<'js> = rquickjs::Value<'js>;

/// One chart's ECMAScript environment.
pub struct Script {
    context: rquickjs::Context,
    polls_left: Arc<AtomicU32>,
    is_untainted: Arc<AtomicBool>,
    /// The `_event` that the script was last given.
    event: Option<Value>,
    has_secrets: bool,
    /// The globals that the chart's scripts declare.
    declared: &'static [&'static str],
}

impl Script {
    /// An environment with these variables.
    pub fn new(variables: &[(&str, Value)], declared: &'static [&'static str]) -> Self {
        let polls_left = Arc::new(AtomicU32::new(FOR_SCRIPTS.polls));
        let (polls, is_untainted) = (Arc::clone(&polls_left), Arc::default());
        let context = Runtime::new().and_then(|runtime| {
            runtime.set_max_stack_size(MAX_STACK_BYTES);
            let spend = move || {
                polls
                    .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
                    .is_err()
            };
            runtime.set_interrupt_handler(Some(Box::new(spend)));
            let context = rquickjs::Context::full(&runtime)?;
            context.with(|js| {
                let eval = js.globals().get("eval")?;
                let parse = Function::new(js.clone(), |text: String| parse_iso_date(&text))?;
                js.eval::<Function<'_>, _>(PRELUDE)?.call::<_, ()>((parse,))?;
                persist::install(&js, eval)?;
                let names = variables.iter().map(|(name, _)| *name).chain(declared.iter().copied());
                builtins::install(&js, &names.collect::<Vec<_>>(), Arc::clone(&is_untainted))?;
                variables.iter().try_for_each(|(name, value)| js.globals().set(*name, value))
            })?;
            Ok(context)
        });
        Self {
            context: context.expect("QuickJS fails to start only when memory has run out"),
            polls_left,
            is_untainted,
            event: None,
            has_secrets: true,
            declared,
        }
    }

    /// Evaluates an expression.
    pub fn value<C: Chart>(&mut self, cx: &Context<C>, source: &str) -> Eval<Value> {
        self.enter(cx, |js| export(&evaluate(js, &format!("({source}\n)"), None)?))
    }

    /// Evaluates a condition.
    pub fn test<C: Chart>(&mut self, cx: &Context<C>, source: &str) -> Eval<bool> {
        self.enter(cx, |js| {
            Ok(evaluate(js, &format!("({source}\n)"), None)?.get::<Coerced<bool>>()?.0)
        })
    }

    /// Evaluates a condition that stands in no chart, and so sees only the variables.
    #[cfg(feature = "trial")]
    pub fn test_alone(&mut self, source: &str, has_secrets: bool) -> Result<bool, String> {
        self.has_secrets = has_secrets;
        let result = self.with(FOR_SCRIPTS, |js| {
            Ok(evaluate(js, &format!("({source}\n)"), None)?.get::<Coerced<bool>>()?.0)
        });
        result.map_err(|fault| fault.message().to_owned())
    }

    /// Runs an `<assign>`.
    pub fn assign<C: Chart>(&mut self, cx: &Context<C>, location: &str, value: &str) -> Eval<()> {
        self.enter(cx, |js| evaluate(js, &format!("{location}\n= ({value}\n)"), None).map(drop))
    }

    /// Runs a `<script>` that is one `push`.
    pub fn push<C: Chart>(&mut self, cx: &Context<C>, array: &str, item: &str) -> Eval<()> {
        self.enter(cx, |js| evaluate(js, &format!("{array}.push({item})"), None).map(drop))
    }

    /// Puts a value from outside in a location.
    pub fn store<C: Chart>(&mut self, cx: &Context<C>, location: &str, value: &Value) -> Eval<()> {
        self.enter(cx, |js| evaluate(js, &format!("{location}\n= __value"), Some(value)).map(drop))
    }

    /// Runs a `<script>`. Only one that runs once may declare a global with `let` or `const`.
    pub fn run<C: Chart>(&mut self, cx: &Context<C>, source: &str, is_top_level: bool) -> Eval<()> {
        self.enter(cx, |js| {
            let mut sloppy = EvalOptions::default();
            sloppy.strict = false;
            if is_top_level {
                js.eval_with_options(source, sloppy)
            } else {
                bridge::<Function<'_>>(js, "run")?.call((source,))
            }
        })
    }

    /// Keeps a copy of the array of the `<foreach>` known as `id`, and gives its indices.
    pub fn start_loop<C: Chart>(&mut self, cx: &Context<C>, id: &str, source: &str) -> Eval<Value> {
        self.enter(cx, |js| {
            export(&evaluate(
                js,
                &format!("__agentml.startLoop(__value, ({source}\n))"),
                Some(&id.into()),
            )?)
        })
    }

    /// Stores the item at `index` of the `<foreach>` known as `id`.
    pub fn store_item<C: Chart>(
        &mut self,
        cx: &Context<C>,
        id: &str,
        item: &str,
        index: &Value,
    ) -> Eval<()> {
        self.enter(cx, |js| {
            let place = Value::array([id.into(), index.clone()]);
            evaluate(js, &format!("{item} = __agentml.loops[__value[0]][__value[1]]"), Some(&place))
                .map(drop)
        })
    }

    /// A copy of a variable. What cannot leave the script, such as a cycle, is `undefined`.
    pub fn get(&self, name: &str) -> Value {
        self.try_get(name).unwrap_or_default()
    }

    fn try_get(&self, name: &str) -> Eval<Value> {
        self.with(FOR_COPIES, |js| export(&js.globals().get(name)?))
    }

    /// Sets a variable.
    pub fn set(&self, name: &str, value: &Value) -> Eval<()> {
        self.with(FOR_COPIES, |js| js.globals().set(name, value))
    }

    /// Copies a variable to its typed field. If it no longer fits its schema, it gets its last good value back.
    pub fn sync<T: DeserializeOwned>(
        &self,
        name: &str,
        schema: &Schema,
        typed: &mut T,
        last_good: &mut Value,
    ) -> Eval<()> {
        let checked = self.try_get(name).and_then(|value| {
            if value.type_of() != last_good.type_of() || value.to_json()? != last_good.to_json()? {
                *typed = schema.admit(name, &value)?;
                *last_good = value;
            }
            Ok(())
        });
        checked.or_else(|fault| self.set(name, last_good).and(Err(fault)))
    }

    /// Tells the script what has changed around it, and then runs `work`.
    fn enter<C: Chart, T>(
        &mut self,
        cx: &Context<C>,
        work: impl FnOnce(&Ctx<'_>) -> rquickjs::Result<T>,
    ) -> Eval<T> {
        self.is_untainted.store(cx.is_untainted(), Ordering::Relaxed);
        let event = cx.event();
        let previous = self.event.replace(event.clone());
        self.has_secrets = C::TABLES.variables.iter().any(|variable| variable.private)
            || C::TABLES.events.iter().any(|event| event.private);
        self.with(FOR_SCRIPTS, |js| {
            if previous.is_none() {
                bridge::<Function<'_>>(js, "start")?.call::<_, ()>((
                    cx.session_id(),
                    C::TABLES.name,
                    &cx.processors(),
                ))?;
            }
            if !previous.is_some_and(|previous| operators::strict_equals(&previous, &event)) {
                bridge::<Function<'_>>(js, "bind")?.call::<_, ()>((&event,))?;
            }
            let active: Vec<_> = cx.active.iter().map(|state| C::TABLES.state(state).id).collect();
            bridge::<Function<'_>>(js, "update")?.call::<_, ()>((active, cx.now_millis()))?;
            work(js)
        })
    }

    fn with<T>(
        &self,
        allowance: Allowance,
        work: impl FnOnce(&Ctx<'_>) -> rquickjs::Result<T>,
    ) -> Eval<T> {
        self.polls_left.store(allowance.polls, Ordering::Relaxed);
        self.context.runtime().set_memory_limit(allowance.memory_bytes);
        self.context.with(|js| {
            work(&js).map_err(|error| {
                let thrown = js.catch();
                Fault::new(match thrown.as_exception().and_then(|exception| exception.message()) {
                    _ if self.polls_left.load(Ordering::Relaxed) == 0 => {
                        "the script ran for too long".to_owned()
                    }
                    _ if self.has_secrets && error.is_exception() => {
                        "the script threw an exception, whose text is withheld since it may quote private data".to_owned()
                    }
                    Some(message) => message,
                    // With no memory left for an error object, QuickJS throws `null`.
                    None if error.is_exception() && thrown.is_null() => "out of memory".to_owned(),
                    None if error.is_exception() => thrown
                        .get::<Coerced<String>>()
                        .map_or_else(|_| error.to_string(), |text| text.0),
                    None => error.to_string(),
                })
            })
        })
    }
}

fn bridge<'js, T: rquickjs::FromJs<'js>>(js: &Ctx<'js>, name: &str) -> rquickjs::Result<T> {
    js.globals().get::<_, Object<'js>>("__agentml")?.get(name)
}

/// Evaluates `expression` in strict mode, with `value` as `__value`. It is compiled once.
fn evaluate<'js>(
    js: &Ctx<'js>,
    expression: &str,
    value: Option<&Value>,
) -> rquickjs::Result<Js<'js>> {
    bridge::<Function<'js>>(js, "evaluate")?.call((expression, value))
}

impl<'js> IntoJs<'js> for &Value {
    fn into_js(self, js: &Ctx<'js>) -> rquickjs::Result<Js<'js>> {
        match self {
            Value::Undefined => Ok(Js::new_undefined(js.clone())),
            Value::Null => Ok(Js::new_null(js.clone())),
            Value::Bool(value) => value.into_js(js),
            Value::Number(number) => Ok(Js::new_float(js.clone(), *number)),
            Value::String(text) => (&**text).into_js(js),
            Value::Array(items) => items.iter().collect::<Vec<_>>().into_js(js),
            Value::Object(properties) => {
                let object = Object::new(js.clone())?;
                for (key, value) in properties.iter() {
                    // Defined rather than set, so that a key `__proto__` is only a key.
                    object.prop(
                        key,
                        rquickjs::object::Property::from(value)
                            .writable()
                            .enumerable()
                            .configurable(),
                    )?;
                }
                Ok(object.into_value())
            }
        }
    }
}

fn export(value: &Js<'_>) -> rquickjs::Result<Value> {
    export_within(value, MAX_DEPTH + 1, &mut { MAX_BYTES })
}

/// The limit on depth also stops at a cycle. A shared part is copied, and so counted, each time.
fn export_within(value: &Js<'_>, depth: usize, room: &mut usize) -> rquickjs::Result<Value> {
    if depth == 0 || *room < VALUE_BYTES {
        return Err(rquickjs::Exception::throw_range(
            value.ctx(),
            "a value is circular, too deep or too large",
        ));
    }
    *room -= VALUE_BYTES;
    let mut inner = |key: &str, value: Js<'_>| {
        *room = room.saturating_sub(key.len());
        export_within(&value, depth - 1, room)
    };
    Ok(match value.type_of() {
        Type::Null => Value::Null,
        Type::Bool => Value::Bool(value.get()?),
        Type::Int | Type::Float => Value::Number(value.get()?),
        Type::String => {
            let text: String =
                bridge::<Function<'_>>(value.ctx(), "wellFormed")?.call((value.clone(),))?;
            *room = room.saturating_sub(text.len());
            text.into()
        }
        Type::Array => Value::array(
            value
                .get::<Array<'_>>()?
                .iter()
                .map(|item| inner("", item?))
                .collect::<rquickjs::Result<Vec<_>>>()?,
        ),
        Type::Object | Type::Exception => {
            let object = value.get::<Object<'_>>()?;
            if let Ok(to_json) = object.get::<_, Function<'_>>("toJSON") {
                return inner("", to_json.call((rquickjs::function::This(object),))?);
            }
            let properties = object.props::<String, Js<'_>>().map(|property| {
                property.and_then(|(key, value)| inner(&key, value).map(|copy| (key, copy)))
            });
            Value::object(properties.collect::<rquickjs::Result<Vec<_>>>()?)
        }
        _ => Value::Undefined,
    })
}

/// For `Result::and_then`: keeps a value unless `check` has failed.
pub fn keep_unless<T>(check: Eval<()>) -> impl FnOnce(T) -> Eval<T> {
    |value| check.map(|()| value)
}
