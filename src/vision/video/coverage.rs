//! Finds the parts of an H.265 picture that were never decoded.
//!
//! FFmpeg says nothing when an H.265 slice is missing or breaks off, and that part of the picture keeps what its
//! buffer last held. So a new buffer gets a mark every few blocks, and any mark that survives is such a part.

use ffmpeg_next::ffi::{self, AVFrame, AVPixelFormat};

use super::loss::nal_units;

/// No decoded row has these bytes, but by a chance too small to matter.
const MARK: [u8; 8] = [0xfe, 0x03, 0xc9, 0x01, 0x17, 0xf2, 0x02, 0x88];
/// Columns and rows from one mark to the next. A slice is made of blocks of up to 64 pixels, row by row.
const SPACING: [usize; 2] = [64, 32];
/// Marks keep off the edges of blocks, which their neighbours' filters change.
const MARGIN: usize = 4;

/// Goes after a picture's last slice. A whole slice ends before it. One that is cut short reads on into it, and
/// these bytes soon make the arithmetic decoder stop. The zeros that FFmpeg pads with would let it run on to the end
/// of the picture.
const STOP: [u8; 2048] = [0xff; 2048];

/// What to append to an H.265 access unit, so that a cut in it leaves a part undecoded.
pub(super) fn ending(unit: &[u8]) -> &'static [u8] {
    const FIRST_HEADER_OF_NO_SLICE: u8 = 64;
    let last_header = nal_units(unit).last().and_then(<[u8]>::first);
    if last_header.is_some_and(|&header| header < FIRST_HEADER_OF_NO_SLICE) { &STOP } else { &[] }
}

/// Marks a picture before it is decoded.
///
/// # Safety
///
/// `picture` must have its buffers, in `format`, and be their only user.
pub(super) unsafe fn mark(picture: &AVFrame, format: AVPixelFormat) {
    // SAFETY: each place lies within a row of the first plane.
    places(picture, format).for_each(|place| unsafe { place.write(MARK) });
}

/// Whether a decoded picture still has a mark.
///
/// # Safety
///
/// `picture` must have its buffers, in `format`.
pub(super) unsafe fn has_holes(picture: &AVFrame, format: AVPixelFormat) -> bool {
    // SAFETY: as in `mark`.
    places(picture, format).any(|place| unsafe { place.read() } == MARK)
}

fn places(picture: &AVFrame, format: AVPixelFormat) -> impl Iterator<Item = *mut [u8; 8]> {
    // SAFETY: this only looks the format up in a table.
    let sample_bytes = unsafe { ffi::av_image_get_linesize(format, 1, 0) };
    let [width, height, stride, sample_bytes] =
        [picture.width, picture.height, picture.linesize[0], sample_bytes]
            .map(|value| usize::try_from(value).unwrap_or(0));
    let (start, columns) = (picture.data[0], MARGIN..width.saturating_sub(MARK.len()));
    (MARGIN..height).step_by(SPACING[1]).flat_map(move |row| {
        let place =
            move |column: usize| start.wrapping_add(row * stride + column * sample_bytes).cast::<[u8; 8]>();
        columns.clone().step_by(SPACING[0]).map(place)
    })
}
