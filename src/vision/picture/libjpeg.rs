//! Decodes part of a JPEG, which OpenCV cannot, and encodes one, with the libjpeg-turbo that OpenCV itself uses.
//! This depends on nothing else in the crate, so that it fuzzes alone.

use std::ffi::{c_int, c_uint, c_void};

/// A rectangle of the reduced image.
#[repr(C)]
pub struct Area {
    pub x: u16,
    pub y: u16,
    pub width: u16,
    pub height: u16,
}

unsafe extern "C" {
    fn rlrc_decode_jpeg_area(
        file: *const u8,
        length: usize,
        reduction: c_uint,
        area: &Area,
        out: *mut u8,
    ) -> bool;
    fn rlrc_encode_jpeg(
        bgr: *const u8,
        width: c_uint,
        height: c_uint,
        quality: c_int,
        append: unsafe extern "C" fn(*mut c_void, *const u8, usize),
        file: *mut c_void,
    ) -> bool;
}

/// Fills `bgr` with `area` of the image reduced by 1, 2, 4 or 8. False if the file is damaged that far down.
pub fn decode(file: &[u8], reduction: u8, area: &Area, bgr: &mut [u8]) -> bool {
    assert_eq!(bgr.len(), 3 * usize::from(area.width) * usize::from(area.height));
    // SAFETY: the function reads `file` and writes the area's pixels, for which `bgr` has room.
    unsafe { rlrc_decode_jpeg_area(file.as_ptr(), file.len(), reduction.into(), area, bgr.as_mut_ptr()) }
}

/// A JPEG file of `bgr`, at a quality from 0 to 100. `None` if the picture is empty, or too large for the format.
pub fn encode(bgr: &[u8], width: u32, height: u32, quality: i32) -> Option<Vec<u8>> {
    unsafe extern "C" fn append(file: *mut c_void, piece: *const u8, length: usize) {
        // SAFETY: `file` is the vector below, and `piece` holds `length` bytes.
        unsafe { (*file.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(piece, length)) }
    }
    assert_eq!(bgr.len(), 3 * width as usize * height as usize);
    let mut file = Vec::<u8>::new();
    // SAFETY: the function reads the pixels that `bgr` has, and uses `file` only to call `append`.
    let encoded =
        unsafe { rlrc_encode_jpeg(bgr.as_ptr(), width, height, quality, append, (&raw mut file).cast()) };
    encoded.then_some(file)
}
