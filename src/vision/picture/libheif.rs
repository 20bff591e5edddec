//! Decodes HEIC, as phones save it. libheif joins the tiles and turns the picture upright.

use opencv::core::{CV_8UC3, Mat, MatTraitManual, Scalar, Size};

unsafe extern "C" {
    fn rlrc_read_heic(file: *const u8, length: usize, sides: &mut [u32; 2], bgr: *mut u8) -> bool;
}

/// The width and height that the file declares. This decodes nothing.
pub fn sides(file: &[u8]) -> Option<[u32; 2]> {
    let mut sides = [0; 2];
    // SAFETY: the function reads `file`, and without a buffer it writes only to `sides`.
    unsafe { rlrc_read_heic(file.as_ptr(), file.len(), &mut sides, std::ptr::null_mut()) }.then_some(sides)
}

/// Whether the file has a box that turns or mirrors its picture. Debian 12's libheif has no call that says.
pub fn has_own_turn(file: &[u8]) -> bool {
    // A box's kind follows its length, which for these is under 256.
    let is_box = |kind: usize| kind >= 4 && file[kind - 4..kind - 1] == [0; 3];
    [b"irot", b"imir"].iter().any(|kind| memchr::memmem::find_iter(file, kind).any(is_box))
}

/// The picture as BGR. `None` if the file is damaged, or the picture is not of this `size`.
pub fn decode(file: &[u8], size: Size) -> Option<Mat> {
    let mut image = Mat::new_size_with_default(size, CV_8UC3, Scalar::default()).ok()?;
    let (mut sides, bgr) = ([size.width as u32, size.height as u32], image.data_bytes_mut().ok()?);
    // SAFETY: the function reads `file`, and writes three bytes for each pixel of `sides`, as `bgr` has.
    unsafe { rlrc_read_heic(file.as_ptr(), file.len(), &mut sides, bgr.as_mut_ptr()) }.then_some(image)
}
