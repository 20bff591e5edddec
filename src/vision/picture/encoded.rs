//! Image files, decoded on demand. Of a JPEG, only the part that is needed is decoded, and no larger than needed.

use std::ops::Range;

use bytes::Bytes;
use opencv::core::{CV_8UC3, Mat, MatTraitConst, MatTraitManual, Rect, Scalar, Size};

use super::header::Format;
use super::resize::resize;
use super::{imgcodecs, libheif, libjpeg};
use crate::stage::Stage;
use crate::vision::Bounds;
use crate::vision::error::Result;

/// The reductions that libjpeg decodes directly, coarsest first.
const REDUCTIONS: [usize; 4] = [8, 4, 2, 1];
/// A part is decoded with this share of its size as a margin, since its surroundings are often wanted next. One
/// that lies mostly in an earlier part is such surroundings itself, and has none.
const SPARE: f32 = 0.4;
/// Each part costs a pass over the file down to its last row. So after this many parts at a reduction, the next
/// request decodes everything...
const PARTS_BEFORE_WHOLE: usize = 2;
/// ...unless that would take more than this many pixels.
const AFFORDABLE_PIXELS: usize = 16_000_000;
/// Even then, everything is decoded after this many parts.
const MAX_PARTS: usize = 4;

pub(super) struct EncodedImage {
    file: Bytes,
    format: Format,
    sides: [usize; 2],
    parts: Vec<Part>,
}

/// Decoded BGR pixels.
pub(super) struct Part {
    /// Stored pixels to one of these, along each axis.
    pub reduction: usize,
    /// Where `image` lies in the whole image at this reduction.
    place: Rect,
    image: Mat,
}

impl EncodedImage {
    pub fn new(file: Bytes, format: Format, sides: [usize; 2]) -> Self {
        Self { file, format, sides, parts: Vec::new() }
    }

    /// Pixels that cover `area`, in stored coordinates, at `scale` or finer.
    pub fn part(&mut self, area: &Bounds, scale: f32) -> Result<&Part> {
        let suffices = |reduction: usize| reduction == 1 || reduction as f32 * scale <= 1.0;
        let serves = |part: &Part| {
            let needed = self.reduced(area, part.reduction);
            suffices(part.reduction) && part.place & needed == needed
        };
        let usable = self.parts.iter().enumerate().filter(|(_, part)| serves(part));
        if let Some((index, _)) = usable.max_by_key(|(_, part)| part.reduction) {
            return Ok(&self.parts[index]);
        }
        let _timer = Stage::Decode.timer();
        let part = match self.format {
            Format::Jpeg => {
                self.decode_part(area, REDUCTIONS.into_iter().find(|&r| suffices(r)).unwrap_or(1))?
            }
            _ => self.decode_all()?,
        };
        self.parts.push(part.ok_or(self.format.damaged())?);
        Ok(&self.parts[self.parts.len() - 1])
    }

    fn decode_part(&self, area: &Bounds, reduction: usize) -> Result<Option<Part>> {
        let whole = self.whole(reduction);
        let allowed = if whole.area() as usize <= AFFORDABLE_PIXELS { PARTS_BEFORE_WHOLE } else { MAX_PARTS };
        let (earlier, needed) =
            (self.parts.iter().filter(|part| part.reduction == reduction), self.reduced(area, reduction));
        let place = if earlier.clone().count() >= allowed {
            whole
        } else if earlier.clone().any(|part| 2 * (part.place & needed).area() > needed.area()) {
            needed
        } else {
            self.reduced(&area.padded(SPARE * area.size()), reduction)
        };
        let mut image = Mat::new_size_with_default(place.size(), CV_8UC3, Scalar::default())?;
        let [x, y, width, height] = [place.x, place.y, place.width, place.height].map(|value| value as u16);
        let area = libjpeg::Area { x, y, width, height };
        let decoded = libjpeg::decode(&self.file, reduction as u8, &area, image.data_bytes_mut()?);
        Ok(decoded.then_some(Part { reduction, place, image }))
    }

    fn decode_all(&self) -> Result<Option<Part>> {
        let place = self.whole(1);
        let image = match self.format {
            Format::Heic => libheif::decode(&self.file, place.size()),
            _ => Some(imgcodecs::decode(&self.file)?),
        };
        let image = image.filter(|image| Size::new(image.cols(), image.rows()) == place.size());
        Ok(image.map(|image| Part { reduction: 1, place, image }))
    }

    fn whole(&self, reduction: usize) -> Rect {
        let [width, height] = self.sides.map(|side| side.div_ceil(reduction) as i32);
        Rect::new(0, 0, width, height)
    }

    /// The pixels at a reduction that touch `area`, and one more on each side to allow for rounding.
    fn reduced(&self, area: &Bounds, reduction: usize) -> Rect {
        let [[left, top], [right, bottom]] =
            area.corners().map(|corner| corner.map(|at| (at / reduction as f32) as i32));
        Rect::new(left - 1, top - 1, right - left + 3, bottom - top + 3) & self.whole(reduction)
    }
}

impl Part {
    /// These stored columns and rows, at `size`.
    pub fn cut(&self, columns: &Range<usize>, rows: &Range<usize>, size: Size) -> Result<Mat> {
        let reduced = |range: &Range<usize>| {
            let start = range.start / self.reduction;
            (start as i32, (range.end.div_ceil(self.reduction) - start) as i32)
        };
        let ((x, width), (y, height)) = (reduced(columns), reduced(rows));
        resize(&self.image.roi(Rect::new(x - self.place.x, y - self.place.y, width, height))?, size)
    }
}
