//! Listens to FFmpeg's log for what it reports in no other way. Nothing is printed, since the log
//! repeats URLs.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Once;

use super::http::Challenge;
use crate::vision::video::silence_ffmpeg;

/// C's `va_list` as an argument, which is one pointer on x86-64 and on Arm alike.
type Arguments = *mut c_void;
type Callback = unsafe extern "C" fn(*mut c_void, c_int, *const c_char, Arguments);

unsafe extern "C" {
    fn av_log_set_callback(callback: Callback);
    fn vsnprintf(text: *mut c_char, size: usize, format: *const c_char, arguments: Arguments) -> c_int;
}

/// What FFmpeg has said on one thread.
#[derive(Clone, Copy, Default)]
pub struct Remarks {
    /// RTP's sequence numbers have a gap.
    pub lost_packets: bool,
    /// An RTSP server's last challenge, which is the one that FFmpeg answers, is beyond it.
    pub unsupported_digest: bool,
    /// What was asked in RTSP was answered in HTTP.
    pub answered_in_http: bool,
    /// An RTMP server was asked to play.
    pub asked_to_play: bool,
    /// It refused to, with a message.
    pub refused: bool,
    /// It did so because of the login.
    pub refused_login: bool,
}

thread_local! {
    static REMARKS: Cell<Remarks> = Cell::default();
}

/// What FFmpeg has said on this thread since the last call.
pub fn take() -> Remarks {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        // That sets the callback too, but only the first time.
        silence_ffmpeg();
        // SAFETY: the callback has the signature that FFmpeg expects, and may run on any thread.
        unsafe { av_log_set_callback(listen) };
    });
    REMARKS.take()
}

unsafe extern "C" fn listen(
    _context: *mut c_void,
    _level: c_int,
    format: *const c_char,
    arguments: Arguments,
) {
    let message = || {
        let mut text = [0u8; 1024];
        // SAFETY: the arguments belong to the format and are used once, and the size is the buffer's.
        unsafe { vsnprintf(text.as_mut_ptr().cast(), text.len(), format, arguments) };
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().to_lowercase()
    };
    let mut remarks = REMARKS.get();
    // SAFETY: FFmpeg passes a format that ends in a zero byte.
    match unsafe { CStr::from_ptr(format) }.to_bytes() {
        b"RTP: missed %d packets\n" => remarks.lost_packets = true,
        b"line='%s'\n" => {
            let line = message();
            remarks.answered_in_http |= line.starts_with("line='http/");
            if let Some(value) = line.trim_end_matches(['\'', '\n']).strip_prefix("line='www-authenticate:")
                && value.trim_start().starts_with("digest")
            {
                remarks.unsupported_digest = !Challenge::parse(value).is_some_and(|asked| asked.is_md5());
            }
        }
        b"Sending play command for '%s'\n" => remarks.asked_to_play = true,
        b"No credentials set\n"
        | b"Incorrect username/password\n"
        | b"Incorrect username\n"
        | b"Authentication failed\n" => remarks.refused_login = true,
        b"Server error: %s\n" => {
            let message = message();
            remarks.refused = true;
            remarks.refused_login |= ["authentication", "authoriz", "password", "denied"]
                .iter()
                .any(|word| message.contains(word));
        }
        _ => return,
    }
    REMARKS.set(remarks);
}
