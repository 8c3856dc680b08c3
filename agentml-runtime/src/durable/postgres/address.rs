//! Reading a database's URL, with defaults that are safe on a network.

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Result, explain};
use crate::error::Error;
use crate::services::tls::config_builder;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, Error> {
        read(url.trim()).map_err(|error| Error::Config(explain(&*error)))
    }
}

/// No error quotes the URL, which may hold a password.
fn read(url: &str) -> Result<Address> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err("its URL must start with `postgres://`".into());
    }
    // The driver knows neither `sslrootcert` nor the modes that verify, so those are read here.
    // As it does, this takes a `?` before the first `@` for part of the password.
    let host = url.find('@').unwrap_or(0);
    let (base, query) =
        url[host..].find('?').map_or((url, ""), |at| (&url[..host + at], &url[host + at + 1..]));
    let (mut mode, mut roots, mut others) = (None, None, Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some(("sslmode", value)) => mode = Some(value),
            Some(("sslrootcert", value)) => roots = Some(percent_decode_str(value).decode_utf8()?),
            _ => others.push(pair),
        }
    }
    let mut config: Config = format!("{base}?{}", others.join("&")).parse()?;
    let mode = match mode {
        None if roots.is_none() && is_local(&config) => SslMode::Disable,
        None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
        Some("disable") => SslMode::Disable,
        Some("prefer") => SslMode::Prefer,
        Some(_) => {
            return Err("`sslmode` must be `verify-full`, `require`, `prefer` or `disable`".into());
        }
    };
    config.ssl_mode(mode);
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_application_name().is_none() {
        config.application_name("agentml");
    }
    Ok(Address { config, tls: MakeRustlsConnect::new(tls(mode, roots.as_deref())?) })
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn tls(mode: SslMode, roots: Option<&str>) -> Result<ClientConfig> {
    let (builder, mut trusted) = (config_builder()?, RootCertStore::empty());
    match roots {
        // A machine with no certificates must still reach a database that needs none.
        _ if mode == SslMode::Disable => {}
        None | Some("system") => {
            return Ok(builder.with_platform_verifier()?.with_no_client_auth());
        }
        Some(path) => {
            trusted = read_roots(path).map_err(|error| format!("`sslrootcert` {path}: {error}"))?
        }
    }
    Ok(builder.with_root_certificates(trusted).with_no_client_auth())
}

fn read_roots(path: &str) -> Result<RootCertStore> {
    // Files that are joined into a bundle bring their byte order marks along.
    let text = String::from_utf8_lossy(&std::fs::read(path)?).replace('\u{feff}', "");
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>()?,
    );
    if roots.is_empty() { Err("it holds no certificate in PEM".into()) } else { Ok(roots) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_the_url_says_so() {
        for (rest, mode) in [
            ("localhost/shop", SslMode::Disable),
            ("[::1]:5433/shop", SslMode::Disable),
            ("db.example/shop?sslmode=disable", SslMode::Disable),
            ("db.example/shop", SslMode::Require),
            ("localhost.example/shop", SslMode::Require),
            ("localhost,db.example/shop", SslMode::Require),
            ("localhost/shop?hostaddr=192.0.2.1", SslMode::Require),
            ("/shop?host=db.example", SslMode::Require),
            ("localhost/shop?sslmode=verify-full&sslrootcert=system", SslMode::Require),
        ] {
            let address = Address::parse(&format!(" postgres://ada:s?e#c/ret@{rest}\n")).unwrap();
            assert_eq!(address.config.get_ssl_mode(), mode, "{rest}");
        }
    }

    #[test]
    fn a_bad_url_says_why_and_keeps_its_password() {
        for (url, words) in [
            ("mysql://ada:secret@localhost", "must start with"),
            ("postgres://ada:secret@localhost:port", "port"),
            ("postgres://ada:secret@localhost?sslmode=allow", "`sslmode` must be"),
            ("postgres://ada:secret@localhost?sslrootcert=no%20such.pem", "no such.pem"),
            ("postgres://ada:secret@localhost?sslrootcert=Cargo.toml", "no certificate"),
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(error.contains(words) && !error.contains("secret"), "{error}");
        }
    }
}
