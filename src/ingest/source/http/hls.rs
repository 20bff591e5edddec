//! Plays HLS: a video cut into segments of a few seconds, which a playlist lists as they are made.

use std::collections::VecDeque;
use std::io::Cursor;
use std::time::{Duration, Instant};

use ffmpeg_next::format::context::StreamIo;
use url::Url;

use super::STREAM_FORMATS;
use super::client::Client;
use super::playlist::{Playlist, Resource, Segment};
use super::response::Response;
use crate::ingest::source::demuxer::Demuxer;
use crate::ingest::source::input::{self, Target};
use crate::ingest::source::watchdog::Watchdog;
use crate::ingest::source::{Connection, Received};
use crate::ingest::{SourceError, SourceOptions};

const MAX_PLAYLIST_BYTES: u64 = 4 << 20;
const MAX_SEGMENT_BYTES: u64 = 64 << 20;
/// A player that is further behind than this many segments jumps to the newest.
const MAX_BACKLOG: usize = 3;
/// How often the playlist is fetched in the length of one segment, while the next is awaited.
const POLLS_PER_SEGMENT: u32 = 4;

pub struct Hls {
    client: Client,
    /// The playlist of segments.
    url: Url,
    options: SourceOptions,
    watchdog: Watchdog,
    segment_length: Duration,
    complete: bool,
    waiting: VecDeque<Segment>,
    /// The number of the segment that was played last.
    played: Option<u64>,
    /// The last MP4 header, which most segments share.
    header: Option<(Resource, Vec<u8>)>,
    playing: Option<Demuxer>,
}

impl Hls {
    /// Starts from the response that holds the first playlist.
    pub fn new(
        mut client: Client,
        first: Response,
        options: &SourceOptions,
        watchdog: &Watchdog,
    ) -> Result<Self, SourceError> {
        let mut url = first.url.clone();
        let mut playlist = read_playlist(first)?;
        if let Some(variant) = playlist.best_variant {
            playlist = read_playlist(client.get(&variant, None)?)?;
            url = variant;
        }
        let mut hls = Self {
            client,
            url,
            options: options.clone(),
            watchdog: watchdog.clone(),
            segment_length: Duration::ZERO,
            complete: false,
            waiting: VecDeque::new(),
            played: None,
            header: None,
            playing: None,
        };
        hls.take_new_segments(playlist);
        Ok(hls)
    }

    fn take_new_segments(&mut self, Playlist { mut segments, segment_length, complete, .. }: Playlist) {
        (self.segment_length, self.complete) = (segment_length, complete);
        // A server that has restarted counts from the start again. A cache may lag by a segment or two.
        let newest = segments.last().map_or(u64::MAX, |segment| segment.number);
        self.played = self.played.filter(|played| played.saturating_sub(MAX_BACKLOG as u64) <= newest);
        segments.retain(|segment| Some(segment.number) > self.played);
        if !complete && (self.played.is_none() || segments.len() > MAX_BACKLOG) {
            segments.drain(..segments.len().saturating_sub(1));
        }
        self.waiting = segments.into();
    }

    fn next_segment(&mut self) -> Result<Segment, SourceError> {
        let mut due = Instant::now();
        loop {
            match self.waiting.pop_front() {
                Some(segment) => return Ok(segment),
                None if self.complete => return Err(SourceError::Ended),
                None => self.watchdog.sleep_until(due),
            }
            due = Instant::now() + self.segment_length / POLLS_PER_SEGMENT;
            let playlist = read_playlist(self.client.get(&self.url, None)?)?;
            self.take_new_segments(playlist);
        }
    }

    fn open_segment(&mut self, segment: Segment) -> Result<Demuxer, SourceError> {
        let mut bytes = match (segment.header, &self.header) {
            (None, _) => Vec::new(),
            (Some(wanted), Some((held, bytes))) if wanted == *held => bytes.clone(),
            (Some(wanted), _) => {
                let bytes = self.fetch(&wanted)?;
                self.header.insert((wanted, bytes)).1.clone()
            }
        };
        bytes.append(&mut self.fetch(&segment.media)?);
        let bytes = Target::Bytes(StreamIo::from_read_seek(Cursor::new(bytes))?);
        let input = input::open(bytes, None, &[STREAM_FORMATS], Some(&self.watchdog))?;
        let mut demuxer = Demuxer::new(input, None, &self.options, &self.watchdog);
        demuxer.pace();
        let previous = self.played.replace(segment.number);
        if previous.is_some() && previous == segment.number.checked_sub(1) && !segment.discontinuous {
            demuxer.continue_without_gap();
        }
        Ok(demuxer)
    }

    fn fetch(&mut self, Resource { url, range }: &Resource) -> Result<Vec<u8>, SourceError> {
        let response = self.client.get(url, range.as_ref())?;
        if range.is_some() && response.status != 206 {
            return Err(SourceError::Unsupported("its playlist names byte ranges that it does not serve"));
        }
        response.bytes(MAX_SEGMENT_BYTES, "an HLS segment has over 64 MiB")
    }
}

impl Connection for Hls {
    fn read(&mut self) -> Result<Received, SourceError> {
        self.watchdog.expect_after(self.segment_length);
        loop {
            match self.playing.as_mut().map(Demuxer::read) {
                None | Some(Err(SourceError::Ended)) => {
                    self.playing = None;
                    let segment = self.next_segment()?;
                    self.playing = Some(self.open_segment(segment)?);
                }
                Some(outcome) => return outcome,
            }
        }
    }
}

fn read_playlist(response: Response) -> Result<Playlist, SourceError> {
    let base = response.url.clone();
    let text = response.bytes(MAX_PLAYLIST_BYTES, "its playlist has over 4 MiB")?;
    Playlist::parse(&String::from_utf8_lossy(&text), &base)
}
