//! A part of a picture, upright, in BGR, at the scale that was asked for.

use opencv::core::{self, Mat, MatTraitConst, MatTraitConstManual, Scalar, Size};
use opencv::imgproc;

use super::{imgcodecs, libjpeg};
use crate::vision::error::Result;
use crate::vision::{Bounds, Point, Similarity, VisionError};

/// Pixels, and the area of the picture that they show.
pub struct View {
    pub(in crate::vision) image: Mat,
    /// In the upright picture's pixels.
    pub area: Bounds,
}

impl View {
    /// Columns and rows.
    pub fn sides(&self) -> [usize; 2] {
        [self.image.cols() as usize, self.image.rows() as usize]
    }

    /// Blue, green and red, row by row.
    pub fn pixels(&self) -> &[[u8; 3]] {
        self.image.data_bytes().expect("views are continuous").as_chunks().0
    }

    /// Where a point of the view lies in the picture.
    pub fn to_picture(&self, [x, y]: Point) -> Point {
        let [across, down] = self.scales();
        [self.area.x + x / across, self.area.y + y / down]
    }

    /// Where a point of the picture lies in the view.
    pub fn to_view(&self, [x, y]: Point) -> Point {
        let [across, down] = self.scales();
        [(x - self.area.x) * across, (y - self.area.y) * down]
    }

    /// A square of `side` pixels that `placement` maps onto the picture. What the view lacks is black.
    pub(in crate::vision) fn warp(&self, placement: &Similarity, side: usize) -> Result<Self> {
        // OpenCV puts whole coordinates at the middles of pixels.
        let source =
            |[x, y]: Point| self.to_view(placement.apply([x + 0.5, y + 0.5])).map(|value| value - 0.5);
        let extent = side as f32;
        let [origin, right, down] = [[0.0, 0.0], [extent, 0.0], [0.0, extent]].map(source);
        let matrix =
            [0, 1].map(|i| [(right[i] - origin[i]) / extent, (down[i] - origin[i]) / extent, origin[i]]);
        let mut image = Mat::default();
        imgproc::warp_affine(
            &self.image,
            &mut image,
            &Mat::new_rows_cols_with_data(2, 3, matrix.as_flattened())?,
            Size::new(side as i32, side as i32),
            imgproc::INTER_LINEAR | imgproc::WARP_INVERSE_MAP,
            core::BORDER_CONSTANT,
            Scalar::default(),
        )?;
        Ok(Self { image, area: Bounds { x: 0.0, y: 0.0, width: extent, height: extent } })
    }

    /// The view in grey levels.
    pub(crate) fn grey(&self) -> Result<Mat> {
        let mut grey = Mat::default();
        imgproc::cvt_color_def(&self.image, &mut grey, imgproc::COLOR_BGR2GRAY)?;
        Ok(grey)
    }

    /// The view as a JPEG file, at a quality from 0 to 100.
    pub fn jpeg(&self, quality: i32) -> Result<Vec<u8>> {
        let [width, height] = self.sides().map(|side| side as u32);
        libjpeg::encode(self.pixels().as_flattened(), width, height, quality)
            .ok_or(VisionError::Unencodable("JPEG"))
    }

    /// The view as a PNG file.
    pub fn png(&self) -> Result<Vec<u8>> {
        imgcodecs::encode_png(&self.image)
    }

    fn scales(&self) -> [f32; 2] {
        [self.image.cols() as f32 / self.area.width, self.image.rows() as f32 / self.area.height]
    }
}
