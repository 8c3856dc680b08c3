//! The types of an arrow function's parameters, and of the method that it is given to.

use super::variables::MAX_SIZE;
use super::{Inference, Sort, Type, methods};
use crate::parse::syntax::ExprId;
use crate::resolve::code::term::{Kind, Term};

/// The types of the parameters of each arrow function around a term, from the outermost.
pub(super) type Scope<'a> = [Vec<Type<'a>>];

impl<'a> Inference<'a> {
    /// The scope of `term`, as far as it has a use for one.
    pub(super) fn scope(&self, term: &Term, within: ExprId) -> Vec<Vec<Type<'a>>> {
        let (code, mut scope) = (&self.reader.chart.code[within], Vec::new());
        let is_parameter = |inner: &Term| matches!(inner.kind, Kind::Parameter { .. });
        if !code.effects.has_function || !term.descendants().any(is_parameter) {
            return scope;
        }
        let mut around = &code.term;
        while !std::ptr::eq(around, term)
            && let Some(inner) =
                around.children().into_iter().find(|inner| inner.span.contains(term.span))
        {
            if let (Kind::Method { builtin, this, .. }, Kind::Arrow(_)) =
                (&around.kind, &inner.kind)
            {
                scope.push(parameters(builtin.name, &self.in_scope(this, within, &scope)));
            }
            around = inner;
        }
        scope
    }

    /// What `this.method(.. => body)` gives.
    pub(super) fn iteration(
        &self,
        method: &str,
        this: &Type<'a>,
        body: &'a Term,
        within: ExprId,
        scope: &Scope<'a>,
    ) -> Type<'a> {
        if method == "map" && this.is(Sort::Array) {
            let scope = [scope, &[parameters(method, this)]].concat();
            return Type::array(bounded(&self.in_scope(body, within, &scope)));
        }
        this.map(|case| methods::result(case, method, &[]))
    }
}

fn parameters<'a>(method: &str, this: &Type<'a>) -> Vec<Type<'a>> {
    // A script's own method of that name can pass anything.
    if !this.is(Sort::Array) {
        return Vec::new();
    }
    let item = bounded(&this.items());
    let total = (method == "reduce").then_some(Type::Unknown);
    total.into_iter().chain([item.clone(), Type::of(Sort::Number), Type::array(item)]).collect()
}

/// A run of `.map(x => ({a: x, b: x}))` would double the type at each step.
fn bounded<'a>(whole: &Type<'a>) -> Type<'a> {
    whole.widened(&mut { MAX_SIZE })
}
