//! Checks a *pinned* certificate: one that the peer shows and that is itself in the operator's file
//! of trusted certificates.
//!
//! `openssl req -x509` marks its certificate as an authority and, unless told otherwise, puts the
//! host in the common name only. The rules for chains refuse both. A pinned certificate needs no
//! chain, so only its dates, its purpose and its name are checked. The handshake still proves that
//! the peer holds its key.

use tokio_rustls::rustls::client::verify_server_name;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{CertificateError, Error};
use x509_cert::der::Decode;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate};

/// Checks the certificate of a server that was reached as `name`.
pub fn check_server(der: &CertificateDer, name: &ServerName, now: UnixTime) -> Result<(), Error> {
    let certificate = check(der, rfc5280::ID_KP_SERVER_AUTH, now)?;
    // The common name counts only where there is no list of names.
    if certificate.filter_extensions::<SubjectAltName>().next().is_some() {
        return verify_server_name(&ParsedCertificate::try_from(der)?, name);
    }
    let presented: Vec<String> = (certificate.subject().iter())
        .filter(|attribute| attribute.oid == rfc4519::COMMON_NAME)
        .map(|attribute| String::from_utf8_lossy(attribute.value.value()).into_owned())
        .collect();
    // A certificate that is made before its host is known, as Frigate's is, names every host with a star.
    let covers = |common: &String| {
        common == "*" || ServerName::try_from(common.as_str()).is_ok_and(|own| own == *name)
    };
    if presented.iter().any(covers) {
        return Ok(());
    }
    Err(CertificateError::NotValidForNameContext { expected: name.to_owned(), presented }.into())
}

/// Checks the certificate of a client.
pub fn check_client(der: &CertificateDer, now: UnixTime) -> Result<(), Error> {
    check(der, rfc5280::ID_KP_CLIENT_AUTH, now).map(drop)
}

/// The fields of a certificate.
pub fn parse(der: &CertificateDer) -> Result<TbsCertificate, CertificateError> {
    Ok(Certificate::from_der(der).or(Err(CertificateError::BadEncoding))?.tbs_certificate().clone())
}

fn check(der: &CertificateDer, purpose: ObjectIdentifier, time: UnixTime) -> Result<TbsCertificate, Error> {
    let certificate = parse(der)?;
    let [not_before, not_after] = [certificate.validity().not_before, certificate.validity().not_after]
        .map(|date| UnixTime::since_unix_epoch(date.to_unix_duration()));
    if time < not_before {
        return Err(CertificateError::NotValidYetContext { time, not_before }.into());
    }
    if time > not_after {
        return Err(CertificateError::ExpiredContext { time, not_after }.into());
    }
    match certificate.get_extension::<ExtendedKeyUsage>().or(Err(CertificateError::BadEncoding))? {
        Some((_, purposes)) if !purposes.0.contains(&purpose) => Err(CertificateError::InvalidPurpose.into()),
        _ => Ok(certificate),
    }
}
