//! Each MCP server that an element uses is connected somewhere in the conversation.

use std::collections::BTreeSet;

use crate::analysis::calls::CallSite;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::ElementCall;

pub(super) fn check(calls: &[CallSite<'_>], report: &mut Report) {
    let elements =
        calls.iter().filter_map(CallSite::element).filter(|element| element.namespace == "mcp");
    let (connects, uses): (Vec<_>, Vec<_>) =
        elements.partition(|element| element.skeleton["name"] == "connect");
    // A computed id can be any.
    let Some(connected) = connects.into_iter().map(server).collect::<Option<BTreeSet<_>>>() else {
        return;
    };
    for element in uses {
        if let Some(id) = server(element).filter(|id| !connected.contains(id)) {
            let message = format!(
                "no <mcp:connect> has the `serverid` `{id}`, so this never reaches a server"
            );
            report
                .warning(Code::NeverSent, element.span, message)
                .help(format!(r#"first connect it, with <mcp:connect serverid="{id}" …/>"#))
                .suggest(id, connected.iter().copied());
        }
    }
}

fn server(element: &ElementCall) -> Option<&str> {
    element.skeleton["attributes"]["serverid"].as_str()
}
