//! TLS for every HTTP client.

use std::sync::Arc;

use reqwest::{Client, ClientBuilder};
use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, ring};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::error::Error;

/// Starts a client that checks certificates as the platform does.
///
/// Use it in place of [`Client::builder`], whose `build` panics unless the program has chosen a
/// crypto provider. That choice is the program's to make, so none is installed here.
///
/// # Errors
///
/// If the platform's root certificates cannot be loaded.
pub fn client_builder() -> Result<ClientBuilder, Error> {
    // reqwest uses an installed provider by itself.
    if CryptoProvider::get_default().is_some() {
        return Ok(Client::builder());
    }
    #[allow(deprecated, reason = "a program that needs post-quantum key exchange installs aws-lc")]
    let provider = Arc::new(ring::default_provider());
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(BuilderVerifierExt::with_platform_verifier)
        .map_err(|error| Error::Config(format!("cannot set up TLS: {error}")))?
        .with_no_client_auth();
    // reqwest adds no protocols to a finished configuration, and may have been built without HTTP/2.
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Client::builder().tls_backend_preconfigured(config))
}
