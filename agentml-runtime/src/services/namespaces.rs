//! What carries out each of a chart's namespaces.

use std::collections::HashMap;
use std::sync::Arc;

use super::extension::{self, Extension, ExtensionFuture};
use super::host::AnyHost;
use crate::chart::table::Tables;
use crate::error::Error;
use crate::protocol::{Element, HostError, namespace_of};

/// For each namespace, the first of: the one that was `supplied`, the host's, and the built-in one.
pub(super) fn for_chart(
    tables: &Tables,
    mut supplied: HashMap<String, Arc<dyn Extension>>,
    host: &Arc<dyn AnyHost>,
) -> Result<HashMap<&'static str, Arc<dyn Extension>>, Error> {
    let mut extensions = HashMap::new();
    for namespace in tables.elements.iter().map(|function| namespace_of(function)) {
        if extensions.contains_key(namespace) {
            continue;
        }
        let hosted =
            || Arc::new(Hosted { host: Arc::clone(host), namespace }) as Arc<dyn Extension>;
        let found = supplied
            .remove(namespace)
            .or_else(|| host.extension(namespace).map(|_| hosted()))
            .or_else(|| built_in(namespace));
        let missing = || {
            Error::Config(format!("the chart needs the `{namespace}` feature of agentml-runtime"))
        };
        extensions.insert(namespace, found.ok_or_else(missing)?);
    }
    match supplied.keys().next() {
        Some(unused) => Err(Error::Config(format!(
            "an extension is given for `{unused}`, a namespace that the chart does not use"
        ))),
        None => Ok(extensions),
    }
}

fn built_in(namespace: &str) -> Option<Arc<dyn Extension>> {
    Some(match namespace {
        "stdin" => Arc::new(extension::Stdin::new()),
        "env" => Arc::new(extension::Env::new()),
        #[cfg(feature = "http")]
        "http" => Arc::new(extension::Http::new()),
        #[cfg(feature = "memory")]
        "memory" => Arc::new(extension::Memory::new()),
        #[cfg(feature = "mcp")]
        "mcp" => Arc::new(extension::Mcp::new()),
        _ => return None,
    })
}

/// One of the user's own namespaces, which a method of the host supplies.
struct Hosted {
    host: Arc<dyn AnyHost>,
    namespace: &'static str,
}

impl Hosted {
    fn extension(&self) -> &dyn Extension {
        self.host.extension(self.namespace).expect("it was there when this was made")
    }
}

impl Extension for Hosted {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        self.extension().call(element)
    }

    fn end(&self, conversation: &str) {
        self.extension().end(conversation);
    }

    fn erase(&self, conversation: &str, remembered: &serde_json::Value) -> Result<(), HostError> {
        self.extension().erase(conversation, remembered)
    }
}
