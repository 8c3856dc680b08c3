//! The many spellings of AgentML's namespaces.

use super::syntax::Provider;

pub(crate) const RUST_URI: &str = "urn:agentml:rust";

#[derive(Clone, PartialEq)]
pub(crate) enum Namespace {
    /// SCXML and AgentML, or no namespace at all.
    Core,
    Rust,
    Model(Provider),
    /// `schema:p="…"` and `use:p="…"`, where those prefixes are declared.
    Import,
    /// One of upstream's extensions.
    Extension(String),
    Foreign(String),
    Undeclared,
}

impl Namespace {
    pub(crate) fn of_uri(uri: &str) -> Self {
        let uri = uri.trim();
        let bare = uri
            .strip_prefix("https://")
            .or(uri.strip_prefix("http://"))
            .unwrap_or(uri)
            .trim_end_matches('/');
        let homes = [
            "github.com/agentflare-ai/agentml-go/",
            "github.com/agentflare-ai/agentml/",
            "xsd.agentml.dev/agentml/",
            "xsd.agentml.dev/",
            "agentflare.ai/agentml/",
            "www.gogo-agent.dev/",
        ];
        match (bare, homes.iter().find_map(|home| bare.strip_prefix(home))) {
            ("" | "www.w3.org/2005/07/scxml" | "github.com/agentflare-ai/agentml", _)
            | (_, Some("agent" | "agentml")) => Self::Core,
            (RUST_URI, _) => Self::Rust,
            (_, Some("schema" | "use")) => Self::Import,
            (_, Some(name)) if !name.contains('.') => {
                Provider::named(name).map_or_else(|| Self::Extension(name.to_owned()), Self::Model)
            }
            _ => Self::Foreign(uri.to_owned()),
        }
    }
}
