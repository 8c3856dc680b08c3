//! A script's variables in a checkpoint. `save.js`, `load.js` and `watch.js` do the work.

use rquickjs::function::IntoArgs;
use rquickjs::{Ctx, FromJs, Function, Object};

use super::{FOR_COPIES, Script};
use crate::chart::code::Environment;
use crate::checkpoint::values::MAX_DEPTH;

/// The most that a script's saved variables may come to, counting 16 bytes for each value in them.
const MAX_SAVED_BYTES: usize = 32 << 20;

/// Sets saving up, out of the script's reach. `eval` is the function that the prelude has taken away.
pub(super) fn install<'js>(js: &Ctx<'js>, eval: Function<'js>) -> rquickjs::Result<()> {
    let bridge: Object<'js> = js.globals().get("__agentml")?;
    let [save, load, watch] =
        [include_str!("save.js"), include_str!("load.js"), include_str!("watch.js")]
            .map(|source| js.eval::<Function<'js>, _>(source));
    let functions: Object<'js> =
        save?.call((eval, bridge, MAX_DEPTH, MAX_SAVED_BYTES, load?, watch?))?;
    js.store_userdata(functions).map(drop).map_err(|_| rquickjs::Error::Unknown)
}

fn call<'js, T: FromJs<'js>>(
    js: &Ctx<'js>,
    name: &str,
    arguments: impl IntoArgs<'js>,
) -> rquickjs::Result<T> {
    let functions = js
        .userdata::<Object<'js>>()
        .map(|functions| functions.clone())
        .ok_or(rquickjs::Error::Unknown)?;
    functions.get::<_, Function<'js>>(name)?.call(arguments)
}

impl Environment for Script {
    fn note_declarations(&self, now_millis: f64) {
        // If this fails, so will saving.
        _ = self
            .with(FOR_COPIES, |js| call::<()>(js, "note", (self.declared.to_vec(), now_millis)));
    }

    fn save(&self, variables: &[&str], with_loops: bool) -> Result<String, (String, String)> {
        let answer = self.with(FOR_COPIES, |js| {
            call::<Vec<String>>(js, "save", (variables.to_vec(), with_loops))
        });
        let mut answer = answer
            .map_err(|fault| ("<script>".to_owned(), fault.message().to_owned()))?
            .into_iter();
        match (answer.next().unwrap_or_default(), answer.next()) {
            (json, None) => Ok(json),
            (name, Some(reason)) => Err((name, reason)),
        }
    }

    fn load(&self, saved: &str, dropped: &[&str]) -> Result<(), String> {
        let refusal = self
            .with(FOR_COPIES, |js| call::<Option<String>>(js, "load", (saved, dropped.to_vec())));
        refusal.map_err(|fault| fault.message().to_owned())?.map_or(Ok(()), Err)
    }
}
