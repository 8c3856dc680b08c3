//! Keeping a call's private values out of what a model or a front end is told.

use serde_json::Value as Json;

use crate::chart::chat::Tool;
use crate::checkpoint::chat::ToolUse;
use crate::value::mask::{Mask, texts_in};

/// Hides the private params of a call and of its lets, wherever `text` repeats them, plainly or in JSON.
pub(super) fn masked(text: String, tool: &'static Tool, call: &ToolUse) -> String {
    let params = tool.callees().flat_map(|(name, callee)| {
        let of_let = |name| call.lets.iter().find(|own| own.name == name)?.args.as_ref();
        let args = name.map_or(Some(&call.args), of_let);
        callee.private_params.iter().filter_map(move |param| args?.get(param))
    });
    let secrets: Vec<_> = params.flat_map(texts_in).collect();
    if secrets.is_empty() {
        return text;
    }
    let mut mask = Mask::new(&text);
    for secret in secrets {
        let quoted = Json::from(&*secret).to_string();
        mask.hide_whole(&secret);
        mask.hide_whole(&quoted[1..quoted.len() - 1]);
    }
    mask.finish()
}
