//! Turns a decoded picture into what a player would show: square pixels, in the standard dynamic range.

use ffmpeg_next::format::Pixel;
use ffmpeg_next::software::scaling;
use ffmpeg_next::{Error, color, frame};

use super::MAX_PIXELS;
use super::tone::{self, Transfer};
use crate::vision::{PixelFormat, Source};

/// A pixel is at most this many times as wide as it is high, or the other way round. A flag that says
/// more is a mistake.
pub const MAX_PIXEL_ASPECT: f64 = 4.0;
/// Pixels that are nearer to square than this are not worth stretching.
const ASPECT_TOLERANCE: f64 = 0.02;

/// Whether the picture's planes can be used as they are: 8-bit 4:2:0 in the standard dynamic range,
/// with square pixels. Their levels may be of the full range or the limited one.
pub fn is_plain(picture: &frame::Video) -> bool {
    is_plain_with(picture, picture.aspect_ratio().into())
}

fn is_plain_with(picture: &frame::Video, pixel_aspect: f64) -> bool {
    let sides = [picture.width(), picture.height()];
    matches!(picture.format(), Pixel::YUV420P | Pixel::YUVJ420P)
        && Transfer::of(picture).is_none()
        && shown_sides(sides, pixel_aspect) == sides
}

/// The picture as it is meant to be seen, with the shape of its pixels taken from its own flag.
pub fn to_source(picture: &frame::Video) -> Result<Source, Error> {
    with_pixel_aspect(picture, picture.aspect_ratio().into())
}

/// The same, for pixels that are `pixel_aspect` times as wide as they are high.
pub fn with_pixel_aspect(picture: &frame::Video, pixel_aspect: f64) -> Result<Source, Error> {
    let full_range = picture.color_range() == color::Range::JPEG;
    if is_plain_with(picture, pixel_aspect) {
        return Ok(pack(picture, full_range));
    }
    let sides = shown_sides([picture.width(), picture.height()], pixel_aspect);
    let full_range = full_range && scaler_keeps_range(picture.format());
    Ok(match Transfer::of(picture) {
        Some(transfer) => tone::to_standard_range(
            &scale(picture, Pixel::YUV420P10LE, sides)?,
            picture,
            transfer,
            full_range,
        ),
        None => pack(&scale(picture, Pixel::YUV420P, sides)?, full_range),
    })
}

/// A copy of the picture in another format and size.
pub fn scale(
    picture: &frame::Video,
    format: Pixel,
    [width, height]: [u32; 2],
) -> Result<frame::Video, Error> {
    let (mut scaled, flags) = (frame::Video::empty(), scaling::Flags::BICUBIC);
    scaling::Context::get(picture.format(), picture.width(), picture.height(), format, width, height, flags)?
        .run(picture, &mut scaled)?;
    Ok(scaled)
}

/// FFmpeg's form of rows of blue, green and red that have no padding.
pub fn from_bgr(pixels: &[u8], [columns, rows]: [usize; 2]) -> frame::Video {
    let mut picture = frame::Video::new(Pixel::BGR24, columns as u32, rows as u32);
    let stride = picture.stride(0);
    for (to, from) in picture.data_mut(0).chunks_mut(stride).zip(pixels.chunks(3 * columns)) {
        to[..from.len()].copy_from_slice(from);
    }
    picture
}

/// The size at which the pixels are square. One side is lengthened, so that no detail is lost, unless
/// the picture would then be too large: then the other is shortened.
fn shown_sides(mut sides: [u32; 2], pixel_aspect: f64) -> [u32; 2] {
    let stretch = pixel_aspect.max(pixel_aspect.recip());
    if (1.0 + ASPECT_TOLERANCE..=MAX_PIXEL_ASPECT).contains(&stretch) {
        let squeezed = usize::from(pixel_aspect < 1.0);
        let fits = f64::from(sides[0]) * f64::from(sides[1]) * stretch <= f64::from(MAX_PIXELS);
        let (axis, factor) = if fits { (squeezed, stretch) } else { (1 - squeezed, stretch.recip()) };
        sides[axis] = 2 * (f64::from(sides[axis]) * factor / 2.0).round().max(1.0) as u32;
    }
    sides
}

/// The scaler narrows the range of the formats that imply a full one: JPEG's, grey and RGB.
fn scaler_keeps_range(format: Pixel) -> bool {
    let name = format.descriptor().map_or("", |descriptor| descriptor.name());
    ["yuv4", "yuva", "yuyv", "uyvy", "nv", "p0"].iter().any(|family| name.starts_with(family))
}

/// Joins the three planes as limited-range I420, less an odd last row or column.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_is_stretched_unless_its_flag_is_missing_or_absurd_or_it_would_be_too_large() {
        assert_eq!(shown_sides([320, 480], 2.0), [640, 480]);
        assert_eq!(shown_sides([704, 288], 0.5), [704, 576]);
        assert_eq!(shown_sides([4096, 3072], 2.0), [4096, 1536]);
        for aspect in [0.0, f64::NAN, f64::INFINITY, -2.0, 1.0, 1.01, 100.0] {
            assert_eq!(shown_sides([321, 481], aspect), [321, 481], "{aspect}");
        }
    }
}
