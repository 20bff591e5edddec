//! The SHA-256 hash of a certificate, by which it can be pinned without a copy of it.

use std::fmt;

use sha2::{Digest, Sha256};
use tokio_rustls::rustls::pki_types::CertificateDer;

/// A certificate's SHA-256 hash. It prints in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    /// The fingerprint of `certificate`.
    pub fn of(certificate: &CertificateDer) -> Self {
        Self(Sha256::digest(certificate).into())
    }

    /// Reads 64 hexadecimal digits. Browsers and `openssl` put colons or spaces between them.
    pub fn parse(text: &str) -> Option<Self> {
        hex::decode(text.replace([':', ' '], "")).ok()?.try_into().ok().map(Self)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}
