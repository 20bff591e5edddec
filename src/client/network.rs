//! Network cameras, read through FFmpeg. H.264, H.265 and JPEG are passed on as they come; any
//! other codec is decoded here and sent as JPEG.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use ffmpeg_next::{Dictionary, Packet, codec, format, media};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::address::Address;
use super::video::JPEG_QUALITY;
use crate::memory::MemoryBudget;
use crate::proto::{AccessUnit, Codec, Image, frame};
use crate::vision::video::{self, DecoderMemory, VideoDecoder};
use crate::vision::{Picture, Rotation};

/// A camera that sends no video for this long is taken to be gone.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
/// A step in a camera's timestamps that is longer, either way, is a jump of its clock.
const LONGEST_STEP_SECONDS: f64 = 3.0;

/// A network camera cannot be read. No message holds any of its URL.
#[derive(Debug, thiserror::Error)]
pub enum NetworkError {
    #[error("the camera refused the user name or password")]
    Login,
    #[error("the camera offers no RTSP video or MJPEG at this URL")]
    NoVideo,
    #[error("the camera sent no video for {} seconds", SILENCE_TIMEOUT.as_secs())]
    Silent,
    #[error("the camera ended its stream")]
    Ended,
    #[error("cannot read the camera: {0}")]
    Other(ffmpeg_next::Error),
}

impl From<ffmpeg_next::Error> for NetworkError {
    fn from(error: ffmpeg_next::Error) -> Self {
        use ffmpeg_next::Error::*;
        match error {
            HttpUnauthorized | HttpForbidden => Self::Login,
            HttpNotFound | StreamNotFound | Other { errno: libc::EINVAL } => Self::NoVideo,
            Eof => Self::Ended,
            other => Self::Other(other),
        }
    }
}

/// An open connection to a camera.
pub struct NetworkCamera {
    input: format::context::Input,
    stream: usize,
    seconds_a_tick: Option<f64>,
    passage: Passage,
    clock: Clock,
    /// When the last packet of video came.
    heard: Arc<Mutex<Instant>>,
}

/// How a camera's packets become frames.
enum Passage {
    Video { codec: Codec, parameter_sets: Vec<u8> },
    Jpeg,
    Transcoded(VideoDecoder),
}

impl NetworkCamera {
    /// Connects. Times count from `origin`, and `stop` ends any wait.
    pub fn open(address: &Address, origin: Instant, stop: CancellationToken) -> Result<Self, NetworkError> {
        video::silence_ffmpeg();
        let options = Dictionary::from_iter([
            // Over UDP, a lost packet spoils every picture until the next key frame.
            ("rtsp_transport", "tcp"),
            ("allowed_media_types", "video"),
            // The least there is: what FFmpeg reads to study the stream arrives late.
            ("probesize", "32"),
            // A playlist could point at other hosts, or at this machine's files.
            ("format_whitelist", "rtsp,mpjpeg"),
        ]);
        // A socket's timeout would not do: a camera whose encoder has hung still sends its reports.
        let heard = Arc::new(Mutex::new(Instant::now()));
        let give_up = {
            let heard = heard.clone();
            move || stop.is_cancelled() || heard.lock().elapsed() > SILENCE_TIMEOUT
        };
        let input = format::input_with_interrupt_and_dictionary(address.reveal(), give_up, options)
            .map_err(|error| blame(error, &heard))?;
        let stream = input.streams().find(|stream| stream.parameters().medium() == media::Type::Video);
        let stream = stream.ok_or(NetworkError::NoVideo)?;
        let parameters = stream.parameters();
        let video = |codec| Passage::Video { codec, parameter_sets: extradata(&parameters) };
        let passage = match parameters.id() {
            codec::Id::H264 => video(Codec::H264),
            codec::Id::HEVC => video(Codec::H265),
            codec::Id::MJPEG => Passage::Jpeg,
            _ => {
                let memory = DecoderMemory::new(&MemoryBudget::unlimited());
                Passage::Transcoded(VideoDecoder::open(codec::Context::from_parameters(parameters)?, memory)?)
            }
        };
        // MJPEG over HTTP has no timestamps, and FFmpeg makes some up.
        let seconds_a_tick = (input.format().name() == "rtsp").then(|| stream.time_base().into());
        Ok(Self { stream: stream.index(), seconds_a_tick, passage, clock: Clock::new(origin), heard, input })
    }

    /// Waits for the next frame, and gives the time when it was taken.
    pub fn read(&mut self) -> Result<(Duration, frame::Content), NetworkError> {
        loop {
            let mut packet = Packet::empty();
            packet.read(&mut self.input).map_err(|error| blame(error, &self.heard))?;
            // An interrupted wait succeeds if FFmpeg's parser still held a picture.
            if std::mem::replace(&mut *self.heard.lock(), Instant::now()).elapsed() > SILENCE_TIMEOUT {
                return Err(NetworkError::Silent);
            }
            if packet.stream() == self.stream
                && let Some(content) = self.passage.convert(&packet)
            {
                let stamp = packet.pts().zip(self.seconds_a_tick).map(|(ticks, unit)| ticks as f64 * unit);
                return Ok((self.clock.time(stamp, Instant::now()), content));
            }
        }
    }
}

/// FFmpeg reports an interrupted wait as any of several errors.
fn blame(error: ffmpeg_next::Error, heard: &Mutex<Instant>) -> NetworkError {
    if heard.lock().elapsed() > SILENCE_TIMEOUT { NetworkError::Silent } else { error.into() }
}

impl Passage {
    fn convert(&mut self, packet: &Packet) -> Option<frame::Content> {
        let data = packet.data()?;
        let jpeg = match self {
            Self::Video { codec, parameter_sets } => {
                let key_frame = packet.is_key();
                let needed = key_frame && !has_parameter_sets(*codec, data);
                let data = [if needed { &parameter_sets[..] } else { &[] }, data].concat().into();
                let unit = AccessUnit { codec: (*codec).into(), data, key_frame, after_gap: false };
                return Some(frame::Content::Video(unit));
            }
            Self::Jpeg => Bytes::copy_from_slice(data),
            // Pictures cannot be decoded until the first key frame, and are passed over.
            Self::Transcoded(decoder) => {
                let source = decoder.decode(data, 0).ok()?.pop()?.to_source().ok()?;
                let mut picture = Picture::open(source, Rotation::None).ok()?;
                picture.view(&picture.bounds(), 1.0).ok()?.jpeg(JPEG_QUALITY).ok()?.into()
            }
        };
        Some(frame::Content::Image(Image::encoded(jpeg)))
    }
}

/// The parameter sets from the camera's session description, which FFmpeg keeps in Annex B form.
fn extradata(parameters: &codec::Parameters) -> Vec<u8> {
    // SAFETY: `parameters` is alive, and its `extradata` is null or `extradata_size` bytes long.
    unsafe {
        let raw = &*parameters.as_ptr();
        if raw.extradata.is_null() {
            return Vec::new();
        }
        std::slice::from_raw_parts(raw.extradata, raw.extradata_size as usize).to_vec()
    }
}

/// Whether a unit holds a sequence parameter set. Some cameras send them only when asked to describe
/// their stream.
fn has_parameter_sets(codec: Codec, unit: &[u8]) -> bool {
    let mut headers = memchr::memmem::find_iter(unit, &[0, 0, 1]).filter_map(|start| unit.get(start + 3));
    headers.any(|header| if codec == Codec::H264 { header & 0x1f == 7 } else { header >> 1 == 33 })
}

/// Turns a camera's timestamps, which may be missing or jump, into an unbroken time.
struct Clock {
    /// The previous frame's timestamp, its time in seconds, and when it arrived.
    previous: (Option<f64>, f64, Instant),
}

impl Clock {
    fn new(origin: Instant) -> Self {
        Self { previous: (None, 0.0, origin) }
    }

    fn time(&mut self, stamp: Option<f64>, now: Instant) -> Duration {
        let (previous_stamp, previous_time, arrived) = self.previous;
        let step = stamp.zip(previous_stamp).map(|(stamp, previous)| stamp - previous);
        let step = step.filter(|step| *step != 0.0 && step.abs() < LONGEST_STEP_SECONDS);
        let time = previous_time + step.unwrap_or_else(|| (now - arrived).as_secs_f64());
        self.previous = (stamp, time, now);
        Duration::from_secs_f64(time.max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_follows_the_camera_but_not_its_jumps() {
        let origin = Instant::now();
        let mut clock = Clock::new(origin);
        // A reordered pair, a jump, a missing timestamp and a stuck one. Frames arrive a second apart.
        let stamps = [Some(50.0), Some(50.5), Some(50.25), Some(9000.0), None, Some(7.0), Some(7.0)];
        let times = (1..).zip(stamps).map(|(n, stamp)| clock.time(stamp, origin + Duration::from_secs(n)));
        assert_eq!(
            Vec::from_iter(times.map(|time| time.as_secs_f64())),
            [1.0, 1.5, 1.25, 2.25, 3.25, 4.25, 5.25]
        );
    }

    #[test]
    fn a_key_frame_gets_the_parameter_sets_unless_it_has_its_own() {
        for (codec, sets, slice) in [(Codec::H264, 0x67, 0x65), (Codec::H265, 0x42, 0x26)] {
            let (described, own, slice) = ([0, 0, 1, sets, 1], [0, 0, 1, sets, 2], [0, 0, 1, slice, 9]);
            let sent = |data: &[u8], flags| {
                let mut packet = Packet::copy(data);
                packet.set_flags(flags);
                match (Passage::Video { codec, parameter_sets: described.to_vec() }).convert(&packet) {
                    Some(frame::Content::Video(unit)) => unit.data,
                    _ => panic!("not video"),
                }
            };
            let (key, plain) = (codec::packet::Flags::KEY, codec::packet::Flags::empty());
            assert_eq!(sent(&slice, key), [described, slice].concat());
            assert_eq!(sent(&[own, slice].concat(), key), [own, slice].concat());
            assert_eq!(sent(&slice, plain), slice.to_vec());
        }
    }
}
