//! A webcam or capture card, through Video4Linux.
//!
//! FFmpeg's library for devices brings in dozens of others, which would slow the start of every
//! command. So it is not linked, but loaded when a device is first opened.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::LazyLock;

use super::demuxer::Demuxer;
use super::input::{self, Target};
use super::watchdog::Watchdog;
use super::{Connection, Device, SourceError, SourceOptions};

/// FFmpeg's name for Video4Linux.
pub const FORMAT: &CStr = c"video4linux2";
/// The major number that Linux gives to video devices.
const VIDEO_DEVICES: u32 = 81;

static LIBRARY: LazyLock<Result<(), String>> = LazyLock::new(load_library);

pub fn open(
    device: &Device,
    options: &SourceOptions,
    watchdog: &Watchdog,
) -> Result<Box<dyn Connection>, SourceError> {
    let path = device.path();
    let failed = |cause: String| SourceError::Device(format!("{path}: {cause}"));
    let metadata = std::fs::metadata(path).map_err(|error| failed(error.to_string()))?;
    if !metadata.file_type().is_char_device() || libc::major(metadata.rdev()) != VIDEO_DEVICES {
        return Err(failed("it is a file of another kind".to_owned()));
    }
    LIBRARY.clone().map_err(failed)?;
    let [width, height] = options.video_size();
    let size = format!("{width}x{height}");
    let open = |settings: &[(&str, &str)]| {
        let target = Target::Located { location: path.as_bytes(), protocols: "none" };
        input::open(target, Some(FORMAT), settings, Some(watchdog))
    };
    // Over USB 2, only JPEG leaves room for a large picture at the full rate.
    let input = open(&[("video_size", &size), ("input_format", "mjpeg")])
        .or_else(|_| open(&[("video_size", &size)]))
        .map_err(|error| failed(advice(error)))?;
    Ok(Box::new(Demuxer::new(input, None, options, watchdog)))
}

fn advice(error: ffmpeg_next::Error) -> String {
    match error {
        ffmpeg_next::Error::Other { errno: libc::EACCES } => {
            "this user must be in the group video".to_owned()
        }
        ffmpeg_next::Error::Other { errno: libc::EBUSY } => "another program is using it".to_owned(),
        other => other.to_string(),
    }
}

/// The library has the same major version as the one for formats, to which it adds its devices.
fn load_library() -> Result<(), String> {
    let major = ffmpeg_next::format::version() >> 16;
    let missing = || format!("FFmpeg's library for devices is missing: install libavdevice{major}");
    let name = CString::new(format!("libavdevice.so.{major}")).map_err(|_| missing())?;
    // SAFETY: the library is FFmpeg's own and is never unloaded, and the function has this signature.
    unsafe {
        let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW);
        let register = (!library.is_null()).then(|| libc::dlsym(library, c"avdevice_register_all".as_ptr()));
        let register = register.filter(|symbol| !symbol.is_null()).ok_or_else(missing)?;
        std::mem::transmute::<*mut c_void, unsafe extern "C" fn()>(register)();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loaded_library_asks_the_kernel_about_a_device() {
        LIBRARY.clone().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let target =
            Target::Located { location: file.path().to_str().unwrap().as_bytes(), protocols: "none" };
        let refusal = input::open(target, Some(FORMAT), &[("video_size", "1280x720")], None).err();
        assert_eq!(refusal, Some(ffmpeg_next::Error::Other { errno: libc::ENOTTY }));
    }
}
