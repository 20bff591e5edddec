//! The daemon's side of TLS and mutual TLS, from PEM files.

use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use crate::tls::{self, ClientTrust, TlsError};

/// The TLS settings of one listening address.
#[derive(Clone)]
pub struct Tls {
    pub(super) acceptor: TlsAcceptor,
    /// Whether tokens are taken only from clients that show a certificate.
    pub(super) mutual: bool,
}

/// What mutual TLS does with a client that shows no certificate.
#[derive(Clone, Copy, PartialEq)]
pub enum Uncertified {
    /// Its handshake fails.
    Refused,
    /// It reaches only the routes that need no token, as health probes and Prometheus must.
    OpenRoutesOnly,
}

/// Accepts TLS with a certificate chain and its key. With `client_ca`, each client is asked for a
/// certificate that is in that file, or is signed by one that is.
pub fn acceptor(
    chain: &Path,
    key: &Path,
    client_ca: Option<&Path>,
    uncertified: Uncertified,
) -> Result<Tls, TlsError> {
    let builder = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .expect("the default provider has the default versions");
    let builder = match client_ca {
        Some(path) => {
            builder.with_client_cert_verifier(ClientTrust::new(path, uncertified == Uncertified::Refused)?)
        }
        None => builder.with_no_client_auth(),
    };
    let mut config = builder.with_cert_resolver(tls::read_identity(chain, key)?);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Tls { acceptor: Arc::new(config).into(), mutual: client_ca.is_some() })
}
