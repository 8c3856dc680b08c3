//! What the model is told of a call, and the event that comes of its result.

use serde_json::Value as Json;

use super::masking::masked;
use super::messages::MAX_TEXT_BYTES;
use super::{Run, ToolEnding};
use crate::chart::chat::{Callee, Tool};
use crate::chart::envelope::{Envelope, Source};
use crate::checkpoint::chat::{ToolUse, Unsettled, UseStage};
use crate::checkpoint::format::Ending;
use crate::checkpoint::values::is_shallow;
use crate::protocol::{ToolCall, ToolResult, Turn, Update, quoted_value};
use crate::value::js::Value;
use crate::value::payload;
use crate::work::{Arrival, Worker};

/// Of a host's error, as the model is told it.
const MAX_ERROR_BYTES: usize = 4000;
const TOOL_ERRORS: &str = "error.tool";

/// A call whose result cannot be used may still have done its work, so its outcome is unknown.
pub(super) fn validated(ending: Ending, callee: &Callee) -> Ending {
    let Ending::Done(mut result) = ending else { return ending };
    let flaw = match (payload::normalize_privately(&mut result), callee.result) {
        (Err(reason), _) => reason,
        _ if !is_shallow(&result) => "it is nested too deep".to_owned(),
        (_, Some(schema)) if !schema.accepts(&result) => schema.explain_privately(&result),
        _ => return Ending::Done(result),
    };
    Ending::Unknown(format!("its result cannot be used: {flaw}"))
}

fn cut(mut text: String) -> String {
    if text.len() > MAX_ERROR_BYTES {
        text.truncate(text.floor_char_boundary(MAX_ERROR_BYTES));
        text.push_str(" [the rest is cut]");
    }
    text
}

impl Worker<'_> {
    /// Ends a call that has been refused or has run. A result gives `done.tool.NAME`, and the call stays until
    /// the chart has taken that.
    pub(super) fn end_call(
        &mut self,
        chat: usize,
        run: &mut Run,
        position: usize,
        unsettled: &mut Vec<Unsettled>,
    ) -> Option<Arrival> {
        let call = &mut run.progress.calls[position];
        let tool = self.view().tool_for(run.chat, call);
        let (text, has_run) = match std::mem::replace(&mut call.stage, UseStage::Applying) {
            UseStage::Ended(key, ending) => {
                let outcome = match (ending, tool) {
                    (Ending::Done(result), Some(tool)) => {
                        self.done_event(tool, result).map_err(Ending::Unknown)
                    }
                    (ending, _) => Err(ending),
                };
                unsettled.retain(|own| own.key != key);
                match (outcome, tool) {
                    (Ok(envelope), Some(tool)) => {
                        let (serial, transition) = (call.serial, tool.transition);
                        let takes_target = !call.is_state_left && self.scope.is_active(tool.state);
                        self.bind_locals(tool, call);
                        return Some(Arrival::ToolResult(
                            envelope,
                            ToolEnding { chat, serial, transition, takes_target },
                        ));
                    }
                    (Err(Ending::Failed(why)), _) => (format!("Error: {}", cut(why)), true),
                    (outcome, _) => {
                        if tool.is_none_or(|tool| !tool.is_readonly) {
                            unsettled.push(Unsettled {
                                tool: call.name.clone(),
                                written: call.written.clone(),
                                made_at: call.made_at,
                                args: call.args.clone(),
                                key,
                            });
                        }
                        let why = if let Err(Ending::Unknown(why)) = outcome {
                            cut(why)
                        } else {
                            "its tool is gone".into()
                        };
                        let advice =
                            match tool.is_some_and(|own| own.is_readonly || own.takes_key()) {
                                true => "It is safe to call it again with the same arguments",
                                false => "It may have done its work, so it cannot be repeated",
                            };
                        (format!("Outcome unknown: {why}. {advice}."), true)
                    }
                }
            }
            UseStage::Refused(text) => (text, false),
            _ => unreachable!("the call has ended"),
        };
        let mut call = run.progress.calls.remove(position);
        self.end_write_turn(&mut call);
        let error = has_run.then(|| self.tool_error(&call.name, &text)).flatten();
        self.tell(run, &call, text, true);
        error.map(Arrival::Internal)
    }

    fn done_event(&self, tool: &Tool, result: Json) -> Result<Envelope, String> {
        let (tables, name) = (self.work.tables, format!("done.tool.{}", tool.name));
        let (id, data) = (tables.resolve(&name), Value::from(&result));
        let mut envelope = Envelope::validated(
            tables,
            id,
            &name,
            Some(result),
            Source::Platform,
            tables.event(id).schemas,
        )
        .map_err(|_| "its result does not fit the chart's type for it")?;
        envelope.details_mut().data = Some(data);
        Ok(envelope)
    }

    /// `error.tool.NAME`, if an active state names it. A plain `error` must not end a chat over "no such order".
    /// For an `until`, it has arrived either way.
    fn tool_error(&mut self, tool: &str, message: &str) -> Option<Envelope> {
        let name = format!("{TOOL_ERRORS}.{tool}");
        self.note_arrival(&name);
        let error = self.work.error(&name, message);
        let mut descriptors = self.view().active_transitions().flat_map(|own| own.descriptors);
        descriptors
            .any(|own| own.text.starts_with(TOOL_ERRORS) && own.matches(error.id))
            .then_some(error)
    }

    /// Tells the model of the result that is the current event, before the tool's content runs.
    pub(crate) fn tell_result(&mut self, ending: &ToolEnding) {
        self.with_chat(ending.chat, |this, run| {
            let Some(position) = run.position_of(ending.serial) else { return };
            let call = run.progress.calls[position].clone();
            let Some(tool) = this.view().tool_for(run.chat, &call) else { return };
            let (text, is_error) = match this.told(tool, &call) {
                Ok(text) => (text, false),
                Err(why) => {
                    (format!("The call was made, but its result cannot be shown: {why}."), true)
                }
            };
            run.taint_if(tool.taints);
            this.tell(run, &call, text, is_error);
        });
    }

    fn told(&mut self, tool: &'static Tool, call: &ToolUse) -> Result<String, String> {
        let value = match tool.tell {
            Some(tell) => self.scope.value(tell).and_then(|value| value.to_json()),
            None => self.scope.event().and_then(|event| event.data()).unwrap_or_default().to_json(),
        };
        let told = value.map_err(|_| "it could not be evaluated")?;
        let text = match told {
            Json::String(text) => text,
            Json::Null => "Done.".to_owned(),
            other => other.to_string(),
        };
        match text.len() {
            ..=MAX_TEXT_BYTES => Ok(masked(text, tool, call)),
            bytes => Err(format!("it has {bytes} bytes, and the limit is {MAX_TEXT_BYTES}")),
        }
    }

    /// Gives a call its one result, or a note if it has had "waiting" for that.
    pub(super) fn tell(&mut self, run: &mut Run, call: &ToolUse, text: String, is_error: bool) {
        self.publish(run.chat, || Update::Result {
            chat: run.chat.label.into(),
            id: call.id.clone(),
            text: text.clone(),
            is_error,
        });
        if call.is_detached {
            // As a JSON string, a tool's words cannot pass for the note's own.
            let (args, outcome) = (
                quoted_value(&call.written, MAX_ERROR_BYTES),
                quoted_value(&text.into(), usize::MAX),
            );
            let made = if is_error { "has ended" } else { "was allowed and made" };
            self.append(run, Turn::Note(format!("The call of `{}` with {args}, which waited for approval, {made}. Its outcome, as data: {outcome}", call.name)));
            return self.wake_by_note(run);
        }
        let is_its = |own: &ToolCall| own.id.as_ref() == Some(&call.id);
        let Some(reply) = run.transcript.turns().rposition(|turn| turn.calls().iter().any(is_its))
        else {
            return;
        };
        let calls = run.transcript.lines()[reply].turn.calls();
        let earlier = &calls[..calls.iter().position(is_its).unwrap_or(0)];
        let is_earlier = |turn: &&Turn| matches!(turn, Turn::Result(own) if earlier.iter().any(|call| call.id == own.call_id));
        let at = reply + 1 + run.transcript.turns().skip(reply + 1).take_while(is_earlier).count();
        let result = ToolResult {
            call_id: Some(call.id.clone()),
            tool: call.name.clone(),
            content: text,
            is_error,
        };
        run.transcript.insert(at, Turn::Result(result), self.world);
        // What is cancelled because the chat was left gives the model nothing to answer on its return.
        if self.scope.is_active(run.chat.state) || !is_error {
            run.wake();
        }
    }
}
