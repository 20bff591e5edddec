//! Which certificates to trust, for the command line, cameras, the event sinks and mutual TLS alike,
//! and what to tell an operator when a handshake fails.

mod failure;
mod fingerprint;
mod pinned;
mod trust;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use failure::{TlsRequired, explain};
pub use fingerprint::Fingerprint;
use tokio_rustls::rustls::crypto::{CryptoProvider, aws_lc_rs};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
pub use trust::{ClientTrust, ServerTrust};

/// A file of certificates or a key cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {} for TLS: {cause}", path.display())]
pub struct TlsError {
    path: PathBuf,
    cause: String,
}

impl TlsError {
    /// Turns any error into one about the file at `path`.
    pub fn about<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// The cryptography that every connection uses.
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

/// The certificates in a PEM file, of which there must be at least one.
pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let certificates: Vec<_> =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(TlsError::about(path))?;
    if certificates.is_empty() {
        return Err(TlsError::about(path)("it holds no PEM certificate"));
    }
    Ok(certificates)
}

/// A certificate chain and its key, to show to the other end.
pub fn read_identity(chain: &Path, key: &Path) -> Result<Arc<SingleCertAndKey>, TlsError> {
    let key = PrivateKeyDer::from_pem_file(key).map_err(TlsError::about(key))?;
    let identity = CertifiedKey::from_der(read_certificates(chain)?, key, &provider());
    Ok(Arc::new(identity.map_err(TlsError::about(chain))?.into()))
}
