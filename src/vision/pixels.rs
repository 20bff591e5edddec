//! The paper's features: a grey face, shrunk to a small square and scaled to unit length.

use std::ops::RangeInclusive;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, ImageView, ResizeAlg, ResizeOptions, Resizer};
use ndarray::Array1;
use opencv::core::Mat;
use opencv::prelude::*;

use crate::classify::unit;

/// The side of the square in the daemon's pixel galleries.
pub const GALLERY_SIZE: u32 = 40;
/// The sides that [`features`] accepts.
pub const SIZES: RangeInclusive<u32> = 4..=128;
/// The power that illumination normalisation raises each pixel to. It lifts shadows.
const GAMMA: f32 = 0.2;

/// Why a picture has no pixel features.
#[derive(Debug, thiserror::Error)]
pub enum PixelsError {
    /// The side is outside [`SIZES`].
    #[error("the size must be from {min} to {max} pixels, not {0}", min = SIZES.start(), max = SIZES.end())]
    Size(u32),
    /// The matrix is empty, or not one channel of bytes.
    #[error("the face is not an 8-bit grey picture")]
    NotGrey,
    /// OpenCV could not copy the matrix.
    #[error(transparent)]
    OpenCv(#[from] opencv::Error),
}

/// The `size × size` pixels of an 8-bit grey face, row by row, at unit length.
///
/// The filter is antialiased bicubic, rounded to 8 bits. `normalized` evens out the lighting first.
/// A black picture gives the same features as any other flat one.
pub fn features(grey: &Mat, size: u32, normalized: bool) -> Result<Array1<f32>, PixelsError> {
    if !SIZES.contains(&size) {
        return Err(PixelsError::Size(size));
    }
    if grey.empty() || grey.typ() != opencv::core::CV_8UC1 {
        return Err(PixelsError::NotGrey);
    }
    // A copy is continuous, even of a region of a larger picture.
    let mut face = grey.try_clone()?;
    let (width, height) = (face.cols().unsigned_abs(), face.rows().unsigned_abs());
    let pixels = face.data_bytes_mut()?;
    if normalized {
        let lifted: [u8; 256] =
            std::array::from_fn(|level| (255.0 * (level as f32 / 255.0).powf(GAMMA)).round() as u8);
        pixels.iter_mut().for_each(|pixel| *pixel = lifted[usize::from(*pixel)]);
    }
    let face = TypedImageRef::from_buffer(width, height, pixels).map_err(|_| PixelsError::NotGrey)?;
    // Rows first and then columns, each rounded, as Pillow does; one call would take them the other way.
    let square = resized(&resized(&face, size, height), size, size);

    let mut features: Array1<f32> = square.pixels().iter().map(|pixel| f32::from(pixel.0)).collect();
    if features.iter().all(|&pixel| pixel == 0.0) {
        features.fill(1.0);
    }
    Ok(unit(features))
}

fn resized(source: &impl ImageView<Pixel = U8>, width: u32, height: u32) -> TypedImage<'static, U8> {
    let mut target = TypedImage::new(width, height);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize_typed(source, &mut target, &options).expect("nothing is cropped");
    target
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picture(width: i32, pixels: &[u8]) -> Mat {
        Mat::new_rows_cols_with_data(pixels.len() as i32 / width, width, pixels).unwrap().try_clone().unwrap()
    }

    #[test]
    fn a_black_picture_has_unit_length() {
        assert_eq!(features(&picture(9, &[0; 90]), 4, false).unwrap(), Array1::from_elem(16, 0.25));
    }

    #[test]
    fn normalisation_lifts_shadows() {
        let half_lit = picture(4, &[8, 8, 255, 255].repeat(4));
        let contrast =
            |normalized| features(&half_lit, 4, normalized).map(|pixels| pixels[0] / pixels[3]).unwrap();
        assert!((contrast(false) - 8.0 / 255.0).abs() < 1e-6);
        assert!((contrast(true) - 128.0 / 255.0).abs() < 1e-6);
    }

    #[test]
    fn refuses_an_empty_picture_and_a_size_out_of_range() {
        assert!(matches!(features(&Mat::default(), 40, false), Err(PixelsError::NotGrey)));
        assert!(matches!(features(&picture(1, &[1]), 129, false), Err(PixelsError::Size(129))));
    }
}
