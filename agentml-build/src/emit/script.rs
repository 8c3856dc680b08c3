//! Expressions for the script tier, which hand their source to QuickJS.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use crate::parse::syntax::{ExprId, ROOT, Site, Written};
use crate::resolve::code::term::Kind;

impl<'a> Emitter<'a> {
    fn source(self, id: ExprId) -> &'a str {
        &self.chart.chart.code[id].script
    }

    /// A call on the script, followed by a check of the typed variables if it may have changed them.
    fn script_call(self, call: TokenStream, may_write: bool) -> TokenStream {
        if may_write {
            quote!(synced(data.__script.#call, data))
        } else {
            quote!(data.__script.#call)
        }
    }

    fn script_read(self, id: ExprId, call: TokenStream) -> TokenStream {
        let code = &self.chart.chart.code[id];
        let call = self.script_call(call, code.needs_script.is_some() || code.mutates);
        quote!(|data: &mut Data, cx: &Cx| #call)
    }

    pub(super) fn script_value(self, id: ExprId) -> TokenStream {
        let source = self.source(id);
        self.script_read(id, quote!(value(cx, #source)))
    }

    pub(super) fn script_test(self, id: ExprId) -> TokenStream {
        let source = self.source(id);
        self.script_read(id, quote!(test(cx, #source)))
    }

    pub(super) fn script_store(self, location: ExprId) -> TokenStream {
        let location = self.source(location);
        self.script_call(quote!(store(cx, #location, &value)), true)
    }

    pub(super) fn script_assign(self, location: ExprId, value: ExprId) -> TokenStream {
        let is_push = self.term(location).pushed_to().is_some();
        let method = if is_push { quote!(push) } else { quote!(assign) };
        let (location, value) = (self.source(location), self.source(value));
        let call = self.script_call(quote!(#method(cx, #location, #value)), true);
        quote!(|data: &mut Data, cx: &Cx| #call)
    }

    pub(super) fn script_element(self, id: ExprId) -> TokenStream {
        if let Kind::Fail(message) = &self.term(id).kind {
            return quote!(|_, _| fail(#message));
        }
        let (source, is_top_level) =
            (self.source(id), self.chart.chart.document.expressions[id].site == Site::Entry(ROOT));
        let call = self.script_call(quote!(run(cx, #source, #is_top_level)), true);
        quote!(|data: &mut Data, cx: &Cx| #call)
    }

    /// What a loop's array is kept under. It is in checkpoints, so edits elsewhere must not change it.
    pub(super) fn loop_key(self, array: ExprId) -> String {
        let writes = self.chart.chart.document.writes.iter();
        let mut items =
            writes.filter(|write| matches!(write.value, Written::Item(own) if own == array));
        let as_written = |id: ExprId| self.chart.chart.code[id].source.trim();
        let item = items.next().map_or("", |write| as_written(write.location));
        format!("{item} of {}", as_written(array))
    }

    /// The array of a `<foreach>` stays in the script, so that its items keep their identity.
    pub(super) fn script_loop(self, array: ExprId) -> TokenStream {
        let (key, source) = (self.loop_key(array), self.source(array));
        self.script_read(array, quote!(start_loop(cx, #key, #source)))
    }

    pub(super) fn script_item(self, array: ExprId, item: ExprId) -> TokenStream {
        let (key, item) = (self.loop_key(array), self.source(item));
        let call = self.script_call(quote!(store_item(cx, #key, #item, &value)), true);
        quote!(|data: &mut Data, cx: &Cx, value: Value| #call)
    }
}
