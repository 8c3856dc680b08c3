//! Calls to a loopback server over TLS. Its certificate is self-signed, and is for 127.0.0.1 alone.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use agentml_runtime::model::{Api, Model, ModelError, Reply};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::answers::{self, End};
use super::{request, server};

const CERTIFICATE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/providers/tls/certificate.pem");

/// Serves one connection, and returns its port.
fn serve() -> u16 {
    let certificate = CertificateDer::from_pem_file(CERTIFICATE).unwrap();
    let key = PrivateKeyDer::from_pem_slice(include_bytes!("key.pem")).unwrap();
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let provider = Arc::new(ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(vec![certificate], key))
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let connection = ServerConnection::new(Arc::new(config)).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || answer(StreamOwned::new(connection, listener.accept()?.0)));
    port
}

/// Answers as a model whose reply is the protocol that the handshake agreed on.
fn answer(mut stream: StreamOwned<ServerConnection, TcpStream>) -> io::Result<u64> {
    BufReader::new(&mut stream).read_line(&mut String::new())?;
    let protocol = String::from_utf8_lossy(stream.conn.alpn_protocol().unwrap_or(b"none"));
    let body = answers::whole(Api::Ollama, &protocol, &[], End::Done).to_string();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )?;
    // Closing with part of the request unread would reset the connection.
    io::copy(&mut stream, &mut io::sink())
}

async fn call(host: &str) -> Result<Reply, ModelError> {
    let model = server::client(Api::Ollama, &format!("https://{host}:{}", serve())).retries(0);
    model.generate(&request("write")).await
}

#[tokio::test]
async fn an_untrusted_certificate_is_refused() {
    let error = call("127.0.0.1").await.unwrap_err().to_string();
    assert!(error.contains("invalid peer certificate"), "{error}");
    assert!(CryptoProvider::get_default().is_none(), "a provider was installed for the process");
}

/// Only here does a variable name the platform's roots. They are read once, so the test runs itself
/// again in a process that has the variable.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_certificate_that_the_platform_trusts_is_accepted_for_its_own_host() {
    use std::env;
    use std::process::Command;

    if env::var("SSL_CERT_FILE").as_deref() != Ok(CERTIFICATE) {
        let output = Command::new(env::current_exe().unwrap())
            .arg("a_certificate_that_the_platform_trusts")
            .env("SSL_CERT_FILE", CERTIFICATE)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    assert_eq!(call("127.0.0.1").await.unwrap().text, "http/1.1");
    let error = call("localhost").await.unwrap_err().to_string();
    assert!(error.contains("not valid for name"), "{error}");
}
