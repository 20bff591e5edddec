//! How a source is to be read.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::tls::{Fingerprint, ServerTrust};
use crate::vision::video::MAX_PIXELS;
use crate::vision::video::convert::MAX_PIXEL_ASPECT;

/// Every webcam offers this size.
const USUAL_VIDEO_SIZE: [u32; 2] = [640, 480];
/// Pictures a second. Many cameras make no more snapshots than this.
const USUAL_SNAPSHOT_RATE: f64 = 2.0;
const SNAPSHOT_RATES: RangeInclusive<f64> = 0.1..=30.0;

/// The settings as a user gives them. An empty text or a zero stands for the default.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct SourceSettings {
    /// `auto`, `tcp` or `udp`.
    pub rtsp_transport: String,
    /// PEM text: the camera's own certificate, or the authority that signed it.
    pub trust_certificate: String,
    /// The SHA-256 fingerprint of the camera's certificate, in hexadecimal.
    pub pin_certificate: String,
    /// The size to ask of a webcam, such as `1280x720`.
    pub video_size: String,
    /// A pixel's width over its height, such as `2` or `12:11`. It overrules the video's own flag.
    pub pixel_aspect: String,
    /// Pictures a second to fetch from a snapshot URL.
    pub snapshot_rate: f64,
}

/// A setting cannot be used. No message repeats it, since it could be a misplaced URL.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SettingError {
    #[error("rtsp-transport must be auto, tcp or udp")]
    Transport,
    #[error("trust-certificate holds no PEM certificate that can be read")]
    Certificate,
    #[error("pin-certificate must be a SHA-256 fingerprint, which has 64 hexadecimal digits")]
    Fingerprint,
    #[error("give either trust-certificate or pin-certificate, and not both")]
    TwoTrusts,
    #[error("video-size must look like 1280x720, and have {MAX_PIXELS} pixels at most")]
    VideoSize,
    #[error("pixel-aspect must be a number or a ratio such as 12:11, from 1:4 to 4")]
    PixelAspect,
    #[error("snapshot-rate must be from {} to {} pictures a second", SNAPSHOT_RATES.start(), SNAPSHOT_RATES.end())]
    SnapshotRate,
}

/// Settings that have been checked.
#[derive(Clone, Default)]
pub struct SourceOptions {
    /// The only transport to try, if one was chosen.
    pub(super) transport: Option<Transport>,
    pub(super) trust: Trust,
    pub(super) pixel_aspect: Option<f64>,
    video_size: Option<[u32; 2]>,
    snapshot_rate: Option<f64>,
}

/// How RTSP carries the video.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transport {
    Tcp,
    Udp,
}

/// Which certificates a camera may show.
#[derive(Clone, Default)]
pub(super) enum Trust {
    #[default]
    System,
    Certificates(Vec<CertificateDer<'static>>),
    Pinned(Fingerprint),
}

impl SourceSettings {
    /// Checks every setting, also those that the kind of source has no use for.
    pub fn check(&self) -> Result<SourceOptions, SettingError> {
        let transport = match self.rtsp_transport.to_lowercase().as_str() {
            "" | "auto" => None,
            "tcp" => Some(Transport::Tcp),
            "udp" => Some(Transport::Udp),
            _ => return Err(SettingError::Transport),
        };
        let certificates = optional(&self.trust_certificate, certificates, SettingError::Certificate)?;
        let fingerprint = optional(&self.pin_certificate, Fingerprint::parse, SettingError::Fingerprint)?;
        let trust = match (certificates, fingerprint) {
            (None, None) => Trust::System,
            (Some(certificates), None) => Trust::Certificates(certificates),
            (None, Some(fingerprint)) => Trust::Pinned(fingerprint),
            (Some(_), Some(_)) => return Err(SettingError::TwoTrusts),
        };
        let snapshot_rate = Some(self.snapshot_rate).filter(|&rate| rate != 0.0);
        if snapshot_rate.is_some_and(|rate| !SNAPSHOT_RATES.contains(&rate)) {
            return Err(SettingError::SnapshotRate);
        }
        Ok(SourceOptions {
            transport,
            trust,
            pixel_aspect: optional(&self.pixel_aspect, pixel_aspect, SettingError::PixelAspect)?,
            video_size: optional(&self.video_size, video_size, SettingError::VideoSize)?,
            snapshot_rate,
        })
    }
}

impl SourceOptions {
    pub(super) fn video_size(&self) -> [u32; 2] {
        self.video_size.unwrap_or(USUAL_VIDEO_SIZE)
    }

    pub(super) fn snapshot_interval(&self) -> Duration {
        Duration::from_secs_f64(self.snapshot_rate.unwrap_or(USUAL_SNAPSHOT_RATE).recip())
    }
}

impl Trust {
    pub fn verifier(&self) -> Arc<ServerTrust> {
        match self {
            Self::System => ServerTrust::system(),
            Self::Certificates(certificates) => ServerTrust::of_certificates(certificates.clone()),
            Self::Pinned(fingerprint) => ServerTrust::of_fingerprint(*fingerprint),
        }
    }
}

fn optional<T>(
    text: &str,
    parse: fn(&str) -> Option<T>,
    error: SettingError,
) -> Result<Option<T>, SettingError> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(|text| parse(text).ok_or(error)).transpose()
}

fn certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> =
        CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().ok()?;
    let (readable, _) = RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned());
    (readable > 0).then_some(certificates)
}

fn video_size(text: &str) -> Option<[u32; 2]> {
    let (width, height) = text.split_once(['x', 'X'])?;
    let (width, height): (u32, u32) = (width.parse().ok()?, height.parse().ok()?);
    (1..=MAX_PIXELS).contains(&width.checked_mul(height)?).then_some([width, height])
}

fn pixel_aspect(text: &str) -> Option<f64> {
    let (width, height) = text.split_once([':', '/']).unwrap_or((text, "1"));
    let aspect = width.parse::<f64>().ok()? / height.parse::<f64>().ok()?;
    (MAX_PIXEL_ASPECT.recip()..=MAX_PIXEL_ASPECT).contains(&aspect).then_some(aspect)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_ratios_are_read_within_their_limits() {
        assert_eq!(video_size("1280x720"), Some([1280, 720]));
        for text in ["1280", "0x720", "-1x2", "65536x65536", "5000x5000", "hd720"] {
            assert_eq!(video_size(text), None, "{text}");
        }
        assert_eq!(["2", "3:2", "1/4"].map(pixel_aspect), [Some(2.0), Some(1.5), Some(0.25)]);
        for text in ["0", "1:0", "0:0", "nan", "-2", "5", "wide"] {
            assert_eq!(pixel_aspect(text), None, "{text}");
        }
    }
}
