//! A camera or a server that speaks RTMP.

use url::Url;

use super::demuxer::Demuxer;
use super::input::{self, Target};
use super::logins::password_in_query;
use super::tunnel::Tunnel;
use super::watchdog::Watchdog;
use super::{Connection, SourceError, SourceOptions, ffmpeg_log, socket};

/// `has_worked` says that this URL has given video before.
pub fn open(
    url: &Url,
    has_worked: bool,
    options: &SourceOptions,
    watchdog: &Watchdog,
) -> Result<Box<dyn Connection>, SourceError> {
    let (location, tunnel) = Tunnel::if_secure(url, options, watchdog)?;
    let target = Target::Located { location: location.as_bytes(), protocols: "rtmp,tcp" };
    let input = input::open(target, Some(c"flv"), &[], Some(watchdog)).map_err(|error| {
        let (remarks, error) = (ffmpeg_log::take(), socket::explain(url, watchdog.blame(error)));
        // Some servers hang up in the same way on a wrong password and on a stream that nobody publishes.
        let hung_up = remarks.asked_to_play && matches!(error, SourceError::Ended);
        match error {
            _ if remarks.refused_login => SourceError::Login,
            _ if hung_up && !has_worked && password_in_query(url).is_some() => SourceError::LoginOrNoVideo,
            _ if hung_up || remarks.refused => SourceError::NoVideo,
            other => other,
        }
    })?;
    Ok(Box::new(Demuxer::new(input, tunnel, options, watchdog)))
}
