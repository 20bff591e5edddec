//! A frame or a photo, whose pixels are decoded, converted and turned upright only as they are needed.

mod encoded;
mod header;
mod imgcodecs;
mod jpeg;
mod layout;
mod libheif;
mod libjpeg;
mod orientation;
mod raw;
mod reduce;
mod resize;
#[cfg(test)]
mod tests;
mod view;

use std::ops::Range;

use bytes::Bytes;
pub(super) use imgcodecs::load as load_codecs;
pub use layout::{LayoutError, PixelFormat};
use opencv::core::{MatTraitConst, MatTraitConstManual, Size};
pub use orientation::Rotation;
pub use raw::Planes;
pub(super) use resize::resize;
pub use view::View;

use self::encoded::EncodedImage;
use self::header::Header;
use self::orientation::Orientation;
use self::raw::RawFrame;
use super::error::Result;
use super::{Bounds, Point, Similarity, VisionError};

/// The most pixels that a picture may have: a 64-megapixel phone's photos fit.
pub const MAX_PIXELS: u64 = 65_000_000;
/// The longest side that a picture may have.
pub const MAX_SIDE: u64 = 32_000;

const PREVIEW_QUALITY: i32 = 80;

/// A picture as a client sends it.
#[derive(Clone)]
pub enum Source {
    /// An image file.
    Encoded(Bytes),
    /// Bare pixels. `stride` is the bytes from one row of the first plane to the next, or 0 for no padding.
    Raw { format: PixelFormat, width: u32, height: u32, stride: u32, data: Bytes },
    /// A picture that was decoded here.
    Planes(Planes),
}

enum Pixels {
    Encoded(EncodedImage),
    Raw(RawFrame),
}

/// An upright picture. Every coordinate in this module refers to it, however its pixels are stored.
pub struct Picture {
    pixels: Pixels,
    stored_sides: [usize; 2],
    orientation: Orientation,
}

impl Picture {
    /// Checks the header and the limits, and decodes nothing. `rotation` applies after any EXIF orientation.
    pub fn open(source: Source, rotation: Rotation) -> Result<Self> {
        let (pixels, stored_sides, orientation) = match source {
            Source::Encoded(file) => {
                let header = Header::read(&file)?;
                let sides = within_limits(header.sides)?;
                let file = header.complete(file)?;
                (Pixels::Encoded(EncodedImage::new(file, header.format, sides)), sides, header.orientation)
            }
            Source::Raw { format, width, height, stride, data } => {
                let frame = RawFrame::new(format, width, height, stride, data);
                let sides = within_limits([width.max(1).into(), height.max(1).into()])?;
                (Pixels::Raw(frame?), sides, Orientation::default())
            }
            Source::Planes(planes) => {
                let sides = within_limits([planes.width.into(), planes.height.into()])?;
                (Pixels::Raw(RawFrame::from_planes(planes)?), sides, Orientation::default())
            }
        };
        Ok(Self { pixels, stored_sides, orientation: orientation.then(rotation) })
    }

    /// The upright width.
    pub fn width(&self) -> u32 {
        self.sides()[0] as u32
    }

    /// The upright height.
    pub fn height(&self) -> u32 {
        self.sides()[1] as u32
    }

    /// All of the picture.
    pub fn bounds(&self) -> Bounds {
        Bounds::spanning(&[[0.0; 2], self.sides()])
    }

    /// A JPEG of the picture, no longer than `max_side` on either side.
    pub fn preview(&mut self, max_side: u32) -> Result<Vec<u8>> {
        let bounds = self.bounds();
        self.view(&bounds, (max_side as f32 / bounds.size()).min(1.0))?.jpeg(PREVIEW_QUALITY)
    }

    /// All of the picture in grey levels, row by row, with lengths multiplied by `scale`, and its columns and
    /// rows. No colour is read if it is stored apart.
    pub fn brightness(&mut self, scale: f32) -> Result<(Vec<u8>, [usize; 2])> {
        let [width, height] = self.stored_sides.map(|side| ((side as f32 * scale).round() as i32).max(1));
        let stored = match &self.pixels {
            Pixels::Raw(frame) => frame.brightness(Size::new(width, height))?,
            Pixels::Encoded(_) => None,
        };
        let grey = match stored {
            Some(stored) => self.orientation.apply(stored)?,
            None => self.view(&self.bounds(), scale)?.grey()?,
        };
        Ok((grey.data_bytes()?.to_vec(), [grey.cols() as usize, grey.rows() as usize]))
    }

    /// Decodes in one go what many views of `area`, at `scale` or less, will need.
    pub fn decode(&mut self, area: &Bounds, scale: f32) -> Result<()> {
        let stored = self.stored(area)?;
        match &mut self.pixels {
            Pixels::Encoded(file) => file.part(&stored, scale).map(drop),
            Pixels::Raw(_) => Ok(()),
        }
    }

    /// The part of `area` that lies in the picture, to the nearest stored pixel, with lengths multiplied by `scale`.
    pub fn view(&mut self, area: &Bounds, scale: f32) -> Result<View> {
        let (upright, orientation) = (self.sides(), self.orientation);
        let stored = self.stored(area)?;
        let [start, end] = stored.corners();
        let snapped = |grid| [0, 1].map(|axis| snap(start[axis], end[axis], grid, self.stored_sides[axis]));
        let size = |ranges: &[Range<usize>; 2], grid: usize| {
            let side =
                |axis: usize| ((ranges[axis].len() as f32 * scale).round() as usize / grid).max(1) * grid;
            Size::new(side(0) as i32, side(1) as i32)
        };
        let (image, [columns, rows]) = match &mut self.pixels {
            Pixels::Encoded(file) => {
                let part = file.part(&stored, scale)?;
                let ranges = snapped(part.reduction);
                (part.cut(&ranges[0], &ranges[1], size(&ranges, 1))?, ranges)
            }
            Pixels::Raw(frame) => {
                let ranges = snapped(frame.grid() * frame.reduction(scale));
                (frame.cut(&ranges[0], &ranges[1], size(&ranges, frame.grid()))?, ranges)
            }
        };
        let corners = [[columns.start, rows.start], [columns.end, rows.end]];
        let shown = Bounds::spanning(&corners.map(|corner| corner.map(|value| value as f32)));
        Ok(View { image: orientation.apply(image)?, area: orientation.to_upright(&shown, upright) })
    }

    /// A square of `side` pixels that `placement` maps onto the picture. What lies outside the picture is black.
    pub fn chip(&mut self, placement: &Similarity, side: usize) -> Result<View> {
        let extent = side as f32;
        let corners = [[0.0, 0.0], [extent, 0.0], [0.0, extent], [extent, extent]];
        // Bilinear sampling is sound down to half size, so the source is halved until it is within that.
        let reduction = placement.scale().log2().floor().exp2().max(1.0);
        let area = Bounds::spanning(&corners.map(|corner| placement.apply(corner))).padded(2.0 * reduction);
        self.view(&area, reduction.recip())?.warp(placement, side)
    }

    /// Where the part of `area` that lies in the picture is stored.
    fn stored(&self, area: &Bounds) -> Result<Bounds> {
        let area = area.intersection(&self.bounds()).ok_or(VisionError::Outside)?;
        Ok(self.orientation.to_stored(&area, self.sides()))
    }

    fn sides(&self) -> Point {
        self.orientation.sides(self.stored_sides).map(|side| side as f32)
    }
}

fn within_limits([width, height]: [u64; 2]) -> Result<[usize; 2]> {
    if width == 0 || height == 0 {
        Err(VisionError::Empty)
    } else if width.max(height) > MAX_SIDE || width * height > MAX_PIXELS {
        Err(VisionError::TooLarge { width, height })
    } else {
        Ok([width as usize, height as usize])
    }
}

/// The nearest range, never empty, whose ends are multiples of `grid` or `limit` itself.
fn snap(start: f32, end: f32, grid: usize, limit: usize) -> Range<usize> {
    let nearest = |value: f32| (value / grid as f32).round() as usize * grid;
    let first = nearest(start).min((limit - 1) / grid * grid);
    let last = if end >= limit as f32 { limit } else { nearest(end) };
    first..last.max(first + grid).min(limit)
}
