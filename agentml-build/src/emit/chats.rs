//! The rows that describe chats and their tools.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::common::{duration, number, option, runtime_schema, schema_name};
use crate::parse::syntax::{Approve, Chat, Condition, LetValue, Tool, ToolCallee};
use crate::resolve::chats::Signature;
use crate::resolve::schema::SchemaId;

pub(super) fn schema_reference(schema: Option<SchemaId>) -> TokenStream {
    option(schema.map(schema_name).map(|name| quote!(&#name)))
}

impl Emitter<'_> {
    pub(super) fn chats(self) -> Vec<TokenStream> {
        let chats = self.chart.chart.document.chats.iter().enumerate();
        chats.map(|(position, chat)| self.chat(position, chat)).collect()
    }

    fn chat(self, position: usize, chat: &Chat) -> TokenStream {
        let (chart, plan) = (self.chart.chart, &self.chart.chats[position]);
        let (document, settings) = (&chart.document, &chart.document.generates[chat.generate]);
        let person = chat.person.as_ref().zip(plan.message).map(|(role, event)| {
            let (role, event) = (role.as_str(), number(event));
            quote!((#role, #event))
        });
        let instructions = document.instructions.iter().zip(&chart.chats.instructions);
        let instructions =
            instructions.filter(|(_, own)| **own == Some(position)).map(|(own, _)| {
                let (state, text) = (number(own.state), &own.text);
                quote!((#state, #text))
            });
        let definitions = plan.definitions.iter().map(|(name, (description, schema))| {
            let schema = runtime_schema(schema);
            quote!(ToolDefinition { name: #name, description: #description, schema: { static SCHEMA: Schema = #schema; &SCHEMA } })
        });
        let tools = document
            .tools
            .iter()
            .zip(&chart.chats.tools)
            .filter(|(_, own)| own.chat == Some(position));
        let tools =
            tools.map(|(tool, resolved)| self.tool(Some(position), tool, &resolved.callees));
        let events = self.chart.facts.decisions[chat.generate].iter().flatten().map(|candidate| {
            let name = chart.events.all[candidate.event].tool_name();
            let (transition, event) = (number(candidate.transition), number(candidate.event));
            let schema = schema_reference(candidate.schemas.first().copied());
            quote!(ModelEvent { name: #name, transition: #transition, event: #event, schema: #schema })
        });
        let (Chat { id, max_calls, window, .. }, state, line) =
            (chat, number(chat.state), self.sources.line(chat.span));
        let (generate, person, shows) = (
            self.generate_settings(settings),
            option(person),
            self.shown(settings).unwrap_or(quote!(&[])),
        );
        let (system, writes_private, withholding) =
            (&plan.system, plan.writes_private, plan.withholding.iter().copied().map(number));
        let exposure = option(self.exposure(position, chat));
        let label =
            if self.id == 0 { id.to_string() } else { format!("{}/{id}", self.chart.chart.name) };
        quote! {
            Chat {
                id: #id, label: #label, state: #state, generate: #generate, system: #system, person: #person,
                withholding: &[#(#withholding),*], shows: #shows, instructions: &[#(#instructions),*],
                max_calls: #max_calls, window: #window, definitions: &[#(#definitions),*], tools: &[#(#tools),*],
                events: &[#(#events),*], writes_private: #writes_private, exposure: #exposure, line: #line,
            }
        }
    }

    fn tool(self, chat: Option<usize>, tool: &Tool, signatures: &[Signature]) -> TokenStream {
        let mut callees = tool
            .callees()
            .zip(signatures)
            .map(|((_, callee), signature)| self.callee(callee, *signature));
        let own = callees.next();
        let conditions = tool.conditions.iter().map(|condition| match condition {
            Condition::Check { test, reason } => {
                let (test, taints, reason) =
                    (self.test(*test), self.taints(chat, reason), self.pieces(reason));
                quote!(Condition::Check { test: #test, reason: #reason, taints: #taints })
            }
            Condition::Let { location, value } => {
                let value = match value {
                    LetValue::Computed(expr) => {
                        let expr = self.expr(*expr);
                        quote!(LetValue::Computed(#expr))
                    }
                    LetValue::Fetched(_) => {
                        let callee = callees.next();
                        quote!(LetValue::Fetched(&#callee))
                    }
                };
                let (name, store) = (
                    self.chart.chart.document.expressions[*location].text.as_str(),
                    self.store(*location),
                );
                quote!(Condition::Let { name: #name, store: #store, value: #value })
            }
        });
        let approvals = tool.approvals.iter().map(|Approve { by, unless, ask, on, expires }| {
            let [unless, on] = [unless, on].map(|cond| option(cond.map(|cond| self.test(cond))));
            let (by, ask, expires) = (by.iter().map(|role| role.as_str()), self.pieces(ask), option(expires.map(duration)));
            quote!(Approve { by: &[#(#by),*], unless: #unless, ask: #ask, on: #on, expires: #expires })
        });
        let (name, state, transition) =
            (tool.name.as_str(), number(tool.state), number(tool.transition));
        let taints = self
            .untrusted_to(chat)
            .is_some_and(|own| own.in_result(self.id, tool, self.plan.analysis).is_some());
        let has_private_args = self.chart.privacy.expressions[tool.args];
        let (args, tell, is_readonly) =
            (self.store(tool.args), self.optional_expr(tool.tell), tool.is_readonly);
        quote! {
            Tool {
                name: #name, state: #state, callee: #own, args: #args, conditions: &[#(#conditions),*],
                approvals: &[#(#approvals),*], transition: #transition, tell: #tell, taints: #taints, is_readonly: #is_readonly, has_private_args: #has_private_args,
            }
        }
    }

    fn callee(self, callee: &ToolCallee, signature: Signature) -> TokenStream {
        let private =
            callee.invoke.params.iter().filter(|(_, value)| self.chart.privacy.expressions[*value]);
        let (invoke, private) =
            (self.invoke(&callee.invoke, None), private.map(|(name, _)| name.as_str()));
        let [arguments, result] = [signature.arguments, signature.result].map(schema_reference);
        let taints = callee.has_untrusted_errors();
        quote!(Callee { invoke: #invoke, private_params: &[#(#private),*], arguments: #arguments, result: #result, taints: #taints })
    }

    pub(super) fn utterance(self, position: usize) -> TokenStream {
        let (chart, utterance) =
            (self.chart.chart, &self.chart.chart.document.utterances[position]);
        let chat =
            number(chart.chats.utterances[position].expect("one that has no chat is an error"));
        let (text, wakes) = (self.pieces(&utterance.text), utterance.wakes);
        let taints = self.taints(chart.chats.utterances[position], &utterance.text);
        match utterance.is_say {
            true => quote!(Say { chat: #chat, text: #text, taints: #taints }),
            false => quote!(Note { chat: #chat, text: #text, wakes: #wakes, taints: #taints }),
        }
    }
}
