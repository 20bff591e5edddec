//! OpenCV's image codecs, which are loaded with the models, or else when a file first needs them.
//!
//! They bring in GDAL and a hundred other libraries. Linking them would make every command wait for that.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use opencv::core::{Mat, Vector};
use opencv::traits::Boxed;

use crate::vision::VisionError;
use crate::vision::error::Result;

unsafe extern "C" {
    fn rlrc_load_imgcodecs() -> *const c_char;
    fn rlrc_decode_image(file: *const u8, length: c_int, image: *mut c_void);
    fn rlrc_encode_png(image: *const c_void, file: *mut c_void) -> bool;
}

/// The picture as BGR, with no regard to its EXIF orientation. It is empty if the file is damaged.
pub fn decode(file: &[u8]) -> Result<Mat> {
    load()?;
    let (mut image, length) = (Mat::default(), c_int::try_from(file.len()).unwrap_or(0));
    // SAFETY: the library is loaded. The function reads `length` bytes of `file`, and assigns to a `cv::Mat`.
    unsafe { rlrc_decode_image(file.as_ptr(), length, image.as_raw_mut()) };
    Ok(image)
}

/// A PNG file of `image`.
pub fn encode_png(image: &Mat) -> Result<Vec<u8>> {
    load()?;
    let mut file = Vector::<u8>::new();
    // SAFETY: the library is loaded. The function reads a `cv::Mat`, and fills a `std::vector` of bytes.
    let encoded = unsafe { rlrc_encode_png(image.as_raw(), file.as_raw_mut()) };
    if encoded { Ok(file.into()) } else { Err(VisionError::Unencodable("PNG")) }
}

/// Loads the codecs, unless that has been done. It takes about a tenth of a second.
pub fn load() -> Result<()> {
    static FAILURE: OnceLock<Option<String>> = OnceLock::new();
    // SAFETY: this runs once, before any use of the codecs. A message is a C string, and is copied at once.
    let failure = FAILURE.get_or_init(|| unsafe {
        let message = rlrc_load_imgcodecs();
        (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
    });
    failure.clone().map_or(Ok(()), |message| Err(VisionError::NoCodecs(message)))
}
