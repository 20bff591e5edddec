//! H.264 and H.265, decoded by FFmpeg on the calling thread.

pub mod convert;
mod coverage;
mod loss;
mod memory;
mod tone;

use std::sync::{Arc, Once};

use bytes::Bytes;
use ffmpeg_next::{Dictionary, Discard, Packet, codec, color, decoder, frame};
pub use loss::{LossDetector, START_CODE, UnitOutline, nal_units};
pub use memory::DecoderMemory;

use super::{Planes, Source};
use crate::memory::OverBudget;

/// The most pixels in a picture of a video: 4096 x 3072, a 12-megapixel camera. A decoder keeps up
/// to 16 pictures, so this is lower than the limit for stills.
pub const MAX_PIXELS: u32 = 4096 * 3072;

/// A video format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    H264,
    H265,
}

/// One compressed picture, in Annex B form.
#[derive(Clone)]
pub struct AccessUnit {
    /// Its format.
    pub codec: Codec,
    /// Its bytes.
    pub data: Bytes,
    /// Decoding can start here.
    pub key_frame: bool,
    /// Units before this one were lost.
    pub after_gap: bool,
}

/// Why a unit gave no picture.
#[derive(Debug, thiserror::Error)]
pub enum VideoError {
    #[error("the video cannot be decoded, or has over {MAX_PIXELS} pixels a picture: {0}")]
    Undecodable(#[from] ffmpeg_next::Error),
    #[error("the video cannot be decoded until its next key frame")]
    AwaitingKeyFrame,
    #[error("a part of the video was lost, so it cannot be decoded until its next key frame")]
    Lost,
    #[error("the access unit holds no whole picture")]
    NoPicture,
    #[error("the video is damaged until its next key frame")]
    Damaged,
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
}

/// One stream's decoder.
pub struct VideoDecoder {
    ffmpeg: decoder::Video,
    /// FFmpeg holds a pointer to this, so it is boxed, and is dropped last.
    memory: Box<DecoderMemory>,
}

/// A decoded picture, still in the decoder's own form.
pub struct Decoded {
    picture: Arc<frame::Video>,
    has_holes: bool,
}

/// One plane of a decoded picture, which it keeps alive.
struct SharedPlane(Arc<frame::Video>, usize);

impl AsRef<[u8]> for SharedPlane {
    fn as_ref(&self) -> &[u8] {
        self.0.data(self.1)
    }
}

/// Stops FFmpeg from writing to standard error, where it would repeat cameras' URLs and comment on
/// every damaged picture.
pub fn silence_ffmpeg() {
    static SILENCED: Once = Once::new();
    SILENCED.call_once(|| {
        // Errors are then all that FFmpeg says, and without this they have no text.
        ffmpeg_next::error::register_all();
        // SAFETY: FFmpeg checks the callback for null before each use.
        unsafe { ffmpeg_next::ffi::av_log_set_callback(None) }
    });
}

impl VideoDecoder {
    /// A decoder that expects a key frame first.
    pub fn new(codec: Codec, memory: DecoderMemory) -> Result<Self, VideoError> {
        let id = match codec {
            Codec::H264 => codec::Id::H264,
            Codec::H265 => codec::Id::HEVC,
        };
        let found = decoder::find(id).ok_or(ffmpeg_next::Error::DecoderNotFound)?;
        let mut context = codec::Context::new_with_codec(found);
        silence_ffmpeg();
        let options = Dictionary::from_iter([("threads", "1"), ("max_pixels", &MAX_PIXELS.to_string())]);
        let memory = Box::new(memory);
        // SAFETY: the box goes into the decoder, which drops it after the context.
        unsafe { memory.attach(&mut context) };
        Ok(Self { ffmpeg: context.decoder().open_as_with(found, options)?.video()?, memory })
    }

    /// Decodes one unit, and returns the pictures that are due, in the order they are shown. Each
    /// carries the `number` of its own unit.
    pub fn decode(&mut self, unit: &[u8], number: i64) -> Result<Vec<Decoded>, VideoError> {
        // To FFmpeg, an empty packet is the end of the stream.
        if unit.is_empty() {
            return Err(VideoError::NoPicture);
        }
        self.memory.admit_unit(unit)?;
        let ending = if self.is_h265() { coverage::ending(unit) } else { &[] };
        let mut packet = Packet::new(unit.len() + ending.len());
        let (start, end) = packet.data_mut().ok_or(VideoError::NoPicture)?.split_at_mut(unit.len());
        start.copy_from_slice(unit);
        end.copy_from_slice(ending);
        packet.set_pts(Some(number));
        let pictures = self.ffmpeg.send_packet(&packet).map(|()| self.due());
        // FFmpeg may take a refused picture for damage, and go on.
        self.memory.check()?;
        Ok(pictures?)
    }

    /// Sets whether the edges between blocks are smoothed, as they are at first. That is a quarter of the work. Without
    /// it a key frame is a little blocky, and nothing may be predicted from it.
    pub fn set_smoothing(&mut self, smooths: bool) {
        self.ffmpeg.skip_loop_filter(if smooths { Discard::Default } else { Discard::All });
    }

    /// Prepares for a key frame that does not follow on the latest unit. Pictures that it was holding back may
    /// be lost.
    pub fn skip_to_key_frame(&mut self) {
        // An H.264 key frame clears everything by itself, and a flush would cost it its buffers.
        if self.is_h265() {
            self.ffmpeg.flush();
        }
    }

    /// The number of pixels in the latest picture.
    pub fn pixels(&self) -> usize {
        self.ffmpeg.width() as usize * self.ffmpeg.height() as usize
    }

    /// How many pictures it holds back, to put them in the order of showing.
    pub fn reordering(&self) -> usize {
        // SAFETY: the context lives as long as `self`.
        usize::try_from(unsafe { (*self.ffmpeg.as_ptr()).has_b_frames }).unwrap_or(0)
    }

    /// The pictures that it was holding back.
    pub fn finish(mut self) -> Vec<Decoded> {
        self.ffmpeg.send_eof().map(|()| self.due()).unwrap_or_default()
    }

    fn is_h265(&self) -> bool {
        self.ffmpeg.id() == codec::Id::HEVC
    }

    fn due(&mut self) -> Vec<Decoded> {
        let is_marked = self.is_h265();
        let receive = || {
            let mut picture = frame::Video::empty();
            self.ffmpeg.receive_frame(&mut picture).ok()?;
            // SAFETY: a picture that has been received has its buffers.
            let has_holes =
                is_marked && unsafe { coverage::has_holes(&*picture.as_ptr(), picture.format().into()) };
            Some(Decoded { picture: Arc::new(picture), has_holes })
        };
        std::iter::from_fn(receive).collect()
    }
}

impl Decoded {
    /// The number given with its unit.
    pub fn number(&self) -> i64 {
        self.picture.pts().unwrap_or_default()
    }

    /// Whether the decoder had to make up a part of it, which may then show two faces at once.
    pub fn is_damaged(&self) -> bool {
        self.has_holes || self.picture.is_corrupt() || self.picture.has_decode_errors()
    }

    /// The picture as it is meant to be seen, in the decoder's own planes if they can be used as they are.
    pub fn to_source(&self) -> Result<Source, VideoError> {
        let picture = &self.picture;
        if !convert::is_plain(picture) {
            return Ok(convert::to_source(picture)?);
        }
        let plane = |index| (Bytes::from_owner(SharedPlane(picture.clone(), index)), picture.stride(index));
        let (width, height) = (picture.width() & !1, picture.height() & !1);
        let full_range = picture.color_range() == color::Range::JPEG;
        Ok(Source::Planes(Planes { width, height, full_range, planes: [0, 1, 2].map(plane) }))
    }
}
