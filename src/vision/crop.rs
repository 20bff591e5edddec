//! The part of a picture that a sample keeps, from which any model can align and embed the face again.

use bytes::Bytes;

use super::error::Result;
use super::surroundings::Surroundings;
use super::{Bounds, Detection, Picture, Rotation, Source};

const QUALITY: i32 = 95;

/// A padded, unaligned picture of one face.
#[derive(Clone)]
pub struct Crop {
    /// A JPEG; or a PNG, of the very pixels that were given, if the client cropped the face.
    pub image: Vec<u8>,
    /// Where the face is in `image`.
    pub detection: Detection,
}

impl Crop {
    /// Cuts out a face with its surroundings.
    pub fn cut(picture: &mut Picture, face: &Detection) -> Result<Self> {
        let Surroundings { view, face: detection } = Surroundings::cut(picture, face)?;
        Ok(if face.is_whole(picture) {
            let bounds = Bounds::spanning(&[[0.0; 2], view.sides().map(|side| side as f32)]);
            Self { image: view.png()?, detection: Detection { bounds, ..detection } }
        } else {
            Self { image: view.jpeg(QUALITY)?, detection }
        })
    }

    /// The crop as a picture, in which [`Crop::detection`] is the face.
    pub fn open(&self) -> Result<Picture> {
        Picture::open(Source::Encoded(Bytes::copy_from_slice(&self.image)), Rotation::None)
    }
}
