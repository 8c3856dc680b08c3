//! Whether a call may be made: its offer, its arguments, its lets, its checks and its approvals.
//!
//! A call is judged from the top each time that it can move, with the results that its lets have so far. So
//! its checks hold at the very moment at which it starts.

use serde_json::Value as Json;

use super::Run;
use super::masking::masked;
use crate::chart::chat::{Callee, Chat, Condition, LetValue, Tool};
use crate::chart::program::{Expr, Invoke};
use crate::checkpoint::chat::{LetResult, ToolUse, Unsettled, UseStage};
use crate::checkpoint::format::Ending;
use crate::checkpoint::values::{read_one, write_one};
use crate::error::Error;
use crate::protocol::quoted_name;
use crate::value::js::{Eval, Fault, Value};
use crate::value::payload;
use crate::work::audit::Stop;
use crate::work::call_policies::{Backing, Repeat};
use crate::work::invoke::{Invocation, Launch, Owner};
use crate::work::{Arrival, Worker};

/// How often a let is called at most, while its params keep changing.
const MAX_FETCHES_OF_A_LET: usize = 3;

pub(super) enum Verdict {
    /// It has started, or waits for something.
    Pending,
    Event(Arrival),
    Refused(String),
    /// It is refused by one of the document's own rules.
    Stopped(Stop, String),
}

/// What a call needs next.
enum Need {
    Invocation(Box<Invocation>, UseStage),
    Approval(Option<Arrival>),
    /// It cannot be made, for this reason.
    Stop(Stop, String),
}

/// A fault's text may quote a private value, and the developer finds the place by its line.
fn unevaluated(what: &str, invoke: &Invoke) -> impl FnOnce(Fault) -> String {
    move |_| format!("{what} of the tool on line {} could not be evaluated.", invoke.line)
}

/// The call of `tool`, or of one of its lets.
fn launch(tool: &Tool, invoke: &'static Invoke, serial: u64, args: &Json) -> Launch {
    Launch {
        invoke,
        state: tool.state,
        serial,
        id: format!("{}#{serial}", tool.name),
        owner: Owner::Tool,
        params: Value::from(args),
        key: None,
        is_first: true,
        backing: Backing::default(),
    }
}

impl Worker<'_> {
    pub(super) fn judge(
        &mut self,
        chat: usize,
        run: &mut Run,
        position: usize,
        unsettled: &[Unsettled],
    ) -> Result<Verdict, Error> {
        let call = &mut run.progress.calls[position];
        if std::mem::take(&mut call.is_state_left) || call.stage == UseStage::Deferred {
            if !call.granted.is_empty() {
                return Ok(self.void_granted(run, position, "its tool was taken off offer"));
            }
            (call.lets, call.fetches, call.stage) = Default::default();
        }
        let Some(tool) = self.view().active_tool(run.chat, &call.name) else {
            let call = &run.progress.calls[position];
            return Ok(self
                .choose(chat, run, call)
                .unwrap_or_else(|| Verdict::Refused(self.not_offered(run.chat, &call.name))));
        };
        call.state = Some(self.work.tables.state(tool.state).id.into());
        if let Some(reason) = flaw_in_arguments(run.chat, tool, &call.written) {
            return Ok(Verdict::Refused(reason));
        }
        if !tool.is_readonly && !self.take_write_turn(call) {
            return Ok(Verdict::Pending);
        }
        // A repeat is the same call, so a param that reads the clock must give what it gave then.
        if let Some(first) =
            unsettled.iter().find(|own| own.tool == tool.name && own.written == call.written)
        {
            call.made_at = first.made_at;
        }
        let args = self.arguments(tool, call);
        if !call.granted.is_empty() && args.as_ref().ok() != Some(&call.args) {
            self.unbind_locals(run.chat, call);
            return Ok(self.void_granted(run, position, "its arguments have changed"));
        }
        let need = args.and_then(|args| {
            run.progress.calls[position].args = args;
            self.scope.system_mut().is_untainted = run.progress.is_untainted;
            let need = self.next_need(tool, run, position, unsettled);
            self.scope.system_mut().is_untainted = false;
            need
        });
        let call = &mut run.progress.calls[position];
        self.unbind_locals(run.chat, call);
        Ok(match need {
            Err(reason) => Verdict::Refused(masked(reason, tool, call)),
            Ok(Need::Stop(stop, reason)) => Verdict::Stopped(stop, masked(reason, tool, call)),
            Ok(Need::Approval(event)) => {
                self.end_write_turn(call);
                call.fetches = 0;
                // The lets are called again after the wait. Until then, `on` may read what they gave.
                call.lets.iter_mut().for_each(|own| own.args = None);
                if event.is_none() {
                    call.stage = UseStage::Queued;
                }
                event.map_or(Verdict::Pending, Verdict::Event)
            }
            Ok(Need::Invocation(invocation, stage)) => {
                call.stage = stage;
                self.begin(*invocation)?;
                Verdict::Pending
            }
        })
    }

    fn not_offered(&self, chat: &Chat, name: &str) -> String {
        let cause = match chat.definitions.iter().any(|own| own.name == name) {
            true => format!("`{name}` cannot be called now."),
            false => format!("there is no tool `{name}`."),
        };
        match self.view().offered_tools(chat).join(", ") {
            others if others.is_empty() => cause,
            others => format!("{cause} These can be called: {others}."),
        }
    }

    /// The model's arguments with the tool's params, which see only those.
    pub(super) fn arguments(&mut self, tool: &Tool, call: &ToolUse) -> Result<Json, String> {
        let invoke = &tool.callee.invoke;
        self.scope
            .store(tool.args, Value::from(&call.written))
            .map_err(unevaluated("`_args`", invoke))?;
        self.with_params(&tool.callee, call.written.clone(), call)
    }

    /// Params see the time at which the model made the call, so that one which reads the clock does not change.
    fn with_params(
        &mut self,
        callee: &Callee,
        mut args: Json,
        call: &ToolUse,
    ) -> Result<Json, String> {
        let now = std::mem::replace(&mut self.scope.system_mut().now, call.made_at);
        let params =
            self.evaluate_payload(&callee.invoke.params).and_then(|params| params.to_json());
        self.scope.system_mut().now = now;
        if let (Json::Object(args), Json::Object(params)) =
            (&mut args, params.map_err(unevaluated("a param", &callee.invoke))?)
        {
            args.extend(params);
        }
        payload::normalize_privately(&mut args)?;
        let Some(schema) = callee.arguments else { return Ok(args) };
        // A schema that is closed would refuse the params that it does not name.
        let (mut named, root) = (args.clone(), schema.json());
        if let Some(named) = named.as_object_mut() {
            let required = root["required"].as_array().map_or(&[][..], Vec::as_slice);
            named.retain(|key, _| {
                has_place(root, root, key) || required.iter().any(|own| own == key)
            });
        }
        match schema.accepts(&named) {
            true => Ok(args),
            false => Err(format!(
                "the arguments that the chart supplies break the schema: {}",
                schema.explain_privately(&named)
            )),
        }
    }

    fn next_need(
        &mut self,
        tool: &'static Tool,
        run: &mut Run,
        position: usize,
        unsettled: &[Unsettled],
    ) -> Result<Need, String> {
        let (call, invoke) = (&mut run.progress.calls[position], &tool.callee.invoke);
        for condition in tool.conditions {
            self.bind_arguments(tool, call);
            match condition {
                Condition::Check { test, reason, taints } => {
                    if !self.scope.test(*test).map_err(unevaluated("a check", invoke))? {
                        run.taint_if(*taints);
                        let reason = self
                            .bounded_text(reason)
                            .unwrap_or_else(unevaluated("a failed check's reason", invoke));
                        return Ok(Need::Stop(Stop::Check, reason));
                    }
                }
                Condition::Let { name, store, value } => {
                    let value = match value {
                        LetValue::Computed(expr) => self.compute_let(call, name, *expr),
                        LetValue::Fetched(callee) => {
                            match self.fetched(tool, call, name, callee)? {
                                Ok(value) => Ok(value),
                                Err(need) => return Ok(need),
                            }
                        }
                    };
                    let stored = value.and_then(|value| self.scope.store(*store, value));
                    stored.map_err(unevaluated(&format!("the let `{name}`"), invoke))?;
                }
            }
        }
        let mut unknown = unsettled.iter().filter(|own| own.tool == tool.name);
        let first = unknown.clone().find(|own| own.written == call.written);
        if first.is_some_and(|first| !tool.takes_key() || first.args != call.args) {
            return Err(
                "such a call may have done its work already, and this one could do it twice."
                    .into(),
            );
        }
        let key = first.map(|first| first.key.clone());
        let is_in_doubt = unknown.any(|own| own.args != call.args);
        // Nobody is asked to allow a call that could not be made.
        if key.is_none()
            && !tool.approvals.is_empty()
            && let Err(reason) = self.check_limits(tool.name, &call.args)
        {
            return Ok(Need::Stop(Stop::Policy, reason));
        }
        if let Some(asked) = self.ask_next_approval(tool, run, position, is_in_doubt)? {
            return Ok(Need::Approval(asked));
        }
        let call = &run.progress.calls[position];
        let backing = Backing {
            approvals: call.granted.iter().map(|(_, roles)| roles.clone()).collect(),
            repeat: if key.is_some() { Repeat::ByModel } else { Repeat::First },
        };
        let key = key.unwrap_or_else(|| self.idempotency_key(call.serial));
        // An MCP server is sent `_args`, which must have the params too.
        self.bind_arguments(tool, call);
        let launch = launch(tool, invoke, call.serial, &call.args);
        let invocation =
            self.prepare_for_tool(Launch { key: Some(key.clone()), backing, ..launch })?;
        Ok(Need::Invocation(invocation, UseStage::Running(key)))
    }

    fn prepare_for_tool(&mut self, launch: Launch) -> Result<Box<Invocation>, String> {
        self.prepare(launch).map(Box::new).map_err(|failure| failure.message)
    }

    /// The value is kept for the tool's content, which must see what the checks saw.
    fn compute_let(&mut self, call: &mut ToolUse, name: &'static str, expr: Expr) -> Eval<Value> {
        let value = self.scope.value(expr)?;
        call.lets.retain(|own| own.name != name);
        call.lets.push(LetResult {
            name: name.into(),
            value: Some(write_one(&value).map_err(Fault::new)?),
            args: None,
        });
        Ok(value)
    }

    /// A let's result, or else the call that will give it.
    fn fetched(
        &mut self,
        tool: &Tool,
        call: &mut ToolUse,
        name: &'static str,
        callee: &'static Callee,
    ) -> Result<Result<Value, Need>, String> {
        let args = self.with_params(callee, Json::Object(Default::default()), call)?;
        let known =
            call.lets.iter().find(|own| own.name == name && own.args.as_ref() == Some(&args));
        if let Some(value) = known.and_then(|own| own.value.as_ref()) {
            return read_one(value).map(Ok);
        }
        call.fetches += 1;
        if call.fetches > MAX_FETCHES_OF_A_LET * tool.lets().count() {
            return Err(format!("the params of the let `{name}` keep changing."));
        }
        let serial = self.work.next_serial();
        let invocation = self.prepare_for_tool(launch(tool, &callee.invoke, serial, &args))?;
        call.lets.retain(|own| own.name != name);
        call.lets.push(LetResult { name: name.into(), value: None, args: Some(args) });
        Ok(Err(Need::Invocation(invocation, UseStage::Fetching(serial))))
    }

    pub(super) fn take_let(&mut self, call: &mut ToolUse, name: &str, ending: Ending) {
        call.stage = UseStage::Ready;
        let value = match ending {
            Ending::Done(json) => write_one(&Value::from(&json)),
            Ending::Failed(why) | Ending::Unknown(why) => Err(why),
        };
        match (value, call.lets.iter_mut().find(|own| own.name == name)) {
            (Ok(value), Some(own)) => own.value = Some(value),
            (Ok(_), None) => {}
            (Err(why), _) => {
                self.refuse_call(call, format!("Refused: looking up `{name}` failed: {why}"))
            }
        }
    }

    /// Each test gets the arguments afresh, so that none is shown what a script has made of them.
    pub(super) fn bind_arguments(&mut self, tool: &Tool, call: &ToolUse) {
        // It is a plain variable with no schema, as each let is, so it takes any value.
        _ = self.scope.store(tool.args, Value::from(&call.args));
    }

    /// Gives `_args` and the lets the values with which `call` was judged.
    pub(in crate::work) fn bind_locals(&mut self, tool: &Tool, call: &ToolUse) {
        self.bind_arguments(tool, call);
        for (name, store, _) in tool.lets() {
            let value =
                call.lets.iter().find(|own| own.name == name).and_then(|own| own.value.as_ref());
            _ = self
                .scope
                .store(store, value.and_then(|json| read_one(json).ok()).unwrap_or_default());
        }
    }

    pub(super) fn unbind_locals(&mut self, chat: &Chat, call: &ToolUse) {
        if let Some(tool) = self.view().tool_for(chat, call) {
            for store in tool.lets().map(|(_, store, _)| store).chain([tool.args]) {
                _ = self.scope.store(store, Value::Undefined);
            }
        }
    }
}

/// Whether `schema`, or one of its parts or alternatives, has a place for the argument `key`.
fn has_place(root: &Json, schema: &Json, key: &str) -> bool {
    let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|own| schema[own].as_array());
    let named = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.get(1..)?));
    let mut parts =
        lists.flatten().chain(named).chain(schema.get("then")).chain(schema.get("else"));
    schema["properties"].get(key).is_some()
        || schema.get("patternProperties").is_some()
        || schema.get("additionalProperties").is_some_and(|others| *others != false)
        || parts.any(|part| has_place(root, part, key))
}

fn flaw_in_arguments(chat: &Chat, tool: &Tool, written: &Json) -> Option<String> {
    let schema = chat.definitions.iter().find(|own| own.name == tool.name)?.schema;
    let (root, params) = (schema.json(), tool.callee.invoke.params.params());
    let is_stranger =
        |key: &&String| params.iter().any(|(name, _)| name == key) || !has_place(root, root, key);
    if let Some(key) = written.as_object()?.keys().find(is_stranger) {
        return Some(format!("`{}` has no argument `{}`.", tool.name, quoted_name(key)));
    }
    let fault = (!schema.accepts(written)).then(|| match tool.has_private_args {
        true => schema.explain_privately(written),
        false => schema.explain(written),
    });
    Some(format!("the arguments break the schema: {}", fault?))
}
