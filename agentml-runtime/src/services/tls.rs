//! TLS for every client.

use std::sync::Arc;

#[cfg(feature = "http")]
use reqwest::{Client, ClientBuilder};
use rustls::crypto::{CryptoProvider, ring};
use rustls::{ClientConfig, ConfigBuilder, WantsVerifier};
#[cfg(feature = "http")]
use rustls_platform_verifier::BuilderVerifierExt;

#[cfg(feature = "http")]
use crate::error::Error;

/// Starts a configuration on the crypto provider that the program has chosen, or else on ring.
pub(crate) fn config_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error>
{
    #[allow(deprecated, reason = "a program that needs post-quantum key exchange installs aws-lc")]
    let provider = CryptoProvider::get_default()
        .map_or_else(|| Arc::new(ring::default_provider()), Arc::clone);
    ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()
}

/// Starts a client that checks certificates as the platform does.
///
/// Use it in place of [`Client::builder`], whose `build` panics unless the program has chosen a
/// crypto provider. That choice is the program's to make, so none is installed here.
///
/// # Errors
///
/// If the platform's root certificates cannot be loaded.
#[cfg(feature = "http")]
pub fn client_builder() -> Result<ClientBuilder, Error> {
    // reqwest uses an installed provider by itself.
    if CryptoProvider::get_default().is_some() {
        return Ok(Client::builder());
    }
    let mut config = config_builder()
        .and_then(BuilderVerifierExt::with_platform_verifier)
        .map_err(|error| Error::Config(format!("cannot set up TLS: {error}")))?
        .with_no_client_auth();
    // reqwest adds no protocols to a finished configuration, and may have been built without HTTP/2.
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Client::builder().tls_backend_preconfigured(config))
}
