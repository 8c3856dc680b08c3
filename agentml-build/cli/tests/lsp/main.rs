//! `agentml lsp`, spoken to as an editor speaks to it.

mod completion;
mod diagnostics;
mod editor;
mod navigation;
mod protocol;
mod rename;

/// A document with this body, which starts on its second line.
fn document(body: &str) -> String {
    format!("<agentml xmlns:rs=\"urn:agentml:rust\">\n{body}\n</agentml>\n")
}

const TOOLS: &str = r#"[
  {"name": "refund", "description": "Pay money back",
   "inputSchema": {"type": "object", "required": ["cents"], "properties": {
     "cents": {"type": "integer", "description": "How much"}}}},
  {"name": "get_order", "description": "Look an order up",
   "outputSchema": {"type": "object", "required": ["status"], "properties": {
     "status": {"enum": ["open", "sent"]}}}}
]"#;
