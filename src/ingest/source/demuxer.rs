//! Takes the frames of the first video out of a live input.

use std::time::{Duration, Instant};

use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Error, Packet, media};

use super::pacer::Pacer;
use super::passage::Passage;
use super::tunnel::Tunnel;
use super::watchdog::Watchdog;
use super::{Connection, Received, SourceError, SourceOptions, ffmpeg_log};

/// How long to wait before a device is asked again for a frame.
const DEVICE_POLL_INTERVAL: Duration = Duration::from_millis(4);
/// Motion JPEG over HTTP has no timestamps, and FFmpeg makes some up.
const UNTIMED_FORMAT: &str = "mpjpeg";

pub struct Demuxer {
    input: Input,
    /// The video's index and its passage, from its first packet on. Some formats say nothing before that.
    video: Option<(usize, Passage)>,
    pixel_aspect: Option<f64>,
    watchdog: Watchdog,
    starts_after_gap: bool,
    pacer: Option<Pacer>,
    /// What the input is read through, which must close after it.
    _tunnel: Option<Tunnel>,
}

impl Demuxer {
    pub fn new(input: Input, tunnel: Option<Tunnel>, options: &SourceOptions, watchdog: &Watchdog) -> Self {
        let (pixel_aspect, watchdog) = (options.pixel_aspect, watchdog.clone());
        Self {
            input,
            video: None,
            pixel_aspect,
            watchdog,
            starts_after_gap: true,
            pacer: None,
            _tunnel: tunnel,
        }
    }

    /// Says that the input goes on from where another ended.
    pub fn continue_without_gap(&mut self) {
        self.starts_after_gap = false;
    }

    /// Says that the input is all there, so that its frames must wait for their time.
    pub fn pace(&mut self) {
        self.pacer = Some(Pacer::default());
    }

    fn next_packet(&mut self) -> Result<Packet, SourceError> {
        loop {
            let mut packet = Packet::empty();
            let outcome = packet.read(&mut self.input);
            // An interrupted wait succeeds if FFmpeg's parser still held a picture.
            self.watchdog.check()?;
            match outcome {
                Ok(()) => return Ok(packet),
                Err(Error::Other { errno: libc::EAGAIN }) => std::thread::sleep(DEVICE_POLL_INTERVAL),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// A stream that ends or falls silent with only sound in it never had any video.
    fn explain(&self, error: SourceError) -> SourceError {
        let kinds = Vec::from_iter(self.input.streams().map(|stream| stream.parameters().medium()));
        if kinds.is_empty() || kinds.contains(&media::Type::Video) { error } else { SourceError::NoVideo }
    }
}

impl Connection for Demuxer {
    fn read(&mut self) -> Result<Received, SourceError> {
        loop {
            let packet = self.next_packet().map_err(|error| self.explain(error))?;
            let Some(stream) = self.input.stream(packet.stream()) else { continue };
            if self.video.is_none() && stream.parameters().medium() == media::Type::Video {
                let passage = Passage::new(&stream, self.pixel_aspect, self.starts_after_gap)?;
                self.video = Some((stream.index(), passage));
            }
            if let Some((index, passage)) = &mut self.video
                && *index == stream.index()
            {
                self.watchdog.reset();
                let lost = ffmpeg_log::take().lost_packets || packet.is_corrupt();
                if let Some((ticks, content)) = passage.convert(packet, lost) {
                    let ticks = ticks.filter(|_| self.input.format().name() != UNTIMED_FORMAT);
                    let stamp = ticks.map(|ticks| ticks as f64 * f64::from(stream.time_base()));
                    if let (Some(pacer), Some(stamp)) =
                        (&mut self.pacer, stamp.filter(|stamp| stamp.is_finite()))
                    {
                        self.watchdog.sleep_until(pacer.due(stamp, Instant::now()));
                    }
                    return Ok(Received { stamp, content });
                }
            }
        }
    }
}
