//! H.264 and H.265, decoded by FFmpeg on the calling thread.

mod memory;

use std::sync::Once;

use bytes::Bytes;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::software::scaling;
use ffmpeg_next::{Dictionary, Packet, codec, color, decoder, frame};
pub use memory::DecoderMemory;

use super::{PixelFormat, Source};
use crate::memory::OverBudget;

/// The most pixels in a picture of a video: 4096 x 3072, a 12-megapixel camera. A decoder keeps up
/// to 16 pictures, so this is lower than the limit for stills.
const MAX_PIXELS: u32 = 4096 * 3072;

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
pub struct Decoded(frame::Video);

/// Stops FFmpeg from writing to standard error, where it would repeat cameras' URLs and comment on
/// every damaged picture. Lowering its level would not last, since OpenCV raises it again.
pub fn silence_ffmpeg() {
    static SILENCED: Once = Once::new();
    // SAFETY: FFmpeg checks the callback for null before each use.
    SILENCED.call_once(|| unsafe { ffmpeg_next::ffi::av_log_set_callback(None) });
}

impl VideoDecoder {
    /// A decoder that expects a key frame first.
    pub fn new(codec: Codec, memory: DecoderMemory) -> Result<Self, VideoError> {
        let id = match codec {
            Codec::H264 => codec::Id::H264,
            Codec::H265 => codec::Id::HEVC,
        };
        let found = decoder::find(id).ok_or(ffmpeg_next::Error::DecoderNotFound)?;
        Ok(Self::open(codec::Context::new_with_codec(found), memory)?)
    }

    /// A decoder of whatever format `context` describes.
    pub fn open(mut context: codec::Context, memory: DecoderMemory) -> Result<Self, ffmpeg_next::Error> {
        silence_ffmpeg();
        let options = Dictionary::from_iter([("threads", "1"), ("max_pixels", &MAX_PIXELS.to_string())]);
        let found = decoder::find(context.id()).ok_or(ffmpeg_next::Error::DecoderNotFound)?;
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
        let mut packet = Packet::copy(unit);
        packet.set_pts(Some(number));
        let pictures = self.ffmpeg.send_packet(&packet).map(|()| self.due());
        // FFmpeg may take a refused picture for damage, and go on.
        self.memory.check()?;
        Ok(pictures?)
    }

    /// The pictures that it was holding back.
    pub fn finish(mut self) -> Vec<Decoded> {
        self.ffmpeg.send_eof().map(|()| self.due()).unwrap_or_default()
    }

    fn due(&mut self) -> Vec<Decoded> {
        let receive = || {
            let mut picture = frame::Video::empty();
            self.ffmpeg.receive_frame(&mut picture).ok().map(|()| Decoded(picture))
        };
        std::iter::from_fn(receive).collect()
    }
}

impl Decoded {
    /// The number given with its unit.
    pub fn number(&self) -> i64 {
        self.0.pts().unwrap_or_default()
    }

    /// Whether the decoder had to make up a part of it, which may then show two faces at once.
    pub fn is_damaged(&self) -> bool {
        self.0.is_corrupt() || self.0.has_decode_errors()
    }

    /// The picture as limited-range I420.
    pub fn to_source(&self) -> Result<Source, VideoError> {
        let picture = &self.0;
        let full_range = picture.color_range() == color::Range::JPEG;
        if matches!(picture.format(), Pixel::YUV420P | Pixel::YUVJ420P) {
            return Ok(pack(picture, full_range));
        }
        let (width, height, flags) = (picture.width(), picture.height(), scaling::Flags::BILINEAR);
        let mut converted = frame::Video::empty();
        scaling::Context::get(picture.format(), width, height, Pixel::YUV420P, width, height, flags)?
            .run(picture, &mut converted)?;
        // The scaler narrows the range by itself only for the formats that imply a full one.
        let narrowed =
            matches!(picture.format(), Pixel::YUVJ422P | Pixel::YUVJ444P | Pixel::GRAY8 | Pixel::GBRP);
        Ok(pack(&converted, full_range && !narrowed))
    }
}

/// Joins the three planes, less an odd last row or column.
fn pack(picture: &frame::Video, full_range: bool) -> Source {
    let (width, height) = (picture.width() & !1, picture.height() & !1);
    let mut data = Vec::with_capacity(width as usize * height as usize * 3 / 2);
    for (plane, step, levels) in [(0, 1, 220), (1, 2, 225), (2, 2, 225)] {
        for row in picture.data(plane).chunks(picture.stride(plane)).take((height / step) as usize) {
            let row = &row[..(width / step) as usize];
            if full_range {
                data.extend(row.iter().map(|&value| 16 + ((u16::from(value) * levels) >> 8) as u8));
            } else {
                data.extend_from_slice(row);
            }
        }
    }
    Source::Raw { format: PixelFormat::I420, width, height, stride: 0, data: data.into() }
}
