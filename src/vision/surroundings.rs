//! A copy of a face and what lies around it, turned or mirrored, to be looked at as a picture of its own.

use bytes::Bytes;
use opencv::core::{self, Mat, MatTraitConstManual};

use super::error::Result;
use super::{Bounds, Detection, Picture, PixelFormat, Rotation, Source, View};

/// The side of the surroundings as a multiple of the face's size. It holds any convention's chip, even of a
/// tilted head.
const CONTEXT: f32 = 2.0;
/// Larger faces are halved until they are under twice this many pixels, which still fills a chip.
const FACE_SIZE: f32 = 140.0;

/// The pixels around a face.
pub(super) struct Surroundings {
    pub view: View,
    /// In the view's coordinates.
    pub face: Detection,
}

impl Surroundings {
    pub fn cut(picture: &mut Picture, face: &Detection) -> Result<Self> {
        let size = face.bounds.size();
        let scale = (FACE_SIZE / size).log2().ceil().exp2().min(1.0);
        let view =
            picture.view(&Bounds::around(face.bounds.center(), CONTEXT * size, CONTEXT * size), scale)?;
        Ok(Self { face: face.mapped(|point| view.to_view(point)), view })
    }

    /// The surroundings turned clockwise, and where the face's box then lies.
    pub fn turned(&self, rotation: Rotation) -> Result<(Picture, Bounds)> {
        let [width, height] = self.view.sides().map(|side| side as f32);
        let face = self.face.mapped(|[x, y]| match rotation {
            Rotation::None => [x, y],
            Rotation::Quarter => [height - y, x],
            Rotation::Half => [width - x, height - y],
            Rotation::ThreeQuarters => [y, width - x],
        });
        Ok((self.picture_of(&self.view.image, rotation)?, face.bounds))
    }

    /// The surroundings with left and right exchanged, and the face in them.
    pub fn mirrored(&self) -> Result<(Picture, Detection)> {
        let width = self.view.sides()[0] as f32;
        let mut face = self.face.mapped(|[x, y]| [width - x, y]);
        // Each pair of landmarks lists the picture's left one first.
        face.landmarks.swap(0, 1);
        face.landmarks.swap(3, 4);
        Ok((self.picture_of(&mirrored(&self.view.image)?, Rotation::None)?, face))
    }

    fn picture_of(&self, image: &Mat, rotation: Rotation) -> Result<Picture> {
        let [width, height] = self.view.sides().map(|side| side as u32);
        let data = Bytes::copy_from_slice(image.data_bytes()?);
        Picture::open(Source::Raw { format: PixelFormat::Bgr, width, height, stride: 0, data }, rotation)
    }
}

/// `image` with left and right exchanged.
pub(super) fn mirrored(image: &Mat) -> Result<Mat> {
    const AROUND_THE_VERTICAL_AXIS: i32 = 1;
    let mut flipped = Mat::default();
    core::flip(image, &mut flipped, AROUND_THE_VERTICAL_AXIS)?;
    Ok(flipped)
}
