//! Decides whether to trust the other end of a connection. Its certificate must be signed by a
//! trusted one, or be [pinned](super::pinned).

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error, OtherError,
    RootCertStore, SignatureScheme,
};
use x509_cert::ext::pkix::BasicConstraints;

use super::{Fingerprint, TlsError, pinned, provider, read_certificates};

/// The servers that a client trusts.
#[derive(Debug)]
pub struct ServerTrust {
    roots: RootCertStore,
    pinned: Vec<CertificateDer<'static>>,
    /// The only certificate that is trusted, whatever it says of itself.
    fingerprint: Option<Fingerprint>,
    last_shown: Mutex<Option<Fingerprint>>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// The clients that the daemon trusts under mutual TLS.
#[derive(Debug)]
pub struct ClientTrust {
    chains: Arc<dyn ClientCertVerifier>,
    pinned: Vec<CertificateDer<'static>>,
    mandatory: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("it is marked as an authority: issue it with basicConstraints=CA:FALSE, or trust it directly")]
struct MarkedAsAuthority;

#[derive(Debug, thiserror::Error)]
#[error("it is not the pinned one")]
struct NotPinned;

impl ServerTrust {
    /// Trusts the certificates in a PEM file, or else the system's authorities.
    pub fn new(file: Option<&Path>) -> Result<Arc<Self>, TlsError> {
        let trusted = file.map(read_trusted).transpose()?;
        Ok(trusted.map_or_else(Self::system, |(roots, pinned)| Self::with(roots, pinned, None)))
    }

    /// Trusts the system's authorities.
    pub fn system() -> Arc<Self> {
        Self::with(authorities(&rustls_native_certs::load_native_certs().certs), Vec::new(), None)
    }

    /// Trusts these certificates, and those that they signed.
    pub fn of_certificates(certificates: Vec<CertificateDer<'static>>) -> Arc<Self> {
        Self::with(authorities(&certificates), certificates, None)
    }

    /// Trusts one certificate, under any name and at any date.
    pub fn of_fingerprint(fingerprint: Fingerprint) -> Arc<Self> {
        Self::with(RootCertStore::empty(), Vec::new(), Some(fingerprint))
    }

    fn with(
        roots: RootCertStore,
        pinned: Vec<CertificateDer<'static>>,
        fingerprint: Option<Fingerprint>,
    ) -> Arc<Self> {
        let algorithms = provider().signature_verification_algorithms;
        Arc::new(Self { roots, pinned, fingerprint, last_shown: Mutex::default(), algorithms })
    }

    /// The certificate that a server showed last, trusted or not.
    pub fn last_shown(&self) -> Option<Fingerprint> {
        *self.last_shown.lock()
    }

    /// The settings of a client that has this trust and shows no certificate of its own.
    pub fn client_config(self: Arc<Self>) -> ClientConfig {
        ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("the default provider has the default versions")
            .dangerous()
            .with_custom_certificate_verifier(self)
            .with_no_client_auth()
    }
}

impl ClientTrust {
    /// Trusts the certificates in a PEM file. Unless a certificate is `mandatory`, a client that
    /// shows none completes its handshake too.
    pub fn new(file: &Path, mandatory: bool) -> Result<Arc<Self>, TlsError> {
        let (roots, pinned) = read_trusted(file)?;
        let chains = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider()).build();
        Ok(Arc::new(Self { chains: chains.map_err(TlsError::about(file))?, pinned, mandatory }))
    }
}

fn authorities(certificates: &[CertificateDer]) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.iter().cloned());
    roots
}

fn read_trusted(file: &Path) -> Result<(RootCertStore, Vec<CertificateDer<'static>>), TlsError> {
    let certificates = read_certificates(file)?;
    let roots = authorities(&certificates);
    if roots.is_empty() {
        return Err(TlsError::about(file)("it holds no certificate that can be read"));
    }
    Ok((roots, certificates))
}

/// The rules for chains refuse a peer that is marked as an authority before they look at who signed
/// it. For a self-signed certificate, the cause that matters is that it is not trusted.
fn clarify(error: Error, shown: &CertificateDer) -> Error {
    let (Error::InvalidCertificate(CertificateError::Other(_)), Ok(shown)) = (&error, pinned::parse(shown))
    else {
        return error;
    };
    match shown.get_extension::<BasicConstraints>() {
        _ if shown.issuer() == shown.subject() => CertificateError::UnknownIssuer.into(),
        Ok(Some((_, constraints))) if constraints.ca => {
            CertificateError::Other(OtherError(Arc::new(MarkedAsAuthority))).into()
        }
        _ => error,
    }
}

impl ServerCertVerifier for ServerTrust {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let fingerprint = Fingerprint::of(shown);
        *self.last_shown.lock() = Some(fingerprint);
        let parsed = ParsedCertificate::try_from(shown)?;
        if let Some(wanted) = self.fingerprint {
            if wanted != fingerprint {
                return Err(CertificateError::Other(OtherError(Arc::new(NotPinned))).into());
            }
        } else if self.pinned.contains(shown) {
            pinned::check_server(shown, name, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )
            .map_err(|error| clarify(error, shown))?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, shown, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, shown, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl ClientCertVerifier for ClientTrust {
    fn client_auth_mandatory(&self) -> bool {
        self.mandatory
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.chains.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if self.pinned.contains(shown) {
            return pinned::check_client(shown, now).map(|()| ClientCertVerified::assertion());
        }
        self.chains.verify_client_cert(shown, intermediates, now).map_err(|error| clarify(error, shown))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
