//! Why a client's handshake failed, in plain words.

use std::error::Error as StdError;
use std::io;
use std::time::{Duration, SystemTime};

use tokio_rustls::rustls::pki_types::UnixTime;
use tokio_rustls::rustls::{AlertDescription, CertificateError, Error, InvalidMessage};

/// The other end answered a plain connection with TLS.
#[derive(Debug, thiserror::Error)]
#[error("it speaks TLS, so its address starts with https://")]
pub struct TlsRequired;

/// The cause of a failed connection, if TLS was the cause. `trust_flag` is the flag by which the
/// operator names the certificates to trust.
pub fn explain(error: &(dyn StdError + 'static), trust_flag: &str) -> Option<String> {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateUnknown, DecryptError, UnknownCA};
    let mut chain = std::iter::successors(Some(error), |&error| cause(error));
    let found = chain.find(|error| error.is::<Error>() || error.is::<TlsRequired>())?;
    let Some(tls) = found.downcast_ref() else { return Some(found.to_string()) };
    Some(match tls {
        Error::InvalidCertificate(fault) => {
            format!("its certificate {}", certificate_fault(fault, trust_flag))
        }
        Error::AlertReceived(AlertDescription::CertificateRequired) => {
            "it asks for a client certificate, and was shown none".to_owned()
        }
        Error::AlertReceived(CertificateExpired) => {
            "it says that the client certificate has expired".to_owned()
        }
        Error::AlertReceived(UnknownCA | BadCertificate | CertificateUnknown | DecryptError) => {
            "it does not trust the client certificate".to_owned()
        }
        Error::InvalidMessage(InvalidMessage::InvalidContentType) => "it does not speak TLS".to_owned(),
        other => format!("TLS failed: {other}"),
    })
}

/// The next error in a chain. `io::Error::source` would skip the error that it wraps.
fn cause<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

fn certificate_fault(fault: &CertificateError, trust_flag: &str) -> String {
    let date = |time: &UnixTime| {
        humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(time.as_secs()))
    };
    match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            format!("is not trusted: give it, or the authority that signed it, as {trust_flag}")
        }
        CertificateError::ExpiredContext { not_after, .. } => format!("expired at {}", date(not_after)),
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("is not valid before {}: check this machine's clock", date(not_before))
        }
        CertificateError::NotValidForNameContext { expected, presented } => {
            let names = if presented.is_empty() { "no host".to_owned() } else { presented.join(", ") };
            format!("names {names}, and not {}: add that to its subjectAltName", expected.to_str())
        }
        CertificateError::InvalidPurpose => "is not for servers, by its extendedKeyUsage".to_owned(),
        CertificateError::Other(other) => format!("is refused: {other}"),
        other => format!("is refused: {other}"),
    }
}
