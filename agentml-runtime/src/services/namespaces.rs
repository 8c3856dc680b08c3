//! What carries out each of a chart's namespaces.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

use super::Dispatch;
use super::extension::{self, Extension, ExtensionFuture};
use crate::chart::Chart;
use crate::error::Error;
use crate::protocol::{Element, namespace_of};

/// The first of: the one that was `supplied`, the host's, and the built-in one.
pub(crate) fn for_chart<C: Chart + Dispatch<H>, H: Send + Sync + 'static>(
    mut supplied: HashMap<String, Arc<dyn Extension>>,
    host: &Arc<H>,
) -> Result<HashMap<&'static str, Arc<dyn Extension>>, Error> {
    let mut extensions = HashMap::new();
    for namespace in C::TABLES.elements.iter().map(|function| namespace_of(function)) {
        if extensions.contains_key(namespace) {
            continue;
        }
        let hosted = || {
            Arc::new(Hosted::<C, H> { host: Arc::clone(host), namespace, chart: PhantomData })
                as Arc<dyn Extension>
        };
        let found = supplied
            .remove(namespace)
            .or_else(|| C::extension(host, namespace).map(|_| hosted()))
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

struct Hosted<C, H> {
    host: Arc<H>,
    namespace: &'static str,
    chart: PhantomData<fn() -> C>,
}

impl<C: Dispatch<H>, H> Hosted<C, H> {
    fn extension(&self) -> &dyn Extension {
        C::extension(&self.host, self.namespace).expect("it was there when this was made")
    }
}

impl<C: Dispatch<H> + 'static, H: Send + Sync + 'static> Extension for Hosted<C, H> {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        self.extension().call(element)
    }

    fn end(&self, conversation: &str) {
        self.extension().end(conversation);
    }
}
