//! Instructions, and the rows that describe `<send>`, `<invoke>` and `generate`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use super::Emitter;
use super::chats::schema_reference;
use super::common::{duration, number, option, schema_name};
use super::functions::List;
use crate::lower::blocks::{Instructions, Op, WatchedWrite};
use crate::parse::syntax::{
    DocumentId, Each, Either, ExprId, Generate, Invoke, Payload, Piece, Provider, Send, Service,
    Site, StateId,
};
use crate::resolve::schema::SchemaId;
use crate::source::Text;

pub(super) fn provider(provider: Option<Provider>) -> TokenStream {
    option(provider.map(|provider| match provider {
        Provider::OpenAi => quote!(Provider::OpenAi),
        Provider::Anthropic => quote!(Provider::Anthropic),
        Provider::Gemini => quote!(Provider::Gemini),
        Provider::Ollama => quote!(Provider::Ollama),
    }))
}

fn watched_write(WatchedWrite { variable, block, is_whole }: &WatchedWrite) -> TokenStream {
    let variable = number(*variable);
    quote!(&WatchedWrite { variable: #variable, block: #block, is_whole: #is_whole })
}

impl Emitter<'_> {
    pub(super) fn block(self, instructions: &Instructions<'_>) -> TokenStream {
        let (lines, ops): (Vec<_>, Vec<_>) =
            instructions.iter().map(|(span, op)| (self.sources.line(*span), self.op(op))).unzip();
        quote!(&[#((#lines, Op::#ops)),*])
    }

    /// As [`Self::block`], for a state's `<onentry>` or `<onexit>`. One of assignments alone is added to `arms` too.
    pub(super) fn handler(
        self,
        state: StateId,
        instructions: &Instructions<'_>,
        arms: &List,
    ) -> TokenStream {
        let first = self.functions.actions.len();
        let block = self.block(instructions);
        if !self.is_script() && instructions.iter().all(|(_, op)| matches!(op, Op::Assign { .. })) {
            let (state, names) = (number(state), self.functions.name_actions(first));
            arms.add(quote!(#state => assign_all(&[#(#names),*], data, cx)));
        }
        block
    }

    pub(super) fn expr(self, id: ExprId) -> TokenStream {
        let position = self.functions.exprs.add(self.expr_fn(id));
        quote!(Expr(#position))
    }

    pub(super) fn store(self, location: ExprId) -> TokenStream {
        let position = self.functions.stores.add(self.store_fn(location));
        quote!(Store(#position))
    }

    pub(super) fn test(self, condition: ExprId) -> TokenStream {
        let position = self.functions.tests.add(self.test_fn(condition));
        quote!(Test(#position))
    }

    fn action(self, function: TokenStream) -> TokenStream {
        let position = self.functions.actions.add(function);
        quote!(Action(#position))
    }

    fn op(self, op: &Op<'_>) -> TokenStream {
        let call = |name: TokenStream, argument: TokenStream| quote!(#name(#argument));
        match *op {
            Op::Assign { location, value } => {
                call(quote!(Run), self.action(self.assign(location, value)))
            }
            Op::Script(script) => call(quote!(Run), self.action(self.script_element(script))),
            Op::Bind { variable, location, value, late } => {
                let (variable, action) =
                    (number(variable), self.action(self.assign(location, value)));
                quote!(Bind { variable: #variable, action: #action, late: #late })
            }
            Op::JumpUnless(cond, target) => {
                let (test, target) = (self.test(cond), number(target));
                quote!(JumpUnless(#test, #target))
            }
            Op::Jump(target) => {
                let target = number(target);
                quote!(Jump(#target))
            }
            Op::Loop(array) => {
                let items = match self.runs_as_script(array) {
                    true => self.script_loop(array),
                    false => self.expr_fn(array),
                };
                let (position, key) = (self.functions.exprs.add(items), self.loop_key(array));
                quote!(Loop(Expr(#position), #key))
            }
            Op::Next { array, item, index, end } => {
                let item = if self.runs_as_script(item) {
                    let position = self.functions.stores.add(self.script_item(array, item));
                    quote!(Store(#position))
                } else {
                    self.store(item)
                };
                let (index, end) = (option(index.map(|index| self.store(index))), number(end));
                quote!(Next { item: #item, index: #index, end: #end })
            }
            Op::Raise(name) => call(quote!(Raise), self.name(name.as_str())),
            Op::Log { label, value } => {
                let (label, value) = (option(label.map(Text::as_str)), self.optional_expr(value));
                quote!(Log { label: #label, value: #value })
            }
            Op::Send(send) => call(quote!(Send), self.send(&self.chart.chart.document.sends[send])),
            Op::Cancel(id) => call(quote!(Cancel), self.text(id)),
            Op::Generate(generate) => self.generate(generate),
            Op::Call(id) => call(quote!(Call), self.element_call(id)),
            Op::Utter(position) => self.utterance(position),
            Op::EnterChat(position) => {
                call(quote!(EnterChat), number(position).into_token_stream())
            }
            Op::WillWrite(ref write) => call(quote!(WillWrite), watched_write(write)),
            Op::Wrote(ref write) => call(quote!(Wrote), watched_write(write)),
            Op::EndBlock => quote!(EndBlock),
        }
    }

    pub(super) fn name(self, name: &str) -> TokenStream {
        let id = number(self.chart.chart.events.resolve(name));
        quote!(Name { id: #id, text: #name })
    }

    pub(super) fn optional_expr(self, id: Option<ExprId>) -> TokenStream {
        option(id.map(|id| self.expr(id)))
    }

    /// One of the runtime's enums with the variants `Fixed` and `Computed`.
    fn either<T>(
        self,
        name: TokenStream,
        either: &Either<T>,
        fixed: impl FnOnce(&T) -> TokenStream,
    ) -> TokenStream {
        let (variant, argument) = match either {
            Either::Fixed(value) => (quote!(Fixed), fixed(value)),
            Either::Computed(expr) => (quote!(Computed), self.expr(*expr)),
        };
        quote!(#name::#variant(#argument))
    }

    fn text(self, text: &Either) -> TokenStream {
        self.either(quote!(Text), text, |text| text.as_str().to_token_stream())
    }

    pub(super) fn payload(self, payload: &Payload) -> TokenStream {
        match payload {
            Payload::Params(params) => self.params(params),
            Payload::Content(content) => {
                let content = self.expr(*content);
                quote!(Payload::Content(#content))
            }
        }
    }

    fn params(self, params: &[(Text, ExprId)]) -> TokenStream {
        let (names, values): (Vec<_>, Vec<_>) =
            params.iter().map(|(name, value)| (name.as_str(), self.expr(*value))).unzip();
        quote!(Payload::Params(&[#((#names, #values)),*]))
    }

    fn identity(self, id: Option<&Text>, location: Option<ExprId>) -> TokenStream {
        let (id, location) =
            (option(id.map(Text::as_str)), option(location.map(|location| self.store(location))));
        quote!(id: #id, id_location: #location)
    }

    fn send(self, send: &Send) -> TokenStream {
        let event = self.either(quote!(EventName), &send.event, |name| self.name(name.as_str()));
        let delay = self.either(quote!(Delay), &send.delay, |delay| duration(*delay));
        let (target, processor) = (
            option(send.target.as_ref().map(|target| self.text(target))),
            self.optional_expr(send.processor),
        );
        let (identity, payload) = (
            self.identity(send.id.as_ref(), send.id_location),
            option(send.payload.as_ref().map(|it| self.payload(it))),
        );
        quote!(&SendOp { event: #event, target: #target, processor: #processor, delay: #delay, #identity, payload: #payload })
    }

    fn child(self, child: DocumentId) -> TokenStream {
        let up = if self.id == 0 { quote!(super) } else { quote!(super::super) };
        let module = (child != 0).then(|| format_ident!("chart_{child}")).into_iter();
        let number = self.functions.children.add(quote!(#up #(::#module)* ::Chart));
        let name = &self.plan.charts[child].chart.name;
        quote!(Child { name: #name, number: #number })
    }

    /// `item_result` is the schema of one result of its `rs:each`.
    pub(super) fn invoke(self, invoke: &Invoke, item_result: Option<SchemaId>) -> TokenStream {
        let service = match &invoke.service {
            Service::Host(function) => {
                let function = function.as_str();
                quote!(Host(#function))
            }
            Service::Chart(child) => {
                let child = self.child(*child);
                quote!(Chart(#child))
            }
            Service::Extension(id) => {
                let call = self.element_call(*id);
                quote!(Extension(#call))
            }
            Service::Chosen(source) => {
                let (keys, children): (Vec<_>, Vec<_>) = self
                    .chart
                    .chart
                    .document
                    .choices
                    .iter()
                    .map(|(key, child)| (key, self.child(*child)))
                    .unzip();
                let source = self.expr(*source);
                quote!(Chosen(#source, &[#((#keys, #children)),*]))
            }
        };
        let (kind, identity, params) = (
            self.optional_expr(invoke.kind),
            self.identity(invoke.id.as_ref(), invoke.id_location),
            self.params(&invoke.params),
        );
        let (autoforward, finalize, line) = (
            invoke.autoforward,
            self.block(&self.chart.tables.flattener.block(&invoke.finalize)),
            self.sources.line(invoke.span),
        );
        let each = option(invoke.each.as_ref().map(|Each { items, item, at_once, keeps_going }| {
            let (items, item, result) = (self.expr(*items), self.store(*item), schema_reference(item_result));
            quote!(&Each { items: #items, item: #item, at_once: #at_once, keeps_going: #keeps_going, result: #result })
        }));
        let (attempts, timeout) = (invoke.attempts, option(invoke.timeout.map(duration)));
        quote!(Invoke { service: Service::#service, kind: #kind, #identity, params: #params, autoforward: #autoforward, finalize: #finalize, attempts: #attempts, timeout: #timeout, each: #each, line: #line })
    }

    fn generate(self, id: usize) -> TokenStream {
        let document = &self.chart.chart.document;
        let generate = &document.generates[id];
        let common = self.generate_settings(generate);
        match (&self.chart.facts.decisions[id], generate.site, generate.location) {
            (Some(candidates), Site::Entry(state), _) => {
                let candidates = candidates.iter().map(|candidate| {
                    let (source, event) = (
                        number(document.transitions[candidate.transition].source),
                        number(candidate.event),
                    );
                    let schemas = candidate.schemas.iter().map(|schema| schema_name(*schema));
                    quote!(Candidate { source: #source, event: #event, schemas: &[#(&#schemas),*] })
                });
                let state = number(state);
                quote!(Decide(&Decision { generate: #common, state: #state, candidates: &[#(#candidates),*] }))
            }
            (None, _, Some(location)) => {
                let schema =
                    self.chart.content_schema(location, self.plan.schemas).map(|(id, notation)| {
                        let name = schema_name(id);
                        quote!((&#name, #notation))
                    });
                let (schema, store) = (option(schema), self.store(location));
                let variable = self.term(location).root_variable();
                let private = variable.is_some_and(|id| self.chart.privacy.variables[id]);
                let location = document.expressions[location].text.as_str().trim();
                quote!(Generate(&Content { generate: #common, schema: #schema, location: #location, private: #private, store: #store }))
            }
            _ => unreachable!("a `generate` is a decision on entry, or has a location"),
        }
    }

    /// The variables in `shows`.
    pub(super) fn shown(self, generate: &Generate) -> Option<TokenStream> {
        let variables = generate
            .shows
            .as_ref()?
            .iter()
            .filter_map(|&name| self.term(name).root_variable())
            .map(number);
        Some(quote!(&[#(#variables),*]))
    }

    pub(super) fn generate_settings(self, generate: &Generate) -> TokenStream {
        let (provider, model, model_expr) = (
            provider(generate.provider),
            option(generate.model.as_ref()),
            self.optional_expr(generate.model_expr),
        );
        let (prompt, attempts, reasoning) =
            (self.pieces(&generate.prompt), generate.attempts, option(generate.reasoning.as_ref()));
        let (max_output_tokens, temperature) =
            (option(generate.max_output_tokens), option(generate.temperature));
        let (shows, attach) = (option(self.shown(generate)), self.optional_expr(generate.attach));
        quote! {
            Generate {
                provider: #provider, model: #model, model_expr: #model_expr, prompt: #prompt, attempts: #attempts,
                max_output_tokens: #max_output_tokens, temperature: #temperature, reasoning: #reasoning,
                shows: #shows, attach: #attach,
            }
        }
    }

    pub(super) fn pieces(self, pieces: &[Piece]) -> TokenStream {
        let pieces = pieces
            .iter()
            .filter(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()))
            .map(|piece| self.piece(piece));
        quote!(&[#(#pieces),*])
    }

    fn piece(self, piece: &Piece) -> TokenStream {
        match piece {
            Piece::Text(text) => quote!(Piece::Text(#text)),
            Piece::Fetch(url) => quote!(Piece::Fetch(#url)),
            Piece::Item(path) => quote!(Piece::Item(&[#(#path),*])),
            Piece::Value(value) => {
                let value = self.expr(*value);
                quote!(Piece::Value(#value))
            }
            Piece::If { test, then, otherwise } => {
                let (test, then, otherwise) =
                    (self.piece(test), self.pieces(then), self.pieces(otherwise));
                quote!(Piece::If { test: &#test, then: #then, otherwise: #otherwise })
            }
            Piece::Range { over, each, otherwise } => {
                let (over, each, otherwise) =
                    (self.piece(over), self.pieces(each), self.pieces(otherwise));
                quote!(Piece::Range { over: &#over, each: #each, otherwise: #otherwise })
            }
        }
    }
}
