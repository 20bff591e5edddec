//! A camera or a server that speaks RTMP.

use url::Url;

use super::demuxer::Demuxer;
use super::input::{self, Target};
use super::tunnel::Tunnel;
use super::watchdog::Watchdog;
use super::{Connection, SourceError, SourceOptions, ffmpeg_log, socket};

pub fn open(
    url: &Url,
    options: &SourceOptions,
    watchdog: &Watchdog,
) -> Result<Box<dyn Connection>, SourceError> {
    let (location, tunnel) = Tunnel::if_secure(url, options, watchdog)?;
    let target = Target::Located { location: location.as_bytes(), protocols: "rtmp,tcp" };
    let input = input::open(target, Some(c"flv"), &[], Some(watchdog)).map_err(|error| {
        let remarks = ffmpeg_log::take();
        if remarks.refused_login {
            SourceError::Login
        } else if remarks.refused {
            SourceError::NoVideo
        } else {
            socket::explain(url, watchdog.blame(error))
        }
    })?;
    Ok(Box::new(Demuxer::new(input, tunnel, options, watchdog)))
}
