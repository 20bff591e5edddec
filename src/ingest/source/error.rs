//! Why a camera gives no frames, in words that its operator can act on.

use std::io;

use super::watchdog::SILENCE_TIMEOUT;
use crate::tls::Fingerprint;

/// A camera cannot be read. No message holds more of its URL than the host.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("the camera refused the user name or password")]
    Login,
    #[error(
        "the camera refused the user name or password, so they are not tried again for up to 15 minutes, \
         lest it lock this machine out"
    )]
    LoginWithheld,
    #[error("the camera hung up: it refused the user name or password, or offers no video at this URL")]
    LoginOrNoVideo,
    #[error(
        "the camera asks for a digest login with SHA-256 or another hash that FFmpeg lacks: choose MD5 alone \
         in the camera's settings"
    )]
    Digest,
    #[error(
        "cannot reach the camera securely: {cause}. Or, if it is the right camera, set pin-certificate to {shown}"
    )]
    Certificate { cause: String, shown: Fingerprint },
    #[error("cannot reach the camera securely: {0}")]
    Tls(String),
    #[error("cannot reach the camera: {0}")]
    Unreachable(io::Error),
    #[error("cannot reach the camera: it does not answer")]
    NoAnswer,
    #[error("the camera offers no video at this URL")]
    NoVideo,
    #[error(
        "the camera offers no video at this URL: its answer is not RTSP, but a web server's. Try port 554"
    )]
    WebServer,
    #[error("the camera sent no video for {} seconds", SILENCE_TIMEOUT.as_secs())]
    Silent,
    #[error("the camera ended its stream")]
    Ended,
    #[error("cannot open the video device: {0}")]
    Device(String),
    #[error("the camera answered with HTTP status {0}")]
    Status(u16),
    #[error("cannot read the camera: {0}")]
    Unsupported(&'static str),
    #[error("cannot read the camera: {0}")]
    Ffmpeg(ffmpeg_next::Error),
}

impl SourceError {
    /// One word for the kind of trouble.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Login | Self::LoginWithheld | Self::LoginOrNoVideo => "login",
            Self::Digest => "digest",
            Self::Certificate { .. } | Self::Tls(_) => "certificate",
            Self::Unreachable(_) | Self::NoAnswer => "unreachable",
            Self::NoVideo | Self::WebServer => "no_video",
            Self::Silent => "silent",
            Self::Ended => "ended",
            Self::Device(_) => "device",
            Self::Status(_) | Self::Unsupported(_) | Self::Ffmpeg(_) => "unreadable",
        }
    }
}

impl From<ffmpeg_next::Error> for SourceError {
    fn from(error: ffmpeg_next::Error) -> Self {
        use ffmpeg_next::Error::*;
        use libc::{ECONNREFUSED, ECONNRESET, EHOSTUNREACH, ENETUNREACH, EPIPE, ETIMEDOUT};
        match error {
            HttpUnauthorized | HttpForbidden => Self::Login,
            HttpNotFound | StreamNotFound | Other { errno: libc::EINVAL } => Self::NoVideo,
            Eof | Other { errno: ECONNRESET | EPIPE } => Self::Ended,
            Other { errno: errno @ (ECONNREFUSED | EHOSTUNREACH | ENETUNREACH | ETIMEDOUT) } => {
                Self::Unreachable(io::Error::from_raw_os_error(errno))
            }
            other => Self::Ffmpeg(other),
        }
    }
}

impl From<io::Error> for SourceError {
    /// A reader may have wrapped one of these errors, which comes out again.
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        match error.downcast::<Self>() {
            Ok(wrapped) => wrapped,
            Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof) => Self::Ended,
            Err(error) => Self::Unreachable(error),
        }
    }
}
