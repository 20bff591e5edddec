//! How a camera's packets become frames. H.264, H.265 and JPEG are passed on as they come, and any
//! other codec is decoded here.

use bytes::Bytes;
use ffmpeg_next::{Error, Packet, Stream, codec};

use super::bitstream::UnitWriter;
use super::pictures::PictureDecoder;
use crate::ingest::FrameContent;
use crate::vision::Source;
use crate::vision::video::{AccessUnit, Codec};

/// FFmpeg's parser holds one picture back. So when a loss is noticed, the hole is in the picture that
/// comes out then, or in the next.
const SUSPECT_PACKETS: u8 = 2;

pub struct Passage {
    way: Way,
    /// How many more packets may have a hole in them.
    suspect: u8,
    after_gap: bool,
}

enum Way {
    Units(Codec, UnitWriter),
    Jpeg,
    Decoded(PictureDecoder),
}

impl Passage {
    /// `pixel_aspect` overrules the video's own flag.
    pub fn new(stream: &Stream, pixel_aspect: Option<f64>, after_gap: bool) -> Result<Self, Error> {
        let parameters = stream.parameters();
        let units =
            |codec| UnitWriter::new(codec, &parameters, pixel_aspect).map(|writer| Way::Units(codec, writer));
        let way = match parameters.id() {
            codec::Id::H264 => units(Codec::H264)?,
            codec::Id::HEVC => units(Codec::H265)?,
            codec::Id::MJPEG => Way::Jpeg,
            _ => Way::Decoded(PictureDecoder::for_camera(stream, pixel_aspect)?),
        };
        Ok(Self { way, suspect: 0, after_gap })
    }

    /// The frame that is due after `packet`, if any, with its timestamp. `lost` says that data went
    /// missing since the previous packet.
    pub fn convert(&mut self, packet: Packet, lost: bool) -> Option<(Option<i64>, FrameContent)> {
        // A JPEG depends on no other, and RTP drops one that is not whole.
        if lost && !matches!(self.way, Way::Jpeg) {
            (self.suspect, self.after_gap) = (SUSPECT_PACKETS, true);
        }
        if self.suspect > 0 {
            self.suspect -= 1;
            return None;
        }
        let (ticks, key_frame) = (packet.pts().or(packet.dts()), packet.is_key());
        match &mut self.way {
            Way::Jpeg => {
                let file = Bytes::copy_from_slice(packet.data()?);
                Some((ticks, FrameContent::Image(Source::Encoded(file))))
            }
            Way::Units(codec, writer) => {
                let data = writer.write(packet);
                let after_gap = std::mem::replace(&mut self.after_gap, data.is_none());
                Some((
                    ticks,
                    FrameContent::Video(AccessUnit { codec: *codec, data: data?, key_frame, after_gap }),
                ))
            }
            Way::Decoded(_) if self.after_gap && !key_frame => None,
            Way::Decoded(decoder) => {
                if self.after_gap {
                    decoder.restart();
                }
                let accepted = decoder.send(&packet).is_ok();
                let picture = std::iter::from_fn(|| decoder.receive()).last();
                // Later pictures inherit the damage of this one.
                self.after_gap = !accepted
                    || picture
                        .as_ref()
                        .is_some_and(|picture| picture.is_corrupt() || picture.has_decode_errors());
                let picture = picture.filter(|_| !self.after_gap)?;
                Some((picture.timestamp(), FrameContent::Image(decoder.shape().show(&picture).ok()?)))
            }
        }
    }
}
