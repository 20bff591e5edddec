//! Decodes a video of any codec into pictures as a player shows them: upright, with square pixels.

use bytes::Bytes;
use ffmpeg_next::packet::side_data::Type::DisplayMatrix;
use ffmpeg_next::{Dictionary, Error, Packet, Rational, Stream, codec, decoder, frame};

use super::turn::Turn;
use crate::ingest::FrameContent;
use crate::vision::video::{self, convert};
use crate::vision::{self, Picture, Rotation, Source, View, VisionError};

/// High enough that a face's features hardly move.
const JPEG_QUALITY: i32 = 95;

pub struct PictureDecoder {
    decoder: decoder::Video,
    shape: Shape,
}

/// What the user or the container says about showing a video's pictures.
#[derive(Clone, Copy)]
pub struct Shape {
    /// It overrules the pictures' own flag.
    pixel_aspect: Option<f64>,
    turn: Turn,
}

impl PictureDecoder {
    /// A decoder that adds no delay, and keeps to the calling thread.
    pub fn for_camera(stream: &Stream, pixel_aspect: Option<f64>) -> Result<Self, Error> {
        Self::new(stream, pixel_aspect, "1", video::MAX_PIXELS.into())
    }

    /// A decoder that uses every core, and takes pictures as large as photos.
    pub fn for_file(stream: &Stream, pixel_aspect: Option<f64>) -> Result<Self, Error> {
        Self::new(stream, pixel_aspect, "auto", vision::MAX_PIXELS)
    }

    fn new(
        stream: &Stream,
        pixel_aspect: Option<f64>,
        threads: &str,
        max_pixels: u64,
    ) -> Result<Self, Error> {
        let mut decoder = codec::Context::from_parameters(stream.parameters())?.decoder();
        decoder.set_packet_time_base(stream.time_base());
        let found = decoder::find(decoder.id()).ok_or(Error::DecoderNotFound)?;
        let options = Dictionary::from_iter([("threads", threads), ("max_pixels", &max_pixels.to_string())]);
        // SAFETY: the stream is alive.
        let declared = f64::from(Rational::from(unsafe { (*stream.as_ptr()).sample_aspect_ratio }));
        let matrix = stream.side_data().find(|data| data.kind() == DisplayMatrix);
        let shape = Shape {
            pixel_aspect: pixel_aspect.or((declared > 0.0).then_some(declared)),
            turn: matrix.map(|matrix| Turn::from_display_matrix(matrix.data())).unwrap_or_default(),
        };
        Ok(Self { decoder: decoder.open_as_with(found, options)?.video()?, shape })
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Takes a packet. Every picture that is due must have been received.
    pub fn send(&mut self, packet: &Packet) -> Result<(), Error> {
        // To FFmpeg, an empty packet is the end of the stream.
        if packet.size() == 0 { Ok(()) } else { self.decoder.send_packet(packet) }
    }

    /// Lets the pictures that were held back come out.
    pub fn finish(&mut self) {
        _ = self.decoder.send_eof();
    }

    /// Forgets all pictures, so that a key frame must follow.
    pub fn restart(&mut self) {
        self.decoder.flush();
    }

    /// The next picture that is due, in the order of showing.
    pub fn receive(&mut self) -> Option<frame::Video> {
        let mut picture = frame::Video::empty();
        self.decoder.receive_frame(&mut picture).ok().map(|()| picture)
    }
}

impl Shape {
    /// The pixels of a decoded picture.
    pub fn show(self, picture: &frame::Video) -> Result<Source, Error> {
        let pixel_aspect = self.pixel_aspect.unwrap_or_else(|| picture.aspect_ratio().into());
        let own = picture.side_data(frame::side_data::Type::DisplayMatrix);
        let turn = own.map_or(self.turn, |matrix| Turn::from_display_matrix(matrix.data()));
        Ok(turn.apply(convert::with_pixel_aspect(picture, pixel_aspect)?))
    }
}

/// A picture as the bytes of an image file: its own if it is one, or else a JPEG.
pub fn to_image_file(source: Source) -> Result<Bytes, VisionError> {
    match source {
        Source::Encoded(file) => Ok(file),
        pixels => Ok(whole(pixels)?.jpeg(JPEG_QUALITY)?.into()),
    }
}

/// Makes the pixels of an image file square. Other frames come stretched or flagged, and a file that
/// cannot be decoded goes on as it is, for the daemon to say why.
pub fn stretch_image_file(content: FrameContent, pixel_aspect: Option<f64>) -> FrameContent {
    let (FrameContent::Image(file @ Source::Encoded(_)), Some(aspect)) = (&content, pixel_aspect) else {
        return content;
    };
    let stretch = |view: View| {
        convert::with_pixel_aspect(&convert::from_bgr(view.pixels().as_flattened(), view.sides()), aspect)
            .ok()
    };
    whole(file.clone()).ok().and_then(stretch).map_or(content, FrameContent::Image)
}

fn whole(source: Source) -> Result<View, VisionError> {
    let mut picture = Picture::open(source, Rotation::None)?;
    picture.view(&picture.bounds(), 1.0)
}
