//! A camera that speaks RTSP, with its video over TCP or over UDP.

use url::Url;

use super::demuxer::Demuxer;
use super::input::{self, Target};
use super::settings::Transport;
use super::tunnel::Tunnel;
use super::watchdog::Watchdog;
use super::{Connection, SourceError, SourceOptions, ffmpeg_log, socket};

/// Connects by the transport that the options choose. If they choose none, it tries `first` and then
/// the other.
pub fn open(
    url: &Url,
    first: Transport,
    options: &SourceOptions,
    watchdog: &Watchdog,
) -> Result<Box<dyn Connection>, SourceError> {
    // Video over UDP would bypass TLS.
    let chosen = if url.scheme() == "rtsps" { Some(Transport::Tcp) } else { options.transport };
    let demuxer = match open_by(chosen.unwrap_or(first), url, options, watchdog) {
        // Cameras turn a transport down with all sorts of answers, or by hanging up.
        Err(SourceError::Ffmpeg(_) | SourceError::Unsupported(_) | SourceError::Ended)
            if chosen.is_none() =>
        {
            open_by(first.other(), url, options, watchdog)
        }
        outcome => outcome,
    };
    Ok(Box::new(demuxer?))
}

fn open_by(
    transport: Transport,
    url: &Url,
    options: &SourceOptions,
    watchdog: &Watchdog,
) -> Result<Demuxer, SourceError> {
    let (location, tunnel) = Tunnel::if_secure(url, options, watchdog)?;
    let video_only = ("allowed_media_types", "video");
    let (protocols, settings) = match transport {
        // A server drops packets when its own link is slow, and FFmpeg notices only if it may reorder.
        Transport::Tcp => ("tcp", [video_only, ("rtsp_transport", "tcp"), ("reorder_queue_size", "2")]),
        // A key frame comes in one burst, which the socket must hold.
        Transport::Udp => {
            ("tcp,udp,rtp", [video_only, ("rtsp_transport", "udp"), ("buffer_size", "4194304")])
        }
    };
    let target = Target::Located { location: location.as_bytes(), protocols };
    let opened = input::open(target, Some(c"rtsp"), &settings, Some(watchdog));
    let remarks = ffmpeg_log::take();
    match opened {
        Ok(input) if input.nb_streams() == 0 => Err(SourceError::NoVideo),
        Ok(input) => Ok(Demuxer::new(input, tunnel, options, watchdog)),
        Err(_) if remarks.answered_in_http => Err(SourceError::WebServer),
        Err(ffmpeg_next::Error::HttpUnauthorized) if remarks.unsupported_digest => Err(SourceError::Digest),
        Err(ffmpeg_next::Error::Other { errno: libc::EPROTONOSUPPORT }) => {
            Err(SourceError::Unsupported("it does not offer this RTSP transport"))
        }
        Err(error) => Err(match socket::explain(url, watchdog.blame(error)) {
            SourceError::Ffmpeg(ffmpeg_next::Error::InvalidData) => {
                SourceError::Unsupported("its answer is not RTSP that FFmpeg understands")
            }
            other => other,
        }),
    }
}

impl Transport {
    pub fn other(self) -> Self {
        if self == Self::Tcp { Self::Udp } else { Self::Tcp }
    }
}
