//! `Same`, `Public` and `Untainted`, for scripts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rquickjs::{Ctx, Exception, Function};

use super::{Js, bridge, export};
use crate::value::js::globals;

/// Declares each built-in whose name is not among the chart's `own_names`. They are constants, and no
/// properties of the global object, so the compiler can rely on what a call of one does.
pub(super) fn install<'js>(
    js: &Ctx<'js>,
    own_names: &[&str],
    is_untainted: Arc<AtomicBool>,
) -> rquickjs::Result<()> {
    let builtins = [
        ("Same", Function::new(js.clone(), same)?),
        ("Public", js.eval::<Function<'js>, _>(include_str!("public.js"))?),
        ("Untainted", Function::new(js.clone(), move || is_untainted.load(Ordering::Relaxed))?),
    ];
    for (name, function) in builtins.into_iter().filter(|(name, _)| !own_names.contains(name)) {
        js.globals().set("__builtin", function)?;
        js.eval::<(), _>(format!("const {name} = __builtin; delete globalThis.__builtin"))?;
    }
    Ok(())
}

/// Compares the copies that a host function would be given.
fn same<'js>(js: Ctx<'js>, one: Js<'js>, other: Js<'js>) -> rquickjs::Result<bool> {
    let is_inert = bridge::<Function<'js>>(&js, "isInert")?;
    if !(is_inert.call((one.clone(),))? && is_inert.call((other.clone(),))?) {
        let message = "`Same` cannot compare a value that has a getter, a hole or its own `toJSON`";
        return Err(Exception::throw_type(&js, message));
    }
    globals::same(&[export(&one)?, export(&other)?])
        .map_err(|fault| Exception::throw_range(&js, fault.message()))
}
