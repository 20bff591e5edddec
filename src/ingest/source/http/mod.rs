//! A camera at an HTTP URL, which may give a stream (Motion JPEG, FLV, MPEG-TS or MP4), an HLS playlist,
//! or one snapshot at a time. Its first answer shows which.

mod challenge;
mod client;
mod hls;
mod playlist;
mod response;
mod snapshots;

use std::io::{Cursor, Read};

pub use challenge::Challenge;
use ffmpeg_next::format::context::StreamIo;
use url::Url;

use self::client::Client;
use self::hls::Hls;
use self::snapshots::Snapshots;
use super::demuxer::Demuxer;
use super::input::{self, Target};
use super::logins::password_in_query;
use super::watchdog::Watchdog;
use super::{Connection, SourceError, SourceOptions};

/// The formats that FFmpeg may find in an answer. None of them refers to other files.
const STREAM_FORMATS: (&str, &str) = ("format_whitelist", "mpjpeg,flv,live_flv,mpegts,mov,matroska");
/// Enough of an answer to tell its kind.
const TELLING_BYTES: u64 = 12;
/// How much of a page is searched for a complaint about the login.
const PAGE_BYTES: u64 = 4096;

pub fn open(
    url: &Url,
    options: &SourceOptions,
    watchdog: &Watchdog,
) -> Result<Box<dyn Connection>, SourceError> {
    let mut client = Client::new(url, options, watchdog);
    let mut response = client.get(url, None)?;
    let mut start = Vec::new();
    response.body.by_ref().take(TELLING_BYTES).read_to_end(&mut start)?;
    response.body = Box::new(Cursor::new(start.clone()).chain(response.body));
    let media_type = response.header("content-type").unwrap_or_default().to_lowercase();

    if start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).starts_with(b"#EXTM3U") {
        return Ok(Box::new(Hls::new(client, response, options, watchdog)?));
    }
    let is_multipart = media_type.starts_with("multipart/") || start.trim_ascii_start().starts_with(b"--");
    if !is_multipart && (media_type.starts_with("image/") || start.starts_with(&[0xff, 0xd8])) {
        return Ok(Box::new(Snapshots::new(client, url, response, options, watchdog)?));
    }
    if !is_multipart && matches!(start.trim_ascii_start().first(), Some(b'<' | b'[' | b'{')) {
        return Err(explain_page(url, response.body));
    }
    let is_recording = response.length().is_some();
    let bytes = Target::Bytes(StreamIo::from_read(response.body)?);
    match input::open(bytes, is_multipart.then_some(c"mpjpeg"), &[STREAM_FORMATS], Some(watchdog)) {
        Ok(input) => {
            let mut demuxer = Demuxer::new(input, None, options, watchdog);
            if is_recording {
                demuxer.pace();
            }
            Ok(Box::new(demuxer))
        }
        Err(ffmpeg_next::Error::InvalidData) => Err(SourceError::NoVideo),
        Err(error) => Err(watchdog.blame(error)),
    }
}

/// A camera that takes its password in the query may refuse it with a page, and the status of a success.
fn explain_page(url: &Url, body: impl Read) -> SourceError {
    let mut page = Vec::new();
    _ = body.take(PAGE_BYTES).read_to_end(&mut page);
    let page = String::from_utf8_lossy(&page).to_lowercase();
    let complains = ["login", "password"].iter().any(|word| page.contains(word));
    if complains && password_in_query(url).is_some() { SourceError::Login } else { SourceError::NoVideo }
}
