//! Calling the methods of a chart's `Host`.

#[cfg(feature = "session")]
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::extension::Extension;
use crate::protocol::{Call, HostCall, HostError};

/// A running host call.
pub type HostFuture = Pin<Box<dyn Future<Output = Result<Json, HostError>> + Send>>;

/// Routes a chart's host calls to the methods of `H`. The compiler implements this.
pub trait Dispatch<H> {
    /// What `host` has for one of the user's own namespaces.
    fn extension<'a>(host: &'a H, namespace: &str) -> Option<&'a dyn Extension>;

    /// Runs `call` on `host`.
    fn dispatch(host: Arc<H>, call: HostCall) -> HostFuture;
}

/// A chart's host, with both of their types erased.
#[cfg(feature = "session")]
pub(crate) trait AnyHost: Send + Sync {
    fn call(&self, call: HostCall) -> HostFuture;
    fn extension(&self, namespace: &str) -> Option<&dyn Extension>;
}

#[cfg(feature = "session")]
pub(crate) fn erase<C: Dispatch<H> + 'static, H: Send + Sync + 'static>(
    host: H,
) -> Arc<dyn AnyHost> {
    struct HostOf<C, H>(Arc<H>, PhantomData<fn() -> C>);

    impl<C: Dispatch<H>, H: Send + Sync> AnyHost for HostOf<C, H> {
        fn call(&self, call: HostCall) -> HostFuture {
            C::dispatch(Arc::clone(&self.0), call)
        }

        fn extension(&self, namespace: &str) -> Option<&dyn Extension> {
            C::extension(&self.0, namespace)
        }
    }

    Arc::new(HostOf::<C, H>(Arc::new(host), PhantomData))
}

/// Calls a typed host function with JSON arguments.
pub async fn call_typed<A, R, F>(
    call: HostCall,
    function: impl FnOnce(A, Call) -> F,
) -> Result<Json, HostError>
where
    A: DeserializeOwned,
    R: Serialize,
    F: Future<Output = Result<R, HostError>>,
{
    // serde's message would quote the argument.
    let unfit =
        |_| HostError::new(format!("the params do not fit the arguments of `{}`", call.function));
    let args = serde_json::from_value(call.args).map_err(unfit)?;
    Ok(serde_json::to_value(function(args, call.call).await?)?)
}

/// The answer to a call that is not one of the chart's.
pub fn unknown_function(call: &HostCall) -> HostFuture {
    let error = HostError::new(format!("the host has no function `{}`", call.function));
    Box::pin(std::future::ready(Err(error)))
}
