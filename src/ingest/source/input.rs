//! Opens an input in FFmpeg, which may then use no protocol or format but those that it is given.
//!
//! Unlike the wrapper's functions, these do not study the stream, which would hold back its first
//! seconds.

use std::ffi::{CStr, CString};
use std::ptr;

use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::util::interrupt;
use ffmpeg_next::{Dictionary, Error, ffi};

use super::ffmpeg_log;
use super::watchdog::Watchdog;

/// What FFmpeg is to read.
pub enum Target<'a> {
    /// A URL or a path, and the protocols that it may lead to, with commas between them.
    Located { location: &'a [u8], protocols: &'static str },
    /// Bytes that are fetched for it.
    Bytes(StreamIo),
}

/// Opens `target` in the given `format`, or else in the one that FFmpeg finds.
pub fn open(
    target: Target,
    format: Option<&CStr>,
    options: &[(&str, &str)],
    watchdog: Option<&Watchdog>,
) -> Result<Input, Error> {
    ffmpeg_log::take();
    let (location, protocols, mut bytes) = match target {
        Target::Located { location, protocols } => (location, protocols, None),
        Target::Bytes(bytes) => (&b""[..], "none", Some(bytes)),
    };
    let location = CString::new(location).or(Err(Error::Other { errno: libc::EINVAL }))?;
    let mut options = Dictionary::from_iter(options.iter().copied());
    options.set("protocol_whitelist", protocols);
    let watchdog = watchdog.cloned();
    let interrupt =
        interrupt::new(Box::new(move || watchdog.as_ref().is_some_and(|own| own.check().is_err())));
    // SAFETY: every pointer is checked or comes from a live value. FFmpeg frees the context if it fails,
    // and otherwise `Input` owns it, with the bytes and the callback that it points to.
    unsafe {
        let demuxer = format.map_or(ptr::null(), |name| ffi::av_find_input_format(name.as_ptr()));
        if format.is_some() && demuxer.is_null() {
            return Err(Error::DemuxerNotFound);
        }
        let mut context = ffi::avformat_alloc_context();
        let fields = context.as_mut().ok_or(Error::Other { errno: libc::ENOMEM })?;
        fields.interrupt_callback = interrupt.interrupt;
        if let Some(bytes) = &mut bytes {
            fields.pb = bytes.as_mut_ptr();
        }
        // A device would otherwise wait in the kernel, where nothing interrupts it.
        if format == Some(super::device::FORMAT) {
            fields.flags |= ffi::AVFMT_FLAG_NONBLOCK;
        }
        let mut options = options.disown();
        let status = ffi::avformat_open_input(&mut context, location.as_ptr(), demuxer as _, &mut options);
        drop(Dictionary::own(options));
        match bytes {
            _ if status < 0 => Err(Error::from(status)),
            Some(bytes) => Ok(Input::wrap_with_custom_io_and_interrupt(context, bytes, interrupt.guard)),
            None => Ok(Input::wrap_with_interrupt(context, interrupt.guard)),
        }
    }
}
